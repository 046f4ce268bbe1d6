import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from screens import first_screen, node
from support import missing

import simlayer
from simlayer.core.errors import InputError, SimlayerError

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def mark(monkeypatch, tmp_path_factory):
    """A folder that names this test in the environment of every process that a desktop starts."""
    for program in ("galculator", "mousepad", "Xvfb", "xdotool", "dbus-daemon", "bwrap"):
        if not shutil.which(program):
            missing(f"{program} is not installed")
    folder = tmp_path_factory.mktemp("d")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{folder}")
    return folder


def processes(mark):
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            variables = (entry / "environ").read_bytes()
            if f"{mark}\0".encode() in variables and b"/simlayer-os-" in variables:
                found[(entry / "comm").read_text().strip()] = int(entry.name)
    return found


def eventually_none(mark):
    deadline = time.monotonic() + 30
    while processes(mark) and time.monotonic() < deadline:
        time.sleep(0.1)
    return not processes(mark)


def test_the_calculator_takes_elements_points_and_keys_and_leaves_nothing(mark):
    with simlayer.launch("os", command=["galculator"]) as desktop:
        screen = first_screen(desktop)
        left, top, *_ = node(screen, "*").box
        desktop.step("click", {"bid": node(screen, "7").id})
        code = f"import pyautogui\npyautogui.click({left + 5}, {top + 5})\npyautogui.write('6')"
        desktop.step("pyautogui", {"code": code})
        after = desktop.step("click", {"bid": node(screen, "=").id})
        assert node(after, role="text").value == "42"
        assert node(after, "7").id == node(screen, "7").id
        for tool, arguments, message in [
            ("click", {"x": 5000, "y": 5}, "outside the screen"),
            ("fill", {"bid": node(screen, "7").id, "value": "1"}, "does not take text"),
            ("keyboard_press", {"key": "exec"}, "unknown key"),
            ("pyautogui", {"code": f"import os\nos.mkdir('{mark}/ran')"}, "unknown action"),
        ]:
            reply = desktop.step(tool, arguments)
            assert reply.is_error and message in reply.text
        assert not (mark / "ran").exists()
        assert {"Xvfb", "dbus-daemon", "galculator"} <= set(processes(mark))
        assert desktop.step("keyboard_press", {"key": "Control+q"}).text == "application 'galculator'"
        assert "no window" in desktop.step("keyboard_type", {"text": "1"}).text
    assert eventually_none(mark)


def test_the_editor_works_on_a_copy_and_a_crash_raises(mark, tmp_path):
    (tmp_path / "note.txt").write_text("first")
    with simlayer.launch("os", command=["mousepad", "note.txt"], directory=tmp_path) as desktop:
        text = node(desktop.step("wait"), role="text")
        assert text.value == "first"
        edited = desktop.step("fill", {"bid": text.id, "value": "--help 'é' $HOME\nend"})
        assert node(edited, role="text").value == "--help 'é' $HOME\nend"
        assert node(edited, role="frame").name.startswith("*")
        assert not node(desktop.step("keyboard_press", {"key": "Control+s"}), role="frame").name.startswith("*")
        menu = desktop.step("click", {"bid": node(edited, "Search").id})
        dialog = desktop.step("click", {"bid": node(menu, "Find and Replace...").id})
        assert node(dialog, role="dialog").name == "Find and Replace"
        assert "value='needle', editable, focused" in desktop.step("keyboard_type", {"text": "needle"}).text
        os.kill(processes(mark)["mousepad"], signal.SIGKILL)
        with pytest.raises(SimlayerError, match="mousepad crashed"):
            desktop.step("wait", {"seconds": 0.2})
    assert (tmp_path / "note.txt").read_text() == "first"
    assert eventually_none(mark)


def test_the_program_cannot_write_outside_its_home(tmp_path):
    with pytest.raises(InputError, match=r"(?s)ended with status 1 before it showed a window.*Read-only file system"):
        simlayer.launch("os", command=["touch", str(tmp_path / "file")])


def test_nothing_outlives_a_recorder_that_is_killed(mark):
    script = "import simlayer; desktop = simlayer.launch('os', command=['galculator']); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
        recorder.stdout.readline()
        assert "galculator" in processes(mark)
        recorder.kill()
    assert eventually_none(mark)


def test_what_is_missing_is_named(monkeypatch, mark):
    with pytest.raises(InputError, match="needs the command"):
        simlayer.launch("os")
    with pytest.raises(InputError, match="no such program"):
        simlayer.launch("os", command=["no-such-editor"])
    monkeypatch.setenv("PATH", str(mark))
    with pytest.raises(InputError, match="apt-get install xvfb"):
        simlayer.launch("os", command=["galculator"])


def test_the_program_cannot_read_the_users_home(tmp_path, monkeypatch):
    (tmp_path / "diary.txt").write_text("private")
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(InputError, match="No such file"):
        simlayer.launch("os", command=["cat", str(tmp_path / "diary.txt")])
