"""Asking an author round after round, within a budget, and going on from there after a kill."""

import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Final

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from simlayer.authoring import blocks
from simlayer.authoring.author import Assignment, Attempt, Author, Budget, Draft
from simlayer.core import jsontext
from simlayer.core.errors import InputError, SimlayerError
from simlayer.core.progress import Progress
from simlayer.fidelity.check import CheckReport
from simlayer.models.settings import cache_folder
from simlayer.storage.files import PathLike, replacing
from simlayer.world.folder import Contents

NOTHING_LEFT: Final = "nothing is left to mend"

_JOURNAL = "rounds.json"
_TICK_SECONDS = 30


class Review(Struct, frozen=True):
    """What came of a draft. The next round starts from `draft`, whether it was kept or not."""

    draft: Draft
    report: CheckReport | None
    objection: str = ""  # why it was not kept
    stop: str = ""  # why no further round is worth its cost


class Round(Struct, frozen=True):
    kept: bool
    reason: str  # why not
    tokens: int
    seconds: float


class Rounds:
    """The attempts are stored in the cache folder, away from the output, until `forget` is called.

    `run` is called again if a person edits the world meanwhile. The one budget covers all the calls.

    Attributes:
        was_edited: Whether the stored attempts began from other code than the world now has.
    """

    def __init__(self, author: Author, budget: Budget, output: PathLike, progress: Progress) -> None:
        self._author, self._budget, self._progress = author, budget, progress
        self._home = cache_folder() / "authoring" / jsontext.digest(str(Path(output).resolve()))[:16]
        self.done: list[Round] = []
        self.resumed, self.was_edited = 0, False
        self._asked: list[Attempt] = []

    def run(self, world: Contents, start: Review, review: Callable[[Draft], Review], remarks: list[str]) -> str:
        """Returns why it stopped. Stored attempts are reviewed again, so nothing in the author's reach is trusted."""
        job = jsontext.digest([world.spec.tools, world.recordings])
        source, attempts = self._stored(job, start.draft.source)
        last, objection, self.was_edited = start, start.objection, source != start.draft.source
        self.done, self.resumed = [], sum(each not in self._asked for each in attempts)
        while not last.stop:
            if (number := len(self.done)) == len(attempts):
                if used_up := self._used_up(left := self._left(attempts)):
                    return used_up
                notes = [*remarks, *([f"The last version was not kept: {objection}."] if objection else [])]
                task = Assignment(
                    number=number + 1,
                    world=world,
                    draft=last.draft,
                    report=last.report,
                    remarks=notes,
                    folder=self._home,
                    left=left,
                )
                self._asked.append(attempt := self._ask(task))
                if attempt.final:
                    self.done.append(Round(False, attempt.failure, attempt.tokens, attempt.seconds))
                    return attempt.failure
                attempts.append(attempt)
                with replacing(self._home / _JOURNAL) as file:
                    file.write(jsontext.dumps([job, source, attempts]))
            attempt = attempts[number]
            self._progress(f"round {number + 1}: checking", number, self._budget.rounds)
            if (draft := attempt.draft) is not None:
                last = review(replace(draft, source=blocks.without_deleted(draft.source, source, start.draft.source)))
            objection = attempt.failure or last.objection
            self.done.append(Round(not objection, objection, attempt.tokens, attempt.seconds))
        return last.stop

    def forget(self) -> None:
        shutil.rmtree(self._home, ignore_errors=True)

    def _ask(self, task: Assignment) -> Attempt:
        start, answered = time.monotonic(), threading.Event()

        def show_progress() -> None:
            while not answered.is_set():
                waited = f"round {task.number}: the author has worked for {time.monotonic() - start:.0f} s"
                self._progress(waited, task.number - 1, self._budget.rounds)
                answered.wait(_TICK_SECONDS)

        threading.Thread(target=show_progress, daemon=True).start()
        try:
            attempt = self._author.write(task)
        except SimlayerError as error:
            if not any(each.kept for each in self.done):
                raise
            attempt = Attempt(failure=str(error), final=True)  # what was gained so far is still written
        finally:
            answered.set()
        return replace(attempt, seconds=round(time.monotonic() - start, 3))

    def _left(self, attempts: list[Attempt]) -> Budget:
        spent = [*attempts, *(each for each in self._asked if each not in attempts)]
        return Budget(
            rounds=self._budget.rounds - len(spent),
            tokens=self._budget.tokens - sum(each.tokens for each in spent),
            seconds=self._budget.seconds - sum(each.seconds for each in spent),
        )

    def _used_up(self, left: Budget) -> str:
        limits = {"--rounds": left.rounds, "--max-tokens": left.tokens, "--timeout": left.seconds}
        return next((f"{option} is used up" for option, value in limits.items() if value <= 0), "")

    def _stored(self, job: str, source: str) -> tuple[str, list[Attempt]]:
        """The code that this job began from, and its attempts. What another job left may show held-out episodes."""
        with suppress(OSError, ValueError):
            stored = jsontext.loads((self._home / _JOURNAL).read_bytes())
            stored_job, first_source, attempts = msgspec.convert(stored, tuple[str, str, list[Attempt]])
            if stored_job == job:
                return first_source, attempts
        self.forget()
        try:
            self._home.mkdir(mode=0o700, parents=True)
        except OSError as error:
            raise InputError(f"{self._home}: cannot make it: {error.strerror}; set SIMLAYER_CACHE_DIR") from None
        return source, []
