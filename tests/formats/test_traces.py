"""Traces: what tracers wrap around a call, and how the spans that show one call become one step."""

import json

import pytest
from imported_episodes import calls, turns

from simlayer import InputError, read_episodes
from simlayer.formats.importer import import_logs
from simlayer.formats.traces.inspect_ai import zipfile

INK, GLUE = {"item": "ink"}, {"item": "glue"}
STEP = ("stock", INK, "3 left", False)
ASKED = {"role": "user", "content": "Count."}


def span(own, start, attributes, trace="t", **fields):
    return {
        "trace_id": trace,
        "span_id": own,
        "start_time": start,
        "end_time": start + 1,
        "attributes": attributes,
        **fields,
    }


def tool(own, start, given, returned, name="stock", more=None, **fields):
    values = {"input.value": given, "output.value": returned}
    texts = {key: value if isinstance(value, str | None) else json.dumps(value) for key, value in values.items()}
    return span(own, start, {"openinference.span.kind": "TOOL", "tool.name": name, **texts, **(more or {})}, **fields)


def chat(own, start, history, answer, **fields):
    attributes = {"input.value": json.dumps({"messages": history}), "output.value": json.dumps(answer)}
    return span(own, start, attributes, **fields)


def asks(*pairs):
    return {"role": "assistant", "tool_calls": [{"id": i, "name": "stock", "arguments": given} for i, given in pairs]}


def tells(call_id, text):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def says(text):
    return {"role": "assistant", "content": text}


TOOL_MESSAGE = {"content": "3 left", "tool_call_id": "a"}
SERIALISED = {"lc": 1, "id": ["langchain", "ToolMessage"], "kwargs": TOOL_MESSAGE}
WRAPPINGS = {
    "repr": (repr(INK), "content='3 left' name='stock' tool_call_id='a'"),
    "keywords": ({"args": [], "kwargs": INK}, {"type": "tool", "data": TOOL_MESSAGE}),
    "by position": ({"args": ["ink"], "kwargs": {}}, {"update": {"messages": [SERIALISED]}}),
    "bare text": ("ink", {"content": [{"type": "text", "text": "3 left"}]}),
    "OpenLLMetry": ({"input_str": repr(INK), "tags": [], "inputs": None}, {"output": SERIALISED, "kwargs": {}}),
    "a whole call": ({"type": "tool_call", "name": "stock", "args": INK}, TOOL_MESSAGE),
}


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_a_tracers_wrapping_is_taken_off(imported, wrapping):
    parameters = {"tool.parameters": json.dumps({"item": {"type": "string"}})}
    [episode], _ = imported(tool("a", 1, *WRAPPINGS[wrapping], more=parameters), format="otel")
    assert calls(episode) == [STEP]


@pytest.mark.parametrize(("returned", "text"), [("{'ok': True}", '{"ok": true}'), ("[('ink', 3)]", "[('ink', 3)]")])
def test_an_object_that_was_logged_as_its_repr_becomes_json(imported, returned, text):
    assert imported(tool("a", 1, INK, returned), format="otel")[0][0].steps[0].observation == text


@pytest.mark.parametrize(
    ("logged", "cause"),
    [
        (tool("a", 1, "ink", "3 left"), "whose name is nowhere in the trace"),
        (tool("a", 1, '{"item": "i', "3", more={"tool.parameters": '{"item": {}}'}), "the tracer must be told to keep"),
        (tool("a", 1, INK, "__REDACTED__"), "the tracer must be told to keep"),
        (tool("a", 1, INK, "3") | {"start_time": "01/02/2026 10:00"}, "span a starts at a time that is neither"),
    ],
)
def test_a_span_that_cannot_be_read_rightly_is_refused_with_the_cause(imported, logged, cause):
    with pytest.raises(InputError, match=cause):
        imported(logged, format="otel")


def test_bare_arguments_take_their_names_from_the_models_calls(imported):
    spans = (
        chat("m", 1, [ASKED], asks(("a", INK), ("b", GLUE))),
        tool("y", 3, "glue", "0"),
        tool("x", 4, "ink", "3 left"),
    )
    [episode], _ = imported(*spans, format="otel")
    assert calls(episode) == [STEP, ("stock", GLUE, "0", False)]


