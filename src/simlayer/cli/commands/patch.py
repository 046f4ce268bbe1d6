import sys
from pathlib import Path
from typing import Annotated

import typer

from simlayer.cli.commands import app
from simlayer.cli.options import AllowCode, AsJson, Execute, option
from simlayer.cli.output import print_json


@app.command()
def patch(
    world: Annotated[Path, typer.Argument(metavar="WORLD", help="An SWE or terminal world.")],
    episodes: Annotated[Path, typer.Argument(metavar="EPISODES", help="Recorded or simulated episodes.")],
    episode: Annotated[str | None, option("ID", "Which one, if there are several.", "--episode")] = None,
    allow_code: AllowCode = False,
    execute: Execute = False,
    as_json: AsJson = False,
) -> None:
    """Print what an episode changed in its repository, for `git apply`."""
    from simlayer.runtime.patches import patch_of

    result = patch_of(world, episodes, episode, allow_code=allow_code, execute=execute)
    if as_json:
        print_json(result)
    else:
        sys.stdout.buffer.write(result.patch.encode())  # a patch keeps its bytes, whatever the locale
