"""The options with which `record`, `shadow`, `explore` and `check` reach a real MCP server, or start an environment."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from simlayer.core.errors import InputError

if TYPE_CHECKING:
    from simlayer.domains.parts import LaunchOptions
    from simlayer.exploration.origin import Origin
    from simlayer.wire.http_guard import ListenOptions

EpisodesOutput = Annotated[Path, typer.Option("-o", "--output", metavar="EPISODES", help="The file to append to.")]
Command = Annotated[
    list[str] | None,
    typer.Argument(metavar="[-- CMD...]", help="The real server's command; for --domain os or android, what to open."),
]
Url = Annotated[
    str | None,
    typer.Option("--url", metavar="URL", help="The real server's address; for --domain web, the first page."),
]
Headers = Annotated[
    list[str] | None,
    typer.Option("--header", metavar="'NAME: VALUE'", help="Sent to --url. ${VAR} is read from the environment."),
]
EpisodeId = Annotated[
    str | None,
    typer.Option("--episode", metavar="ID", envvar="SIMLAYER_EPISODE", help="Add to this episode, not a new one."),
]
ServerName = Annotated[str | None, typer.Option("--server", metavar="NAME", help="This server's name among several.")]
Port = Annotated[
    int | None,
    typer.Option("--port", metavar="N", help="With --url or --domain: take clients on HTTP at /mcp, not on stdio."),
]
NoRedact = Annotated[
    bool, typer.Option("--no-redact", help="Do not look for secrets; hide only the server's credentials and --redact.")
]
Domain = Annotated[
    str | None,
    typer.Option(
        "--domain", metavar="NAME", help="Start a real terminal, swe, web, android, os or plug-in environment."
    ),
]
Directory = Annotated[
    Path | None, typer.Option("--dir", metavar="FOLDER", help="terminal, swe, os: work on a copy of this folder.")
]
State = Annotated[Path | None, typer.Option("--state", metavar="FILE", help="terminal, swe: start from this state.")]
Device = Annotated[
    str | None, typer.Option("--device", metavar="SERIAL", help="android: the device, if adb has several.")
]
NoSandbox = Annotated[
    bool, typer.Option("--no-sandbox", help="Run the shell, program or browser with your own rights.")
]
Episodes = Annotated[int, typer.Option(min=1, metavar="N", help="The environment starts afresh for each.")]
Steps = Annotated[int, typer.Option(min=1, metavar="N", help="Calls in each episode.")]
Allow = Annotated[
    list[str] | None, typer.Option(metavar="TOOL", help="Also call these, which may write. Patterns work: '*'.")
]
Skip = Annotated[list[str] | None, typer.Option(metavar="TOOL", help="Never call these.")]
Values = Annotated[
    list[str] | None, typer.Option("--value", metavar="NAME=VALUE", help="Give this argument only such values.")
]
Reset = Annotated[str | None, typer.Option(metavar="CMD", help="A shell command to run before each episode.")]
Timeout = Annotated[float, typer.Option(min=0.001, metavar="SECONDS", help="How long a call may take.")]


def domain_named(name: str | None) -> str:
    from simlayer.core.records import checked_domain

    return checked_domain(name or "mcp")


def domain_to_shadow(folder: Path, command: Sequence[str] | None, url: str | None) -> tuple[str, bool]:
    """The world's domain, and whether the command or URL is an MCP server's.

    They are a page or a program only for a world that has all of the tools of that domain's own environment.
    """
    from simlayer.domains import domain
    from simlayer.world.folder import read_spec

    try:
        spec = read_spec(folder)[0]
    except InputError:
        if not (command or url):
            raise
        return "mcp", True  # a broken world must not stop a server's traffic; the shadow reports it
    opens = _is_program(spec.domain, command) if command else spec.domain == "web"
    if not opens or (engine := domain(spec.domain).engine) is None:
        return spec.domain, bool(command or url)
    own, listed = ({tool["name"] for tool in tools} for tools in (engine.tools, spec.tools or engine.tools))
    return spec.domain, bool(command or url) and not own <= listed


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
) -> "LaunchOptions | None":
    """`None` if the options name an MCP server. A command does, unless it is the program or the app to open."""
    from simlayer import domains

    if not domains.domain(domain).overrides("launch") or (command and not _is_program(domain, command)):
        if directory or state or device or no_sandbox:
            raise InputError("--dir, --state, --device and --no-sandbox are for a --domain, in place of an MCP server")
        return None
    from simlayer.domains.parts import LaunchOptions
    from simlayer.world.folder import read_state

    return LaunchOptions(
        directory=directory,
        state=None if state is None else read_state(state),
        url=url,
        command=tuple(command or ()),
        device=device,
        sandbox=not no_sandbox,
        seed=seed,
        timeout=timeout,
    )


def origin_of(
    domain: str | None,
    command: Sequence[str] | None,
    url: str | None,
    headers: Sequence[str] | None,
    directory: Path | None,
    state: Path | None,
    device: str | None,
    no_sandbox: bool,
    server: str | None,
    seed: int,
    timeout: float,
) -> "Origin":
    """The real environment that these options name, to be explored."""
    from simlayer.exploration.origin import Origin

    kind = domain_named(domain)
    launch = launch_of(kind, command, url, directory, state, device, no_sandbox, seed, timeout)
    if launch is not None:
        refuse_server_options(kind, header=headers, server=server)
    elif kind != "mcp":
        raise InputError(f"the explorer starts no {kind} environment from these options; for a server, drop --domain")
    return Origin(domain=kind, launch=launch, command=command, url=url, headers=headers, server=server, timeout=timeout)


def _is_program(domain: str, command: Sequence[str]) -> bool:
    """An app is one word in the form of a package's name, which `npx SERVER` and `./server` are not."""
    return domain == "os" or (domain == "android" and re.fullmatch(r"\w[\w.]*", " ".join(command)) is not None)


def refuse_server_options(domain: str, **given: object) -> None:
    for name, value in given.items():
        if value:
            raise InputError(f"--{name} is for an MCP server, and --domain {domain} starts an environment of its own")


def listen_of(port: int | None, host: str, allowed: Sequence[str] | None) -> "ListenOptions | None":
    from simlayer.wire.http_guard import ListenOptions

    return None if port is None else ListenOptions(port=port, host=host, allowed_hosts=tuple(allowed or ()))
