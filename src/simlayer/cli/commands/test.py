import os
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from simlayer.cli.commands import app
from simlayer.cli.launch_options import RealOptions
from simlayer.cli.option_groups import with_option_groups
from simlayer.cli.options import Answering, AsJson, Ray, WorldPath, option
from simlayer.cli.output import print_json, print_table, printable, progress_bar
from simlayer.core.errors import InputError
from simlayer.core.phrasing import counted

if TYPE_CHECKING:
    from simlayer.testing.confirm.confirmer import RealSide
    from simlayer.testing.options import Setup
    from simlayer.testing.report import Confirmation, FailureGroup, PassCounts, SuiteReport
    from simlayer.testing.suite import SuitePlan


@dataclass
class ConfirmOptions:
    """The real environment of `--confirm`, named as for `check --against`."""

    confirm: Annotated[
        bool, typer.Option("--confirm", help="Make each run on the real environment too, and compare the verdicts.")
    ] = False
    command: Annotated[
        list[str] | None, typer.Argument(metavar="[-- CMD...]", help="For --confirm: the real MCP server's command.")
    ] = None
    url: Annotated[str | None, option("URL", "Or: its address.", "--url")] = None
    rest: Annotated[str | None, option("URL", "Or: the base URL of a real REST API.")] = None
    headers: Annotated[
        list[str] | None,
        option("'NAME: VALUE'", "Sent to the server. ${VAR} is read from the environment.", "--header"),
    ] = None
    allow: Annotated[
        list[str] | None, option("TOOL", "These may write to the real environment. Patterns work: '*'.")
    ] = None
    reset: Annotated[str | None, option("CMD", "A shell command to run before each real run.")] = None

    def real_side(self, setup: "Setup") -> "RealSide | None":
        if not self.confirm:
            if self.command:
                raise InputError(f"unexpected argument {self.command[0]!r}; a server's command goes with --confirm")
            if any(asdict(self).values()):
                raise InputError("to make the runs on a real environment too, add --confirm")
            return None
        if not (self.command or self.url or self.rest):
            raise InputError("--confirm needs the real environment: its command after --, --url or --rest")
        from simlayer.testing.confirm.confirmer import RealSide

        tools = setup.load().tools if self.rest else ()
        real = RealOptions(command=self.command, url=self.url, rest=self.rest, headers=self.headers)
        return RealSide(real.origin("mcp", 0, setup.limits.timeout, tools), self.allow or (), self.reset)


