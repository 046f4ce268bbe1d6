"""One run, in each provider's and framework's messages."""

import json

import pytest
from imported_episodes import calls, turns

from simlayer import InputError
from simlayer.formats import pairing

INK, GLUE, FOUND = {"item": "ink"}, {"item": "glue"}, {"left": 3}
STEPS = [("stock", INK, '{"left": 3}', False), ("stock", GLUE, "down", True)]
TURNS = [("system", "Be kind.", 0), ("user", "Count.", 0), ("assistant", "Three.", 2)]
SCHEMA = {"type": "object", "properties": {"item": {"type": "string"}}}


def around(*middle):
    opening = [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "Count."}]
    return [*opening, *middle, {"role": "assistant", "content": "Three."}]


def vercel(kind, call_id, **fields):
    return {"type": kind, "toolCallId": call_id, "toolName": "stock", **fields}


BEDROCK = {
    "system": [{"text": "Be kind."}],
    "toolConfig": {"tools": [{"toolSpec": {"name": "stock", "inputSchema": {"json": SCHEMA}}}]},
    "messages": [
        {"role": "user", "content": [{"text": "Count."}]},
        {
            "role": "assistant",
            "content": [
                {"toolUse": {"toolUseId": i, "name": "stock", "input": a}} for i, a in (("a", INK), ("b", GLUE))
            ],
        },
        {
            "role": "user",
            "content": [
                {"toolResult": {"toolUseId": "b", "status": "error", "content": [{"text": "down"}]}},
                {"toolResult": {"toolUseId": "a", "content": [{"json": FOUND}]}},
            ],
        },
    ],
}
VERCEL = [
    {"role": "assistant", "content": [vercel("tool-call", "a", input=INK), vercel("tool-call", "b", input=GLUE)]},
    {
        "role": "tool",
        "content": [
            vercel("tool-result", "a", output={"type": "json", "value": FOUND}),
            vercel("tool-result", "b", output={"type": "error-text", "value": "down"}),
        ],
    },
    {"role": "assistant", "content": [{"type": "reasoning", "text": "Hm."}, {"type": "text", "text": "Three."}]},
]
UI_PARTS = [
    {"type": "tool-stock", "toolCallId": "a", "state": "output-available", "input": INK, "output": FOUND},
    {"type": "tool-stock", "toolCallId": "b", "state": "output-error", "input": GLUE, "errorText": "down"},
    {"type": "text", "text": "Three."},
]
OPENCODE_PARTS = [
    {"type": "tool", "callID": "a", "tool": "stock", "state": {"status": "completed", "input": INK, "output": FOUND}},
    {"type": "tool", "callID": "b", "tool": "stock", "state": {"status": "error", "input": GLUE, "error": "down"}},
    {"type": "text", "text": "Three."},
]
RUNS = {
    "bedrock: a request and its response": {
        "input": {"inputBodyJson": BEDROCK},
        "output": {"outputBodyJson": {"output": {"message": {"role": "assistant", "content": [{"text": "Three."}]}}}},
    },
    "vercel-ai: a result": {
        "input": {"system": "Be kind.", "prompt": "Count."},
        "output": {"response": {"messages": VERCEL}},
    },
    "vercel-ai: a UI's messages": [*around()[:2], {"role": "assistant", "parts": UI_PARTS}],
    "vercel-ai: version 4": around(
        {"role": "assistant", "content": [vercel("tool-call", "a", args=INK), vercel("tool-call", "b", args=GLUE)]},
        {"role": "tool", "content": [vercel("tool-result", "a", result=FOUND)]},
        {"role": "tool", "content": [vercel("tool-result", "b", result="down", isError=True)]},
    ),
    "opencode: an export": {
        "messages": [*around()[:2], {"info": {"role": "assistant"}, "parts": OPENCODE_PARTS}],
    },
}


@pytest.mark.parametrize("name", RUNS)
def test_each_shape_gives_the_same_steps_and_turns(imported, name):
    [episode], skipped = imported(RUNS[name], format=name.partition(":")[0])
    assert (calls(episode), turns(episode), skipped) == (STEPS, TURNS, {})


def gemini(role, *parts):
    return {"role": role, "parts": list(parts)}


def asks(*arguments):
    return gemini("model", *({"function_call": {"name": "stock", "args": each}, "text": None} for each in arguments))


def tells(*responses):
    return gemini("user", *({"functionResponse": {"name": "stock", "response": each}} for each in responses))


def test_geminis_requests_join_and_its_schemas_become_json_schema(imported):
    said = [gemini("user", {"text": "Count."}), asks(INK, GLUE), tells(FOUND, {"error": "down"})]
    schema = {"type": "OBJECT", "properties": {"item": {"type": "STRING", "enum": None}}}
    fields = {
        "systemInstruction": {"parts": [{"text": "Be kind."}]},
        "tools": [{"functionDeclarations": [{"name": "stock", "parameters": schema}]}],
    }
    answer = {"candidates": [{"content": gemini("model", {"text": "Hm.", "thought": True}, {"text": "Three."})}]}
    requests = [
        {"request": fields | {"contents": said[:1]}},
        {"request": fields | {"contents": said}, "response": answer},
    ]
    [episode], _ = imported(*requests, format="gemini")
    assert calls(episode) == [STEPS[0], ("stock", GLUE, '{"error": "down"}', True)]
    assert (turns(episode), episode.tools[0]["inputSchema"]) == (TURNS, SCHEMA)


