"""Steps and checks as lines of plain text, for a terminal or a pytest report."""

import json
from collections.abc import Iterator, Sequence

from simlayer.core import jsontext
from simlayer.core.jsontext import NOT_JSON
from simlayer.core.records import Step
from simlayer.tasks.context import Exchange
from simlayer.testing.report import AgentRun

_LONGEST = 400


def step_lines(steps: Sequence[Step], exchanges: Sequence[Exchange] = ()) -> Iterator[str]:
    for number in range(len(steps) + 1):
        if number:
            step = steps[number - 1]
            yield f"{number}. {one_line(step.action.tool_id)} {one_line(jsontext.dumps(step.arguments).decode())}"
            yield f"   [{_origin(step)}] {one_line(step.observation)}"
        for exchange in exchanges:
            if exchange.after == number:
                yield from (f"?  {one_line(exchange.question)}", f"   [user] {one_line(exchange.reply)}")


def run_lines(run: AgentRun) -> Iterator[str]:
    yield from step_lines(run.steps, run.exchanges)
    if run.end == "finished":
        yield f"answer: {one_line(run.answer)}"
    else:
        yield from map(one_line, run.output.splitlines()[-20:])
    yield f"{run.status}: {one_line(run.reason)}" if run.reason else run.status


def one_line(text: str) -> str:
    """Short, and with control characters spelled out, so that recorded text cannot drive the terminal."""
    if text[:1] in "[{" and (value := jsontext.parsed(text)) is not NOT_JSON:
        text = json.dumps(value, ensure_ascii=False)
    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[:_LONGEST])
    return shown + ("..." if len(text) > _LONGEST else "")


def _origin(step: Step) -> str:
    if step.fault is None:
        return step.source
    effect = ", took effect" if step.reply.failed and step.fault.get("applied") else ""
    return f"{step.fault.get('kind')}{effect}"
