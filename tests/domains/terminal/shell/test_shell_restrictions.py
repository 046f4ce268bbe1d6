import shutil
import subprocess

import pytest
from support import missing

from simlayer.core.state import freeze
from simlayer.domains.terminal import files, shell
from simlayer.domains.terminal.shell import Restrictions

STATE = freeze({"cwd": "/project", "files": {"/project/a": "text\n", "/project/d/b": "more\n"}, "env": {}})
END = "--end--"

ON_A_FULL_DISK = [
    "df .; df -h .; df -P . | tail -1; df -k --output=used,avail,pcent .",
    "echo a > one; head -c 5000 /dev/zero > two; df . | tail -1",
    "head -c 100000 /dev/zero > big",
    "wc -c big; df -h .",
    "echo more >> one; cat one",
    "echo a > new",
    "printf b > new2; wc -c new new2",
    "cat one > new",
    "cp one copy; wc -c copy",
    "echo a | tee new",
    "seq 3 > new; seq 10000 > new",
    "sort one > new",
    "head one > new; tail one > new",
    "grep a one > new; sed p one > new; ls > new; cut -c1 one > new; tr a b < one > new; wc one > new",
    "awk 1 one > new",
    "cat > new <<EOF\ntext\nEOF",
    "for i in 1 2; do echo $i >> new; done",
    "yes > new",
    "touch t; mkdir d; ln -s one l; mv one d/; mv d/one .",
    "dd if=/dev/zero of=new bs=1k count=1 2>&1 | head -3",
    "gzip one; ls one*",
    "tar cf new one",
    "echo a 2>/dev/null > new || echo failed",
    "fallocate -l 1M new",
    "rm two; df . | tail -1; echo fits > new; cat new",
    "cp big copy; wc -c copy",
    "rm copy; dd if=/dev/zero of=fill bs=1k 2>&1 | head -3; wc -c fill",
    "rm fill; cat /dev/zero > fill; wc -c fill",
    ": > big; yes > big; wc -c big",
    "rm big fill; df -h .",
]

ON_A_READ_ONLY_DISK = [
    "cat a; ls",
    "echo x > a; echo x >> new; cat a > new",
    "touch a new",
    "mkdir new; mkdir -p d; mkdir -p d/e/f",
    "rm a; rm -rf d",
    "mv a z; cp a z; cp a d/b; cp -r d e",
    "ln -s a l; ln a l; chmod 600 a",
    "echo x | tee a; truncate -s 0 a; gzip a; tar cf t.tar a",
    "find . -name b -delete",
    "test -w a",
    "cp a /tmp/a; cat /tmp/a",
]


def in_real_bash(commands, mount):
    if not shutil.which("bwrap"):
        missing("bubblewrap is not installed")
    programs = [
        word
        for path in ("/usr", "/bin", "/lib", "/lib64", "/etc/alternatives")
        for word in ("--ro-bind-try", path, path)
    ]
    sandbox = ["bwrap", "--unshare-all", *programs, "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", *mount]
    script = f'cd /project; for command; do bash -c "$command" 2>&1; echo "{END}$(($? > 0))"; done'
    env = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
    done = subprocess.run(
        [*sandbox, "bash", "-c", script, "-", *commands], env=env, capture_output=True, check=True, timeout=60
    )
    return done.stdout.decode()


def in_virtual_bash(commands, state, restrictions):
    transcript = ""
    for command in commands:
        result = shell.run(state, command, restrictions=restrictions)
        state = result.state
        transcript += f"{result.unknown or result.text}{END}{int(result.status > 0)}\n"
    return transcript


def test_a_full_disk_behaves_as_a_small_tmpfs_does():
    real = in_real_bash(ON_A_FULL_DISK, ["--size", "32000", "--tmpfs", "/project"])
    restrictions = Restrictions(capacity=32000, mount="/project")
    assert "No space left on device" in real
    assert in_virtual_bash(ON_A_FULL_DISK, freeze({"cwd": "/project"}), restrictions) == real


def test_a_read_only_disk_behaves_as_a_real_one_does(tmp_path):
    files.dump(STATE["files"], tmp_path, "/project")
    real = in_real_bash(ON_A_READ_ONLY_DISK, ["--ro-bind", str(tmp_path), "/project"])
    assert in_virtual_bash(ON_A_READ_ONLY_DISK, STATE, Restrictions(read_only=["/project"])) == real


@pytest.mark.parametrize(
    ("restrictions", "command", "text", "fault"),
    [
        (Restrictions(denied=["/project/a"]), "cat a", "cat: a: Permission denied\n", "permission_denied"),
        (
            Restrictions(denied=["/project/d"]),
            "ls d",
            "ls: cannot open directory 'd': Permission denied\n",
            "permission_denied",
        ),
        (Restrictions(denied=["/project/d"]), "cd d", "bash: line 1: cd: d: Permission denied\n", "permission_denied"),
        (Restrictions(denied=["*/b"]), "echo > d/b", "bash: line 1: d/b: Permission denied\n", "permission_denied"),
        (
            Restrictions(missing=["grep"]),
            "cat a | grep t",
            "bash: line 1: grep: command not found\n",
            "missing_command",
        ),
        (Restrictions(missing=["gcc"]), "gcc a", "bash: line 1: gcc: command not found\n", "missing_command"),
        (Restrictions(missing=["git"]), "which git", "", "missing_command"),
        (
            Restrictions(offline=True),
            "curl https://a.test/x",
            "curl: (6) Could not resolve host: a.test\n",
            "no_network",
        ),
    ],
)
def test_a_restriction_fails_a_command_in_its_own_words_and_names_the_fault(restrictions, command, text, fault):
    result = shell.run(STATE, command, restrictions=restrictions)
    assert (result.text, result.struck, result.unknown) == (text, fault, ())
    assert result.status != 0
    assert result.state["files"] is STATE["files"]


def test_a_restriction_that_is_not_met_goes_unnoticed():
    restrictions = Restrictions(capacity=1 << 20, denied=["/project/d"], missing=["gcc"], offline=True)
    result = shell.run(STATE, "cp a c; cat c", restrictions=restrictions)
    assert (result.text, result.struck) == ("text\n", None)


def test_without_a_network_programs_that_need_none_are_still_unknown():
    offline = Restrictions(offline=True)
    assert shell.run(STATE, "git status; pip list", restrictions=offline).unknown == ("git", "pip")
    assert "No matching distribution found for rich" in shell.run(STATE, "pip install rich", restrictions=offline).text


def test_modes_stop_a_user_who_is_not_root():
    state = freeze({**STATE, "env": {"USER": "dana"}})
    result = shell.run(state, "chmod 0 a; cat a; chmod 500 d; touch d/c; touch /etc/c")
    assert result.text.count("Permission denied") == 3
    assert result.struck is None
