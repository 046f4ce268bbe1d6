"""`train cpt`, `sft`, `rl` and `all`. The same command again goes on from where a run stopped."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.errors import InputError
from simlayer.core.files import PathLike, read_json, write_json
from simlayer.core.jsontext import Json
from simlayer.core.progress import Progress, silent
from simlayer.models import open_model
from simlayer.models.chat import ChatModel
from simlayer.models.folder import Trained
from simlayer.train import scratch
from simlayer.train.claim import claim
from simlayer.train.config import STAGES, Config, StageName
from simlayer.train.data.build import build_data
from simlayer.train.data.rows import Example, Summary, Transcript, read_rows, read_summary
from simlayer.train.evaluation import Processes, Report, evaluate
from simlayer.train.rewards import Rewarder

EVALUATION = "evaluation.json"

_DONE = "trained"  # an empty file, written when the weights are whole


class Job(Struct, kw_only=True):
    """`sources` are files of episodes and worlds, or one folder that `train data` made."""

    sources: Sequence[PathLike]
    model: str
    output: Path
    config: Config
    teacher: ChatModel | None = None
    judge: ChatModel | None = None
    force: bool = False
    progress: Progress = silent


class Result(Struct):
    model: str  # the folder of the last stage
    data: Summary
    evaluations: dict[str, Report]  # by stage; `start` is the model before training


def train(job: Job, stages: Sequence[StageName] = STAGES) -> Result | None:
    """One stage writes its model to `output`, and several to a folder each. Of several processes, the first reports."""
    with _libraries():
        import torch
        from accelerate import PartialState

        state = PartialState(cpu=not torch.accelerator.is_available())
        job = job if state.is_main_process else replace(job, force=False, progress=silent)
        with state.main_process_first():
            data, summary, base = _prepared(job, stages)
        reports = {"start": _evaluated(job, base, data, job.output / f"start-{EVALUATION}", state)}
        for name in stages:
            folder = job.output if len(stages) == 1 else job.output / name
            if not (folder / _DONE).exists():
                _fit(job, name, base, folder, data, summary.context, state.is_main_process)
            base = str(folder)
            reports[name] = _evaluated(job, base, data, folder / EVALUATION, state)
    evaluations = {name: report for name, report in reports.items() if report is not None}
    return Result(base, summary, evaluations) if state.is_main_process else None


def _prepared(job: Job, stages: Sequence[StageName]) -> tuple[Path, Summary, str]:
    """The folder of data, what it holds, and the model to begin from."""
    config, fresh = job.config, job.model == scratch.NAME and not Path(job.model).exists()
    if Path(job.model).resolve().is_relative_to(job.output.resolve()):
        raise InputError(f"{job.output} holds the model to train; choose another path for the result")
    data = Path(job.sources[0])
    summary = read_summary(data) if len(job.sources) == 1 else None
    helpers = [model and model.name for model in (job.teacher, job.judge)]
    unchanging = replace(config, evaluation=Config().evaluation)
    claim(job.output, [stages, job.model, unchanging, helpers, summary], force=job.force, inputs=job.sources)
    if summary is None:
        data, tokenizer = job.output / "data", None if fresh else job.model
        summary = build_data(job.sources, data, config, model=tokenizer, progress=job.progress)
    for name in stages:
        if not summary.rows[name]:
            raise InputError(f"the {name} pool is empty; add episodes of more tasks, or raise data.pools.{name}")
    if not fresh:
        return data, summary, job.model
    if not Trained.of(folder := job.output / scratch.NAME).scratch:
        scratch.make_scratch(folder, _texts(data), config.scratch, summary.context, config.seed)
    return data, summary, str(folder)


def _texts(data: Path) -> Iterator[str]:
    for transcript in read_rows(data, "cpt", Transcript):
        yield from (message["content"] for message in transcript.messages)
    for example in read_rows(data, "sft", Example):
        yield from (message["content"] for message in [*example.prompt, *example.completion])


def _fit(job: Job, name: StageName, base: str, folder: Path, data: Path, context: int, is_main: bool) -> None:
    from simlayer.train import stages
    from simlayer.train.fitting import Fit

    config, rewarder = job.config, Rewarder(job.judge, job.config.rl.rubric_weight)
    folder.mkdir(parents=True, exist_ok=True)
    fit = Fit(name, base, folder, config, job.progress)
    if name == "cpt":
        stages.cpt(fit, data)
    elif name == "sft":
        stages.sft(fit, data, job.teacher, rewarder)
    else:
        stages.rl(fit, data, rewarder, context)
    if is_main:
        before = Trained.of(base)
        at_length = job.teacher is not None if name == "sft" else before.reasons_at_length
        replace(before, context=context, reasons_at_length=at_length).save(folder)
        (folder / _DONE).touch()
        fit.drop_checkpoints()


def _evaluated(job: Job, model: str, data: Path, path: Path, state: Any) -> Report | None:
    """Processes on a CPU share the rows. With GPUs the first answers them all, its model spread over every device."""
    from accelerate.utils import gather_object

    options, examples = job.config.evaluation, read_rows(data, "test", Example)
    asked: Json = [options.rows, options.without_state]
    kept = read_json(path) if path.exists() else {}
    state.wait_for_everyone()
    if not options.rows or not examples:
        return None
    if kept.get("asked") == asked:
        return msgspec.convert(kept, Report)
    report, on_cpu = None, state.device.type == "cpu"
    if on_cpu or state.is_main_process:
        sharing = Processes(state.process_index, state.num_processes, gather_object) if on_cpu else Processes()
        brief = not Trained.of(model).reasons_at_length
        report = evaluate(open_model(model), examples, options, job.progress, brief=brief, processes=sharing)
    if state.is_main_process:
        write_json(path, msgspec.to_builtins(report) | {"asked": asked})
    state.wait_for_everyone()
    return report


@contextmanager
def _libraries() -> Iterator[None]:
    """They print, draw bars of their own and report their use, none of which the user asked for."""
    if lacking := [name for name in ("torch", "transformers", "trl", "peft", "datasets") if not find_spec(name)]:
        raise InputError(f"training needs the `train` extra; {', '.join(lacking)} cannot be imported")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import datasets
    import transformers

    datasets.disable_progress_bars()
    transformers.logging.disable_progress_bar()
    with redirect_stdout(sys.stderr):
        yield
