"""Which commands go to the sandbox, and the engine's result for one that did."""

import re
from typing import Final

from simlayer.core.records import Action, Observation
from simlayer.core.state import EMPTY, FrozenDict, get_in, set_in
from simlayer.domains.engine import NOTES, EngineRequest, EngineResult
from simlayer.domains.terminal.commands import outline
from simlayer.domains.terminal.execution.executor import Executor
from simlayer.domains.terminal.files.tree import changed_paths, with_changes
from simlayer.domains.terminal.running import CommandRun, apply_recorded_patch, with_status
from simlayer.domains.terminal.shell.programs import offline_reply
from simlayer.domains.terminal.trust import Trust

# The virtual shell is unsure of these only because they show the episode's clock, seed or disk, as they should.
_SIMULATED: Final = re.compile(r"\b(?:date|df|stat|mktemp|shuf|RANDOM|urandom|ls -\w*[lt]\w*)\b")
_MTIMES: Final = (NOTES, "shell", "mtimes")


def execute(executor: Executor, request: EngineRequest, run: CommandRun) -> EngineResult | None:
    """`None` if the virtual shell's answer stands, a recording knows better, or the command cannot run."""
    if "sandbox" not in request.sources or run.stdin or _shell_suffices(run):
        return None
    if _needs_network(run.command) and not run.result.struck and request.recorded:
        if request.recorded(run.before, Action("bash", {"command": run.command})):
            return None
    if (done := executor.run(run.before, run.command, run.restrictions)) is None:
        return None
    state = with_status(done.state, done.status)
    if changed := changed_paths(run.before.get("files", EMPTY), state.get("files", EMPTY)):
        state = set_in(state, _MTIMES, with_changes(get_in(state, _MTIMES, EMPTY), dict.fromkeys(changed, request.now)))
    offline = "no_network" if run.result.struck == "no_network" else None
    return EngineResult(state, done.reply, struck=done.struck or offline)


def corrected(executed: EngineResult, run: CommandRun, truth: Observation) -> EngineResult | None:
    """The sandbox's result, with the changes that really happened. `None` if these are not known, and seem others."""
    assert executed.reply is not None
    if executed.reply.is_error != truth.is_error:
        return None
    state: FrozenDict = apply_recorded_patch(run.before, executed.state, truth.state_patch) or executed.state
    return EngineResult(state)


def _shell_suffices(run: CommandRun) -> bool:
    result = run.result
    if result.unknown or run.trust != Trust.FULL or ("command not found" in result.text and not result.struck):
        return False
    return result.sure or (_SIMULATED.search(run.command) is not None and not result.cut_off)


def _needs_network(command: str) -> bool:
    return any(offline_reply((each.program, *each.words[1:]), "") for each in outline(command).simples)
