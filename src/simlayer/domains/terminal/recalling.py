"""A command line that was never recorded whole, put together from the recordings of its programs.

So `cd /project && pytest 2>&1 | tail -1` is answered if `pytest` was recorded on these files.
"""

import re
import shlex
from typing import Final

from msgspec.structs import replace

from simlayer.core.records import Action, Observation
from simlayer.core.state import FrozenDict
from simlayer.domains.engine import EngineRequest, EngineResult, Recorded
from simlayer.domains.terminal import files
from simlayer.domains.terminal.commands import SimpleCommand
from simlayer.domains.terminal.running import CommandRun
from simlayer.domains.terminal.self_contained import under_own_name
from simlayer.domains.terminal.syntax import Command, parse, unquote

_ASSUMED: Final = 0.7  # the confidence if it matters what no recording tells: the stream, or the exact exit status
_JOINT: Final = re.compile(r"(.*?)(&&\s*|[;\n]\s*|\A\s*)", re.DOTALL)


def recorded_alone(recorded: Recorded, state: FrozenDict, command: str) -> Observation | None:
    """The valid recording of a command, in any of the spellings that leave its reply as it is."""
    spellings = (f"{cd}{command}{end}" for cd in ("", f"cd {files.cwd(state)} && ") for end in ("", " 2>&1"))
    replies = filter(None, (recorded(state, Action("bash", {"command": text})) for text in spellings))
    return next((under_own_name(state, command, reply) for reply in replies), None)


def recall(request: EngineRequest, run: CommandRun) -> EngineResult | None:
    """Runs the line up to its first unknown program, replays that, and goes on with `printf` in its place."""
    if request.recorded is None or (program := _first_unknown(run)) is None:
        return None
    start, end = program.words[0].start, program.words[-1].start + len(program.words[-1].text)
    if (joint := _JOINT.fullmatch(run.command[:start])) is None or not parse(joint[1]).complete:
        return None
    first = CommandRun(request, run.before, joint[1] or ":").answer()
    if first.reply is None or (first.reply.is_error and "&&" in joint[2]):
        return None
    alone = run.command[start:end]
    if (truth := recorded_alone(request.recorded, first.state, alone)) is None:
        return None
    middle = CommandRun(request, first.state, alone).settle(truth)
    stand_in, confidence = _stand_in(program, truth, run.command[end:])
    rest = CommandRun(request, middle.state, stand_in + run.command[end:])
    last = rest.answer() if rest.answered else recall(request, rest)
    if last is None or last.reply is None:
        return None
    confidence = min(confidence, first.reply.confidence, last.reply.confidence)
    reply = replace(last.reply, text=first.reply.text + last.reply.text, source="recording", confidence=confidence)
    return EngineResult(last.state, reply, sure=False, explained=all(part.explained for part in (first, middle, last)))


def _first_unknown(run: CommandRun) -> Command | None:
    """`None` unless it begins a pipeline and is given no input, as when it was recorded alone."""
    names = {name.split(" ")[0].rpartition("/")[2] for name in run.result.unknown}
    pipelines = parse(run.command).pipelines
    for command in sorted((each for pipeline in pipelines for each in pipeline), key=lambda each: each.start):
        if _simple(command).program in names:
            leads = any(pipeline[0] is command for pipeline in pipelines)
            plain = all(">" in each.operator and each.start > command.words[-1].start for each in command.redirections)
            return command if leads and plain else None
    return None


def _simple(command: Command) -> SimpleCommand:
    return SimpleCommand.of([unquote(word.text) for word in command.invocation])


def _stand_in(program: Command, truth: Observation, rest: str) -> tuple[str, float]:
    """A recording has both streams in one text. pytest writes to the output; unittest and failures, to the errors."""
    words = " ".join(_simple(program).words)
    is_pytest, is_unittest = (re.search(rf"\b{name}\b", words) is not None for name in ("pytest", "unittest"))
    to_errors = is_unittest or (truth.is_error and not is_pytest)
    targets = [(each.stream, each.operator, each.target) for each in program.redirections]
    merged = targets[-1][:2] == ("", "&>") or targets[-1] == ("2", ">&", "1") if targets else not program.feeds
    is_known = (merged or is_pytest or is_unittest) and not (truth.is_error and re.search(r"\$\?|PIPESTATUS", rest))
    script = f"{{ printf %s {shlex.quote(truth.text)}{' >&2' * to_errors}; (exit {int(truth.is_error)}); }}"
    return script, truth.confidence if is_known else min(truth.confidence, _ASSUMED)
