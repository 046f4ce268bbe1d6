"""The records that a real JSON reply shows, and their places in the state."""

from collections.abc import Collection, Iterator
from itertools import islice

from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.state import ABSENT, KeyPath, get_in, set_in
from simlayer.world.dependence import is_key_name, words

_SAMPLES = 20  # members of a collection that show its shape


def id_fields(record: JsonObject) -> list[str]:
    """The fields that may identify a record. Its own `id` comes before a `name`, and that before an `owner_id`."""
    names = [name for name, value in record.items() if type(value) in (str, int) and _names_an_id(name)]
    return sorted(names, key=lambda name: (len(words(name)), not name.lower().endswith("id")))


def _names_an_id(name: str) -> bool:
    return is_key_name(name) or name.lower() in ("uid", "guid")


def _identity(record: JsonObject) -> tuple[str, Json] | None:
    return next(((name, record[name]) for name in id_fields(record)), None)


def containers(data: Json, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Json]]:
    """Every object and list in `data`, each before those that it holds."""
    if isinstance(data, dict | list):
        yield path, data
        for key, item in data.items() if isinstance(data, dict) else enumerate(data):
            if isinstance(item, dict | list):
                yield from containers(item, (*path, key))


def missing_records(simulated: Json, real: Json) -> list[list[JsonObject]]:
    """The records that only the real reply shows, in groups that stand at the same place in it."""
    shown = {(_place(path), _identity(each)) for path, each in containers(simulated) if isinstance(each, dict)}
    groups: dict[tuple[str, ...], dict[Json, JsonObject]] = {}
    for path, each in containers(real):
        if isinstance(each, dict) and (identity := _identity(each)) and (_place(path), identity) not in shown:
            place = _place(path[:-1] if path and path[-1] == str(identity[1]) else path)
            groups.setdefault(place, {})[identity] = each
    return [list(group.values()) for group in groups.values()]


def _place(path: KeyPath) -> tuple[str, ...]:
    return tuple(key for key in path if isinstance(key, str))


def homes(state: Json, records: list[JsonObject], given: Collection[str]) -> list[tuple[KeyPath, Json, str]]:
    """The collections that could hold the records, likeliest first, each with the field that tells them apart.

    A collection fits if the records have every field that its members share. An empty one may fit anything.

    Args:
        given: The values in the call's arguments, which may name the collection or the record.
    """
    fields = [name for name in id_fields(records[0]) if all(type(each.get(name)) in (str, int) for each in records)]
    fields = [name for name in fields if len({each[name] for each in records}) == len(records)]
    named = [name for name in fields if len(records) == 1 and str(records[0][name]) in given]
    fitting = [(path, held) for path, held in containers(state) if path and _has_shape_of(held, records)]
    found = []
    for path, held in fitting:
        if isinstance(held, list):
            keys = [name for name in fields if not held or name in held[0]][:1]
        else:
            peers = (
                [held] if held else [other for at, other in fitting if at[-1] == path[-1] and isinstance(other, dict)]
            )
            keys = _key_fields(peers, records, fields, named)
        found += [(path, held, name) for name in keys]
    return sorted(found, key=lambda home: (-sum(str(key) in given for key in home[0]), len(home[0]), not home[1]))


def _has_shape_of(held: Json, records: list[JsonObject]) -> bool:
    members = list(islice(held.values() if isinstance(held, dict) else held, _SAMPLES))
    if not all(isinstance(member, dict) for member in members):
        return False
    shared = set.intersection(*map(set, members)) if members else set()
    return not members or (bool(shared) and all(shared <= each.keys() for each in records))


def _key_fields(peers: list[JsonObject], records: list[JsonObject], fields: list[str], named: list[str]) -> list[str]:
    """The fields that may be a collection's key. A wrong number would take another record's place, so none is guessed.

    Args:
        peers: The collection, or if it is empty those of the same name.
        named: The fields whose value the call gave, so that a trial can prove them.
    """
    members = [(key, member) for peer in peers for key, member in peer.items() if isinstance(member, dict)]
    keys = [name for name in fields if all(str(member.get(name, key)) == key for key, member in members)]
    keys = [name for name in keys if members and name in members[0][1]] or keys
    if proven := [name for name in keys if name in named]:
        return proven
    numbers = [name for name in keys if len(words(name)) == 1 and type(records[0][name]) is int]
    return keys if len({tuple(each[name] for each in records) for name in numbers}) < 2 else []


