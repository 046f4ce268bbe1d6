"""Secrets become placeholders before they reach the disk, and are matched to those placeholders at replay.

A placeholder depends on the secret alone, so it is the same in every process and on every machine. Stored recordings
rely on that: `placeholder` must never change.
"""

import hashlib
import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from urllib.parse import unquote

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json
from simlayer.core.records import Step

_PLACEHOLDER = re.compile(r"REDACTED_[0-9a-f]{12}")
_MAX_REMEMBERED = 500

# The names that make an episode readable. However broad a user's pattern is, it leaves them.
_FIELDS = frozenset([*Step.__struct_fields__, "name", "inputSchema", "type", "text", "method", "params", "result"])


def _opening(prefix: str) -> str:
    """`prefix` at the start of a word, or after an escape in JSON text. It comes first, so that scanning is quick."""
    return rf"{prefix}(?:(?<![A-Za-z0-9]{prefix})|(?<=\\[nrt]{prefix}))"


# Each pattern runs only on data that holds one of its cues, in lower case. A group, if there is one, is the secret.
_SHAPES = [
    (cues, re.compile(pattern))
    for cues, pattern in [
        (("sk-",), _opening("sk-") + r"(?=[\w-]{0,200}[0-9A-Z])[\w-]{20,}"),
        (("k_live_", "k_test_"), r"[sr]k_(?:live|test)_\w{16,}"),
        (("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"), r"gh[pousr]_\w{20,}|github_pat_\w{20,}"),
        (("glpat-",), r"glpat-[\w-]{20,}"),
        (("xox",), r"xox[abeprs]-[\w-]{10,}"),
        (("akia", "asia"), _opening("A[KS]IA") + r"[A-Z0-9]{16}(?![A-Za-z0-9])"),
        (("aiza",), _opening("AIza") + r"[\w-]{35}"),
        (("hf_",), _opening("hf_") + r"[A-Za-z0-9]{30,}"),
        (("npm_",), _opening("npm_") + r"[A-Za-z0-9]{30,}"),
        (("pypi-",), r"pypi-Ag[\w-]{40,}"),
        ((".eyj",), _opening("eyJ") + r"[\w-]{8,2000}\.eyJ[\w-]{4,}\.[\w-]*"),
        (
            ("private key",),
            r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----[\w\s+/=\\:,-]{16,16000}?"
            r"(?:-----END [A-Z ]*-----|(?![\w\s+/=\\:,-]))",
        ),
        (("bearer ",), r"(?i:bearer) +((?=[\w.~+/-]{0,200}[0-9_-])[\w.~+/-]{11,}[\w~+/-]=*)"),
        (("basic ",), r"(?i:authorization)\W{1,6}Basic +([A-Za-z0-9+/]{8,}=*)"),
        (("://",), r"://[^\s/:@\"']{0,200}:([^\s/@\"'$]{3,200})@"),
    ]
]

_NAME_CUES = ("pass", "secret", "token", "key", "authorization", "cookie", "credential")
_NAME = (
    r"pass(?:word|wd|phrase)|secret|token|authorization|cookie|credentials?"
    r"|(?:api|access|secret|private|signing|encryption|license|auth)[_-]?key"
)
_SECRET_NAME = re.compile(rf"(?:{_NAME})$", re.IGNORECASE)
_CURSOR_NAME = re.compile(
    r"(?:page|next|prev|previous|continuation|pagination|progress|sync|cursor|resume|start|eos|bos|pad)[_-]?token$",
    re.IGNORECASE,
)
_ASSIGNMENT = re.compile(
    rf"""(?:{_NAME}|key)(?P<sign>\\*["']?[ \t]*[:=][ \t]*)"""
    r"""(?:"(?P<json>(?:[^"\\\n]|\\.){4,4000})"|\\+"(?P<nested>[^"\\\n]{4,4000})\\|'(?P<quoted>[^'\n]{4,4000})'"""
    r"""|(?P<bare>[^\s"'\\&,;(){}\[\]<>]{6,4000}+)(?![(\[]))""",
    re.IGNORECASE,
)
_NAME_BEFORE = re.compile(r"[\w-]*$")
_SECRET_VARIABLE = re.compile(
    r"(?:(?:^|_)(?:KEY|PASS|PAT|CREDENTIALS?|AUTH)|APIKEY|TOKEN|SECRET|PASSWORD|PASSWD)(?:_|$)"
)
_SCHEME = re.compile(r"^(?:bearer|basic|token) +", re.IGNORECASE)
_WORD_SPLITS = [re.compile(p) for p in (r"\S+", r"[^\s\"'\\&,;=(){}\[\]<>]+", r"[\w.~+/-]*[\w~+/-]=*", r"[\w-]+")]


