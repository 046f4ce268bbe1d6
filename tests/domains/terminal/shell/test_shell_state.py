import asyncio
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from simlayer.core.state import freeze
from simlayer.domains.terminal import shell

STATE = freeze({"cwd": "/project", "files": {"/project/a": "text\n"}, "env": {}})
SET_UP = (
    "mkdir d; cd d; x=1; export Y=2; list=(p q); f() { echo called; }; alias hi='echo hello'; set -o pipefail; "
    "umask 077; ln -s ../a link; ln ../a hard; touch -d 2020-01-01 old; chmod 750 old; (exit 7)"
)
LOOK = (
    "echo $? $PWD $OLDPWD $x $Y ${list[1]}; f; hi; false | true; echo $?; umask; echo more >> link; cat hard; "
    "stat -c '%a %Y' old"
)
SEEN = "7 /project/d /project 1 2 q\ncalled\nhello\n1\n0077\ntext\nmore\n750 1577836800\n"


def test_all_that_the_shell_remembers_is_in_the_state_for_another_process():
    program = (
        "import json, sys; from simlayer.core.state import freeze; from simlayer.domains.terminal import shell; "
        "print(shell.run(freeze(json.load(sys.stdin)), sys.argv[1]).text, end='')"
    )
    state = json.dumps(shell.run(STATE, SET_UP).state)
    done = subprocess.run(
        [sys.executable, "-c", program, LOOK], input=state, capture_output=True, text=True, check=True
    )
    assert done.stdout == SEEN


def test_a_command_leaves_nothing_behind_for_other_states():
    shell.run(STATE, SET_UP + "; set -- arg; exec 3> log; trap 'echo trapped' ERR; shopt -s nullglob")
    result = shell.run(STATE, 'echo "[$x$Y$1]" *.none; umask; false; f; ls')
    assert result.text == "[] *.none\n0022\nbash: line 1: f: command not found\na\n"


def test_process_numbers_do_not_depend_on_what_ran_before():
    first = shell.run(STATE, "true & echo $!").text
    shell.run(STATE, "echo a | cat | wc -l")
    assert shell.run(STATE, "true & echo $!").text == first


def test_more_commands_can_run_than_one_interpreter_allows():
    assert {shell.run(STATE, "echo a").text for _ in range(400)} == {"a\n"}


def test_written_files_are_plain_text_and_exported_variables_are_in_env():
    state = shell.run(STATE, "echo new > b; export A=1; B=2").state
    assert state["files"] == {"/project/a": "text\n", "/project/b": "new\n"}
    assert state["env"] == {"A": "1"}


def test_a_command_that_changes_nothing_returns_the_same_state():
    state = shell.run(STATE, "x=1; f() { :; }").state
    assert shell.run(state, "cat a; ls -l; f", now=50).state is state


def test_chance_and_time_come_from_the_caller():
    command = "echo $RANDOM $$; mktemp; shuf -i 1-1000 -n 3; sleep 60; date +%s; tar czf - a | md5sum"
    first, again, other = (shell.run(STATE, command, noise=noise, now=1000).text for noise in "aab")
    assert first == again != other
    assert "\n1060\n" in first


def test_it_runs_inside_an_event_loop_and_on_many_threads():
    def job(number):
        return shell.run(STATE, f"echo {number} > n; awk '{{print $1 * 2}}' n | cat").text

    async def inside():
        return job(4)

    assert asyncio.run(inside()) == "8\n"
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(job, range(20))) == [f"{2 * number}\n" for number in range(20)]


def test_a_command_takes_input_and_names_the_files_that_it_read():
    result = shell.run(STATE, "cat - nope a", stdin="typed\n")
    assert result.text == "typed\ncat: nope: No such file or directory\ntext\n"
    assert result.touched == ("/project/a",)
