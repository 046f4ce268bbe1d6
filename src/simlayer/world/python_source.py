"""The source `code`: what a tool of `tools.py` answers, and what its observer makes of a real reply."""

from msgspec.structs import replace

from simlayer.code.runner import RealReply, Result
from simlayer.core.records import Observation
from simlayer.world.call import Call
from simlayer.world.sim_state import Outcome


def outcome_of(call: Call, result: Result) -> Outcome:
    """The tool's own answer."""
    assert call.world.code is not None and result.text is not None
    structured, error = result.structured, None
    if result.code is not None:
        error = {"code": result.code, "message": result.text}
    elif structured is None and call.tool.outputs is not None and not result.is_error:
        structured = call.tool.structure(result.text, call.world.structured_examples(call.tool.id))
    confidence = call.world.code.confidence(call.tool.id, result)
    reply = Observation(result.text, structured, result.is_error, "code", confidence, result.content, error)
    return Outcome(reply, result.state, explained=True, wrote=result.state is not call.scope["state"] or None)


def known_outcome(call: Call, result: Result, truth: Observation) -> Outcome:
    """What a call did, given the tool's result and the real reply."""
    return Outcome(truth, call.scope["state"] if truth.failed else result.state, explained=True)


def after_observer(call: Call, outcome: Outcome) -> Outcome:
    """The outcome of a call with a known reply, once the tool's observer has seen that reply."""
    code, truth = call.world.code, outcome.reply
    if code is None or (observer := code.observers.get(call.tool.id)) is None:
        return outcome
    is_error = truth.is_error or truth.error is not None
    if is_error and not observer.options["errors"]:
        return outcome
    real = RealReply(truth.text, truth.structured, is_error, call.code_result.text if call.code_result else None)
    result = code.runner.run(replace(call.code_request(observer), state=outcome.raw_state, real=real))
    if result.passed or result.state is outcome.raw_state:
        return outcome
    return replace(outcome, raw_state=result.state, explained=True, contradicts=False)
