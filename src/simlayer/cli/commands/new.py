import shlex
from pathlib import Path
from typing import Annotated

import typer

from simlayer.cli.options import AsJson, BaseUrl, Force, WorldOutput
from simlayer.cli.output import print_json, print_table, progress_bar
from simlayer.core.errors import InputError


def new(
    domain: Annotated[
        str, typer.Argument(metavar="DOMAIN", help="mcp, search, terminal, swe, web, android, os, or a plug-in's.")
    ],
    output: WorldOutput,
    command: Annotated[
        list[str] | None, typer.Argument(metavar="[-- CMD...]", help="An MCP server to ask for its tools.")
    ] = None,
    tools: Annotated[
        Path | None, typer.Option(metavar="FILE", help="MCP tools or OpenAI functions as JSON, or a folder of them.")
    ] = None,
    directory: Annotated[
        Path | None, typer.Option("--dir", metavar="FOLDER", help="The files of a terminal, swe or search world.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="A language model to draft rules from the tools' descriptions.")
    ] = None,
    base_url: BaseUrl = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Start a world with no recordings: from a tool list, a server, a folder, or an example."""
    from simlayer.domains.starter import StarterOptions
    from simlayer.learn.new_world import new_world
    from simlayer.learn.proposals.drafts import Drafted, new_drafted_world
    from simlayer.models import open_model
    from simlayer.runtime.world import refuse_bare_url
    from simlayer.storage.locks import exclusive

    options = StarterOptions(tools=tools, command=command or (), directory=directory)
    refuse_bare_url(model, base_url)
    if model is not None and domain != "mcp":
        raise InputError("--model drafts the rules of an mcp world; other domains have theirs built in")
    with exclusive(output):
        if model is None:
            made = new_world(domain, output, options, force=force)
        else:
            with progress_bar() as progress:
                opened = open_model(model, base_url)
                made = new_drafted_world(domain, output, options, opened, force=force, progress=progress)
    if as_json:
        print_json(made)
        return
    if isinstance(made, Drafted) and made.proposals:
        verdicts = [(v.tool, "kept" if v.kept else "no", v.reason) for v in made.proposals]
        print_table(("tool", "model's rules", "why"), verdicts, left=(0, 1, 2))
        print()
    print(f"Wrote {output / 'world.yaml'} (tools: {len(made.tools)}, rules: {made.rules}).")
    print(f"Try it: simlayer play {shlex.quote(str(output))}")


def register(app: typer.Typer) -> None:
    app.command()(new)
