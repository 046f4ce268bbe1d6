"""Which tools write is read from the recordings. Names decide only where those say nothing."""

import json

import pytest
from support import episode


def test_a_tool_with_no_verb_that_only_informs_is_a_read(learned):
    cities = {"Oslo": "rain all day", "Lima": "dry and 24C", "Pune": "storms later"}
    world = learned([episode(1, *[("weather", {"city": city}, text) for city, text in cities.items()])])
    assert not world.dependencies.writers
    assert world.start(strict=True).step("weather", {"city": "Pune"}).text == "storms later"


@pytest.mark.parametrize(
    "receipt",
    [
        lambda n: "Done",
        lambda n: f"Paged team{n}, ticket {n * 37 % 101}",
        lambda n: json.dumps({"page_id": f"p{n * 37 % 101}", "team": f"team{n}"}),
    ],
)
def test_one_that_gives_a_receipt_stays_a_write(learned, receipt):
    world = learned([episode(n, ("oncall", {"team": f"team{n}"}, receipt(n))) for n in range(4)])
    assert world.dependencies.writers == {"oncall"}


def test_one_after_which_another_reply_changes_stays_a_write(learned):
    def run(n):
        looks = [("show_board", {}, f"board {face}") for face in ("xq", "zk")]
        return episode(n, looks[0], ("dice", {}, ["six", "two", "one"][n]), looks[1])

    assert "dice" in learned([run(n) for n in range(3)]).dependencies.writers


def test_a_write_that_is_named_like_a_read_is_found_and_learned(learned):
    def run(n):
        steps, seen = [], []
        for guest in (f"a{n}x", f"b{n}y"):
            steps += [("list_guests", {}, json.dumps(seen)), ("get_menu", {}, "soup")] * 2
            steps.append(("check_guest", {"name": guest}, f"Welcome {guest}"))
            seen = [*seen, guest]
        return episode(n, *steps, ("list_guests", {}, json.dumps(seen)))

    world = learned([run(n) for n in range(6)])
    assert world.dependencies.writers == {"check_guest"}
    sim = world.start()
    sim.step("check_guest", {"name": "new"})
    assert sim.step("list_guests").text == '["new"]'


def test_one_whose_texts_show_in_other_replies_stays_a_write(learned):
    def run(n):
        text = f"plan {'abcdef'[n] * 4}"
        board = f"Board {n * 37 % 101}: {text}, due in {n * 53 % 89} days"
        return episode(n, ("brainstorm", {"idea": text}, "qwerty"[n] * 5), ("show_board", {"page": n}, board))

    assert "brainstorm" in learned([run(n) for n in range(6)]).dependencies.writers
