"""An MCP client's config, rewritten so that a recorder stands before each server that will still work behind one."""

import json
import re
import secrets
import tomllib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, JsonObject
from simlayer.domains.mcp.config_entry import RECORD, Unwrappable, wrap_entry
from simlayer.storage.files import PathLike, json_error, read_text, refuse_overwrite, replacing
from simlayer.wire.jsonrpc import fields

# Where clients keep their servers: most, VS Code, Zed, and Codex.
_SECTIONS = ("mcpServers", "servers", "context_servers", "mcp_servers")
_PROBES_AT_ONCE = 16

# Editors allow comments and trailing commas. Strings are matched first, so that nothing inside one is touched.
_STRING = r'("(?:[^"\\\n]|\\.)*")'
_COMMENT = re.compile(_STRING + r"|//[^\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMA = re.compile(_STRING + r"|,(?=\s*[}\]])")


@dataclass
class WrappedConfig:
    source: Path
    text: str  # in the source's format
    recorded: list[str]
    unrecorded: list[tuple[str, str]]  # each server that was left as it is, and why
    drops_comments: bool

    def write(self, path: PathLike, *, force: bool = False) -> None:
        refuse_overwrite(path, force)
        if self.drops_comments and Path(path).resolve() == self.source.resolve():
            raise InputError(f"{path}: writing over it would lose its comments; choose another path")
        with replacing(path, mode=0o600) as file:  # it holds the same credentials as the original
            file.write(self.text.encode())


def wrap_config(
    path: PathLike, output: PathLike, *, episode: str | None = None, options: Sequence[str] = ()
) -> WrappedConfig:
    """The config at `path`, with its servers recorded into one episode of `output`. `options` go to each recorder."""
    text, is_toml = read_text(path), Path(path).suffix == ".toml"
    config = _parse_toml(text, path) if is_toml else _parse_json(text, path)
    servers = [(section, name) for section in _sections(config) for name in section]
    if not servers:
        expected = "tables named [mcp_servers.NAME]" if is_toml else 'an object of them under "mcpServers" or "servers"'
        raise InputError(f"{path}:1: no servers found; expected {expected}")
    shared = ["--episode", episode] if episode else ["--group", secrets.token_hex(4)]
    # A client starts its servers from any folder and with its own PATH, so both paths are absolute.
    common = [*RECORD, "-o", str(Path(output).absolute()), *shared, *options]

    def wrap(section: JsonObject, name: str) -> JsonObject | Unwrappable:
        entry, server = section[name], name.replace("/", "-")
        try:
            if not server or [other.replace("/", "-") for other in section].count(server) > 1:
                raise InputError("needs another name: a world reads a slash in it as a dash")
            return wrap_entry(entry, [*common, "--server", server], codex=is_toml)
        except Unwrappable as reason:
            return reason
        except InputError as error:
            raise InputError(f"{path}:{_line_of(name, text)}: the server {name!r} {error}") from None

    with ThreadPoolExecutor(_PROBES_AT_ONCE) as threads:
        outcomes = list(threads.map(lambda server: wrap(*server), servers))
    recorded, unrecorded = [], []
    for (section, name), outcome in zip(servers, outcomes, strict=True):
        if isinstance(outcome, Unwrappable):
            unrecorded.append((name, str(outcome)))
        else:
            recorded.append(name)
            section[name] = outcome
    if is_toml:
        edited = _edit_toml(text, config)
        rewritten, drops_comments = edited or tomlkit.dumps(config), edited is None and "#" in text
    else:
        rewritten, drops_comments = json.dumps(config, indent=2) + "\n", _blank_out(_COMMENT, text) != text
    return WrappedConfig(Path(path), rewritten, recorded, unrecorded, drops_comments)


def _sections(config: Json) -> Iterator[JsonObject]:
    """At the top, under "mcp" in VS Code's settings, and for each project in Claude Code's `~/.claude.json`."""
    if isinstance(config, dict):
        for scope in (config, config.get("mcp"), *fields(config, "projects").values()):
            if isinstance(scope, dict):
                yield from (fields(scope, name) for name in _SECTIONS)


def _edit_toml(text: str, config: JsonObject) -> str | None:
    """`text` with the servers of `config`, and its comments and layout. `None` if tomlkit cannot make that edit."""
    document: Any = tomlkit.parse(text)
    with suppress(LookupError, ValueError, tomlkit.exceptions.TOMLKitError):
        for name, before in tomllib.loads(text)["mcp_servers"].items():
            after = config["mcp_servers"][name]
            # A table whose parts are spread over the file has to be looked up again after each change.
            for key in [key for key in after if after[key] != before.get(key)]:
                value = after[key]
                if isinstance(value, dict):
                    (value := tomlkit.inline_table()).update(after[key])
                document["mcp_servers"][name][key] = value
            for key in [key for key in before if key not in after]:
                del document["mcp_servers"][name][key]
        if tomllib.loads(edited := tomlkit.dumps(document)) == config:
            return edited
    return None


def _parse_toml(text: str, path: PathLike) -> Json:
    try:
        return tomlkit.parse(text).unwrap()
    except tomlkit.exceptions.TOMLKitError as error:
        raise InputError(f"{path}:{getattr(error, 'line', 1)}: not valid TOML: {error}") from None


def _parse_json(text: str, path: PathLike) -> Json:
    try:
        return jsontext.loads(_blank_out(_TRAILING_COMMA, _blank_out(_COMMENT, text)))
    except ValueError as error:
        raise json_error(error, path) from None


def _blank_out(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), text)


def _line_of(name: str, text: str) -> int:
    found = re.search(rf"{re.escape(json.dumps(name, ensure_ascii=False))}\s*:|mcp_servers\.\W?{re.escape(name)}", text)
    return text.count("\n", 0, found.start() if found else 0) + 1
