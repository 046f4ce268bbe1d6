"""The options with which `record`, `shadow`, `explore` and `check` reach a real MCP server, or start an environment."""

import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from simlayer.cli.options import AllowHosts, Host, Redact, RedactEnv, Seed, option
from simlayer.core.errors import InputError

if TYPE_CHECKING:
    from simlayer.core.records import Tool
    from simlayer.domains.parts import LaunchOptions
    from simlayer.exploration.origin import Origin
    from simlayer.faults.live import RealFaults
    from simlayer.fidelity.shadow.observer import Shadow
    from simlayer.storage.episode_log import RecordOptions
    from simlayer.wire.http_guard import ListenOptions

EpisodesOutput = Annotated[Path, option("EPISODES", "The file to append to.", "-o", "--output")]
Timeout = Annotated[float, option("SECONDS", "How long a call may take.", min=0.001)]


@dataclass
class RealOptions:
    """Which real MCP server or REST API to reach, or which domain's environment to start."""

    command: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[-- CMD...]", help="The real server's command; for --domain os or android, what to open."
        ),
    ] = None
    url: Annotated[
        str | None, option("URL", "The real server's address; for --domain web, the first page.", "--url")
    ] = None
    rest: Annotated[str | None, option("URL", "The base URL of a real REST API.")] = None
    headers: Annotated[
        list[str] | None,
        option("'NAME: VALUE'", "Sent to the server. ${VAR} is read from the environment.", "--header"),
    ] = None
    server: Annotated[str | None, option("NAME", "This server's name among several.")] = None
    domain: Annotated[
        str | None, option("NAME", "Start a real terminal, swe, web, android, os or plug-in environment.")
    ] = None
    directory: Annotated[
        Path | None, option("FOLDER", "terminal, swe, os: work on a copy of this folder.", "--dir")
    ] = None
    state: Annotated[Path | None, option("FILE", "terminal, swe: start from this state.")] = None
    device: Annotated[str | None, option("SERIAL", "android: the device, if adb has several.")] = None
    no_sandbox: Annotated[
        bool, typer.Option("--no-sandbox", help="Run the shell, program or browser with your own rights.")
    ] = False

    def launch(self, domain: str, seed: int = 0, timeout: float = 120.0) -> "LaunchOptions | None":
        """`None` if the options name an MCP server. A command does, unless it is the program or the app to open."""
        from simlayer import domains

        if self.rest and (self.command or self.url or self.domain not in (None, "http")):
            raise InputError("--rest names the API itself; leave out the command, --url and --domain")
        if not domains.domain(domain).overrides("launch") or (self.command and not _is_program(domain, self.command)):
            if self.directory or self.state or self.device or self.no_sandbox:
                raise InputError(
                    "--dir, --state, --device and --no-sandbox are for a --domain, in place of an MCP server"
                )
            return None
        refuse_server_options(domain, header=self.headers, server=self.server)

        from simlayer.domains.parts import LaunchOptions
        from simlayer.world.folder import read_state

        return LaunchOptions(
            directory=self.directory,
            state=None if self.state is None else read_state(self.state),
            url=self.url,
            command=tuple(self.command or ()),
            device=self.device,
            sandbox=not self.no_sandbox,
            seed=seed,
            timeout=timeout,
        )

    def origin(self, domain: str, seed: int, timeout: float, tools: Sequence["Tool"] = ()) -> "Origin":
        """The real environment that these options name, to be explored. A REST API's routes come from `tools`."""
        from simlayer.core.http import is_route
        from simlayer.exploration.origin import Origin

        routes = [tool for tool in tools if self.rest and is_route(tool["name"])]
        if self.rest and not routes:
            raise InputError("--rest needs a world with routes to call; for other tools, name their MCP server")
        if (launch := self.launch(domain, seed, timeout)) is None and domain != "mcp" and not routes:
            raise InputError(
                f"the explorer starts no {domain} environment from these options; for a server, drop --domain"
            )
        return Origin(
            domain=domain,
            launch=launch,
            command=self.command,
            url=self.rest or self.url,
            routes=routes,
            headers=self.headers,
            server=self.server,
            timeout=timeout,
        )


