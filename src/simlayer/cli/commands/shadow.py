from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from simlayer.cli.commands import app
from simlayer.cli.launch_options import RealOptions, RecordingOptions, domain_to_shadow
from simlayer.cli.option_groups import with_option_groups
from simlayer.cli.options import Answering, AsJson, Seed, WorldPath, option
from simlayer.cli.output import print_json, print_table, printable
from simlayer.core.phrasing import counted

if TYPE_CHECKING:
    from simlayer.fidelity.shadow.report import ShadowReport

_SHOWN_MISSES = 5


@app.command()
@with_option_groups
def shadow(
    *,
    world: WorldPath,
    real: RealOptions,
    recording: RecordingOptions,
    queue: Annotated[int, option("N", "The most calls that wait for the world.", min=1)] = 1000,
    drain: Annotated[float, option("SECONDS", "At the end, how long the world may catch up.", min=0, max=86400)] = 5,
    seed: Seed = 0,
    answering: Answering,
    as_json: AsJson = False,
) -> None:
    """Record a real MCP server, REST API or environment, and compare a world's predictions with its replies."""
    from simlayer.core.records import checked_domain
    from simlayer.fidelity.shadow.proxy import shadow_proxy
    from simlayer.serve.world_options import WorldOptions

    if real.domain or real.rest:
        domain, is_server = checked_domain(real.domain or "http"), False
    else:
        domain, is_server = domain_to_shadow(world, real.command, real.url)
    record = recording.recorder(real, domain, real.launch("mcp" if is_server else domain, seed))
    options = WorldOptions(world=str(world), seed=seed, **asdict(answering))
    on_stdio = recording.port is None
    report = shadow_proxy(options, recording.output, record, on_stdio=on_stdio, queue=queue, drain_seconds=drain)
    _print(report, as_json)


@app.command()
def shadow_report(
    episodes: Annotated[Path, typer.Argument(metavar="EPISODES", help="The file that `shadow -o` wrote.")],
    minimum: Annotated[float, option("SHARE", "The agreement that makes a tool safe.", "--min", min=0, max=1)] = 0.9,
    as_json: AsJson = False,
) -> None:
    """Report on all runs of `shadow`: agreement, drift, and which tools are safe to simulate."""
    from simlayer.fidelity.shadow.report import Tally

    _print(Tally.of_log(episodes).report(minimum), as_json)


def _print(report: "ShadowReport", as_json: bool) -> None:
    if as_json:
        return print_json(report)
    rows = [
        (
            tool.tool,
            f"{tool.calls:,}",
            f"{tool.distinct:,}",
            f"{tool.agreement:.0%}",
            f"{tool.interval[0]:.0%}-{tool.interval[1]:.0%}",
            f"{tool.similarity:.2f}",
            tool.verdict,
            ", ".join(f"{source} {count:,}" for source, count in tool.sources.items()),
        )
        for tool in report.tools
    ]
    if rows:
        headings = ("tool", "calls", "distinct", "agreed", "95% range", "similarity", "verdict", "answered by")
        print_table(headings, rows, (0, 6, 7))
    waiting = [f"  {tool.tool}: {tool.lacks}" for tool in report.tools if tool.lacks]
    lines = ["", "Undecided, for want of:", *waiting] if waiting else []
    lines += ["", "Drift:"] if report.drift else []
    lines += [f"  {drift.tool}: {drift.change} (seen {drift.seen:,}x)" for drift in report.drift]
    misses = sorted((tool.misses[0] for tool in report.tools if tool.misses), key=lambda miss: -miss.confidence)
    for miss in [miss for miss in misses if miss.diff or miss.difference][:_SHOWN_MISSES]:
        lines += ["", f"{miss.tool} {miss.arguments} ({miss.source}; - real, + predicted)"]
        lines += [f"  {line}" for line in filter(None, [miss.difference, *miss.diff])]
    lines += ["", f"Compared {counted(report.compared, 'call')}, and dropped {report.dropped:,}."]
    if report.out_of_step:
        lines.append(f"{report.out_of_step:,} could not be compared, since the world had missed an earlier write.")
    if report.problem:
        lines.append(f"The world failed on {report.failed:,}: {report.problem}")
    if report.earlier_worlds:
        lines.append(f"Left out {counted(report.earlier_worlds, 'comparison')} with other versions of the world.")
    safe = ", ".join(report.safe_to_simulate) or "none yet"
    lines.append(f"Safe to simulate (agreement of {report.minimum:.0%} or more, and no drift): {safe}")
    return print(printable("\n".join(lines)))
