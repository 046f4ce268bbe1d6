import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from simlayer.cli.commands import app
from simlayer.cli.options import AllowCode, AsJson, WorldPath
from simlayer.cli.output import print_json, print_table, printable, progress_bar
from simlayer.core.phrasing import counted, first_few

if TYPE_CHECKING:
    from simlayer.fidelity.audit import Audit, ToolAudit

_MOST_NAMES = 12
_MOST_ADVICE = 10


@app.command()
def audit(
    world: WorldPath,
    show_all: Annotated[bool, typer.Option("--all", help="Shorten no list.")] = False,
    allow_code: AllowCode = False,
    as_json: AsJson = False,
) -> None:
    """Show what a world lacks, which edge cases were never seen, and what to record next."""
    from simlayer.fidelity.audit import audit as audit_world
    from simlayer.runtime.world import load

    with progress_bar() as progress:
        report = audit_world(load(world, allow_code=allow_code), progress)
    if as_json:
        print_json(report)
    else:
        _print(report, show_all)


def _print(report: "Audit", show_all: bool) -> None:
    def names(tools: Sequence[str]) -> str:
        if len(tools) == len(report.tools) > 1:
            return "every tool"
        return first_few(tools, len(tools) if show_all else _MOST_NAMES)

    print(
        f"{counted(len(report.tools), 'tool')}, "
        f"{counted(report.steps, 'recorded call')} in {counted(report.episodes, 'episode')}\n"
    )
    header = ("tool", "kind", "calls", "rules", "explained", *report.never_seen)
    print_table(header, [_row(tool, list(report.never_seen)) for tool in report.tools], left=(0, 1))
    print("\nThe last four columns count recorded calls; - means that none is expected.")
    gaps = [f"No {what.replace('_', ' ')}: {names(tools)}" for what, tools in report.lacking.items() if tools]
    if unverified := [tool.name for tool in report.tools if tool.unverified_rules]:
        gaps.append(f"Unverified rules: {names(unverified)}")
    if report.default_errors:
        gaps.append(f"Errors in simlayer's own wording: {', '.join(report.default_errors)}")
    if gaps:
        print("\nGaps")
    for gap in gaps:
        _paragraph(gap, "  ")
    print("\nRecord next" if report.record_next else "\nNothing stands out to record next.")
    shown = report.record_next if show_all else report.record_next[:_MOST_ADVICE]
    for number, advice in enumerate(shown, 1):
        _paragraph(f"{advice.record[0].upper()}{advice.record[1:]}: {advice.why}.", f"{number:3}. ")
        if advice.tools:
            _paragraph(f"For {names(advice.tools)}", "     ")
    if left := len(report.record_next) - len(shown):
        print(f"\n{left} more with --all.")


def _row(tool: "ToolAudit", edge_cases: Sequence[str]) -> list[object]:
    explained = "-" if tool.explained is None else f"{tool.explained:.0%}"
    counts = ["-" if tool.tails[case] is None else tool.tails[case] or "never" for case in edge_cases]
    return [tool.name, "write" if tool.writes else "read", tool.steps, tool.rules, explained, *counts]


def _paragraph(text: str, start: str) -> None:
    print(textwrap.fill(printable(text), 110, initial_indent=start, subsequent_indent="     ", break_on_hyphens=False))
