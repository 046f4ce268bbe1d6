"""The options of `infer`, `judge` and `score` include those of the official script, with its defaults."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from simlayer.cli.commands import app
from simlayer.cli.options import AllowCode, AnswerWith, AsJson, Execute, Force, option
from simlayer.cli.output import print_json, print_table, printable, progress_bar
from simlayer.core.errors import InputError
from simlayer.core.phrasing import counted

if TYPE_CHECKING:
    from simlayer.bench.averages import Estimate
    from simlayer.bench.model_predictor import ModelPredictor, Sampling
    from simlayer.bench.rows import BenchRow
    from simlayer.bench.running import BenchStage, RowAnswerer, StageResult
    from simlayer.bench.scoring import BenchReport

log = logging.getLogger(__name__)

group = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Evaluate a predictor on AgentWorldBench.")
app.add_typer(group, name="bench")


_URL = "An OpenAI-compatible server, ending in /v1. Without it the model is local."
Key = Annotated[str | None, option("KEY", "By default SIMLAYER_API_KEY, which `ps` does not show.")]
Predictions = Annotated[Path, option("FILE", "predictions.jsonl or judged.jsonl.")]
OutputDir = Annotated[Path, option("DIR", "Where to write. A run that was stopped goes on.", "-o", "--output-dir")]
MaxTokens = Annotated[int, option("N", "The most tokens in an answer.", min=1)]
Temperature = Annotated[float, option("T", "For sampling.", min=0, max=2)]
Thinking = Annotated[bool | None, typer.Option(help="Whether the model reasons first; by default as it is served.")]
Concurrency = Annotated[int, option("N", "How many rows to work on at once.", min=1, max=1000)]
Timeout = Annotated[float, option("SECONDS", "The longest wait for one answer.", min=0.001)]
Afresh = Annotated[bool, typer.Option("--force", help="Reuse no row of an earlier run.")]


@group.command()
def infer(
    data_dir: Annotated[Path | None, option("DIR", "A folder of *_test.jsonl files, or one file.")] = None,
    dataset: Annotated[str | None, option("NAME", "Or a data set on the hub: Qwen/AgentWorldBench.")] = None,
    model: Annotated[str | None, option("NAME", "The language model.", "--model-name", "--model")] = None,
    base_url: Annotated[str | None, option("URL", _URL, "--model-base-url", "--base-url")] = None,
    model_api_key: Key = None,
    world: Annotated[list[Path] | None, option("WORLD", "Predict with a world; one a domain.", "--world")] = None,
    answer_with: AnswerWith = None,
    allow_code: AllowCode = False,
    execute: Execute = False,
    output_dir: OutputDir = Path("results"),
    max_tokens: MaxTokens = 32768,
    temperature: Temperature = 0.6,
    thinking: Thinking = None,
    concurrency: Concurrency = 32,
    timeout: Timeout = 1800,
    domain: Annotated[list[str] | None, option("NAME", "Only this domain; may be repeated.")] = None,
    limit: Annotated[int | None, option("N", "Only the first N rows of each domain.", min=1)] = None,
    seed: Annotated[int, option("N", "For a world or a local model.")] = 0,
    force: Afresh = False,
    as_json: AsJson = False,
) -> None:
    """Predict each row's observation, and write predictions.jsonl."""
    from simlayer.bench.model_predictor import Sampling
    from simlayer.bench.rows import download, read_rows, select_rows
    from simlayer.bench.running import INFER

    if (data_dir is None) == (dataset is None):
        raise InputError("say where the rows are, with either --data-dir DIR or --dataset NAME")
    if not world and model is None:
        raise InputError("name the predictor: --model-name NAME (with --model-base-url for a server), or --world WORLD")
    if world and model_api_key:
        raise InputError("a world's model takes its key from SIMLAYER_API_KEY; leave out --model-api-key")
    if answer_with and not world:
        raise InputError("--answer-with chooses among the sources of a world; give one with --world")
    rows = select_rows(read_rows(data_dir or download(str(dataset))), domain or (), limit)
    predictor: RowAnswerer
    if world:
        from simlayer.bench.endpoint import Endpoint
        from simlayer.bench.worlds import WorldPredictor
        from simlayer.runtime.world import load

        loaded = [
            load(w, model=model, base_url=base_url, answer_with=answer_with, allow_code=allow_code, execute=execute)
            for w in world
        ]
        predictor = worlds = WorldPredictor(
            loaded, seed, Endpoint(model, base_url, None, timeout) if model and base_url else None
        )
        rows = worlds.select_rows(rows)
    else:
        sampling = Sampling(max_tokens=max_tokens, temperature=temperature, thinking=thinking, seed=seed)
        predictor = _model(str(model), base_url, model_api_key, timeout, sampling)
    outcome = _run(INFER, predictor, rows, output_dir, concurrency, force)
    if as_json:
        print_json(outcome)
    else:
        print(_summary(outcome))