@app.command()
@with_option_groups
def test(
    *,
    world: WorldPath,
    agent: Annotated[
        str | None, option("AGENT", "FILE.py:FUNCTION, MODULE:FUNCTION, or a command with {prompt} and {mcp_config}.")
    ] = None,
    agent_model: Annotated[str | None, option("NAME", "Or: the built-in tool loop, on this model.")] = None,
    agent_base_url: Annotated[str | None, option("URL", "Its server; without one the model is local.")] = None,
    agent_system: Annotated[str | None, option("FILE", "The built-in loop's system prompt.")] = None,
    task: Annotated[list[str] | None, option("PATTERN", "Only these tasks. Repeatable.")] = None,
    faults: Annotated[
        list[str] | None, option("KIND|PROFILE|FILE", "A column beside clean; none for clean alone. Repeatable.")
    ] = None,
    seeds: Annotated[int, option("N", "Runs for each cell.", min=1)] = 5,
    seed: Annotated[int, option("N", "The first seed.")] = 0,
    k: Annotated[int | None, option("K", "The k of pass^k; 3 if not given.", "-k", "--k", min=1)] = None,
    trials: Annotated[int, option("N", "Repeats of a schedule while shrinking; 0 does not shrink.", min=0)] = 3,
    jobs: Annotated[
        int | None, option("N", "Runs at once; 4, or on a cluster one for each core.", "-j", "--jobs", min=1)
    ] = None,
    ray: Ray = None,
    timeout: Annotated[float, option("SECONDS", "A run that takes longer fails.", min=0.001, max=604_800)] = 300,
    max_calls: Annotated[int, option("N", "A run that makes more calls fails.", min=1)] = 100,
    max_guesses: Annotated[
        float, option("SHARE", "A run with a larger share of guessed answers cannot pass.", min=0, max=1)
    ] = 0.2,
    budget: Annotated[int | None, option("RUNS", "Make no more runs than this, shrinking included.", min=1)] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say how many runs it would make, and stop.")] = False,
    resume: Annotated[bool, typer.Option("--resume", help="Keep the runs that the output folder holds.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Start anew, whatever the output folder holds.")] = False,
    minimum: Annotated[
        list[str] | None, option("[COLUMN=]RATE", "Exit 1 below this pass rate; 0 only reports. Repeatable.", "--min")
    ] = None,
    baseline: Annotated[Path | None, option("FILE", "Exit 1 if runs that passed in this report.json now fail.")] = None,
    reproduce: Annotated[
        str | None, option("FAULTS", "Show one --task and --seed under these faults; exit 1 if it fails.")
    ] = None,
    output: Annotated[Path, option("DIR", "Where to write the report.", "-o", "--output")] = Path("simlayer-report"),
    cwd: Annotated[
        Path | None, option("DIR", "Run as if started in this folder.", exists=True, file_okay=False)
    ] = None,
    judge_model: Annotated[str | None, option("NAME", "The model that grades rubrics.")] = None,
    judge_base_url: Annotated[str | None, option("URL", "Its server; without one the model is local.")] = None,
    user_model: Annotated[str | None, option("NAME", "The model that plays a user's persona.")] = None,
    user_base_url: Annotated[str | None, option("URL", "Its server; without one the model is local.")] = None,
    confirming: ConfirmOptions,
    answering: Answering,
    as_json: AsJson = False,
) -> None:
    """Run an agent on a world's tasks, clean and under faults.

    Exits 1 if a run fails and 3 if one has no result, unless --min or --baseline sets another gate.
    """
    from simlayer.storage.files import remove_temporaries
    from simlayer.testing.options import Setup
    from simlayer.testing.runner import Limits
    from simlayer.testing.suite import Suite

    os.chdir(cwd or os.curdir)
    setup = Setup(
        world=str(world),
        agent=agent,
        agent_model=agent_model,
        agent_base_url=agent_base_url,
        agent_system=agent_system,
        judge_model=judge_model,
        judge_base_url=judge_base_url,
        user_model=user_model,
        user_base_url=user_base_url,
        **asdict(answering),
        limits=Limits(timeout=timeout, max_calls=max_calls, max_guesses=max_guesses),
    )
    real = confirming.real_side(setup)
    if reproduce is not None:
        if real is not None:
            raise InputError("--reproduce does not go with --confirm; choose the run with --task, --seed and --faults")
        if len(task or ()) != 1 or not task or faults or minimum or baseline or dry_run or resume or budget:
            raise InputError("--reproduce makes one run: give one --task, and no --faults, gate, budget or --resume")
        raise typer.Exit(_reproduce(setup, task[0], seed, reproduce, trials, as_json))
    suite = Suite(
        setup,
        output,
        tasks=task or (),
        faults=faults or None,
        seeds=range(seed, seed + seeds),
        k=k,
        trials=trials,
        budget=budget,
        minimums=minimum or (),
        baseline=baseline,
        resume=resume,
        force=force,
        confirm=real,
    )
    if dry_run:
        return print_json(suite.plan) if as_json else print(_cost(suite.plan))
    print(_cost(suite.plan), file=sys.stderr)
    try:
        with progress_bar() as progress:
            report = suite.run(jobs=jobs, ray=ray, progress=progress)
    except KeyboardInterrupt:
        print("simlayer: stopped; the finished runs are kept, and --resume goes on from here", file=sys.stderr)
        remove_temporaries()
        os._exit(130)  # the agents are gone, but a thread may still be waiting for a model
    if as_json:
        print_json(report)
    else:
        _print_report(report, output)
    raise typer.Exit(report.exit_status)


def _reproduce(setup: "Setup", task: str, seed: int, faults: str, trials: int, as_json: bool) -> int:
    from simlayer.testing.report import EXIT_STATUS
    from simlayer.testing.suite import reproduce
    from simlayer.testing.transcript import run_lines

    *passed, last = reproduce(setup, task, seed, faults, trials=trials)
    if as_json:
        print_json(last)
    else:
        print("\n".join([*run_lines(last), *([f"{counted(len(passed), 'earlier trial')} passed"] if passed else [])]))
    return EXIT_STATUS[last.status]


def _cost(plan: "SuitePlan") -> str:
    sizes = (len(plan.tasks), "task"), (len(plan.conditions), "column"), (len(plan.seeds), "seed")
    text = f"{counted(plan.runs, 'run')} ({' x '.join(counted(*size) for size in sizes)})"
    text += f", {plan.resumed} of them already made" if plan.resumed else ""
    text += f", {plan.real_runs} more on the real environment" if plan.real_runs else ""
    text += f", and up to {plan.most_per_failure} more to shrink each failure" if plan.most_per_failure else ""
    text += f"; the budget is {plan.budget}." if plan.budget else "."
    return text + (f" No saved run is used, since {printable(plan.changed[0])} has changed." if plan.changed else "")


