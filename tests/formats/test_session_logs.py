"""The sessions of Codex, Gemini CLI and OpenHands' SDK, and MCP's own messages."""

import json

import pytest
from imported_episodes import calls, turns

from simlayer import InputError, read_episodes
from simlayer.formats.importer import import_logs
from simlayer.formats.pairing import NOT_RUN


def item(**payload):
    return {"type": "response_item", "payload": payload}


def completed(**fields):
    return {"type": "event_msg", "payload": {"type": "item_completed", "item": fields}}


SCRIPT = [
    item(type="custom_tool_call", call_id="js", name="exec", input="await tools.exec_command({cmd: 'ls a'})"),
    item(type="custom_tool_call_output", call_id="js", output="Script completed"),
]


def test_the_calls_inside_codexs_scripts_come_from_its_events(imported):
    ran = {"command": ["sh", "-c", "ls a"], "aggregated_output": "no a\n", "exit_code": 2}
    result = {"content": [{"type": "text", "text": "3"}]}
    [episode], _ = imported(
        SCRIPT[0],
        completed(type="CommandExecution", id="1", **ran),
        {"type": "event_msg", "payload": {"type": "exec_command_end", "call_id": "1", **ran}},
        completed(type="McpToolCall", id="2", server="shop", tool="stock", arguments={}, result=result),
        SCRIPT[1],
        item(type="function_call", call_id="3", name="shell", arguments="{}"),
        completed(type="CommandExecution", id="3", **ran),
        item(type="function_call_output", call_id="3", output="direct"),
        format="codex",
    )
    assert calls(episode) == [
        ("command_execution", {"command": "sh -c 'ls a'"}, "no a\n", True),
        ("stock", {}, "3", False),
        ("shell", {}, "direct", False),
    ]
    assert episode.steps[1].server == "shop"


def test_codexs_scripts_alone_are_refused_with_the_cause(imported):
    with pytest.raises(InputError, match="`exec` scripts"):
        imported(*SCRIPT, format="codex")


def test_codex_exec_has_an_episode_for_each_thread(imported):
    ran = {"id": "item_0", "type": "command_execution", "command": "pwd", "aggregated_output": "/\n", "exit_code": 0}
    items = [{"type": "item.started", "item": ran}, {"type": "item.completed", "item": ran}]
    events = (event for name in "ab" for event in ({"type": "thread.started", "thread_id": name}, *items))
    episodes, _ = imported(*events, format="codex")
    step = ("command_execution", {"command": "pwd"}, "/\n", False)
    assert [(each.id, calls(each)) for each in episodes] == [("a", [step]), ("b", [step])]


def test_gemini_cli_writes_a_message_again_as_it_grows(imported):
    def call(call_id, status, **response):
        return {
            "id": call_id,
            "name": "ls",
            "args": {},
            "status": status,
            "result": [{"functionResponse": {"response": response}}],
        }

    made = [call("a", "success", output="x"), call("b", "error", error="no"), call("c", "cancelled", error="stop")]
    said = ({"id": "2", "type": "gemini", "content": "Looking.", "toolCalls": made[:n]} for n in range(4))
    asked = {"id": "1", "type": "user", "content": [{"text": "List."}]}
    [episode], skipped = imported({"sessionId": "s"}, asked, *said, format="gemini-cli")
    assert (episode.id, calls(episode), skipped) == (
        "s",
        [("ls", {}, "x", False), ("ls", {}, "no", True)],
        {NOT_RUN: 1},
    )
    assert turns(episode) == [("user", "List.", 0), ("assistant", "Looking.", 0)]


def test_openhands_saves_a_conversation_as_a_folder_of_events(tmp_path):
    def action(own):
        given = {"kind": "TerminalAction", "command": own}
        return {
            "kind": "ActionEvent",
            "id": own,
            "tool_call_id": f"call {own}",
            "tool_name": "terminal",
            "action": given,
        }

    events = [
        {"kind": "SystemPromptEvent", "system_prompt": {"type": "text", "text": "Be kind."}},
        *map(action, "abc"),
        {"kind": "AgentErrorEvent", "tool_call_id": "call c", "error": "bad"},
        {"kind": "UserRejectObservation", "action_id": "b"},
        {
            "kind": "ObservationEvent",
            "action_id": "a",
            "observation": {"content": [{"text": "no a"}], "exit_code": 127},
        },
    ]
    (folder := tmp_path / "saved/run/events").mkdir(parents=True)
    for number, event in enumerate(events):
        (folder / f"event-{number:05}-x.json").write_text(json.dumps(event))
    import_logs([tmp_path / "saved"], tmp_path / "out")
    [episode] = read_episodes(tmp_path / "out")
    assert calls(episode) == [("terminal", {"command": "a"}, "no a", True), ("terminal", {"command": "c"}, "bad", True)]
    assert (episode.id, turns(episode)) == ("run", [("system", "Be kind.", 0)])


def test_mcp_pairs_by_id_within_a_session_though_the_server_asks_under_the_same_id(imported):
    def rpc(own, **fields):
        return {"direction": "?", "message": {"jsonrpc": "2.0", "id": own, **fields}}

    call = rpc(1, method="tools/call", params={"name": "stock"})
    (first, second), _ = imported(
        rpc(0, method="tools/list"),
        rpc(0, result={"tools": [{"name": "stock"}]}),
        call,
        rpc(1, method="sampling/createMessage"),
        rpc(1, result={"content": {"type": "text", "text": "a model's words"}}),
        rpc(1, result={"content": [{"type": "text", "text": "3"}], "structuredContent": {"left": 3}}),
        rpc(0, method="initialize"),
        call,
        rpc(1, error={"code": -32602, "message": "Unknown tool"}),
        format="mcp",
    )
    assert (calls(first), first.steps[0].structured) == ([("stock", {}, "3", False)], {"left": 3})
    assert (first.tools[0]["name"], second.steps[0].error["code"]) == ("stock", -32602)
