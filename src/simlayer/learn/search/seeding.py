"""What the environment held before any episode began, pieced together from reads."""

from collections import Counter
from collections.abc import Iterator

from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.state import leaves
from simlayer.learn.search.calls import RecordedCall
from simlayer.learn.search.hidden import plural
from simlayer.learn.search.hypothesis import Hypothesis
from simlayer.learn.search.records import objects_in
from simlayer.learn.search.synthesis.likeness import tokens
from simlayer.world.dependence import is_key_name, noun_of, words

_MOST_CONFLICTS = 0.15


class _Table:
    """Records of one shape, by key."""

    def __init__(self, name: str, key_field: str, fields: set[str]) -> None:
        self.name, self.key_field, self.fields = name, key_field, fields
        self.predates_writes = False
        self.records: dict[str, JsonObject] = {}
        self.verdicts: Counter[bool] = Counter()  # whether a record looked the same when it was seen again

    def add(self, key: Json, record: JsonObject) -> None:
        if (known := self.records.get(str(key))) is not None:
            self.verdicts[all(known.get(name, value) == value for name, value in record.items())] += 1
            record = known | record | known if len(known) >= len(record) else record | known
        self.records[str(key)] = record


def seed_state(hypothesis: Hypothesis) -> JsonObject:
    """A map for each kind of record that reads show, that is the same in every episode, and that writes name."""
    tables: list[_Table] = []
    written: set[str] = set()
    for calls in hypothesis.episodes:
        touched: set[str] = set()
        for call in (call for call in calls if not call.outcome.failed):
            if call.writes:
                touched |= {str(leaf) for _, leaf in leaves([call.args, call.made])} | tokens(call.made)
                continue
            for key_field, key, record in _records(call):
                if str(key) not in touched:
                    table = _table_for(tables, call, key_field, record)
                    table.add(key, record)
                    table.predates_writes |= not touched
        written |= touched
    state: JsonObject = {}
    for table in tables:
        steady = table.verdicts[False] <= _MOST_CONFLICTS * table.verdicts.total()
        if steady and table.predates_writes and not written.isdisjoint(table.records):
            numbered = all(key.isdecimal() for key in table.records)
            keys = sorted(table.records, key=int) if numbered else table.records
            name = hypothesis.prefix + table.name
            name = name if name not in state else f"{name}_{len(state)}"
            state[name] = {key: table.records[key] for key in keys}
    return state


def _records(call: RecordedCall) -> Iterator[tuple[str, Json, JsonObject]]:
    keys = [(name, value) for name, value in call.args.items() if is_key_name(name) and isinstance(value, str | int)]
    if isinstance(call.value, dict) and len(keys) == len(call.args) == 1 and len(call.value) > 1:
        name, key = keys[0]
        if key in call.value.values() or not any(
            isinstance(v, list) and len(call.value) <= 3 for v in call.value.values()
        ):
            yield next((field for field, value in call.value.items() if value == key), name), key, call.value
            return
    for record in objects_in(call.value, depth=2):
        named = [name for name, value in record.items() if is_key_name(name) and isinstance(value, str | int)]
        if named and len(record) > 1:
            name = min(named, key=lambda name: (words(name)[-1] != "id", name != "id"))
            yield name, record[name], record


def _table_for(tables: list[_Table], call: RecordedCall, key_field: str, record: JsonObject) -> _Table:
    for table in tables:
        shared = len(table.fields & record.keys())
        if table.key_field == key_field and shared >= 0.75 * min(len(table.fields), len(record)):
            return table
    tables.append(_Table(plural(noun_of(call.tool)), key_field, set(record)))
    return tables[-1]
