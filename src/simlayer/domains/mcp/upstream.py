"""Where the real server is, and the credentials that it is given."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from simlayer.core.errors import InputError
from simlayer.core.files import PathLike
from simlayer.core.redaction import secret_headers, secret_variables
from simlayer.wire.child import Child
from simlayer.wire.link import Link

_HEADER = re.compile(r"([!#$%&'*+.^_`|~\w-]+):\s*(.*)", re.ASCII | re.DOTALL)
# Clients expand `${NAME}` in a config themselves, into our command line. They leave `env:NAME` alone.
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)\}|(?<!\S)env:(\w+)$")


@dataclass(frozen=True, repr=False)
class Upstream:
    """A command or a URL. Building one raises `InputError`."""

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
        """From the command line. A header is `Name: value`, where `${NAME}` or `env:NAME` is a variable's value."""
        expanded: list[str] = []

        def expand(match: re.Match[str]) -> str:
            if not (value := os.environ.get(name := match[1] or match[2], "").strip()):
                raise InputError(f"a header needs the environment variable {name}, which is not set")
            expanded.append(value)
            return value

        parsed = {}
        for header in headers or ():
            if not (match := _HEADER.fullmatch(header)):
                raise InputError("a header must look like 'Authorization: Bearer ${TOKEN}'")
            parsed[match[1]] = _VARIABLE.sub(expand, match[2]).strip()
        return cls(command or (), url, parsed, expanded=expanded)

    def open(self) -> Link:
        if self.url:
            from simlayer.wire.http_link import HttpLink  # slow to import, and most servers are commands

            return HttpLink(self.url, self.headers)
        return Child(self.command, env=self.env, cwd=self.cwd)

    def secrets(self) -> list[str]:
        """The credentials in the environment, the headers, the address and the command's options."""
        parts = urlsplit(self.url or "")
        options = dict(zip(self.command, self.command[1:], strict=False))
        options |= dict(word.split("=", 1) for word in self.command if "=" in word)
        named = {name.strip("-").replace("-", "_"): value for name, value in options.items()}
        return [
            *secret_variables({**os.environ, **self.env}),
            *secret_variables(named | dict(parse_qsl(parts.query)) | {"PASSWORD": unquote(parts.password or "")}),
            *secret_headers(self.headers.items()),
            *(value for value in self.expanded if len(value) >= 16 and not {" ", "/"} & set(value)),
        ]
