"""The logs of Anthropic's and OpenAI's APIs, of coding agents, and of tracers."""

import json
import re

import pytest
from bench_rows import row
from imported_episodes import calls
from support import shared

import simlayer
from simlayer.formats.importer import import_logs


@pytest.mark.parametrize(
    ("folder", "reply", "unasked", "domains"),
    [
        ("anthropic-stream", r'"type": ?"tool_result"', 0, {"swe"}),
        ("claude-code", r'"type": ?"tool_result"', 0, {"swe"}),
        ("codex", r'"type": ?"(\w+_call_output|tool_result|function_result)"', 1, {"swe", "mcp"}),
        ("openai-responses", r'"type": ?"function_call_output"', 0, {"swe", "search", "mcp"}),
        ("tau2", r'"role": ?"tool"', 0, {"mcp"}),
        ("otel", r'"(name|operationName)": ?"execute_tool ', 0, {"mcp"}),
        ("mini-swe-agent", r'"role": ?"assistant"', 0, {"swe"}),
        ("openhands", r'"observation": ?"(run|read|edit)"', 0, {"swe"}),
        ("intercode", None, 0, {"terminal"}),
    ],
)
def test_real_logs_have_as_many_steps_as_a_search_of_their_text_finds(tmp_path, folder, reply, unasked, domains):
    texts = [file.read_text() for file in shared(f"data/{folder}").rglob("*") if file.is_file()]
    if reply:
        found = sum(len(re.findall(reply, text)) for text in texts)
    else:
        found = sum(len(task["turn_history"]["observations"]) for text in texts for task in json.loads(text).values())
    result = import_logs([shared(f"data/{folder}")], tmp_path / "out.jsonl")
    episodes = simlayer.read_episodes(tmp_path / "out.jsonl")
    assert sum(len(episode.steps) for episode in episodes) == result.steps == found - unasked
    assert {episode.domain for episode in episodes} == domains


def use(call_id, name, **given):
    return {"role": "assistant", "content": [{"type": "tool_use", "id": call_id, "name": name, "input": given}]}


