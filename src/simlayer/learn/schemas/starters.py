"""A whole `world.yaml` from an OpenAPI spec, or from a list of tools."""

import re
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from simlayer.core.jsontext import Json, JsonObject, dumps
from simlayer.core.records import Tool
from simlayer.formats.openapi.operations import read_api
from simlayer.learn.schemas import routes, tools
from simlayer.learn.schemas.resources import with_own_tables
from simlayer.learn.schemas.rules import drafted, write_rules
from simlayer.learn.schemas.shapes import Shape, Shapes
from simlayer.learn.schemas.values import hole
from simlayer.learn.update.checksums import Ledger, entry_checksums, name_checksum
from simlayer.storage.files import PathLike
from simlayer.world.folder import spec_yaml
from simlayer.world.spec import ErrorMode, WorldSpec
from simlayer.world.toolbox import DEFAULT_ERRORS

_HEAD = """\
# These rules were drafted from schemas alone. Nothing has checked them against the real system, so no answer is sure.
# `simlayer learn EPISODES -o WORLD --force` refines them. A rule that you edit is yours, and stays.
"""
_SCALARS = ["string", "number", "boolean"]


def from_openapi(path: PathLike) -> str:
    """Raises `InputError` for a broken spec."""
    api = read_api(path)
    all_routes, resources = routes.find_resources(api, Shapes(api.root))
    rules, defaults = write_rules(with_own_tables(resources))
    stateful = {rule.tool for rule in rules}
    rules += [drafted(route.name, route.reply(None)) for route in all_routes if route.name not in stateful]
    spec = WorldSpec(format=2, domain="http", description=api.title, defaults=defaults, rules=rules)
    spec.errors, spec.tools = _errors(all_routes), [_tool(route) for route in all_routes]
    return _text(spec)


def from_tools(spec: WorldSpec) -> str | None:
    """`None` if the tools have no records in common."""
    rules, defaults = write_rules(with_own_tables(tools.find_resources(spec.tools)))
    errors = {"bad_arguments": replace(DEFAULT_ERRORS["bad_arguments"], unverified=True)}
    return _text(replace(spec, defaults=defaults, rules=rules, errors=errors)) if rules else None


def _text(spec: WorldSpec) -> str:
    """The ledger lists all but the tools, which learning again must keep as they are."""
    entries = {name_checksum(name): value for name, value in entry_checksums(spec).items() if name[0] != "tools"}
    return _HEAD + spec_yaml(replace(spec, learned=str(Ledger(entries))))


def _tool(route: routes.Route) -> Tool:
    operation, shapes = route.operation, route.shapes
    properties = {name: _from_text(shapes.of(schema), _SCALARS[:1]) for name, schema in operation.arguments.items()}
    # An object in a query is spread over other names.
    required = [
        name for name in operation.required if name == "body" or shapes.of(operation.arguments[name]).type != "object"
    ]
    if body := operation.body:
        shape = shapes.of(body.schema if body.is_json or body.is_form else None)
        properties["body"] = shapes.target(shape.schema["$ref"]) if shape.schema.keys() == {"$ref"} else shape.schema
        if body.is_form:
            fields = {name: _from_text(field, _SCALARS) for name, field in shape.fields.items()}
            properties["body"] = {"properties": fields, "required": shape.required}
    schema = {"type": "object", "properties": properties, **({"required": required} if required else {})}
    return {
        "name": route.name,
        "description": operation.description,
        "inputSchema": _for_requests(shapes.standalone(schema), shapes),
    }


def _from_text(shape: Shape, text_types: Sequence[str]) -> JsonObject:
    """The schema of a value in a URL or a form, where text may look like a number and a file is an object."""
    if shape.type in (None, "object") or shape.format == "binary":
        return {key: value for key, value in shape.keywords.items() if key == "description"}
    combining = ("$ref", "allOf", "anyOf", "properties", "required")
    schema = {key: value for key, value in shape.keywords.items() if key not in combining}
    if "default" in schema and not shape.fits(schema["default"]):
        del schema["default"]
    if len(options := [each for each in shape.keywords.get("anyOf", ()) if each.get("type") != "null"]) > 1:
        return {"anyOf": options}
    if shape.type == "array":
        return {} if text_types[1:] else schema | {"type": "array", "items": _from_text(shape.item, text_types)}
    return schema | {"type": list(text_types) if shape.type == "string" and text_types[1:] else shape.type}


def _for_requests(schema: Json, shapes: Shapes) -> Json:
    """A request need not have what only the server sets."""
    if isinstance(schema, list):
        return [_for_requests(item, shapes) for item in schema]
    if not isinstance(schema, dict):
        return schema
    copy = {key: _for_requests(part, shapes) for key, part in schema.items()}
    if isinstance(schema.get("required"), list):
        fields = shapes.of(schema).fields
        copy["required"] = [
            name for name in schema["required"] if not (name in fields and fields[name].says("readOnly"))
        ]
    return copy


def _errors(all_routes: list[routes.Route]) -> dict[str, ErrorMode]:
    """The usual wording of a refusal and of a fault, and the refusals of the routes that have their own."""

    def text(route: routes.Route, status: int, told: Json) -> str:
        template = dumps(route.error(status, hole("problem"), tell=told)["json"]).decode()
        return re.sub(r'"\$\{(problem|status)\}"', r"${json(\1, 'compact')}", template)

    checked = [route for route in all_routes if route.operation.arguments or route.operation.body] or all_routes
    statuses = {route: route.declared(400, 422) for route in checked}
    own = {route.name: text(route, status, status) for route, status in statuses.items()}
    declaring = [route.name for route, status in statuses.items() if str(status) in route.operation.responses]
    usual = Counter(own[name] for name in declaring or own).most_common(1)[0][0]
    faults = Counter(text(route, 500, hole("status")) for route in all_routes)
    texts = {"bad_arguments": usual, "default": faults.most_common(1)[0][0]}
    texts |= {f"{name}/bad_arguments": own[name] for name in declaring if own[name] != usual}
    return {name: ErrorMode(text=text, unverified=True) for name, text in texts.items()}
