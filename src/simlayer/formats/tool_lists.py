"""Tool definitions as MCP and the providers of models spell them."""

import re
from collections.abc import Iterator
from pathlib import Path

from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, JsonObject, as_object, first_of
from simlayer.core.records import Tool, tool_id
from simlayer.formats.log import Log
from simlayer.formats.parts import unwrap_json
from simlayer.storage.files import PathLike, read_text

_SCHEMA_KEYS = ("inputSchema", "parameters", "input_schema", "parameters_json_schema", "parametersJsonSchema")
_LIST_KEYS = ("tools", "functions", "result")
_SPEC_VERSION = re.compile(r"""(?:^|")(?:openapi|swagger)"? *:\s*["']?[23]\.\d""", re.MULTILINE)
_OPENAI_KEYS = ("type", "strict")


def as_tool(definition: Json) -> Tool | None:
    """The MCP form of a definition; `None` for one with no name, such as a provider's own web search."""
    if not isinstance(definition, dict):
        return None
    fields = next((definition[k] for k in ("function", "custom") if isinstance(definition.get(k), dict)), definition)
    if not isinstance(name := fields.get("name"), str) or not name:
        return None
    schema = next((fields[key] for key in _SCHEMA_KEYS if fields.get(key) is not None), {"type": "object"})
    rest = {k: v for k, v in fields.items() if k not in (*_SCHEMA_KEYS, *_OPENAI_KEYS) and v is not None}
    return {"name": name, "description": "", "inputSchema": schema} | rest


def tools_of(declared: Json) -> list[Tool] | None:
    """The tools that a log lists beside its messages."""
    return list({tool_id(tool): tool for tool in _declared(declared)}.values()) or None


def _declared(declared: Json) -> Iterator[Tool]:
    listed = unwrap_json(declared)
    if isinstance(listed, dict):  # Vercel's AI SDK has them by name
        listed = [{"name": name} | fields for name, fields in listed.items() if isinstance(fields, dict)]
    for entry in map(as_object, map(unwrap_json, listed if isinstance(listed, list) else ())):
        if entry.get("type") == "namespace":
            yield from (tool | {"server": str(entry.get("name"))} for tool in _declared(entry.get("tools")))
        elif functions := first_of(entry, "functionDeclarations", "function_declarations"):
            yield from (tool | {"inputSchema": _json_schema(tool["inputSchema"])} for tool in _declared(functions))
        elif spec := as_object(entry.get("toolSpec")):
            yield from _declared([spec | {"inputSchema": as_object(spec.get("inputSchema")).get("json")}])
        elif (tool := as_tool(entry)) and isinstance(schema := unwrap_json(tool["inputSchema"]), dict):
            yield tool | {"inputSchema": schema}


def _json_schema(schema: Json) -> Json:
    """Gemini's form of a schema as JSON Schema. Its types are in capitals, and its SDK writes unset fields as null."""
    if not isinstance(schema, dict):
        return schema
    plain: JsonObject = {key.replace("any_of", "anyOf"): value for key, value in schema.items() if value is not None}
    if isinstance(kind := plain.get("type"), str):
        plain["type"] = [kind.lower(), "null"] if plain.pop("nullable", False) else kind.lower()
    if "items" in plain:
        plain["items"] = _json_schema(plain["items"])
    if isinstance(plain.get("anyOf"), list):
        plain["anyOf"] = list(map(_json_schema, plain["anyOf"]))
    if "properties" in plain:
        plain["properties"] = {name: _json_schema(inner) for name, inner in as_object(plain["properties"]).items()}
    return plain


def read_tools(path: PathLike) -> list[Tool]:
    """The tools in a file that holds one, a list, or a `tools/list` result; or in each file of a folder."""
    source = Path(path)
    files = sorted(f for f in source.iterdir() if f.is_file() and f.name[0] != ".") if source.is_dir() else [source]
    tools: dict[str, Tool] = {}
    for file in files:
        if _SPEC_VERSION.search(read_text(file)):
            raise InputError(f"{file} is an OpenAPI spec; run `simlayer new http -o WORLD --openapi {file}`")
        log = Log(file)
        for line, record in log.records():
            for definition in _definitions(record):
                if (tool := as_tool(definition)) is None:
                    raise InputError(f'{file}:{line}: not a tool list: a tool is an object with a "name"')
                if not isinstance(tool["inputSchema"], dict):
                    raise InputError(f"{file}:{line}: the input schema of {tool['name']!r} must be an object")
                if tools.setdefault(tool_id(tool), tool) != tool:
                    raise InputError(f"{file}:{line}: two different tools are called {tool['name']!r}; keep one")
        for skipped in log.skipped.values():
            raise InputError(f"{skipped.first}: not valid JSON: the line is cut off")
    if not tools:
        raise InputError(f"{path}: it lists no tools")
    return list(tools.values())


def _definitions(record: Json) -> list[Json]:
    """The tool definitions in a record: itself, its items, or those under a key such as `tools`."""
    if isinstance(record, list):
        return record
    if isinstance(record, dict):
        for key in _LIST_KEYS:
            if isinstance(record.get(key), dict | list):
                return _definitions(record[key])
    return [record]
