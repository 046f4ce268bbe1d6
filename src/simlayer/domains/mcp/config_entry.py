"""One server's entry in a client's config, as the entry of a recorder that stands before that server."""

import re
import sys
from pathlib import Path

from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, JsonObject
from simlayer.domains.mcp.upstream import Upstream, url_secrets
from simlayer.wire.http_probe import ProbeResult, probe
from simlayer.wire.jsonrpc import fields

RECORD = ["-m", "simlayer", "record"]

_URL_FIELDS = ("httpUrl", "url", "serverUrl")
_TRANSPORT_FIELDS = ("type", "transport", "transportType")
_STREAMABLE = ("http", "streamable-http", "streamableHttp", "streamable_http")
_HEADER_FIELDS = ("headers", "http_headers", "env_http_headers", "bearer_token_env_var")
_OAUTH_FIELDS = ("oauth", "oauth_resource", "scopes", "auth", "authProviderType")
_HELPER_FIELDS = ("headersHelper", "http_headers_helper")
# These mean the same on stdio. Any other field may bear on the connection, which the client would no longer make.
_NEUTRAL_FIELDS = (
    *("env", "name", "description", "timeout", "disabled", "enabled", "source", "gallery", "version", "alwaysLoad"),
    *("trust", "includeTools", "excludeTools", "autoApprove", "alwaysAllow", "disabledTools", "tools"),
    *("required", "enabled_tools", "disabled_tools", "default_tools_approval_mode", "supports_parallel_tool_calls"),
    *("startup_timeout_sec", "startup_timeout_ms", "tool_timeout_sec"),
)
# Codex gives a stdio server only the variables that its entry names.
_NETWORK_VARIABLES = ("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy", "SSL_CERT_FILE")

_CREDENTIAL_HEADER = re.compile(r"auth|key|token|secret|cookie", re.IGNORECASE)
_VARIABLE = re.compile(r"\$[{\w]")  # which the client fills in


class Unwrappable(Exception):
    """The server might stop working behind a recorder. The message says why."""


def wrap_entry(entry: Json, recorder: list[str], *, codex: bool) -> JsonObject:
    """`recorder` is Python's arguments, up to the server. Raises `Unwrappable`, or `InputError` for a broken entry."""
    if not isinstance(entry, dict):
        raise InputError("must be an object")
    if entry.get("sandboxEnabled") or entry.get("environment_id", "local") != "local":
        raise Unwrappable("it runs in a sandbox or on another machine, where a recorder could not write")
    if "command" in entry:
        return _wrap_command(entry, recorder)
    if isinstance(url := next((entry[key] for key in _URL_FIELDS if key in entry), None), str):
        return _wrap_url(entry, url, recorder, codex)
    if entry:  # such as the settings of an editor's extension
        raise Unwrappable('it has neither a "command" nor a "url"')
    raise InputError('has neither a "command" nor a "url"')


def _wrap_command(entry: JsonObject, recorder: list[str]) -> JsonObject:
    command, arguments = entry["command"], entry.get("args") or []
    if not isinstance(command, str) or not isinstance(arguments, list):
        raise Unwrappable('its "command" is not text, or its "args" not a list')
    if arguments[:3] == RECORD or (Path(command).stem == "simlayer" and arguments[:1] == ["record"]):
        raise InputError("is recorded already; give the original config")
    if re.match(r"[^\s/\\]+\s", command) or re.search(r"\s-", command):  # some clients split it into words
        raise Unwrappable('its "command" holds arguments too; move them to "args"')
    return entry | {"command": sys.executable, "args": [*recorder, "--", command, *arguments]}


