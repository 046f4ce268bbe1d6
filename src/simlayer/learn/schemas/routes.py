"""The resources among a spec's routes, by their paths and methods."""

import re
from collections import defaultdict
from dataclasses import replace
from functools import partial

from simlayer.core.http.messages import ADDRESS
from simlayer.core.http.routes import parameters_of
from simlayer.core.jsontext import Json, JsonObject
from simlayer.formats.openapi.operations import Api, Content, Operation
from simlayer.learn.schemas.resources import Access, Resource, Role, View, batch_view, list_view, noun_for, record_view
from simlayer.learn.schemas.shapes import Shape, Shapes
from simlayer.learn.schemas.values import error_body, hole, member, sample, snake, stated
from simlayer.rules.template import escape

Path = tuple[str, ...]  # its segments, with `{}` for each parameter

_ON_A_RECORD: dict[str, Role] = {
    "GET": "read",
    "PUT": "replace",
    "PATCH": "update",
    "POST": "update",
    "DELETE": "delete",
}
_ON_A_COLLECTION: dict[str, Role] = {"GET": "list", "POST": "create", "DELETE": "clear"}
_CREATIONS = ("create", "add", "new")
_SEARCHES = re.compile(r"search|query|filter|list|all|find\w*")
_BATCHES = re.compile(r"(?:batch|bulk)(?:_(?:create|add|insert))?|(?:create|add|insert)_(?:batch|bulk|many|with_\w+)")


class Route:
    """An operation, with the templates of its replies."""

    def __init__(self, operation: Operation, shapes: Shapes) -> None:
        self.operation, self.shapes, self.name = operation, shapes, operation.route
        self.method, _, self.template = operation.route.partition(" ")
        self.path: Path = tuple(re.sub(r"\{[^}]*\}", "{}", self.template).removesuffix(".json").strip("/").split("/"))
        self.parameters = parameters_of(self.template)
        self.successes = sorted(status for status in operation.responses if re.fullmatch("2(..)", status))
        redirects = [status for status in operation.responses if status in ("301", "302", "303", "307", "308")]
        self.success = next(iter(self.successes or redirects), "DEFAULT")

    @property
    def says_nothing_of_its_body(self) -> bool:
        return self.success != "204" and self.view(self.operation.responses.get(self.success)) is None

    def view(self, content: Content | None) -> View | None:
        if content is None or (content.schema is None and content.example is None):
            return None
        shape = self.shapes.like(content.example) if content.schema is None else self.shapes.of(content.schema)
        return View(shape, content.example)

    def shown(self, status: str = "") -> View | None:
        """The JSON with which it succeeds."""
        content = self.operation.responses.get(status := status or self.success)
        return self.view(content) if content and content.is_json and status != "204" else None

    def reply(self, body: Json, status: str = "", known: JsonObject | None = None) -> JsonObject:
        """A success with this body, or else the spec's example. `known` has headers, to send if the spec names them."""
        content = self.operation.responses.get(status := status or self.success, Content())
        headers = {name: value for name, value in (known or {}).items() if name in content.headers}
        if body is None and status != "204" and self.method != "HEAD" and (view := self.view(content)):
            body = sample(view.shape, view.example)
        if not content.is_json and isinstance(body, str):
            headers["content-type"] = content.media_type
        parts = {"status": int(status) if status.isdecimal() else 200, "headers": headers or None, "body": body}
        return {"json": {name: part for name, part in parts.items() if part is not None}}

    def error(self, status: int, message: str, *, tell: Json = None) -> JsonObject:
        """An error in the spec's form. `tell` is a template for the status, and keeps the spec's example out."""
        responses, told = self.operation.responses, tell or status
        content = next((responses[each] for each in (str(status), "4XX", "DEFAULT") if each in responses), None)
        others = (each for name, each in responses.items() if name[:1] == "4" and name != "422" and each.schema)
        body: Json = {"message": message}
        if view := self.view(content or next(others, None)):
            is_own = str(status) in responses and not tell and view.example is not None
            example = next(stated(view.shape, view.example), None) if is_own else None
            body = error_body(view.shape, told, message) if example is None else escape(example)
        return {"json": {"status": told, "body": body}, "is_error": True}

    def declared(self, *statuses: int) -> int:
        """The first of these that the spec names, or else the first."""
        return next((status for status in statuses if str(status) in self.operation.responses), statuses[0])

    def access(self, role: Role, noun: str, *, names_record: bool, location: str | None = None) -> Access:
        values = [member("args", name) for name in self.parameters]
        access = Access(self.name, role, self.reply, self.error(404, "Not found"), values)
        if names_record:
            access.key = values.pop()
        body, arguments = self.view(self.operation.body), self.operation.arguments
        batch = batch_view(body.shape, noun, body.example) if body and role == "create" else None
        if view := self.shown():
            is_list = batch or role in ("list", "clear")
            access.reply = list_view(view.shape, noun, view.example) if is_list else _record(view, noun)
        access.options = {name: self.shapes.of(arguments[name]) for name in arguments if name not in self.parameters}
        access.required = self.operation.required
        if body and role in ("list", "count"):
            access.options, access.required = body.shape.fields, body.shape.required
            access.asked = "(args.get('body') or {})"
        elif body and (request := batch or _record(body, noun)):
            request.is_form = bool(self.operation.body and self.operation.body.is_form)
            _set_request(access, request, [access.reply.record] if access.reply and not batch else [])
        made = partial(
            self.reply,
            status="201" if "201" in self.successes else "",
            known={"location": location} if location else {},
        )
        if role == "list":
            access.succeed = partial(self.reply, known=dict.fromkeys(("x-total-count", "x-total"), hole("len(found)")))
        elif role == "create":
            access.succeed, access.found = made, self.reply
            if not {"200", "201"} <= set(self.successes) or "409" in self.operation.responses:
                access.taken = self.error(self.declared(409, 422, 400), "It exists already")
        elif role == "replace":
            access.created = made
        return access


