"""What `explore` explores, as data that another process can start it from."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from secrets import token_hex
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from simlayer.core.environment import Environment
from simlayer.core.errors import InputError
from simlayer.core.records import Tool
from simlayer.domains import launching
from simlayer.domains.http.environment import RestApi
from simlayer.domains.mcp.environment import McpServer
from simlayer.domains.mcp.upstream import Upstream
from simlayer.domains.parts import LaunchOptions
from simlayer.runtime.fault_wrapper import with_faults
from simlayer.runtime.world import load

_loaded = lru_cache(maxsize=1)(lambda path, _run, **options: load(path, **options))


class Origin(Struct, frozen=True, kw_only=True):
    """A world; or else a domain's real environment; or else a server: a REST API if it has `routes`."""

    world: str | None = None
    allow_code: bool = False
    execute: bool = False
    domain: str = "mcp"
    launch: LaunchOptions | None = None
    command: Sequence[str] | None = None
    url: str | None = None
    routes: Sequence[Tool] = ()
    headers: Sequence[str] | None = None
    server: str | None = None
    timeout: float = 120.0
    faults: Any = None
    run: str = field(default_factory=token_hex)  # a process reads the world once for all episodes of a run

    @property
    def folders(self) -> list[str]:
        """Those on the server's command line, where it is often told where it may work."""
        return [str(Path(word).absolute()) for word in (self.command or ())[1:] if word and os.path.isdir(word)]  # noqa: PTH112

    def start(self, seed: int) -> Environment:
        started: Environment
        if self.world is not None:
            world = _loaded(self.world, self.run, allow_code=self.allow_code, execute=self.execute)
            started = world.start(seed=seed, faults=self.faults)
            return started
        if self.routes:
            started = RestApi(Upstream.from_options(None, self.url, self.headers), self.routes, self.timeout)
        elif self.launch is None:
            started = McpServer(Upstream.from_options(self.command, self.url, self.headers), self.server, self.timeout)
        else:
            started = launching.start(self.domain, replace(self.launch, seed=seed))
        try:
            return started if self.faults is None else with_faults(started, self.faults, seed=seed)
        except InputError:
            started.close()
            raise


def run_reset(command: str | None, variables: Mapping[str, str] | None = None) -> None:
    """Run the user's `--reset` command, if there is one, with these further environment variables."""
    env = {**os.environ, **(variables or {})}
    if command and (status := subprocess.run(command, shell=True, stdout=2, env=env, check=False).returncode):
        raise InputError(f"the --reset command exited with status {status}")