@pytest.mark.parametrize("ids", [("a", "b"), ("a", "a"), (None, None)])
@pytest.mark.parametrize("kept", ["all spans", "the model's", "the tools'"])
def test_a_repeated_call_is_two_steps_however_often_each_was_logged(imported, ids, kept):
    said = [ASKED, asks((ids[0], INK)), tells(ids[0], "1"), asks((ids[1], INK)), tells(ids[1], "2"), says("Two.")]
    models = [chat(f"m{n}", 10 * n, said[:n], said[n]) for n in (1, 3, 5)]
    tools = [tool("x", 20, INK, "1"), tool("y", 40, INK, "2")]
    spans = {"all spans": models + tools, "the model's": models, "the tools'": tools}[kept]
    [episode], skipped = imported(*reversed(spans), format="otel")
    assert ([step.observation for step in episode.steps], skipped) == (["1", "2"], {})


@pytest.mark.parametrize(("later", "steps"), [([], 1), ([ASKED], 2)], ids=["the clocks differ", "it is history"])
def test_a_run_after_an_equal_calls_reply_is_that_call_unless_the_user_spoke_since(imported, later, steps):
    said = [ASKED, asks((None, INK)), tells(None, "3 left"), *later]
    [episode], _ = imported(chat("m", 1, said, says("Three.")), tool("x", 9, INK, "3 left"), format="otel")
    assert calls(episode) == [STEP] * steps


def test_a_trace_that_has_anothers_calls_in_its_history_continues_it(imported):
    first, second = "call_7Hq2LmZp9Xc4Vb8Nt1Ks", "call_3Rw8YdFg5Jk1Ue6Oa2Pi"
    said = [ASKED, asks((first, INK)), tells(first, "1"), says("One."), ASKED, asks((second, INK))]
    [episode], _ = imported(
        chat("m", 50, said[:5], said[5], trace="late"),
        tool("x", 60, INK, "2", trace="late"),
        chat("m", 10, said[:1], said[1], trace="early"),
        tool("x", 20, INK, "1", trace="early"),
        format="otel",
    )
    assert (episode.id, [step.observation for step in episode.steps]) == ("early", ["1", "2"])
    assert turns(episode) == [("user", "Count.", 0), ("assistant", "One.", 1), ("user", "Count.", 1)]


def test_an_agent_inside_a_tool_is_an_episode_and_a_call_traced_twice_is_one_step(imported):
    (main, inner), _ = imported(
        tool("ask", 1, {"question": "Ink?"}, "Three.", name="ask"),
        span("agent", 2, {}, parent_id="ask"),
        tool("x", 3, INK, "3 left", parent_id="agent"),
        tool("again", 4, INK, "3 left", parent_id="x"),
        format="otel",
    )
    assert (calls(main), inner.id, calls(inner)) == ([("ask", {"question": "Ink?"}, "Three.", False)], "t/ask", [STEP])


def test_a_judge_in_the_same_trace_is_no_part_of_the_conversation(imported):
    said = [{"role": "system", "content": "Be kind."}, ASKED, asks(("a", INK)), tells("a", "3 left")]
    judged = [{"role": "system", "content": "Judge."}, {"role": "user", "content": "Is it rude?"}]
    spans = chat("j", 1, judged, says("No."), parent_id="r"), chat("m", 5, said, says("Three."), parent_id="r")
    [episode], _ = imported(*spans, format="otel")
    assert turns(episode) == [("system", "Be kind.", 0), ("user", "Count.", 0), ("assistant", "Three.", 1)]


def test_messages_that_are_spread_over_attributes_are_read(imported):
    call = "llm.input_messages.1.message.tool_calls.0.tool_call"
    attributes = {
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.contents.0.message_content.text": "Count.",
        "llm.input_messages.1.message.role": "assistant",
        f"{call}.function.name": "stock",
        f"{call}.function.arguments": json.dumps(INK),
        "llm.input_messages.2.message.role": "tool",
        "llm.input_messages.2.message.content": "3 left",
        "llm.tools.0.tool.json_schema": json.dumps({"name": "stock"}),
    }
    [episode], _ = imported(span("m", 1, attributes), format="otel")
    assert (calls(episode), episode.task, episode.tools[0]["name"]) == ([STEP], "Count.", "stock")


