"""The places, people and words of one world, put together from the parts in `lexicon.yaml`."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from random import Random

from simlayer.core.english import capitalize
from simlayer.invent.search.templates import fill
from simlayer.invent.search.theme import CODE
from simlayer.storage.document import Document

# The slots that any template may use, with about how many values each has.
SIZES = {"town": 300, "surname": 200, "person": 5000, "given": 30, "word": 500, "region": 1}
SIZES |= {"adjective": 50, "object": 60, "month": 12, "weekday": 5, "few": 6}

# Spelled out, because the `calendar` module follows the locale.
MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905

_NEWCOMERS = 0.15  # the share of people with a name from elsewhere

Parts = dict[str, list[str]]


@cache
def _parts() -> dict[str, Parts]:
    data = Document(Path(__file__).with_name("lexicon.yaml")).data
    return {group: {key: text.split() for key, text in lists.items()} for group, lists in data.items()}


def pronouns(name: str) -> tuple[str, str] | None:
    """Subject and possessive, for a person whose given name is the lexicon's."""
    return _pronouns().get(name.split()[0])


@cache
def _pronouns() -> dict[str, tuple[str, str]]:
    forms = {"women": ("she", "her"), "men": ("he", "his")}
    return {name: forms[key] for parts in _parts().values() for key in forms for name in parts.get(key, ())}


class Lexicon:
    def __init__(self, rng: Random, words: Mapping[str, list[str]]) -> None:
        self.rng, self._words = rng, words
        self._common = _parts()["common"] | {"month": MONTHS}
        self._languages = [parts for name, parts in _parts().items() if name != "common"]
        self._home = rng.choice(self._languages)
        self.region = self._joined(self._common, "region")
        self._verbatim: set[str] = set()

    def keep_case(self, codes: Iterable[str]) -> None:
        self._verbatim.update(codes)

    def capitalize(self, text: str) -> str:
        """Unless it opens with a word that was given to `keep_case`."""
        first = re.match(CODE, text)
        return text if first and first[0] in self._verbatim else capitalize(text)

    def say(self, template: str) -> str:
        return " ".join(fill(template, self.rng, self.slot).split())

    def slot(self, name: str) -> str:
        match name:
            case "region":
                return self.region
            case "town" | "surname":
                return self._joined(self._home, name)
            case "word":
                return self._joined(self._common, name)
            case "given":
                return self._given(self._home)
            case "person":
                parts = self.rng.choice(self._languages) if self.rng.random() < _NEWCOMERS else self._home
                return f"{self._given(parts)} {self._joined(parts, 'surname')}"
        return self.say(self.rng.choice(self._words[name])) if name in self._words else self.common(name)

    def common(self, name: str) -> str:
        return self.rng.choice(self._common[name])

    def _given(self, parts: Parts) -> str:
        return self.rng.choice(parts[self.rng.choice(("women", "men"))])

    def _joined(self, parts: Parts, name: str) -> str:
        start, end = self.rng.choice(parts[f"{name}_starts"]), self.rng.choice(parts[f"{name}_ends"])
        if start.lower() == end:
            return self._joined(parts, name)
        return start + (end[1:] if start[-1] == end[0] else end)
