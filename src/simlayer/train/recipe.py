"""`train cpt`, `sft`, `rl` and `all`. The same command again goes on from where a run stopped."""

import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json
from simlayer.core.progress import Progress, silent
from simlayer.models import open_model
from simlayer.models.chat import ChatModel
from simlayer.models.folder import EVALUATION, TrainingNotes
from simlayer.storage.files import PathLike, read_json, write_json
from simlayer.storage.locks import exclusive
from simlayer.train import scratch
from simlayer.train.config import STAGES, Config, StageName
from simlayer.train.data.build import digest_of, make_rows, measure_of
from simlayer.train.data.rows import Example, Summary, Transcript, read_rows, read_summary, write_data
from simlayer.train.data.sources import name_sources
from simlayer.train.evaluation import Answer, EvaluationReport, Processes, evaluate, gains
from simlayer.train.learned import held_out, note_learned
from simlayer.train.rewards import Rewarder
from simlayer.train.run_dir import DATA, DONE, START_EVALUATION, RunFolder

log = logging.getLogger(__name__)

_WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json")


class Job(Struct, kw_only=True):
    """`sources` are files of episodes and worlds, or one folder that `train data` made."""

    sources: Sequence[PathLike]
    model: str
    output: Path
    config: Config
    teacher: ChatModel | None = None
    judge: ChatModel | None = None
    allow_code: bool = False
    force: bool = False
    progress: Progress = silent

    @property
    def from_scratch(self) -> bool:
        """A model in a folder of that name comes first."""
        return self.model == scratch.NAME and not Path(self.model, "config.json").exists()


AnyJob = TypeVar("AnyJob", bound=Job)


class TrainingResult(Struct):
    model: str  # the folder of the last stage
    data: Summary
    evaluations: dict[str, EvaluationReport]  # by stage; `start` is the model before training


def train(job: Job, stages: Sequence[StageName] = STAGES) -> TrainingResult | None:
    """One stage writes its model to `output`, and several to a folder each. Of several processes, the first reports."""
    with in_this_process(job) as (job, state):
        with state.main_process_first():
            claim, data, summary = _prepared(job, stages)
            base = _scratch(job, data, summary.context) if job.from_scratch else job.model
        if state.is_main_process and job.config.evaluation.rows and not summary.rows["test"]:
            log.warning("the test pool is empty, so nothing is measured; add episodes of more tasks")
        reports = {"start": _evaluated(job, base, data, job.output / START_EVALUATION, state)}
        for name in stages:
            if not ((folder := claim.folder_of(name)) / DONE).exists():
                _fit(job, name, base, folder, data, summary, state.is_main_process)
            base = str(folder)
            reports[name] = _evaluated(job, base, data, folder / EVALUATION, state)
    return TrainingResult(base, summary, compared(reports)) if state.is_main_process else None


def compared(reports: dict[str, EvaluationReport | None]) -> dict[str, EvaluationReport]:
    """Each report with its gains over the one before, in place of its answers, which stay in its file."""
    results, before = {}, list[Answer]()
    for name, report in reports.items():
        if report is not None:
            results[name] = replace(report, gains=gains(before, report.answers), answers=[])
            before = report.answers
            for sources, gain in results[name].gains.items():
                if (half := gain.match[1]) is not None and gain.match[0] < -half:
                    log.warning("%s made the model worse on the %s sources; the stage before is better", name, sources)
    return results


def check_output(job: Job) -> None:
    if not job.from_scratch and Path(job.model).resolve().is_relative_to(job.output.resolve()):
        raise InputError(f"{job.output} holds the model to train; choose another path for the result")


def check_weights(model: str) -> None:
    if Path(model).is_dir() and not any(Path(model, name).is_file() for name in _WEIGHTS):
        raise InputError(f"{model} has no weights, such as {_WEIGHTS[0]}")


def _prepared(job: Job, stages: Sequence[StageName]) -> tuple[RunFolder, Path, Summary]:
    """The run's folder, the folder of data and what it holds. Every input is checked before anything is replaced."""
    check_output(job)
    given = read_summary(Path(job.sources[0])) if len(job.sources) == 1 else None
    if given and job.config.data.unseen:
        _check_unseen(job)
    claim = _claim(job, stages, given or digest_of(job.sources, job.config))
    measure = measure_of(None if job.from_scratch else job.model, job.config.data.context)
    data, rows = Path(job.sources[0]) if given else job.output / DATA, None
    if (summary := given or (read_summary(data) if claim.resumes else None)) is None:
        rows, summary = make_rows(job.sources, job.config, measure, job.progress, job.allow_code)
    _check_data(job, stages, summary)
    claim.take()
    if rows is not None:
        write_data(data, rows, summary)
    return claim, data, summary


def _check_unseen(job: Job) -> None:
    """A folder of data is used as it is, so it must have been made with the same unseen sources."""
    made = {row.source.split("/")[0] for row in read_rows(Path(job.sources[0]), "test", Example) if row.unseen}
    for name, path in name_sources(job.config.data.unseen).items():
        if name.split("/")[0] not in made:
            raise InputError(f"{job.sources[0]} has no unseen rows of {path}; make it again with `train data --unseen`")


