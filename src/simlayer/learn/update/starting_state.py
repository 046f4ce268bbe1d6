"""Which state and database a world is learned with: those given now, or those that it has."""

from msgspec import Struct

from simlayer.core.jsontext import JsonObject, dumps
from simlayer.core.placeholders import PLACEHOLDER, key_id
from simlayer.learn.update.checksums import checksum
from simlayer.learn.update.merging import fingerprint


class Start(Struct):
    state: JsonObject | None = None  # `None` leaves it to the episodes
    dump: JsonObject | None = None
    is_edited: bool = False  # whether `state` holds a person's edits
    displaced: JsonObject | None = None  # a person's state that gives way to the one that is given


def is_edited(state: JsonObject, notes: dict[str, str]) -> bool:
    return bool(state) and notes.get("state") != checksum([state])


def choose_start(
    given: JsonObject | None, dump: JsonObject | None, old: JsonObject, notes: dict[str, str], edited: bool, fresh: bool
) -> Start:
    """`old` is the world's state, `notes` are its ledger's, and `edited` says that a person wrote or changed `old`."""
    if edited:
        # A script that names the same files on every run does not mean to undo the edits.
        given = None if given is not None and _is_same(given, notes.get("given", "")) else given
        dump = None if dump is not None and _is_same(dump, notes.get("sql", "")) else dump
        loses = given not in (None, old) or (dump is not None and _database(old) not in (None, dump))
        start = Start(old if given is None else given, dump, given is None, old if loses else None)
    else:
        keeps = given is None and bool(old) and not fresh and "derived" not in notes
        start = Start(old if keeps else given, dump)
    if start.dump is None and not fresh and _database(start.state or {}) is None:
        start.dump = _database(old)
    return start


def next_notes(
    given: JsonObject | None, dump: JsonObject | None, notes: dict[str, str], start: Start, state: JsonObject
) -> dict[str, str]:
    """What the next run must know of the `state` that this one writes."""
    new: dict[str, str] = {name: notes[name] for name in ("given", "sql") if name in notes}
    new |= {name: _checksum(value) for name, value in (("given", given), ("sql", dump)) if value is not None}
    if not start.is_edited:
        new["state"] = checksum([state])
    return new | ({"derived": "1"} if start.state is None else {})


def _checksum(value: JsonObject) -> str:
    """Of the data apart from its secrets; then, if it has any, the id of their key and a checksum of them."""
    secrets = PLACEHOLDER.findall(dumps(value).decode())
    return ".".join([fingerprint(value)[:8], *([key_id(secrets[0]), checksum(secrets)] if secrets else [])])


def _is_same(value: JsonObject, noted: str) -> bool:
    """Whether this data was given before. Secrets that another user's key stands in for cannot be compared."""
    now, then = _checksum(value).split("."), noted.split(".")
    return now == then if now[1:2] == then[1:2] else now[0] == then[0]


def _database(state: JsonObject) -> JsonObject | None:
    """As `--sql` stores it."""
    named = (value for key, value in state.items() if key == "database" or key.endswith("_database"))
    return next((value for value in named if isinstance(value, dict) and "schema" in value), None)
