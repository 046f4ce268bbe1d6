"""The one redaction that data passes on its way to the disk or to a model."""

import os
import re
import threading
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from urllib.parse import quote, unquote

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, deeper_than
from simlayer.core.placeholders import PREFIX, placeholder
from simlayer.core.records import Episode
from simlayer.core.redaction.credentials import is_recognizable, secret_variables
from simlayer.core.redaction.detection import Span, cues_in, find_matches, find_secrets
from simlayer.core.redaction.issued_keys import issued_keys
from simlayer.core.redaction.labels import is_generated, label_of
from simlayer.core.redaction.replacing import (
    find_spellings,
    map_texts,
    replace_spans,
    spans_in_json,
    spellings_of,
    texts_of,
)

_DEEPEST = 100
_MAX_REMEMBERED = 500  # each costs a pass over the data; those beyond are still replaced where they are detected
_SHORTEST_WITH_PLACEHOLDER = 4
_ORDINARY_IN_CODE = re.compile(r"[a-z]+(?:[_. -][a-z]+)*|[A-Z]+(?:_[A-Z]+)*|\d+")
_SIMULATED_ID = re.compile(r"(sim--?\d+-)[0-9a-f]{12}")
_KEY_FIELD = re.compile(r'"key\\*" ?: ?\\*"[^"]{20}')
_MENTION = r"(?i:password|passwd|passphrase|secret)(?: \w+){0,3}?[ :='\"\\]{1,4}"


