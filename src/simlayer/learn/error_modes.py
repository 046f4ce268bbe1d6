"""How the environment words its answer to an unknown tool, to bad arguments, and the errors that faults imitate."""

import re
from collections import Counter
from collections.abc import Sequence

from simlayer.core.records import Step, qualified
from simlayer.faults.wording import ErrorTemplates, Phrase
from simlayer.rules.template import escape
from simlayer.runtime.world import World
from simlayer.world.fault_plans import recorded_errors
from simlayer.world.spec import ErrorMode

_EXPRESSIONS = {"millis": "seconds * 1000", "KIND": "kind.upper()"}


def learn_error_modes(world: World) -> dict[str, ErrorMode]:
    examples: dict[str, list[Step]] = {}
    for steps in world.recordings.by_tool.values():
        for step in (step for step in steps if step.reply.failed):
            tool = world.toolbox.find(step.tool, step.server)
            if tool is None or tool.inputs.problem(step.arguments):
                kind = "unknown_tool" if tool is None else "bad_arguments"
                examples.setdefault(qualified(kind, step.server), []).append(step)
    modes = {kind: _mode(steps, kind.endswith("bad_arguments")) for kind, steps in examples.items()}
    return modes | {name: _as_mode(phrase) for name, phrase in ErrorTemplates(recorded_errors(world)).phrases.items()}


def _as_mode(phrase: Phrase) -> ErrorMode:
    text = ""
    for fixed, hole in phrase.parts():
        text += escape(fixed)
        if hole is not None:
            expression = _EXPRESSIONS.get(hole, hole)
            if phrase.in_json and (hole == "problem" or hole.startswith("args.")):
                expression = f"json({hole if hole == 'problem' else f'str({hole})'})[1:-1]"
            text += f"${{{expression}}}"
    return ErrorMode(text=text, is_error=phrase.is_error, code=phrase.code)


def _mode(steps: Sequence[Step], has_problem: bool) -> ErrorMode:
    texts = [re.sub(rf"\b{re.escape(s.tool)}\b", "${tool}", escape(s.observation)) for s in steps]
    if has_problem:
        texts = [_with_problem(text) for text in texts]
    text = Counter(texts).most_common(1)[0][0]
    step = steps[texts.index(text)]
    code = step.error.get("code") if step.error else None
    return ErrorMode(text=text, is_error=step.reply.is_error, code=code if isinstance(code, int) else None)


def _with_problem(text: str) -> str:
    """Keep the lead-in, which is the environment's own, and put a hole where it says what was wrong."""
    if found := re.fullmatch(r'(\{\s*"error"\s*:\s*")(.*)("\s*\})', text, re.DOTALL):
        return f"{found[1]}{_lead_in(found[2])}${{json(problem)[1:-1]}}{found[3]}"
    return _lead_in(text) + "${problem}"


def _lead_in(text: str) -> str:
    named = re.match(r"[^\n]*?\$\{tool\}[^\s:]*:?\s", text)
    labels = re.match(r"(?:[\w -]*(?:rror|nvalid|alidation|ailed)[\w -]*: )+", text)
    return named[0] if named else labels[0] if labels else ""
