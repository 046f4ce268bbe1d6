"""The read calls that may show a part of a world's state, made from the recorded ones."""

from collections.abc import Callable, Iterator

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.placeholders import PREFIX
from simlayer.core.records import Action
from simlayer.core.state import leaves, map_scalars, set_in
from simlayer.runtime.world import World
from simlayer.world.toolbox import ToolEntry

_FORMS_PER_TOOL = 3


class Reads:
    """Of the tools that the world takes for reads, that do not say otherwise, and that the user `permits`."""

    def __init__(self, world: World, permits: Callable[[str, str | None], bool]) -> None:
        self._tools = {
            tool.id: tool
            for tool in world.toolbox.entries.values()
            if tool.id not in world.dependencies.writers
            and (tool.definition.get("annotations") or {}).get("readOnlyHint") is not False
            and permits(tool.name, tool.server)
        }
        self._examples = [call for tool in self._tools.values() for call in _examples(world, tool)]
        self._examples.sort(key=lambda call: len(list(leaves(call.arguments))))  # fewer arguments filter out less

    def __contains__(self, call: Action) -> bool:
        return call.tool_id in self._tools

    def of_collection(self, sample: Json) -> Iterator[Action]:
        """Lists, within whatever scope the `sample` record has, such as its project."""
        for example in self._examples:
            yield example
            yield _about(example, sample)

    def of_record(self, key: str | int, record: Json) -> Iterator[Action]:
        """Those lists, and then each read with the record's key as one of its arguments."""
        yield from self.of_collection(record)
        for example in self._examples:
            call = _about(example, record)
            for path, old in leaves(call.arguments):
                named = int(key) if type(old) is int and str(key).isdecimal() else key
                yield Action(call.tool, set_in(call.arguments, path, named), call.server)


def _examples(world: World, tool: ToolEntry) -> list[Action]:
    """Its simplest calls. One with a placeholder is left out, since the real environment would want the secret."""
    required = tool.inputs.data.get("required") or ()
    calls = [step.arguments for step in world.recordings.by_tool.get(tool.id, ()) if not step.reply.failed]
    forms: dict[str, JsonObject] = {}
    for arguments in [dict.fromkeys(required, ""), *calls]:
        if PREFIX not in jsontext.canonical(arguments) and not tool.inputs.problem(arguments):
            forms[str([path for path, _ in leaves(arguments)])] = arguments
    simplest = sorted(forms.values(), key=lambda arguments: len(list(leaves(arguments))))
    return [Action(tool.name, arguments, tool.server) for arguments in simplest[:_FORMS_PER_TOOL]]


def _about(call: Action, record: Json) -> Action:
    """The call with the record's value for each argument that names one of its fields. `_` begins a learned scope."""
    fields = record if isinstance(record, dict) else {}

    def filled(name: str, old: Json) -> Json:
        new = fields.get(name, fields.get(f"_{name}"))
        return new if isinstance(new, str | int | float) else old

    return Action(call.tool, map_scalars(call.arguments, filled), call.server)