@dataclass
class ExploringOptions:
    """Which calls the explorer makes."""

    episodes: Annotated[int, option("N", "The environment starts afresh for each.", min=1)] = 1
    steps: Annotated[int, option("N", "Calls in each episode.", min=1)] = 100
    seed: Seed = 0
    allow: Annotated[list[str] | None, option("TOOL", "Also call these, which may write. Patterns work: '*'.")] = None
    skip: Annotated[list[str] | None, option("TOOL", "Never call these.")] = None
    values: Annotated[list[str] | None, option("NAME=VALUE", "Give this argument only such values.", "--value")] = None
    reset: Annotated[str | None, option("CMD", "A shell command to run before each episode.")] = None
    redact: Redact = None

    def given(self) -> dict[str, Any]:
        """Those that have a value, as arguments of `collect` or `Probing`."""
        return {name: value for name, value in asdict(self).items() if value is not None}


@dataclass
class RecordingOptions:
    """Where a recorder takes its clients, and how it writes their calls."""

    output: EpisodesOutput
    episode: Annotated[
        str | None, option("ID", "Add to this episode, not a new one.", "--episode", envvar="SIMLAYER_EPISODE")
    ] = None
    group: Annotated[str | None, option("NAME", "Recorders of one group share an episode for each run.")] = None
    port: Annotated[int | None, option("N", "Take clients on HTTP, not on stdio; MCP is at /mcp.")] = None
    host: Host = "127.0.0.1"
    allow_hosts: AllowHosts = None
    redact: Redact = None
    redact_env: RedactEnv = None
    no_redact: Annotated[
        bool,
        typer.Option("--no-redact", help="Do not look for secrets; hide only the server's credentials and --redact."),
    ] = False

    def recorder(
        self,
        real: RealOptions,
        domain: str,
        launch: "LaunchOptions | None",
        task: str | None = None,
        faults: "RealFaults | None" = None,
    ) -> "Callable[[Shadow | None], None]":
        """Checks the options, and returns the function that records until the end or a signal, for a shadow if given.

        It records the environment that `launch` starts, or else the MCP server.
        """
        from simlayer.storage.episode_log import RecordOptions

        capture = RecordOptions(
            self.output, self.redact or (), self.redact_env or (), not self.no_redact, self.episode, task
        )
        listen = None
        if self.port is not None:
            from simlayer.wire.http_guard import ListenOptions  # slow to import, and most clients are on stdio

            listen = ListenOptions(port=self.port, host=self.host, allowed_hosts=tuple(self.allow_hosts or ()))
        if real.rest is not None:
            return self._rest_recorder(real, capture, listen, faults)
        if launch is not None:
            from simlayer.serve.real import serve_real

            refuse_server_options(domain, group=self.group)
            return lambda shadow: serve_real(domain, launch, capture, listen, faults=faults, observer=shadow)

        from simlayer.domains.mcp.proxy import run_proxy
        from simlayer.domains.mcp.upstream import Upstream

        upstream = Upstream.from_options(real.command, real.url, real.headers)
        return lambda shadow: run_proxy(
            upstream,
            capture,
            listen,
            domain=domain,
            group=self.group,
            server=real.server,
            observer=shadow,
            faults=faults,
        )

    def _rest_recorder(
        self, real: RealOptions, capture: "RecordOptions", listen: "ListenOptions | None", faults: "RealFaults | None"
    ) -> "Callable[[Shadow | None], None]":
        from simlayer.domains.http.proxy import run_rest_proxy
        from simlayer.domains.mcp.upstream import Upstream

        if listen is None:
            raise InputError("--rest needs --port, at which clients reach the API; 0 takes a free one")
        if self.group:
            raise InputError("--group is for MCP servers; to share an episode with a REST API, give each --episode")
        upstream = Upstream.from_options(None, real.rest, real.headers)
        return lambda shadow: run_rest_proxy(
            upstream, capture, listen, server=real.server, observer=shadow, faults=faults
        )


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


def _is_program(domain: str, command: Sequence[str]) -> bool:
    """An app is one word in the form of a package's name, which `npx SERVER` and `./server` are not."""
    return domain == "os" or (domain == "android" and re.fullmatch(r"\w[\w.]*", " ".join(command)) is not None)


def refuse_server_options(domain: str, **given: object) -> None:
    for name, value in given.items():
        if value:
            raise InputError(f"--{name} is for an MCP server, and --domain {domain} starts an environment of its own")