def find_resources(api: Api, shapes: Shapes) -> tuple[list[Route], list[Resource]]:
    """All the routes, and the resources that some of them work on."""
    routes = [Route(operation, shapes) for operation in api.operations]
    at: dict[Path, dict[str, Route]] = defaultdict(dict)
    for route in routes:
        at[route.path].setdefault(route.method, route)
    for path in [path for path in at if path[1:] and path[-1] in _CREATIONS and "POST" in at[path]]:
        if (*path[:-1], "{}") in at and "POST" not in at[path[:-1]]:  # such as POST /volumes/create
            at[path[:-1]]["POST"] = at[path].pop("POST")
    for path in [path for path in at if path[1:] and _SEARCHES.fullmatch(snake(path[-1])) and "POST" in at[path]]:
        if (*path[:-1], "{}") not in at and at[path[:-1]].keys() == {"POST"}:  # such as POST /logs/search
            at[path[:-1]]["GET"] = at[path].pop("POST")
    found: dict[Path, Resource] = {}  # by the path of the collection
    for path in sorted({path[:-1] if path[-1] == "{}" else path for path in at}, key=lambda path: (len(path), path)):
        if resource := _collection(path, at) or _single(path, at.get(path, {})):
            outer = (path[:end] for end in range(len(path) - 1, 0, -1) if path[end] == "{}")
            resource.parent = found.get(next(outer, ()))
            found[path] = resource
    for path, resource in list(found.items()):
        if (home := _home_of(resource, path, found)) is not None:
            home.accesses += found.pop(path).accesses
            home.parent = resource.parent
        elif (home := found.get(path[:-1])) and (field := _other_key(resource, home)):
            for access in found.pop(path).having("read", "update", "replace", "delete"):
                home.accesses.append(replace(access, by=field, created=None))
    for resource in found.values():
        for access in resource.having("create", "update", "replace"):
            if access.request and not access.is_batch:
                _set_request(access, access.request, _shapes_of(resource))
    used = {access.tool for resource in found.values() for access in resource.accesses}
    for route in (route for route in routes if route.name not in used):
        _attach(route, found)
    return routes, list(found.values())


