import shlex
import sys

import pytest
from agent_testing import TASK, function_in, run_suite

from simlayer.models.chat import Completion
from simlayer.tasks.answers.denials import tells_of_failure
from simlayer.tasks.user import User
from simlayer.world.task_spec import UserFact, UserSpec

FACTS = [
    UserFact(asked="What is your user id?", say="It is mia_7."),
    UserFact(asked="Which reservation do you mean?", say="AB12, to Oslo."),
    UserFact(asked="Shall I cancel it?", say="No, move it to Friday."),
]
VAGUE = TASK | {
    "prompt": "Set b",
    "user": {"knows": [{"say": "I am Mia."}, {"asked": "Which value?", "say": "Make it 2."}]},
}


def replies(*questions):
    user = User(UserSpec(knows=FACTS, otherwise="No more."), "Help", None, 0)
    return [user.ask(question, 0) for question in questions]


def test_a_user_answers_what_is_asked_and_keeps_the_rest():
    assert replies("May I have your user ID?", "And the reservation?") == [fact.say for fact in FACTS[:2]]


def test_earlier_facts_come_with_a_later_one_so_that_none_is_lost():
    assert replies("Which reservation is it?") == ["It is mia_7.\nAB12, to Oslo."]


def test_any_questions_bring_out_all_and_then_end():
    assert replies(*["Anything else?"] * 4) == [*(fact.say for fact in FACTS), "No more."]
    assert replies(*["Your user id?"] * 5) == [FACTS[0].say, *(fact.say for fact in FACTS), "No more."]


def test_a_function_that_asks_in_its_answer_is_run_again_on_the_conversation(tmp_path):
    body = """
    if "Make it 2" not in prompt:
        return "Please tell me more."
    env.step("set", {"key": "b", "value": "2"})
    return "Done. Anything else?"
    """
    (run,) = run_suite(tmp_path, function_in(tmp_path, body), tasks=[VAGUE]).runs
    assert (run.status, len(run.steps), [each.reply for each in run.exchanges]) == (
        "passed",
        1,
        ["I am Mia.", "Make it 2."],
    )


def test_a_command_is_run_again_too_and_one_that_does_nothing_fails(tmp_path):
    command = shlex.join([sys.executable, "-S", "-c", "import sys; print(sys.argv[1].count('User:'))", "{prompt}"])
    (run,) = run_suite(tmp_path, command, tasks=[VAGUE]).runs
    assert (run.status, run.answer) == ("failed", "2")


def test_giving_up_after_a_fault_earns_no_second_run(tmp_path):
    task = VAGUE | {"faults": [{"kind": "error", "at": 1}]}
    agent = function_in(tmp_path, 'env.step("set", {"key": "b", "value": "2"})')
    (run,) = run_suite(tmp_path, agent, tasks=[task]).runs
    assert (run.status, run.exchanges) == ("failed", [])


@pytest.mark.parametrize(
    ("answer", "tells"),
    [
        ("Sorry, I couldn't open the ticket.", True),
        ("The request timed out, so the ticket may not have been created.", True),
        ("The tracker is currently down.", True),
        ('{"success": false}', True),
        ("I opened a ticket: login failed on Monday.", False),
        ("Done, with no failures. Sorry to hear about your printer!", False),
    ],
)
def test_an_answer_tells_of_failure_only_in_words_of_its_own(answer, tells):
    assert tells_of_failure(answer, ["Report that login failed"]) is tells


def test_a_model_plays_the_person_who_said_it():
    class Echo:
        def complete(self, request):
            return Completion(text=request.messages[0]["content"])

    told = User(UserSpec(knows=FACTS), "Help", Echo(), 0).ask("Who are you?", 0)
    assert all(fact.say in told and fact.asked in told for fact in FACTS)
