"""An MCP client's config, rewritten so that a recorder stands before each of its servers."""

import json
import logging
import re
import secrets
import sys
from collections.abc import Sequence
from pathlib import Path

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.files import PathLike, json_error, read_text, refuse_overwrite, replacing
from simlayer.core.jsontext import Json, JsonObject
from simlayer.wire.jsonrpc import fields

log = logging.getLogger(__name__)

# Where clients keep their servers: most, VS Code, and Zed.
_SECTIONS = ("mcpServers", "servers", "context_servers")
_URL_KEYS = ("httpUrl", "url", "serverUrl")
_RECORD = ["-m", "simlayer", "record"]

# Editors allow comments and trailing commas. Strings are matched first, so that nothing inside one is touched.
_STRING = r'("(?:[^"\\\n]|\\.)*")'
_COMMENT = re.compile(_STRING + r"|//[^\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMA = re.compile(_STRING + r"|,(?=\s*[}\]])")


def wrap_config(
    path: PathLike, output: PathLike, *, episode: str | None = None, options: Sequence[str] = ()
) -> JsonObject:
    """The config at `path`, with every server recorded into one episode of `output`. `options` go to each recorder."""
    config = _read(path)
    sections = [name for name in _SECTIONS if isinstance(config, dict) and fields(config, name)]
    if not sections:
        raise InputError(f'{path}:1: no servers found; expected an object of them under "mcpServers" or "servers"')
    shared = ["--episode", episode] if episode else ["--group", secrets.token_hex(4)]
    # A client starts its servers from any folder and with its own PATH, so both paths are absolute.
    common = [*_RECORD, "-o", str(Path(output).absolute()), *shared, *options]
    for section in sections:
        names = [name.replace("/", "-") for name in config[section]]
        for (name, entry), server in zip(config[section].items(), names, strict=True):
            try:
                if not server or names.count(server) > 1:
                    raise InputError("needs another name: a world reads a slash in it as a dash")
                config[section][name] = _wrapped(name, entry, [*common, "--server", server])
            except InputError as error:
                raise InputError(f"{path}:{_line_of(name, path)}: the server {name!r} {error}") from None
    wrapped: JsonObject = config
    return wrapped


def write_config(config: JsonObject, path: PathLike, *, force: bool = False) -> None:
    refuse_overwrite(path, force)
    with replacing(path) as file:
        if sys.platform != "win32" and Path(file.name).is_file():
            Path(file.name).chmod(0o600)  # it holds the same credentials as the original
        file.write(json.dumps(config, indent=2).encode() + b"\n")


def _wrapped(name: str, entry: Json, recorder: list[str]) -> JsonObject:
    if not isinstance(entry, dict):
        raise InputError("must be an object")
    if "command" in entry:
        command, arguments = entry["command"], entry.get("args") or []
        if not isinstance(command, str) or not isinstance(arguments, list):
            raise InputError('needs text as its "command" and a list as its "args"')
        if arguments[:3] == _RECORD or (Path(command).stem == "simlayer" and arguments[:1] == ["record"]):
            raise InputError("is recorded already; give the original config")
        return entry | {"command": sys.executable, "args": [*recorder, "--", command, *arguments]}
    url = next((entry[key] for key in _URL_KEYS if key in entry), None)
    if not isinstance(url, str):
        raise InputError('has neither a "command" nor a "url"')
    if "sse" in (entry.get("type"), entry.get("transport")) or "oauth" in entry:
        log.warning("the server %r is left unrecorded: it uses the old SSE transport, or signs in with OAuth", name)
        return entry
    # Headers travel in the environment, where other users cannot read them, and where the client expands variables.
    environment = dict(fields(entry, "env"))
    for number, (header, value) in enumerate(fields(entry, "headers").items(), 1):
        environment[f"SIMLAYER_HEADER_{number}"] = value
        recorder = [*recorder, "--header", f"{header}: env:SIMLAYER_HEADER_{number}"]
    kept = {key: value for key, value in entry.items() if key not in (*_URL_KEYS, "headers")}
    kept |= {key: "stdio" for key in ("type", "transport") if key in entry}
    kept |= {"command": sys.executable, "args": [*recorder, "--url", url]}
    return kept | {"env": environment} if environment else kept


def _read(path: PathLike) -> Json:
    text = read_text(path)
    for pattern in (_COMMENT, _TRAILING_COMMA):
        text = pattern.sub(lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), text)
    try:
        return jsontext.loads(text)
    except ValueError as error:
        raise json_error(error, path) from None


def _line_of(name: str, path: PathLike) -> int:
    text = read_text(path)
    found = re.search(re.escape(json.dumps(name, ensure_ascii=False)) + r"\s*:", text)
    return text.count("\n", 0, found.start() if found else 0) + 1