class Redactor:
    """Replaces secrets in JSON data. Safe to share between threads.

    It hides `secrets`, matches of the regular expressions `patterns`, and with `detect` whatever has the shape or the
    name of a credential. What it has found once it remembers, because a password comes back without its label.
    `in_code` is for a project's files, where a value such as `test_key` is also the name of a variable: that is hidden
    only beside its label.
    """

    def __init__(
        self, secrets: Iterable[str] = (), patterns: Iterable[str] = (), *, detect: bool = True, in_code: bool = False
    ) -> None:
        self._given = {secret: spellings_of(secret) for secret in secrets if secret}
        self._remembered: dict[str, list[str]] = {}
        self._detect, self._in_code = detect, in_code
        self._lock = threading.Lock()
        self._patterns: list[re.Pattern[str]] = []
        for pattern in patterns:
            try:
                self._patterns.append(re.compile(pattern))
            except re.error as error:
                raise InputError(f"the pattern to redact {pattern!r} is not a regular expression: {error}") from None

    def remember(self, secrets: Iterable[str]) -> None:
        """Hide these too, for as long as they are among the most recent."""
        with self._lock:
            if fresh := {secret: spellings_of(secret) for secret in secrets}:
                kept = [item for item in self._remembered.items() if item[0] not in fresh]
                # Replaced whole, so that readers need no lock.
                self._remembered = dict([*kept, *fresh.items()][-_MAX_REMEMBERED:])

    @property
    def remembered(self) -> Collection[str]:
        """The secrets met so far. Later ones are not added to it."""
        return self._remembered

    def late_spellings(self, since: Collection[str] = ()) -> dict[str, str]:
        """The secrets met on the way that no ordinary data could equal, by spelling. Earlier output may hold them.

        `since` is an earlier value of `remembered`, whose secrets are left out.
        """
        return {
            spelling: secret
            for secret, spellings in self._remembered.items()
            if secret not in since
            if not secret.isdigit() and (is_generated(secret) or (len(secret) >= 16 and re.search(r"\d", secret)))
            for spelling in (*spellings, quote(secret, safe="", errors="replace"))
        }

    def typed(self, passwords: Collection[str], arguments: Json) -> Json:
        """A call's arguments without the passwords that it types. Later data loses them too, as far as is safe.

        An ordinary word is hidden later only in a URL's query, where a form may put it. A few characters stand inside
        ids and words, so they are masked only as a whole value or literal, and get no placeholder: one for each key
        would spell the password in a simple cipher.
        """
        long = [password for password in passwords if len(password) >= _SHORTEST_WITH_PLACEHOLDER]
        self.remember(filter(is_recognizable, long))
        with self._lock:
            known = {pattern.pattern for pattern in self._patterns}
            in_query = {rf"[?&]\w+=({re.escape(word)})\b" for word in long if not is_recognizable(word)}
            self._patterns = [*self._patterns, *map(re.compile, in_query - known)]
        for short in set(passwords) - set(long):
            alone = re.compile(rf"""^{re.escape(short)}$|(?<=(["'])){re.escape(short)}(?=\1)""")
            arguments = _masked(arguments, alone)
        return Redactor(long, detect=False).redact(arguments) if long else arguments

    def redact(self, value: Json, originals: dict[str, str] | None = None) -> Json:
        """`value` without its secrets. It is not changed, and is returned as it is if it holds none.

        `originals` is filled with the text that each placeholder replaced first.
        """
        text = jsontext.dumps(value).decode()
        if "%" in text:
            text = f"{text} {unquote(unquote(text))}"
        detected = self._detected(value, text.lower())
        found = dict.fromkeys(span.secret for spans in detected.values() for span in spans)
        self.remember(islice(filter(self._is_hidden_everywhere, found), _MAX_REMEMBERED))
        known = self._given | self._remembered
        if self._detect and _KEY_FIELD.search(text):
            known |= {key: spellings_of(key) for key in issued_keys(value)}
        present = [secret for secret, spellings in known.items() if any(spelling in text for spelling in spellings)]
        if not (found or present):
            return value
        self.remember(secret for secret in present if secret not in self._given)
        spellings = {spelling: secret for secret in present for spelling in known[secret]}
        words = [secret for secret in found if not is_recognizable(secret) and not label_of(secret)]
        mentions = [re.compile(rf"{_MENTION}({re.escape(word)})\b") for word in words[:_MAX_REMEMBERED]]
        replaced: dict[str, str] = {}

        def clean(string: str, name: str) -> str:
            spans = [*detected.get((string, name), ()), *find_spellings(string, spellings)]
            spans += find_matches(string, mentions)
            for span in spans:
                replaced.setdefault(placeholder(span.secret), string[span.start : span.end])
            return replace_spans(string, spans, placeholder)

        cleaned = map_texts(value, clean)
        if originals is not None:
            originals |= replaced
        return cleaned if replaced else value

    def redact_episode(self, episode: Episode, passwords: Collection[str] = ()) -> Episode:
        """Whole, since a password may come back in another step without its name. One with no secret is not copied.

        `passwords` are those that its calls typed into a screen.
        """
        data = episode.to_json()
        kept = {key: data.pop(key) for key in ("format", "id", "domain")}
        typed = [step | {"arguments": self.typed(passwords, step["arguments"])} for step in data["steps"] if passwords]
        if (cleaned := self.redact(data | {"steps": typed} if passwords else data)) is data:
            return episode
        if simulated := _SIMULATED_ID.fullmatch(
            episode.id
        ):  # a digest of the steps would test a guess at their secrets
            kept["id"] = simulated[1] + jsontext.digest(cleaned)[:12]
        return Episode.from_json(cleaned | kept)

    def _is_hidden_everywhere(self, secret: str) -> bool:
        return is_recognizable(secret) and not (self._in_code and _ORDINARY_IN_CODE.fullmatch(secret))

    def _detected(self, value: Json, lower_text: str) -> dict[tuple[str, str], list[Span]]:
        """The secrets in each text of `value`, by the text and its field's name."""
        cues = cues_in(lower_text) if self._detect else []
        detected: dict[tuple[str, str], list[Span]] = {}
        seen: set[tuple[str, str]] = set()

        def spans(string: str, name: str) -> Iterator[Span]:
            yield from (span for span in find_matches(string, self._patterns) if PREFIX not in span.secret)
            lower = f"{name} {string}".lower()
            if cues and ("%" in string or label_of(name) or any(cue in lower for cue in cues)):
                yield from find_secrets(string, name)

        def collect(string: str, name: str) -> list[Span]:
            if (string, name) not in seen:
                seen.add((string, name))
                if found := [*spans(string, name), *inside_json(string)]:
                    detected[string, name] = found
            return detected.get((string, name), [])

        def inside_json(string: str) -> Iterator[Span]:
            """A reply is often JSON in a string, whose structure labels more than its text shows."""
            if string[:1] not in ("[", "{") or not any(cue in string.lower() for cue in cues):
                return
            if isinstance(data := jsontext.parsed(string), dict | list) and not deeper_than(data, _DEEPEST):
                for text, name in texts_of(data):
                    yield from spans_in_json(string, text, collect(text, name))

        if cues or self._patterns:
            for text, name in texts_of(value):
                collect(text, name)
        return detected


def _masked(arguments: Json, pattern: re.Pattern[str]) -> Json:
    return map_texts(
        arguments, lambda text, name: pattern.sub(lambda match: "*" * len(match[0]), text) if name else text
    )


def default_redactor(*, in_code: bool = False) -> Redactor:
    """A redactor that knows the secrets in this process's environment, and detects others."""
    return Redactor(secret_variables(os.environ), in_code=in_code)


def redactor_for(secrets: Iterable[str], patterns: Iterable[str], variables: Iterable[str], detect: bool) -> Redactor:
    """For `--redact`, `--redact-env` and `--no-redact`."""
    values = list(secrets)
    for name in variables:
        if name not in os.environ:
            raise InputError(f"the environment variable {name} is to be redacted, but is not set")
        values.append(os.environ[name])
    return Redactor(values, patterns, detect=detect)
