"""Which calls a fault falls on, and what is refused."""

import asyncio
import json
import os
import re
import subprocess
import sys

import pytest
from support import KEY_VALUE, make_world, run_cli

import simlayer
from simlayer import InputError

GET, SET = ("get", {"key": "a"}), ("set", {"key": "b", "value": "2"})
ORDER = ("add_orders", {"orders": [{"item": "tea"}, {"item": "jam"}]})


def kinds(sim, *calls):
    return [(sim.step(*call).fault or {}).get("kind") for call in calls]


def test_at_counts_only_the_calls_that_the_entry_matches(store):
    sim = store.start(faults=[{"kind": "error", "tools": ["s*t"], "at": [2, 3]}])
    assert kinds(sim, GET, SET, ("nope", {}), GET, SET, SET, SET) == [None, None, None, None, "error", "error", None]


def test_every_matching_entry_counts_and_the_first_that_fires_wins(store):
    sim = store.start(faults=[{"kind": "error", "at": [1, 2]}, {"kind": "timeout", "at": [2, 3]}])
    assert kinds(sim, GET, GET, GET, GET) == ["error", "error", "timeout", None]


def test_an_entry_with_nothing_to_act_on_leaves_the_call_to_the_next_and_keeps_no_write(store):
    sim = store.start(faults=[{"kind": "truncate", "length": 99}, {"kind": "error"}])
    assert kinds(sim, SET) == ["error"]
    assert sim.state == store.state


def test_a_lasting_condition_begins_even_on_a_call_that_another_entry_wins(store):
    sim = store.start(faults=[{"kind": "error", "at": [1]}, {"kind": "read_only", "at": [1]}])
    assert kinds(sim, SET, GET, SET) == ["error", None, "read_only"]


def test_expired_credentials_last_until_they_are_renewed(store):
    sim = store.start(faults=[{"kind": "auth_expired", "at": 2, "until": "list"}])
    assert kinds(sim, GET, GET, SET, ("list", {}), GET) == [None, "auth_expired", "auth_expired", None, None]


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ({"server": "till"}, [False, False, False, True]),
        ({"tools": "shop/*_orders", "writes": False}, [False, False, True, False]),
        ({"writes": True}, [True, True, False, False]),
        ({"arguments": {"item": "t*"}}, [False, True, False, False]),
        ({"arguments": {"orders": {"item": "jam"}}}, [True, False, False, False]),
        ({"arguments": {"orders": {"item": "salt"}}}, [False] * 4),
    ],
)
def test_selectors(shop, selector, expected):
    calls = [ORDER, ("remove_orders", {"item": "tea"}), ("shop/list_orders", {}), ("show_receipt", {})]
    assert [kind == "error" for kind in kinds(shop.start(faults=[{"kind": "error", **selector}]), *calls)] == expected


def test_a_rate_depends_on_the_seed_the_entry_and_the_place_alone(store):
    entry = {"kind": "error", "tools": ["get"], "rate": 0.2}
    alone = kinds(store.start(seed=3, faults=[entry]), *[GET] * 2000)
    assert 340 < alone.count("error") < 460
    busy = store.start(seed=3, faults=[{"kind": "timeout", "tools": ["set"], "rate": 0.5}, entry])
    assert kinds(busy, *[SET, ("get", {"key": "z"})] * 200)[1::2] == alone[:200]
    assert kinds(store.start(seed=4, faults=[entry]), *[GET] * 200) != alone[:200]
    assert set(kinds(store.start(faults=[entry | {"rate": 0}]), *[GET] * 200)) == {None}
    assert set(kinds(store.start(faults=[entry | {"rate": 1}]), *[GET] * 200)) == {"error"}


