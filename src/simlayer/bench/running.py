"""What `infer` and `judge` share: many rows at once, resuming, and what to do about a row that fails."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Final, Protocol

from msgspec import Struct

from simlayer.bench.checkpoint import ERROR, Checkpoint, without_fields
from simlayer.bench.rows import BenchRow
from simlayer.bench.rubric import DIMENSIONS
from simlayer.bench.secrets import RowRedactor
from simlayer.core.errors import InputError, ModelError, Unanswerable
from simlayer.core.jsontext import JsonObject
from simlayer.core.phrasing import counted
from simlayer.core.progress import Progress, silent
from simlayer.models.chat import PromptTooLong
from simlayer.storage.locks import exclusive

_MOST_FAILURES = 10  # failures in a row, or one for each request in flight, that show the server to be at fault


class BenchStage(Struct, frozen=True, kw_only=True):
    """One of the two passes over the rows: predicting or judging."""

    doing: str
    file: str
    stamp: str
    outdates: tuple[str, ...]  # fields of an input row that an earlier run of this stage, or of a later one, wrote
    failure: JsonObject  # the fields of a row that failed, as the official script writes them


JUDGE: Final = BenchStage(
    doing="judging",
    file="judged.jsonl",
    stamp="simlayer_judge",
    outdates=(
        *DIMENSIONS,
        *("total_score", "failed", "strengths", "weaknesses", "extracted_output", "judge_raw_output", "simlayer_judge"),
        ERROR,
    ),
    failure={"total_score": 0, "failed": 1.0},
)
INFER: Final = BenchStage(
    doing="predicting",
    file="predictions.jsonl",
    stamp="simlayer_infer",
    outdates=(*JUDGE.outdates, "gen", "source", "confidence", "simlayer_infer"),
    failure={"gen": ""},
)


class RowAnswerer(Protocol):
    """A predictor or a judge."""

    async def settings(self) -> JsonObject:
        """All that its answers depend on, and no secret. A row is reused only under the same settings."""

    async def answer(self, row: BenchRow) -> JsonObject:
        """The fields to add. Raises `ModelError` or `Unanswerable`."""

    async def aclose(self) -> None: ...


class StageResult(Struct, kw_only=True):
    """What a run of a stage wrote."""

    output: str
    rows: int
    reused: int  # from an earlier run
    failed: int
    first_failure: str | None


def run(
    stage: BenchStage,
    worker: RowAnswerer,
    rows: Sequence[BenchRow],
    folder: Path,
    *,
    concurrency: int = 32,
    afresh: bool = False,
    progress: Progress = silent,
) -> StageResult:
    """Answer every row that an earlier run has not, and write them all to the stage's file in `folder`.

    Args:
        concurrency: How many rows are in flight at once.
        afresh: Reuse no row of an earlier run.

    Raises:
        ModelError: The server is down, or every row failed. What was finished is in the file even then.
    """

    redactor = RowRedactor()
    rows = [redactor.row(row) for row in rows]

    async def run_stage() -> StageResult:
        try:
            inputs = [without_fields(row.data, stage.outdates) for row in rows]
            checkpoint = Checkpoint(folder / stage.file, stage.stamp, inputs, await worker.settings())
            checkpoint.load(afresh=afresh)
            reused = len(checkpoint.finished)
            try:
                await _answer_rows(stage, worker, rows, checkpoint, redactor, concurrency, progress)
            finally:
                checkpoint.close()
        finally:
            await worker.aclose()
        failures = [f"{r.where}: {done[ERROR]}" for r, done in zip(rows, checkpoint.rows, strict=True) if ERROR in done]
        if len(failures) == len(rows):
            raise ModelError(f"every row failed; {failures[0]}")
        first = next(iter(failures), None)
        output = str(folder / stage.file)
        return StageResult(output=output, rows=len(rows), reused=reused, failed=len(failures), first_failure=first)

    with exclusive(folder):
        try:
            folder.mkdir(exist_ok=True)  # before any request is paid for
        except OSError as error:
            raise InputError(f"{folder}: cannot write in it: {error.strerror}") from None
        return asyncio.run(run_stage())


async def _answer_rows(
    stage: BenchStage,
    worker: RowAnswerer,
    rows: Sequence[BenchRow],
    checkpoint: Checkpoint,
    redactor: RowRedactor,
    concurrency: int,
    progress: Progress,
) -> None:
    # Rows that failed before go last and prove nothing about the server, so that they cannot hold up the others.
    suspect = set(checkpoint.failed)
    waiting = iter(sorted((at for at in range(len(rows)) if at not in checkpoint.finished), key=suspect.__contains__))
    done, streak = len(checkpoint.finished), 0

    async def work() -> None:
        nonlocal done, streak
        for place in waiting:
            try:
                checkpoint.finish(place, redactor.fields(rows[place], await worker.answer(rows[place])))
                streak = 0
            except (ModelError, Unanswerable) as error:
                checkpoint.fail(place, stage.failure | redactor.fields(rows[place], {ERROR: str(error)}))
                streak += place not in suspect and not isinstance(error, PromptTooLong | Unanswerable)
                if streak >= max(_MOST_FAILURES, concurrency):
                    raise ModelError(
                        f"{error}\nstopped after {counted(streak, 'failure')} in a row, "
                        f"with {len(checkpoint.finished)} of "
                        f"{counted(len(rows), 'row')} finished; the same command goes on from there"
                    ) from None
            done += 1
            progress(stage.doing, done, len(rows))
            await asyncio.sleep(0)  # a world without a model never yields, and Ctrl-C would wait for the end

    try:
        async with asyncio.TaskGroup() as workers:
            for _ in range(concurrency):
                workers.create_task(work())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
