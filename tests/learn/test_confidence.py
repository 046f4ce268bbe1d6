"""What counts for and against a learned rule's confidence."""

import json
import random
from collections import Counter

import pytest
from support import episode

from simlayer.core.records import Step
from simlayer.learn.measuring import Firing, Tally, stamp
from simlayer.rules.spec import Evidence, RuleSpec


def word(seed):
    return "".join(random.Random(seed).choices("abcdefghijklmnopqrstuvwxyz", k=7))


@pytest.mark.slow
def test_a_miss_after_an_unsure_write_does_not_count_against_the_reader(learned):
    def run(n):
        order = {"id": f"o{n}", "item": word(n), "price": 10 + n}
        look, steps = ("get_order", {"id": order["id"]}), []
        steps.append((*look, json.dumps(order)))
        if n % 2:  # no rule can tell the new price, nor the receipt
            steps.append(("set_offer", {"id": order["id"], "item": word(-n - 99)}, f"Offer {word(n + 50)}"))
            changed = {"item": word(-n - 99), "price": random.Random(n).randrange(100, 900)}
            steps.append((*look, json.dumps(order | changed)))
        return episode(n, *steps, state={"orders": {order["id"]: order}})

    sim = learned([run(n) for n in range(18)]).start(state={"orders": {"o": {"id": "o", "item": "a", "price": 1}}})
    assert sim.step("get_order", {"id": "o"}).confidence >= 0.9
    sim.step("set_offer", {"id": "o", "item": "b"})
    assert sim.step("get_order", {"id": "o"}).confidence < 0.9


@pytest.mark.parametrize(("episodes", "is_sure"), [(3, False), (4, True)])
def test_many_calls_in_few_episodes_do_not_make_a_guard_on_the_state_sure(episodes, is_sure):
    def firings(count):
        step = Step("open", {}, "Jammed")
        return [Firing(f"e{n % count}", n, step, {}, step.reply, True, False) for n in range(24)]

    jammed, usual = (
        RuleSpec(tool="open", when=when, text="Jammed", learned=Evidence(support=0, accuracy=0, confidence=1))
        for when in ("state.colour == 'red'", None)
    )
    stamp([jammed, usual], Tally({id(jammed): firings(episodes), id(usual): firings(12)}, Counter(), Counter()))
    assert (jammed.learned.confidence >= 0.9) == is_sure


def test_a_reply_that_hardly_ever_varied_does_not_make_its_formula_sure(learned):
    runs = [episode(n, ("get_count", {}, str(7 * (n == 5))), state={"count": 7 * (n == 5)}) for n in range(40)]
    reply = learned(runs).start(state={"count": 3}).step("get_count")
    assert reply.confidence < 0.9


def test_a_tool_that_was_never_recorded_without_a_login_is_unsure_without_one(learned):
    def run(n):
        user, text = word(n), word(n + 50)
        post = "post", {"text": text}, json.dumps({"by": user, "text": text})
        login = [("login", {"name": user}, "Welcome")] * (n % 2)
        return episode(n, *login, post, state={"user": None if login else user})

    sim = learned([run(n) for n in range(12)]).start(state={"user": None})
    assert sim.predict("post", {"text": "hi"}).confidence <= 0.5
    sim.step("login", {"name": "ada"})
    assert sim.predict("post", {"text": "hi"}).confidence >= 0.9
