"""A spec's operations, in one form for all versions."""

import re
from collections.abc import Iterator
from urllib.parse import quote, urlsplit

from msgspec import Struct, field

from simlayer.core.http.bodies import JSON
from simlayer.core.http.routes import parameters_of
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.redaction import is_credential_parameter
from simlayer.formats.openapi.flaws import warn_of_flaws
from simlayer.formats.openapi.schemas import Schemas
from simlayer.formats.openapi.source import Node, Spec
from simlayer.storage.files import PathLike

_METHODS = ("get", "post", "put", "patch", "delete", "head", "options", "query")
_FORM = "application/x-www-form-urlencoded"


class Content(Struct):
    """A body. A `schema` of `None` means that the spec shows none."""

    media_type: str = JSON
    schema: JsonObject | None = None
    example: Json = None
    headers: JsonObject = field(default_factory=dict)  # the schema of each, by its name in lower case

    @property
    def is_json(self) -> bool:
        return "json" in self.media_type or "*" in self.media_type

    @property
    def is_form(self) -> bool:
        return "form" in self.media_type


class Operation(Struct):
    """`arguments` has the schemas of the path's and the query's values. `required` may also name `body`."""

    route: str
    description: str
    arguments: JsonObject = field(default_factory=dict)
    required: list[str] = field(default_factory=list)
    body: Content | None = None
    responses: dict[str, Content] = field(default_factory=dict)  # by status, such as `200`, `4XX` or `DEFAULT`


class Api(Struct):
    title: str
    operations: list[Operation]
    root: JsonObject  # what the schemas' references point into


def is_spec(data: Json) -> bool:
    return isinstance(data, dict) and ("openapi" in data or "swagger" in data)


def read_api(path: PathLike) -> Api:
    """Raises `InputError`, with the file and line."""
    spec, schemas = Spec(path).root, Schemas()
    if not is_spec(spec.data):
        raise spec.error("not an OpenAPI spec: it has no `openapi` or `swagger` version")
    warn_of_flaws(spec)
    operations: dict[str, Operation] = {}
    for template, given in spec["paths"].fields():
        item = given if template.startswith("x-") else given.resolved()
        for method, node in () if template.startswith("x-") else item.fields():
            if method.lower() in _METHODS:
                base = _base_path(node, item, spec)
                path = quote(re.split("[?#]", template)[0].removeprefix("/"), safe="/{}+%@:,;=$!*'()")
                operation = _operation(f"{method.upper()} {base}/{path}", node, item, spec, schemas)
                operations.setdefault(re.sub(r"\{[^}]*\}", "{}", operation.route), operation)
    if not operations:
        raise spec["paths"].error("the spec has no operations")
    return Api(str(spec["info"]["title"].data or "A REST API"), list(operations.values()), schemas.root)


def _base_path(*nearest_first: Node) -> str:
    url = str(nearest_first[-1]["basePath"].data or "")
    if server := next((server for node in nearest_first for server in node["servers"].items()), None):
        defaults = server["variables"]
        url = re.sub(
            r"\{([^}]*)\}", lambda found: str(defaults[found[1]]["default"].data or ""), str(server["url"].data or "")
        )
        url = re.sub(r"^(?:\w*:)?//[^/]*|^[^/]*[.:][^/]*", "", url)
    return quote(f"/{urlsplit(url).path.strip('/')}".rstrip("/"))


def _operation(route: str, node: Node, item: Node, spec: Node, schemas: Schemas) -> Operation:
    texts = [value.data for key, value in node.fields() if key in ("summary", "description") and value.data]
    description = "\n".join(dict.fromkeys(str(text).strip() for text in texts))
    in_path = parameters_of(route)
    operation = Operation(route, description or str(node["operationId"].data or route), {name: {} for name in in_path})
    required, form = dict.fromkeys(in_path, True), Content(_FORM, {"type": "object", "properties": {}, "required": []})
    for parameter in _parameters(item, node):
        name, place, is_required = str(parameter["name"].data), parameter["in"].data, parameter["required"].data is True
        schema = schemas.convert(parameter["schema"] if parameter["schema"].data else parameter)
        if place == "body":
            operation.body, required["body"] = Content(schema=schema), is_required
            continue
        if isinstance(parameter["description"].data, str):
            schema = schema | {"description": parameter["description"].data}
        if place == "formData" and form.schema:
            form.schema["properties"][name] = schema
            form.schema["required"] += [name] * is_required
            operation.body, required["body"] = form, bool(form.schema["required"])
        elif place == "path" and name in in_path:
            operation.arguments[name] = schema
        elif place == "query" and not is_credential_parameter(name, ""):
            name = f"?{name}" if name in (*in_path, "body", "headers") else name
            operation.arguments[name], required[name] = schema, is_required
    if (body := node["requestBody"].resolved()).data:
        operation.body, required["body"] = _content(body, schemas), body["required"].data is True
    operation.required = [name for name, is_required in required.items() if is_required]
    produces = node["produces"].data or spec["produces"].data
    for status, response in node["responses"].fields():
        if not status.startswith("x-"):
            operation.responses[status.upper()] = _response(response.resolved(), produces, schemas)
    return operation


def _parameters(*outermost_first: Node) -> Iterator[Node]:
    for owner in outermost_first:
        for parameter in map(Node.resolved, owner["parameters"].items()):
            if lacking := next((key for key in ("name", "in") if parameter[key].data is None), None):
                raise parameter.error(f"a parameter needs `{lacking}`")
            yield parameter


def _response(node: Node, produces: Json, schemas: Schemas) -> Content:
    content = _content(node, schemas)
    if node["content"].data is None:  # Swagger 2.0
        media_type = _preferred([str(each) for each in produces] if isinstance(produces, list) else [])
        given = node if node["properties"].data else node["schema"]  # some specs refer straight to a schema
        schema = schemas.convert(given) if given.data else None
        content = Content(media_type, schema, node["examples"][media_type].data)
    for name, given in node["headers"].fields():
        header = given.resolved()
        content.headers[name.lower()] = schemas.convert(header["schema"] if header["schema"].data else header)
    return content


def _content(node: Node, schemas: Schemas) -> Content:
    options = dict(node["content"].fields())
    if (media := options.get(media_type := _preferred(list(options)))) is None:
        return Content()
    named = media["examples"].fields() if isinstance(media["examples"].data, dict) else ()
    examples = [media["example"].data, *(example.resolved()["value"].data for _, example in named)]
    schema = schemas.convert(media["schema"]) if media["schema"].data else None
    return Content(media_type, schema, next((example for example in examples if example is not None), None))


def _preferred(media_types: list[str]) -> str:
    return min(media_types or [JSON], key=lambda name: (name != JSON, "json" not in name, "form" not in name))
