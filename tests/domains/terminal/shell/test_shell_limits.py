"""What the shell refuses to answer, and what it cuts off."""

import pytest

from simlayer.core.state import freeze
from simlayer.domains.terminal import shell

SCRIPT = {"type": "file", "text": "#!/usr/bin/env python3\nprint(1)\n", "mode": "755"}
STATE = freeze({"cwd": "/project", "files": {"/project/a": "text\n", "/project/tool": SCRIPT}, "env": {}})


@pytest.mark.parametrize(
    ("command", "unknown"),
    [
        ("pip install rich 2>/dev/null", "pip"),
        ("x=$(python3 -c 'print(1)')", "python3"),
        ("echo a | xargs gcc", "gcc"),
        ("bash -c 'curl https://a.test'", "curl"),
        ("/usr/bin/git status", "git"),
        ("./tool", "/project/tool"),
        ("ls --dired", "ls -D"),
        ("cat /etc/passwd", "/etc/passwd"),
        ("echo x >> /etc/hosts", "/etc/hosts"),
        ("ls /usr/lib", "/usr/lib"),
        ("test -d /proc/1", "/proc/1"),
        ("echo $EPOCHSECONDS", "$EPOCHSECONDS"),
        ("grep -E '(a*)*b' a", "the pattern '(a*)*b'"),
    ],
)
def test_what_is_not_simulated_is_named_and_not_answered(command, unknown):
    result = shell.run(STATE, command)
    assert unknown in result.unknown
    assert not result.sure


def test_a_name_that_no_program_has_is_not_found_but_a_recording_may_know_better():
    result = shell.run(STATE, "frobnicate")
    assert (result.text, result.status) == ("bash: line 1: frobnicate: command not found\n", 127)
    assert (result.unknown, result.sure) == ((), False)


def test_the_hosts_files_and_variables_are_out_of_reach(tmp_path, monkeypatch):
    monkeypatch.setenv("HOST_ONLY", "from the host")
    (tmp_path / "kept").write_text("from the host")
    reading = f"cat {tmp_path}/kept; env; awk 'BEGIN {{print ENVIRON[\"HOST_ONLY\"]}}'"
    command = f"{reading}; rm -rf {tmp_path}; mkdir -p {tmp_path}; echo > {tmp_path}/new"
    result = shell.run(STATE, command)
    assert "from the host" not in result.text
    assert f"{tmp_path}/new" in result.state["files"]
    assert [path.name for path in tmp_path.iterdir()] == ["kept"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "while true; do :; done",
        "while true; do echo more; done",
        "yes",
        "yes > big",
        "yes | sort",
        "yes | grep -c y",
        "yes | sed s,y,n,",
        "cat /dev/zero",
        "seq 1000000000",
        "sleep 1000",
        "echo {1..100000000}",
        ":(){ :|:& };:",
        "f() { f; }; f",
        "x=a; while :; do x=$x$x; done",
        "head -c 10G /dev/zero > big",
        "sed ':a;ba' a",
        "awk 'BEGIN { while (1) {} }'",
        "tail -f a",
        "echo ./again > again; chmod +x again; ./again",
        "x='eval $x'; eval $x",
    ],
)
def test_work_without_end_is_cut_off_and_the_shell_goes_on(command):
    result = shell.run(STATE, f"echo kept > b; {command}")
    assert result.cut_off
    assert result.status == 124
    assert len(result.text) < 20_000
    assert shell.run(result.state, "cat a").text == "text\n"


def test_the_message_tells_recursion_from_a_long_run():
    assert shell.run(STATE, "f() { f; }; f").text.endswith("it nested too deeply\n")
