"""The resources among MCP tools, by the verbs and nouns in their names."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import dropwhile

from simlayer.core.english import plural, singular
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Tool, tool_id
from simlayer.learn.schemas.resources import Access, Resource, Role, View, batch_view, list_view, record_view
from simlayer.learn.schemas.shapes import Shapes
from simlayer.learn.schemas.values import hole, member, sample, snake
from simlayer.world.dependence import words

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("create", "add", "new", "insert", "register"), "create"),
    **dict.fromkeys(("get", "read", "fetch", "show", "view", "describe", "retrieve"), "read"),
    **dict.fromkeys(("list", "search", "find"), "list"),
    **dict.fromkeys(("update", "edit", "patch", "modify"), "update"),
    **dict.fromkeys(("delete", "remove", "destroy"), "delete"),
}
_FILLERS = ("all", "a", "an", "or", "by", "id", "details", "info")
_ID_WORDS = ("id", "uuid", "number", "key", "name", "slug", "code", "sku", "username", "email")


class _Named:
    """A tool, with what its name says."""

    def __init__(self, tool: Tool) -> None:
        self.id, said = tool_id(tool), words(tool["name"])
        self.verb = next((word for word in said if word in _ROLES), said[0] if said else "")
        self.role: Role = _ROLES.get(self.verb, "act")
        rest = [word for word in said if word not in (self.verb, *_ROLES, *_FILLERS)]
        self.group = (tool.get("server"), singular("_".join(rest)))
        self.is_plural = bool(rest) and singular(rest[-1]) != rest[-1]
        after_verb = [word for word in dropwhile(self.verb.__ne__, said) if word in rest]  # less the service's name
        self.noun = singular("_".join(after_verb or rest))
        self.inputs = Shapes(schema := tool.get("inputSchema") or {}).of(schema)
        self.outputs = Shapes(schema).of(schema) if (schema := tool.get("outputSchema")) else None
        if self.outputs and [field.type for field in self.outputs.fields.values()] == ["string"]:
            if next(iter(self.outputs.fields)) in ("result", "content", "text"):
                self.outputs = None  # it only wraps the reply's text
        if self.role == "read" and self.is_plural:
            self.role = "list"
        self.batch = batch_view(self.inputs, self.noun) if self.role == "create" and self.is_plural else None

    def key(self) -> str | None:
        """The argument that names a record."""
        last = self.noun.rpartition("_")[2]
        likely = [f"{prefix}{word}" for word in _ID_WORDS for prefix in (f"{self.noun}_", f"{last}_", "")]
        given = {snake(name): name for name in self.inputs.required}
        return next((given[name] for name in (*likely, last) if name in given), None)


def find_resources(tools: Sequence[Tool]) -> list[Resource]:
    """Only records that a tool can create: of the others, nothing is known."""
    groups: dict[object, list[_Named]] = defaultdict(list)
    for tool in map(_Named, tools):
        if (
            tool.noun
            and (tool.role == "list" or tool.batch or not tool.is_plural)
            and (tool.role in ("create", "list") or tool.key())
        ):
            groups[tool.group].append(tool)
    resources = [_resource(group) for group in groups.values() if any(tool.role == "create" for tool in group)]
    # A batch that no tool reads may be a part of other records, as with `add_labels`.
    resources = [resource for resource in resources if not all(access.is_batch for access in resource.accesses)]
    for resource in resources:
        scope = [snake(name.removeprefix("args")) for name in resource.accesses[0].scope]
        for other in resources:
            if other.parameter and other.depth == len(scope) - 1 and scope[-1].startswith(f"{other.noun}_"):
                resource.parent = other
    return resources


def _resource(group: list[_Named]) -> Resource:
    first = min((tool for tool in group if tool.role == "create"), key=lambda tool: bool(tool.batch))
    keyed = next((tool for tool in group if tool.role not in ("create", "list")), None)
    key = keyed.key() if keyed else None
    # What every tool must be told, reads too, is where the records are kept: a project, say.
    readers = [tool for tool in group if tool.role in ("create", "read", "list", "delete") and tool.verb != "search"]
    shared = [name for name in first.inputs.required if name != key and all(name in t.inputs.required for t in readers)]
    scope = shared if any(tool.role != "create" for tool in readers) else []
    if set(scope) == first.inputs.fields.keys():  # as with a path: `list_directory` does not list directories
        scope, group = [], [tool for tool in group if tool.role != "list"]
    resource = Resource(plural(first.noun), first.noun, len(scope))
    if keyed and key:
        resource.parameter = key, keyed.inputs.fields[key]
    for tool in group:
        if set(scope) <= set(tool.inputs.required):
            resource.accesses.append(_access(tool, resource.noun, scope))
    return resource


def _access(tool: _Named, noun: str, scope: list[str]) -> Access:
    label = noun.replace("_", " ").capitalize()
    missing = {"text": f"{label} not found", "is_error": True}
    access = Access(tool.id, tool.role, partial(_reply, tool), missing, [member("args", name) for name in scope])
    access.taken, access.verb = {"text": f"{label} {hole('id')} exists already", "is_error": True}, tool.verb
    outputs = tool.outputs or tool.inputs.shapes.of({"type": "array"} if tool.role == "list" or tool.batch else {})
    if tool.batch:
        access.request, access.reply = tool.batch, list_view(outputs, noun)
        access.sent = "".join(["args", *(f".get({name!r}, {{}})" for name in tool.batch.path)])
        return access
    if tool.role == "list":
        access.required = tool.inputs.required
        access.reply, access.options = (
            list_view(outputs, noun),
            {k: v for k, v in tool.inputs.fields.items() if k not in scope},
        )
        return access
    access.reply = record_view(outputs, noun) if outputs.type in ("object", None) else None
    if tool.role != "create" and (key := tool.key()):
        access.key = member("args", key)
    if tool.role in ("create", "update"):
        inside = [name for name, field in tool.inputs.fields.items() if field.type == "object"]
        path = [name for name in inside if snake(name) in (noun, "data", "fields", "updates", "changes", "patch")][:1]
        access.request = View(tool.inputs, None, tuple(path))
        access.sent = f"args.get({path[0]!r}) or {{}}" if path else "args"
    return access


def _reply(tool: _Named, body: Json) -> JsonObject:
    return {"json": sample(tool.outputs) if body is None and tool.outputs else body}
