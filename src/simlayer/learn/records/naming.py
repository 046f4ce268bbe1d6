"""Names for tables and for the variables that hold their records. Nothing but readability depends on them."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from simlayer.learn.records.model import Table
from simlayer.learn.sources import is_name
from simlayer.rules.functions import FUNCTIONS
from simlayer.rules.rule import RESERVED
from simlayer.world.dependence import noun_of, words

_KEY_WORDS = frozenset(("id", "key", "name", "number", "path"))
ENVELOPES = frozenset(("body", "data", "item", "items", "result", "results", "value", "rows"))


def name_tables(tables: Sequence[Table], taken: Collection[str], prefix: str) -> None:
    names = set(taken)
    for table in tables:
        table.noun = _singular("_".join(words(table.name)) if table.given else _noun(table))
        if not table.given:
            plural = re.sub(r"(?<=[^aeiou])y$", "ie", table.noun) + ("es" if table.noun.endswith("s") else "s")
            table.place = (unused(prefix + plural, names),)
            names.add(table.name)
            table.noun += table.name.removeprefix(prefix + plural)


def variable_name(wish: str, taken: Collection[str]) -> str:
    wish = re.sub(r"\W+", "_", wish, flags=re.ASCII).strip("_")
    wish = wish if is_name(wish) else f"record_{wish}".strip("_")
    return unused(
        f"the_{wish}" if wish in (*RESERVED, *FUNCTIONS, "x", "n", "row", "other", "matches") else wish, taken
    )


def unused(name: str, taken: Collection[str]) -> str:
    return next(each for number in range(1, len(taken) + 2) if (each := name + str(number) * (number > 1)) not in taken)


def _noun(table: Table) -> str:
    votes: Counter[str] = Counter()
    for site in table.sites:
        labels = ["_".join(words(key)) for key in site.path if isinstance(key, str)]
        label = labels[-1] if labels and labels[-1] not in ENVELOPES else _tool_noun(site.outcome.tool)
        if label == "item":  # the tool's name has no noun, but an argument that holds the key may have
            keys = {key[-1] for each in site.sightings if (key := table.key_of(site.row(each)))}
            given = (
                name
                for name, value in site.outcome.calls[0].args.items()
                if type(value) in (str, int) and value in keys
            )
            label = next((words(name)[0] for name in given if words(name) and words(name)[0] not in _KEY_WORDS), "")
        if label:
            votes[_singular(label)] += len(site.sightings) * (1 if site.embedded else 100)
    return votes.most_common(1)[0][0] if votes else "record"


def _tool_noun(tool: str) -> str:
    """That of a route, such as `GET /posts/{id}`, is its last fixed word."""
    route = re.search(r"[A-Z]+ .*/([A-Za-z][\w-]*)(?:/\{[^/]*\})*/?$", tool)
    return "_".join(words(route[1])) if route else noun_of(tool)


def _singular(noun: str) -> str:
    return re.sub(r"(?<![su])s$", "", re.sub(r"ies$", "y", noun)) or "record"