def placeholder(secret: str) -> str:
    return "REDACTED_" + hashlib.sha256(b"simlayer\0" + secret.encode(errors="surrogatepass")).hexdigest()[:12]


def secret_variables(environment: Mapping[str, str]) -> list[str]:
    """The values of the variables whose names say that they hold a secret, and the secrets inside any value."""
    named = [
        value
        for name, value in environment.items()
        if _SECRET_VARIABLE.search(name.upper()) and _distinctive(value) and not value.startswith(("/", "~", "."))
    ]
    return named + [secret for value in environment.values() for secret in secrets_within(value)]


def secrets_within(setting: str) -> list[str]:
    """Such as the password in a database's address, which a server may repeat with nothing around it."""
    found = [secret for _, _, secret in _spans(setting, "", [shape for _, shape in _SHAPES], named=True)]
    return [secret for secret in dict.fromkeys([*found, *map(unquote, found)]) if _distinctive(secret)]


def secret_headers(headers: Iterable[tuple[str, str]]) -> list[str]:
    """The credentials among HTTP headers, without their scheme."""
    secrets = []
    for name, value in headers:
        if name.lower() == "cookie":
            secrets += [part for crumb in value.split(";") if len(part := crumb.partition("=")[2].strip()) >= 12]
        elif _is_secret_name(name) or _SECRET_VARIABLE.search(name.upper().replace("-", "_")):
            secrets.append(_SCHEME.sub("", value))
    return [secret for secret in secrets if len(secret) >= 6]


class Redactor:
    """Replaces secrets in JSON data. Safe to share between threads.

    It hides `secrets`, matches of `patterns`, and with `detect` whatever has the shape or the name of a credential.
    What it has found once it remembers, because a password comes back in replies without its label.
    """

    def __init__(self, secrets: Iterable[str] = (), patterns: Iterable[str] = (), *, detect: bool = True) -> None:
        self._given = {secret: _escaped(secret) for secret in secrets if secret}
        self._remembered: dict[str, str] = {}
        self._detect = detect
        self._lock = threading.Lock()
        self._patterns = []
        for pattern in patterns:
            try:
                self._patterns.append(re.compile(pattern))
            except re.error as error:
                raise InputError(f"the pattern to redact {pattern!r} is not a regular expression: {error}") from None

    def remember(self, secrets: Iterable[str]) -> None:
        """Hide these too, for as long as they are among the most recent."""
        with self._lock:
            if fresh := {secret: _escaped(secret) for secret in secrets}:
                kept = [item for item in self._remembered.items() if item[0] not in fresh]
                # Replaced whole, so that readers need no lock.
                self._remembered = dict([*kept, *fresh.items()][-_MAX_REMEMBERED:])

    def typed(self, secrets: Iterable[str], arguments: Json) -> Json:
        """A call's arguments, in which these passwords may have been typed. A weak one is hidden there alone."""
        given = set(secrets) - self._given.keys()
        self.remember(filter(_distinctive, given))
        weak = [secret for secret in given if not _distinctive(secret)]
        return Redactor(weak, detect=False).redact(arguments) if weak else arguments

    def redact(self, value: Json) -> Json:
        """`value` without its secrets. It is not changed, and may be returned as it is."""
        text = jsontext.dumps(value).decode()
        lower = text.lower() if self._detect else ""
        patterns = [shape for cues, shape in _SHAPES for cue in cues if cue in lower]
        patterns = [*dict.fromkeys(patterns), *self._patterns]
        named = any(cue in lower for cue in _NAME_CUES)
        known = self._given | self._remembered
        found = {secret for secret, escaped in known.items() if escaped in text or secret in text}
        if not (patterns or named or found):
            return value

        def spans(string: str, name: str) -> list[_Span]:
            return list(_spans(string, name, patterns, named))

        detected: set[str] = set()

        def collect(string: str, name: str) -> str:
            detected.update(secret for _, _, secret in spans(string, name) if "REDACTED" not in secret)
            return string

        _map_strings(value, collect)
        if not (detected or found):
            return value
        # Each costs a pass over the data. Those beyond the limit are still replaced where they were detected.
        found.update(sorted(filter(_distinctive, detected))[:_MAX_REMEMBERED])
        self.remember(found)
        spellings = {spelling: secret for secret in found for spelling in (_escaped(secret), secret)}
        return _map_strings(value, lambda s, name: _replaced(s, [*spans(s, name), *_occurrences(s, spellings)]))