def test_one_reply_without_an_id_to_two_calls_is_given_to_neither(imported):
    with pytest.raises(InputError, match="calls whose replies cannot be told apart: 1"):
        imported([asks(INK, GLUE), tells(FOUND)], format="gemini")


def test_the_adks_streamed_events_count_once_and_its_eval_sets_are_read(imported):
    events = [{"author": "clerk", "content": content} for content in (asks(INK), tells(FOUND))]
    turn = {"userContent": gemini("user", {"text": "Count."}), "intermediateData": {"invocationEvents": events}}
    session = {"id": "s", "events": [events[0] | {"partial": True}, *events]}
    episodes, skipped = imported(session, {"evalCases": [{"conversation": [turn]}]}, format="adk")
    assert (list(map(calls, episodes)), skipped, episodes[1].task) == ([STEPS[:1]] * 2, {}, "Count.")


@pytest.mark.parametrize(
    "reply",
    ['{"name": "stock", "content": {"left": 3}}', "{'name': 'stock', 'content': {'left': 3}}", '{"left": 3}'],
)
def test_calls_between_tags_are_read_but_not_the_prompts_example(imported, reply):
    definition = json.dumps({"type": "function", "function": {"name": "stock", "parameters": SCHEMA}})
    said = {
        "system": f'In <tools></tools>:\n<tools>\n{definition}\n</tools>\n<tool_call>{{"name": "x"}}</tool_call>',
        "gpt": "<think>Use <tool_call>.</think>Wait.\n<tool_call>\n{'name': 'stock', 'arguments': {'item': 'ink'}}",
        "human": f"<tool_response>\n{reply}\n</tool_response>",
    }
    [episode], skipped = imported([{"from": role, "value": text} for role, text in said.items()], format="hermes")
    assert (calls(episode), skipped, episode.tools[0]["inputSchema"]) == (STEPS[:1], {}, SCHEMA)
    assert turns(episode)[1:] == [("assistant", "Wait.", 0)]


def test_pydantic_ais_output_tool_is_the_answer_and_a_denied_call_is_no_step(imported):
    def exchange(name, kind, content, **more):
        call = {"part_kind": "tool-call", "tool_name": name, "args": json.dumps(GLUE), "tool_call_id": "c"}
        reply = {"part_kind": kind, "tool_name": name, "content": content, "tool_call_id": "c", **more}
        return {"kind": "response", "parts": [call]}, {"kind": "request", "instructions": "Be kind.", "parts": [reply]}

    [episode], skipped = imported(
        *exchange("stock", "retry-prompt", "down"),
        *exchange("order", "tool-return", "No.", outcome="denied"),
        *exchange("report", "tool-return", "Final result processed."),
        format="pydantic-ai",
    )
    assert (calls(episode), skipped) == (STEPS[1:], {pairing.NOT_RUN: 1})
    assert turns(episode) == [("system", "Be kind.", 1), ("assistant", json.dumps(GLUE), 1)]


def test_a_stream_of_a_graphs_updates_is_one_conversation(imported):
    asked = {"type": "ai", "content": "", "tool_calls": [{"id": "a", "name": "stock", "args": INK}]}
    told = {"type": "tool", "content": FOUND, "tool_call_id": "a"}
    [episode], _ = imported({"model": {"messages": [asked]}}, {"tools": {"messages": [told]}}, format="langchain")
    assert calls(episode) == STEPS[:1]


def test_namespaces_become_servers_and_a_shells_output_becomes_text(imported):
    items = []
    for name in ("crm", "billing"):
        items.append({"type": "function_call", "call_id": name, "namespace": name, "name": "get", "arguments": "{}"})
        items.append({"type": "function_call_output", "call_id": name, "output": name})
    printed = [{"stdout": "a\n", "stderr": "b\n", "outcome": {"type": "exit", "exit_code": 2}}]
    items.append({"type": "shell_call", "call_id": "s", "action": {"commands": ["make"]}})
    items.append({"type": "shell_call_output", "call_id": "s", "output": printed})
    tools = [{"type": "namespace", "name": name, "tools": [{"name": "get"}]} for name in ("crm", "billing")]
    [episode], _ = imported({"input": items, "tools": tools}, format="openai-responses")
    assert [step.action.tool_id for step in episode.steps] == ["crm/get", "billing/get", "shell"]
    assert [tool["server"] for tool in episode.tools] == ["crm", "billing"]
    assert calls(episode)[2] == ("shell", {"commands": ["make"]}, "a\nb\n", True)


def test_a_run_that_is_logged_whole_and_as_its_requests_is_imported_once(imported):
    call = {"id": "call_7Hq2LmZp9Xc4Vb8Nt1Ks", "function": {"name": "stock", "arguments": INK}}
    said = around(
        {"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": call["id"], "content": "3"}
    )
    records = {"input": said[:2], "output": said[2:]}, {"input": said[:4], "output": said[4]}
    episodes, skipped = imported(*records, format="openai-chat")
    assert (len(episodes), skipped) == (1, {"conversations whose calls were all logged before": 1})


def test_turns_keep_their_places_in_a_conversation_that_is_written_in_parts(imported, monkeypatch):
    monkeypatch.setattr(pairing, "_PART", 1)
    said = [message for n in range(3) for message in (gemini("user", {"text": str(n)}), asks(INK), tells(FOUND))]
    [episode], _ = imported(*said, format="gemini")
    assert (episode.task, len(episode.steps), turns(episode)) == ("0", 3, [("user", str(n), n) for n in range(3)])
