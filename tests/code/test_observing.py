"""The state follows real replies, with or without an observer."""

import json

import pytest
from python_worlds import TICKETS, python_world, write_python_world

import simlayer

REAL = {
    "id": "0b5f1c1e-7a43-4f0e-9d55-3c1f2a9b7e10",
    "number": 41,
    "title": "Leak",
    "status": "open",
    "opened_at": "2026-03-04T05:06:07+00:00",
}


def observe(sim, tool, arguments, data, **options):
    sim.observe(tool, arguments, data if isinstance(data, str) else json.dumps(data), **options)


def test_real_ids_times_and_counters_replace_the_simulated_ones(tmp_path):
    sim = python_world(tmp_path).start()
    observe(sim, "open_ticket", {"title": "Leak"}, REAL)
    assert sim.state["tickets"] == {REAL["id"]: REAL}
    later = json.loads(sim.step("open_ticket", {"title": "Next"}).text)
    assert (later["number"], later["opened_at"]) == (42, "2026-03-04T05:06:08+00:00")


def test_a_time_that_means_never_is_stored_but_does_not_move_the_clock(tmp_path):
    sim = python_world(tmp_path).start()
    observe(sim, "open_ticket", {"title": "Leak"}, real := REAL | {"opened_at": "9999-12-31T23:59:59+00:00"})
    assert (sim.state["tickets"], sim.clock) == ({REAL["id"]: real}, 1)


def test_a_back_end_that_is_never_reset_starts_where_its_recordings_ended(tmp_path):
    write_python_world(tmp_path, TICKETS, backend="shared")
    old, closed = REAL | {"id": "older", "number": 3}, REAL | {"status": "closed"}
    calls = [("open_ticket", {"title": "Leak"}, REAL), ("close_ticket", {"id": REAL["id"]}, closed)]
    steps = [simlayer.Step(*call, json.dumps(data)) for *call, data in [*calls, ("get_ticket", {"id": "older"}, old)]]
    episodes = [simlayer.Episode(id=str(number), domain="mcp", steps=[step]) for number, step in enumerate(steps)]
    simlayer.write_episodes(tmp_path / "recordings.jsonl", episodes)
    sim = simlayer.load(tmp_path, allow_code=True).start()
    assert json.loads(sim.step("list_tickets").text) == [old, closed]
    assert json.loads(sim.step("open_ticket", {"title": "Next"}).text)["number"] == 42


def test_a_text_reply_corrects_what_the_tool_derives_from_its_id_and_time(tmp_path):
    code = """
    @simlayer.tool
    def add(ctx, args):
        number = ctx.state["next"]
        ctx.state["next"] += 1
        tag = ctx.hex(8)
        ctx.state["tasks"][f"T{number}"] = {"rank": number * 1000, "at": int(ctx.now.timestamp()), "tag": tag}
        return f"Added T{number}\\nCreated: {ctx.now:%Y-%m-%d %H:%M}\\nFile: /x/{tag}.md"
    """
    sim = python_world(tmp_path, code, ["add"], {"next": 1, "tasks": {}}).start()
    observe(sim, "add", {}, "Added T31\nCreated: 2026-01-01 00:01\nFile: /x/abcdefab.md")
    assert sim.state == {"next": 32, "tasks": {"T31": {"rank": 31000, "at": 1767225660, "tag": "abcdefab"}}}


def test_two_counters_that_start_alike_are_told_apart(tmp_path):
    code = """
    @simlayer.tool
    def add(ctx, args):
        issue = {"id": ctx.next_id(), "number": ctx.next_id(args["repo"]), "user": {"id": 1}}
        ctx.state.setdefault("issues", {})[f"{args['repo']}#{issue['number']}"] = issue
        return issue
    """
    sim = python_world(tmp_path, code, ["add"], {}).start()
    observe(sim, "add", {"repo": "a"}, real := {"id": 31, "number": 16, "user": {"id": 1}})
    assert sim.state == {"counters": {"id": 31, "a": 16}, "issues": {"a#16": real}}


@pytest.mark.parametrize(("reply", "real"), [("note", {"id": 8, "stars": 1}), ("f'Saved #{number}'", "Saved #8")])
def test_an_id_with_no_counter_is_replaced_in_the_new_record_alone(tmp_path, reply, real):
    code = f"""
    @simlayer.tool
    def add(ctx, args):
        number = max(map(int, ctx.state["notes"]), default=0) + 1
        note = ctx.state["notes"][str(number)] = {{"id": number, "stars": 1}}
        return {reply}
    """
    sim = python_world(tmp_path, code, ["add"], {"notes": {}, "users": {"1": {"id": 1}}}).start()
    observe(sim, "add", {}, real)
    assert sim.state == {"notes": {"8": {"id": 8, "stars": 1}}, "users": {"1": {"id": 1}}}


def test_a_shown_record_is_corrected(tmp_path):
    sim = python_world(tmp_path, state={"tickets": {REAL["id"]: REAL, "b": REAL | {"id": "b"}}}).start()
    observe(sim, "get_ticket", {"id": REAL["id"]}, changed := REAL | {"status": "held", "owner": "ann"})
    assert sim.state["tickets"] == {REAL["id"]: changed, "b": REAL | {"id": "b"}}


def test_a_field_that_the_tool_works_out_is_not_written_to_the_state(tmp_path):
    code = """
    @simlayer.tool
    def get(ctx, args):
        return ctx.state["items"][0] | {"tags": [{"name": name} for name in ctx.state["items"][0]["tags"]]}
    """
    sim = python_world(tmp_path, code, ["get"], {"items": [{"id": 1, "size": 2, "tags": ["a"]}]}).start()
    observe(sim, "get", {}, real := {"id": 1, "size": 3, "tags": [{"name": "b"}]})
    assert sim.state == {"items": [{"id": 1, "size": 3, "tags": ["a"]}]}
    assert (json.loads(sim.predict("get").text), sim.predict("get").source) == (real, "recording")


