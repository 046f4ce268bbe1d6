"""One command line: what the virtual shell makes of it, and how a reply from elsewhere changes the state."""

import logging
import re
from functools import cached_property
from typing import Final

from msgspec.structs import replace

from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json
from simlayer.core.records import Observation
from simlayer.core.state import FrozenDict, diff, get_in, set_in
from simlayer.domains.engine import NOTES, EngineRequest, EngineResult, without_notes
from simlayer.domains.terminal import files, knowledge
from simlayer.domains.terminal.changes import apply_file_patch
from simlayer.domains.terminal.commands import Reach, SimpleCommand, outline, reach_of
from simlayer.domains.terminal.faults import build_restrictions, find_refusal
from simlayer.domains.terminal.notes import notes_of, with_notes
from simlayer.domains.terminal.self_contained import cannot_write
from simlayer.domains.terminal.shell import ShellResult, run
from simlayer.domains.terminal.similar_commands import SAME_COMMAND, SimilarCommands
from simlayer.domains.terminal.trust import Trust, assess_trust, unsure_variables
from simlayer.models.answer import MalformedAnswer

log = logging.getLogger(__name__)

_UNSURE: Final = 0.7
_RESTS_ON_FILES: Final = 0.8  # the most confidence that a rule has in what it reads of files that may be outdated
_STALE: Final = 0.4
_GUESSED: Final = 0.1
_SHELL_STATUS: Final = (NOTES, "shell", "status")  # `$?`


