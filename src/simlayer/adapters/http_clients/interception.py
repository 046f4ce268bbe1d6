"""Which hosts are intercepted at the moment, and what becomes of a request to one."""

import sys
import time
from collections.abc import Iterable
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import Any, Final
from urllib.parse import urlsplit

from simlayer.adapters.failures import FailureWatch
from simlayer.core.environment import Environment
from simlayer.core.errors import InputError, SimlayerError, Unanswerable
from simlayer.core.http import Request, Response, Routes, credentials_of, to_action, to_step
from simlayer.core.http.messages import server_name
from simlayer.domains.http.answering import arespond, respond
from simlayer.runtime.simulation import Simulation
from simlayer.storage.episode_log import EpisodeLog

Address = tuple[str, int | None]  # a host in lower case, and a port; `None` for any

_DEFAULT_PORTS: Final = {"http": 80, "https": 443}


@lru_cache(maxsize=1024)
def address_of(url: str) -> Address:
    parts = urlsplit(url)
    return _host(parts.hostname or ""), parts.port or _DEFAULT_PORTS.get(parts.scheme)


def _host(name: str) -> str:
    name = name.strip("[]").rstrip(".").lower()
    return name if name.isascii() else name.encode("idna").decode()


def parse_hosts(hosts: str | Iterable[str]) -> list[Address]:
    """Each is a name, `name:port` or a URL. Raises `InputError`."""
    found = []
    for host in [hosts] if isinstance(hosts, str) else hosts:
        try:
            parts = urlsplit(host if "://" in host else f"//{host}")
            found.append((_host(parts.hostname or ""), parts.port))
        except (ValueError, TypeError):
            found.append(("", None))
        if not found[-1][0] or {"*", " "} & set(found[-1][0]):
            raise InputError(f"{host!r} is no host; give a name such as api.example.com, with a port or as a URL")
    if not found:
        raise InputError("name at least one host to intercept")
    return found


class Interception:
    """The hosts of one `with` block."""

    def __init__(self, addresses: list[Address]) -> None:
        self.addresses = addresses

    def covers(self, address: Address) -> bool:
        return address in self.addresses or (address[0], None) in self.addresses


class Recorder(Interception):
    def __init__(self, addresses: list[Address], log: EpisodeLog, episode: str | None, task: str | None) -> None:
        super().__init__(addresses)
        self._log, self._writer = log, log.episode(episode, "http", task=task)

    def write(self, request: Request, response: Response) -> None:
        self._log.remember(credentials_of(request))
        server = server_name(request.url) if len(self.addresses) > 1 else None
        self._writer.append([to_step(to_action(request, server=server), response, request.origin)])


class Simulator(Interception):
    def __init__(self, addresses: list[Address], environment: Environment) -> None:
        super().__init__(addresses)
        self._environment, self._routes = environment, Routes(environment.tools)
        self.watch = FailureWatch(environment)
        self._servers = {tool.get("server") for tool in environment.tools}
        self._last_reply = time.monotonic()
        if not self._routes:
            raise InputError("the simulation has no HTTP routes; learn its world from recorded requests or a spec")
        _guard_sockets()

    def respond(self, request: Request) -> Response:
        try:
            with self.watch:
                return respond(self._environment, request, self._routes, self._begin(request))
        finally:
            self._last_reply = time.monotonic()

    async def arespond(self, request: Request) -> Response:
        try:
            with self.watch:
                return await arespond(self._environment, request, self._routes, self._begin(request))
        finally:
            self._last_reply = time.monotonic()

    def _begin(self, request: Request) -> str | None:
        """Returns the request's server. A client that has waited, as `Retry-After` asks, is credited with it."""
        if isinstance(self._environment, Simulation):
            self._environment.idled(time.monotonic() - self._last_reply)
        return name if (name := server_name(request.url)) in self._servers else None


ACTIVE: Final[list[Recorder | Simulator]] = []  # in the whole process
ENTERED: Final[ContextVar[tuple[Recorder | Simulator, ...]]] = ContextVar("entered", default=())  # innermost first


def find(address: Address) -> Recorder | Simulator | None:
    """The one that this thread or task entered, or else the only one: a new thread inherits no context."""
    if own := next((each for each in ENTERED.get() if each in ACTIVE and each.covers(address)), None):
        return own
    if len(others := [each for each in ACTIVE if each.covers(address)]) > 1:
        raise SimlayerError(
            f"{address[0]} is intercepted {len(others)} times at once, and this thread belongs to none of them; "
            "run it with contextvars.copy_context().run"
        )
    return others[0] if others else None


@cache
def _guard_sockets() -> None:
    """An audit hook cannot be removed, so there is one for the life of the process."""
    sys.addaudithook(_refuse_real_connection)


def _refuse_real_connection(event: str, arguments: tuple[Any, ...]) -> None:
    """Stops a client that is not intercepted, such as `urllib` or `aiohttp`, from reaching a simulated host."""
    if not ACTIVE or event not in ("socket.getaddrinfo", "socket.connect", "urllib.Request", "http.client.send"):
        return
    if event == "urllib.Request":  # through a proxy it names the host to no socket
        address = address_of(arguments[0])
    elif event == "http.client.send":  # its connection may have been opened earlier
        address = _host(arguments[0].host), arguments[0].port
    elif isinstance(target := arguments if event == "socket.getaddrinfo" else arguments[1], tuple) and target[0]:
        host = target[0].decode("latin-1") if isinstance(target[0], bytes) else str(target[0])
        address = _host(host), int(target[1]) if str(target[1]).isdecimal() else None
    else:
        return
    if isinstance(found := find(address), Simulator):
        with found.watch:
            raise Unanswerable(
                f"{address[0]} is simulated, but only for httpx, requests and urllib3; "
                "for any other client, run `simlayer serve --rest` and change its base URL"
            )
