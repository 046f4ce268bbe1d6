import json

import pytest
from support import episode, write_lines

import simlayer
from simlayer import Episode, InputError, Step, read_episodes, write_episodes

GET, PUT = ("get", {"k": "a"}, "1"), ("put", {"k": "a"}, "OK")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "e.jsonl"


def tools_called(path):
    return {e.id: [step.tool for step in e.steps] for e in read_episodes(path)}


def test_unknown_fields_and_odd_text_survive_a_round_trip(path):
    step = ("get", {"k": "é"}, "a\u2028b \ud83d", {"x_ms": 3, "extra": [1], "is_error": True, "structured": {"n": 0}})
    row = episode("e", step, x_team={"a": None}, later_field=1, extra="mine", state={}, tools=[{"name": "get", "x": 1}])
    write_episodes(path, read_episodes(write_lines(path, [row])))
    assert json.loads(path.read_bytes()) == row


def test_an_absent_state_and_an_empty_one_stay_apart(path):
    write_episodes(path, read_episodes(write_lines(path, [episode("a"), episode("b", state={})])))
    assert [e.state for e in read_episodes(path)] == [None, {}]


def test_continuation_lines_join_their_episode_even_when_interleaved(path):
    rows = [episode("a", GET), episode("b", PUT, first_step=0), episode("a", PUT, GET, first_step=1, x_end=True)]
    assert tools_called(write_lines(path, rows)) == {"a": ["get", "put", "get"], "b": ["put"]}
    assert read_episodes(path)[0].extra == {"x_end": True}


def test_a_gap_between_continuations_is_a_warning(path, caplog):
    assert tools_called(write_lines(path, [episode("a", GET), episode("a", PUT, first_step=3)])) == {
        "a": ["get", "put"]
    }
    assert "e.jsonl:2: episode 'a' lacks 2 steps" in caplog.text


def test_tools_hold_from_their_line_on_and_are_written_once(path):
    one, two = [{"name": "get"}], [{"name": "put"}]
    rows = [episode(0), episode(1, tools=one), episode(2), episode(3, tools=two), episode(4)]
    episodes = read_episodes(write_lines(path, rows))
    assert [e.tools for e in episodes] == [None, one, one, two, two]
    write_episodes(path, episodes)
    assert path.read_text().count('"tools"') == 2
    assert read_episodes(path) == episodes


def test_a_last_line_torn_at_any_byte_loses_only_itself(path, caplog):
    torn = episode("a", ("put", {"n": -1.5e-7, "ok": True, "no": None}, 'é😀 "q"\n\x01'), first_step=1)
    for escaped in (True, False):
        line = json.dumps(torn, ensure_ascii=escaped).encode()
        for cut in range(1, len(line)):
            caplog.clear()
            path.write_bytes(json.dumps(episode("a", GET)).encode() + b"\n" + line[:cut])
            assert tools_called(path) == {"a": ["get"]}, line[:cut]
            assert "e.jsonl:2: skipped a line that was cut off" in caplog.text


def test_a_recorder_may_carry_on_after_a_torn_line(path, caplog):
    first, second = (json.dumps(episode(name, GET, first_step=0)) for name in "ab")
    path.write_text(f"{first}\n{first[:30]}\n{second}\n")
    assert tools_called(path) == {"a": ["get"], "b": ["get"]}
    assert "e.jsonl:2" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_from_windows_read_the_same(path, encoding):
    path.write_bytes("".join(json.dumps(episode(name, GET)) + "\r\n\r\n" for name in "ab").encode(encoding))
    assert tools_called(path) == {"a": ["get"], "b": ["get"]}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("{oops}", "not valid JSON"),
        ('{"format": 1, "id"', "not valid JSON"),
        ("[1]", "not an episode"),
        ('[{"format": 1, "id": "a", "domain": "mcp", "steps": []}]', "this is an array"),
        ({"messages": []}, "simlayer import"),
        (episode("b", format=2), "format 2 is not supported"),
        (episode("b", format=True), "format True is not supported"),
        (episode("b", domain="termnal"), "did you mean 'terminal'"),
        (episode("a"), "already used"),
        (episode("a", GET, first_step=0), '"first_step": 1'),
        (episode("a", first_step=-1), "whole number"),
        (episode("b", steps=[{"tool": "get", "arguments": {}}]), r"`observation`.*steps\[0\]"),
        (episode("b", ("get", "k=a", "1")), r"steps\[0\].arguments"),
        (episode("b", tools=[{}]), r"`name`.*tools\[0\]"),
    ],
)
def test_a_bad_line_is_named(path, row, message):
    rows = [json.dumps(episode("a", GET)), row if isinstance(row, str) else json.dumps(row), json.dumps(episode("z"))]
    path.write_text("\n".join(rows) + "\n")
    with pytest.raises(InputError, match=f"e.jsonl:2: .*{message}"):
        read_episodes(path)


def test_a_missing_file_is_named(path):
    with pytest.raises(InputError, match=r"e\.jsonl: cannot read it"):
        read_episodes(path)


def test_a_failed_write_leaves_the_old_file_and_no_litter(path):
    path.write_text("old")
    with pytest.raises(InputError, match="two episodes have the id"):
        write_episodes(path, [Episode(id="a", domain="mcp", steps=[])] * 2)
    assert [(p.name, p.read_text()) for p in path.parent.iterdir()] == [("e.jsonl", "old")]


def test_only_real_unfaulted_steps_are_truth():
    assert Step(*GET).is_truth
    assert not Step(*GET, source="model").is_truth
    assert not Step(*GET, fault={"kind": "truncate", "applied": True}).is_truth


def test_episodes_are_written_without_secrets_unless_asked(tmp_path):
    login = simlayer.Episode(id="a", domain="mcp", steps=[simlayer.Step("login", {"password": "MadeUp0nly"}, "Hello")])
    simlayer.write_episodes(tmp_path / "hidden.jsonl", [login])
    simlayer.write_episodes(tmp_path / "kept.jsonl", [login], redact=False)
    assert "MadeUp0nly" not in (tmp_path / "hidden.jsonl").read_text()
    assert simlayer.read_episodes(tmp_path / "kept.jsonl") == [login]
