"""Recorded changes, made on screens that no recording shows."""

import pytest
from domains.gui.screens import FORM, click, fill, lines, page, recorded, tree, world
from support import run_cli, write_lines

import simlayer


def typed(name):
    return FORM.replace("value=''", f"value={name!r}, focused")


def sign_up(name):
    greeting = page("Done", f"[9] heading 'Welcome, {name}!'", "[10] link 'Home'")
    return recorded(name, FORM, (*fill(1, name), typed(name)), (*click(8), greeting))


def shop(rows, total, *cart, focus=None):
    table = []
    for n, (name, price) in enumerate(rows):
        table += [
            "row ''",
            f"\tcell {name!r}",
            f"\tcell '${price}'",
            f"\t[{n + 1}] button 'Add'{', focused' * (n == focus)}",
        ]
    items = [f"\t[{20 + n}] listitem {name!r}" for n, name in enumerate(cart)]
    return page("Shop", *table, "list 'Cart'", *items, f"paragraph 'Total: ${total}'")


def keypad(shown, focus=None):
    keys = [f"\t[{n}] push_button {key!r}{', focused' * (key == focus)}" for n, key in enumerate("123C", 1)]
    return "\n".join(["frame 'Keypad'", f"\t[9] text '' value={shown!r}", *keys])


def keyed(keys):
    steps, shown = [], "0"
    for key in keys:
        shown = "0" if key == "C" else (shown + key).lstrip("0")
        steps.append((*click("123C".index(key) + 1), keypad(shown, key)))
    return recorded(keys, keypad("0"), *steps, domain="os")


def test_a_recorded_episode_is_replayed(tmp_path):
    sim = world(tmp_path, FORM, sign_up("Ada"), sign_up("Kenji")).start(strict=True)
    for step in sign_up("Ada")["steps"]:
        reply = sim.step(step["tool"], step["arguments"])
        assert (reply.text, reply.source) == (step["observation"], "recording")


def test_typed_text_shows_where_the_recording_showed_its_own(tmp_path):
    sim = world(tmp_path, FORM, sign_up("Ada")).start(strict=True)
    sim.step(*fill(1, r"Zoë \1"))
    reply = sim.step(*click(8))
    assert (lines(reply)[1], reply.source) == (r"[9] heading 'Welcome, Zoë \\1!'", "rule")


def test_elements_are_matched_whatever_their_ids(tmp_path):
    sim = world(tmp_path, FORM.replace("[", "[4"), sign_up("Ada")).start(strict=True)
    sim.step(*fill(41, "Ada"))
    assert "Welcome, Ada!" in sim.step(*click(48)).text


def test_a_change_in_one_row_carries_over_to_another_list(tmp_path):
    seen, other = [("Tea", "3.50"), ("Mug", "8.00")], [("Pot", "21.25"), ("Jug", "6.00"), ("Cup", "2.10")]
    adding = recorded("a", shop(seen, "0.00"), (*click(1), shop(seen, "3.50", "Tea", focus=0)))
    sim = world(tmp_path, shop(other, "0.00"), adding).start()
    sim.step(*click(3))
    assert sim.step(*click(1)).text == shop(other, "23.35", "Cup", "Pot", focus=0)


def test_a_display_follows_keys_in_an_order_never_recorded(tmp_path):
    sim = world(tmp_path, keypad("0"), *map(keyed, ("123C21", "31C12C3", "22C133")), domain="os").start()
    steps = keyed("3211C23")["steps"]
    assert [sim.step(step["tool"], step["arguments"]).text for step in steps] == [s["observation"] for s in steps]


def test_the_field_that_decides_an_outcome_is_found(tmp_path):
    def attempt(name, agrees):
        form = typed(name).replace(", focused", "").replace("'News', checked='false'", f"'News', checked='{agrees}'")
        after = (
            form.replace("'Next'", "'Next', focused")
            + "\n\t"
            + ("status 'Sent'" if agrees == "true" else "alert 'Tick it'")
        )
        return recorded(name, form, (*click(8), after))

    made = world(tmp_path, FORM, *map(attempt, "ABCDE", ("true", "false", "false", "true", "false")))
    sim = made.start()
    assert lines(sim.predict(*click(8)))[-1] == "alert 'Tick it'"
    sim.step(*click(2))
    assert lines(sim.step(*click(8)))[-1] == "status 'Sent'"


