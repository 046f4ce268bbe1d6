import json
import shlex
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from simlayer.cli.author_options import AuthorModel, Coder, MostRounds, MostSeconds, MostTokens, print_rounds
from simlayer.cli.commands import app
from simlayer.cli.commands.score import parse_share, print_summary
from simlayer.cli.options import AllowCode, AsJson, BaseUrl, WorldOutput
from simlayer.cli.output import print_json, print_table, printable, progress_bar
from simlayer.core.errors import InputError
from simlayer.core.phrasing import counted, shortened

if TYPE_CHECKING:
    from simlayer.authoring.building import BuildReport
    from simlayer.fidelity.score.report import Score
    from simlayer.learn.learner import Summary
    from simlayer.learn.update.contradictions import Contradiction

_EXPLAINS_ENOUGH = 0.9  # of the recorded replies


@app.command()
def learn(
    episodes: Annotated[list[Path], typer.Argument(metavar="EPISODES...", help="Files of recorded episodes.")],
    output: WorldOutput,
    state: Annotated[
        Path | None, typer.Option(metavar="FILE", help="JSON: the state before each episode that gives none.")
    ] = None,
    sql: Annotated[
        Path | None,
        typer.Option(metavar="DUMP", help="A .sql dump or SQLite file: the database of the tools that take SQL."),
    ] = None,
    holdout: Annotated[
        str | None,
        typer.Option(
            metavar="SHARE",
            help="First learn without the last 0.2 (or 20%) of the episodes, and score on them. "
            "They are then added, and no tool gets worse rules.",
        ),
    ] = None,
    model: AuthorModel = None,
    base_url: BaseUrl = None,
    coder: Coder = None,
    most_rounds: MostRounds = 5,
    most_tokens: MostTokens = 1_000_000,
    most_seconds: MostSeconds = 3600,
    allow_code: AllowCode = False,
    force: Annotated[
        bool, typer.Option("--force", help="Add to the world at the output path: its recordings, state and edits stay.")
    ] = False,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Start that world over from these episodes. What you wrote in it stays.")
    ] = False,
    no_redact: Annotated[
        bool, typer.Option("--no-redact", help="Write secrets in the episodes, state and database as they are.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Learn a world from episodes."""
    from simlayer.authoring.author import Budget
    from simlayer.authoring.building import BuildReport, build
    from simlayer.authoring.choosing import open_author
    from simlayer.authoring.rounds import Rounds
    from simlayer.fidelity.score.report import Score
    from simlayer.fidelity.score.scoring import score
    from simlayer.learn.holdout import Holdout
    from simlayer.learn.learner import learn_folder

    share = None if holdout is None else parse_share(holdout, "--holdout")
    author = open_author(model, base_url, coder, allow_code=allow_code)
    if author and share is not None:
        raise InputError("--model and --coder hold out a quarter of the episodes themselves, so leave out --holdout")
    with progress_bar() as progress:
        rounds = author and Rounds(author, Budget(most_rounds, most_tokens, most_seconds), output, progress)
        summary = learn_folder(
            episodes,
            output,
            state=state,
            sql=sql,
            force=force,
            fresh=fresh,
            redact=not no_redact,
            holdout=None if share is None else Holdout(share, partial(score, progress=progress)),
            writer=partial(build, rounds=rounds, allow_code=allow_code, progress=progress) if rounds else None,
            allow_code=allow_code,
            progress=progress,
        )
    if rounds:
        rounds.forget()
    if as_json:
        print_json(summary)
        return
    if isinstance(summary.code, BuildReport):
        _print_build(summary.code)
    else:
        _print_tools(summary)
    if summary.drift:
        print("\nThe environment has changed, so the world follows the newer recordings:")
    for drift in summary.drift:
        print(printable(f"  {drift.tool}: {drift.change} (since episode {drift.since}; {drift.outdated:,} outdated)"))
    for found in summary.contradictions:
        _print_contradiction(found)
    if isinstance(summary.holdout, Score):
        _print_holdout(summary.holdout)
    print(f"\nLearned {output} from {counted(summary.steps, 'step')} in {counted(summary.episodes, 'episode')}.")
    if summary.backend == "shared":
        why = summary.backend_evidence or "world.yaml says so"
        print(f"The episodes share one back end ({why}), so the world starts where they ended.")
    elif summary.episodes > 1:
        print("Nothing shows that the episodes share one back end, so the world starts where each of them began.")
    if summary.added != summary.episodes:
        print(f"Of the episodes, it added {summary.added:,} and continued {summary.continued:,}.")
    if summary.code is None:
        _print_next_step(summary)


def _print_next_step(summary: "Summary") -> None:
    explained = sum(tool.explained * tool.steps for tool in summary.tools) / (summary.steps or 1)
    if summary.has_code:
        print(f"Its tools.py stays, and the table leaves it out. Test it: simlayer check {shlex.quote(summary.world)}")
    elif summary.steps and explained < _EXPLAINS_ENOUGH and summary.domain in ("terminal", "swe"):
        print(
            "\nPrograms such as test runners are replayed only on the recorded files. With --execute they run on any."
        )
    elif summary.steps and explained < _EXPLAINS_ENOUGH:
        print(
            f"\nThe rules explain only {explained:.0%} of the replies. Tools in Python can do better: run this again "
            f"with --force and --model NAME or --coder 'CMD {{prompt}}', or point your coding agent at "
            f"{Path(summary.world, 'AGENTS.md')}."
        )
    elif summary.steps and summary.domain in ("web", "android", "os") and summary.holdout is None:
        print("\nThe table counts recorded screens, which are replayed. --holdout 0.2 measures new ones.")


def _print_build(report: "BuildReport") -> None:
    print_rounds(report.rounds)
    resumed = f" ({report.resumed} from an earlier run)" if report.resumed else ""
    tokens = f", {report.tokens:,} tokens" if report.tokens else ""
    print(printable(f"Stopped, since {report.stopped}."))
    print(f"Rounds: {len(report.rounds)}{resumed}{tokens}. tools.py has {counted(report.lines, 'line')}.\n")
    rows = [(t.name, t.steps, t.rules, t.right, "code" if t.in_code else "no code") for t in report.tools]
    print_table(("tool", "held-out calls", "right with rules", "right now", ""), sorted(rows), left=(0, 4))
    first_try = "" if report.first_try is None else f"first try {report.first_try:.1%}, "
    print(
        f"\nHeld-out match: {report.held_out:.1%} in a free run of {counted(report.steps, 'step')} in "
        f"{counted(len(report.episodes), 'episode')} that the author never saw "
        f"({first_try}rules alone {report.rules:.1%})."
    )
    if report.misses:
        low, high = report.interval
        print(
            f"Its 95% interval is {low:.1%} to {high:.1%}. Of its {counted(report.misses, 'miss')}, "
            f"{report.never_shown:,} came from data that nothing showed, "
            f"and {report.order_only:,} from a list's order."
        )
    if report.chosen_blind != report.held_out:
        print(f"Code that did worse on them is left out, which flatters the figure: it was {report.chosen_blind:.1%}.")
    if report.edited:
        print("Parts of tools.py are a person's, who may have seen those episodes.")
    if report.blocked:
        names = printable(", ".join(report.blocked))
        print(f"The author's changes to your own code were undone: {names}. Delete a part to have it written again.")
    if report.lines and not report.passes:
        print("The world does not pass `simlayer check`, which says what is left.")
    if not report.kept:
        print("No new code was kept.")


def _print_holdout(result: "Score") -> None:
    print(
        f"\nOn {counted(result.steps, 'step')} in {counted(result.episodes, 'held-out episode')}, "
        "a world learned without them:\n"
    )
    print_summary(result)
    if not result.held_out:
        print("\nThese episodes repeat the others, so the figures say nothing of new episodes.")
    print("\nThe world that is written is learned from all the episodes, and keeps any of these rules that did better.")


def _print_tools(summary: "Summary") -> None:
    again = any(tool.explained_before is not None for tool in summary.tools)
    rows = []
    for tool in summary.tools:
        shares = [f"{tool.explained_before or 0:.0%}"] * again + [f"{tool.explained:.0%}"]
        note = ["kept its earlier rules" if tool.kept_earlier_rules else ""] * again
        rows.append((tool.name, "write" if tool.writes else "read", tool.steps, tool.rules, *shares, *note))
    columns = ("explained before", "after", "") if again else ("explained",)
    print_table(("tool", "kind", "steps", "rules", *columns), rows, left=(0, 1, 6))


def _print_contradiction(found: "Contradiction") -> None:
    def shown(text: str) -> str:
        return printable(shortened(text, 300)).replace("\n", "\\n")

    print(
        f"\n{found.file}:{found.line}: the recordings contradict your rule for {shown(found.tool)} "
        f"in {found.wrong:,} of {counted(found.applied, 'call')}, as in episode {found.episode!r}, step {found.step}:"
    )
    print(f"  arguments: {shown(json.dumps(found.arguments, ensure_ascii=False))}")
    print(f"  recorded:  {shown(found.recorded)}")
    print(f"  your rule: {shown(found.rule_gives)}")
