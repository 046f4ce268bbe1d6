"""From one `SimState` to the next, once a call's outcome is decided or its real reply is known."""

from msgspec.structs import replace

from simlayer.core.jsontext import same_reply
from simlayer.core.overlay import State, flatten, from_fields
from simlayer.core.records import Action, Observation
from simlayer.faults.injector import SECONDS_PER_CALL
from simlayer.rules.repair import reconcile
from simlayer.world.call import Call
from simlayer.world.definition import WorldDefinition
from simlayer.world.dependence import looks_like_write
from simlayer.world.doubt import IN_DOUBT, SURE
from simlayer.world.python import source as python_source
from simlayer.world.sim_state import EpisodeConfig, Outcome, Remembered, SimState
from simlayer.world.starting_times import in_starting_order
from simlayer.world.toolbox import ToolEntry
from simlayer.world.writes import Writes


def advance(call: Call, outcome: Outcome) -> SimState:
    """The simulation's state after a call with this outcome."""
    world, before, action, reply = call.world, call.sim_state, call.action, outcome.reply
    unchanged = outcome.raw_state is call.scope["state"]
    state = before.raw_state if unchanged else _without_defaults(world, outcome.raw_state, before.raw_state)
    writes, unexplained, remembered, successes = before.writes, before.unexplained, before.remembered, before.successes
    if outcome.remember is not None:
        kept, earlier = reply, call.key.earlier
        if reply.source == "real":
            kept = replace(reply, source="recording", confidence=world.recordings.confidence(action))
        repeats = earlier.repeats + 1 if earlier else 1
        remembered = remembered.insert(outcome.remember, Remembered(kept, len(writes), repeats))
    elif remembered and outcome.wrote is None and call.key.earlier is not None:
        remembered = remembered.remove(world.dependencies.key(action))
    failed = reply.failed
    if not failed:
        successes = {**successes, call.tool.id: successes.get(call.tool.id, 0) + 1}
    if (wrote := outcome.wrote) is None:
        wrote = call.writes and (not failed or state is not before.raw_state)
    if wrote:
        writes = Writes(action, writes)
        if not outcome.explained:
            unexplained = Writes(action, unexplained)
    if outcome.contradicts:  # something changed that nothing here explains
        unexplained = Writes(action, unexplained)
    history = before.history.push_front((action, reply))
    clock = before.clock if outcome.now is None else max(before.clock, outcome.now - world.epoch)
    steps, clock = before.steps + 1, clock + SECONDS_PER_CALL
    unsure = Writes(action, before.unsure) if call.writes and _is_unsure(call, reply) else before.unsure
    return SimState(
        state, history, writes, unexplained, remembered, successes, steps, clock, before.faults, before.pairings, unsure
    )


def _is_unsure(call: Call, reply: Observation) -> bool:
    """Whether what a write did to the state is in doubt. A rule's changes may be better known than its reply."""
    if reply.source == "recording" and call.fired and call.fired.rule.contradicted_at:
        return True
    if not IN_DOUBT < reply.confidence < SURE:
        return reply.confidence < SURE
    evidence = call.fired.rule.spec.learned if call.fired else None
    return evidence is None or not evidence.changes_hold


def _without_defaults(world: WorldDefinition, state: State, earlier: State) -> State:
    """`world.without_defaults`, for states that may be overlays. If nothing changed, it is `earlier` itself."""
    if isinstance(state, dict):
        flat = flatten(earlier)
        return earlier if (kept := world.without_defaults(state, flat)) is flat else kept
    if all(name in earlier for name in world.spec.defaults):
        return state
    old = earlier if isinstance(earlier, dict) else earlier.fields()
    return earlier if (kept := world.without_defaults(state.fields(), old)) is old else from_fields(kept)


def refuse(sim_state: SimState, action: Action, reply: Observation) -> tuple[Observation, SimState]:
    """The step of a call that never reached a tool."""
    history, clock = sim_state.history.push_front((action, reply)), sim_state.clock + SECONDS_PER_CALL
    return reply, replace(sim_state, history=history, steps=sim_state.steps + 1, clock=clock)


def observe(
    world: WorldDefinition, config: EpisodeConfig, sim_state: SimState, action: Action, truth: Observation
) -> SimState:
    """The simulation's state after a call whose reply is known."""
    if (tool := world.toolbox.find(action.tool, action.server)) is None:
        after = refuse(sim_state, action, truth)[1]
        if truth.failed or not looks_like_write({"name": action.tool}):
            return after
        return replace(after, writes=Writes(action, after.writes), unexplained=Writes(action, after.unexplained))
    call = Call(world, config, sim_state, tool, action)
    if call.engine and call.argument_problem:
        return refuse(sim_state, call.action, truth)[1]
    return advance(call, known_outcome(call, truth))


def unseen(
    world: WorldDefinition, config: EpisodeConfig, sim_state: SimState, tool: ToolEntry, action: Action
) -> SimState:
    """The simulation's state after a call that took place but whose reply was lost: the rules say what it did."""
    call = Call(world, config, sim_state, tool, action)
    if call.code_result is not None and not (call.is_validated and call.argument_problem):
        return advance(call, python_source.outcome_of(call, call.code_result))
    if call.engine and not call.argument_problem:
        return advance(call, call.engine.unseen(call.request))
    fired = call.fired
    reply = fired.reply if fired and fired.reply else Observation("", source="guess", confidence=0)
    state = fired.raw_state if fired else call.scope["state"]
    return advance(call, Outcome(reply, state, bool(fired and world.explains(fired.rule))))


def known_outcome(call: Call, truth: Observation) -> Outcome:
    """What a call did, given its real or recorded reply. The state is corrected where the reply shows it wrong."""
    if call.code_result is not None:
        return python_source.known_outcome(call, call.code_result, truth)
    outcome = call.engine.observe(call.request, truth) if call.engine else _by_rules(call, truth)
    return python_source.observed(call, outcome) or outcome


def _by_rules(call: Call, truth: Observation) -> Outcome:
    world, rules = call.world, call.world.rules_of(call.tool.id)
    result = reconcile(rules, call.scope, call.fired, truth)
    explained = result.rule is not None and world.explains(result.rule)
    # A real error that the rules do not account for is usually passing, and must not outlast a rule that holds.
    passing = truth.failed and truth.source == "real" and any(rule.trusted for rule in rules)
    unmatched = not result.reproduced and not passing
    is_real_read = not call.writes and truth.source == "real"
    contradicts = unmatched and is_real_read and not result.taken_in
    contradicts = contradicts and any(rule.trusted and rule.reads_state for rule in rules)
    state, predicted = result.state, call.fired and call.fired.reply
    if predicted and not (call.writes or call.sim_state.unexplained or same_reply(predicted.text, truth.text)):
        state = in_starting_order(call, truth, state)
    return Outcome(truth, state, explained, world.dependencies.key(call.action) if unmatched else None, contradicts)