def test_an_empty_field_is_found_to_matter_among_many_other_buttons(tmp_path):
    roles = ("banner", "dialog", "log", "table", "timer")
    buttons = [f"[{n}] button {role!r}" for n, role in enumerate(("Send", *roles), 2)]

    def attempt(number, name, id, result):
        form = page("Form", f"[1] textbox 'Name' value={name!r}", *buttons)
        return recorded(number, form, (*click(id), f"{form}\n\t{result}"))

    tries = [("Ada", 2, "status 'Sent'"), *[("", 2, "alert 'Name it'")] * 5]
    tries += [("", id, f"{role} ''") for id, role in enumerate(roles, 3)] * 8
    first = page("Form", "[1] textbox 'Name' value='Zoe'", *buttons)
    made = world(tmp_path, first, *(attempt(number, *each) for number, each in enumerate(tries)))
    assert lines(made.start().step(*click(2)))[-1] == "status 'Sent'"


def test_a_phone_screen_keeps_its_entries_and_numbers_its_views(tmp_path):
    home = tree("app 'x'\n    [0] Button 'Options'\n    [1] TextView 'Inbox'\n    [2] TextView 'Empty'")
    options = tree("app 'x'\n    [0] TextView 'Sound'\n    [1] Switch 'Mute', checked='false'\n    [2] Button 'Reset'")
    trip = recorded("t", home, ("click", {"index": 0}, options), ("navigate_back", {}, home), domain="android")
    sim = world(tmp_path, home, trip, domain="android").start(strict=True)
    for action in ("click(0)", "click(1)", "back"):
        reply = sim.step("act", {"action": action})
    assert reply.text == home
    assert sim.step("click", {"index": 0}).text == options.replace("false", "true")


def test_a_link_leads_to_its_page_however_the_episode_came_to_it(tmp_path):
    shelf = page("Shelf", "[1] link 'Tea'", "[2] link 'Mug'")
    tea, mug = (page(name, "[3] link 'Shelf'", f"[4] heading {name!r}") for name in ("Tea", "Mug"))
    tours = [
        recorded(id, shelf, (*click(id), item), (*click(3), shelf), (*click(id), item))
        for id, item in ((1, tea), (2, mug))
    ]
    sim = world(tmp_path, shelf, *tours).start()
    assert [sim.step(*click(id)).text for id in (1, 3, 2, 3, 1)] == [tea, shelf, mug, shelf, tea]


def test_a_link_never_followed_is_only_a_guess(tmp_path):
    menu = page("Home", "[1] link 'Prices'", "[2] link 'Jobs'")
    made = world(tmp_path, menu, recorded("p", menu, (*click(1), page("Prices", "[3] heading 'From $5'"))))
    reply = made.start().step(*click(2))
    assert reply.source == "guess"
    assert reply.confidence < 0.5


def test_an_unknown_id_is_refused_in_the_recorded_words(tmp_path):
    mistake = recorded("m", FORM, (*click(70), "TimeoutError: bid 70 is gone", {"is_error": True}))
    assert world(tmp_path, FORM, mistake).start().step(*fill(31, "x")).text == "TimeoutError: bid 31 is gone"


def test_replies_with_no_tree_still_move_the_page_on(tmp_path):
    def snapshot(url, body):
        return f"### Page\n- Page URL: http://shop.test/{url}\n### Snapshot\n```yaml\n{body}\n```"

    def ran(code):
        return f"### Ran Playwright code\n```js\n{code}\n```"

    form = '- main [ref=e1]:\n  - textbox "Name" [ref=e2]\n  - button "Go" [ref=e3]'
    steps = [
        ("browser_navigate", {"url": "http://shop.test/"}, ran("goto()")),
        ("browser_snapshot", {}, snapshot("", form)),
        ("browser_type", {"target": "e2", "text": "Ada"}, ran("fill('Ada')")),
        ("browser_click", {"target": "e3"}, ran("click()")),
        ("browser_snapshot", {}, snapshot("?n=Ada", "- paragraph [ref=e1]: Hello, Ada")),
    ]
    sim = world(tmp_path, "", recorded("p", None, *steps)).start()
    sim.step("browser_snapshot", {})
    for tool, arguments, text in steps:
        arguments = {key: value.replace("Ada", "Kenji") for key, value in arguments.items()}
        assert sim.step(tool, arguments).text == text.replace("Ada", "Kenji")
    assert sim.step("browser_navigate_back", {}).text == "### Page\n- Page URL: http://shop.test/"
    assert "Kenji" in sim.step("browser_snapshot", {}).text


@pytest.mark.slow
def test_a_learned_world_opens_on_the_recorded_screen_and_is_scored(tmp_path):
    train = write_lines(tmp_path / "train.jsonl", [sign_up("Ada"), sign_up("Kenji")])
    assert run_cli("learn", train, "-o", tmp_path / "w").returncode == 0
    assert simlayer.load(tmp_path / "w").start().state["screen"] == FORM
    printed = run_cli("score", tmp_path / "w", write_lines(tmp_path / "test.jsonl", [sign_up("Zoe")])).stdout
    assert ["unseen", "2", "1.000", "0.000", "0.685"] in [line.split() for line in printed.split("\n")]
