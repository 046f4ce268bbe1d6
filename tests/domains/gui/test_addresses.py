"""What a browser does with addresses, on a site of which the recordings show little."""

from domains.gui.screens import FORM, click, fill, page, recorded, world

HOME = page("Home", "[1] link 'Sign up', url='form'", "[2] link 'Jobs', url='/jobs'")
JOBS = page("Jobs", "[1] heading 'None today'", "[2] link 'Join us', url='/form'")
TYPED = FORM.replace("value=''", "value='Ada', focused")
TOUR = recorded("t", HOME, (*click(1), FORM), ("go_back", {}, HOME), (*click(2), JOBS))


def goto(name):
    return "goto", {"url": f"http://shop.test/{name}"}


def test_a_recorded_page_is_reached_by_its_address_or_by_any_link_to_it(tmp_path):
    sim = world(tmp_path, HOME, TOUR).start(strict=True)
    assert sim.step(*goto("jobs")).text == JOBS
    assert sim.step(*click(2)).text == FORM


def test_a_page_that_was_not_always_the_same_is_a_guess(tmp_path):
    later = [recorded(id, HOME, (*click(2), JOBS.replace("None", "Two"))) for id in "ab"]
    reply = world(tmp_path, HOME, TOUR, *later).start().step(*goto("jobs"))
    assert (reply.source, "Two today" in reply.text) == ("guess", True)


def test_loading_a_page_empties_its_form_and_back_does_not(tmp_path):
    sim = world(tmp_path, HOME, TOUR).start(strict=True)
    for action in (click(1), fill(1, "Ada")):
        sim.step(*action)
    assert sim.predict("reload", {}).text == FORM
    sim.step(*goto("home"))
    assert sim.predict("go_back", {}).text == TYPED.replace(", focused", "")
    assert sim.step(*click(1)).text == FORM


def test_an_entry_lasts_where_a_recording_shows_it_lasting(tmp_path):
    saved = TYPED.replace(", focused", "")
    sim = world(tmp_path, FORM, recorded("s", FORM, (*fill(1, "Ada"), TYPED), ("reload", {}, saved))).start()
    sim.step(*fill(1, "Zoe"))
    assert sim.step(*goto("form")).text == saved.replace("Ada", "Zoe")


def test_enter_sends_a_form_as_its_button_did(tmp_path):
    done = page("Done", "[9] heading 'Welcome, Ada!'")
    sim = world(tmp_path, FORM, recorded("a", FORM, (*fill(1, "Ada"), TYPED), (*click(8), done))).start()
    assert sim.step("browser_type", {"ref": "1", "text": "Zoe", "submit": True}).text == done.replace("Ada", "Zoe")
