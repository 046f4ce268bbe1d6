"""Where the real server is, and the credentials that it is given."""

import base64
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from simlayer.core.errors import InputError
from simlayer.core.redaction import secret_headers, secret_variables, secrets_within
from simlayer.storage.files import PathLike
from simlayer.wire.link import Link
from simlayer.workers.piped_process import PipedProcess

_HEADER = re.compile(r"([!#$%&'*+.^_`|~\w-]+):\s*(.*)", re.ASCII | re.DOTALL)
# Clients expand `${NAME}` in a config themselves, into our command line. They leave `env:NAME` alone.
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)\}|(?<!\S)env:(\w+)$")
_OPTIONAL = re.compile(r"env:(\w+)\?")
_RANDOM = re.compile(r"(?=[A-Za-z]*[0-9])(?=[0-9]*[A-Za-z])[A-Za-z0-9]{20,}")


@dataclass(frozen=True, repr=False)
class Upstream:
    """A real server's command or URL. Raises `InputError` if it is not usable."""

    command: Sequence[str] = ()
    url: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    cwd: PathLike | None = None
    expanded: Sequence[str] = ()  # what the headers took from the environment: a key, if it is one long word

    def __post_init__(self) -> None:
        if bool(self.command) == bool(self.url):
            raise InputError("name one server: its command after `--`, or its address with --url")
        if self.headers and not self.url:
            raise InputError("headers are for an HTTP server; give its address with --url")
        for name, value in self.headers.items():
            if not (value.isascii() and value.isprintable()):
                raise InputError(f"the value of the header {name} must be one line of ASCII")
        if self.url:
            try:
                parts = urlsplit(self.url)
                valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
            except ValueError:
                valid = False
            if not valid:
                raise InputError("the server's address must look like https://example.com/mcp")

    @classmethod
    def from_options(cls, command: Sequence[str] | None, url: str | None, headers: Iterable[str] | None) -> "Upstream":
        """From the command line. A header is `Name: value`, where `${NAME}` or `env:NAME` is a variable's value.

        A header whose value is `env:NAME?` is left out if that variable is empty. `url` may be `env:NAME` too.
        """
        expanded: list[str] = []

        def expand(match: re.Match[str]) -> str:
            if not (value := os.environ.get(name := match[1] or match[2], "").strip()):
                raise InputError(f"a header needs the environment variable {name}, which is not set")
            expanded.append(value)
            return value

        parsed: dict[str, str] = {}
        for header in headers or ():
            if not (match := _HEADER.fullmatch(header)):
                raise InputError("a header must look like 'Authorization: Bearer ${TOKEN}'")
            name, value = match.groups()
            if optional := _OPTIONAL.fullmatch(value):
                if not os.environ.get(optional[1], "").strip():
                    continue
                value = value.removesuffix("?")
            parsed = {other: text for other, text in parsed.items() if other.lower() != name.lower()}
            parsed[name] = _VARIABLE.sub(expand, value).strip()
        if url and url.startswith("env:") and not (url := os.environ.get(name := url.removeprefix("env:"))):
            raise InputError(f"--url needs the environment variable {name}, which is not set")
        return cls(command or (), url, parsed, expanded=expanded)

    def open(self) -> Link:
        if self.url:
            from simlayer.wire.http_link import HttpLink  # slow to import, and most servers are commands

            return HttpLink(self.url, self.headers)
        return PipedProcess(self.command, "the server", env=self.env, cwd=self.cwd)

    def secrets(self) -> list[str]:
        """The credentials in the environment, the headers, the address and the command's options."""
        options = dict(zip(self.command, self.command[1:], strict=False))
        options |= dict(word.split("=", 1) for word in self.command if "=" in word)
        named = {name.strip("-").replace("-", "_"): value for name, value in options.items()}
        # A bridge to an HTTP server has the address and the headers among its options.
        headers = [(match[1], match[2]) for word in self.command if (match := _HEADER.fullmatch(word))]
        urls = [word for word in (self.url or "", *self.command) if word.startswith(("http://", "https://"))]
        return [
            *secret_variables({**os.environ, **self.env}),
            *secret_variables(named),
            *(secret for word in self.command for secret in secrets_within(word)),
            *(secret for url in urls for secret in url_secrets(url)),
            *secret_headers([*self.headers.items(), *headers]),
            *(value for value in self.expanded if len(value) >= 16 and not {" ", "/"} & set(value)),
        ]


def url_secrets(url: str) -> list[str]:
    try:
        parts = urlsplit(url)
    except ValueError:
        return []
    found = secret_variables(dict(parse_qsl(parts.query)) | {"PASSWORD": unquote(parts.password or "")})
    if parts.password:  # as it is sent, in `Authorization: Basic`
        found.append(base64.b64encode(unquote(f"{parts.username}:{parts.password}").encode()).decode())
    # Some hosted servers have no header: a random part of the path is the key.
    return found + [segment for segment in parts.path.split("/") if _RANDOM.search(segment)]
