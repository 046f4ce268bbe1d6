import json
import os
import pty
import subprocess
import sys

import pytest
from incidents import CREATE, DUPLICATE, LIST, OLD, add, created, failed, listed, run, ticket, verdict
from support import episode, write_lines
from typer.testing import CliRunner

import simlayer
from simlayer.cli import app
from simlayer.core.errors import InputError
from simlayer.incident.drafting import NoTask
from simlayer.learn.learner import learn_folder


def arguments(world, *runs):
    return ["incident", str(write_lines(world.parent / "log.jsonl", runs)), "--world", str(world), "--id", "t"]


def test_a_script_needs_no_terminal_and_the_worlds_comments_stay(tracker):
    result = CliRunner().invoke(app, arguments(tracker, run(*DUPLICATE)))
    assert result.exit_code == 0 and "FAILS   create_ticket must be called 1 time" in result.output
    assert (tracker / "world.yaml").read_text().startswith("# Ours\n") and list(simlayer.load(tracker).tasks) == ["t"]


def test_on_a_terminal_a_no_writes_nothing(tracker):
    ours, theirs = pty.openpty()
    os.write(ours, b"n\n")
    command = [sys.executable, "-m", "simlayer", *arguments(tracker, run(*DUPLICATE))]
    subprocess.run(command, stdin=theirs, stdout=theirs, check=True, timeout=120)
    os.close(theirs), os.close(ours)
    assert not simlayer.load(tracker).tasks


def test_a_taken_id_is_replaced_only_by_force(tracker):
    add(tracker, run(*DUPLICATE))
    with pytest.raises(InputError, match="--force"):
        add(tracker, run(*DUPLICATE))
    assert add(tracker, run(*DUPLICATE, request="Again"), force=True)[1].tasks["t"].prompt == "Again"


def test_secrets_reach_neither_the_world_nor_the_screen(tracker):
    secret = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    steps = failed(text=f"504 Gateway Timeout (token {secret})"), created(92), listed(ticket(7, secret))
    command = [*arguments(tracker, run(*steps, request=f"Open a ticket, with {secret}")), "--applied", "1"]
    result = CliRunner().invoke(app, command)
    assert result.exit_code == 0 and secret not in result.output + (tracker / "world.yaml").read_text()


def test_of_several_runs_the_only_bad_one_is_taken_and_otherwise_a_person_chooses(tracker):
    good, bad, worse = run(created(91), name="good"), run(*DUPLICATE), run(*DUPLICATE, name="worse")
    with pytest.raises(InputError, match=r"(?s)2 runs.*--run.*bad: step 1.*worse: step 1"):
        add(tracker, good, bad, worse)
    assert add(tracker, good, bad)[0].run == "bad"
    assert add(tracker, good, bad, worse, run="worse", force=True)[0].run == "worse"


def test_a_failure_that_the_world_cannot_reproduce_leaves_it_as_it_was(tracker):
    before = (tracker / "world.yaml").read_bytes()
    result = CliRunner().invoke(
        app, arguments(tracker, run(("close_ticket", {"id": 5}, "OK"), request="Close ticket 6"))
    )
    assert result.exit_code == 1 and "cannot reproduce step 1 (close_ticket)" in result.output
    assert (tracker / "world.yaml").read_bytes() == before


def test_a_frameworks_prefix_is_no_other_tool_and_an_unknown_tool_that_failed_is_named(tracker):
    assert add(tracker, run(*[(f"mcp__desk__{s[0]}", *s[1:]) for s in DUPLICATE]))[0].symptoms
    with pytest.raises(InputError, match="no tool called send_mail"):
        add(tracker, run(listed(OLD), failed(("send_mail", {}))), force=True)


def test_with_no_world_one_is_made_from_the_log_and_says_what_it_lacks(tmp_path):
    with pytest.raises(NoTask):
        add(tmp_path / "new", run(created(91)))
    assert not (tmp_path / "new").exists()
    draft, world = add(tmp_path / "new", run(*DUPLICATE))
    sim = world.start(task="t")
    sim.step(*CREATE)
    reply = sim.step(*LIST)
    assert [each["title"] for each in json.loads(reply.text)] == ["Slow login", "Printer on fire"]
    assert reply.confidence <= 0.5 and "knows only this log's tools" in draft.limits[0]
    assert [verdict(world, *calls) for calls in ([CREATE, LIST], [CREATE, CREATE], [])] == [
        "passed",
        "failed",
        "failed",
    ]


@pytest.mark.slow
def test_the_task_still_holds_once_the_world_is_learned_from_recordings(tmp_path):
    def recording(number):
        made = [ticket(n, f"Item {number} {n}") for n in range(1, 2 + number % 3)]
        steps = [step for each in made for step in (created(each["id"], each["title"]), listed(*made[: each["id"]]))]
        return episode(number, *steps)

    add(tmp_path / "new", run(*DUPLICATE))
    learn_folder([write_lines(tmp_path / "more.jsonl", map(recording, range(6)))], tmp_path / "new", force=True)
    world = simlayer.load(tmp_path / "new")
    assert json.loads(world.start(task="t").step(*LIST).text) == [OLD]
    assert [verdict(world, *calls) for calls in ([CREATE, LIST], [CREATE, CREATE])] == ["passed", "failed"]
