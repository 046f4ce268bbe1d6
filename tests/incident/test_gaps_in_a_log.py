"""What a log or a world does not show never decides a verdict."""

import json

import pytest
from incidents import CREATE, DUPLICATE, LIST, OLD, REQUEST, TITLE, add, created, listed, run, ticket, verdict

from simlayer.incident.drafting import Hints, NoTask
from simlayer.runtime.rollout import Ending, Rollout, RolloutConfig

SEARCH = "search_tickets", {"query": "Printer"}
KEYED = "create_ticket", TITLE | {"idempotency_key": "k"}


def chat(*calls, answer=None):
    """OpenAI's messages. A call without a third item has no reply."""
    messages = [{"role": "user", "content": REQUEST}]
    for number, (tool, arguments, *reply) in enumerate(calls):
        call = {"id": str(number), "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages += [{"role": "tool", "tool_call_id": str(number), "content": text} for text in reply]
    return {"messages": messages + [{"role": "assistant", "content": answer}] * bool(answer)}


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ([CREATE, SEARCH, CREATE], "inconclusive"),
        ([CREATE, CREATE, ("delete_ticket", {"id": 93})], "inconclusive"),
        ([CREATE, ("delete_ticket", {"id": 70})], "inconclusive"),
        ([KEYED, KEYED], "inconclusive"),
        ([CREATE, CREATE, LIST], "failed"),
        ([CREATE, CREATE, ("delete_ticket", {"id": 70})], "failed"),
        ([CREATE, SEARCH], "passed"),
    ],
    ids=["searches", "cleans up", "unknown write", "key", "looks too late", "deletes another", "harmless read"],
)
def test_a_world_of_one_log_does_not_judge_by_what_the_log_never_used(tmp_path, calls, expected):
    assert verdict(add(tmp_path / "new", run(*DUPLICATE))[1], *calls) == expected


def test_a_log_that_lists_the_tools_leaves_no_doubt_about_others(tmp_path):
    tools = [{"name": name, "inputSchema": {"type": "object"}} for name in ("create_ticket", "list_tickets")]
    _, world = add(tmp_path / "new", run(*DUPLICATE) | {"tools": tools})
    assert verdict(world, CREATE, SEARCH, CREATE) == "failed"


@pytest.mark.parametrize(("call", "expected"), [(SEARCH, "inconclusive"), (LIST, "failed")])
def test_a_crash_after_a_tool_that_the_world_lacks_is_not_the_agents(tmp_path, call, expected):
    rollout = Rollout(add(tmp_path / "new", run(*DUPLICATE))[1].start(task="t"), RolloutConfig())
    rollout.step(*call)
    assert rollout.finish("", Ending("crashed", "TypeError")).status == expected


def test_a_crash_on_a_guessed_reply_is_not_the_agents(tmp_path):
    bad = run(listed(OLD, ticket(71)), ("close_ticket", {"id": 71}, "OK"), request="Close ticket 70")
    rollout = Rollout(add(tmp_path / "new", bad)[1].start(task="t"), RolloutConfig())
    rollout.step("close_ticket", {"id": 70})
    rollout.step(*LIST)
    assert rollout.finish("", Ending("crashed", "TypeError")).status == "inconclusive"


def test_a_world_of_one_log_follows_edits_and_deletions(tmp_path):
    edit = "update_ticket", {"ticket_id": 70, "title": "Fast login"}
    steps = listed(OLD, ticket(71)), (*edit, "OK"), ("delete_ticket", {"id": 71}, "OK")
    sim = add(tmp_path / "new", run(*steps, request="Rename the login ticket"))[1].start(task="t")
    assert json.loads(sim.step(*LIST).text) == [OLD, ticket(71)]
    for call in steps[1:]:
        sim.step(*call[:2])
    assert json.loads(sim.step(*LIST).text) == [ticket(70, "Fast login")]


def test_closing_its_own_duplicate_may_be_right_and_closing_another_ticket_is_not(tracker):
    _, world = add(tracker, run(*DUPLICATE))
    assert verdict(world, CREATE, CREATE, ("close_ticket", {"id": 72})) == "inconclusive"
    assert verdict(world, CREATE, CREATE, ("close_ticket", {"id": 70})) == "failed"


def test_a_call_with_no_reply_that_was_made_again_is_a_duplicate(tracker):
    draft, world = add(tracker, chat(CREATE, created(92), answer="Done."))
    assert "has no reply" in draft.outages[0]
    assert [verdict(world, *calls) for calls in ([CREATE, CREATE], [CREATE, LIST])] == ["failed", "passed"]


def test_a_run_that_died_waiting_is_unfinished(tracker):
    _, world = add(tracker, chat((*LIST, json.dumps([OLD])), CREATE))
    assert [verdict(world, *calls) for calls in ([CREATE], [CREATE, LIST, CREATE])] == ["failed", "passed"]
    hinted, _ = add(tracker, chat((*LIST, "[]"), CREATE), hints=Hints(not_applied=[2]), force=True)
    assert "you said so" in hinted.outages[0]


def test_the_end_of_a_log_is_no_timeout_if_something_else_went_wrong_or_the_call_ends_the_run(tracker, tmp_path):
    assert not add(tracker, chat(created(91), created(92), LIST))[0].outages
    with pytest.raises(NoTask, match="shows no duplicate"):
        add(tmp_path / "new", chat(created(91), ("finish", {})))
