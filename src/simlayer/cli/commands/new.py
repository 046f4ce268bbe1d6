import shlex
from pathlib import Path
from typing import Annotated

import typer

from simlayer.cli.author_options import AuthorModel, Coder, MostRounds, MostSeconds, MostTokens, print_rounds
from simlayer.cli.commands import app
from simlayer.cli.options import AllowCode, AsJson, BaseUrl, Force, WorldOutput
from simlayer.cli.output import print_json, progress_bar
from simlayer.core.errors import InputError
from simlayer.core.phrasing import counted


@app.command()
def new(
    domain: Annotated[
        str,
        typer.Argument(metavar="DOMAIN", help="mcp, http, search, terminal, swe, web, android, os, or a plug-in's."),
    ],
    output: WorldOutput,
    command: Annotated[
        list[str] | None, typer.Argument(metavar="[-- CMD...]", help="An MCP server to ask for its tools.")
    ] = None,
    tools: Annotated[
        Path | None, typer.Option(metavar="FILE", help="MCP tools or OpenAI functions as JSON, or a folder of them.")
    ] = None,
    openapi: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="An http world's Swagger 2.0 or OpenAPI 3 spec, as JSON or YAML."),
    ] = None,
    directory: Annotated[
        Path | None, typer.Option("--dir", metavar="FOLDER", help="The files of a terminal, swe or search world.")
    ] = None,
    model: AuthorModel = None,
    base_url: BaseUrl = None,
    coder: Coder = None,
    most_rounds: MostRounds = 5,
    most_tokens: MostTokens = 1_000_000,
    most_seconds: MostSeconds = 3600,
    allow_code: AllowCode = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Start a world with no recordings: from a spec, a tool list, a server, a folder, or an example."""
    from simlayer.authoring.author import Budget
    from simlayer.authoring.choosing import open_author
    from simlayer.authoring.rounds import Rounds
    from simlayer.authoring.unverified import Drafted, new_drafted_world
    from simlayer.domains.starter import StarterOptions
    from simlayer.learn.new_world import Made, new_world
    from simlayer.storage.locks import exclusive

    options = StarterOptions(tools=tools, openapi=openapi, command=command or (), directory=directory)
    author = open_author(model, base_url, coder, allow_code=allow_code)
    if author and not (domain == "mcp" and (tools or command)):
        raise InputError("--model and --coder write an mcp world's tools, so give --tools FILE or a server's command")
    with exclusive(output), progress_bar() as progress:
        if author:
            rounds = Rounds(author, Budget(most_rounds, most_tokens, most_seconds), output, progress)
            made: Made = new_drafted_world(output, options, rounds, force=force, allow_code=allow_code)
        else:
            made = new_world(domain, output, options, force=force)
    if as_json:
        print_json(made)
        return
    if isinstance(made, Drafted):
        print_rounds(made.rounds)
        print(
            f"Wrote {output / 'tools.py'} ({counted(made.lines, 'line')}). It is unverified: "
            "no recording vouches for it."
        )
    print(f"Wrote {output / 'world.yaml'} (tools: {len(made.tools)}, rules: {made.rules}).")
    print(f"Try it: simlayer play {shlex.quote(str(output))}")
