"""The tools of a learned world: as declared, or else as the calls show them."""

from collections.abc import Sequence

from msgspec.structs import replace

from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Episode, Step, Tool, tool_id
from simlayer.faults.kinds.paginate import without_cursor
from simlayer.world.toolbox import tool_problem

# Fewer calls than this say too little to refuse a call that leaves an argument out, or gives it another type.
_ENOUGH_CALLS = 5

_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}


def declared_tools(episodes: Sequence[Episode], earlier: Sequence[Tool]) -> list[Tool]:
    """Only those that have a definition."""
    return collect_tools([replace(episode, steps=[]) for episode in episodes], earlier=earlier)


def collect_tools(
    episodes: Sequence[Episode], written: Sequence[Tool] = (), earlier: Sequence[Tool] = ()
) -> list[Tool]:
    """A definition that a person has `written` wins over a recorded one, and that over an `earlier` one."""
    tools = {tool_id(tool): tool for tool in earlier}
    for episode in episodes:
        for tool in episode.tools or ():
            if problem := tool_problem(tool):
                raise InputError(f"episode {episode.id!r}: {problem}")
            tools[tool_id(tool)] = without_cursor(tool)
    tools |= {tool_id(tool): tool for tool in written}
    declared_names = {tool["name"] for tool in tools.values()}
    undeclared: dict[str, list[Step]] = {}
    for episode in episodes:
        for step in episode.steps:
            known = step.action.tool_id in tools or (step.server is None and step.tool in declared_names)
            if step.is_truth and step.tool and not known and not _refused_as_unknown(step, episode):
                undeclared.setdefault(step.action.tool_id, []).append(step)
    return [*tools.values(), *(_inferred(steps) for steps in undeclared.values())]


def _refused_as_unknown(step: Step, episode: Episode) -> bool:
    if not step.reply.failed:
        return False
    text = step.observation.lower()
    says_so = any(phrase in text for phrase in ("unknown tool", "unknown action", "no such tool", "not a valid tool"))
    return bool(episode.tools) or says_so or f"tool {step.tool.lower()} not found" in text


def _inferred(steps: list[Step]) -> Tool:
    accepted = [step.arguments for step in steps if not step.reply.failed]
    schema: JsonObject = {"type": "object", "properties": {}}
    for name in dict.fromkeys(name for step in steps for name in step.arguments):
        values = [arguments[name] for arguments in accepted if name in arguments]
        schema["properties"][name] = _schema(values) if len(values) >= _ENOUGH_CALLS else {}
    if len(accepted) >= _ENOUGH_CALLS and (required := [n for n in accepted[0] if all(n in a for a in accepted)]):
        schema["required"] = required
    server = {"server": steps[0].server} if steps[0].server else {}
    return {"name": steps[0].tool, **server, "description": "", "inputSchema": schema}


def _schema(values: list[Json]) -> JsonObject:
    kinds = {_TYPES.get(type(value), "null") for value in values}
    if len(kinds) != 1 or kinds == {"null"}:
        return {}
    match kinds.pop():
        case "array":
            return {"type": "array", "items": _schema([item for value in values for item in value])}
        case "object":
            shared = [name for name in values[0] if all(name in value for value in values)]
            return {"type": "object", "properties": {name: _schema([v[name] for v in values]) for name in shared}}
        case kind:
            return {"type": kind}
