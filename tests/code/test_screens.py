import pytest
from support import make_world

import simlayer

TOOLS = """
import simlayer
from simlayer import Element

def view(state):
    rows = [Element("checkbox", item["text"], checked=item["done"], data=item) for item in state["items"]]
    left = sum(not item["done"] for item in state["items"])
    return Element("RootWebArea", "Chores", Element("status", f"{left} left"), *rows)

@simlayer.tool
def noop(ctx, args):
    return ctx.show(view(ctx.state))

@simlayer.tool
def click(ctx, args):
    if item := ctx.find(view(ctx.state), args["bid"]).data:
        item["done"] = not item["done"]
    return ctx.show(view(ctx.state))
"""


@pytest.fixture
def sim(tmp_path):
    state = {"items": [{"text": "Ada's cat", "done": False}, {"text": "bins", "done": False}]}
    folder = make_world(tmp_path / "world", "format: 2\ndomain: web\n", state)
    (folder / "tools.py").write_text(TOOLS)
    sim = simlayer.load(folder, allow_code=True).start()
    sim.step("noop", {})
    return sim


def test_elements_that_stay_keep_their_ids(sim):
    assert sim.step("click", {"bid": "2"}).text == sim.state["screen"]
    assert sim.state["screen"].split("\n\t") == [
        "RootWebArea 'Chores'",
        "[4] status '1 left'",
        "[2] checkbox \"Ada's cat\", checked='true'",
        "[3] checkbox 'bins', checked='false'",
    ]


def test_an_id_that_is_not_on_the_screen_is_the_agents_mistake(sim):
    reply = sim.step("click", {"bid": "9"})
    assert (reply.is_error, reply.text) == (True, "Error: no element with id '9' on the screen")
