import json
import subprocess
from pathlib import Path

import pytest
from mcp_programs import python_with
from task_worlds import ASKING, COPY, with_tasks

pytestmark = pytest.mark.slow

PROGRAM = Path(__file__).parent / "programs" / "openenv_sessions.py"


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """Sixteen sessions in step with each other, four to a seed. Each writes its own number."""
    world = with_tasks(tmp_path_factory.mktemp("openenv") / "store", COPY, ASKING)
    done = subprocess.run([python_with("openenv"), PROGRAM, world], capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_concurrent_sessions_have_their_own_state_and_reward(seen):
    assert [session["stored"] for session in seen["sessions"]] == [str(number) for number in range(16)]
    assert [session["end"] for session in seen["sessions"]] == [[True, 1 if n == 1 else 0.5] for n in range(16)]


def test_sessions_with_one_seed_meet_the_same_faults(seen):
    replies = [tuple(session["replies"]) for session in seen["sessions"]]
    assert all(len(set(replies[first : first + 4])) == 1 for first in range(0, 16, 4))
    assert len(set(replies)) > 1


def test_it_gives_the_prompt_the_tools_and_the_tasks(seen):
    first = seen["sessions"][0]
    assert first["prompt"] == COPY["prompt"]
    assert first["tools"]["set"]["required"] == ["key", "value"]
    assert "submit_answer" in first["tools"]
    assert [task["task"] for task in seen["tasks"]] == ["copy", "asking"]


def test_a_call_that_nothing_can_answer_ends_the_episode_with_a_reward_of_0(seen):
    assert "scramble" in seen["unanswerable"]["reason"]
    assert (seen["unanswerable"]["reward"], seen["unanswerable"]["done"]) == (0, True)


def test_it_lets_in_only_local_clients_and_those_with_the_token(seen):
    refused = {"other host": 403, "other machine": 403, "other origin": 403, "no token": 401}
    assert seen["guard"] == refused | {"local": 200, "token": 200, "session": "1"}


def test_a_body_and_a_websocket_message_have_the_same_limit(seen):
    assert seen["large body"] == 413
    assert seen["large message"] == [1009, "simlayer: the message is larger than the limit of 33,554,432 bytes"]
