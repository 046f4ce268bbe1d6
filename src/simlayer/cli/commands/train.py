from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import typer

from simlayer.cli.commands import app
from simlayer.cli.options import AllowCode, AsJson, BaseUrl, Force, option
from simlayer.cli.output import print_json, print_table, progress_bar
from simlayer.cli.training_options import ConfigFile, LoraRank, Output, opened
from simlayer.core.errors import InputError

if TYPE_CHECKING:
    from simlayer.train.config import StageName
    from simlayer.train.data.rows import Summary
    from simlayer.train.evaluation import EvaluationReport, Metrics

group = typer.Typer(help="Train a language world model, or an agent.", no_args_is_help=True)
app.add_typer(group, name="train")

Sources = Annotated[
    list[Path], typer.Argument(metavar="SOURCE...", help="Files of episodes and worlds, or a folder from `train data`.")
]
Context = Annotated[int | None, option("TOKENS", "The length of a prompt and its answer.")]
Unseen = Annotated[list[Path] | None, option("SOURCE", "Only measure on it, and never train. May be repeated.")]
RunSeed = Annotated[int | None, typer.Option("--seed", help="Decides the pools, the order of rows and new weights.")]


@group.command()
def data(
    sources: Sources,
    output: Output,
    model: Annotated[str | None, option("NAME", "Measure prompts with its tokenizer.")] = None,
    unseen: Unseen = None,
    config: ConfigFile = None,
    context: Context = None,
    seed: RunSeed = None,
    allow_code: AllowCode = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Clean and split episodes, and write the rows of each stage as Hugging Face data sets."""
    from simlayer.train.config import read_config
    from simlayer.train.data.build import build_data

    settings = read_config(config, _data_options(seed, context, unseen))
    with progress_bar() as progress:
        summary = build_data(
            sources, output, settings, model=model, allow_code=allow_code, force=force, progress=progress
        )
    return print_json(summary) if as_json else _print_data(summary)


def _data_options(seed: int | None, context: int | None, unseen: list[Path] | None) -> dict[str, Any]:
    return {"seed": seed, "data.context": context, "data.unseen": list(map(str, unseen)) if unseen else None}


def _training(stages: "tuple[StageName, ...]") -> Callable[..., None]:
    def command(
        sources: Sources,
        output: Output,
        model: Annotated[str, option("NAME", "A name or folder, or `scratch` for a tiny new one.")],
        unseen: Unseen = None,
        config: ConfigFile = None,
        steps: Annotated[int | None, option("N", "Updates in a stage; by default one epoch.")] = None,
        lora: LoraRank = None,
        context: Context = None,
        teacher: Annotated[str | None, option("NAME", "sft: a model to write reasoning.")] = None,
        teacher_base_url: BaseUrl = None,
        judge: Annotated[str | None, option("NAME", "sft, rl: a model to grade answers.")] = None,
        judge_base_url: BaseUrl = None,
        seed: RunSeed = None,
        allow_code: AllowCode = False,
        force: Force = False,
        as_json: AsJson = False,
    ) -> None:
        from simlayer.train.config import read_config
        from simlayer.train.recipe import Job, train

        given = _data_options(seed, context, unseen) | {"lora.rank": lora} | {f"{name}.steps": steps for name in stages}
        if teacher is not None and "sft" not in stages:
            raise InputError("only sft has a use for --teacher")
        if judge is not None and "rl" not in stages and teacher is None:
            raise InputError("--judge grades the answers of rl, or of a --teacher")
        with progress_bar() as progress:
            job = Job(
                sources=sources,
                model=model,
                output=output,
                config=read_config(config, given),
                teacher=opened("teacher", teacher, teacher_base_url),
                judge=opened("judge", judge, judge_base_url),
                allow_code=allow_code,
                force=force,
                progress=progress,
            )
            result = train(job, stages)
        if result is not None and as_json:
            print_json(result)
        elif result is not None:
            _print_reports(result.evaluations)
            print(f"The model is in {result.model}; use it with --model.")

    return command


group.command("cpt", help="Continued pre-training on whole episodes.")(_training(("cpt",)))
group.command("sft", help="Fine-tune on single turns: reason, then predict.")(_training(("sft",)))
group.command("rl", help="Reinforcement learning (GSPO) on single turns.")(_training(("rl",)))
group.command("all", help="The three stages in turn.")(_training(("cpt", "sft", "rl")))


@group.command()
def evaluate(
    folder: Annotated[Path, typer.Argument(metavar="DATA", help="A folder from `train data`.")],
    model: Annotated[str, option("NAME", "Served at --base-url, or a local name or folder.")],
    base_url: BaseUrl = None,
    rows: Annotated[int, option("N", "The most rows of each domain and unseen source.", min=1)] = 100,
    as_json: AsJson = False,
) -> None:
    """Measure any model on the held-out rows, with and without state in the prompt."""
    from simlayer.models import open_model
    from simlayer.train import evaluation
    from simlayer.train.config import Evaluation
    from simlayer.train.learned import held_out

    if not (examples := held_out(folder, model, warn=True)):
        raise InputError(f"{folder}: the test pool is empty, or has only tasks that {model} was trained on")
    with progress_bar() as progress:
        report = evaluation.evaluate(
            open_model(model, base_url), examples, Evaluation(rows=rows, unseen_rows=rows), progress, brief=False
        )
    return print_json(report) if as_json else _print_reports({"model": report})


@group.command()
def smoke_test(
    output: Annotated[Path | None, option("FOLDER", "Keep the runs in this new folder.", "-o", "--output")] = None,
    allow_cpu: Annotated[bool, typer.Option("--allow-cpu", help="With no GPU, test the CPU.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check that training works on this machine's GPU: every stage, briefly, on a tiny new model."""
    from simlayer.train import smoke

    with TemporaryDirectory() as temporary, progress_bar() as progress:
        report = smoke.smoke_test(output or Path(temporary), allow_cpu=allow_cpu, progress=progress)
    if as_json:
        print_json(report)
    else:
        for check in report.checks:
            print(f"{'ok' if check.passed else 'FAILED':8}{check.run}: {check.claim} ({check.found})")
        print(f"Training {'works' if report.passed else 'failed a check'} on {report.device}.")
    if not report.passed:
        raise typer.Exit(1)


def _print_data(summary: "Summary") -> None:
    domains = sorted({name for counts in summary.rows.values() for name in counts})
    print_table(("domain", *summary.rows), [(d, *(f"{c.get(d, 0):,}" for c in summary.rows.values())) for d in domains])
    for reason, count in summary.dropped.items():
        print(f"Left out {count:,} {reason}.")


def _print_reports(reports: "dict[str, EvaluationReport]") -> None:
    columns = {
        f"{name}{label}": figures
        for name, report in reports.items()
        for label, figures in (("", report.with_state), (", no state", report.without_state))
        if figures is not None
    }
    lines: dict[str, list[Metrics | None]] = {}
    for figures in columns.values():
        parts = {"all": figures.all, "new replies": figures.novel, "reads of state": figures.reads_state}
        parts |= {"instructions": figures.instructed} | figures.domains | {"unseen": figures.unseen}
        for name, figure in (parts | {f"  {name}": each for name, each in figures.unseen_sources.items()}).items():
            lines.setdefault(name, []).append(figure)
    rows = [
        (name, each[0].rows, *(f"{f.match:.0%}" if f else "" for f in each)) for name, each in lines.items() if each[0]
    ]
    if rows:
        rows.append(("mean reward", rows[0][1], *(f"{f.reward:.3f}" if f else "" for f in lines["all"])))
        print_table(("match, held out", "rows", *columns), rows)
    for stage, report in reports.items():
        for sources, gain in report.gains.items():
            (points, half) = gain.match
            margin = "(too few episodes for an interval)" if half is None else f"± {100 * half:.1f}"
            print(f"{stage} against the stage before, on {sources} sources: {100 * points:+.1f} points {margin}")
