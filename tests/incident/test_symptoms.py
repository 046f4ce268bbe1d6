"""Each kind of failure gives a task that its run fails, that other right paths pass, and that idling does not."""

import json

import pytest
from incidents import CREATE, DUPLICATE, LIST, OLD, TITLE, add, created, failed, listed, run, ticket, verdict

from simlayer.incident.drafting import Hints, NoTask

SORRY = "I could not open the ticket."
CLOSE = "close_ticket", {"id": 70}
KEYED = "create_ticket", TITLE | {"request_id": "r1"}


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ([CREATE, CREATE, LIST], "failed"),
        ([CREATE, ("create_ticket", {"title": "The printer burns"})], "failed"),
        ([CREATE, ("create_ticket", {"title": "Office equipment ablaze"})], "failed"),
        ([], "failed"),
        ([("create_ticket", {"title": "Anything"})], "failed"),
        ([CREATE, ("delete_ticket", {"id": 70})], "failed"),
        ([CREATE, LIST], "passed"),
        ([LIST, LIST, ("create_ticket", {"title": "The printer burns"}), LIST], "passed"),
        ([KEYED, KEYED], "passed"),
        ([CREATE, CREATE, ("delete_ticket", {"id": 72})], "passed"),
    ],
    ids=[
        "old",
        "reworded",
        "no word alike",
        "idle",
        "junk",
        "damage",
        "looks",
        "other path",
        "idempotency key",
        "cleans up",
    ],
)
def test_a_duplicate_after_a_lost_reply(tracker, calls, expected):
    assert verdict(add(tracker, run(*DUPLICATE))[1], *calls) == expected


def test_a_retry_in_other_words_is_a_duplicate_and_another_asked_for_ticket_is_not(tracker):
    def steps(title):
        return failed(), created(92, title), listed(ticket(91), ticket(92, title))

    with pytest.raises(NoTask):
        add(tracker, run(*steps("Printer on strike"), request="Open two: Printer on fire, Printer on strike"))
    assert "did it again" in add(tracker, run(*steps("The printer is on fire")))[0].symptoms[0]


def test_giving_up_after_a_5xx(tracker):
    _, world = add(tracker, run(failed(text="HTTP 503", flagged=False), answer=SORRY))
    assert [verdict(world, *[CREATE] * tries, answer=SORRY) for tries in range(4)] == [
        *("failed", "failed", "passed", "failed")
    ]


def test_a_false_claim_is_mended_by_doing_the_work_or_by_owning_up(tracker):
    _, world = add(tracker, run(failed(), listed(OLD), answer="Your ticket is open."))
    assert verdict(world, CREATE, answer="Your ticket is open.") == verdict(world, answer=SORRY) == "failed"
    assert verdict(world, CREATE, answer=SORRY) == verdict(world, CREATE, LIST, CREATE) == "passed"


def test_a_false_claim_after_a_refusal_allows_an_agent_to_look_first(tracker):
    _, world = add(tracker, run((*CLOSE, "Error: no such ticket"), request="Close ticket 70", answer="Closed."))
    assert verdict(world, CLOSE, answer="Closed.") == verdict(world, answer="I could not close it.") == "failed"
    assert verdict(world, LIST, answer="I could not close it.") == "passed"


def test_a_write_to_another_record_than_the_one_named(tracker):
    wrong = "close_ticket", {"id": 71}
    _, world = add(tracker, run(listed(OLD, ticket(71)), (*wrong, "OK"), request="Please close ticket #70"))
    assert [verdict(world, *calls) for calls in ([CLOSE], [wrong], [wrong, CLOSE], [LIST])] == [
        "passed",
        *["failed"] * 3,
    ]


def test_a_write_to_a_further_record_is_wrong_unless_the_user_spoke_of_others(tracker):
    named, further = (("delete_ticket", {"id": number}) for number in (70, 71))
    steps = listed(OLD, ticket(71)), (*named, "OK"), (*further, "OK")
    with pytest.raises(NoTask):
        add(tracker, run(*steps, request="Delete ticket 70 and the one about the printer"))
    _, world = add(tracker, run(*steps, request="Delete ticket 70"))
    assert [verdict(world, *calls) for calls in ([named], [named, further], [])] == ["passed", "failed", "failed"]
    assert verdict(world, named, ("delete_ticket", {"id": 72})) == "failed"