@pytest.mark.parametrize("tool", ["get_ticket", "close_ticket"])
def test_a_record_that_the_tool_could_not_find_is_taken_in(tmp_path, tool):
    sim = python_world(tmp_path, state={"users": {}, "tickets": {}}).start()
    observe(sim, tool, {"id": REAL["id"]}, closed := REAL | {"status": "closed"})
    assert sim.state == {"users": {}, "tickets": {REAL["id"]: closed}}
    assert sim.step("list_tickets").confidence == 0.7


def test_older_records_in_a_list_are_taken_in_before_the_known_ones(tmp_path):
    sim = python_world(tmp_path).start()
    observe(sim, "open_ticket", {"title": "Leak"}, REAL)
    observe(sim, "list_tickets", {}, listed := [REAL | {"id": "a", "number": 1}, REAL | {"id": "b", "number": 2}, REAL])
    assert list(sim.state["tickets"].items()) == [(each["id"], each) for each in listed]


def test_a_known_record_that_a_stale_field_hid_is_brought_up_to_date(tmp_path):
    code = """
    @simlayer.tool
    def list_open(ctx, args):
        return [each for each in ctx.state["items"] if each["open"]]
    """
    sim = python_world(tmp_path, code, ["list_open"], {"items": [{"id": 1, "open": False}]}).start()
    observe(sim, "list_open", {}, [{"id": 1, "open": True}])
    assert sim.state == {"items": [{"id": 1, "open": True}]}


@pytest.mark.parametrize(("other", "keys"), [({}, []), ({"2": {"id": 9, "number": 2}}, ["14"])])
def test_a_key_that_could_be_either_of_two_numbers_is_not_guessed(tmp_path, other, keys):
    code = 'simlayer.tool("list")(lambda ctx, args: list(ctx.state["a"]["issues"].values()))'
    sim = python_world(tmp_path, code, ["list"], {"a": {"issues": {}}, "b": {"issues": other}}).start()
    observe(sim, "list", {}, [{"id": 29, "number": 14}])
    assert list(sim.state["a"]["issues"]) == keys


def test_records_of_another_shape_are_left_out(tmp_path):
    sim = python_world(tmp_path, state={"tickets": {REAL["id"]: REAL}}).start()
    observe(sim, "list_tickets", {}, [{"id": "a", "title": "Only a summary"}])
    assert sim.state == {"tickets": {REAL["id"]: REAL}}


@pytest.mark.parametrize("options", [{"is_error": True}, {}])
def test_a_real_error_means_that_the_write_did_not_happen(tmp_path, options):
    sim = python_world(tmp_path).start()
    observe(sim, "open_ticket", {"title": "Leak"}, "Error: the quota is used up", **options)
    assert sim.state == {"tickets": {}}


def test_a_real_write_that_the_tool_refuses_puts_later_reads_in_doubt(tmp_path):
    sim = python_world(tmp_path).start()
    observe(sim, "close_ticket", {"id": "unknown"}, "Closed.")
    assert sim.step("list_tickets").confidence == 0.35


OBSERVER = """
@simlayer.observer("open_ticket"{options})
def saw(ctx, args, text):
    if args["title"] == "pass":
        raise NotImplementedError
    ctx.state["seen"] = [list(ctx.state["tickets"]), ctx.is_error, ctx.structured, text]
"""


def test_an_observer_sees_the_state_after_the_tool_with_the_real_ids(tmp_path):
    sim = python_world(tmp_path, TICKETS + OBSERVER.format(options="")).start()
    observe(sim, "open_ticket", {"title": "Leak"}, real := REAL | {"status": "held"}, structured={"a": 1})
    assert sim.state["seen"] == [[REAL["id"]], False, {"a": 1}, json.dumps(real)]
    assert sim.state["tickets"][REAL["id"]]["status"] == "open"


def test_an_observer_that_passes_leaves_the_reply_to_the_default(tmp_path):
    sim = python_world(tmp_path, TICKETS + OBSERVER.format(options="")).start()
    observe(sim, "open_ticket", {"title": "pass"}, real := REAL | {"title": "pass", "status": "held"})
    assert sim.state["tickets"] == {REAL["id"]: real}


@pytest.mark.parametrize(("options", "seen"), [("", None), (", errors=True", [[], True, None, "No"])])
def test_an_observer_gets_errors_only_if_it_asks(tmp_path, options, seen):
    sim = python_world(tmp_path, TICKETS + OBSERVER.format(options=options)).start()
    observe(sim, "open_ticket", {"title": "Leak"}, "No", is_error=True)
    assert sim.state.get("seen") == seen


def test_an_observer_needs_no_python_tool(tmp_path):
    sim = python_world(tmp_path, OBSERVER.format(options="")).start()
    observe(sim, "open_ticket", {"title": "Leak"}, "Done")
    assert sim.state["seen"] == [[], False, None, "Done"]


def test_a_failing_observer_is_reported_and_changes_nothing(tmp_path):
    sim = python_world(tmp_path, OBSERVER.format(options="")).start()
    with pytest.raises(simlayer.CodeError, match=r"tools.py:4: KeyError: 'title' \(in the observer open_ticket\)"):
        observe(sim, "open_ticket", {}, "Done")
    assert sim.episode.steps == []
