"""`execute=True`: real programs on the simulated files."""

import json
import os
import socket
import subprocess
from unittest.mock import ANY

import pytest
from projects import BREAK, SOURCE, TESTS, make_project, recorded, state_of
from terminals import bash, keys

import simlayer
from simlayer.domains.terminal.execution import executor, job, redacted_history
from simlayer.runtime.replay import replay
from simlayer.runtime.world import World
from simlayer.world.folder import Contents
from simlayer.world.spec import WorldSpec

pytestmark = pytest.mark.slow


def world_of(state, domain="swe", **options):
    return World(Contents(WorldSpec(format=1, domain=domain), state), **{"execute": True} | options)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return make_project(tmp_path_factory.mktemp("fees"))


@pytest.fixture(scope="module")
def world(project):
    return world_of(state_of(project))


def test_a_declined_command_runs_on_the_simulated_files_and_its_changes_return(world, project):
    sim = world.start()
    assert bash(sim, BREAK).source == "rule"
    reply = bash(sim, ".venv/bin/fee > out; chmod 600 out; ln -s out link; mv test_fees.py moved; mkdir empty; exit 3")
    assert (reply.source, reply.is_error, bash(sim, "echo $?").text) == ("sandbox", True, "3\n")
    listed = sim.state["files"]
    assert listed["/project/out"] == {"type": "file", "text": "5\n", "mode": 0o600}  # the original would print 0
    assert (listed["/project/link"]["target"], listed["/project/empty"]) == ("out", {"type": "dir"})
    assert "/project/test_fees.py" not in listed and "unittest" in listed["/project/moved"]
    assert ">= 10" in (project / SOURCE).read_text() and not (project / "out").exists()


def test_the_directory_variables_and_functions_pass_between_the_shells(world):
    sim = world.start()
    bash(sim, "export A=1; greet() { echo hi; }")
    assert bash(sim, 'source .venv/bin/activate; greet; cd src; B="$A 2"').text == "hi\n"
    assert bash(sim, "echo $B $PWD $VIRTUAL_ENV").text == "1 2 /project/src /project/.venv\n"
    assert bash(sim, "python -c 'import fees; print(fees.__file__)'; deactivate").text == f"/project/{SOURCE}\n"
    assert "VIRTUAL_ENV" not in sim.state["env"]


def test_git_has_the_history_and_keeps_forks_and_snapshots_apart(world):
    sim = world.start()
    bash(sim, f"{BREAK} && git stash -q")
    fork, copy = sim.fork(), world.restore(json.loads(json.dumps(sim.snapshot())))
    assert bash(fork, "git stash pop -q; git commit -qam Second; git log --format=%s").text == "Second\nFirst\n"
    assert [bash(each, f"grep -c '>= 10' {SOURCE}").text for each in (sim, fork)] == ["1\n", "0\n"]
    assert bash(copy, "git log --format=%s; git stash list | wc -l").text == "First\n1\n"
    assert "+    if count > 10:" in fork.patch()


def test_a_state_that_only_assumes_a_repository_gets_one_of_its_first_files():
    sim = world_of({"files": {"/project/a": "1\n"}}).start()
    sim.step("bash", {"command": "echo 2 > a"})
    assert sim.step("Bash", {"command": "git diff --stat | tail -1"}).text.startswith(" 1 file changed")
    assert list(sim.state["files"]) == ["/project/a"]


def test_results_are_cached_by_the_files(world, monkeypatch):
    runs, real = [], executor.run_job
    monkeypatch.setattr(executor, "run_job", lambda *given: runs.append(given[1].command) or real(*given))
    command = ".venv/bin/fee # cached"
    texts = [bash(sim, command).text for sim in (world.start(), world.start(seed=1))]
    bash(changed := world.start(), BREAK)
    assert ([*texts, bash(changed, command).text], runs.count(command)) == (["0\n", "0\n", "5\n"], 2)


def test_an_edit_is_newer_than_what_was_built_and_never_meets_old_bytecode(world):
    sim, command = world.start(), f".venv/bin/fee; [ {SOURCE} -nt built ] && echo outdated; touch built"
    bash(sim, command)
    assert bash(sim, command).text == "0\n"
    bash(sim, f"sed -i 's/return 0/return 7/' {SOURCE}")
    assert bash(sim, command).text == "7\noutdated\n"


def test_it_has_none_of_the_users_files_variables_or_network(world, project, tmp_path, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "mine")
    (tmp_path / "private").write_text("mine")
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        probes = f"git config -l; env; cat {tmp_path}/private {project}/.e*; touch .venv/x; {connect}"
        text = bash(world.start(), probes).text
    assert not any(secret in text for secret in ("mine", "hunter2", "not-for-the-agent"))
    assert "Read-only file system" in text and "Connection refused" in text


TOKEN = "ghp_" + "a1B2c3D4e" * 4


