"""Under a fault a stand-in returns what its function's annotation says, or raises."""

import json
import time
from contextlib import suppress
from dataclasses import dataclass

import pytest

import simlayer

ROWS = [{"id": number, "tags": ["a", "b, [c"]} for number in range(6)]


@dataclass
class Row:
    id: int
    tags: list[str]


def rows() -> list[Row]: ...
def plain(): ...
async def found(cursor: str = "") -> dict: ...
def one() -> Row: ...
def count() -> int: ...
def lines() -> str: ...


REPLIES = {rows: ROWS, plain: ROWS, found: {"total": 6, "rows": ROWS}, one: ROWS[0], count: 6, lines: "a\nb\nc\nd\n"}


@pytest.fixture
def under(tmp_path):
    def stand_in(function, **fault):
        reply = REPLIES[function]
        rule = {"tool": function.__name__, "text": reply if function is lines else json.dumps(reply)}
        spec = {"format": 1, "domain": "mcp", "tools": simlayer.Functions([function]).tools, "rules": [rule]}
        (tmp_path / "world.yaml").write_text(json.dumps(spec))
        stand_in.sim = simlayer.load(tmp_path).start(faults=[fault | {"tools": function.__name__}])
        return simlayer.Functions([function], simulate=stand_in.sim).functions[0]

    return stand_in


@pytest.mark.parametrize("function", [plain, found, lines])
async def test_paginate_does_not_fire_on_a_function_since_that_cannot_turn_pages(under, function):
    result = under(function, kind="paginate")()
    assert (await result if function is found else result) == REPLIES[function]
    assert not under.sim.fired_faults
    assert [step.arguments for step in under.sim.episode.steps] == [{}]
    assert "next_cursor" in under.sim.step(function.__name__).text


def test_an_episode_in_which_a_failure_of_the_simulator_was_caught_is_not_graded(write_world):
    spec = "{format: 1, domain: mcp, tools: [{name: count}], tasks: [{id: t, prompt: Wait, checks: [{changes: []}]}]}"
    sim = simlayer.load(write_world(spec)).start(task="t", strict=True)
    assert sim.grade().passed
    with suppress(Exception):
        simlayer.Functions([count], simulate=sim).functions[0]()
    for each in (sim, sim.fork()):
        with pytest.raises(simlayer.Unanswerable):
            each.grade()


def test_a_cut_list_keeps_its_whole_items_wherever_the_cut_is(under):
    for length in range(1, len(json.dumps(ROWS)), 5):
        kept = under(plain, kind="truncate", length=length)()
        assert kept == ROWS[: json.dumps(ROWS)[:length].count("}")]
    assert under(rows, kind="truncate")() == [Row(**row) for row in ROWS[:3]]


async def test_a_cut_dict_raises_and_does_not_just_lack_a_field(under):
    with pytest.raises(RuntimeError, match="cut short"):
        await under(found, kind="truncate")()


@pytest.mark.parametrize(
    ("function", "kind"), [(one, "truncate"), (one, "empty"), (rows, "corrupt_schema"), (count, "empty")]
)
def test_what_cannot_be_read_as_the_type_raises(under, function, kind):
    with pytest.raises(RuntimeError, match="the reply cannot be read"):
        under(function, kind=kind)()


@pytest.mark.slow
def test_a_caller_that_waits_gets_past_a_rate_limit(under):
    limited = under(count, kind="rate_limit", retry_after=1.05, at=1)
    with pytest.raises(RuntimeError, match="Rate limit"):
        limited()
    time.sleep(1.1)
    assert limited() == 6
