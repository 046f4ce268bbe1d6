"""The reference servers, directly and through `record`."""

import json
import re
import shutil
import subprocess

import mcp_programs
import pytest
from mcp_peers import ROUTES, HttpPeer, StdioPeer, everything_http, listening, record, steps, text, through

from simlayer import read_episodes
from simlayer.domains.mcp.catalog import Catalog
from simlayer.domains.mcp.results import to_observation

pytestmark = pytest.mark.slow

DOCUMENT = "demo://resource/static/document/architecture.md"
ADA = {"name": "Ada", "entityType": "person", "observations": ["counts"]}


def everything(_):
    return mcp_programs.everything(), [
        ("echo", {"message": "h\u00e9 \u2028"}),
        ("get-sum", {"a": 1, "b": 2.5}),
        ("get-sum", {"a": "x"}),
        ("get-tiny-image", {}),
        ("get-structured-content", {"location": "Chicago"}),
        ("get-annotated-message", {"messageType": "error", "includeImage": True}),
        ("get-resource-links", {"count": 2}),
        ("trigger-long-running-operation", {"duration": 0.1, "steps": 2}),
    ]


def memory(folder):
    return mcp_programs.memory(folder / "graph.jsonl"), [
        ("create_entities", {"entities": [ADA]}),
        ("add_observations", {"observations": [{"entityName": "Nobody", "contents": ["x"]}]}),
        ("search_nodes", {"query": "count"}),
        ("delete_entities", {"entityNames": ["Ada"]}),
        ("read_graph", {}),
    ]


def filesystem(folder):
    file = str(folder / "a.txt")
    return mcp_programs.filesystem(folder), [
        ("write_file", {"path": file, "content": "one\ntwo\n"}),
        ("edit_file", {"path": file, "edits": [{"oldText": "two", "newText": "2"}]}),
        ("read_text_file", {"path": file}),
        ("read_text_file", {"path": str(folder / "none")}),
        ("directory_tree", {"path": str(folder)}),
    ]


def git(folder):
    (folder / "a.txt").write_text("one\n")
    date = "2024-01-01T00:00:00Z"
    script = f"git init -qb main; git add .; GIT_COMMITTER_DATE={date} git -c user.name=a -c user.email=a@example.com"
    subprocess.run(f"{script} commit -qm first --date {date}", shell=True, cwd=folder, check=True)
    (folder / "a.txt").write_text("two\n")
    calls = [
        ("status", {}),
        ("add", {"files": ["a.txt"]}),
        ("diff_staged", {}),
        ("log", {}),
        ("show", {"revision": "x"}),
    ]
    return mcp_programs.git(folder), [(f"git_{name}", {"repo_path": str(folder), **more}) for name, more in calls]


def converse(peer, calls):
    peer.greet()
    for method in ("ping", "tools/list", "prompts/list", "resources/list", "no/such"):
        peer.ask(method)
    return [peer.call(*call, _meta={"progressToken": 5}) for call in [*calls, ("no_such_tool", {})]]


@pytest.mark.parametrize("scenario", [everything, memory, filesystem, git])
def test_direct_and_proxied_runs_give_the_same_bytes(scenario, tmp_path):
    folder, log, heard = tmp_path / "work", tmp_path / "log.jsonl", []
    for prefix in ([], record(log, "--")):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        command, calls = scenario(folder)
        with StdioPeer([*prefix, *command]) as peer:
            replies = converse(peer, calls)
        # A notification that no request caused may come at any point.
        heard.append(sorted(peer.lines, key=lambda line: b"list_changed" in line[:80]))
    assert heard[0] == heard[1]
    assert peer.wait() == 0
    assert sum(not step.reply.failed for step in steps(log)) >= 4
    assert [(s.tool, s.arguments) for s in steps(log)][:-1] == calls
    assert [step.reply for step in steps(log)] == [to_observation(reply) for reply in replies]


@pytest.fixture(scope="module")
def url():
    with everything_http() as url:
        yield url


@pytest.fixture(scope="module", params=ROUTES)
def peer(request, url, tmp_path_factory):
    with through(request.param, tmp_path_factory.mktemp("record") / "log.jsonl", everything(None)[0], url) as peer:
        peer.greet()
        yield peer


