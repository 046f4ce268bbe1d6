"""How the environment words its answer to an unknown tool, and to bad arguments."""

import re
from collections import Counter
from collections.abc import Sequence

from simlayer.core.records import Step, qualified
from simlayer.rules.template import escape
from simlayer.world.spec import ErrorMode
from simlayer.world.world import World


def learn_error_modes(world: World) -> dict[str, ErrorMode]:
    examples: dict[str, list[Step]] = {}
    for steps in world.recordings.by_tool.values():
        for step in (step for step in steps if step.reply.failed):
            tool = world.toolbox.find(step.tool, step.server)
            if tool is None or tool.inputs.problem(step.arguments):
                kind = "unknown_tool" if tool is None else "bad_arguments"
                examples.setdefault(qualified(kind, step.server), []).append(step)
    return {kind: _mode(steps, kind.endswith("bad_arguments")) for kind, steps in examples.items()}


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
