"""What answered a step, and why it is a guess or unsure. This is worked out afterwards, so no step pays for it."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from simlayer.code.runner import Result
from simlayer.core.phrasing import counted
from simlayer.core.records import Action, Observation
from simlayer.rules.rule import Rule
from simlayer.rules.spec import RuleSpec
from simlayer.world import chain
from simlayer.world.call import Call
from simlayer.world.definition import WorldDefinition
from simlayer.world.doubt import SURE
from simlayer.world.sim_state import EpisodeConfig, SimState


class Reason(Struct, frozen=True):
    """A sentence, and the earlier write that it speaks of, if any."""

    text: str
    write: Action | None = None


class Explanation(Struct, frozen=True):
    """Where a reply came from.

    Attributes:
        source: The reply's own, or `schema` for a call that was refused before any source, or `built-in rule`.
        reasons: Why the call was refused, or the reply is a guess or less than sure.
        rule: The rule of `world.yaml` that gave the reply.
        code: The run of `tools.py` that gave it.
        passed_over: The tool's rules that did not apply, each with the cause.
    """

    source: str
    reasons: Sequence[Reason] = ()
    rule: RuleSpec | None = None
    code: Result | None = None
    passed_over: Sequence[tuple[RuleSpec, str]] = ()


def is_schema_error(world: WorldDefinition, action: Action, source: str) -> bool:
    """Whether a reply refuses an unknown tool or forbidden arguments. Its `source` says `rule`, but no rule gave it."""
    if source != "rule":
        return False
    if (tool := world.toolbox.find(action.tool, action.server)) is None:
        return True
    return not world.dependencies.of(tool.id).lenient and bool(tool.inputs.problem(action.arguments))


def explain(
    world: WorldDefinition, config: EpisodeConfig, before: SimState, action: Action, reply: Observation
) -> Explanation:
    """Explain the `reply` that `chain.answer` gave to `action`."""
    refused = "schema" if reply.source == "rule" else reply.source
    if (tool := world.toolbox.find(action.tool, action.server)) is None:
        return Explanation(refused, [Reason(f"The world has no tool called {action.tool_id}."), *_wording(reply)])
    call = Call(world, config, before, tool, action)
    if call.is_validated and (problem := call.argument_problem):
        return Explanation(refused, [Reason(f"The tool's schema forbids these arguments: {problem}"), *_wording(reply)])
    if reply.source == "code" and (result := call.code_result) is not None:
        return Explanation("code", _unless_sure(reply, _code_doubts(call, result, reply)), code=result)
    if reply.source == "recording":
        reason = (
            "It repeats an earlier reply to the same call, which may depend on something that the world cannot see."
        )
        return Explanation("recording", _unless_sure(reply, iter([Reason(reason)])))
    if call.engine and reply.source == "rule":
        reason = "The domain's built-in rules know only a part of what this call reads or does."
        return Explanation("built-in rule", _unless_sure(reply, iter([Reason(reason)])))
    fired, rules = call.fired, world.rules_of(tool.id)
    passed_over = [(rule.spec, why.partition(": ")[2]) for rule, why in zip(rules, call.passed_over, strict=False)]
    if fired and fired.reply and reply.source in ("rule", "guess"):
        reasons = _unless_sure(reply, _rule_doubts(call, fired.rule, reply))
        return Explanation(reply.source, reasons, fired.rule.spec, passed_over=passed_over)
    return Explanation(reply.source, list(_nothing_better(call, reply)), passed_over=passed_over)


def _unless_sure(reply: Observation, reasons: Iterator[Reason]) -> list[Reason]:
    return [] if reply.confidence >= SURE else list(reasons)


def _wording(refusal: Observation) -> list[Reason]:
    return _unless_sure(refusal, iter([Reason("The recordings do not show how the environment answers such a call.")]))


def _rule_doubts(call: Call, rule: Rule, reply: Observation) -> Iterator[Reason]:
    assert call.fired is not None
    if reason := chain.why_unreliable(call, call.fired) or chain.suspected_misspelling(call):
        yield Reason(f"It is a guess, since {reason}.")
    if write := chain.outdating_write(call):
        yield _unknown_effect(call, write)
    yield from _state_doubts(call, reply)
    yield from _contradiction(rule.contradicted_at)
    evidence = None if rule.written else rule.spec.learned
    if rule not in call.world.rules_of(call.tool.id):
        yield Reason("The rule's `sure_if` is false for this call.")
    elif evidence is None:
        yield from [Reason("The rule is marked as `partial`.")] if rule.spec.partial else ()
    elif not evidence.support:
        yield Reason("The rule was drafted from the tool's definition, and no recording has tested it.")
    elif evidence.confidence < SURE:
        record = f"The rule was right at {round(evidence.accuracy * evidence.support):,} of the "
        record += f"{counted(evidence.support, 'recorded step')} that it applies to"
        tried = ", but has passed too few trials on episodes that it was not learned from."
        yield Reason(record + (tried if evidence.accuracy == 1 else "."))


def _code_doubts(call: Call, result: Result, reply: Observation) -> Iterator[Reason]:
    code, tool_id = call.world.code, call.tool.id
    assert code is not None
    evidence = code.evidence
    if evidence.confidence(tool_id) < SURE:
        if held_out := evidence.held_out.get(tool_id):
            yield Reason(f"The tool was right at {held_out.right:,} of {counted(held_out.total, 'held-out call')}.")
        elif tool_id in evidence.seen:
            yield Reason("The tool was measured only on recordings that its author could read.")
        else:
            yield Reason("This version of the tool has not been measured; `simlayer check` does that.")
    yield from _contradiction(code.contradicted_at.get(tool_id))
    if result.unsure:
        yield Reason("The tool set `ctx.unsure`.")
    if evidence.reached is not None and not result.branches.issubset(evidence.reached):
        yield Reason("The call took a branch of tools.py that no recording reached.")
    if result.used_state and (write := chain.unknown_write_before(call, call.world.learned_writers)):
        yield _unknown_effect(call, write)
    yield from _state_doubts(call, reply)


def _state_doubts(call: Call, reply: Observation) -> Iterator[Reason]:
    if not chain.is_in_doubt(call, reply):
        return
    if write := next(call.sim_state.unsure.affecting(call.action, call.world.state_flow), None):
        yield Reason(f"It reads what an earlier {write.tool_id} changed, and the world was unsure of that call.", write)
    elif call.world.coverage.shows(call.tool, call.action, (), reply):
        yield Reason("It repeats an earlier write, and no recording shows what this tool does then.")
    else:
        yield Reason("No recording shows such a call: an argument is new, left out, or has a new kind of value.")


def _contradiction(place: str | None) -> Iterator[Reason]:
    if place:
        yield Reason(f"The recorded step {place} contradicts it; `simlayer check --miss {place}` shows how.")


def _unknown_effect(call: Call, write: Action) -> Reason:
    if write.tool_id not in call.world.dependencies.writers and write.tool_id in call.world.toolbox.entries:
        return Reason(f"The real reply to an earlier {write.tool_id} showed that the world's state is wrong.", write)
    return Reason(f"An earlier {write.tool_id} may have changed this, in a way that the state does not hold.", write)


def _nothing_better(call: Call, reply: Observation) -> Iterator[Reason]:
    """Why the call went down the chain as far as the model or the last guess."""
    world = call.world
    if call.engine:
        yield Reason("The domain's built-in rules do not cover this call, or do not know what it reads.")
    elif world.code and call.tool.id in world.code.tools:
        yield Reason("The tool in tools.py passed this call on.")
    elif call.fired:
        yield Reason(f"The rule that applies {'is unreliable' if call.fired.reply else 'has no reply of its own'}.")
    else:
        yield Reason("None of the tool's rules applies." if call.passed_over else "The tool has no rule.")
    if not world.recordings.runs(call.action):
        yield Reason("No recording has this call.")
    else:
        write = next(call.sim_state.writes.affecting(call.action, world.dependencies), None)
        yield Reason("This call was recorded, but in another state or after other writes.", write)
    if reply.source == "guess" and not call.engine:
        made = "adapted from that to a similar call" if reply.confidence else "the plainest that fits the tool's schema"
        yield Reason(f"So the reply is {made}.")
