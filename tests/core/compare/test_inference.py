import json
import random
import re
import uuid
from datetime import UTC, datetime, timedelta

import pytest

from simlayer.core.compare.given import GivenValues
from simlayer.core.compare.inference import infer_generated
from simlayer.core.records import Episode, Step

START = datetime(2030, 5, 6, 7, 8, 9, tzinfo=UTC)


def clock(n):
    return START + timedelta(seconds=7.013 * n)


def stored(n):
    return START - timedelta(seconds=random.Random(n).randrange(10**8))


def word(n, alphabet, length):
    return "".join(random.Random(n).choices(alphabet, k=length))


def inferred(reply, tool="write", arguments=lambda n: {"n": n}, state=None):
    """From four episodes of three calls, numbered through."""

    def step(n):
        said = reply(n)
        return Step(tool, arguments(n), said if isinstance(said, str) else json.dumps(said))

    episodes = [Episode(id=str(e), domain="mcp", steps=[step(3 * e + n) for n in range(3)]) for e in range(4)]
    return list(infer_generated(episodes, GivenValues(state), {"write"}).values())


@pytest.mark.parametrize(
    ("kind", "place", "value"),
    [
        ("time", "at", lambda n: clock(n).isoformat()),
        ("time", "at", lambda n: clock(n).strftime("%a, %d %b %Y %H:%M:%S")),
        ("time", "at", lambda n: int(clock(n).timestamp() * 1000)),
        ("time", "created", lambda n: str((START + timedelta(days=n)).date())),
        ("id", "ref", lambda n: str(uuid.UUID(int=random.Random(n).getrandbits(128)))),
        ("id", "id", lambda n: "cus_" + word(n, "ABCXYZabcxyz0123456789", 14)),
        ("id", "token", lambda n: "REDACTED_aaaa" + word(n, "0123456789abcdef", 12)),
        ("id", "noteId", lambda n: word(n, "0123456789abcdef", 8)),
        ("id", "order_id", lambda n: random.Random(n).randrange(10**5, 10**6)),
        ("duration", "took", lambda n: f"{random.Random(n).random():.3f}s"),
        ("size", "size", lambda n: f"{36 + n / 7:.2f} KB"),
    ],
)
@pytest.mark.parametrize("reply", [lambda k, v: {"data": [{k: v}]}, lambda k, v: f"Done.\n{k}: {v} (ok)"])
def test_generated_values_are_found_in_json_and_in_text(kind, place, value, reply):
    (entry,) = inferred(lambda n: reply(place, value(n)))
    assert entry.kind == kind
    assert re.fullmatch(entry.form, str(value(99)))
    assert not re.fullmatch(entry.form, "other")


@pytest.mark.parametrize(
    "reply",
    [
        lambda n: {"id": 4000 + n},
        lambda n: {"id": 1700000000 + n},
        lambda n: {"id": 4000 + 137 * n},
        lambda n: f"Created TASK-{995 + n}",
        lambda n: {"id": word(n % 3, "0123456789abcdef", 8)},
        lambda n: {"id": word(n, "abcdefgh", 4) + "-" + word(-n - 1, "aeiou", 3)},
        lambda n: {"sha256": word(n, "0123456789abcdef", 64)},
        lambda n: {"total_tokens": random.Random(n).randrange(10**5, 10**6)},
        lambda n: {"created": START.isoformat()},
        lambda n: {"ends": (START.replace(minute=0, second=0) + timedelta(hours=n)).isoformat()},
        lambda n: {"born": stored(n).isoformat()},
        lambda n: {"duration": 30 * n, "size": n + 20},
    ],
)
def test_counters_hashes_and_data_are_not_generated(reply):
    assert inferred(reply) == []


@pytest.mark.parametrize("name", ["valid_until", "ends"])
@pytest.mark.parametrize(
    "seconds", [lambda n: 30, lambda n: -3600, lambda n: 86400 * random.Random(n).randrange(1, 300)]
)
def test_a_time_at_a_distance_from_the_clock_is_not_generated(name, seconds):
    def reply(n):
        now = clock(n).isoformat()
        return {"created_at": now, "paid": now, name: (clock(n) + timedelta(seconds=seconds(n))).isoformat()}

    assert [entry.field for entry in inferred(reply)] == ["created_at", "paid"]


@pytest.mark.parametrize(("name", "seconds"), [("expiresAt", [60, 60, 60]), ("ends", [300, 30, 60])])
def test_a_deadline_is_not_generated_even_with_no_clock_beside_it(name, seconds):
    assert inferred(lambda n: {name: (clock(n) + timedelta(seconds=seconds[n % 3])).isoformat()}) == []


def test_what_was_given_is_not_generated():
    def reply(n):
        return {"at": clock(n).isoformat()}

    assert inferred(reply)
    assert not inferred(reply, arguments=lambda n: {"at": clock(n).timestamp()})
    assert not inferred(reply, state=[reply(n) for n in range(12)])
    assert not inferred(lambda n: f"Wrote {n + 100} bytes", arguments=lambda n: {"text": "x" * (n + 100)})


def test_what_reads_show_is_stored_unless_the_same_call_shows_something_else():
    def reply(n):
        return {"at": clock(n).isoformat(), "duration_ms": 201 + 7 * n}

    assert not inferred(lambda n: reply(n) | {"id": str(uuid.UUID(int=n << 70))}, tool="read")
    assert [entry.kind for entry in inferred(reply, tool="read", arguments=lambda n: {})] == ["time", "duration"]


def test_an_id_with_no_name_counts_once_later_calls_use_it():
    def made(n):
        return word(n, "abcxyz123789", 10)

    assert not inferred(made)
    (entry,) = inferred(made, arguments=lambda n: {"parent": made(n - 1)})
    assert re.fullmatch(entry.form, made(99))
    assert not re.fullmatch(entry.form, "successful")
