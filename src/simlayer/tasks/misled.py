"""Where a read that the world only guessed may have led an agent astray."""

from collections.abc import Sequence

from simlayer.core.english import singular
from simlayer.core.jsontext import JsonObject
from simlayer.core.state import leaves
from simlayer.tasks.calls import tool_of
from simlayer.world.definition import WorldDefinition
from simlayer.world.dependence import noun_of


def guessed_reads(world: WorldDefinition, calls: Sequence[JsonObject]) -> list[tuple[int, JsonObject]]:
    """With their numbers. A domain's built-in tools are left out: their engine tracks what hangs on a guess."""
    built_in = world.built_in.tools if world.built_in else frozenset[str]()
    return [
        (number, call)
        for number, call in enumerate(calls, 1)
        if call["guessed"] and not call["writes"] and tool_of(call) not in built_in
    ]


def own_calls(calls: Sequence[JsonObject], guesses: Sequence[tuple[int, JsonObject]], prompt: str) -> int:
    """How many calls came before the first write that may have acted on one of the `guesses`."""
    for at, call in enumerate(calls):
        if call["writes"] and any(
            _acts_on(call, read, calls[:number], prompt) for number, read in guesses if number <= at
        ):
            return at
    return len(calls)


def _acts_on(write: JsonObject, read: JsonObject, earlier: Sequence[JsonObject], prompt: str) -> bool:
    """Whether it retries a write that failed before the read, is about the same things, or uses its values."""
    tool = tool_of(write)
    if any(tool_of(call) == tool and call["is_error"] for call in earlier):
        return True
    if singular(noun_of(tool)) == singular(noun_of(tool_of(read))):
        return True
    values = (str(value) for _, value in leaves(write["args"]) if type(value) in (str, int))
    return any(value in read["text"] and value not in prompt for value in values)
