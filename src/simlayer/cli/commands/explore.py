from pathlib import Path
from typing import Annotated

import typer

from simlayer.cli import launch_options as real
from simlayer.cli.options import AsJson, FaultsOption, Ray, Redact, Seed
from simlayer.cli.output import print_json, print_table, progress_bar
from simlayer.core.errors import InputError


def explore(
    output: real.EpisodesOutput,
    command: real.Command = None,
    url: real.Url = None,
    headers: real.Headers = None,
    domain: real.Domain = None,
    directory: real.Directory = None,
    state: real.State = None,
    device: real.Device = None,
    no_sandbox: real.NoSandbox = False,
    world: Annotated[
        Path | None,
        typer.Option("--world", metavar="WORLD", help="Explore a world; its steps are marked as simulated."),
    ] = None,
    faults: FaultsOption = None,
    episodes: Annotated[int, typer.Option(min=1, metavar="N", help="The environment starts afresh for each.")] = 1,
    steps: Annotated[int, typer.Option(min=1, metavar="N", help="Calls in each episode.")] = 100,
    seed: Seed = 0,
    allow: Annotated[
        list[str] | None, typer.Option(metavar="TOOL", help="Also call these, which may write. Patterns work: '*'.")
    ] = None,
    skip: Annotated[list[str] | None, typer.Option(metavar="TOOL", help="Never call these.")] = None,
    values: Annotated[
        list[str] | None, typer.Option("--value", metavar="NAME=VALUE", help="Give this argument only such values.")
    ] = None,
    reset: Annotated[
        str | None, typer.Option(metavar="CMD", help="A shell command to run before each episode.")
    ] = None,
    server: real.ServerName = None,
    redact: Redact = None,
    timeout: Annotated[float, typer.Option(min=0.001, metavar="SECONDS", help="How long a call may take.")] = 120.0,
    jobs: Annotated[int | None, typer.Option("-j", "--jobs", min=1, metavar="N", help="Episodes at once.")] = None,
    ray: Ray = None,
    as_json: AsJson = False,
) -> None:
    """Collect episodes with no agent. Outside a sandbox it calls only read-only tools, unless you allow more."""
    from simlayer.exploration.collecting import collect
    from simlayer.exploration.origin import Origin

    kind = real.domain_named(domain)
    launch = real.launch_of(kind, command, url, directory, state, device, no_sandbox, seed, timeout)
    if world is not None and (command or url or domain):
        raise InputError("give --world, or a real server or --domain, not both")
    if launch is not None:
        real.refuse_server_options(kind, header=headers, server=server)
    elif kind != "mcp":
        raise InputError(f"the explorer starts no {kind} environment from these options; for a server, drop --domain")
    origin = Origin(
        world=None if world is None else str(world),
        domain=kind,
        launch=launch,
        command=command,
        url=url,
        headers=headers,
        server=server,
        timeout=timeout,
        faults=faults,
    )
    with progress_bar() as progress:
        found = collect(
            origin,
            output,
            episodes=episodes,
            steps=steps,
            seed=seed,
            allow=allow or (),
            skip=skip or (),
            values=values or (),
            reset=reset,
            redact=redact or (),
            jobs=jobs,
            ray=ray,
            progress=progress,
        )
    if as_json:
        print_json(found)
        return
    rows = [(t.name, t.calls, t.succeeded) if t.allowed else (t.name, "not allowed", "") for t in found.tools]
    print_table(("tool", "calls", "succeeded"), rows)
    print(f"\nAdded {found.steps:,} steps in {len(found.episodes):,} episode(s) to {output}.")


def register(app: typer.Typer) -> None:
    app.command()(explore)