def _cell(tally: "PassCounts") -> str:
    if not tally.counted:
        return "not hit"
    spread = f"{tally.interval[0] * 100:.0f}-{tally.interval[1]:.0%}" if tally.decided else ""
    unknown = tally.planned - tally.decided
    return f"{tally.counted_passes}/{tally.counted} {spread:>7}" + (f" {unknown}?" if unknown else "")


def print_results(report: "SuiteReport") -> None:
    rows = [[task, *map(_cell, row.values())] for task, row in report.table.items()]
    columns = report.conditions.values()
    rows.append(["all tasks", *map(_cell, columns)])
    rows.append([f"pass^{report.k}", *("-" if each.pass_k is None else f"{each.pass_k:.0%}" for each in columns)])
    print_table(["passed, 95% interval", *report.conditions], rows)


def print_failure(failure: "FailureGroup") -> None:
    from simlayer.runtime.conditions import describe
    from simlayer.testing.transcript import one_line

    smallest = ", ".join(map(describe, failure.faults)) or "no fault"
    notes = [f"from {counted(failure.fired, 'fault')}"] if failure.fired > len(failure.faults) else []
    notes += ["failed again {}/{}".format(*failure.repeats)] if failure.repeats[1] else []
    notes += [] if failure.shrunk else [failure.note or "not shrunk"]
    print(f"\n{one_line(f'{failure.task} under {failure.condition}')}: {counted(len(failure.seeds), 'run')} failed")
    print(f"  why: {one_line(failure.run.reason)}")
    print(one_line(f"  smallest cause: {smallest}{' (' + '; '.join(notes) + ')' if notes else ''}"))
    print(f"  {printable(failure.command)}")


def _print_confirmation(confirmation: "Confirmation") -> None:
    from simlayer.testing.transcript import one_line

    counts = confirmation.counts
    print(f"\n{confirmation.headline}.")
    rows = [
        ("simulated: passed", counts["both_passed"], counts["false_pass"]),
        ("simulated: failed", counts["false_fail"], counts["both_failed"]),
    ]
    print_table(("", "real: passed", "real: failed"), rows)
    for line in confirmation.apart:
        print(f"  {one_line(line)}")
    for run in confirmation.disagreements:
        print(f"\n{run.agreement.replace('_', ' ')}: {one_line(f'{run.task} under {run.condition}')}, seed {run.seed}")
        print(f"  why: {one_line(run.reason)}\n  began at {one_line(str(run.began))}")
    if kept := sum(run.recording is not None for run in confirmation.runs):
        print(f"\nThe world's recordings gained {counted(kept, 'real episode')}; learn again to correct the world.")
    print()


def _print_report(report: "SuiteReport", folder: Path) -> None:
    from collections import Counter

    from simlayer.testing.transcript import one_line

    print_results(report)
    for failure in report.failures:
        print_failure(failure)
    total = report.total
    print(f"\n{report.headline}.", end=" ")
    print(f"The world guessed {total.guesses:,} of {counted(total.calls, 'answer')}.")
    for reason, runs in Counter(run.reason for run in report.runs if run.status == "inconclusive").most_common(3):
        print(f"  {runs} inconclusive: {one_line(reason)}")
    if doubts := Counter(run.reason for run in report.runs if run.status == "passed" and run.reason):
        example = one_line(doubts.most_common(1)[0][0])
        print(f"  {doubts.total()} passed with a doubt, which --confirm can settle. For example: {example}")
    if report.never_fired:
        print(one_line(f"Not tested, since no fault fired: {', '.join(report.never_fired)}"))
    if report.confirmation:
        _print_confirmation(report.confirmation)
    spent = [f"{counted(report.runs_made, 'run')} made"]
    spent += [f"{report.runs_resumed} resumed"] * bool(report.runs_resumed)
    spent += [f"{report.tokens:,} of the agent's tokens"] * bool(report.tokens)
    print(f"{', '.join(spent)}. The report is {folder / 'report.html'}")
    if report.stopped:
        print(f"Stopped early: {one_line(report.stopped)}. --resume goes on from here.")
    if report.gate:
        print("\n  ".join([f"Gate: {report.gate.status}", *map(one_line, report.gate.findings)]))
