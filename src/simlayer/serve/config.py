"""The `mcpServers` config with which a client uses a world in place of the real servers."""

import sys
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote, urlencode

import msgspec

from simlayer.core.jsontext import JsonObject
from simlayer.runtime.world import World
from simlayer.serve.surface import server_names
from simlayer.serve.world_options import WorldOptions
from simlayer.storage.episode_log import new_episode_id

ROUTE = "/mcp"


def stdio_config(
    world: World,
    world_options: WorldOptions,
    *,
    log: str | None = None,
    episode: str | None = None,
    redact: Sequence[str] = (),
) -> JsonObject:
    """An entry for each server. The paths are absolute, since clients start servers anywhere and with a bare PATH."""
    flags = []
    for name, value in (msgspec.structs.asdict(world_options) | {"log": log, "episode": episode}).items():
        if name != "world" and value:
            flags += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
    flags += [f"--redact={pattern}" for pattern in redact]
    servers = _entries(world)
    # Python itself is the command: entries find each other by their parent, which a launcher such as uvx would hide.
    return {
        "mcpServers": {
            server or Path(world_options.world).name: {
                "command": sys.executable,
                "args": ["-m", "simlayer", "serve", world_options.world, *_choice(server, servers), *flags],
            }
            for server in servers
        }
    }


def http_config(
    world: World, name: str, url: str, *, token: str | None = None, episode: str | None = None
) -> JsonObject:
    """`name` is for a world whose server has none. Several entries get an episode's name, which ties them together."""
    servers = _entries(world)
    episode = episode or (new_episode_id() if len(servers) > 1 else None)
    query = f"?{urlencode({'episode': episode})}" if episode else ""
    headers = {"headers": {"Authorization": f"Bearer {token}"}} if token else {}
    return {
        "mcpServers": {
            server or name: {"type": "http", "url": f"{url}{route(server)}{query}", **headers} for server in servers
        }
    }


def route(server: str | None) -> str:
    return f"{ROUTE}/{quote(server, safe='')}" if server else ROUTE


def _entries(world: World) -> Sequence[str | None]:
    names = server_names(world)
    return [None] if None in names else names


def _choice(server: str | None, servers: Sequence[str | None]) -> list[str]:
    return ["--server", server] if server and len(servers) > 1 else []