@pytest.mark.slow
def test_another_process_meets_the_same_faults(write_world):
    folder = write_world(KEY_VALUE)
    script = "import simlayer, sys; s = simlayer.load(sys.argv[1]).start(seed=5, faults='harsh')\n"
    script += "print([s.step('set', {'key': 'k', 'value': n}).text for n in range(60)])"
    said = {
        subprocess.check_output([sys.executable, "-c", script, folder], env=os.environ | {"PYTHONHASHSEED": salt})
        for salt in "12"
    }
    assert len(said) == 1
    assert b"timed out" in said.pop()


async def test_concurrent_steps_are_counted_in_call_order(store):
    sim = store.start(faults=[{"kind": "error", "at": [2]}])
    replies = await asyncio.gather(*(sim.astep(*GET) for _ in range(3)))
    assert [reply.is_error for reply in replies] == [False, True, False]


def test_none_means_the_worlds_own_and_an_empty_list_means_none(write_world):
    spec = KEY_VALUE + "faults: [{kind: error}]\nfault_profiles: {slow: [{kind: timeout}]}\n"
    world = simlayer.load(write_world(spec), answer_with=["rule"])
    chosen = [None, [], "none", "slow", {"faults": [{"kind": "rate_limit"}]}]
    assert [kinds(world.start(faults=f), SET)[0] for f in chosen] == ["error", None, None, "timeout", "rate_limit"]
    assert list(world.fault_profiles) == ["none", "mild", "moderate", "harsh", "slow"]
    assert kinds(world.restore(world.start(faults=[]).snapshot()), SET) == [None]


@pytest.mark.slow
def test_profiles_grow_harsher(case):
    def fired(profile):
        sim = case.world.start(faults=profile)
        return sum(kind is not None for kind in kinds(sim, *case.calls(0, 200)))

    assert 0 == fired("none") < fired("mild") < fired("moderate") < fired("harsh") < 170


def test_observe_fires_nothing_but_takes_its_place(store):
    sim = store.start(faults=[{"kind": "error", "at": [1, 2]}])
    sim.observe(*SET, "OK")
    assert (sim.episode.steps[0].fault, sim.state["items"]["b"]) == (None, "2")
    assert kinds(sim, GET, GET) == ["error", None]


def test_a_step_that_raises_counts_for_nothing(store):
    sim = store.start(faults=[{"kind": "lost_reply", "at": [1]}], strict=True)
    with pytest.raises(simlayer.Unanswerable):
        sim.step("scramble")
    assert kinds(sim, SET) == ["lost_reply"]


def test_a_fault_says_when_the_reply_under_it_was_a_guess(store):
    reply = store.start(faults=[{"kind": "lost_reply"}]).step("scramble")
    assert reply.fault == {"kind": "lost_reply", "applied": True, "guessed": True}


@pytest.mark.parametrize("cursor", ["nonsense", "00000000-1", 7, ["x"]])
def test_a_cursor_that_was_never_given_is_an_error_observation(shop, cursor):
    sim = shop.start(faults=[{"kind": "paginate"}])
    sim.step(*ORDER)
    assert sim.step("list_orders", {"cursor": None}).structured["next_cursor"]
    assert "cursor is invalid" in sim.step("list_orders", {"cursor": cursor}).text


