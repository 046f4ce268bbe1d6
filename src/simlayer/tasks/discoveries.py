"""What an episode's reads found out about its initial state.

A recorded reply corrects the state where that lacked a record or a file. The agent did not make that change.
"""

from collections.abc import Sequence
from contextlib import suppress

from msgspec import UNSET

from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Action
from simlayer.core.state import ABSENT, get_in, set_in
from simlayer.domains.engine import without_notes
from simlayer.tasks.changes import FILE_DOMAINS, between
from simlayer.world import transitions
from simlayer.world.definition import WorldDefinition
from simlayer.world.sim_state import EpisodeConfig, SimState
from simlayer.world.task_spec import Change


def initial_state(world: WorldDefinition, config: EpisodeConfig, end: SimState) -> JsonObject:
    """The state at the start, with what reads have since shown to have been in it."""

    def state_of(sim_state: SimState) -> JsonObject:
        return without_notes(world.with_defaults(sim_state.state))

    sim_state = world.opening(config)
    before, history = state_of(sim_state), list(end.history)[::-1]
    reads = {at for at, (call, reply) in enumerate(history) if reply.source == "recording" and is_read(world, call)}
    for at, (call, reply) in enumerate(history[: max(reads, default=-1) + 1]):
        earlier, tool = sim_state, world.toolbox.find(call.tool, call.server)
        if reply.fault and reply.fault.get("applied") and tool:
            performed = Action(call.tool, reply.fault.get("arguments", call.arguments), call.server)
            sim_state = transitions.unseen(world, config, sim_state, tool, performed)
        elif at in reads or not (reply.fault or reply.failed):
            sim_state = transitions.observe(world, config, sim_state, call, reply)
        if at in reads:
            before = _with(before, state_of(earlier), list(between(state_of(earlier), state_of(sim_state))))
    return before


def is_read(world: WorldDefinition, call: Action) -> bool:
    """Whether a call changes nothing. Of a shell, that depends on the command."""
    if world.domain not in FILE_DOMAINS or world.built_in is None or call.tool_id not in world.built_in.tools:
        return call.tool_id not in world.dependencies.writers
    from simlayer.domains.swe import calls, tools
    from simlayer.domains.terminal.commands import Reach, outline

    if call.tool in tools.SHELLS:
        return outline(str(call.arguments.get("command", "unknown"))).reach <= Reach.READS
    return world.domain == "swe" and not calls.writes(calls.normalize(call))


def _with(before: JsonObject, earlier: JsonObject, found: Sequence[Change]) -> JsonObject:
    """`before` with the corrections that a read made to `earlier`, less those to what the agent had written."""
    written = [c.at for c in found if c.loses is not UNSET and c.loses not in (get_in(before, c.at, None) or ())]
    for change in found:
        old = get_in(before, change.at)
        with suppress(LookupError, TypeError, ValueError):  # the place is in something that the agent made
            if change.gains is UNSET and change.loses is UNSET:
                if old == get_in(earlier, change.at) and get_in(before, change.at[:-1]) is not ABSENT:
                    before = set_in(before, change.at, ABSENT if change.to is UNSET else change.to)
            elif change.at not in written:
                items = [*old, change.gains] if change.loses is UNSET else list(old)
                if change.loses is not UNSET:
                    items.remove(change.loses)
                before = set_in(before, change.at, items)
    return before
