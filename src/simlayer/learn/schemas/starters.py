"""A whole `world.yaml` from an OpenAPI spec, or from a list of tools."""

import re
from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import Self

from msgspec.structs import replace

from simlayer.core.jsontext import Json, JsonObject, dumps
from simlayer.core.records import Tool
from simlayer.domains.starter import Starter
from simlayer.formats.openapi.operations import Api, read_api
from simlayer.learn.schemas import routes, tools
from simlayer.learn.schemas.resources import Resource, name_tables
from simlayer.learn.schemas.rules import drafted, write_rules
from simlayer.learn.schemas.shapes import Shape, Shapes
from simlayer.learn.schemas.values import hole
from simlayer.learn.update.checksums import Ledger, entry_checksums, name_checksum
from simlayer.storage.files import PathLike
from simlayer.world.folder import spec_yaml
from simlayer.world.spec import ErrorMode, WorldSpec
from simlayer.world.toolbox import DEFAULT_ERRORS

API_FILE = "api.json"  # in the world's folder: the spec as it was read, from which `learn` drafts the rules again

_HEAD = """\
# These rules were drafted from schemas alone. Nothing has checked them against the real system, so no answer is sure.
# `simlayer learn EPISODES -o WORLD --force` refines them. A rule that you edit is yours, and stays.
"""
_SCALARS = ["string", "number", "boolean"]


@dataclass
class Outline:
    """What schemas tell of a world, before any rule is written."""

    resources: list[Resource]
    errors: dict[str, ErrorMode]
    all_routes: Sequence[routes.Route] = ()
    collections: Sequence[routes.Path] = ()

    @classmethod
    def of_api(cls, api: Api) -> Self:
        all_routes, resources = routes.find_resources(api, Shapes(api.root))
        creating = {access.tool for resource in resources for access in resource.having("create")}
        return cls(resources, _errors(all_routes), all_routes, [r.path for r in all_routes if r.name in creating])

    @classmethod
    def of_tools(cls, definitions: Sequence[Tool]) -> Self:
        refusal = replace(DEFAULT_ERRORS["bad_arguments"], unverified=True)
        return cls(tools.find_resources(definitions), {"bad_arguments": refusal})

    def draft(self, taken: Set[str] = frozenset()) -> WorldSpec:
        """Its rules, defaults and errors. No new table gets a name that is `taken`."""
        name_tables(self.resources, taken)
        rules, defaults = write_rules(self.resources)
        stateful = {rule.tool for rule in rules}
        for route in (route for route in self.all_routes if route.name not in stateful):
            doubt = {"sure_if": "false"} if self._ignores_records(route) else {}
            rules.append(drafted(route.name, doubt, route.reply(None)))
        domain = "http" if self.all_routes else "mcp"
        return WorldSpec(format=2, domain=domain, defaults=defaults, errors=self.errors, rules=rules)

    def _ignores_records(self, route: routes.Route) -> bool:
        """Whether a route that only gives its example takes a batch, or is about a collection that callers add to."""
        body = route.view(route.operation.body)
        is_batch = body is not None and body.shape.type == "array" and body.shape.item.type == "object"
        rests = (route.path[len(path) :] for path in self.collections if route.path[: len(path)] == path)
        return is_batch or any(rest[:1] != ("{}",) for rest in rests)


def from_openapi(path: PathLike) -> Starter:
    """Raises `InputError` for a broken spec."""
    outline = Outline.of_api(api := read_api(path))
    reads = {access.tool for resource in outline.resources for access in resource.having("list", "count")}
    definitions = [_tool(route, route.name in reads) for route in outline.all_routes]
    spec = replace(outline.draft(), description=api.title, tools=definitions)
    return Starter(_text(spec), files={API_FILE: dumps(api)})


def from_tools(definitions: Sequence[Tool]) -> Starter | None:
    """`None` if no tool creates records."""
    spec = Outline.of_tools(definitions).draft()
    return Starter(_text(replace(spec, tools=list(definitions)))) if spec.rules else None


def ledger_entries(spec: WorldSpec) -> dict[str, str]:
    """All but the tools, which learning again must keep as it does a person's."""
    return {name_checksum(name): value for name, value in entry_checksums(spec).items() if name[0] != "tools"}


def _text(spec: WorldSpec) -> str:
    return _HEAD + spec_yaml(replace(spec, learned=str(Ledger(ledger_entries(spec)))))


def _tool(route: routes.Route, only_reads: bool) -> Tool:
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
        **({"annotations": {"readOnlyHint": True}} if only_reads and route.method == "POST" else {}),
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
