"""What `--dir` leaves out keeps its name, and no answer that rests on its content is sure."""

import shutil
import subprocess

import pytest
from support import missing

import simlayer
from simlayer.domains.starter import StarterOptions
from simlayer.learn.new_world import new_world

FILES = {
    "a.txt": "row\n",
    "big.csv": "row\n" * 1_100_000,
    ".env": "K=row\n",
    ".gitignore": "build.cfg\nout/\n",
    "build.cfg": "row\n",
    "out/made.txt": "row\n",
    "node_modules/left/i.js": "row\n",
}
NOT_SURE = """
wc -l big.csv
wc -c < big.csv
stat -c %s big.csv
ls -l
find . -maxdepth 1 -size +1M
[ -s big.csv ]
cat .env
. ./.env; echo $K
grep -rc row .
ls node_modules
cat node_modules/left/i.js 2>/dev/null || echo none
mv big.csv b ⏭ wc -l b
cp big.csv b ⏭ wc -l b
cp -r node_modules n ⏭ ls n
cat big.csv > b ⏭ wc -l b
sed -i s/K/L/ .env ⏭ cat .env
echo L=1 >> .env ⏭ cat .env
"""
SURE = {
    "ls -A | grep -c -e env -e big": "2\n",
    "[ -f .env ] && cat a.txt": "row\n",
    "echo L=1 > .env ⏭ cat .env": "L=1\n",
    "rm big.csv ⏭ ls *.csv 2>&1 | wc -l": "1\n",
}


def made(folder, domain):
    new_world(domain, folder / "world", StarterOptions(directory=folder / "project"))
    return simlayer.load(folder / "world")


def last_reply(world, commands):
    sim = world.start()
    return [sim.step("bash", {"command": command}) for command in commands.split("⏭")][-1]


@pytest.fixture(scope="module", params=["terminal", "swe"])
def world(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dir")
    for name, text in FILES.items():
        (folder / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "project" / name).write_text(text)
    return made(folder, request.param)


@pytest.mark.parametrize("commands", NOT_SURE.strip().splitlines())
def test_an_answer_that_rests_on_unknown_content_is_not_sure(world, commands):
    assert last_reply(world, commands).confidence <= 0.7


@pytest.mark.parametrize(("commands", "text"), SURE.items())
def test_names_and_new_content_are_known(world, commands, text):
    reply = last_reply(world, commands)
    assert (reply.text, reply.confidence) == (text, 1)


@pytest.mark.parametrize("world", ["swe"], indirect=True)
@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Bash", {"command": "cat build.cfg"}),
        ("Bash", {"command": "cat out/made.txt"}),
        *(("Read", {"file_path": f"/project/{name}"}) for name in ("big.csv", ".env", "build.cfg", "out/made.txt")),
        ("Edit", {"file_path": "/project/.env", "old_string": "K", "new_string": "L"}),
        ("Grep", {"pattern": "row"}),
        ("Grep", {"pattern": "row", "path": "/project/big.csv"}),
        ("Glob", {"pattern": "**/made.txt"}),
    ],
)
def test_nor_is_that_of_a_file_tool(world, tool, arguments):
    assert world.start().step(tool, arguments).confidence <= 0.7


@pytest.fixture
def git(tmp_path):
    if not shutil.which("git"):
        missing("git is not installed")

    def run(*words):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *words]
        return subprocess.run(command, cwd=tmp_path / "project", check=True, capture_output=True, text=True).stdout

    (tmp_path / "project").mkdir()
    for name in ("a.txt", ".gitignore", "build.cfg"):
        (tmp_path / "project" / name).write_text(FILES[name])
    run("init", "-b", "dev")
    run("add", "-A")
    run("commit", "-m", "First")
    return run


def test_git_status_names_the_real_branch_and_no_ignored_file(tmp_path, git):
    world = made(tmp_path, "swe")
    assert last_reply(world, "git status").text == git("status")
    (tmp_path / "project" / "a.txt").write_text("new\n")
    assert last_reply(world, "echo new | tee a.txt > build.cfg ⏭git status").text == git("status")


def test_git_is_only_guessed_in_a_repository_that_began_dirty(tmp_path, git):
    (tmp_path / "project" / "a.txt").write_text("dirty\n")
    world = made(tmp_path, "swe")
    assert [last_reply(world, command).source for command in ("git status", "git diff")] == ["guess", "guess"]


def test_git_is_only_guessed_after_a_commit(tmp_path, git):
    assert last_reply(made(tmp_path, "swe"), "echo new > a.txt⏭git commit -am Second⏭git status").source == "guess"
