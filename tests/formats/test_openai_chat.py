import json

import pytest
from support import shared, write_lines

from simlayer import InputError, read_episodes
from simlayer.formats.importer import import_logs

SYSTEM = {"role": "system", "content": "Be brief."}
USER = {"role": "user", "content": "Look up a."}
TOOL = {"type": "function", "function": {"name": "get", "parameters": {"type": "object"}, "strict": True}}


def call(id, arguments, name="get"):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return {"id": id, "type": "function", "function": {"name": name, "arguments": text}}


def asks(*calls):
    return {"role": "assistant", "content": None, "tool_calls": list(calls)}


def says(id, content, **more):
    return {"role": "tool", "tool_call_id": id, "content": content, **more}


def completion(message):
    return {"choices": [{"index": 0, "message": message}]}


CHAT = [SYSTEM, USER, asks(call("1", {"k": "a"})), says("1", "A"), asks(call("2", {"k": "b"})), says("2", "B é")]
STEPS = [("get", {"k": "a"}, "A"), ("get", {"k": "b"}, "B é")]
DONE = {"role": "assistant", "content": "Done."}


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture
def load(tmp_path):
    def run(log):
        text = log if isinstance(log, str | bytes) else json.dumps(log)
        (tmp_path / "log.json").write_bytes(text if isinstance(text, bytes) else text.encode())
        result = import_logs([tmp_path / "log.json"], tmp_path / "out.jsonl", force=True)
        return read_episodes(tmp_path / "out.jsonl"), {item.reason: item.count for item in result.skipped}

    return run


def steps_of(episodes):
    return [[(s.tool, s.arguments, s.observation) for s in episode.steps] for episode in episodes]


SHAPES = {
    "array of messages": CHAT,
    "array of arrays": [CHAT],
    "messages": {"messages": CHAT},
    "traj": [{"task_id": 3, "traj": CHAT}],
    "nested wrapper": {"data": [{"result": {"messages": CHAT}, "prompt": {"input": [USER]}}]},
    "messages in a string": {"messages": json.dumps(CHAT)},
    "indented": json.dumps([{"messages": CHAT}], indent=2),
    "roles in capitals": [message | {"role": message["role"].title()} for message in CHAT],
    "a message a line": lines(*CHAT),
    "indented messages in a row": "\n".join(json.dumps(message, indent=1) for message in CHAT),
    "bom and crlf": "\ufeff" + lines(*CHAT).replace("\n", "\r\n\r\n"),
    "utf-16": json.dumps(CHAT, ensure_ascii=False).encode("utf-16"),
    "request and response pairs": lines(
        *({"request": {"messages": CHAT[:n]}, "response": completion([*CHAT, DONE][n])} for n in (2, 4, 6))
    ),
    "a retried request": lines(*({"body": json.dumps({"messages": CHAT[:n]})} for n in (2, 4, 4, 6))),
    "requests with the time in the prompt": lines(
        *({"model": "m", "messages": [SYSTEM | {"content": f"{n} pm"}, *CHAT[1:n]]} for n in (2, 4, 6))
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_episode(load, shape):
    episodes, skipped = load(SHAPES[shape])
    assert (steps_of(episodes), skipped) == ([STEPS], {})
    assert episodes[0].task == "Look up a."


def test_interleaved_requests_with_one_opening_stay_apart(load):
    other = [SYSTEM, USER, asks(call("9", {"k": "z"})), says("9", "Z")]
    requests = [CHAT[:2], other[:2], CHAT[:4], other, CHAT]
    episodes, _ = load(lines(*({"request": {"messages": messages}} for messages in requests)))
    assert steps_of(episodes) == [STEPS, [("get", {"k": "z"}, "Z")]]


def test_equal_conversations_in_a_data_set_are_all_kept(load):
    episodes, _ = load(lines(*[{"id": "x", "messages": CHAT}] * 3))
    assert [episode.id for episode in episodes] == ["x", "x~2", "x~3"]


def test_a_run_that_stopped_early_is_no_snapshot_of_the_next_one(load):
    episodes, _ = load(lines({"id": "x", "messages": CHAT[:4]}, {"id": "y", "messages": CHAT}))
    assert steps_of(episodes) == [STEPS[:1], STEPS]


def test_bare_messages_split_by_conversation(load):
    assert steps_of(load(lines(*CHAT, *CHAT))[0]) == [STEPS, STEPS]
    episodes, _ = load(lines(*(m | {"session_id": name} for m in CHAT for name in "pq")))
    assert [e.id for e in episodes] == ["p", "q"]
    assert steps_of(episodes) == [STEPS, STEPS]


A, B = {"k": "a"}, {"k": "b"}
PAIRINGS = {
    "parallel, out of order": [asks(call("1", A), call("2", B)), says("2", "B"), says("1", "A")],
    "one id in two turns": [asks(call("1", A)), says("1", "A"), asks(call("1", B)), says("1", "B")],
    "one id in one turn": [asks(call("1", A), call("1", B)), says("1", "A"), says("1", "B")],
    "no ids": [asks(call(None, A), call(None, B)), says(None, "A"), says(None, "B")],
    "a late reply": [asks(call("1", A)), asks(call("2", B)), says("2", "B"), says("1", "A")],
    "a reply before its call": [says("1", "A"), asks(call("1", A), call("2", B)), says("2", "B")],
    "legacy function_call": [
        {"role": "assistant", "function_call": call(None, A)["function"]},
        {"role": "function", "name": "get", "content": "A"},
        {"role": "assistant", "function_call": call(None, B)["function"]},
        {"role": "function", "name": "get", "content": "B"},
    ],
    "arguments as an object, or encoded twice": [
        asks({"id": "1", "name": "get", "arguments": A}, call("2", json.dumps(json.dumps(B)))),
        says("1", "A"),
        says("2", "B"),
    ],
}


@pytest.mark.parametrize("case", PAIRINGS)
def test_replies_find_their_calls(load, case):
    episodes, skipped = load(PAIRINGS[case])
    assert (steps_of(episodes), skipped) == ([[("get", A, "A"), ("get", B, "B")]], {})


def test_an_unanswered_call_does_not_take_the_reply_of_a_later_one_with_its_id(load):
    episodes, skipped = load([asks(call("1", A)), asks(call("1", B)), says("1", "B")])
    assert (steps_of(episodes), skipped) == ([[("get", B, "B")]], {"calls with no reply": 1})


def test_names_tell_replies_with_one_id_apart(load):
    chat = [asks(call("1", A), call("1", B, "put")), says("1", "B", name="put"), says("1", "A", name="get")]
    assert steps_of(load(chat)[0]) == [[("get", A, "A"), ("put", B, "B")]]


def test_what_cannot_be_paired_is_counted_and_spoils_nothing_else(load):
    chat = [
        *(asks(call("x", A)), asks(call("x", B)), says("x", "?"), says("x", "?")),
        *(asks(call("y", '{"k": '), call("y", "[1]"), call("y", "")), says("y", "1"), says("y", "2"), says("y", "3")),
        *(says("nobody", "?"), asks("junk")),
    ]
    episodes, skipped = load(lines({"messages": chat}, {"messages": [USER, DONE]}, {"event": "ping"}) + '{"mess')
    assert steps_of(episodes) == [[("get", {}, "3")]]
    assert skipped == {
        "calls whose replies cannot be told apart": 2,
        "calls whose arguments are not a JSON object": 2,
        "calls with no tool name": 1,
        "replies with no call": 1,
        "conversations with no answered call": 1,
        "records that hold no messages": 1,
        "last lines that were cut off": 1,
    }


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (None, ""),
        ([{"type": "text", "text": "a"}, {"type": "text", "text": "b"}], "a\nb"),
        ({"n": 1}, '{"n": 1}'),
        ([{"type": "car"}], '[{"type": "car"}]'),
        ([], "[]"),
        (0, "0"),
        ("half \ud83d", "half \ud83d"),
    ],
)
def test_content_becomes_text(load, content, text):
    assert load([asks(call("1", A)), says("1", content)])[0][0].steps[0].observation == text


