"""What the name of a tool that writes says about a second call of it, or about a call of another tool."""

from simlayer.world.dependence import noun_of, removes, words
from simlayer.world.toolbox import ToolEntry

_SETTING = frozenset(
    """adjust assign change configure edit ensure lock login logout mark mkdir modify move patch put rename replace
    save select set update upsert write""".split()  # noqa: SIM905
)
_ADDING = frozenset(
    """add append bill book buy charge create insert issue make new order pay place post push refund send submit
    transfer""".split()  # noqa: SIM905
)
_NEVER_NOUNS = frozenset("add append create edit insert login logout send set update write".split())  # noqa: SIM905
_OPPOSITES = (
    {"open", "reopen", "close", "resolve"},
    {"start", "stop"},
    {"enable", "disable"},
    {"activate", "deactivate"},
    {"pause", "resume"},
    {"login", "logout"},
    {"archive", "restore"},
    {"press", "release"},
)


def sets(name: str) -> bool:
    """Whether a later call replaces what an earlier one did, as with `set_colour`."""
    return _verb(name) in _SETTING


def adds(name: str) -> bool:
    """Whether each call does its work once more, as with `create_invoice`."""
    return _verb(name) in _ADDING


def is_idempotent(tool: ToolEntry) -> bool:
    """Whether a second call with the same arguments does nothing more, by the tool's own hint or its name."""
    hinted = (tool.definition.get("annotations") or {}).get("idempotentHint") is True
    switches = not adds(tool.name) and any(word in group for word in words(tool.name)[:2] for group in _OPPOSITES)
    is_folder = words(tool.name)[-1:] in (["directory"], ["folder"], ["dir"])
    return hinted or switches or is_folder or sets(tool.name) or removes(tool.name)


def are_opposite(one: str, other: str) -> bool:
    """Whether each of two tools undoes the other, as `add_tag` and `remove_tag` or `close_door` and `open_door` do."""
    nouns = {noun_of(name).removesuffix("s") for name in (one, other)} - {"item"}
    verbs = set(words(one)) ^ set(words(other))
    is_pair = len(verbs) == 2 and any(verbs <= group for group in _OPPOSITES)
    return is_pair or (removes(one) != removes(other) and len(nouns) < 2)


def _verb(name: str) -> str:
    """The first word, unless that may be the service's name, as in `jira_create_issue`."""
    first, second, *_ = [*words(name), "", ""]
    return second if first not in _SETTING | _ADDING and not removes(first) and second in _NEVER_NOUNS else first