@group.command()
def judge(
    predictions: Predictions,
    judge_model: Annotated[str, option("NAME", "The language model that judges.")],
    judge_base_url: Annotated[str | None, option("URL", _URL)] = None,
    judge_api_key: Key = None,
    judge_prompts: Annotated[Path | None, option("DIR", "The official repository, or its prompts folder.")] = None,
    output_dir: OutputDir = Path("results"),
    max_tokens: MaxTokens = 32768,
    temperature: Temperature = 0.6,
    thinking: Thinking = None,
    max_retries: Annotated[int, option("N", "How often to ask in all, while an answer lacks scores.", min=1)] = 3,
    concurrency: Concurrency = 32,
    timeout: Timeout = 1800,
    force: Afresh = False,
    as_json: AsJson = False,
) -> None:
    """Have a model grade each prediction, write judged.jsonl, and print the scores."""
    import msgspec

    from simlayer.bench.judging import Judge, OfficialPrompts
    from simlayer.bench.model_predictor import Sampling
    from simlayer.bench.rows import read_predictions
    from simlayer.bench.running import JUDGE

    rows = read_predictions(predictions)
    official = None if judge_prompts is None else OfficialPrompts.read(judge_prompts, {row.domain for row in rows})
    sampling = Sampling(max_tokens=max_tokens, temperature=temperature, thinking=thinking)
    model = _model(judge_model, judge_base_url, judge_api_key, timeout, sampling)
    outcome = _run(JUDGE, Judge(model, official, max_retries), rows, output_dir, concurrency, force)
    report = _scored(Path(outcome.output))
    if as_json:
        print_json(msgspec.to_builtins(outcome) | msgspec.to_builtins(report))
    else:
        print(f"{_summary(outcome)}\n")
        _print_report(report)


@group.command()
def score(predictions: Predictions, as_json: AsJson = False) -> None:
    """Print the figures for each domain and overall. Those that need no judge work on predictions.jsonl too."""
    (print_json if as_json else _print_report)(_scored(predictions))


@group.command()
def export(
    episodes: Annotated[list[Path], typer.Argument(metavar="EPISODES...", help="Files of episodes.")],
    output_dir: Annotated[Path, option("DIR", "The folder to write.", "-o", "--output", "--output-dir")],
    turns: Annotated[int | None, option("N", "At most N unfaulted rows of each episode.", min=1)] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write episodes as benchmark rows. A faulted step becomes a row with an instruction."""
    from simlayer.bench.export import export

    with progress_bar() as progress:
        counts = export(episodes, output_dir, turns=turns, force=force, progress=progress)
    if as_json:
        print_json({"output": str(output_dir), "rows": sum(counts.values()), "domains": counts})
    else:
        print(f"Wrote {counted(sum(counts.values()), 'row')} to {output_dir}\n")
        print_table(("domain", "rows"), list(counts.items()))


def _model(name: str, base_url: str | None, key: str | None, timeout: float, sampling: "Sampling") -> "ModelPredictor":
    from simlayer.bench.endpoint import Endpoint
    from simlayer.bench.model_predictor import ModelPredictor

    return ModelPredictor(name, None if base_url is None else Endpoint(name, base_url, key, timeout), sampling)


def _run(
    stage: "BenchStage", worker: "RowAnswerer", rows: "list[BenchRow]", folder: Path, at_once: int, afresh: bool
) -> "StageResult":
    from simlayer.bench.running import run

    with progress_bar() as progress:
        outcome = run(stage, worker, rows, folder, concurrency=at_once, afresh=afresh, progress=progress)
    if outcome.first_failure:
        log.warning(
            "%d of %s failed; %s", outcome.failed, counted(outcome.rows, "row"), printable(outcome.first_failure)
        )
    return outcome


def _scored(path: Path) -> "BenchReport":
    from simlayer.bench.rows import read_predictions
    from simlayer.bench.scoring import score

    with progress_bar() as progress:
        return score(read_predictions(path), progress)


def _summary(outcome: "StageResult") -> str:
    reused = f" {outcome.reused:,} came from an earlier run (--force does them again)." if outcome.reused else ""
    return f"Wrote {counted(outcome.rows, 'row')} to {outcome.output}; {outcome.failed:,} failed.{reused}"


def _print_report(report: "BenchReport") -> None:
    from simlayer.bench.rubric import DIMENSIONS
    from simlayer.bench.scoring import TOTAL, WITH_FAILED

    lines = [(name, part.rows, part.failed, part.scores) for name, part in report.domains.items()]
    lines.append(("Overall, by row", report.rows, report.failed, report.over_rows))
    lines.append(("Overall, by domain", report.rows, report.failed, report.over_domains))
    print(f"{counted(report.rows, 'row')} of {counted(report.episodes, 'episode')}; {report.failed:,} failed", end="")
    print(f", {report.unpredicted:,} of them with no prediction." if report.judged and report.failed else ".")
    print("Figures are from 0 to 100, with 95% intervals in brackets.")
    if report.judged:
        print("\nJudge (the official script averages by row, and the paper by domain)")
        table = [
            (name, rows, failed, _ranged(s.get(TOTAL)), *(_mean(s.get(n)) for n in (WITH_FAILED, *DIMENSIONS)))
            for name, rows, failed, s in lines
        ]
        print_table(("", "rows", "failed", "score", "failed as 0", *DIMENSIONS), table)
    print("\nWithout a judge (a row with no prediction is a miss)")
    table = [(name, rows, failed, _ranged(s["exact"]), _ranged(s["similarity"])) for name, rows, failed, s in lines]
    print_table(("", "rows", "failed", "exact", "similarity"), table)
    print("\nRule-based axes, each with the rows that it applies to")
    axes = ("controllability", "error_handling", "false_errors", "long_range")
    table = [(name, *(f"{_ranged(s[n])} of {s[n].rows}" if n in s else "-" for n in axes)) for name, *_, s in lines]
    print_table(("", *(name.replace("_", " ") for name in axes)), table)
    if report.sources:
        print(printable("\nAnswered by: " + ", ".join(f"{name} {n:,}" for name, n in report.sources.items())))
    for note in report.notes:
        print(printable(f"\n{note}"))


def _mean(found: "Estimate | None") -> str:
    return "-" if found is None else f"{found.mean:.2f}"


def _ranged(found: "Estimate | None") -> str:
    return "-" if found is None else f"{found.mean:.2f} [{found.low:.1f}, {found.high:.1f}]"
