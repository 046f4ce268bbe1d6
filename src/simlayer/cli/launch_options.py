"""The options with which `record`, `shadow` and `explore` start the real environment of a domain."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from simlayer.core.errors import InputError

if TYPE_CHECKING:
    from simlayer.core.records import DomainName
    from simlayer.domains.parts import Launch
    from simlayer.wire.http_guard import Listen

Domain = Annotated[
    str | None,
    typer.Option("--domain", metavar="NAME", help="Start a real terminal, swe, web, android or os environment."),
]
Directory = Annotated[
    Path | None, typer.Option("--dir", metavar="FOLDER", help="terminal, swe: work on a copy of this folder.")
]
State = Annotated[Path | None, typer.Option("--state", metavar="FILE", help="terminal, swe: start from this state.")]
Device = Annotated[
    str | None, typer.Option("--device", metavar="SERIAL", help="android: the device, if adb has several.")
]
NoSandbox = Annotated[
    bool, typer.Option("--no-sandbox", help="terminal, swe: run commands with your own rights, without bubblewrap.")
]


def domain_named(name: str | None) -> "DomainName":
    from simlayer.core.records import checked_domain

    return checked_domain(name or "mcp")


def domain_of_world(folder: Path) -> str:
    from simlayer.world.folder import read_folder

    return read_folder(folder)[0].spec.domain


def launch_of(
    domain: str,
    command: Sequence[str] | None,
    url: str | None,
    directory: Path | None,
    state: Path | None,
    device: str | None,
    no_sandbox: bool,
    seed: int = 0,
    timeout: float = 120.0,
) -> "Launch | None":
    """`None` if the options name an MCP server. A command does, except for `os`, where it is the program to run."""
    if domain in ("mcp", "search") or (command and domain != "os"):
        if directory or state or device or no_sandbox:
            raise InputError("--dir, --state, --device and --no-sandbox are for a --domain, in place of an MCP server")
        return None
    from simlayer.domains.parts import Launch
    from simlayer.world.folder import read_state

    return Launch(
        directory=directory,
        state=None if state is None else read_state(state),
        url=url,
        command=tuple(command or ()),
        device=device,
        sandbox=not no_sandbox,
        seed=seed,
        timeout=timeout,
    )


def refuse_server_options(domain: str, **given: object) -> None:
    for name, value in given.items():
        if value:
            raise InputError(f"--{name} is for an MCP server, and --domain {domain} starts an environment of its own")


def listen_of(port: int | None, host: str, allowed: Sequence[str] | None) -> "Listen | None":
    from simlayer.wire.http_guard import Listen

    return None if port is None else Listen(port=port, host=host, allowed_hosts=tuple(allowed or ()))
