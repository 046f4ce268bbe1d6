import shutil
import sys
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from screens import node
from support import ROOT, missing

import simlayer
from simlayer.core.errors import InputError, SimlayerError

pytestmark = pytest.mark.slow

PAGES = {
    "form.html": """<title>Form</title>
        <form><input name="user" aria-label="User"><input name="pin" type="password" aria-label="Pin">
        <select aria-label="Size"><option>Small<option>Large</select><label><input type="checkbox">Gift</label></form>
        <button onclick="this.textContent = 'Hide'; this.before(document.createElement('hr'))">Show</button>
        <button onclick="this.textContent = 'Stop'">Play</button>
        <button onclick="setTimeout(async () => out.textContent = await (await fetch('slow.txt')).text(), 300)">
        Load</button>
        <button onclick="out.textContent = confirm('Sure?')">Ask</button>
        <p id="out"></p><a href="other.html">Next</a><a href="other.html" target="_blank">Tab</a>
        <iframe srcdoc="<input aria-label='Inner'>"></iframe>""",
    "other.html": "<title>Other</title><h1>Welcome</h1>",
    "image.svg": '<svg xmlns="http://www.w3.org/2000/svg"><title>Dot</title></svg>',
    "late.html": """<button onclick="fetch('slow.txt').then(reply => reply.text()).then(text =>
        setInterval(() => this.textContent == text || (this.textContent = text), 50))">Load</button>""",
    "slow.txt": "arrived",
}
MINIWOB = ROOT / ".tools/miniwob/miniwob/html"


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        if "slow" in self.path:
            time.sleep(0.3)
        super().do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for name, text in PAGES.items():
        (folder / name).write_text(text)
    (folder / "wob").symlink_to(MINIWOB)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def browser(site):
    if not shutil.which("chromium"):
        missing("chromium is not installed")
    with simlayer.launch("web", url=f"{site}/other.html") as environment:
        assert node(environment.episode_fields["initial_observation"], "Welcome").role == "heading"
        yield environment
    with pytest.raises(SimlayerError, match="closed"):
        environment.step("noop")


@pytest.fixture
def ids(browser, site):
    """Opens the form, and gives its elements' ids by name."""
    screen = browser.step("goto", {"url": f"{site}/form.html"})
    return lambda name: node(screen, name).id


def test_each_way_to_write_an_action_works_the_page(browser, ids):
    browser.step("fill", {"bid": ids("User"), "value": "Ada"})
    browser.step("browser_select_option", {"ref": ids("Size"), "values": ["Large"]})
    browser.step("browser_type", {"ref": ids("Inner"), "text": "it's <b>"})
    screen = browser.step(
        "browser", {"code": f"press('{ids('User')}', 'End')\nkeyboard_type('!')\nclick({ids('Gift')})"}
    )
    assert [node(screen, name).value for name in ("User", "Size", "Inner")] == ["Ada!", "Large", "it's <b>"]
    assert node(screen, "Gift").has("checked") and node(screen, "Gift").has("focused")


def test_ids_last_as_long_as_the_page(browser, ids):
    assert node(browser.step("click", {"bid": ids("Play")}), "Stop").id == ids("Play")
    assert node(browser.step("click", {"bid": ids("Show")}), "Next").id == ids("Next")
    assert "RootWebArea 'Other'" in browser.step("click", {"bid": ids("Next")}).text
    assert browser.step("click", {"bid": ids("Next")}).is_error
    assert node(browser.step("go_back"), "Play").id == ids("Play")


def test_the_reply_waits_for_timers_and_requests(browser, ids):
    assert node(browser.step("click", {"bid": ids("Load")}), "arrived")


def test_the_page_gets_time_to_show_a_reply_that_has_just_come(browser, site):
    screen = browser.step("goto", {"url": f"{site}/late.html"})
    assert node(browser.step("click", {"bid": node(screen, "Load").id}), "arrived")


def test_a_dialog_is_accepted_and_shown_once(browser, ids):
    screen = browser.step("click", {"bid": ids("Ask")})
    assert "alert 'Sure?'" in screen.text and node(screen, "true")
    assert "Sure?" not in browser.step("noop").text


