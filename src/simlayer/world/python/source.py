"""The source `code`: what a tool of `tools.py` answers, and what its observer makes of a real reply."""

from msgspec.structs import replace

from simlayer.code.runner import RealReply, Result
from simlayer.core.records import Observation
from simlayer.world.call import Call
from simlayer.world.python.fitting import Fitting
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
    code, before, own = call.world.code, call.scope["state"], outcome_of(call, result)
    assert code is not None
    if truth.failed:  # an error changes the state only if the tool gives one too, and keeps its changes
        refused = Outcome(truth, result.state if own.reply.failed else before, explained=True)
        return observed(call, refused, result.text) or refused
    fitting = Fitting(code.runner, call.code_request(code.tools[call.tool.id]), result, truth)
    fitting.fit_generated()
    outcome = observed(call, Outcome(truth, fitting.state, not own.reply.failed), fitting.result.text)
    if outcome is None:
        fitting.fit_records()
        outcome = Outcome(truth, fitting.state, not outcome_of(call, fitting.result).reply.failed)
    outcome.now = fitting.request.now if fitting.request.now != call.scope["now"] else None
    if result.state is not before:
        outcome.wrote = True
    elif not call.writes and not fitting.reproduces(outcome.raw_state):
        outcome.remember = call.action.key
    return outcome


def observed(call: Call, outcome: Outcome, predicted: str | None = None) -> Outcome | None:
    """The outcome once the tool's observer has seen its reply. `None` if there is no observer, or it passes."""
    code, truth = call.world.code, outcome.reply
    if code is None or (observer := code.observers.get(call.tool.id)) is None:
        return None
    is_error = truth.is_error or truth.error is not None
    if is_error and not observer.options["errors"]:
        return None
    real = RealReply(truth.text, truth.structured, is_error, predicted)
    result = code.runner.run(replace(call.code_request(observer), state=outcome.raw_state, real=real))
    if result.passed:
        return None
    if result.state is outcome.raw_state:
        return outcome
    return replace(outcome, raw_state=result.state, explained=True, contradicts=False)