def _set_request(access: Access, request: View, records: list[Shape]) -> None:
    if request.path and any(request.path[0] in record.fields for record in records):
        request = replace(request, path=())  # no envelope after all: `item` or `data` is one of the record's own fields
    access.request = request
    access.sent = "".join(["args", *(f".get({name!r}, {{}})" for name in ("body", *request.path))])


def _other_key(lookup: Resource, home: Resource) -> str | None:
    """The field by which a path such as `/users/by-email/{email}` names one of the records of `home`."""
    if lookup.can_be_made or not home.can_be_made or lookup.parameter is None or lookup.depth != home.depth:
        return None
    shown = [access.reply.record for access in lookup.having("read") if access.reply]
    names = (name for shape in shown if shape in _shapes_of(home) for name in shape.fields)
    return next((name for name in names if snake(name) == snake(lookup.parameter[0])), None)


def _collection(path: Path, at: dict[Path, dict[str, Route]]) -> Resource | None:
    """The records at `path`, if a route names one of them, or one lists them and another adds to them."""
    outer = at.get(path, {}) if path[-1] != "{}" or _is_scoped_collection(path, at) else {}
    inner = {} if _is_scoped_collection((*path, "{}"), at) else at.get((*path, "{}"), {})
    word = next((snake(segment) for segment in reversed(path) if "{}" not in segment), "") or "items"
    resource = Resource(word, noun_for(word), _depth(path))
    for method, route in inner.items():
        if method in _ON_A_RECORD:
            resource.accesses.append(_on_record(route, resource.noun, has_create="POST" in outer))
            name = route.parameters[-1]
            resource.parameter = name, route.shapes.of(route.operation.arguments[name])
    resource.accesses += filter(None, (_on_collection(method, route, resource) for method, route in outer.items()))
    is_described = any(access.reply and access.reply.record.fields for access in resource.accesses)
    if not is_described and any(access.request for access in resource.accesses):
        silent = {route.name: route for route in [*outer.values(), *inner.values()] if route.says_nothing_of_its_body}
        for access in resource.having("create", "read", "replace", "update"):
            access.reply = View(silent[access.tool].shapes.of({})) if access.tool in silent else access.reply
    roles = {access.role for access in resource.accesses}
    is_shown = any(access.reply for access in resource.accesses) or resource.can_be_made
    return resource if is_shown and (inner or {"list", "create"} <= roles) else None


def _is_scoped_collection(path: Path, at: dict[Path, dict[str, Route]]) -> bool:
    """Whether a path such as `/flags/{project}` names no record, but holds those at `/flags/{project}/{key}`."""
    methods = at.get(path, {}).keys()
    return "POST" in methods and methods.isdisjoint(("PUT", "PATCH", "DELETE")) and (*path, "{}") in at


def _on_record(route: Route, noun: str, has_create: bool) -> Access:
    makes = "201" in route.successes and route.method == "POST" and not has_create
    access = route.access("replace" if makes else _ON_A_RECORD[route.method], noun, names_record=True)
    if has_create and "201" not in route.successes:
        access.created = None
    if access.role in ("update", "replace") and not (access.request or access.created):
        access.role = "act"
    return access


def _on_collection(method: str, route: Route, resource: Resource) -> Access | None:
    """`method` is what the route stands for: GET for a search that is a POST."""
    if method in ("PUT", "PATCH"):  # the body names the record
        access = route.access(_ON_A_RECORD[method], resource.noun, names_record=False)
        name = access.request and resource.field_named_by_parameter(access.request.record.fields)
        access.key, access.created = f"{access.sent}.get({name!r})", None
        return access if name else None
    if (role := _ON_A_COLLECTION.get(method)) is None:
        return None
    address = ADDRESS + re.sub(r"\{([^}]*)\}", lambda name: hole(member("args", name[1])), route.template)
    address = address.rpartition("/")[0] if route.path[-1] in _CREATIONS else address
    access = route.access(role, resource.noun, names_record=False, location=f"{address.rstrip('/')}/${{id}}")
    view = route.shown()
    if role == "list" and (view is None or view.shape.type is None) and resource.parameter:
        access.reply = View(route.shapes.of({"type": "array"}))
    if role == "create":
        makes_one = (access.request or access.reply) and not (view and view.shape.type == "array")
        return access if makes_one or access.is_batch else None
    return access if access.reply or role == "clear" else None


