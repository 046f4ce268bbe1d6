"""Which calls write, and which writes can change the answer to a call.

Recordings, remembered answers and the confidence of rules all lapse by this one relation. It errs toward "may have".
"""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from simlayer.core.http.routes import is_reading_route, is_route
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Action, Tool
from simlayer.core.state import leaves
from simlayer.world.spec import Behavior

_READ_VERBS = frozenset(
    """browse calc calculate cat check compare compute convert count describe diff display echo estimate explain fetch
    find get glob grep has head help info inspect is list look lookup ls peek ping poll preview query read retrieve
    search show stat status tail think translate validate view whoami""".split()  # noqa: SIM905
)
_SEARCH_WORDS = _READ_VERBS | {"filter", "paginate"}
_WRITE_VERBS = frozenset(
    """add append apply approve assign book buy cancel change clear close commit copy create delete drop edit execute
    insert login logout make mark merge modify move next patch pay place pop post push put remove rename replace
    reset run save send set start stop submit toggle update upload upsert write""".split()  # noqa: SIM905
)
# These read in `check_status` and `list_orders`, and write in `check_out_book` and `list_item_for_sale`.
_AMBIGUOUS_VERBS = frozenset(("check", "convert", "list", "translate", "validate", "compute", "calculate"))
_WRITING_PHRASES = re.compile(r"^check (?:(?:in(?! stock)|out|off)\b|\w+ (?:in|out|off)$)|^list .*\bfor sale")
_KEY_WORDS = frozenset(
    """id ids key keys name names path paths file files filename url uri slug uuid number username email sku
    handle""".split()  # noqa: SIM905
)
_REMOVING_VERBS = frozenset(("cancel", "clear", "del", "delete", "drop", "pop", "purge", "remove", "reset", "rm"))
_MOST_REMEMBERED = 20_000
_NO_BEHAVIOR = Behavior()

ANYTHING = hash("*")  # the topic of a call that mentions the root folder or a pattern


class WriteKind(NamedTuple):
    """All that decides which calls a write affects, apart from the values of its arguments."""

    tool_id: str
    server: str | None
    key_names: frozenset[str]


def words(name: str) -> list[str]:
    """The lower-case words of a name in snake, kebab or camel case."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z0-9]+", name)]


def last_word(tool_id: str) -> str:
    """A tool's name without its server, or the last fixed segment of a route."""
    return re.sub(r"(?:/\{[^/]*\})*/?$", "", tool_id).rpartition("/")[2]


def noun_of(tool_id: str) -> str:
    """What a tool's name says that it works on: `note` for `add_note`."""
    name = words(last_word(tool_id))
    nouns = [word for word in name if word not in _READ_VERBS and word not in _WRITE_VERBS]
    nouns = nouns[1:] if nouns == name else nouns  # a verb that is not on the lists
    return next((word for word in nouns if len(word) > 2 and word not in ("all", "new", "from", "out")), "item")


def removes(tool_id: str) -> bool:
    """Whether a tool's name says that it takes something away."""
    return any(word in _REMOVING_VERBS or re.fullmatch("un[a-z]{3,}", word) for word in words(tool_id))


def looks_like_write(tool: Tool) -> bool:
    """By the tool's own hint, else by the verbs in its name. A tool that says nothing counts as a write."""
    hint = (tool.get("annotations") or {}).get("readOnlyHint")
    if isinstance(hint, bool):
        return not hint
    if is_route(tool["name"]):
        return not is_reading_route(tool["name"])
    name = words(tool["name"])
    if ({"and", "or"} & set(name) and _WRITE_VERBS & set(name)) or _WRITING_PHRASES.search(" ".join(name)):
        return True
    if name and name[0] in _AMBIGUOUS_VERBS and _describes_a_write(tool):
        return True
    return next((word in _WRITE_VERBS for word in name if word in _READ_VERBS or word in _WRITE_VERBS), True)


def _describes_a_write(tool: Tool) -> bool:
    """Whether its description's first sentence has a clause that begins with a verb of writing."""
    sentence = str(tool.get("description") or "").lower().partition(".")[0]
    verbs = re.findall(r"(?:^|\band |\bthen )(\w+?)s?\b", sentence)
    return not (_WRITE_VERBS | {"charge", "refund", "issue", "record"}).isdisjoint(verbs)


