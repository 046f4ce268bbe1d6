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
    episodes: real.Episodes = 1,
    steps: real.Steps = 100,
    seed: Seed = 0,
    allow: real.Allow = None,
    skip: real.Skip = None,
    values: real.Values = None,
    reset: real.Reset = None,
    server: real.ServerName = None,
    redact: Redact = None,
    timeout: real.Timeout = 120.0,
    jobs: Annotated[int | None, typer.Option("-j", "--jobs", min=1, metavar="N", help="Episodes at once.")] = None,
    ray: Ray = None,
    as_json: AsJson = False,
) -> None:
    """Collect episodes with no agent. Outside a sandbox it calls only read-only tools, unless you allow more."""
    from msgspec.structs import replace

    from simlayer.exploration.collecting import collect

    if world is not None and (command or url or domain):
        raise InputError("give --world, or a real server or --domain, not both")
    origin = real.origin_of(domain, command, url, headers, directory, state, device, no_sandbox, server, seed, timeout)
    origin = replace(origin, world=None if world is None else str(world), faults=faults)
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
