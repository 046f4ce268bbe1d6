from typing import Annotated

import typer

from simlayer.cli import launch_options as real
from simlayer.cli.options import AllowCode, AsJson, Redact, Seed, WorldPath, option
from simlayer.cli.output import print_json, printable, progress_bar
from simlayer.core.errors import InputError


def check(
    world: WorldPath,
    command: real.Command = None,
    tools: Annotated[
        list[str] | None, option("NAME", "Only this tool, with an example of each reply.", "--tool")
    ] = None,
    miss: Annotated[str | None, option("EPISODE:STEP", "Show one step in full, with what led to it.")] = None,
    examples: Annotated[bool, typer.Option("--examples", help="Show each tool's kinds of reply and error.")] = False,
    show_all: Annotated[bool, typer.Option("--all", help="Shorten no list.")] = False,
    against: Annotated[
        bool, typer.Option("--against", help="Probe the real environment, and record where the world differs.")
    ] = False,
    url: real.Url = None,
    headers: real.Headers = None,
    domain: real.Domain = None,
    directory: real.Directory = None,
    state: real.State = None,
    device: real.Device = None,
    no_sandbox: real.NoSandbox = False,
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
    allow_code: AllowCode = False,
    as_json: AsJson = False,
) -> None:
    """Show where a world fails to reproduce its recordings, or the real environment. It exits with 1 if it does."""
    from simlayer.fidelity import check as checks

    if against:
        from simlayer.fidelity.check.against import Probing, check_against
        from simlayer.world.folder import read_spec

        if tools or miss or examples:
            raise InputError(
                "--tool, --miss and --examples do not go with --against; choose tools with --allow and --skip"
            )
        kind = domain or ("mcp" if command or url else read_spec(world)[0].domain)
        if kind == "mcp" and not (command or url):
            raise InputError("--against needs the real environment: its command after --, or --url, or --domain")
        origin = real.origin_of(
            kind, command, url, headers, directory, state, device, no_sandbox, server, seed, timeout
        )
        options = Probing(
            episodes=episodes,
            steps=steps,
            seed=seed,
            allow=allow or (),
            skip=skip or (),
            values=values or (),
            reset=reset,
            redact=redact or (),
        )
        with progress_bar() as progress:
            found = check_against(world, origin, options, allow_code=allow_code, progress=progress)
        _finish(found, checks.probe_text(found, everything=show_all), found.passed, as_json)
    elif command or url or domain or directory or state or allow or reset:
        raise InputError("to compare the world with a real environment, add --against")
    elif miss is not None:
        detail = checks.check_step(world, miss, allow_code=allow_code)
        _finish(detail, checks.detail_text(detail), detail.miss is None, as_json)
    else:
        with progress_bar() as progress:
            report = checks.check_world(world, tools=tools or (), allow_code=allow_code, progress=progress)
        if not tools:
            checks.save_evidence(world, report)
        parts = [checks.examples_text(report)] * (examples or bool(tools))
        _finish(report, "\n\n".join([*parts, checks.report_text(report, everything=show_all)]), report.passed, as_json)


def _finish(result: object, text: str, passed: bool, as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        print(printable(text))
    if not passed:
        raise typer.Exit(1)


def register(app: typer.Typer) -> None:
    app.command()(check)
