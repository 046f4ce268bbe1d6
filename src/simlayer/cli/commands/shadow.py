from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from simlayer.cli import launch_options as real
from simlayer.cli.options import (
    AllowCode,
    AllowHosts,
    AnswerWith,
    AsJson,
    BaseUrl,
    Host,
    Model,
    Redact,
    RedactEnv,
    Seed,
    WorldPath,
)
from simlayer.cli.output import print_json, print_table, printable

if TYPE_CHECKING:
    from simlayer.fidelity.shadow.observer import Shadow
    from simlayer.fidelity.shadow.report import ShadowReport

_SHOWN_MISSES = 5


def shadow(
    world: WorldPath,
    output: real.EpisodesOutput,
    command: real.Command = None,
    url: real.Url = None,
    headers: real.Headers = None,
    domain: real.Domain = None,
    directory: real.Directory = None,
    state: real.State = None,
    device: real.Device = None,
    no_sandbox: real.NoSandbox = False,
    episode: real.EpisodeId = None,
    group: Annotated[
        str | None, typer.Option(metavar="NAME", help="Shadows of one group share an episode for each run.")
    ] = None,
    server: real.ServerName = None,
    port: real.Port = None,
    host: Host = "127.0.0.1",
    allow_hosts: AllowHosts = None,
    redact: Redact = None,
    redact_env: RedactEnv = None,
    no_redact: real.NoRedact = False,
    queue: Annotated[int, typer.Option(metavar="N", min=1, help="The most calls that wait for the world.")] = 1000,
    drain: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, max=86400, help="At the end, how long the world may catch up.")
    ] = 5,
    seed: Seed = 0,
    model: Model = None,
    base_url: BaseUrl = None,
    answer_with: AnswerWith = None,
    allow_code: AllowCode = False,
    as_json: AsJson = False,
) -> None:
    """Record a real MCP server or environment, and compare a world's predictions with its replies."""
    from simlayer.domains.mcp.proxy import run_proxy
    from simlayer.domains.mcp.upstream import Upstream
    from simlayer.fidelity.shadow.proxy import shadow_proxy
    from simlayer.serve.world_options import WorldOptions

    kind, is_server = (real.domain_named(domain), False) if domain else real.domain_to_shadow(world, command, url)
    launch = real.launch_of("mcp" if is_server else kind, command, url, directory, state, device, no_sandbox, seed)
    if launch is not None:
        real.refuse_server_options(kind, header=headers, group=group, server=server)
    upstream = launch or Upstream.from_options(command, url, headers)
    opening = WorldOptions(
        world=str(world), seed=seed, model=model, base_url=base_url, answer_with=answer_with, allow_code=allow_code
    )

    def proxy(observer: "Shadow") -> None:
        if not isinstance(upstream, Upstream):
            from simlayer.serve.real import RecordOptions, serve_real

            capture = RecordOptions(output, redact or (), redact_env or (), not no_redact, episode)
            return serve_real(kind, upstream, capture, real.listen_of(port, host, allow_hosts), watcher=observer)
        return run_proxy(
            upstream,
            output,
            domain=kind,
            episode=episode,
            group=group,
            server=server,
            host=host,
            port=port,
            allowed_hosts=allow_hosts or (),
            redact=redact or (),
            redact_env=redact_env or (),
            detect=not no_redact,
            observer=observer,
        )

    _print(shadow_proxy(opening, output, proxy, on_stdio=port is None, queue=queue, drain_seconds=drain), as_json)


def shadow_report(
    episodes: Annotated[Path, typer.Argument(metavar="EPISODES", help="The file that `shadow -o` wrote.")],
    minimum: Annotated[
        float, typer.Option("--min", metavar="SHARE", min=0, max=1, help="The agreement that makes a tool safe.")
    ] = 0.9,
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
    lines += ["", f"Compared {report.compared:,} calls; {report.dropped:,} were dropped."]
    if report.out_of_step:
        lines.append(f"{report.out_of_step:,} were not compared, since the world had missed an earlier write.")
    if report.problem:
        lines.append(f"The world failed on {report.failed:,}: {report.problem}")
    if report.earlier_worlds:
        lines.append(f"Left out {report.earlier_worlds:,} comparisons with other versions of the world.")
    safe = ", ".join(report.safe_to_simulate) or "none yet"
    lines.append(f"Safe to simulate (agreement of {report.minimum:.0%} or more, and no drift): {safe}")
    return print(printable("\n".join(lines)))


def register(app: typer.Typer) -> None:
    app.command()(shadow)
    app.command()(shadow_report)
