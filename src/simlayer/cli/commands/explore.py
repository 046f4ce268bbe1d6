from pathlib import Path
from typing import Annotated

from simlayer.cli.commands import app
from simlayer.cli.launch_options import EpisodesOutput, ExploringOptions, RealOptions, Timeout
from simlayer.cli.option_groups import with_option_groups
from simlayer.cli.options import AllowCode, AsJson, Execute, FaultsOption, Ray, option
from simlayer.cli.output import print_json, print_table, progress_bar
from simlayer.core.errors import InputError
from simlayer.core.phrasing import counted


@app.command()
@with_option_groups
def explore(
    *,
    output: EpisodesOutput,
    real: RealOptions,
    world: Annotated[
        Path | None, option("WORLD", "Explore a world; its steps are marked as simulated.", "--world")
    ] = None,
    faults: FaultsOption = None,
    exploring: ExploringOptions,
    timeout: Timeout = 120.0,
    jobs: Annotated[int | None, option("N", "Episodes at once.", "-j", "--jobs", min=1)] = None,
    ray: Ray = None,
    allow_code: AllowCode = False,
    execute: Execute = False,
    as_json: AsJson = False,
) -> None:
    """Collect episodes with no agent. Outside a sandbox it calls only read-only tools, unless you allow more."""
    from msgspec.structs import replace

    from simlayer.exploration.collecting import collect

    if world is not None and (real.command or real.url or real.domain):
        raise InputError("give --world, or a real server or --domain, not both")
    origin = real.origin(real.domain or "mcp", exploring.seed, timeout)
    origin = replace(
        origin, world=None if world is None else str(world), faults=faults, allow_code=allow_code, execute=execute
    )
    with progress_bar() as progress:
        found = collect(origin, output, **exploring.given(), jobs=jobs, ray=ray, progress=progress)
    if as_json:
        print_json(found)
        return
    rows = [(t.name, t.calls, t.succeeded) if t.allowed else (t.name, "not allowed", "") for t in found.tools]
    print_table(("tool", "calls", "succeeded"), rows)
    print(f"\nAdded {counted(found.steps, 'step')} in {counted(len(found.episodes), 'episode')} to {output}.")