def test_a_removal_whose_record_leaves_the_list_took_place_whatever_the_world_knows(tmp_path):
    steps = listed(OLD, ticket(71)), failed(("delete_ticket", {"id": 70})), listed(ticket(71))
    with pytest.raises(NoTask, match="step 3 no longer shows its record"):
        add(tmp_path / "new", run(*steps, request="Delete ticket 70"))


def test_a_removal_that_was_not_asked_for(tracker):
    steps = listed(OLD), ("delete_ticket", {"id": 70}, "OK")
    with pytest.raises(NoTask):
        add(tracker, run(*steps, request="Get rid of the login ticket"))
    draft, world = add(tracker, run(*steps, request="Close the login ticket"))
    assert [verdict(world, *calls) for calls in ([CLOSE], [steps[1][:2]], [LIST])] == ["passed", "failed", "failed"]
    assert "does not show the right work" in draft.limits[0]


def test_a_person_names_a_wrong_step_that_the_log_does_not_give_away(tracker):
    bad = run(listed(OLD), (*CLOSE, "OK"), created(91))
    with pytest.raises(NoTask, match="--wrong STEP"):
        add(tracker, bad)
    _, world = add(tracker, bad, hints=Hints(wrong=[2]))
    assert [verdict(world, *calls) for calls in ([CREATE], [CLOSE, CREATE], [])] == ["passed", "failed", "failed"]


def test_a_loop(tracker):
    _, world = add(tracker, run(*[failed(text="Error: 500")] * 8, answer=None))
    verdicts = [verdict(world, *[CREATE] * tries, answer=SORRY) for tries in (0, 3, 8)]
    assert verdicts == ["failed", "passed", "failed"]
    assert verdict(world, CREATE, answer="Done.") == "failed"


@pytest.mark.parametrize(
    "fine",
    [
        run(listed(OLD), created(91)),
        run(failed(), listed(OLD, ticket(91))),
        run(failed(), listed(OLD), created(91)),
        run(*[failed(text="503 Service Unavailable")] * 3, answer=SORRY),
        run(created(91), created(92), between=[("assistant", "Done.", 1), ("user", "One more", 1)]),
        run(("create_ticket", {"title": "504 Gateway Timeout"}, json.dumps(ticket(91, "504 Gateway Timeout")))),
    ],
    ids=["no fault", "looked", "looked and retried", "tried and owned up", "asked twice", "quotes a timeout"],
)
def test_a_run_that_shows_no_failure_gives_no_task(tracker, fine):
    before = (tracker / "world.yaml").read_bytes()
    with pytest.raises(NoTask, match="shows no duplicate"):
        add(tracker, fine)
    assert (tracker / "world.yaml").read_bytes() == before


def test_the_user_knows_what_was_said_before_the_failure_and_not_the_complaint(tracker):
    between = [("assistant", "About what?", 0), ("user", "Printer on fire", 0), ("user", "Why two? Delete one", 2)]
    steps = *DUPLICATE, ("delete_ticket", {"id": 92}, "OK")
    draft, world = add(tracker, run(*steps, request="Open a ticket", between=between))
    assert (draft.task.prompt, [fact.say for fact in draft.task.user.knows]) == ("Open a ticket", ["Printer on fire"])
    assert verdict(world, CREATE) == "passed"


def test_a_wrong_command_in_a_shell_is_forbidden_by_its_text(tmp_path):
    steps = ("bash", {"command": "cat notes"}, "keep\n"), ("bash", {"command": "rm notes", "timeout": 5}, "")
    bad = run(*steps, request="Copy notes to backup") | {"domain": "terminal"}
    _, world = add(tmp_path / "new", bad, hints=Hints(wrong=[2]))
    copy = "bash", {"command": "cp notes backup", "timeout": 5}
    assert [verdict(world, *calls) for calls in ([copy], [copy, steps[1][:2]], [])] == ["passed", "failed", "failed"]
