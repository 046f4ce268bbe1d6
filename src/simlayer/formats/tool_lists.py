"""Tool definitions as MCP, OpenAI and Anthropic spell them."""

import re
from pathlib import Path

from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json
from simlayer.core.records import Tool, tool_id
from simlayer.formats.log import Log
from simlayer.formats.parts import objects_in, unwrap_json
from simlayer.storage.files import PathLike, read_text

_SCHEMA_KEYS = ("inputSchema", "parameters", "input_schema")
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
    tools = map(as_tool, objects_in(unwrap_json(declared)))
    return list({tool["name"]: tool for tool in tools if tool}.values()) or None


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