class CommandRun:
    """Runs a command line in the virtual shell as soon as it is made.

    Attributes:
        before: The state that the command met.
        restrictions: What the active faults forbid.
        result: What the shell did, as if each program that it lacks had succeeded and changed nothing.
    """

    def __init__(self, request: EngineRequest, state: FrozenDict, command: str, stdin: str = "") -> None:
        self.command, self._request, self.stdin = command, request, stdin
        self.before, self.restrictions = build_restrictions(state, request.conditions)
        self.result = self._run(self.before)

    @cached_property
    def trust(self) -> Trust:
        return assess_trust(self.before, self.command, self.result)

    @property
    def answered(self) -> bool:
        """Whether the shell's output is good enough to be the reply."""
        return not self.result.unknown and self.trust != Trust.NONE

    @cached_property
    def _skipped_reach(self) -> Reach:
        """Of what the shell could not run, as the command's text tells and as those programs were started."""
        if self.result.lost_effects:
            return Reach.WRITES
        if self.trust == Trust.FULL and not notes_of(self.before).partial and self._only_python_that_cannot_write:
            return Reach.READS
        started = (SimpleCommand.of(words).reach for words in self.result.skipped)
        return max([reach_of(self.command, self.result.unknown), *started])

    @property
    def _only_python_that_cannot_write(self) -> bool:
        """Whether that is all that the shell left out, of a line that itself saves nothing."""
        result, state = self.result, self.before
        if not result.skipped or set(result.unknown) != {words[0] for words in result.skipped}:
            return False
        same = result.state.get("files") is state.get("files") and files.cwd(result.state) == files.cwd(state)
        saves = any(simple.saves for simple in outline(self.command).simples)
        return same and not saves and all(cannot_write(state, words) for words in result.skipped)

    @cached_property
    def writes_unseen(self) -> bool:
        """Whether the command may change files in a way that the shell does not know."""
        if self.trust == Trust.NONE and outline(self.command).reach == Reach.WRITES:
            return True
        return self._skipped_reach == Reach.WRITES

    def answer(self) -> EngineResult:
        """The shell's own answer. Where it has none, there is no reply, and the state holds the known effects."""
        result = self.result
        state = self._with_bookkeeping(knowledge.note_writes(self.before, self.command, result.state), result.status)
        if not self.answered and not result.struck:
            return EngineResult(state, explained=not self.writes_unseen)
        sure = result.sure and self.trust == Trust.FULL and not result.unknown
        confidence = 1.0 if sure else min(self.trust.value, 1.0 if result.sure else _UNSURE)
        reply = Observation(result.text, is_error=result.status != 0, source="rule", confidence=confidence)
        return EngineResult(state, reply, sure, not self.writes_unseen, result.struck)

    def refused(self, patch: Json) -> EngineResult | None:
        """The failure of a program that the shell cannot run, if a fault forbids the changes that it would make."""
        if not self.result.unknown or not self._request.conditions:
            return None
        program = self.result.unknown[0].split(" ")[0]
        after = apply_recorded_patch(self.before, self.before, patch)
        if (found := find_refusal(self.before, after, self.restrictions, outline(self.command))) is None:
            return None
        kind, message = found
        reply = Observation(f"{program}: {message}\n", is_error=True, source="rule", confidence=_UNSURE)
        return EngineResult(self._with_bookkeeping(self._run_failing().state, 1), reply, struck=kind)

    def guess(self, precedents: SimilarCommands | None = None) -> EngineResult:
        """The reply without a recording or a model. It is a failure, since an agent would believe a success.

        A similar recorded command that failed too gives the text, unless that is a report on other files' tests.
        """
        result, like = self.result, None
        if precedents and not any(simple.runs_tests for simple in outline(self.command).simples):
            like = precedents.like(self.command, exactly=not result.unknown and not notes_of(self.before).partial)
        if result.unknown:
            result = self._run(self.before, unknown_fails=True)
        if like and (like.is_error or (not result.unknown and like.confidence == SAME_COMMAND)):
            reply = like
        elif result.status and not result.unknown:
            reply = Observation(result.text, is_error=True, confidence=_GUESSED)
        else:
            what = next(iter(self.result.unknown), "bash").split(" ")[0]
            reply = Observation(f"{what}: the command ended without a result\n", is_error=True, confidence=_GUESSED)
        state = self._with_bookkeeping(result.state, int(reply.is_error), unexplained=self.writes_unseen, guessed=True)
        explained = not self.writes_unseen and self._skipped_reach < Reach.DISRUPTS
        return EngineResult(state, replace(reply, source="guess"), explained=explained)

    def settle(self, truth: Observation) -> EngineResult:
        """The state after a reply that is real, recorded or a model's."""
        result, failed = self.result, truth.is_error
        agrees = (result.text, result.status != 0) == (truth.text, failed) and not result.unknown
        if failed:
            result = self._run_failing()
        elif result.status and (notes_of(self.before).partial or self.trust != Trust.FULL):
            result = self._run(knowledge.with_directories(self.before, self.command, result))
        status = result.status if agrees else int(failed)
        # Whoever gave the reply, no state shows what a `git push --force` or a `kill` has done.
        disrupted = not failed and self._skipped_reach == Reach.DISRUPTS
        if (state := apply_recorded_patch(self.before, result.state, truth.state_patch)) is not None:
            return EngineResult(self._with_bookkeeping(state, status), explained=not disrupted)
        surprising = (result.status != 0) != failed and outline(self.command).reach == Reach.WRITES
        # A shell that did what really happened has explained it, whatever it feared about unseen files.
        unexplained = (surprising or (self.writes_unseen and not (agrees and not failed))) and truth.source != "model"
        state = self.before
        if not (surprising and failed):
            state = knowledge.note_writes(self.before, self.command, result.state)
        state = self._with_bookkeeping(state, status, unexplained=unexplained)
        if not agrees or self.trust != Trust.FULL:
            state = knowledge.learn_from_output(state, self.command, truth.text, failed)
        return EngineResult(state, explained=not (unexplained or disrupted))

    def accept(self, proposed: FrozenDict, reply: Observation) -> FrozenDict:
        """The state with a model's changes. They were made to the state in which every program succeeded."""
        if found := find_refusal(self.before, proposed, self.restrictions, outline(self.command)):
            raise MalformedAnswer(f"the machine does not allow that change ({found[1]})")
        if not reply.is_error:
            return knowledge.note_compiled_programs(self.result.state, proposed)
        state = self._with_bookkeeping(self._run_failing().state, 1)
        changes = diff(without_notes(self.answer().state), without_notes(proposed))
        return apply_recorded_patch(state, state, changes) or state

    def _run(self, state: FrozenDict, failing: tuple[str, ...] = (), *, unknown_fails: bool = False) -> ShellResult:
        missing = (*self.restrictions.missing, *failing)
        restrictions = replace(self.restrictions, missing=missing, unknown_fails=unknown_fails)
        request = self._request
        return run(
            state, self.command, now=request.now, noise=request.noise, restrictions=restrictions, stdin=self.stdin
        )

    def _run_failing(self) -> ShellResult:
        """The run in which the last program that the shell lacks fails, so that what follows its `&&` is not done."""
        programs = [name for name in self.result.unknown if re.fullmatch(r"\S+", name)]
        return self._run(self.before, (programs[-1],)) if programs else self.result

    def _with_bookkeeping(
        self, state: FrozenDict, status: int, *, unexplained: bool = False, guessed: bool = False
    ) -> FrozenDict:
        """`state` with the exit status, and with a note of the command if some of its effects are missing."""
        notes, shape = notes_of(self.before), outline(self.command)
        failed_alone = status != 0 and len(shape.simples) == 1 and not guessed
        installs = shape.installs and bool(self.result.unknown or self.restrictions.missing) and not failed_alone
        writes = unexplained or (notes.partial and shape.reach == Reach.WRITES)
        trail = notes.trail
        if writes or (installs and self.command not in trail[-1:]):
            trail = [*trail, self.command]
        if unexplained:
            state = with_notes(state, stale=True, listed=())
        unsure = unsure_variables(notes, self.command, guessed=guessed)
        return with_notes(with_status(state, status), trail=trail, unsure=unsure)


def with_status(state: FrozenDict, status: int) -> FrozenDict:
    """The state after a command that exited so."""
    if get_in(state, _SHELL_STATUS, 0) != status:
        state = set_in(state, _SHELL_STATUS, status)
    return with_notes(state, status=status)


def doubted_if_stale(request: EngineRequest, result: EngineResult) -> EngineResult:
    """Once a program has done unknown things to the files, a reply that rests on them is only a guess."""
    reply = result.reply
    if reply is None or result.struck or not notes_of(request.state).stale:
        return result
    if reply.source != "sandbox" and (reply.source != "rule" or reply.confidence > _RESTS_ON_FILES):
        return result
    return replace(result, reply=replace(reply, source="guess", confidence=min(reply.confidence, _STALE)), sure=False)


def apply_recorded_patch(before: FrozenDict, state: FrozenDict, patch: Json) -> FrozenDict | None:
    """`before` with a recorded patch, and with the bookkeeping of `state`. `None` if there is no patch that fits."""
    if patch is None:
        return None
    try:
        after = apply_file_patch(before, patch)
    except (ValueError, InputError) as error:
        log.warning("a step's state_patch does not fit the state, and is ignored: %s", error)
        return None
    return FrozenDict({**after, NOTES: state[NOTES]}) if NOTES in state else after