def test_images_errors_and_custom_tools_are_kept(load):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    custom = {"id": "1", "type": "custom", "custom": {"name": "shell", "input": "ls"}}
    (step,) = load([asks(custom), says("1", [{"type": "text", "text": "t"}, image], status="error")])[0][0].steps
    assert (step.tool, step.arguments, step.observation, step.is_error) == ("shell", {"input": "ls"}, "t", True)
    assert step.content[1] == {"type": "image", "mimeType": "image/png", "data": "AAAA"}


def test_tools_are_converted_and_not_lent_to_a_conversation_without_any(load):
    episodes, _ = load([{"messages": CHAT, "tools": [TOOL, {"type": "web_search"}]}, {"messages": CHAT}])
    assert episodes[0].tools == [{"name": "get", "description": "", "inputSchema": {"type": "object"}}]
    assert not episodes[1].tools


GOOD = json.dumps({"messages": CHAT})


@pytest.mark.parametrize(
    ("log", "message"),
    [
        ("", "the log is empty"),
        (f"{GOOD}\n{{oops}}\n{GOOD}\n", r"log.json:2: not valid JSON"),
        (f"{GOOD[:40]}\n{GOOD}\n", r"log.json:1: not valid JSON"),
        (f"{GOOD}\n{GOOD[:40]}\n{GOOD}\n", r"log.json:2: not valid JSON"),
        (f"[\n{GOOD},\n{GOOD}\n", r"log.json:4: not valid JSON"),
        ("[" * 100_000, "nested too deeply"),
        (b'{"a": 1}\n{"a": "\xff"}\n', "log.json:2: not UTF-8"),
        ([USER, DONE], "found no tool calls"),
        ([asks(call("1", A))], "calls with no reply: 1"),
        ({"format": 1, "id": "a", "domain": "mcp", "steps": []}, "episodes already"),
    ],
    ids=range(10),
)
def test_a_bad_log_gets_one_message_and_writes_nothing(load, tmp_path, log, message):
    with pytest.raises(InputError, match=message):
        load(log)
    assert [path.name for path in tmp_path.iterdir()] == ["log.json"]


def test_the_log_itself_is_never_the_output(tmp_path):
    log = write_lines(tmp_path / "log.jsonl", CHAT)
    with pytest.raises(InputError, match="is one of the logs"):
        import_logs([log], log, force=True)


def test_the_airline_log_pairs_as_its_order_of_messages_says(tmp_path):
    log = shared("data/openai-chat/gpt-4o-airline.json")
    expected, repeats = [], 0
    for run in json.loads(log.read_bytes()):
        # In this log each call is answered by the very next message, so ids play no part here.
        pairs = [(m["tool_calls"][0], run["traj"][i + 1]) for i, m in enumerate(run["traj"]) if m.get("tool_calls")]
        assert all(c["function"]["name"] == reply["name"] for c, reply in pairs)
        repeats += len(pairs) - len({c["id"] for c, _ in pairs})
        if pairs:
            expected.append([(r["name"], json.loads(c["function"]["arguments"]), r["content"]) for c, r in pairs])
    result = import_logs([log], tmp_path / "out.jsonl")
    assert repeats > 0
    assert result.steps == sum(map(len, expected)) == 1164
    assert steps_of(read_episodes(tmp_path / "out.jsonl")) == expected
