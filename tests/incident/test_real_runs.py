"""From a real run against a real server, whose gateway answers 504 once although the ticket is made."""

import json
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import ticket_api
from frameworks import framework_variables
from msgspec.structs import replace
from support import run_cli

import simlayer
from simlayer.incident.command import add_incident
from simlayer.incident.drafting import Hints
from simlayer.learn.learner import learn_folder

pytestmark = pytest.mark.slow

AGENT = Path(__file__).parent / "programs/support_agent.py"


@contextmanager
def production(monkeypatch):
    reply, pending = ticket_api.Handler.reply, [504]

    def through_gateway(self, status, data):
        return (
            reply(self, pending.pop(), {"message": "No answer"})
            if status == 201 and pending
            else reply(self, status, data)
        )

    monkeypatch.setattr(ticket_api.Handler, "reply", through_gateway)
    ticket_api.tickets[:] = [{"id": 1, "title": "Slow login"}]
    with ticket_api.running() as url:
        yield url
    assert [each["title"] for each in ticket_api.tickets].count("Printer on fire") == 2


def test_a_pydantic_ai_log_gives_a_test_that_fails_the_old_agent_and_passes_the_mended_one(
    ticket_recordings, tmp_path, monkeypatch
):
    variables, world, log = framework_variables("pydantic-ai"), tmp_path / "functions", tmp_path / "run.json"
    # This agent has no `get_ticket`, and never sees the exceptions that faults would copy from it.
    episodes = [
        replace(each, steps=[step for step in each.steps if step.tool != "get_ticket"])
        for each in simlayer.read_episodes(ticket_recordings / "functions.jsonl")
    ]
    simlayer.write_episodes(tmp_path / "functions.jsonl", episodes)
    learn_folder([tmp_path / "functions.jsonl"], world)
    with production(monkeypatch) as url:
        subprocess.run([sys.executable, AGENT, url, log], env=variables, check=True, timeout=120)
    done = run_cli("incident", log, "--world", world, "--id", "duplicate", stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stderr
    for name, status, passes in (("old", 1, 0), ("mended", 0, 1)):
        options = "--task", "duplicate", "--faults", "error", "--seeds", 1, "--trials", 0, "-o", tmp_path / name
        done = run_cli("test", world, "--agent", f"{AGENT}:{name}", *options, "--json", env=variables)
        assert done.returncode == status, done.stdout + done.stderr
        runs = json.loads((tmp_path / name / "report.json").read_text())["runs"]
        assert [run["steps"][0]["observation"] for run in runs] == ["The tracker returned 504"] * 2
        assert (runs[0]["status"] == "passed") == passes and runs[0]["fired"] == []
        assert passes or "2 such calls took effect" in runs[0]["reason"]


@pytest.mark.parametrize("learned", [True, False], ids=["learned world", "no world"])
def test_recorded_requests_give_a_task_in_which_the_client_gets_the_504(
    ticket_recordings, tmp_path, monkeypatch, learned
):
    def open_ticket(*, looks_first):
        with suppress(ticket_api.ApiError):
            return ticket_api.create_ticket("Printer on fire")
        if not (looks_first and any(each["title"] == "Printer on fire" for each in ticket_api.list_tickets())):
            ticket_api.create_ticket("Printer on fire")
        return ticket_api.list_tickets()

    world, log = tmp_path / "world", tmp_path / "run.jsonl"
    if learned:
        learn_folder([ticket_recordings / "requests.jsonl"], world)
    with production(monkeypatch) as url, simlayer.intercept(url, record=log):
        open_ticket(looks_first=False)
    add_incident(log, world, "t", Hints(prompt="Open a ticket: Printer on fire"))
    for looks_first, status, count in ((False, "failed", 3), (True, "passed", 2)):
        with simlayer.intercept("tickets.invalid", simulate=(sim := simlayer.load(world).start(task="t"))):
            assert len(open_ticket(looks_first=looks_first)) == count
        assert sim.grade().status == status and sim.episode.steps[0].observation.startswith('{"status":504')
