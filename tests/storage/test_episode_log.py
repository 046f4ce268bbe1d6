import subprocess
import sys
from contextlib import closing

import pytest
from support import episode, write_lines

import simlayer
from simlayer import Step, read_episodes
from simlayer.core.redaction import placeholder
from simlayer.storage.episode_log import EpisodeLog

WRITER = """
import sys
from simlayer import Step
from simlayer.storage.episode_log import EpisodeLog
writer = EpisodeLog(sys.argv[1]).episode("shared")
sys.stdin.read()
for n in range(300):
    writer.append([Step(sys.argv[2], {"n": n}, "x" * 5000)])
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "log.jsonl"


def test_processes_share_one_episode(path, caplog):
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, path, name], stdin=subprocess.PIPE) for name in "abc"]
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait(60) for writer in writers] == [0, 0, 0]
    (shared,) = read_episodes(path)
    for name in "abc":
        assert [step.arguments["n"] for step in shared.steps if step.tool == name] == list(range(300))
    assert not caplog.records


def test_a_line_torn_at_any_byte_costs_only_itself(path):
    with closing(EpisodeLog(path)) as log:
        log.episode("e").append([Step("t", {"a": [-1.5e-7, True, None]}, '\u00e9\n"\x01\U0001f600')])
    whole = path.read_bytes()
    for cut in range(1, len(whole)):
        path.write_bytes(whole[:cut])
        with closing(EpisodeLog(path)) as log:
            log.episode("e").append([Step("next", {}, "")])
        assert [step.tool for step in read_episodes(path)[0].steps] == ["t"] * (cut == len(whole) - 1) + ["next"]


def test_an_episode_that_was_written_whole_can_be_continued(path):
    write_lines(path, [episode("\u00e9", ("a", {}, ""), ("b", {}, "")), episode("other", ("c", {}, ""))])
    with closing(EpisodeLog(path)) as log:
        log.episode("\u00e9").append([Step("d", {}, "")], x_note=1)
    first, _ = read_episodes(path)
    assert ([step.tool for step in first.steps], first.extra) == (["a", "b", "d"], {"x_note": 1})


def test_a_path_that_cannot_be_written_is_refused_at_the_start(tmp_path):
    with pytest.raises(simlayer.InputError, match="cannot write it"):
        EpisodeLog(tmp_path)


@pytest.mark.parametrize("text", ['{"mcpServers": {}}', '{\n  "mcpServers": {}\n}', "\nnotes"])
def test_a_file_of_something_else_is_left_alone(path, text):
    path.write_text(text)
    with pytest.raises(simlayer.InputError, match="not a file of episodes"):
        EpisodeLog(path)


def test_recording_resumes_when_there_is_room_and_the_gap_is_reported(path):
    script = """if True:
        import resource, sys, simlayer
        tools, (soft, hard) = simlayer.Functions([abs], record=sys.argv[1]), resource.getrlimit(resource.RLIMIT_FSIZE)
        for number, limit in enumerate([10, soft, 10, soft]):
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, hard))
            tools.step("abs", {"x": number})
        (episode,) = simlayer.read_episodes(sys.argv[1])
        print(episode.tools[0]["name"], *(step.observation for step in episode.steps))
    """
    done = subprocess.run([sys.executable, "-Bc", script, path], capture_output=True, text=True)
    assert done.stdout == "abs 1 3\n"
    assert done.stderr.count("recording again") == done.stderr.count("lacks 1 step") == 2


async def test_any_environment_can_be_recorded_by_wrapping_it(path, store):
    with simlayer.record(store.start(state={"items": {"b": "2"}}), path, task="read b") as env:
        assert isinstance(env, simlayer.Environment)
        assert env.step("get", {"key": "b"}).text == "2"
        assert len(read_episodes(path)[0].steps) == 1
        assert (await env.astep("get", {"key": "z"})).is_error
        assert env.step("get", {"key": object()}).is_error
    (recorded,) = read_episodes(path)
    assert (recorded.id, recorded.task, recorded.state) == (env.id, "read b", {"items": {"b": "2"}})
    assert recorded.tools == list(store.tools)
    assert [(s.observation, s.source) for s in recorded.steps] == [("2", "rule"), ("No key z", "rule")]


def test_the_caller_gets_a_secret_and_the_disk_does_not(path, store, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", secret := "plainlookingword")
    with simlayer.record(store.start(), path) as env:
        env.step("set", {"key": "a", "value": secret})
        assert env.step("get", {"key": "a"}).text == secret
    assert secret not in path.read_text()
    assert read_episodes(path)[0].steps[1].observation == placeholder(secret)


def test_a_pattern_that_matches_everything_still_leaves_a_file_that_loads(path):
    with simlayer.Functions([abs], record=path, redact=[r"[a-z]+"]) as tools:
        tools.step("abs", {"x": -1})
    assert read_episodes(path)[0].steps[0].observation == "1"


def test_a_secret_found_late_leaves_the_file_and_other_writers_go_on(path):
    secret = "9f8e7d6c5b4a" * 20
    with closing(EpisodeLog(path)) as other:
        going_on = other.episode("shared")
        with closing(EpisodeLog(path)) as log:
            writer = log.episode("shared")
            going_on.append([Step("issue", {}, f"here: {secret}")])
            writer.append([Step("use", {}, "ok")])
            log.redactor.remember([secret])
        going_on.append([Step("later", {}, "ok")])
    (read,) = read_episodes(path)
    assert [step.tool for step in read.steps] == ["issue", "use", "later"]
    assert read.steps[0].observation == f"here: {placeholder(secret)}"
