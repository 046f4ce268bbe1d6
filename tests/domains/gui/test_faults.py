import pytest
from domains.gui.screens import FORM, click, fill, page, recorded, world

from simlayer.domains.gui.replies import split

WAIT = {"web": "noop", "android": "wait", "os": "wait"}


def id_of(reply, name):
    return next(node.id for node in reversed(split(reply.text)[1].nodes) if node.name.startswith(name) and node.id)


def tap(sim, domain, id):
    return sim.step("click", {"index" if domain == "android" else "bid": id})


@pytest.mark.parametrize("domain", ["web", "android", "os"])
@pytest.mark.parametrize("kind", ["dialog", "cookie_banner", "logged_out", "app_crash"])
def test_an_obstacle_blocks_until_its_button_is_pressed(tmp_path, domain, kind):
    sim = world(tmp_path, FORM, domain=domain).start(faults=[{"kind": kind, "at": [1]}], strict=True)
    first, again = tap(sim, domain, "2"), tap(sim, domain, "2")
    assert (first.source, first.fault["kind"], first.is_error, again.is_error) == ("fault", kind, True, True)
    assert sim.step(WAIT[domain], {}).text == split(first.text)[1].text
    assert not sim.state["fields"]["News"]
    assert tap(sim, domain, split(first.text)[1].nodes[-1].id).text == FORM
    tap(sim, domain, "2")
    assert sim.state["fields"]["News"]


def test_a_fault_on_every_call_lets_the_second_try_through(tmp_path):
    sim = world(tmp_path, FORM).start(faults=[{"kind": "dialog", "message": "Look!"}])
    assert "Look!" in sim.step(*click(2)).text
    sim.step("keyboard_press", {"key": "Escape"})
    assert not sim.step(*click(2)).is_error
    assert sim.step(*click(7)).is_error


def test_a_slow_page_shows_after_waiting(tmp_path):
    done = page("Done", "[9] heading 'Thanks'")
    made = world(tmp_path, FORM, recorded("r", FORM, (*click(8), done)))
    sim = made.start(faults=[{"kind": "slow_load", "at": [1], "waits": 3}])
    assert "Loading" in sim.step(*click(8)).text
    assert sim.step(*click(8)).is_error
    assert "Loading" in sim.step("noop", {}).text
    assert sim.predict("noop", {}).text == sim.step("noop", {}).text == done


def test_a_stale_element_works_under_its_new_id(tmp_path):
    sim = world(tmp_path, FORM).start(faults=[{"kind": "stale_element", "at": [1]}])
    stale = sim.step(*fill(1, "Ada"))
    assert "not attached" in stale.text
    assert sim.step(*fill(1, "Ada")).is_error
    sim.step(*fill(id_of(stale, "Name"), "Ada"))
    assert sim.state["fields"]["Name"] == "Ada"


def test_signing_in_takes_the_given_password(tmp_path):
    sim = world(tmp_path, FORM).start(faults=[{"kind": "logged_out", "at": [1], "password": "sesame"}])
    form = sim.step(*click(2))
    assert "wrong" in sim.step(*click(id_of(form, "Sign in"))).text
    assert "sesame" not in sim.step(*fill(id_of(form, "Password"), "sesame")).text
    assert sim.step(*click(id_of(form, "Sign in"))).text == FORM


def test_a_crash_loses_what_was_typed(tmp_path):
    sim = world(tmp_path, FORM).start(faults=[{"kind": "app_crash", "at": [2]}])
    sim.step(*fill(1, "Ada"))
    assert "crashed" in sim.step(*click(2)).text
    assert sim.step("reload", {}).text == FORM
    assert sim.state["fields"]["Name"] == ""


def test_a_dialog_has_boxes_for_an_agent_that_clicks_on_points(tmp_path):
    window = "frame 'Notes', box=(0, 0, 400, 300)\n\t[1] push_button 'Save', box=(0, 0, 50, 20)"
    sim = world(tmp_path, window, domain="os").start(faults=[{"kind": "dialog", "at": [1]}])
    left, top, *_ = split(sim.step("wait", {}).text)[1].nodes[-1].box
    assert sim.step("pyautogui", {"code": f"pyautogui.click({left + 5}, {top + 5})"}).text == window