def default_redactor() -> Redactor:
    """A redactor that knows the secrets in this process's environment, and detects others."""
    return Redactor(secret_variables(os.environ))


def redactor_for(secrets: Iterable[str], patterns: Iterable[str], variables: Iterable[str], detect: bool) -> Redactor:
    """For `--redact`, `--redact-env` and `--no-redact`."""
    values = list(secrets)
    for name in variables:
        if name not in os.environ:
            raise InputError(f"the environment variable {name} is to be redacted, but is not set")
        values.append(os.environ[name])
    return Redactor(values, patterns, detect=detect)


class Placeholders:
    """The placeholders in some recorded data. `hide` turns an agent's arguments into the ones that were recorded."""

    def __init__(self, recorded: Json) -> None:
        self._known = frozenset(_PLACEHOLDER.findall(jsontext.dumps(recorded).decode()))

    def hide(self, value: Json) -> Json:
        """`value` with each secret replaced that has a placeholder here. Other secrets stay as they are."""
        return _map_strings(value, self._hide) if self._known else value

    def _hide(self, string: str, name: str) -> str:
        # A secret may have been known to the recorder from its environment alone, so every word is a candidate.
        words = {string, *(word for split in _WORD_SPLITS for word in split.findall(string))}
        hidden = {word: word for word in words if _distinctive(word) and placeholder(word) in self._known}
        detected = _spans(string, name, [shape for _, shape in _SHAPES], named=True)
        spans = [span for span in detected if placeholder(span[2]) in self._known]
        return _replaced(string, [*spans, *_occurrences(string, hidden)])


_Span = tuple[int, int, str]


def _spans(string: str, name: str, patterns: Sequence[re.Pattern[str]], named: bool) -> Iterator[_Span]:
    """Where the secrets are in `string`, which is the value of the field `name`."""
    if named and name and _is_secret_name(name) and (span := _labelled(name, string, 0)):
        yield span
    for pattern in patterns:
        for match in pattern.finditer(string):
            group = match.lastindex or 0
            if match[group]:
                yield match.start(group), match.end(group), _unescaped(match[group])
    if named:
        yield from filter(None, map(_assigned, _assignments(string)))


def _assignments(string: str) -> Iterator[re.Match[str]]:
    """Looking for each cue first is many times quicker than letting the pattern scan."""
    lower = string.replace("\u0130", "I").lower()  # the one letter whose lower case is longer
    for cue in _NAME_CUES:
        at = lower.find(cue)
        while at >= 0:
            if match := _ASSIGNMENT.match(string, at):
                yield match
            at = lower.find(cue, at + 1)


