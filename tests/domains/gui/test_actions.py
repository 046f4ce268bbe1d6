import pytest

from simlayer.core.records import Action
from simlayer.domains.gui import tools
from simlayer.domains.gui.actions import BadAction, Gesture, gestures, is_gesture, typed_action


def read(code):
    return gestures(Action("act", {"action": code}))


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("click", {"bid": "12"}),
        ("click", {"index": 12}),
        ("browser_click", {"ref": "12", "element": "Send"}),
        ("browser_click", {"target": "12"}),
        ("browser", {"code": "```python\nclick('12')\n```"}),
        ("act", {"action": {"action_type": "click", "index": 12}}),
        ("act", {"action": '{"action": "tap", "id": 12}'}),
        ("act", {"action": "click [12]"}),
    ],
)
def test_each_spelling_of_a_click_is_the_same_gesture(tool, arguments):
    assert gestures(Action(tool, arguments)) == [Gesture("click", "12")]


def test_pyautogui_code_is_a_list_of_gestures():
    code = "import pyautogui\npyautogui.PAUSE = 0\n"
    code += "pyautogui.doubleClick(x=3, y=4); pyautogui.hotkey('ctrl', 'A')\npyautogui.scroll(-2)"
    assert read(code) == [
        Gesture("click", point=(3, 4), count=2),
        Gesture("press", text="Control+a"),
        Gesture("scroll", text="down"),
    ]


def test_typing_with_submit_presses_enter():
    action = Action("browser_type", {"ref": "e1", "text": "tea", "submit": True})
    assert gestures(action) == [Gesture("fill", "e1", "tea"), Gesture("press", "e1", "Enter")]


def test_code_is_never_run(tmp_path):
    with pytest.raises(BadAction, match="literal arguments"):
        read(f"click(open({str(tmp_path / 'made')!r}, 'w'))")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "code",
    [
        "click(",
        "click()",
        "while True: pass",
        "fly('1')",
        "{",
        "pyautogui.click('a', 1e99)",
        "pyautogui.press('a', 9999)",
        pytest.param("a" + ".b" * 600 + " = 1", id="a deep assignment"),
        5,
    ],
)
def test_a_bad_action_is_refused(code):
    with pytest.raises(BadAction):
        read(code)


def test_odd_code_is_read_without_the_compilers_warnings(recwarn):
    assert read(r"pyautogui.write('C:\dir')") == [Gesture("type", text="C:\\dir")]
    with pytest.raises(BadAction, match="literal arguments"):
        read("pyautogui.click(1if 1else 2)")
    assert not recwarn.list


def test_a_person_may_type_a_call():
    assert gestures(typed_action("click(3)", ["click", "act"])) == [Gesture("click", "3")]
    assert typed_action("click index=3", ["click", "act"]) is None


def test_every_offered_tool_is_understood():
    assert all(is_gesture(tool["name"]) for tool in (*tools.WEB, *tools.ANDROID, *tools.OS))
