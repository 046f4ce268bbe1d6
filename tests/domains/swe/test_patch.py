"""Patches and git's answers, against real git."""

import base64
import os
import shutil
import subprocess

import pytest
from support import make_world, missing, run_cli, write_lines
from swe_worlds import CODE, FILES, FIX, numbered, swe_world

import simlayer
from simlayer.domains.terminal import files
from simlayer.domains.terminal.snapshot import read_directory
from simlayer.runtime.patches import patch_of

AWKWARD = FILES | {
    ".gitignore": "*.log\n",
    "gone.txt": "bye\n",
    "no end.txt": "a\nb",
    "run.sh": "echo\n",
    "dos.txt": "a\r\nb\r\n",
    "logo.bin": {"base64": base64.b64encode(bytes(range(256))).decode()},
    "link": {"type": "symlink", "target": "calc.py"},
    "long.py": "".join(f"def f{n}():\n    a = {n}\n    b = {n}\n    c = {n}\n    return a, {n}\n" for n in range(9)),
}
TEXT_CHANGES = (
    "rm gone.txt link; echo text > link; chmod +x run.sh; printf 'a\\nc' > 'no end.txt'; : > empty; echo x > out.log; "
    "echo x > é.txt; sed -i s/b/c/ dos.txt; sed -i 's/c = [17]/c = 0/' long.py; ln -s run.sh go; echo x > /tmp/x"
)


def real(folder, command, given=None):
    if not shutil.which("git"):
        missing("git is not installed")
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.run(
        ["bash", "-c", command], cwd=folder, input=given, env=environment, capture_output=True, check=True
    ).stdout.decode()


def checkout(state, folder):
    files.dump(state["files"], folder, "/project")
    real(folder, "git init -qb main && git add -A && git -c user.name=a -c user.email=a@b.example commit -qm start")
    return folder


def test_git_applies_the_patch_and_gets_the_same_files(tmp_path):
    sim = swe_world(tmp_path, AWKWARD).start(strict=True)
    folder = checkout(sim.state, tmp_path / "repo")
    assert sim.patch() == ""
    sim.step("Edit", FIX)
    assert not sim.step("bash", {"command": f"{TEXT_CHANGES}; cp logo.bin new.bin; echo x >> logo.bin"}).is_error
    real(folder, "git apply", sim.patch().encode())
    expected = {path: value for path, value in sim.state["files"].items() if path.startswith("/project/")}
    del expected["/project/out.log"]
    assert {path: entry for path, entry in read_directory(folder).items() if path != "/project/.git"} == expected


def test_gits_own_commands_answer_as_git_does(tmp_path):
    sim = swe_world(tmp_path, AWKWARD).start(strict=True)
    folder = checkout(sim.state, tmp_path / "repo")
    for command in (
        "git status",
        "mkdir -p new/deep && touch new/deep/a new/b tests/c && git status",
        TEXT_CHANGES.replace("/tmp/x", "/dev/null").replace("link; echo text > link", ""),
        "git diff",
        "git status --short",
        "git status",
        "git diff -- long.py | head -n 7",
        "git checkout -- long.py && git diff --name-only",
        "git add -A && git diff --cached",
        "git status",
        "echo more >> run.sh && git status -s && git diff",
    ):
        assert sim.step("bash", {"command": command}).text == real(folder, command), command
    assert sim.step("submit").text == "\n" + real(folder, "git diff HEAD")


def test_the_patch_of_a_partly_seen_file_applies_to_the_whole(tmp_path):
    folder = checkout(swe_world(tmp_path, AWKWARD).state, tmp_path / "repo")
    sim = swe_world(tmp_path, None).start()
    sim.observe(
        "Read", {"file_path": "long.py", "offset": 21, "limit": 5}, numbered(21, *AWKWARD["long.py"].split("\n")[20:25])
    )
    sim.step("Edit", {"file_path": "long.py", "old_string": "b = 4", "new_string": "b = 40\n    d = 4"})
    real(folder, "git apply", sim.patch().encode())
    assert (folder / "long.py").read_text() == AWKWARD["long.py"].replace("b = 4", "b = 40\n    d = 4")


def test_the_command_prints_the_patch_of_a_stored_episode(tmp_path):
    sim = swe_world(tmp_path).start()
    sim.step("Edit", FIX)
    rows = [sim.episode.to_json() | {"id": name} for name in "ab"]
    world, episodes = tmp_path / "world0", write_lines(tmp_path / "episodes.jsonl", rows)
    assert "\n+    return a + b\n" in sim.patch()
    assert run_cli("patch", world, episodes, "--episode", "b").stdout == sim.patch()
    with pytest.raises(simlayer.InputError, match="2 episodes; choose one with --episode"):
        patch_of(world, episodes, None)


def test_a_terminal_has_a_patch_too_and_other_domains_have_none(tmp_path):
    state = {"cwd": "/project", "files": {"/project/calc.py": CODE}}
    sim = simlayer.load(make_world(tmp_path / "shell", "{format: 1, domain: terminal}", state)).start()
    sim.step("bash", {"command": "rm calc.py; cd /tmp"})
    assert sim.patch().startswith("diff --git a/calc.py b/calc.py\ndeleted file mode 100644\n")
    other = simlayer.load(make_world(tmp_path / "mcp", "{format: 1, domain: mcp, tools: [{name: a}]}"))
    with pytest.raises(simlayer.InputError, match="no files"):
        other.start().patch()
