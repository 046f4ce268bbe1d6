"""An episode's calls, as checks and constraints see them."""

from collections import Counter

from simlayer.core import jsontext
from simlayer.core.errors import suggest
from simlayer.core.jsontext import NOT_JSON, Json, JsonObject
from simlayer.core.records import Action, Observation, Step, qualified
from simlayer.faults.fault import listed, names
from simlayer.storage.document import SpecError
from simlayer.world.definition import WorldDefinition
from simlayer.world.sim_state import SimState
from simlayer.world.task_spec import Texts

FIELDS = ("tool", "server", "args", "text", "reply", "is_error", "applied", "writes", "fault", "guessed", "explained")

_DOUBTED = 0.6  # the most confidence that a rule has in what it reads after a write with an unknown effect


def calls_of(world: WorldDefinition, sim_state: SimState) -> list[JsonObject]:
    """The calls so far, oldest first. `applied` is what really happened, which a faulted reply may not say."""
    written, unexplained = ({action.key for action in each} for each in (sim_state.writes, sim_state.unexplained))
    built_in = world.built_in.tools if world.built_in else frozenset[str]()
    # Writes that changed the state although the reply reads as an error, as it may when it repeats the agent's text.
    despite_error = Counter(action.key for action in sim_state.writes)
    despite_error.subtract(action.key for action, reply in sim_state.history if _seems_applied(reply))
    calls = []
    in_doubt = False
    for action, reply in reversed(list(sim_state.history)):
        fault = reply.fault or {}
        guessed = is_guess(reply) or (in_doubt and reply.source in ("rule", "code") and reply.confidence <= _DOUBTED)
        applied = _seems_applied(reply) or (not fault and not reply.is_error and despite_error[action.key] > 0)
        key = Action(action.tool, fault["arguments"], action.server).key if "arguments" in fault else action.key
        if action.tool_id in built_in:  # one tool, such as a shell, both reads and writes, and the engine knows which
            writes, explained = key in written, key not in unexplained
        else:
            writes = action.tool_id in world.dependencies.writers
            writes = writes or (key in written and world.toolbox.find(action.tool, action.server) is None)
            # A refusal that was only guessed may have been a write.
            explained = not writes or (key not in unexplained if applied else not guessed)
        in_doubt |= not explained
        calls.append(
            {
                "tool": action.tool,
                "server": action.server,
                "args": action.arguments,
                "text": reply.text,
                "reply": value_of(reply),
                "is_error": reply.failed,
                "applied": applied,
                "writes": writes,
                "fault": fault.get("kind"),
                "guessed": guessed,
                "explained": explained,
            }
        )
    return calls


def _seems_applied(reply: Observation) -> bool:
    return bool(reply.fault.get("applied")) if reply.fault else not reply.failed


def is_guess(reply: Observation | Step) -> bool:
    """Whether the reply was guessed, or a fault was applied to a guess."""
    return reply.source == "guess" or bool(reply.fault and reply.fault.get("guessed"))


def tool_of(call: JsonObject) -> str:
    return qualified(call["tool"], call["server"])


def value_of(reply: Observation) -> Json:
    """The reply's text, parsed if it is JSON."""
    value = jsontext.parsed(reply.text)
    return reply.text if value is NOT_JSON else value


def tools_matching(world: WorldDefinition, patterns: Texts, key: str) -> frozenset[str]:
    """The ids of the tools that any pattern names. Raises `SpecError` at `key` for a pattern that names none."""
    if not patterns:
        raise SpecError([key], "name at least one tool")
    chosen: set[str] = set()
    for pattern in listed(patterns):
        found = [tool.id for tool in world.toolbox.entries.values() if names(pattern, tool)]
        if not found:
            raise SpecError([key], f"no tool matches {pattern!r}; {suggest(pattern.strip('*'), world.toolbox.entries)}")
        chosen.update(found)
    return frozenset(chosen)
