"""An episode's calls, as checks and constraints see them."""

from typing import TYPE_CHECKING

from simlayer.core import jsontext
from simlayer.core.document import Misfit
from simlayer.core.errors import suggest
from simlayer.core.jsontext import NOT_JSON, Json, JsonObject
from simlayer.core.records import Observation, qualified
from simlayer.faults.fault import listed, names
from simlayer.world.moment import Moment
from simlayer.world.tasks import Texts

if TYPE_CHECKING:
    from simlayer.world.world import World


def calls_of(world: "World", moment: Moment) -> list[JsonObject]:
    """Oldest first. `applied` tells what really happened, which under a fault is not what the reply says."""
    return [
        {
            "tool": action.tool,
            "server": action.server,
            "args": action.arguments,
            "text": reply.text,
            "reply": value_of(reply),
            "is_error": reply.failed,
            "applied": bool(reply.fault.get("applied")) if reply.fault else not reply.failed,
            "writes": action.tool_id in world.dependencies.writers,
            "fault": reply.fault["kind"] if reply.fault else None,
        }
        for action, reply in moment.history
    ][::-1]


def tool_of(call: JsonObject) -> str:
    return qualified(call["tool"], call["server"])


def value_of(reply: Observation) -> Json:
    """The reply's text, parsed if it is JSON."""
    value = jsontext.parsed(reply.text)
    return reply.text if value is NOT_JSON else value


def tools_matching(world: "World", patterns: Texts, key: str) -> frozenset[str]:
    """The ids of the tools that any pattern names. Raises `Misfit` at `key` for a pattern that names none."""
    if not patterns:
        raise Misfit([key], "name at least one tool")
    chosen: set[str] = set()
    for pattern in listed(patterns):
        found = [tool.id for tool in world.toolbox.entries.values() if names(pattern, tool)]
        if not found:
            raise Misfit([key], f"no tool matches {pattern!r}; {suggest(pattern.strip('*'), world.toolbox.entries)}")
        chosen.update(found)
    return frozenset(chosen)
