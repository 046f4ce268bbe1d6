import sys
from contextlib import nullcontext
from dataclasses import asdict
from typing import Annotated

import typer

from simlayer.cli.commands import app
from simlayer.cli.launch_options import ExploringOptions, RealOptions, Timeout
from simlayer.cli.option_groups import with_option_groups
from simlayer.cli.options import AllowCode, AsJson, WorldPath, option
from simlayer.cli.output import print_json, printable, progress_bar
from simlayer.core.errors import InputError
from simlayer.core.progress import silent


@app.command()
@with_option_groups
def check(
    *,
    world: WorldPath,
    tools: Annotated[
        list[str] | None, option("NAME", "Only this tool, with an example of each reply.", "--tool")
    ] = None,
    miss: Annotated[str | None, option("EPISODE:STEP", "Show one step in full, with what led to it.")] = None,
    examples: Annotated[bool, typer.Option("--examples", help="Show each tool's kinds of reply and error.")] = False,
    show: Annotated[
        str | None, option("EPISODE", "Show an episode, a line for each step. `*` stands for any text.")
    ] = None,
    show_all: Annotated[bool, typer.Option("--all", help="Shorten no list.")] = False,
    against: Annotated[
        bool, typer.Option("--against", help="Probe the real environment, and record where the world differs.")
    ] = False,
    real: RealOptions,
    exploring: ExploringOptions,
    timeout: Timeout = 120.0,
    allow_code: AllowCode = False,
    as_json: AsJson = False,
) -> None:
    """Show where a world fails to reproduce its recordings, or the real environment. It exits with 1 if it does."""
    from simlayer.fidelity import check as checks

    if against:
        from simlayer.fidelity.check.against import Probing, check_against
        from simlayer.world.folder import read_spec

        if tools or miss or examples or show:
            raise InputError(
                "--tool, --miss, --examples and --show do not go with --against; choose tools with --allow and --skip"
            )
        is_server = bool(real.command or real.url or real.rest)
        spec = read_spec(world)[0]
        domain = real.domain or ("mcp" if is_server else spec.domain)
        if domain in ("mcp", "http") and not is_server:
            raise InputError("--against needs the real environment: its command after --, --url, --rest or --domain")
        origin, options = real.origin(domain, exploring.seed, timeout, spec.tools), Probing(**exploring.given())
        with progress_bar() as progress:
            found = check_against(world, origin, options, allow_code=allow_code, progress=progress)
        _finish(found, checks.probe_text(found, everything=show_all), found.passed, as_json)
    elif any(asdict(real).values()) or exploring.allow or exploring.reset:
        raise InputError("to compare the world with a real environment, add --against")
    elif show is not None:
        print(printable(checks.steps_text(world, show)))
    elif miss is not None:
        detail = checks.check_step(world, miss, allow_code=allow_code)
        _finish(detail, checks.detail_text(detail), detail.miss is None, as_json)
    else:
        # A coding agent reads both streams as one, and the check is short.
        with progress_bar() if sys.stderr.isatty() else nullcontext(silent) as progress:
            report = checks.check_world(world, tools=tools or (), allow_code=allow_code, progress=progress)
        if not tools:
            checks.save_evidence(world, report)
        parts = [checks.examples_text(report)] if examples or tools else []
        parts += [] if examples else [checks.report_text(report, everything=show_all, each_miss=bool(tools))]
        _finish(report, "\n\n".join(parts), report.passed or examples, as_json)


def _finish(result: object, text: str, passed: bool, as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        print(printable(text))
    if not passed:
        raise typer.Exit(1)