def _depth(path: Path) -> int:
    return sum(segment.count("{}") for segment in path)


def _single(path: Path, routes: dict[str, Route]) -> Resource | None:
    """One record with no id, such as a user's settings."""
    view = routes["GET"].shown() if "GET" in routes else None
    if (
        not view
        or view.shape.type != "object"
        or routes.keys().isdisjoint(("PUT", "PATCH", "POST"))
        or "{}" in path[-1]
    ):
        return None
    resource = Resource(snake(path[-1]) or "root", noun_for(path[-1]), _depth(path), is_single=True)
    for method, route in routes.items():
        if method in _ON_A_RECORD and method != "DELETE":
            resource.accesses.append(access := route.access(_ON_A_RECORD[method], resource.noun, names_record=False))
            access.created = None
    return resource


def _home_of(nested: Resource, path: Path, found: dict[Path, Resource]) -> Resource | None:
    """Where the records of `/posts/{id}/comments` are read, if that is at a shorter path such as `/comments/{id}`."""
    if nested.parameter is not None and any(nested.having("read")):
        return None
    own = _shapes_of(nested)
    for other_path, other in found.items():
        is_above = other.depth == nested.depth - 1 and other_path[:-1] == path[: len(other_path) - 1]
        if is_above and other.noun == nested.noun and other.parameter and not nested.is_single:
            if any(nested.having("create")) and any(
                shape.fields.keys() == mine.fields.keys() for shape in _shapes_of(other) for mine in own
            ):
                return other
    return None


def _attach(route: Route, found: dict[Path, Resource]) -> None:
    """A search, count or batch of a collection, or an action on a record, such as `POST /tickets/{id}/close`."""
    path, view = route.path, route.shown()
    head, colon, verb = path[-1].partition(":")
    resource, word = found.get((*path[:-1], head) if colon else path[:-1]), snake(verb or head)
    if resource and not resource.is_single and route.method in ("GET", "POST"):
        if _SEARCHES.fullmatch(word):
            access = route.access("list", resource.noun, names_record=False)
            if access.reply and access.reply.record in _shapes_of(resource):
                resource.accesses.append(access)
        elif word == "count" and view and view.shape.type == "integer" and resource.can_be_made:
            resource.accesses.append(route.access("count", resource.noun, names_record=False))
        elif _BATCHES.fullmatch(word) and resource.can_be_made:
            access = route.access("create", resource.noun, names_record=False)
            sent = access.request.record.fields.keys() if access.request and access.is_batch else set()
            if any(each.request and sent == each.request.record.fields.keys() for each in resource.having("create")):
                resource.accesses += [access] * access.is_batch
    path, verb = ((*path[:-1], head), verb) if colon else (path[:-1], path[-1])
    if path[-1:] == ("{}",) and (resource := found.get(path[:-1])) and "{}" not in verb and resource.can_be_made:
        access = route.access("act", resource.noun, names_record=True)
        access.verb = verb if route.method != "GET" else ""
        access.reply = access.reply if access.reply and access.reply.record in _shapes_of(resource) else None
        resource.accesses.append(access)


def _record(view: View, noun: str) -> View | None:
    return record_view(view.shape, noun, view.example) if view.shape.type in ("object", None) else None


def _shapes_of(resource: Resource) -> list[Shape]:
    return [access.reply.record for access in resource.having("read", "list", "create", "update") if access.reply]