def has_write_verb(tool: Tool) -> bool:
    """Whether a tool says outright that it writes, by its hint or its name."""
    hint = (tool.get("annotations") or {}).get("readOnlyHint")
    if hint is None and is_route(name := tool["name"]):  # a search may be a POST, and then says so in its last word
        is_search = name.startswith("POST ") and not _SEARCH_WORDS.isdisjoint(words(last_word(name))[-1:])
        return not is_reading_route(name) and not is_search
    return hint is False or not _WRITE_VERBS.isdisjoint(words(tool["name"]))


class Dependencies:
    def __init__(self, behavior: Mapping[str, Behavior], writers: frozenset[str]) -> None:
        self.behavior = behavior
        self.writers = writers
        self._known: dict[tuple[str, str], bool] = {}

    def of(self, tool_id: str) -> Behavior:
        return self.behavior.get(tool_id, _NO_BEHAVIOR)

    def key(self, action: Action) -> str:
        """Equal for two actions exactly when they are the same call, apart from nonces."""
        if not (nonces := self.of(action.tool_id).nonces):
            return action.key
        return Action(action.tool, {k: v for k, v in action.arguments.items() if k not in nonces}, action.server).key

    def affects(self, write: Action, call: Action) -> bool:
        pair = write.key, call.key
        if (known := self._known.get(pair)) is None:
            known = self._affects(write, call)
            if len(self._known) > _MOST_REMEMBERED:
                self._known.clear()
            if len(pair[0]) + len(pair[1]) < 1000:
                self._known[pair] = known
        return known

    def _affects(self, write: Action, call: Action) -> bool:
        relation = self.relation(kind_of(write), call)
        return relation == "always" or (relation == "same_key" and overlap(write.arguments, call.arguments))

    def relation(self, kind: WriteKind, call: Action) -> str:
        """When writes of this kind affect the call: `always`, `never`, or `same_key` if their arguments `overlap`."""
        behavior = self.of(call.tool_id)
        if stated := behavior.depends_on.get(kind.tool_id, "same_key" if behavior.stateless else None):
            return stated
        # `set(key=b)` leaves `get(key=a)` alone: each thing that the write names, the call names too, differently.
        names = kind.key_names.difference(self.of(kind.tool_id).nonces)
        apart = kind.server != call.server or (names and names <= _key_names(call.arguments))
        return "same_key" if apart else "always"


def kind_of(write: Action) -> WriteKind:
    return WriteKind(write.tool_id, write.server, frozenset(_key_names(write.arguments)))


def topics_of(action: Action) -> set[int]:
    """Hashes by which to index calls. Two that `overlap` share one, or one of them has `ANYTHING`."""
    topics = set()
    for text in _mentions(action.arguments):
        parts = text.lstrip("/").split("/")
        topics |= {ANYTHING} if _is_wildcard(text) else {hash(parts[0]), hash(parts[-1])}
    return topics


def overlap(a: JsonObject, b: JsonObject) -> bool:
    """Whether two calls mention the same thing, or one a path above the other's."""
    left, right = set(_mentions(a)), set(_mentions(b))
    return not left.isdisjoint(right) or _above(left, right) or _above(right, left)


def _mentions(arguments: JsonObject) -> Iterator[str]:
    for _, value in leaves(arguments):
        if type(value) is int:
            yield str(value)
        elif type(value) is str:
            yield value.strip().lower().removeprefix("./").rstrip("/")


def _is_wildcard(text: str) -> bool:
    return text in ("", ".") or ("*" in text and len(text) < 200)


def _above(folders: set[str], paths: set[str]) -> bool:
    if any(map(_is_wildcard, folders)):
        return bool(paths)
    return any(
        path.startswith(folder + "/") or path.endswith("/" + folder)
        for path in paths
        if "/" in path
        for folder in folders
    )


def _key_names(arguments: JsonObject) -> set[str]:
    names = {next((key for key in reversed(path) if isinstance(key, str)), "") for path, _ in leaves(arguments)}
    return set(filter(is_key_name, names))


@lru_cache(maxsize=4096)
def is_key_name(name: str) -> bool:
    """Whether a field with this name probably identifies something."""
    return any(word in _KEY_WORDS for word in words(name)[-1:])
