import json
import os
from contextlib import closing

import mcp_programs
import pytest
from mcp_peers import StdioPeer, record, rude_server, steps, text
from support import nested, run_cli

import simlayer
from simlayer.core.redaction import Redactor, placeholder
from simlayer.domains.mcp.recorder import Recorder
from simlayer.domains.mcp.upstream import Upstream
from simlayer.storage.episode_log import EpisodeLog
from simlayer.wire.tracker import RequestTracker

SECRET = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


@pytest.mark.slow
def test_the_agent_gets_secrets_the_disk_does_not_and_replay_still_matches(tmp_path):
    log, env = tmp_path / "log.jsonl", {"PATH": os.environ["PATH"], "SHOP_TOKEN": "plainlookingword", "PIN": "8642"}
    command = record(log, "--redact", r"ACME-\d+", "--redact-env", "PIN", "--", *mcp_programs.everything())
    messages = [f"use {SECRET}", "plainlookingword", "case ACME-123456"]
    with StdioPeer(command, env=env) as peer:
        peer.greet()
        assert [text(peer.call("echo", {"message": m})) for m in messages] == [f"Echo: {m}" for m in messages]
        assert env.items() <= json.loads(text(peer.call("get-env"))).items()
    assert not [secret for secret in (SECRET, "plainlookingword", "ACME-123456") if secret in log.read_text()]
    assert json.loads(steps(log)[-1].observation)["PIN"] == placeholder("8642")
    assert run_cli("learn", log, "-o", tmp_path / "world").returncode == 0
    sim = simlayer.load(tmp_path / "world", answer_with=["recording"]).start(strict=True)
    assert [sim.step("echo", {"message": message}).source for message in messages] == ["recording"] * 3


@pytest.mark.slow
def test_a_call_nested_too_deeply_passes_with_one_warning_and_the_rest_can_be_learned(tmp_path):
    log, calls = tmp_path / "log.jsonl", [nested(200), nested(600), nested(1)]
    with StdioPeer(record(log, "--", *rude_server())) as peer:
        assert [text(peer.call("echo", arguments)) for arguments in calls] == list(map(json.dumps, calls))
    warning, ending = peer.stderr.splitlines()
    assert (peer.process.returncode, "the recording is incomplete" in ending) == (2, True)
    assert "'echo' is not recorded: its data is nested more than 200 levels deep" in warning
    assert [step.arguments for step in steps(log)] == [calls[0], calls[2]]
    assert run_cli("learn", log, "-o", tmp_path / "world").returncode == 0


class BrokenObserver:
    def __init__(self):
        self.seen = []

    def called(self, episode, step):
        self.seen.append(step.observation)
        raise RuntimeError("broken")

    def ended(self, episode):
        self.seen.append(episode)


def exchange(conversation, number, reply, cancel=False):
    conversation.from_client([{"id": number, "method": "tools/call", "params": {"name": "t"}}])
    if cancel:
        conversation.from_client([{"method": "notifications/cancelled", "params": {"requestId": number}}])
    conversation.from_server([{"id": number, "method": "roots/list"}, {"id": number, **reply}])


def test_an_observer_sees_a_step_after_delivery_and_cannot_stop_traffic(tmp_path):
    observer = BrokenObserver()
    with closing(EpisodeLog(tmp_path / "log.jsonl")) as log:
        conversation = RequestTracker(Recorder(log.episode("e"), log.redactor, observer=observer))
        exchange(conversation, 1, {"result": {"content": [{"type": "text", "text": SECRET}]}})
        assert (len(steps(log.path)), observer.seen) == (1, [])
        conversation.delivered()
        conversation.tap.close()
    assert observer.seen == [placeholder(SECRET), "e"]


def test_a_cancelled_call_is_a_step_only_if_it_went_through_anyway(tmp_path):
    with closing(EpisodeLog(tmp_path / "log.jsonl")) as log:
        conversation = RequestTracker(Recorder(log.episode(), log.redactor))
        exchange(conversation, 1, {"error": {"code": 0, "message": "Request cancelled"}}, cancel=True)
        exchange(conversation, 2, {"result": {"content": [{"type": "text", "text": "done"}]}}, cancel=True)
    assert [step.observation for step in steps(log.path)] == ["done"]


@pytest.mark.parametrize(
    ("upstream", "secret"),
    [
        (Upstream(["server"], env={"DATABASE_URL": "postgres://app:s3cr%40t9@db/app"}), "s3cr@t9"),
        (Upstream(["server"], env={"PGPASSWORD": "s3cret99"}), "s3cret99"),
        (Upstream(["server"], env={"HEADERS": '{"Authorization": "Bearer abcdefghijklmn"}'}), "abcdefghijklmn"),
        (Upstream(["server", "postgres://app:s3cret99@db/app"]), "s3cret99"),
        (Upstream(["bridge", "--header", "Authorization: Bearer abcdefghij"]), "abcdefghij"),
        (Upstream(["bridge", "https://example.com/mcp?key=s3cret99"]), "s3cret99"),
        (Upstream(url="https://example.com/s/Ab3dE9fGh1jK2mN4pQ7rS8/mcp"), "Ab3dE9fGh1jK2mN4pQ7rS8"),
        (Upstream(url="https://ada:lovelace@example.com/mcp"), "YWRhOmxvdmVsYWNl"),
    ],
)
def test_a_credential_inside_a_setting_is_hidden_when_the_server_repeats_it(upstream, secret):
    reply = Redactor(upstream.secrets(), detect=False).redact(f"example.com/mcp refused {secret} for app")
    assert reply == f"example.com/mcp refused {placeholder(secret)} for app"
