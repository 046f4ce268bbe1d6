import asyncio
import json

import pytest
from terminals import STATE, bash, keys, real_terminal

import simlayer
from simlayer.core.state import apply_patch, freeze


@pytest.mark.slow
def test_the_shell_keeps_its_place_through_exit_errors_and_timeouts():
    with real_terminal(timeout=0.5) as real:
        bash(real, "cd src; x=3; f() { echo f$x; }")
        assert bash(real, "echo bye; exit 2").is_error
        assert "syntax error near unexpected token `then'" in bash(real, "if then").text
        assert bash(real, "echo begun; sleep 60").text == "begun\n[timed out after 0.5 seconds]\n"
        assert bash(real, "set -e; false; echo unreachable").text == ""
        assert bash(real, "f; pwd").text == "f3\n/project/src\n"


def test_output_is_interleaved_and_nothing_waits_for_input_or_jobs():
    with real_terminal() as real:
        assert bash(real, "echo a; echo b >&2; echo c > /dev/stderr; nope").text == (
            "a\nb\nc\nbash: line 1: nope: command not found\n"
        )
        assert bash(real, "echo $?; cat; sleep 600 &").text == "127\n"
        flood = bash(real, "yes")
        assert flood.is_error
        assert flood.text.endswith("y\n[output cut off; stopped for writing too much]\n")


def test_patches_lead_from_the_initial_state_to_the_real_one():
    with real_terminal() as real:
        state = freeze(real.episode_fields["state"])
        for command in ("rm src/b.txt; printf '\\377' > raw; ln -s a.txt link", "chmod 700 a.txt; export A=1; cd src"):
            state = apply_patch(state, bash(real, command).state_patch)
    assert state == {
        "cwd": "/project/src",
        "env": {"A": "1"},
        "files": {
            "/project/a.txt": {"type": "file", "text": "one\ntwo\n", "mode": 0o700},
            "/project/link": {"type": "symlink", "target": "a.txt"},
            "/project/raw": {"type": "file", "base64": "/w=="},
            "/project/src": {"type": "dir"},
        },
    }


def test_commands_get_a_copy_of_the_directory_without_secrets_host_files_or_network(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "not-for-the-sandbox")
    project, outside = tmp_path / "project", tmp_path / "outside.txt"
    (project / ".git").mkdir(parents=True)
    for path, text in (
        (project / "a.txt", "a"),
        (project / ".env", "K=1"),
        (project / ".git/HEAD", "h"),
        (outside, "o"),
    ):
        path.write_text(text)
    with real_terminal(directory=project) as real:
        named = {"type": "dir", "unknown": "generated"}
        assert real.episode_fields["state"]["files"] == {"/project/.git": named, "/project/a.txt": "a"}
        assert bash(real, "ls -A; cat .git/HEAD; echo $MY_TOKEN; rm a.txt").text == ".git\na.txt\nh\n"
        assert bash(real, f"cat {outside}").is_error
        link = bash(real, f"ln -s {outside} link").state_patch
        assert [operation["value"] for operation in link] == [{"type": "symlink", "target": str(outside)}]
        assert bash(real, "grep -c ^Inter /proc/net/dev; grep -E '(eth|en|wl).*:' /proc/net/dev").text == "1\n"
    assert (project / "a.txt").read_text() == "a"


@pytest.mark.parametrize(("link", "cwd"), [("/etc", "/project"), ("/work", "/work/new")])
def test_nothing_is_written_through_a_link_in_the_state(tmp_path, link, cwd):
    with pytest.raises(simlayer.InputError, match="must be a directory"):
        real_terminal(state={"cwd": cwd, "files": {link: {"target": str(tmp_path)}}})
    assert not list(tmp_path.iterdir())


def test_a_home_directory_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(simlayer.InputError, match="whole home"):
        simlayer.launch("terminal", directory=tmp_path)


def test_without_bubblewrap_it_refuses_unless_the_user_opts_out(monkeypatch):
    monkeypatch.setattr("shutil.which", lambda _: None)
    with pytest.raises(simlayer.InputError, match="--no-sandbox"):
        simlayer.launch("terminal")
    with simlayer.launch("terminal", state=STATE, sandbox=False) as real:
        assert bash(real, "cd src; pwd; cat b.txt").text == "/project/src\nthree\n"


def test_concurrent_calls_run_in_order_and_mistakes_are_observations():
    async def together(real):
        return await asyncio.gather(*(real.astep("bash", {"command": f"s+={n}; echo $s"}) for n in range(3)))

    with real_terminal(state=None) as real:
        assert [reply.text for reply in asyncio.run(together(real))] == ["0\n", "01\n", "012\n"]
        assert all(real.step(*call).is_error for call in (("bash", {}), ("keystrokes", {"keystrokes": 1}), ("sh", {})))
        assert json.dumps(real.episode_fields["state"]["files"]) == '{"/project": {"type": "dir"}}'


def test_commands_and_keystrokes_share_one_place():
    with real_terminal() as real:
        bash(real, "cd src; x=5")
        assert (
            keys(real, "echo $x; cd ..\n").text
            == "root@sandbox:/project/src# echo $x; cd ..\n5\nroot@sandbox:/project# "
        )
        assert bash(real, "pwd").text == "/project\n"