def _wrap_url(entry: JsonObject, url: str, recorder: list[str], codex: bool) -> JsonObject:
    # Codex ignores "headers", and expands no variables in its own.
    written = {name: str(value) for name, value in fields(entry, "http_headers" if codex else "headers").items()}
    from_variables = {name: f"env:{variable}?" for name, variable in fields(entry, "env_http_headers").items()}
    if variable := entry.get("bearer_token_env_var"):
        from_variables["Authorization"] = f"Bearer env:{variable}"
    literal = {name: value for name, value in written.items() if codex or not _VARIABLE.search(value)}
    _check_fields(entry, url)
    _check_server(entry, url, literal, [*written.keys() - literal.keys(), *from_variables], codex)

    # Values travel in the environment, where other users cannot read them, and where the client expands variables.
    environment, arguments = dict(fields(entry, "env")), [*recorder]
    for number, (name, value) in enumerate(written.items(), 1):
        environment[f"SIMLAYER_HEADER_{number}"] = value
        arguments += ["--header", f"{name}: env:SIMLAYER_HEADER_{number}?"]
    for name, value in from_variables.items():
        arguments += ["--header", f"{name}: {value}"]
    if url_secrets(url) or _VARIABLE.search(url):
        environment["SIMLAYER_URL"], url = url, "env:SIMLAYER_URL"
    wrapped = {key: value for key, value in entry.items() if key not in (*_URL_FIELDS, *_HEADER_FIELDS)}
    wrapped |= {key: "stdio" for key in _TRANSPORT_FIELDS if key in entry}
    wrapped |= {"command": sys.executable, "args": [*arguments, "--url", url]}
    if codex:
        named = [*fields(entry, "env_http_headers").values(), *([variable] if variable else [])]
        wrapped["env_vars"] = [*named, *_NETWORK_VARIABLES]
    return wrapped | {"env": environment} if environment else wrapped


def _check_fields(entry: JsonObject, url: str) -> None:
    declared = [entry[key] for key in _TRANSPORT_FIELDS if key in entry]
    if "sse" in declared or url.partition("?")[0].rstrip("/").endswith("/sse"):
        raise Unwrappable("it uses the old SSE transport")
    if other := [transport for transport in declared if transport not in _STREAMABLE]:
        raise Unwrappable(f"its transport {other[0]!r} is not streamable HTTP")
    if entry.get("disabled") is True or entry.get("enabled") is False:
        raise Unwrappable("it is disabled")
    for key in entry:
        if key in _OAUTH_FIELDS:
            raise Unwrappable(f'your client signs in to it with OAuth ("{key}")')
        if key in _HELPER_FIELDS:
            raise Unwrappable(f'your client gets its headers from "{key}"')
        if key not in (*_URL_FIELDS, *_TRANSPORT_FIELDS, *_HEADER_FIELDS, *_NEUTRAL_FIELDS):
            raise Unwrappable(f'its field "{key}" is not known, and may be needed to connect')


def _check_server(entry: JsonObject, url: str, literal: dict[str, str], withheld: list[str], codex: bool) -> None:
    """A client discovers OAuth and SSE from the server, so where the entry does not rule them out, the server is asked.

    Variables are never read for that: the config may be a stranger's, which no client has been told to trust yet.
    """
    names = [name.lower() for name in (*literal, *withheld)]
    is_streamable = codex or "httpUrl" in entry or any(key in entry for key in _TRANSPORT_FIELDS)
    has_credentials = any(map(_CREDENTIAL_HEADER.search, names))
    found = ProbeResult.NOTHING
    if not _VARIABLE.search(url):
        try:
            Upstream(url=url, headers=literal)
        except InputError as error:
            raise Unwrappable(str(error)) from None
        if is_streamable and "authorization" in names:
            return
        found = probe(url, literal)
    if found is ProbeResult.OTHER:
        raise Unwrappable("it does not answer as a streamable HTTP server; it may use the old SSE transport")
    if found is ProbeResult.REFUSAL and not any(map(_CREDENTIAL_HEADER.search, withheld)):
        raise Unwrappable("it asks for a sign-in, such as OAuth, that only your client can give")
    if found is ProbeResult.OAUTH and not has_credentials:
        raise Unwrappable("it offers OAuth, which its tools may need")
    if found is ProbeResult.NOTHING and not has_credentials:
        raise Unwrappable("it could not be asked whether it needs OAuth; is it running, and its address written out?")