def test_langfuse_keeps_every_score_and_takes_only_one_of_success_as_the_reward(imported):
    def download(name, **scores):
        seen = {
            "id": "o",
            "type": "TOOL",
            "name": "stock",
            "startTime": "2026-01-01T00:00:00Z",
            "input": json.dumps(INK),
        }
        listed = [{"name": key, "value": value} for key, value in scores.items()]
        trace = {"id": name, "input": '"Count."', "scores": listed, "observations": [seen | {"input": None}]}
        return {"trace": trace, "observations": [seen | {"level": "ERROR", "statusMessage": "down"}]}

    (one, two), _ = imported(download("a", toxicity=0), download("b", toxicity=0, correctness=1), format="langfuse")
    assert (calls(one), one.task) == ([("stock", INK, "down", True)], "Count.")
    assert (one.extra["scores"], one.extra.get("reward"), two.extra["reward"]) == ({"toxicity": 0}, None, 1)


def test_langsmiths_two_parts_of_a_run_join_and_its_error_loses_the_traceback(imported):
    start = {"id": "r", "name": "stock", "run_type": "tool", "inputs": {"input": repr(INK)}, "session_id": "project"}
    end = {"id": "r", "end_time": 2, "error": "TimeoutError('down')\n\nTraceback (most recent call last):\n  File"}
    other = start | {"id": "s", "outputs": {"output": "3 left"}}
    episodes, _ = imported(start, other, end, format="langsmith")
    assert list(map(calls, episodes)) == [[("stock", INK, "down", True)], [STEP]]


def test_langsmith_may_log_the_calls_id_beside_a_tools_output(imported):
    run = {"id": "r", "name": "stock", "run_type": "tool", "inputs": INK}
    [episode], _ = imported(run | {"outputs": {"output": "3 left", "call_id": "c"}}, format="langsmith")
    assert calls(episode) == [STEP]


def test_mlflows_attributes_are_json_and_its_assessments_are_scores(imported):
    values = {"mlflow.spanType": "TOOL", "mlflow.spanInputs": INK, "mlflow.spanOutputs": "3 left"}
    info = {"assessments": [{"assessment_name": "correctness", "feedback": {"value": False}}]}
    spans = [span("x", 1, {key: json.dumps(value) for key, value in values.items()}, name="stock")]
    [episode], _ = imported({"info": info, "data": {"spans": spans}}, format="mlflow")
    assert (calls(episode), episode.extra["reward"]) == ([STEP], 0)


def test_an_archive_of_inspect_has_attachments_errors_subagents_and_a_grade(tmp_path):
    def ran(call_id, function, arguments, span_id, **fields):
        return {
            "event": "tool",
            "id": call_id,
            "function": function,
            "arguments": arguments,
            "span_id": span_id,
            **fields,
        }

    error = {"type": "unknown", "message": "down"}
    sample = {
        **{"id": 1, "epoch": 1, "target": "", "scores": {"match": {"value": "C"}}, "attachments": {"f0": "3 left"}},
        "messages": [
            ASKED,
            {"role": "assistant", "tool_calls": [{"id": "a", "function": "ask", "arguments": {}}]},
            {"role": "tool", "tool_call_id": "a", "content": "", "error": error},
        ],
        "events": [
            {"event": "span_begin", "id": "inside", "type": "tool", "name": "ask"},
            ran("a", "ask", {}, None, error=error),
            ran("b", "stock", INK, "inside", result="attachment://f0"),
        ],
    }
    with zipfile.ZipFile(tmp_path / "run.eval", "w", zipfile.ZIP_ZSTANDARD) as archive:
        archive.writestr("samples/1_epoch_1.json", json.dumps(sample))
    import_logs([tmp_path / "run.eval"], tmp_path / "out")
    main, inner = read_episodes(tmp_path / "out")
    assert (calls(main), main.extra["reward"], calls(inner)) == ([("ask", {}, "down", True)], 1, [STEP])
    (tmp_path / "cut.eval").write_bytes((tmp_path / "run.eval").read_bytes()[:-30])
    with pytest.raises(InputError, match="cannot read it as a log of Inspect"):
        import_logs([tmp_path / "cut.eval"], tmp_path / "none")
