"""`learn --coder` and `new --coder`, with scripts in place of a coding agent."""

import json
import subprocess
import sys
import time

import pytest
from authoring_cases import RIGHT, WRONG, coder, episodes, run_loop, writes
from support import run_cli, write_lines

import simlayer
from simlayer.authoring.coder import CodingAgent


def agent(tmp_path, body):
    return CodingAgent(coder(tmp_path, body), allow_code=False)


@pytest.mark.slow
def test_an_agent_works_in_a_folder_of_its_own_where_check_runs(tmp_path):
    write_lines(tmp_path / "train.jsonl", episodes())
    body = f"""
assert "AGENTS.md" in prompt and "simlayer.tool" in Path("AGENTS.md").read_text()
assert len(Path("recordings.jsonl").read_text().splitlines()) == 6
{writes(RIGHT)}
assert os.system("simlayer check .") == 0
Path("world.yaml").write_text("spoiled")
"""
    command = coder(tmp_path, body).replace(f"{tmp_path}/", "")
    done = run_cli("learn", "train.jsonl", "-o", "world", "--coder", command, cwd=tmp_path)
    assert "Held-out match: 100.0%" in done.stdout, done.stderr
    assert "first try 100.0%" in done.stdout
    assert simlayer.load(tmp_path / "world").start().step("get_label", {"to": "a"}).source == "code"
    assert list((tmp_path / "cache/authoring").iterdir()) == []


@pytest.mark.parametrize("command", ["cat", "sh -c 'agent {prompt}'", "no-such-agent {prompt}", "cat '{prompt}", ""])
def test_a_bad_command_is_refused_at_once(command):
    with pytest.raises(simlayer.InputError, match="--coder"):
        CodingAgent(command, allow_code=False)


@pytest.mark.slow
def test_a_link_is_not_taken_for_the_code(tmp_path):
    (tmp_path / "private.py").write_text(RIGHT)
    report = run_loop(tmp_path, agent(tmp_path, f"os.symlink({str(tmp_path / 'private.py')!r}, 'tools.py')"), rounds=1)
    assert (report.kept, report.rounds[0].reason) == (False, "tools.py must be a plain file of at most 64 MB")


@pytest.mark.slow
@pytest.mark.parametrize("work", ["", writes(RIGHT)], ids=["idle", "done"])
def test_an_agent_that_hangs_is_ended_and_what_it_wrote_is_judged(tmp_path, work):
    report = run_loop(tmp_path, agent(tmp_path, f"{work}\ntime.sleep(600)"), rounds=3, seconds=2)
    assert (len(report.rounds), report.kept) == (1, bool(work))


@pytest.mark.slow
def test_an_agent_that_fails_is_quoted_and_no_world_is_written(tmp_path):
    with pytest.raises(simlayer.InputError, match=r"status 1 .*log in first"):
        run_loop(tmp_path, agent(tmp_path, "sys.exit('log in first')"), rounds=3)
    assert not (tmp_path / "world").exists()


@pytest.mark.slow
def test_a_killed_run_goes_on_after_its_last_whole_round(tmp_path):
    train, waiting = write_lines(tmp_path / "train.jsonl", episodes()), tmp_path / "waiting"
    body = f"if Path('tools.py').exists():\n    Path({str(waiting)!r}).touch()\n    time.sleep(600)\n{writes(WRONG)}"
    command = [
        sys.executable,
        "-m",
        "simlayer",
        "learn",
        train,
        "-o",
        tmp_path / "world",
        "--coder",
        coder(tmp_path, body),
    ]
    with subprocess.Popen(command) as run:
        while not waiting.exists() and run.poll() is None:
            time.sleep(0.05)
        run.kill()
    report = run_loop(tmp_path, agent(tmp_path, f"assert 'not kept' in prompt\n{writes(RIGHT)}"), rounds=2)
    assert (report.resumed, len(report.rounds), report.held_out) == (1, 2, 1)
    assert report.first_try < 1


@pytest.mark.slow
def test_new_writes_unverified_code_from_a_tool_list(tmp_path):
    def tool(name, *arguments):
        properties = {argument: {"type": "string"} for argument in arguments}
        return {"name": name, "inputSchema": {"type": "object", "properties": properties, "required": arguments}}

    tools = [tool("get_label", "to"), tool("create_parcel", "code", "to"), tool("get_parcel", "code")]
    (tmp_path / "tools.json").write_text(json.dumps({"tools": tools}))
    crashing = RIGHT.replace("args['to'].encode", "args['town'].encode")
    body = f"{writes(RIGHT)} if 'KeyError' in prompt else {writes(crashing)}"
    done = run_cli(
        "new", "mcp", "-o", tmp_path / "world", "--tools", tmp_path / "tools.json", "--coder", coder(tmp_path, body)
    )
    assert "unverified" in done.stdout, done.stderr
    assert "Round 2" in done.stdout
    reply = simlayer.load(tmp_path / "world").start().step("create_parcel", {"code": "a", "to": "b"})
    assert (reply.text, reply.source, reply.confidence) == ("Sent", "code", 0.3)
    report = run_loop(tmp_path, agent(tmp_path, "sys.exit('not needed')"), rounds=1, force=True)
    assert (report.rounds, report.held_out, report.edited) == ([], 1, False)
    assert simlayer.load(tmp_path / "world").start().step("create_parcel", {"code": "a", "to": "b"}).confidence > 0.9
