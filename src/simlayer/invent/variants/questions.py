"""Goals that make an agent read: questions about the state, and things described rather than named."""

import random
from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from simlayer.core import jsontext
from simlayer.core.english import singular
from simlayer.core.http import ADDRESS, is_route
from simlayer.core.jsontext import Json, JsonObject
from simlayer.invent.variants import routes
from simlayer.invent.variants.phrases import clause, describe_thing, describe_value, label
from simlayer.invent.variants.playing import PlayedCall, fields
from simlayer.tasks.calls import value_of
from simlayer.world.dependence import is_key_name

_MOST_PARTS = 5
_LONGEST_PART = 120


class StateQuestion(Struct, frozen=True):
    """A question about the state, as a clause of a request, with its answer."""

    clause: str
    answer: list[str]  # a right answer contains each


def questions(move: PlayedCall, rng: random.Random) -> list[StateQuestion]:
    """What could be asked that the reply to a read answers."""
    reply, found, is_rest = _shown(move), [], is_route(move.call.tool)
    looking = routes.clause(move, rng, {}) if is_rest else clause(move.call, rng, {})
    if isinstance(reply, str):
        whole = jsontext.dumps(move.before).decode() if reply.strip() else ""  # far quicker than walking a large state
        if not any(jsontext.dumps(word).decode()[1:-1] in whole for word in reply.split()):
            return []
        stored = "\n".join(value for _, value in fields(move.before) if isinstance(value, str))
        # A reply's own decoration is not in the state, and an agent need not repeat it.
        lines = ([line] if line in stored else [w for w in line.split() if w in stored] for line in reply.split("\n"))
        parts = _parts([part for line in lines for part in line if part.strip()])
        wanted = rng.choice(("what is there", "what you find"))
        return [StateQuestion(f"{looking} and tell me {wanted}", parts)] if parts else []
    for field, value in reply.items() if isinstance(reply, dict) else ():
        if parts := _parts(value):
            found.append(StateQuestion(f"{looking} and tell me the {_noun(field)}", parts))
    asking = rng.choice(("tell me", "let me know", "find out", "report"))
    given = [value for _, value in fields(move.call.arguments)]
    for kind, key, record in _records(reply):
        subject = describe_thing(kind, record[key], {})
        if is_rest:  # "issue 5" would be taken for the one at `/issues/5`, which may have another id
            subject = f"the {kind} whose {label(key)} is {describe_value(record[key], {})}"
        # A record that the call did not name may be known only within this reply.
        is_named = not is_rest and (not given or record[key] in given)
        lead = asking if is_named else f"{looking} and tell me"
        facts = ((field, _parts(value)) for field, value in record.items() if field != key)
        found += [StateQuestion(f"{lead} the {_noun(field)} of {subject}", parts) for field, parts in facts if parts]
    return found


def descriptions(move: PlayedCall) -> dict[str, list[str]]:
    """For each record that a read lists, by its name or id, the descriptions that fit no other."""
    records = list(_records(_shown(move)))
    facts = [(str(record[key]), f"the {kind} {fact}") for kind, key, record in records for fact in _facts(record, key)]
    uses = Counter(fact for _, fact in facts)
    found: dict[str, list[str]] = {}
    for name, fact in facts:
        if uses[fact] == 1:
            found.setdefault(name, []).append(fact)
    return found


def changed_records(before: PlayedCall, after: PlayedCall) -> set[tuple[str, str]]:
    """The kind, and the name or id, of each record that a read lists and later lists otherwise or not at all."""
    later = [record for _, _, record in _records(_shown(after))]
    return {(kind, str(record[key])) for kind, key, record in _records(_shown(before)) if record not in later}


def _shown(move: PlayedCall) -> Json:
    return routes.records_in(move) if is_route(move.call.tool) else value_of(move.reply)


def _noun(field: str) -> str:
    name = label(field)
    return f"'{name}' value" if name.endswith((" by", " at", " to", " on")) else name


def _facts(record: JsonObject, key: str) -> Iterator[str]:
    for field, value in record.items():
        if field != key and _parts(value):
            if isinstance(value, list):
                yield from (f"whose {label(field)} include {describe_value(item, {})}" for item in value)
            else:
                yield f"whose {_noun(field)} is {describe_value(value, {})}"


def _records(value: Json, kind: str = "item") -> Iterator[tuple[str, str, JsonObject]]:
    """The listed objects that have a name or id of their own, with what they are called and that field."""
    if isinstance(value, dict):
        for field, item in value.items():
            yield from _records(item, singular(label(field)))
    elif isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        for key in filter(is_key_name, value[0]):
            names = {str(item[key]) for item in value if isinstance(item.get(key), str | int)}
            if len(names) == len(value):
                yield from ((kind, key, item) for item in value)
                return


def _parts(value: Json) -> list[str]:
    """The texts to look for in an answer; none for a value with several spellings, such as true or 2.0.

    A link into a REST API is one, since an agent sees it with the address of the server that it calls.
    """
    items = value if isinstance(value, list) else [value]
    plain = all(type(item) in (str, int) or (type(item) is float and not item.is_integer()) for item in items)
    texts = [str(item) for item in items]
    fitting = plain and len(texts) <= _MOST_PARTS and all(text.strip() and len(text) <= _LONGEST_PART for text in texts)
    return texts if fitting and not any(ADDRESS in text for text in texts) else []