def result(call_id, content, **more):
    return {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": content, **more}]}


def test_a_chain_of_requests_to_anthropic_is_one_episode_though_the_cache_mark_moves(imported):
    picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    marked = {"role": "user", "content": [{"type": "text", "text": "Look.", "cache_control": {"type": "ephemeral"}}]}
    said = [{"role": "user", "content": "Look."}, use("a", "get", key="k"), result("a", "no", is_error=True)]
    said += [use("b", "snap"), result("b", [{"type": "text", "text": "here"}, picture])]
    tools = [{"name": "get", "input_schema": {"type": "object", "required": ["key"]}}]
    requests = ({"model": "m", "tools": tools, "messages": messages} for messages in ([marked], said[:3], said))
    [episode], skipped = imported(*requests, format="anthropic")
    assert calls(episode) == [("get", {"key": "k"}, "no", True), ("snap", {}, "here", False)]
    assert episode.steps[1].content[1] == {"type": "image", "mimeType": "image/png", "data": "AAAA"}
    assert (episode.task, episode.tools[0]["inputSchema"]["required"], skipped) == ("Look.", ["key"], {})


def test_claude_code_has_an_episode_for_each_subagent_and_no_line_twice(imported):
    def line(uuid, message, **more):
        return {"type": message["role"], "uuid": uuid, "sessionId": "s", "cwd": "/app", "message": message, **more}

    (main, helper), skipped = imported(
        {"type": "summary"},
        line("0", {"role": "user", "content": "Caveat"}, isMeta=True),
        line("1", {"role": "user", "content": "Fix it."}),
        line("2", use("a", "Task", prompt="look")),
        line("3", use("a", "Bash", command="first try"), parent_tool_use_id="a"),
        line("4", use("a", "Bash", command="ls"), parent_tool_use_id="a"),
        line("5", result("a", "x.py"), parent_tool_use_id="a"),
        line("6", result("a", "found")),
        line("2", use("a", "Task", prompt="look")),
        format="claude-code",
    )
    assert (main.id, main.task, main.domain, main.state) == ("s", "Fix it.", "swe", {"cwd": "/app"})
    assert calls(main) == [("Task", {"prompt": "look"}, "found", False)]
    assert calls(helper) == [("Bash", {"command": "ls"}, "x.py", False)]
    assert skipped == {"messages that were logged twice": 1, "calls with no reply": 1}


def call(call_id, name="get", **given):
    return {"type": "function_call", "call_id": call_id, "name": name, "arguments": json.dumps(given)}


def output(call_id, text):
    return {"type": "function_call_output", "call_id": call_id, "output": text}


ASKED = {"role": "user", "content": [{"type": "input_text", "text": "Go."}]}
ITEMS = [ASKED, call("a", key=1), output("a", "one"), {"type": "reasoning"}, call("b", key=2), output("b", "two")]


@pytest.mark.parametrize(
    "records",
    [
        ITEMS,
        [ITEMS],
        [{"responses_create_params": {"input": "Go."}, "response": {"output": ITEMS[1:]}}],
        [{"request": {"input": ITEMS[:a]}, "response": {"output": ITEMS[a:b]}} for a, b in ((1, 2), (3, 5), (6, 6))],
        [
            {
                "request": {"input": ITEMS[a : a + 1], "previous_response_id": before},
                "response": {"id": own, "output": ITEMS[a + 1 : b]},
            }
            for before, own, a, b in ((None, "r1", 0, 2), ("r1", "r2", 2, 5), ("r2", "r3", 5, 6))
        ],
    ],
    ids=["an item a line", "a list", "a rollout", "requests that repeat", "requests that name the last response"],
)
def test_responses_give_the_same_episode_however_they_were_logged(imported, records):
    [episode], _ = imported(*records, format="openai-responses")
    assert calls(episode) == [("get", {"key": 1}, "one", False), ("get", {"key": 2}, "two", False)]
    assert episode.task == "Go."


def test_codex_takes_the_users_own_words_as_the_task(imported):
    items = [
        {"type": "message", "role": "user", "content": "<environment_context>bash</environment_context>"},
        ASKED,
        {"type": "custom_tool_call", "call_id": "a", "name": "apply_patch", "input": "*** Begin Patch"},
        {"type": "web_search_call"},
        {"type": "custom_tool_call_output", "call_id": "a", "output": [{"type": "input_text", "text": "Done"}]},
    ]
    head = {"type": "session_meta", "payload": {"id": "s", "cwd": "/repo"}}
    [episode], skipped = imported(head, *({"type": "response_item", "payload": item} for item in items), format="codex")
    assert (episode.id, episode.task, episode.state) == ("s", "Go.", {"cwd": "/repo"})
    assert calls(episode) == [("apply_patch", {"input": "*** Begin Patch"}, "Done", False)]
    assert skipped == {"calls of the provider's own tools": 1}


def test_tau2_leaves_out_the_users_own_calls_and_pairs_by_id(imported):
    def asks(role, *ids):
        return {"role": role, "tool_calls": [{"id": i, "name": i, "arguments": {}} for i in ids]}

    def tells(call_id, requestor, error=False):
        return {"role": "tool", "id": call_id, "content": call_id.upper(), "requestor": requestor, "error": error}

    both = {"role": "tool", "tool_messages": [tells("b", "assistant", True), tells("a", "assistant")]}
    run = {"id": "r", "messages": [asks("user", "u"), tells("u", "user"), asks("assistant", "a", "b"), both]}
    [episode], skipped = imported({"info": {}, "simulations": [run]}, format="tau2")
    assert calls(episode) == [("a", {}, "A", False), ("b", {}, "B", True)]
    assert skipped == {"calls that the simulated user made": 1}


def test_mini_swe_agent_gives_what_each_command_printed(imported):
    def says(text):
        return {"role": "assistant", "content": text}

    messages = [
        {"role": "User", "content": "Fix it."},
        says("```bash\nls\n```\n```bash\npwd\n```"),
        {"role": "user", "content": "Please give exactly one action."},
        says("```bash\ncat a\n```"),
        {"role": "user", "content": "<returncode>1</returncode>\n<output>\nno a\n</output>"},
        {
            "role": "assistant",
            "tool_calls": [{"id": "t", "function": {"name": "bash", "arguments": '{"command": "ls"}'}}],
        },
        {"role": "tool", "tool_call_id": "t", "content": '{"returncode": 0, "output": "b\\n"}'},
        says("```bash\necho COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT; git diff\n```"),
        {"role": "exit", "content": "+b\n"},
    ]
    [episode], skipped = imported({"instance_id": "i", "messages": messages}, format="mini-swe-agent")
    assert [(step.observation, step.is_error) for step in episode.steps] == [
        ("no a\n", True),
        ("b\n", False),
        ("COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT\n+b\n", False),
    ]
    assert (episode.id, episode.task, skipped) == ("i", "Fix it.", {"turns without exactly one command": 1})


def test_openhands_gives_the_call_as_the_model_wrote_it_and_the_text_that_it_read(tmp_path, imported):
    import_logs([shared("data/openhands/basic_gui_mode.json")], tmp_path / "real.jsonl")
    edit = simlayer.read_episodes(tmp_path / "real.jsonl")[0].steps[1]
    assert (edit.tool, edit.arguments["command"]) == ("str_replace_editor", "create")
    assert edit.observation == f"File created successfully at: {edit.arguments['path']}"
    action = {"id": 0, "source": "agent", "action": "run", "args": {"command": "false", "thought": ""}}
    seen = {"id": 1, "cause": 0, "observation": "run", "content": "", "extras": {"exit_code": 1}}
    [episode], _ = imported({"instance_id": "i", "history": [[action, seen]]}, format="openhands")
    assert (episode.id, calls(episode)) == ("i", [("execute_bash", {"command": "false"}, "", True)])


def span(trace, own, start, status=0, **attributes):
    listed = [{"key": f"gen_ai.{k.replace('_', '.')}", "value": {"stringValue": v}} for k, v in attributes.items()]
    name = "execute_tool get" if "input_messages" not in attributes else "chat"
    fields = {"traceId": trace, "spanId": own, "name": name, "startTimeUnixNano": str(start), "attributes": listed}
    return {"resourceSpans": [{"scopeSpans": [{"spans": [fields | {"status": {"code": status, "message": "boom"}}]}]}]}


def test_spans_are_put_in_order_and_a_conversation_joins_its_traces(imported):
    mcp = json.dumps({"content": [{"type": "text", "text": "one"}], "isError": False})
    first = span("t1", "a", 10, tool_call_arguments='{"n": 1}', tool_call_result=mcp, conversation_id="c")
    asked = json.dumps([{"role": "user", "parts": [{"type": "text", "content": "Go."}]}])
    (joined, apart), skipped = imported(
        span("t2", "b", 20, status=2, tool_call_arguments="{}", conversation_id="c"),
        first,
        first,
        span("t3", "c", 5, tool_call_arguments="{}", tool_call_result="three"),
        span("t3", "d", 6),
        span("t1", "e", 1, input_messages=asked),
        format="otel",
    )
    assert calls(joined) == [("get", {"n": 1}, "one", False), ("get", {}, "boom", True)]
    assert (joined.id, joined.task, apart.id, len(apart.steps)) == ("c", "Go.", "t3", 1)
    assert sorted(skipped.values()) == [1, 1]


def test_the_rows_of_one_benchmark_episode_become_one_episode(imported):
    get, put = ('{"name": "get", "arguments": {}}', "1"), '{"name": "put", "arguments": {"n": 2}}'
    rows = row(*get), row(put, "ok", before=[get]), row("ls", "a", task="terminal"), row("no call", id=8)
    (tools, shell), skipped = imported(*rows, format="agentworldbench")
    assert calls(tools) == [("get", {}, "1", False), ("put", {"n": 2}, "ok", False)]
    assert (shell.domain, calls(shell)) == ("terminal", [("bash", {"command": "ls"}, "a", False)])
    assert skipped == {"actions in no form that their domain has": 1}


@pytest.mark.parametrize(
    ("tools", "domain"),
    [
        (["get_user", "search_flights"], "mcp"),
        (["bash"], "terminal"),
        (["bash", "edit"], "swe"),
        (["edit"], "mcp"),
        (["web_search", "calculator"], "search"),
        (["browser_click", "browser_snapshot"], "web"),
    ],
)
def test_the_domain_is_guessed_from_all_of_a_logs_tools(imported, tools, domain):
    episodes, _ = imported(*([use("a", tool), result("a", "ok")] for tool in tools * 2), format="anthropic")
    assert {episode.domain for episode in episodes} == {domain}