@pytest.fixture(scope="module")
def careless(tmp_path_factory):
    """A project with secrets in a tracked file, a deleted file, a commit's message and the stash."""
    project = make_project(tmp_path_factory.mktemp("careless"))
    script = f"""echo "TOKEN = '{TOKEN}'" > settings.py; git add -f .env settings.py; git commit -qm 'Use {TOKEN}'
        git tag -am One v1; git rm -q .env; git commit -qm Oops; echo stashed-away >> settings.py; git stash -q"""
    subprocess.run(["bash", "-ec", script], cwd=project, check=True)
    return project


def test_no_program_can_read_the_secrets_that_were_committed(careless):
    sim = world_of(state_of(careless)).start()
    text = bash(sim, "git cat-file --batch-all-objects --batch | grep -a . | tr a-z A-Z").text
    assert "TOKEN = 'REDACTED_" in text
    assert not any(secret.upper() in text for secret in (TOKEN, "not-for-the-agent", "stashed-away"))
    first = subprocess.check_output(["git", "rev-parse", "HEAD~2"], cwd=careless, text=True)
    assert bash(sim, "git fsck 2>/dev/null && git describe --abbrev=0 && git rev-parse HEAD~2").text == f"v1\n{first}"


def test_a_placeholder_is_no_change_to_git_whoever_made_it(careless):
    state = state_of(careless)
    state["files"]["/project/settings.py"] = "TOKEN = 'REDACTED_0123456789abcdef'\n"
    reply = bash(world_of(state).start(), f"{BREAK}; git stash -q; git stash pop -q; git status -s")
    assert reply.text == f" M {SOURCE}\n"


def test_a_long_history_is_shallow(careless, monkeypatch):
    monkeypatch.setattr(redacted_history, "MOST_COMMITS", 1)
    assert bash(world_of(state_of(careless)).start(), "git log --all --format=%s; git status -s").text == "Oops\n"


def test_a_file_among_the_hosts_programs_does_not_end_execution(world):
    bash(sim := world.start(), "perl -e 1; touch /usr/stray")
    sim.step("Write", {"file_path": "/usr/local/bin/mytool", "content": "echo hi"})
    reply = bash(sim, ".venv/bin/fee")
    assert (reply.text, reply.source, reply.confidence < 0.9) == ("0\n", "sandbox", True)
    assert bash(sim, "perl /usr/local/bin/mytool").source == "guess"


def test_a_flaky_run_goes_through_the_filter_that_follows_it(world):
    reply = bash(world.start(faults=[{"kind": "flaky_test"}]), f"{TESTS} 2>&1 | tail -4 | grep -v '^$' | tail -n 3")
    assert (reply.text.splitlines()[1:], reply.is_error) == ([ANY, "FAILED (errors=1)"], False)


def test_a_file_of_unknown_content_is_not_passed_off_as_empty(world):
    assert bash(world.start(), ".venv/bin/python -c \"print(open('.env').read())\"").source == "guess"
    assert bash(world.start(), ".venv/bin/fee; cat .e*").confidence < 0.9


@pytest.fixture(scope="module")
def incomplete():
    files = {
        "data": {"type": "dir", "unknown": "ignored"},
        "setup.cfg": "[flake8]\nexclude = data/*\n",
        "optional.py": "import os\nprint(os.path.exists(os.path.join('.', 'data', 'rates.csv')))\n",
        "logs.py": "open('data/run.log', 'w')\n",
        "keys.py": "KEY = 'REDACTED_0123456789abcdef'\n",
        "sign.py": "import keys\nassert keys.KEY.startswith('sk-'), keys.KEY\n",
        # As a runner does, it reads its settings and searches every folder.
        "run_tests.py": "import os, keys\nopen('setup.cfg').read(), list(os.walk('.')), {}.get('data')\n",
        "test_rates.py": "import glob\nassert all(map(open, glob.glob('data/*.csv')))\n",
    }
    return world_of({"cwd": "/project", "files": {f"/project/{name}": v for name, v in files.items()}}, "terminal")


@pytest.mark.parametrize(
    ("command", "is_sure"),
    [
        ("cat data/rates.csv", False),
        ("python3 -c 'import os; print(list(os.walk(\".\")))'", False),
        ("python3 optional.py", False),
        ("python3 test_rates.py", False),
        ("python3 sign.py", False),
        ("python3 run_tests.py", True),
        ("python3 logs.py", True),
    ],
)
def test_a_command_is_unsure_only_where_it_may_need_a_folder_or_a_secret_that_was_left_out(
    incomplete, command, is_sure
):
    reply = bash(incomplete.start(), command)
    assert (reply.source, reply.confidence >= 0.9) == ("sandbox", is_sure)


@pytest.mark.parametrize("name", ["PATH", "..", "0123456789abcdef"])
def test_a_world_cannot_name_a_folder_to_mount(project, name, monkeypatch):
    state = state_of(project)
    state["project"]["id"] = name.replace("PATH", str(project))
    with pytest.raises(simlayer.InputError, match=r"needs /project/\.venv.*set SIMLAYER_PROJECT"):
        world_of(state)
    monkeypatch.setenv("SIMLAYER_PROJECT", str(project))
    assert world_of(state).execute