def _assigned(match: re.Match[str]) -> _Span | None:
    """The secret in text such as `API_KEY=...` or `"password": "..."`."""
    kind, end = match.lastgroup or "", match.start("sign")
    before = _NAME_BEFORE.search(match.string, max(0, end - 60), end)
    name, value = before[0] if before else "", match[kind]
    if not _is_secret_name(name):
        return None
    # Source code assigns variables and types to such names. A bare value counts in the style of an environment file,
    # or when it does not look like an identifier.
    if kind == "bare" and not (match["sign"] == "=" and name.isupper()) and not re.search(r"[0-9!@#%]", value):
        return None
    span = _labelled(name, value, match.start(kind))
    return (span[0], span[1], _unescaped(span[2])) if span and kind == "json" else span


def _labelled(name: str, value: str, start: int) -> _Span | None:
    secret = _SCHEME.sub("", value)
    if len(secret) < 4 or _PLACEHOLDER.search(secret) or secret.startswith(("${", "{{", "<", "***")):
        return None
    if secret.startswith("$") and secret[1:].replace("_", "").isalpha():
        return None
    # These words have other meanings too: a coin's ticker, a word of a text, a biscuit.
    vague = name.lower().endswith(("token", "cookie", "authorization", "credential", "credentials"))
    if vague and (len(secret) < 8 or not _distinctive(secret) or (" " in secret and "=" not in secret)):
        return None
    return start + len(value) - len(secret), start + len(value), secret


@lru_cache(maxsize=4096)
def _is_secret_name(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None and _CURSOR_NAME.search(name) is None


def _distinctive(secret: str) -> bool:
    """Whether it can be replaced wherever it stands. A password such as `postgres` is also an ordinary word."""
    word = secret.isalpha() and (len(secret) < 8 or secret[1:] in (secret[1:].lower(), secret[1:].upper()))
    return len(secret) >= 12 or (len(secret) >= 6 and not word and not secret.isdigit())


def _escaped(secret: str) -> str:
    return jsontext.dumps(secret).decode()[1:-1]


def _unescaped(spelling: str) -> str:
    """A secret inside JSON text gets the placeholder that it has outside."""
    meant = jsontext.parsed(f'"{spelling}"') if "\\" in spelling else spelling
    return meant if isinstance(meant, str) else spelling


def _occurrences(string: str, spellings: Mapping[str, str]) -> Iterator[_Span]:
    for spelling, secret in spellings.items():
        at = string.find(spelling)
        while at >= 0:
            yield at, at + len(spelling), secret
            at = string.find(spelling, at + len(spelling))


def _replaced(string: str, spans: Iterable[_Span]) -> str:
    if not (changes := [(start, end, placeholder(secret)) for start, end, secret in spans]):
        return string
    changes += [(match.start(), match.end(), match[0]) for match in _PLACEHOLDER.finditer(string)]  # these stay
    parts, done = [], 0
    for start, end, text in sorted(changes, key=lambda change: (change[0], -change[1])):
        if start >= done:
            parts += [string[done:start], text]
        done = max(done, end)
    return "".join([*parts, string[done:]])


def _map_strings(value: Json, change: Callable[[str, str], str], name: str = "") -> Json:
    if isinstance(value, str):
        return change(value, name)
    if isinstance(value, list | tuple):
        return [_map_strings(item, change, name) for item in value]
    if isinstance(value, dict):
        # Base64 can match a pattern by chance, and a changed image would no longer decode.
        binary = ("data", "blob") if "mimeType" in value else ()
        return {
            key if key in _FIELDS else change(key, ""): item
            if key in binary and isinstance(item, str)
            else _map_strings(item, change, key)
            for key, item in value.items()
        }
    return value