def with_records(held: Json, records: list[JsonObject], field: str) -> Iterator[Json]:
    """The collection with the records in it, in each order that they may have. Known ones are brought up to date."""
    new = {str(record[field]): record for record in records}
    known = []
    for key, member in held.items() if isinstance(held, dict) else ((_key(each, field), each) for each in held):
        if key in new and isinstance(member, dict):
            member = member | {k: v for k, v in new.pop(key).items() if k in member and _same_form(member[k], v)}
        known.append((key, member))
    added = list(new.items())
    for members in ([*added, *known], [*added[::-1], *known], [*known, *added])[: 3 if added else 1]:
        yield dict(members) if isinstance(held, dict) else [member for _, member in members]


def _key(member: Json, field: str) -> str | None:
    return str(member.get(field)) if isinstance(member, dict) else None


def _same_form(stored: Json, shown: Json) -> bool:
    """The state may hold an id where a reply shows the whole record."""
    if isinstance(stored, list) and isinstance(shown, list) and stored and shown:
        return _same_form(stored[0], shown[0])
    return type(stored) is type(shown) or (None in (stored, shown) and not isinstance(shown, dict | list))


def corrected(state: Json, simulated: Json, real: Json, given: Collection[str]) -> Json:
    """The state, with the real value of each field that the tool showed just as the state has it."""
    objects: list[tuple[KeyPath, JsonObject]] = []
    for ours, theirs in _same_records(simulated, real):
        objects = objects or [(path, each) for path, each in containers(state) if isinstance(each, dict)]
        if (path := _source_of(ours, theirs, objects, given)) is None or not isinstance(
            held := get_in(state, path), dict
        ):
            continue
        fields = {k: v for k, v in theirs.items() if k in ours and held.get(k, ABSENT) == ours[k] != v}
        if held == ours or fields:
            state = set_in(state, path, theirs if held == ours else held | fields)
    return state


def _same_records(simulated: Json, real: Json) -> Iterator[tuple[JsonObject, JsonObject]]:
    """The objects that both replies show, and differently."""
    if simulated == real:
        return
    if isinstance(simulated, dict) and isinstance(real, dict):
        if (identity := _identity(simulated)) is None or real.get(identity[0]) == identity[1]:
            yield simulated, real
            for key, value in simulated.items():
                yield from _same_records(value, real.get(key))
    elif isinstance(simulated, list) and isinstance(real, list):
        by_id: dict[Json, list[JsonObject]] = {}
        for each in (each for each in real if isinstance(each, dict)):
            by_id.setdefault(_identity(each), []).append(each)
        for each in simulated:
            if isinstance(each, dict) and (identity := _identity(each)) and len(by_id.get(identity, ())) == 1:
                yield from _same_records(each, by_id[identity][0])


def _source_of(
    ours: JsonObject, theirs: JsonObject, objects: list[tuple[KeyPath, JsonObject]], given: Collection[str]
) -> KeyPath | None:
    """The one object of the state that the tool's is most like."""
    identity = _identity(ours)
    wrong = [name for name, value in ours.items() if theirs.get(name, ABSENT) != value] or list(ours)
    scores = []
    for path, held in objects:
        if identity and identity[0] in held and held[identity[0]] != identity[1]:
            continue
        if any(held.get(name, ABSENT) == ours[name] for name in wrong):
            named = sum(key in given or bool(identity and key == str(identity[1])) for key in path)
            scores.append((sum(held.get(k, ABSENT) == v for k, v in ours.items()) + named + (held == ours), path))
    scores.sort(key=lambda score: -score[0])
    is_clear = scores and scores[0][0] >= 2 and (len(scores) == 1 or scores[0][0] > scores[1][0])
    return scores[0][1] if is_clear else None
