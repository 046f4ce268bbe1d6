import pytest
from agent_testing import world_in

import simlayer
from simlayer import Step
from simlayer.testing.confirm.divergence import first_divergence


class Run:
    def __init__(self, *steps, answer="done", reason=""):
        self.task, self.steps, self.answer, self.reason = "store", steps, answer, reason


GET = Step("get", {"key": "a"}, "1")
SET_B, SET_C = (Step("set", {"key": key, "value": "x"}, "OK") for key in ("bee", "cee"))


@pytest.mark.parametrize(
    ("real", "step", "cause"),
    [
        (Run(Step("get", {"key": "a"}, "7"), SET_C), 1, "world"),
        (Run(GET, SET_C), 2, "agent"),
        (Run(GET, SET_B), 3, "agent"),
        (Run(GET, SET_B, SET_C, answer="no"), None, "agent"),
        (Run(GET, SET_B, SET_C, reason="there is no 'bee'"), 2, "world"),
    ],
)
def test_a_disagreement_begins_at_the_first_other_reply_or_call_or_else_at_the_write(tmp_path, real, step, cause):
    found = first_divergence(simlayer.load(world_in(tmp_path)), Run(GET, SET_B, SET_C), real)
    assert (found.step, found.cause) == (step, cause)
