"""Taking out of a recorded reply what belongs to the record that it was about, and putting in the asked one."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from simlayer.core.compare.times import TIME
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.state import ABSENT, get_in, leaves

UNKNOWN = "unknown"

_WORD = re.compile(r"\w(?:[\w@.+-]*\w)?")
_PLAIN = re.compile(r"[A-Za-z][a-z_ ]*[.!]?|[A-Z_]+")  # a status or a short message, as against a name or a number
_SENTENCE = re.compile(r" [a-z]|[a-z]: ")  # as against a person's name
_SHORT_REPLY = 3  # fields
_DEEPEST_RECORD = 4


class Blanker:
    """Keeps what the call gives and what the replies about other records share, and blanks the rest."""

    def __init__(self, arguments: JsonObject, new_ids: Iterable[str], *, writes: bool) -> None:
        self._given = {*(str(value) for _, value in leaves(arguments)), *arguments, *new_ids}
        self._given_words = {word for value in self._given for word in _WORD.findall(value)}
        self._writes = writes

    def data(self, value: Json, others: Sequence[Json]) -> Json:
        """`others` are the same tool's replies about other records, one for each."""
        if isinstance(value, str):
            return self.text(value, [other for other in others if isinstance(other, str)])
        if self._writes and value in others:
            return value
        # The wording of a short reply belongs to no record if it acknowledges a write, or comes with no results.
        finds_nothing = isinstance(value, dict) and [] in value.values()
        acknowledges = (self._writes or finds_nothing) and len(list(leaves(value))) <= _SHORT_REPLY
        return self._part(value, others, acknowledges)

    def text(self, text: str, others: Sequence[str]) -> str:
        if text in others and (self._writes or _shared(text, others)):
            return text
        vocabularies = [set(_WORD.findall(other)) for other in others]
        acknowledges = self._writes and "\n" not in text.strip()

        def kept(found: re.Match[str]) -> str:
            word, before = found[0], text[max(0, found.start() - 9) : found.start()].rstrip(" ")
            label = word.isalpha() and re.match(r"""['"]?[:=]""", text[found.end() : found.end() + 2])
            votes = sum(word in vocabulary for vocabulary in vocabularies)
            shared = votes > 0 and (votes == len(others) or (word.isalpha() and 2 * votes > len(others)))
            wording = word.isalpha() and (word.islower() or word == "ID" or not before or before[-1] in ".!")
            return word if word in self._given_words or label or shared or (acknowledges and wording) else UNKNOWN

        return re.sub(rf"{UNKNOWN}(?: {UNKNOWN})+", UNKNOWN, _WORD.sub(kept, text))

    def _part(self, value: Json, others: Sequence[Json], acknowledges: bool) -> Json:
        if isinstance(value, dict):
            # Keys that differ from one record to the next are data too.
            objects = [other for other in others if isinstance(other, dict)]
            return {
                key: self._part(item, [other[key] for other in objects if key in other], acknowledges)
                for key, item in value.items()
                if not re.search(r"\d{2}|@", key) or key in self._given or any(key in other for other in objects)
            }
        if value is None or isinstance(value, bool) or _shared(value, others):
            return value
        if isinstance(value, list):
            if len(value) == 1 and isinstance(value[0], dict):
                return [self._part(value[0], [o[0] for o in others if isinstance(o, list) and o], acknowledges)]
            return [item for item in value if all(str(leaf) in self._given for _, leaf in leaves(item))]
        outcome = self._writes and isinstance(value, str) and _PLAIN.fullmatch(value) and others.count(value) > 1
        if outcome or str(value) in self._given:
            return value
        if acknowledges and isinstance(value, str) and not self._writes:
            return value if " " in value and _PLAIN.fullmatch(value) else ""
        if acknowledges and isinstance(value, str) and (_PLAIN.fullmatch(value) or _SENTENCE.search(value)):
            return self.text(value, [other for other in others if isinstance(other, str)])
        return _blank(value)


def _blank(value: Json) -> Json:
    """The empty value of its type. A Unix time stays one, in 2001, since 0 does not show its unit."""
    if type(value) in (int, float) and TIME.fullmatch(str(value)):
        return type(value)(10 ** (len(str(int(value))) - 1))
    return type(value)()


def _is_blank(value: Json) -> bool:
    return value in ("", 0, [], None) or (type(value) in (int, float) and value == _blank(value))


def _shared(value: Json, others: Sequence[Json]) -> bool:
    """All the others have it; for a plain word such as a status, most of them."""
    votes = sum(other == value for other in others)
    plain = value in (0, []) or (isinstance(value, str) and _PLAIN.fullmatch(value) is not None)
    return votes > 0 and (votes == len(others) or (plain and 2 * votes > len(others)))


def with_own_record(
    reply: Json, ids: Mapping[str, Json], sources: Sequence[Json], given: Collection[object], *, writes: bool
) -> Json:
    """The reply, with the values of the record that has these `ids` where one of the `sources` holds it.

    A write may have changed the record since, so its reply has only the blanks filled that it has not `given`.
    """
    wanted = {str(id) for id in ids.values()}
    shown = next((part for _, part in _objects(reply) if not wanted.isdisjoint(map(str, part.values()))), reply)
    if not isinstance(shown, dict) or not shown:
        return reply
    held = {field: str(value) for field, value in shown.items() if str(value) in wanted}
    for source in sources:
        records = [
            record
            for key, record in _objects(source)
            if 2 * len(record.keys() & shown.keys()) > len(shown) and _is_named(key, record, held or ids, wanted)
        ]
        if records:
            open_fields = [field for field in shown if not writes or _is_blank(shown[field])]
            values = {field: [record[field] for record in records if field in record] for field in open_fields}
            known = {field: each[0] for field, each in values.items() if each and each.count(each[0]) == len(each)}
            if writes:
                known = {field: value for field, value in known.items() if value is not None and field not in given}
            return _replaced(reply, shown, shown | known)
    return reply


def _is_named(key: str, record: JsonObject, ids: Mapping[str, Json], wanted: set[str]) -> bool:
    matches = [str(value) == str(id) for field, id in ids.items() if (value := get_in(record, [field])) is not ABSENT]
    return all(matches) if matches else key in wanted


def _objects(value: Json, key: str = "", depth: int = 0) -> Iterator[tuple[str, JsonObject]]:
    """Each object, outermost first, with the key under which it lies."""
    if isinstance(value, dict):
        yield key, value
    if depth < _DEEPEST_RECORD and isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else (("", item) for item in value):
            if isinstance(item, dict | list):
                yield from _objects(item, name, depth + 1)


def _replaced(value: Json, old: JsonObject, new: JsonObject) -> Json:
    if value is old:
        return new
    if isinstance(value, dict):
        return {key: _replaced(item, old, new) for key, item in value.items()}
    return [_replaced(item, old, new) for item in value] if isinstance(value, list) else value