def test_a_mistake_is_an_error(browser, ids, tmp_path):
    for tool, arguments, message in [
        ("click", {"bid": "9001"}, "no element with id '9001'"),
        ("fill", {"bid": ids("Play"), "value": "x"}, "not an <input>"),
        ("keyboard_press", {"key": "Nonsense"}, "Unknown key"),
        ("goto", {"url": tmp_path.as_uri()}, "starts with http"),
        ("browser", {"code": f"open({str(tmp_path / 'ran')!r}, 'w')"}, "unknown action"),
    ]:
        reply = browser.step(tool, arguments)
        assert reply.is_error and message in reply.text
    assert not (tmp_path / "ran").exists()


def test_a_password_is_not_recorded(browser, ids, tmp_path):
    recording = simlayer.record(browser, tmp_path / "episodes.jsonl")
    assert node(recording.step("fill", {"bid": ids("Pin"), "value": "plum tree&42"}), "Pin").value == "•" * 8
    recording.step("browser", {"code": f"focus('{ids('User')}')\nkeyboard_type('visible\\tfig\\'s-\"77')"})
    written = (tmp_path / "episodes.jsonl").read_text()
    assert "visible" in written and "plum" not in written and "fig" not in written


def test_a_password_is_not_recorded_however_it_is_typed_or_misses_its_field(browser, ids, site, tmp_path):
    faulty = simlayer.with_faults(browser, [{"kind": "error", "at": [1]}])
    recording = simlayer.record(faulty, tmp_path / "episodes.jsonl")
    assert recording.step("fill", {"bid": ids("Pin"), "value": "stopped-1"}).fault
    assert recording.step("fill", {"bid": "no-such-id", "value": "astray-2"}).is_error
    recording.step("fill", {"bid": ids("Pin"), "value": "qz7"})
    recording.step("browser", {"code": "keyboard_press('q')\nkeyboard_press('z')"})
    recording.step("fill", {"bid": ids("Pin"), "value": "plums"})
    assert "pin=plums" in recording.step("goto", {"url": f"{site}/other.html?pin=plums"}).text
    written = (tmp_path / "episodes.jsonl").read_text()
    assert [word for word in ("stopped", "astray", "qz7", "'q'", "'z'", "plums") if word in written] == []


async def test_it_works_inside_an_event_loop(browser, ids):
    assert node(await browser.astep("fill", {"bid": ids("User"), "value": "a"}), "User").value == "a"
    assert node(browser.step("clear", {"bid": ids("User")}), "User").value == ""


def test_a_miniwob_task_can_be_solved(browser, site):
    if not MINIWOB.is_dir():
        missing("MiniWoB is not installed; run tests/setup/programs.sh")
    screen = browser.step("goto", {"url": f"{site}/wob/miniwob/enter-text.html"})
    screen = browser.step("click", {"bid": node(screen, "START").id})
    wanted = screen.text.split('Enter "')[1].split('"')[0]
    assert node(screen, role="textbox").value == ""
    assert node(browser.step("fill", {"bid": node(screen, role="textbox").id, "value": wanted}), role="textbox").value
    assert "Episodes done: 1" in browser.step("click", {"bid": node(screen, "Submit").id}).text


def test_a_document_with_no_body_is_an_empty_screen(browser, site):
    assert browser.step("goto", {"url": f"{site}/image.svg"}).text == f"RootWebArea 'Dot', url='{site}/image.svg'"


def test_a_new_tab_becomes_the_page(browser, ids):
    assert node(browser.step("click", {"bid": ids("Tab")}), "Welcome")


def test_what_is_missing_is_named(monkeypatch, tmp_path):
    with pytest.raises(InputError, match="start it with http"):
        simlayer.launch("web", url="shop")
    monkeypatch.setenv("SIMLAYER_CHROMIUM", str(tmp_path / "nothing"))
    with pytest.raises(InputError, match="cannot start Chromium"):
        simlayer.launch("web")
    monkeypatch.delitem(sys.modules, "simlayer.domains.web.browser")
    monkeypatch.setitem(sys.modules, "playwright.sync_api", None)
    with pytest.raises(InputError, match="`web` extra"):
        simlayer.launch("web")
