"""The id of a record that a guessed call creates: spelled like the recorded one, and not yet taken."""

import re
import string
from collections.abc import Iterable
from itertools import count
from random import Random

from simlayer.core import jsontext
from simlayer.core.jsontext import NOT_JSON
from simlayer.core.records import Step
from simlayer.core.state import leaves
from simlayer.world.dependence import removes, words

_ID_WORDS = ("id", "uuid", "uid", "number", "key", "ref", "reference", "code")
_CHANGING_VERBS = frozenset(("change", "close", "edit", "modify", "move", "patch", "rename", "set", "update"))
_TOKEN = re.compile(r"(?<![\w.:/-])\w(?:[\w-]*\w)?(?![\w:-]|\.\d)")
_DATE = re.compile(r"\d{4}-\d\d-\d\d.*")
_COUNTER = re.compile(r"([A-Za-z_-]*)(\d{1,15})")
_ID_LABEL = r"(?:(?i:id|number)\b\W{1,4}|#)"


def looks_like_id(text: str) -> bool:
    """One word that mixes digits with letters, such as `ORD-1042`."""
    mixed = re.search(r"\d", text) and re.search(r"[A-Za-z]", text)
    return bool(mixed and re.fullmatch(r"#?[\w-]+", text) and not _DATE.fullmatch(text))


def created_ids(step: Step) -> dict[str, str]:
    """The ids that a recorded write gave to a new record, each with the field or the word that labels it."""
    name = words(step.tool)
    if step.reply.failed or removes(step.tool) or not _CHANGING_VERBS.isdisjoint(name):
        return {}
    given = {str(value) for _, value in leaves(step.arguments)}
    value = jsontext.parsed(step.observation)
    if value is NOT_JSON or not isinstance(value, dict | list):
        return _in_prose(value if isinstance(value, str) else step.observation, given, name)
    fields = [
        (len(path), path[-1], str(leaf))
        for path, leaf in leaves(value)
        if isinstance(path[-1], str) and type(leaf) in (str, int) and re.fullmatch(r"#?[\w-]+", str(leaf))
        if _names_own_id(path[-1], leaf, name)
    ]
    if not fields:
        sentences = (leaf for path, leaf in leaves(value) if len(path) == 1 and isinstance(leaf, str) and " " in leaf)
        return _in_prose("\n".join(sentences), given, name)
    # Those further in belong to other records, such as the author. So does `customer_id` beside `id`.
    depth = min(depth for depth, _, _ in fields)
    new = [(field, id) for at, field, id in fields if at == depth and id not in given]
    own = [(field, id) for field, id in new if len(words(field)) == 1 or words(field)[0] in name]
    has_given_id = any(at == depth and len(words(field)) == 1 and id in given for at, field, id in fields)
    return {id: field for field, id in own or ([] if has_given_id else new[:1])}


def _names_own_id(field: str, value: str | int, tool_words: list[str]) -> bool:
    last = (words(field) or [""])[-1]
    if (
        last in ("code", "key", "ref", "reference", "confirmation", "receipt", "locator", "token", "handle")
        or last in tool_words
    ):
        return looks_like_id(str(value)) or (last in tool_words and type(value) is int)
    return last in _ID_WORDS


def _in_prose(text: str, given: set[str], tool_words: list[str]) -> dict[str, str]:
    given = given | {token for value in given for token in _TOKEN.findall(value)}
    labelled = rf"(?:{_ID_LABEL}(?:is )?|(?i:{'|'.join([*tool_words, 'created'])})\W{{1,3}})\Z"
    for found in _TOKEN.finditer(text):
        before = text[max(0, found.start() - 40) : found.start()]
        numbered = found[0].isdecimal() and (found[0] == text.strip() or re.search(labelled, before))
        if found[0] not in given and (looks_like_id(found[0]) or numbered):
            return {found[0]: "".join(re.findall(r"\w+", before)[-1:])}
    return {}


def free_id(recorded: str, label: str, known: Iterable[str]) -> str:
    """`recorded` itself, or else an id of its form, that none of the `known` texts holds as an id."""
    text = "\n".join(known)
    if counter := _COUNTER.fullmatch(recorded.removeprefix("#")):
        prefix, digits = counter.groups()
        if prefix:
            taken = re.findall(rf"(?i){re.escape(prefix)}(\d{{1,15}})(?!\w)", text)
        else:
            labels = rf"{_ID_LABEL}|{re.escape(label)}\W{{1,4}}" if label else _ID_LABEL
            taken = re.findall(rf'(?m)(?:{labels}|^|"(?=\d+":))(\d{{1,15}})(?![\w-]|\.\d)', text)
        if int(digits) not in (numbers := set(map(int, taken))):
            return recorded
        highest = max(number for number in numbers if len(str(number)) <= len(digits) + 2)
        return recorded.removesuffix(digits) + str(next(n for n in count(highest) if n not in numbers)).zfill(
            len(digits)
        )
    chance, candidate = Random(f"{recorded} {len(text)}"), recorded
    for attempt in count():
        if candidate not in text:
            break
        candidate = _scrambled(recorded, chance) + "0" * (attempt // 20)  # a short form may have no free id left
    return candidate


def _scrambled(id: str, chance: Random) -> str:
    """Keeps a prefix such as `cus_`, the kind of each character, and the version of a UUID."""
    prefix = re.match(r"(?:[A-Za-z]{1,7}[_-](?=.*\d))?", id)
    start = prefix.end() if prefix else 0
    is_hex = re.fullmatch(r"[\da-fA-F-]+", id[start:]) is not None
    kept = (14, 19) if is_hex and len(id) == 36 else ()
    alphabets = [
        string.digits,
        *(each[: 6 if is_hex else 26] for each in (string.ascii_lowercase, string.ascii_uppercase)),
    ]
    return "".join(
        char if at < start or at in kept else chance.choice(next((each for each in alphabets if char in each), char))
        for at, char in enumerate(id)
    )
