from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from simlayer.cli.commands import app
from simlayer.cli.option_groups import with_option_groups
from simlayer.cli.options import Answering, AsJson, Seed, WorldPath, option
from simlayer.cli.output import print_json, print_table, printable, progress_bar
from simlayer.core.errors import InputError
from simlayer.core.phrasing import counted, shortened

if TYPE_CHECKING:
    from simlayer.fidelity.score.report import ChangeTally, Miss, ModeScore, Score, Tally

_FIGURES = ("match", "exact", "similarity")


@app.command()
@with_option_groups
def score(
    *,
    world: WorldPath,
    episodes: Annotated[list[Path], typer.Argument(metavar="EPISODES...", help="Files of held-out real episodes.")],
    mode: Annotated[
        Literal["both", "next-step", "free-run"],
        typer.Option(help="In next-step the world follows the real history; in free-run, its own answers."),
    ] = "both",
    minimum: Annotated[
        str | None, option("SHARE", "Exit 1 if match in any mode is below this: 0.9 or 90%.", "--min")
    ] = None,
    tool: Annotated[
        list[str] | None, option("NAME", "Count only the calls to this tool; the others are still made. Repeatable.")
    ] = None,
    state: Annotated[
        Path | None, option("FILE", "JSON: the state before each episode that gives none, for the world's own.")
    ] = None,
    limit: Annotated[int | None, option("N", "Score only the first N episodes.", min=1)] = None,
    misses: Annotated[int, option("N", "How many of the worst misses to show.", min=0)] = 5,
    answering: Answering,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Measure how well a world predicts real episodes."""
    import msgspec

    from simlayer.fidelity.score import scoring
    from simlayer.runtime.replay import MODES
    from simlayer.runtime.world import load

    floor = None if minimum is None else parse_share(minimum, "--min")
    loaded = load(world, **asdict(answering))
    modes = MODES if mode == "both" else (mode,)
    with progress_bar() as progress:
        result = scoring.score(
            loaded,
            scoring.read_real_episodes(episodes, state),
            modes=modes,
            tools=tool or (),
            seed=seed,
            limit=limit,
            gate=floor is not None,
            misses=misses,
            progress=progress,
        )
    below = {name: run for name, run in result.modes.items() if floor is not None and run.match < floor}
    if as_json:
        print_json(msgspec.to_builtins(result) | {"min": floor, "passed": not below})
    else:
        _print_report(result)
    for name, run in below.items():
        typer.echo(f"simlayer: match in {name} is {run.match:.2%}, below the minimum of {floor:.2%}", err=True)
    if below:
        raise typer.Exit(1)


def parse_share(text: str, option: str) -> float:
    """The value of an option that takes a share or a percentage."""
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = -1
    # A bare 90 can only be a percentage, but 1.5 is as likely a share that is too large.
    share = round(number / 100, 12) if text.endswith("%") or number >= 2 else number
    if not 0 <= share <= 1:
        raise InputError(f"{option} takes a share from 0 to 1 or a percentage, such as 0.9 or 90%, not {text!r}")
    return share


def print_summary(result: "Score") -> None:
    rows = [*result.modes.items(), ("stateless baseline", result.baseline)]
    print_table(("", *_FIGURES), [(name, *_figures(tally)) for name, tally in rows])


def _figures(tally: "Tally") -> list[str]:
    return [f"{getattr(tally, name):.1%}" for name in _FIGURES]


def _print_report(result: "Score") -> None:
    modes = result.modes
    skipped = f" Left out {counted(result.skipped_steps, 'simulated or faulted step')}." if result.skipped_steps else ""
    own = f"{result.episodes:,} of the world's own recordings, which says nothing of new episodes"
    which = counted(result.episodes, "episode") if result.held_out else own
    print(f"Scored {counted(result.steps, 'step')} in {which}.{skipped}\n")
    print_summary(result)
    if result.screen_changes:
        _print_changes(result.screen_changes)
    print("\nBy tool: match (exact)")
    tools = [
        (tool, base.steps, *(_cell(run.tools[tool]) for run in modes.values()), _cell(base))
        for tool, base in result.baseline.tools.items()
    ]
    print_table(("tool", "steps", *modes, "baseline"), tools)
    print("\nBy source")
    sources = [
        (name, source, tally.steps, *_figures(tally))
        for name, run in modes.items()
        for source, tally in run.sources.items()
    ]
    print_table(("mode", "source", "steps", *_FIGURES), sources, left=(0, 1))
    _print_coverage(modes)
    # Next-step misses show causes; in a free run many are only the echo of an earlier one.
    if shown := next(((name, run.misses) for name, run in modes.items() if run.misses), None):
        print(f"\nWorst misses in {shown[0]} (- real, + predicted)")
        for miss in shown[1]:
            _print_miss(miss)
    if result.usage:
        print("\nModel: " + ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in result.usage.items()))


def _print_changes(groups: "dict[str, ChangeTally]") -> None:
    print(
        "\nF1 on the lines that an action changes, in next step (unseen: no recording has this action on this screen)"
    )
    rows = [
        (name.replace("_", ", "), t.steps, *(f"{f1:.3f}" for f1 in (t.f1, t.nothing_changes, t.nearest_change)))
        for name, t in groups.items()
    ]
    print_table(("", "steps", "world", "nothing changes", "nearest recorded change"), rows)


def _cell(tally: "Tally") -> str:
    return f"{tally.match:.1%} {f'({tally.exact:.0%})':>6}"


def _print_coverage(modes: "dict[str, ModeScore]") -> None:
    print("\nBy confidence: match (share of steps covered)")
    rows = [
        (f"{row[0].confidence:.2f} or more", *(f"{_percent(c.match)} {f'({c.coverage:.0%})':>6}" for c in row))
        for row in zip(*(run.coverage for run in modes.values()), strict=True)
    ]
    errors = ("calibration error", *(_percent(run.calibration_error) + " " * 7 for run in modes.values()))
    print_table(("confidence", *modes), [*rows, errors])


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _print_miss(miss: "Miss") -> None:
    from simlayer.core.jsontext import dumps

    call = f"{miss.tool} {dumps(miss.arguments).decode()}"
    print(printable(f"\n{miss.episode}, step {miss.step}: {shortened(call, 160)}"))
    source = "tools.py" if miss.source == "code" else f"a {miss.source}"
    print(printable(miss.reason or f"from {source}, confidence {miss.confidence:.2f}"))
    if miss.difference:
        print(printable(f"first difference, at {miss.difference}"))
    for line in miss.diff:
        print(printable(line))