def _claim(job: Job, stages: Sequence[StageName], data: Summary | str) -> RunFolder:
    config, (teacher, judge) = job.config, (model and model.name for model in (job.teacher, job.judge))
    shared = [stages, job.model, data, config.seed, config.lora, config.load, config.scratch]
    own = {"cpt": [config.cpt], "sft": [config.sft, teacher, teacher and judge], "rl": [config.rl, judge]}
    inputs = [*job.sources, *config.data.text, *config.data.unseen]
    return RunFolder(job.output, shared, {name: own[name] for name in stages}, force=job.force, inputs=inputs)


def _check_data(job: Job, stages: Sequence[StageName], summary: Summary) -> None:
    from transformers import AutoConfig

    for name in stages:
        if not summary.rows.get(name):
            raise InputError(f"the {name} pool is empty; add episodes of more tasks, or raise data.pools.{name}")
    if job.config.data.context not in (None, summary.context):
        raise InputError(
            f"{job.sources[0]} was made for a context of {summary.context:,} tokens; make it again to change that"
        )
    if not job.from_scratch:
        check_weights(job.model)
        config = AutoConfig.from_pretrained(job.model, trust_remote_code=False).get_text_config()
        if summary.context > (longest := getattr(config, "max_position_embeddings", summary.context)):
            raise InputError(
                f"the rows are for a context of {summary.context:,} tokens, and {job.model} has {longest:,}; "
                f"make them with --context {longest}"
            )


def _scratch(job: Job, data: Path, context: int) -> str:
    if not TrainingNotes.of(folder := job.output / scratch.NAME).scratch:
        scratch.make_scratch(folder, _texts(data), job.config.scratch, context, job.config.seed)
    return str(folder)


def _texts(data: Path) -> Iterator[str]:
    for transcript in read_rows(data, "cpt", Transcript):
        yield from (message["content"] for message in transcript.messages)
    for example in read_rows(data, "sft", Example):
        yield from (message["content"] for message in [*example.prompt, *example.completion])


def _fit(job: Job, name: StageName, base: str, folder: Path, data: Path, summary: Summary, is_main: bool) -> None:
    from simlayer.train import stages
    from simlayer.train.fitting import TrainerRun

    config, rewarder = job.config, Rewarder(job.judge, job.config.rl.rubric_weight)
    folder.mkdir(parents=True, exist_ok=True)
    fit = TrainerRun(name, base, folder, config, job.progress)
    if name == "cpt":
        stages.cpt(fit, data)
    elif name == "sft":
        stages.sft(fit, data, job.teacher, rewarder)
    else:
        stages.rl(fit, data, rewarder, summary.context)
    if is_main:
        note_learned(folder, base, data, name)
        before = TrainingNotes.of(base)
        at_length = job.teacher is not None if name == "sft" else before.reasons_at_length
        fit.mark_done(replace(before, context=summary.context, terse=summary.terse, reasons_at_length=at_length))


def _evaluated(job: Job, model: str, data: Path, path: Path, state: Any) -> EvaluationReport | None:
    """Processes on a CPU share the rows. With GPUs the first answers them all, its model spread over every device."""
    from accelerate.utils import gather_object

    options, examples = job.config.evaluation, held_out(data, model, warn=state.is_main_process)
    asked: Json = [options.rows, options.unseen_rows, options.without_state]
    kept = read_json(path) if path.exists() else {}
    state.wait_for_everyone()
    if not options.rows or not examples:
        return None
    if kept.get("asked") == asked:
        return msgspec.convert(kept, EvaluationReport)
    report, on_cpu = None, state.device.type == "cpu"
    if on_cpu or state.is_main_process:
        sharing = Processes(state.process_index, state.num_processes, gather_object) if on_cpu else Processes()
        brief = not TrainingNotes.of(model).reasons_at_length
        report = evaluate(open_model(model), examples, options, job.progress, brief=brief, processes=sharing)
    if state.is_main_process:
        write_json(path, msgspec.to_builtins(report) | {"asked": asked})
    state.wait_for_everyone()
    return report


@contextmanager
def in_this_process(job: AnyJob) -> Iterator[tuple[AnyJob, Any]]:
    """The job as this process does it, and accelerate's state.

    Only the first process replaces files or reports. It holds the output for all of them, which wait for it to prepare.
    """
    with _libraries():
        import torch
        from accelerate import PartialState

        state = PartialState(cpu=not torch.accelerator.is_available())
        if state.is_main_process:
            with exclusive(job.output):
                yield job, state
        else:
            yield replace(job, force=False, progress=silent), state


@contextmanager
def _libraries() -> Iterator[None]:
    """They print, draw bars of their own and report their use, none of which the user asked for."""
    if lacking := [
        name for name in ("torch", "transformers", "trl", "peft", "datasets", "accelerate") if not find_spec(name)
    ]:
        raise InputError(f"training needs the `train` extra; {', '.join(lacking)} cannot be imported")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import datasets
    import transformers

    datasets.disable_progress_bars()
    transformers.logging.disable_progress_bar()
    with redirect_stdout(sys.stderr):
        yield