@pytest.mark.parametrize("route", ROUTES[1:])
def test_direct_and_proxied_runs_over_http_give_equal_messages(route, url, tmp_path):
    calls, heard = everything(None)[1], []
    for opened in (HttpPeer(url), through(route, tmp_path / "log.jsonl", None, url)):
        with opened as peer:
            converse(peer, calls)
        # That one is sent or dropped by whether the stream for it is open yet.
        heard.append([m for m in peer.received if m.get("method") != "notifications/tools/list_changed"])
    assert heard[0] == heard[1]
    assert len(heard[0]) > len(calls)


@pytest.mark.parametrize(
    ("tool", "method", "answer"),
    [
        (
            "trigger-sampling-request",
            "sampling/createMessage",
            {"role": "assistant", "model": "m", "content": {"type": "text", "text": "Ada"}},
        ),
        ("trigger-elicitation-request", "elicitation/create", {"action": "accept", "content": {"name": "Ada"}}),
    ],
)
def test_the_server_can_ask_the_client_during_a_call(peer, tool, method, answer):
    call = peer.begin("tools/call", name=tool, arguments={"prompt": "Who?"})
    peer.send({"jsonrpc": "2.0", "id": peer.heard(method)["id"], "result": answer})
    assert "Ada" in json.dumps(peer.response(call)["result"])
    assert (steps(peer.log)[-1].tool, "Ada" in steps(peer.log)[-1].observation) == (tool, True)


def test_resource_notifications_pass(peer):
    assert peer.ask("resources/subscribe", uri=DOCUMENT)["result"] == {}
    peer.call("toggle-subscriber-updates")
    assert peer.heard("notifications/resources/updated")["params"] == {"uri": DOCUMENT}
    peer.call("toggle-subscriber-updates")


def test_resources_and_prompts_are_recorded_but_are_no_steps(peer):
    peer.call("echo", {"message": "first"})
    before = len(steps(peer.log))
    listed, read = peer.ask("resources/list"), peer.ask("resources/read", uri=DOCUMENT)
    prompt = {"name": "args-prompt", "arguments": {"city": "Oslo"}}
    got, refused = peer.ask("prompts/get", **prompt), peer.ask("prompts/get", name="none")
    catalog = Catalog(read_episodes(peer.log))
    assert catalog.items("resources/list") == listed["result"]["resources"]
    assert catalog.reply("resources/read", {"uri": DOCUMENT, "_meta": {"a": 1}}) == {"result": read["result"]}
    assert catalog.reply("prompts/get", prompt) == {"result": got["result"]}
    assert catalog.reply("prompts/get", {"name": "none"}) == {"error": refused["error"]}
    assert catalog.reply("prompts/get", prompt | {"arguments": {"city": "Rome"}}) is None
    assert len(steps(peer.log)) == before


def test_a_call_that_runs_as_a_task_is_recorded_with_its_final_result(tmp_path):
    with StdioPeer(record(log := tmp_path / "log.jsonl", "--", *mcp_programs.everything())) as peer:
        peer.greet()
        task = peer.call("simulate-research-query", {"topic": "owls"}, task={"ttl": 60_000})["result"]["task"]
        assert steps(log) == []
        report = text(peer.ask("tasks/result", taskId=task["taskId"]))
    assert [(s.tool, s.arguments, s.observation) for s in steps(log)] == [
        ("simulate-research-query", {"topic": "owls"}, report)
    ]


def test_each_conformance_check_that_the_server_passes_is_passed_through_record(url, tmp_path):
    def passed(address):
        command = [*mcp_programs.conformance(), "server", "--url", address]
        report = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=300).stdout
        return dict(re.findall(r"^\S+ ([\w-]+): (\d+) passed, 0 failed", report, re.MULTILINE))

    with listening(record(tmp_path / "log.jsonl", "--url", url, "--port", 0)) as proxy:
        direct, proxied = passed(url), passed(proxy.url)
    assert len(direct) >= 10
    assert direct.items() <= proxied.items()
    assert "dns-rebinding-protection" in proxied
