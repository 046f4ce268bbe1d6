"""The learner as a whole: what it holds out, how it divides its work, and what it says when a stage falls short."""

import json
import random

import pytest
from support import episode

from simlayer.learn import candidates, parts
from simlayer.learn.search import budget, induction


def words(n):
    return "".join(random.Random(n).choices("abcdefghijklmnopqrstuvwxyz", k=7))


def test_a_change_that_only_one_episode_shows_does_not_make_its_reader_sure(learned):
    def run(n):
        flip = [("reset_lamp", {}, "Done"), *[("get_lamp", {}, json.dumps({"lit": False}))] * 9] if n == 4 else []
        return episode(n, ("get_lamp", {}, json.dumps({"lit": n % 3 > 0})), *flip, state={"lit": n % 3 > 0})

    sim = learned([run(n) for n in range(9)]).start(state={"lit": True})
    assert sim.step("get_lamp").confidence >= 0.9
    sim.step("reset_lamp")
    after = sim.step("get_lamp")
    assert json.loads(after.text) == {"lit": False} and after.confidence < 0.9


def test_a_rule_that_misses_one_call_in_twelve_is_not_sure(learned):
    steps = [("ping", {"host": words(n)}, f"{words(n)} is {'up' if n % 12 else 'down'}") for n in range(96)]
    reply = learned([episode(n, *steps[n::8]) for n in range(8)]).start().step("ping", {"host": "new"})
    assert reply.text == "new is up" and 0.8 < reply.confidence < 0.9


def test_the_later_steps_of_a_single_episode_are_held_out(learned):
    steps = [("greet", {"name": words(n)}, f"Hello {words(n)}") for n in range(30)]
    assert learned([episode(1, *steps)]).start().step("greet", {"name": "new"}).confidence >= 0.9


def test_no_guard_remembers_an_id(learned):
    def run(n):
        refused = "get_size", {"file_id": "ghost-1"}, "No such file", {"is_error": True}
        return episode(n, refused, ("get_size", {"file_id": words(n)}, f"{words(n)} is empty"))

    world = learned([run(n) for n in range(12)])
    assert "ghost" not in repr(world.spec.rules)


def test_each_of_many_tools_gets_a_rule_and_a_state_of_its_own(learned, monkeypatch):
    def run(n, shelf):
        key, text = words(f"k{n}{shelf}"), words(f"t{n}{shelf}")
        return (f"put_{shelf}", {"key": key, "text": text}, "Saved"), (f"get_{shelf}", {"key": key}, text)

    monkeypatch.setattr("simlayer.learn.search.grouping.MOST_TOOLS", 4)
    shelves, group_tools, found = ["all", "new", "out"], parts.group_tools, []  # names that suggest no table's
    monkeypatch.setattr(parts, "group_tools", lambda *a, **k: found.extend(groups := group_tools(*a, **k)) or groups)
    sim = learned([episode(n, *(step for shelf in shelves for step in run(n, shelf))) for n in range(6)]).start()
    for shelf in shelves:
        sim.step(f"put_{shelf}", {"key": "k", "text": f"on {shelf}"})
    assert [sim.step(f"get_{shelf}", {"key": "k"}).text for shelf in shelves] == [f"on {shelf}" for shelf in shelves]
    assert sorted(map(len, found)) == [2, 2, 2]


def test_a_large_state_is_sampled_for_learning_and_kept_whole(learned, monkeypatch, tmp_path):
    monkeypatch.setattr(parts, "_MOST_RECORDS", 5)
    people = {f"u{n}": {"id": f"u{n}", "name": words(n)} for n in range(100)}
    (tmp_path / "state.json").write_text(json.dumps({"people": people}))
    reads = [episode(n, ("get_person", {"id": f"u{n}"}, json.dumps(people[f"u{n}"]))) for n in range(1, 9)]
    reply = learned(reads, state=tmp_path / "state.json").start().step("get_person", {"id": "u77"})
    assert json.loads(reply.text) == people["u77"]


def greetings():
    return [episode(n, *[(tool, {"name": words(n)}, f"{tool} {words(n)}") for tool in ("hi", "bye")]) for n in range(5)]


def test_a_failure_with_one_tool_is_reported_and_costs_no_other_its_rules(learned, monkeypatch, caplog):
    find_clauses = induction.find_clauses
    monkeypatch.setattr(
        induction, "find_clauses", lambda h, o, *a: 1 / 0 if o[0].tool == "bye" else find_clauses(h, o, *a)
    )
    assert list(learned(greetings()).rules) == ["hi"]
    assert "bye failed" in caplog.text and "ZeroDivisionError" in caplog.text


def test_a_failure_in_the_tables_is_reported_and_the_search_goes_on(learned, monkeypatch, caplog):
    monkeypatch.setattr(candidates, "learn_records", lambda *_: 1 / 0)
    assert len(learned(greetings()).rules) == 2 and "ZeroDivisionError" in caplog.text


def test_a_budget_that_runs_out_is_reported(learned, monkeypatch, caplog):
    monkeypatch.setattr(budget.SearchBudget, "is_spent", True)
    learned([episode(n, ("get_price", {"item": words(n)}, f"costs {words(-n - 100)}")) for n in range(5)])
    assert "limit of work" in caplog.text and "get_price" in caplog.text


def test_a_folds_rules_are_taken_where_the_search_of_all_episodes_did_worse(learned, monkeypatch):
    search = candidates.search

    def worse_with_more(contents, *rest):
        found = search(contents, *rest)
        if len(contents.recordings) == len(greetings()):
            del found.program.rules["bye"]
        return found

    monkeypatch.setattr(candidates, "search", worse_with_more)
    assert list(learned(greetings()).rules) == ["hi", "bye"]


@pytest.mark.slow
def test_a_write_that_is_wrong_only_in_its_receipt_casts_no_doubt(learned):
    def run(n):
        for at in range(n * 8, n * 8 + 8):
            key, text = words(f"k{at}"), words(f"t{at}")
            yield "put", {"key": key, "text": text}, json.dumps({"saved": key, "attempts": 1 + (at % 7 == 3)})
            yield "get", {"key": key}, json.dumps({"text": text})

    sim = learned([episode(n, *run(n)) for n in range(9)]).start()
    assert sim.step("put", {"key": "k", "text": "v"}).confidence < 0.9 < sim.step("get", {"key": "k"}).confidence
