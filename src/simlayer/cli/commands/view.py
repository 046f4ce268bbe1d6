from pathlib import Path
from typing import Annotated

import typer

from simlayer.cli.commands import app
from simlayer.cli.options import AllowCode, AllowHosts, Host, option


@app.command()
def view(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Episodes, worlds and results, or folders that hold them.")
    ],
    port: Annotated[int, option("N", "By default, one that is free.", "--port")] = 0,
    host: Host = "127.0.0.1",
    allow_hosts: AllowHosts = None,
    allow_code: AllowCode = False,
) -> None:
    """Browse episodes, worlds and results."""
    from simlayer.viewer.app import view as show
    from simlayer.wire.http_guard import ListenOptions

    listen = ListenOptions(port=port, host=host, allowed_hosts=tuple(allow_hosts or ()), for_browsers=True)
    show(paths, listen, lambda url: print(f"Open {url}/ in a browser. Ctrl-C stops it.", flush=True), allow_code)
