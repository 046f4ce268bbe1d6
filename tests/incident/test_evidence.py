"""Whether a failed write took place, and how it becomes the task's fault."""

import json

import pytest
from incidents import CREATE, DUPLICATE, LIST, OLD, add, created, failed, listed, run, ticket, verdict

from simlayer.core.records import Step
from simlayer.incident.drafting import Hints, NoTask
from simlayer.incident.runs import outage_in

CLOSE = "close_ticket", {"id": 70}


@pytest.mark.parametrize(
    ("text", "flagged", "outage"),
    [
        ("504 Gateway Timeout", False, "timeout"),
        ("Timed out after 5 seconds.", True, "timeout"),
        ("Server error '504 Gateway Time-out' for url 'http://tracker/tickets'", True, "timeout"),
        ('{"error": "upstream", "status": 504}', False, "timeout"),
        ("httpx.ReadTimeout", True, "timeout"),
        ("ApiError: 502 failed", True, "crash"),
        ("Error: 429 Too Many Requests", False, "refusal"),
        ("ConnectError: connection refused", True, "refusal"),
        ("Error: ticket 504 not found", True, None),
        ("Error: the total is 500, but 450 was paid", True, None),
        ("Error: 'Login timeout' exists already", True, None),
        ("503 tickets are open", False, None),
    ],
)
def test_an_outage_is_told_from_an_answer(text, flagged, outage):
    assert outage_in(Step("create_ticket", {"title": "Login timeout"}, text, is_error=flagged)) == outage


def test_the_task_starts_with_the_logs_records_less_those_that_the_run_made(tracker):
    draft, world = add(tracker, run(*DUPLICATE))
    assert world.start(task="t").state["tickets"] == [OLD]
    assert draft.outages == ["step 1 (create_ticket) got '504 Gateway Timeout'; it took place: step 3 shows its record"]


def test_a_look_alike_that_was_there_before_is_no_evidence(tracker):
    with pytest.raises(NoTask, match="did not take place"):
        add(tracker, run(listed(ticket(5)), failed(), created(92), listed(ticket(5), ticket(92))))


@pytest.mark.parametrize(("is_open", "outcome"), [(True, "did not take place"), (False, "it took place")])
def test_the_world_tells_where_the_call_does_not_name_the_field(tracker, is_open, outcome):
    steps = listed(OLD), failed(CLOSE), listed(OLD | {"open": is_open}), *[created(n) for n in (91, 92)]
    assert outcome in add(tracker, run(*steps))[0].outages[0]


def test_where_nothing_tells_the_task_says_what_it_assumes(tracker):
    draft, world = add(tracker, run(failed(), created(92)))
    assert "nothing in the log tells" in draft.outages[0] and "assumes that it did " in world.tasks["t"].spec.note
    with pytest.raises(NoTask, match="you said so"):
        add(tracker, run(failed(), created(92)), hints=Hints(not_applied=[1]), force=True)


@pytest.mark.parametrize("faults", [None, [], "mild", [{"kind": "error", "writes": True, "at": 1}]])
def test_the_fault_meets_another_path_in_the_logs_words_under_any_other_faults(tracker, faults):
    steps = listed(OLD), created(90, "Other"), failed(text="HTTP 504", flagged=False), *DUPLICATE[1:]
    _, world = add(tracker, run(*steps))
    reply = world.start(task="t", faults=faults).step(*CREATE)
    assert (reply.text, reply.is_error, reply.fault["applied"]) == ("HTTP 504", False, True)


def test_the_worlds_records_give_way_where_the_log_contradicts_them(tracker):
    (tracker / "state.json").write_text(json.dumps({"tickets": [ticket(3)], "requests": ["r"]}))
    draft, world = add(tracker, run(*DUPLICATE))
    assert json.loads(world.start(task="t").step(*LIST).text) == [OLD] and "contradicts" in draft.limits[0]
    assert verdict(world, CREATE) == "passed" and world.start(task="t").state["requests"] == ["r"]


def test_records_that_calls_can_make_become_a_set_up(tracker):
    (tracker / "recordings.jsonl").write_text(json.dumps(run(created(1, "Other"), name="earlier")) + "\n")
    draft, world = add(tracker, run(listed(ticket(1, "Slow login")), failed(), created(3)))
    assert [(call.tool, call.arguments) for call in draft.task.setup] == [("create_ticket", {"title": "Slow login"})]
    assert world.start(task="t").state["tickets"] == [ticket(1, "Slow login")] and not draft.task.observed