def test_a_page_that_fails_can_be_asked_for_again(shop):
    sim = shop.start(faults=[{"kind": "paginate"}, {"kind": "error", "at": [3]}])
    sim.step(*ORDER)
    rest = {"cursor": sim.step("list_orders").structured["next_cursor"]}
    assert sim.step("list_orders", rest).failed
    assert sim.step("list_orders", rest).structured == {"total": 2, "orders": [{"item": "jam"}]}


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        ([{"kind": "lost_replay"}], "faults[0].kind: unknown fault kind 'lost_replay'; did you mean 'lost_reply'?"),
        ([{"kind": "error", "rate": 20}], "faults[0].rate: a rate is from 0 to 1, not 20; for 20% write 0.2"),
        ([{"kind": "error", "rate": -0.1}], "a rate is from 0 to 1"),
        ([{"kind": "error", "rate": float("nan")}], "rate"),
        ([{"kind": "error", "rate": 0.1, "at": [1]}], "give `at` or `rate`, not both"),
        ([{"kind": "error", "at": [0]}], "counted from 1"),
        ([{"kind": "error", "tools": ["add_ordrs*"]}], "no tool matches 'add_ordrs*'; did you mean 'add_orders'?"),
        ([{"kind": "error", "tools": []}], "matches no tool"),
        ([{"kind": "error", "server": "shops"}], "no server matches 'shops'; did you mean 'shop'?"),
        ([{"kind": "error", "server": "till", "tools": "add_orders"}], "no tool matches"),
        ([{"kind": "error", "tools": "list_orders", "writes": True}], "none of these tools writes"),
        ([{"kind": "error", "arguments": {"itme": 1}}], "did you mean 'item'?"),
        ([{"kind": "error", "tool": "x"}], "unknown key; did you mean 'tools'?"),
        ([{"kind": "disk_full", "free_bytes": -1}], "free_bytes"),
        ([{"kind": "misleading"}], "`text`"),
        ([{"kind": "auth_expired", "until": "login"}], "no tool matches 'login'"),
        (["timeout"], "a fault needs a `kind`"),
        ({"kind": "error"}, "expected a list of faults"),
        ("hars", "did you mean 'harsh'?"),
        ("timeout", "{kind: timeout}"),
        ("absent.yaml", "absent.yaml"),
        (object(), "must be JSON data"),
    ],
)
def test_bad_faults_are_refused(shop, faults, message):
    with pytest.raises(InputError, match=re.escape(message)):
        shop.start(faults=faults)


def test_a_bad_profile_in_a_world_is_refused_at_its_line(write_world):
    spec = KEY_VALUE.strip() + "\nfault_profiles:\n  mine:\n  - {kind: error, tools: [gett]}\n"
    with pytest.raises(InputError, match=rf"world.yaml:{spec.count(chr(10))}: fault_profiles.mine.*mean 'get'"):
        simlayer.load(write_world(spec))


def test_a_snapshot_with_damaged_counters_is_refused(store):
    sim = store.start(faults=[{"kind": "error"}])
    sim.step(*GET)
    with pytest.raises(InputError, match="damaged"):
        store.restore(sim.snapshot() | {"faults": []})


@pytest.mark.slow
def test_play_takes_a_file_of_faults_and_logs_them(tmp_path):
    world, file, log = make_world(tmp_path / "w", KEY_VALUE), tmp_path / "faults.yaml", tmp_path / "log.jsonl"
    file.write_text("faults:\n- {kind: lost_reply, at: [1]}\n")
    done = run_cli("play", world, "--faults", file, "-o", log, "--json", input="set key=k value=v\nget k\n")
    assert [json.loads(line)["is_error"] for line in done.stdout.splitlines()] == [True, False]
    assert [s.fault for s in simlayer.read_episodes(log)[0].steps] == [{"kind": "lost_reply", "applied": True}, None]
    file.write_text("faults:\n- kind: error\n  rate: 2\n")
    refused = run_cli("play", world, "--faults", file, input="")
    assert refused.returncode == 2
    assert "faults.yaml:3: faults[0].rate" in refused.stderr


def test_one_record_with_a_list_in_it_is_paged_only_if_its_tool_is_named(write_world):
    booking = dict.fromkeys("abcdef", 1) | {"passengers": ["Ann", "Bo"]}
    spec = {"format": 1, "domain": "mcp", "tools": [{"name": "get"}], "rules": [{"tool": "get", "json": booking}]}
    world = simlayer.load(write_world(json.dumps(spec)))
    assert kinds(world.start(faults=[{"kind": "paginate"}]), GET) == [None]
    assert kinds(world.start(faults=[{"kind": "paginate", "tools": "get"}]), GET) == ["paginate"]
