import pytest
from phones import SCREEN, inputs, stand_in
from screens import first_screen, node

import simlayer
from simlayer.core.errors import InputError, SimlayerError


@pytest.fixture
def device(tmp_path, monkeypatch):
    return stand_in(tmp_path, monkeypatch)


@pytest.fixture
def phone(device):
    with simlayer.launch("android", device="phone-1") as environment:
        yield environment


def test_the_screen_keeps_what_says_or_does_something(phone):
    assert first_screen(phone).split("\n") == [
        "App 'example.mail'",
        "\t[0] EditText 'User' value='ada', editable, box=(0, 100, 1000, 100)",
        "\t[1] EditText 'pin' value='••••••••', editable, password, focused, box=(0, 200, 1000, 100)",
        "\t[2] LinearLayout 'Stay in \ufffd', clickable, box=(0, 300, 1000, 100)",
        "\t\t[3] TextView 'Stay in \ufffd', box=(0, 300, 500, 100)",
        "\t\t[4] Switch '', checked='false', disabled, box=(500, 300, 500, 100)",
    ]


@pytest.mark.parametrize(
    ("tool", "arguments", "sent"),
    [
        ("click", {"index": 2}, ["tap|500|350"]),
        ("act", {"action": '{"action_type": "click", "x": 5, "y": 6}'}, ["tap|5|6"]),
        ("long_press", {"index": 3}, ["swipe|250|350|250|350|1000"]),
        ("scroll", {"direction": "down"}, ["swipe|500|1500|500|500|500"]),
        ("navigate_back", {}, ["keyevent|KEYCODE_BACK"]),
        ("open_app", {"app_name": "Mail"}, ["start|example.mail"]),
    ],
)
def test_an_action_reaches_the_device(phone, device, tool, arguments, sent):
    assert not phone.step(tool, arguments).is_error
    assert inputs(device) == sent


def test_the_reply_is_the_screen_after_the_action(phone, device):
    (device / "next.xml").write_text(SCREEN.replace('checked="false"', 'checked="true"'))
    assert node(phone.step("click", {"index": 2}), role="Switch").has("checked")


def test_typed_text_stays_text(phone, device):
    phone.step("input_text", {"index": 0, "text": 'it\'s $(touch ran); 100%s "*"\n`touch ran`'})
    assert inputs(device) == [
        "tap|500|150",
        "keyevent|KEYCODE_MOVE_END" + "|KEYCODE_DEL" * 3,
        "text|it's%s$(touch%sran);%s100%",
        'text|s%s"*"',
        "keyevent|KEYCODE_ENTER",
        "text|`touch%sran`",
    ]
    assert not (device / "ran").exists()


def test_a_password_is_not_recorded(phone, device):
    with simlayer.record(phone, device / "episodes.jsonl") as recording:
        recording.step("input_text", {"text": "plum-tree-42"})
    assert "text|plum-tree-42" in inputs(device)
    assert "plum-tree" not in (device / "episodes.jsonl").read_text()


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("click", {"index": 99}, "no element with id '99'"),
        ("input_text", {"index": 2, "text": "a"}, "does not take text"),
        ("input_text", {"index": 0, "text": "café"}, "only printable ASCII"),
        ("open_app", {"app_name": "notes"}, "choose from example.notes, other.notes"),
        ("scroll", {"direction": "sideways"}, "invalid arguments"),
        ("wait", {"seconds": 1e6}, "at most 120 seconds"),
        ("reboot", {}, "unknown tool"),
    ],
)
def test_a_mistake_is_an_error_and_touches_nothing(phone, device, tool, arguments, message):
    reply = phone.step(tool, arguments)
    assert reply.is_error and message in reply.text
    assert inputs(device) == []


def test_a_device_that_dumps_only_to_a_file_is_read(phone, device):
    (device / "no-tty").touch()
    assert phone.step("wait").text == first_screen(phone)
    assert not list(device.glob("simlayer-*"))


def test_a_device_that_is_unplugged_raises(phone, device):
    (device / "unplugged").touch()
    with pytest.raises(SimlayerError, match="no devices"):
        phone.step("navigate_home")


def test_what_is_missing_is_named(device, monkeypatch):
    with pytest.raises(InputError, match="device 'tablet' not found"):
        simlayer.launch("android", device="tablet")
    with pytest.raises(InputError, match="no single app is called 'maps'"):
        simlayer.launch("android", command=["maps"])
    monkeypatch.setenv("PATH", str(device / "nothing"))
    monkeypatch.delenv("ANDROID_HOME", raising=False)
    with pytest.raises(InputError, match="needs adb"):
        simlayer.launch("android")