def test_a_world_cannot_have_another_part_of_the_project_mounted(project):
    state = state_of(project)
    state["files"] |= {"/project/src": {"type": "dir", "unknown": "ignored"}}
    del state["files"][f"/project/{SOURCE}"]
    assert bash(world_of(state).start(), "ls -A src").text == ""


def test_an_agent_may_wander_among_the_programs_and_cannot_make_the_sandbox_raise(world):
    sim = world.start()
    bash(sim, "cd /usr/bin; perl -e 1")
    assert bash(sim, "./perl -e 'print $ENV{PWD}'").text == "/usr/bin"
    sim.step("Write", {"file_path": "/run", "content": "where git's objects are shown"})
    assert bash(sim, "perl -v").source == "guess"


def test_a_toolchain_that_the_user_names_is_on_the_path(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/mytool").write_text("#!/bin/sh\necho from the toolchain\n")
    (tmp_path / "bin/mytool").chmod(0o755)
    tmp_path.chmod(0o755)
    monkeypatch.setenv("SIMLAYER_TOOLCHAIN", str(tmp_path))
    sim = world_of({"files": {}}, "terminal").start()
    assert bash(sim, "mytool").text == "from the toolchain\n"
    assert (keys(sim, "mytool\n").source, "from the toolchain" in keys(sim, "\n").text) == ("sandbox", True)


def test_only_the_caller_can_turn_it_on(write_world, monkeypatch):
    for setting in ("execute: true", "answer_with: [sandbox]", "settings: {execute: true}"):
        with pytest.raises(simlayer.InputError):
            simlayer.load(write_world(f"format: 1\ndomain: terminal\n{setting}\n"))
    folder = write_world("format: 1\ndomain: terminal\n")
    assert bash(simlayer.load(folder, answer_with=["sandbox", "rule", "guess"]).start(), "perl -v").source == "guess"
    monkeypatch.setenv("PATH", os.devnull)
    with pytest.raises(simlayer.InputError, match=r"\A[^\n]*needs bubblewrap[^\n]*--execute[^\n]*\Z"):
        simlayer.load(folder, execute=True)


@pytest.mark.parametrize(
    ("limit", "command", "said"),
    [
        ({}, "touch kept; sleep 60", "[timed out after 0.5 seconds]"),
        ({}, "touch kept; yes", "[output cut off; stopped for writing too much]"),
        ({"PROCESSES": 12}, "touch kept; for n in {1..40}; do sleep 60 & done; wait", "[stopped for running"),
        (
            {"MEMORY": 40 << 20},
            "touch kept; for n in 1 2; do perl -e '$x = 1 x $ARGV[0]; sleep 60' 25000000 & done; wait",
            "MB of memory]",
        ),
        ({"DISK": 1 << 20}, "touch kept; head -c 2M /dev/zero > big", "No space left on device"),
        ({}, "touch kept; kill -9 -1 $$", ""),
    ],
)
def test_limits(limit, command, said, monkeypatch):
    for name, value in limit.items():
        monkeypatch.setattr(executor if name == "DISK" else job, name, value)
    world = world_of({"files": {}}, "terminal")
    done = world.built_in.engine.executor.run(world.state, command, seconds=0.5 if "timed" in said else 30)
    assert done.status and said in done.text and "/project/kept" in done.state["files"]


@pytest.mark.parametrize(
    ("fault", "command", "said"),
    [
        ({"kind": "disk_full"}, "perl -e 'open F, q(>o); print F 1 x 9999; close F or die $!'", "No space left"),
        ({"kind": "read_only", "paths": "/project"}, "git commit -q --allow-empty -m x", "Read-only file system"),
        ({"kind": "permission_denied", "paths": "/project/src"}, f"perl -e 'open F, q({SOURCE}) or die $!'", "denied"),
        ({"kind": "missing_command", "commands": "git"}, ".venv/bin/fee && git status", "0\nbash: line 1: git: comm"),
        ({"kind": "flaky_test"}, TESTS, "ERROR: test_t"),
    ],
)
def test_faults_apply(world, fault, command, said):
    assert not bash(world.start(), command).is_error
    reply = bash(sim := world.start(faults=[fault]), command)
    assert (reply.is_error, reply.fault["kind"]) == (True, fault["kind"]) and said in reply.text
    assert sim.state["files"][f"/project/{SOURCE}"] == world.state["files"][f"/project/{SOURCE}"]


def test_the_recorder_has_the_same_toolchain_and_the_world_follows_its_episode(world, project):
    episode = recorded(
        project, ".venv/bin/fee", f"{BREAK}; .venv/bin/fee", "git stash -q", "git stash pop -q; git status -s"
    )
    assert [step.observation for step in episode.steps] == ["0\n", "5\n", "", f" M {SOURCE}\n"]
    assert [each.prediction.text for each in replay(world, episode)] == [s.observation for s in episode.steps]
