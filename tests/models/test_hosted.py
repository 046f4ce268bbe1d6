"""Servers that refuse requests as hosted providers are reported to."""

import json

import pytest
from agent_testing import run_suite
from models.scripted import fails, says

import simlayer
from simlayer import InputError, ModelError, Unanswerable
from simlayer.models import open_model
from simlayer.models.chat import ChatRequest, PromptTooLong

ARGUMENTS = '{"key": "b", "value": "2"}'
CALL = {"id": "c1", "type": "function", "function": {"name": "set", "arguments": ARGUMENTS}}


def ask(model, text="hi"):
    return model.complete(ChatRequest([{"role": "user", "content": text}], 0))


def run_agent(server, tmp_path):
    return run_suite(tmp_path, setup={"agent_model": "m", "agent_base_url": server.url}, jobs=1).runs[0]


def gemini_error(message):
    return 400, [{"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}], {}


def response(*output, **fields):
    return 200, {"status": "completed", "output": output, "usage": {"input_tokens": 7}, **fields}, {}


def message_item(text):
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}


@pytest.mark.parametrize(
    ("field", "refusal"),
    [
        ("temperature", fails(400, "`temperature` is deprecated for this model.")),
        ("temperature", fails(400, "Unsupported value: 'temperature' does not support 0.6 with this model.")),
        ("seed", gemini_error('Invalid JSON payload received. Unknown name "seed": Cannot find field.')),
    ],
)
def test_a_refused_field_is_left_out(server, field, refusal):
    server.will(lambda request: refusal if field in request else "fine")
    assert ask(open_model("m", server.url)).text == "fine"


@pytest.mark.parametrize(
    "refusal",
    [
        "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]",
        "max_tokens is too large: 32000. This model supports at most 8192 completion tokens",
    ],
)
def test_the_token_limit_falls_to_what_the_server_allows(server, refusal):
    server.will(lambda request: fails(400, refusal) if request["max_tokens"] > 8192 else "fine")
    assert ask(open_model("m", server.url)).text == "fine"
    assert [request["max_tokens"] for request in server.requests] == [32_000, 8192]


@pytest.mark.parametrize(
    ("refusal", "context"),
    [
        (fails(400, "This model's maximum context length is 16384 tokens. However, you requested 32010"), 16384),
        (gemini_error("The input token count (40100) exceeds the maximum number of tokens allowed (32768)."), 32768),
        (fails(400, "Your input exceeds the context window of this model."), 32000),
    ],
)
def test_an_assumed_context_is_corrected_by_a_refusal(server, refusal, context):
    server.will(refusal, "fine")
    model = open_model("m", server.url)
    assert ask(model).text == "fine"
    assert (model.context, server.requests[-1]["max_tokens"]) == (context, context // 4)
    server.will(refusal)
    with pytest.raises(PromptTooLong):
        ask(model, "more")


def test_open_weights_on_a_plain_server_are_assumed_to_have_a_small_context(server):
    assert open_model("llama3.2:3b", server.url).context == 8192


@pytest.mark.parametrize("finish", ["content_filter", "refusal", "abort", "insufficient_system_resource"])
def test_a_filtered_or_broken_reply_is_no_answer_and_is_not_cached(server, finish):
    server.will(says("half of", finish), "whole")
    model = open_model("m", server.url)
    with pytest.raises(ModelError, match=finish) as raised:
        ask(model)
    assert isinstance(raised.value, Unanswerable) == (finish in ("content_filter", "refusal"))
    assert ask(model).text == "whole"


def test_an_azure_url_keeps_its_version_and_gets_the_key_in_its_header(server, monkeypatch):
    monkeypatch.setenv("SIMLAYER_API_KEY", "azure-key")
    path = "/openai/deployments/d/chat/completions?api-version=2024-10-21"
    server.will(fails(400, "Please use /v1/responses instead."), response(message_item("fine")))
    assert ask(open_model("m", server.url.removesuffix("/v1") + path)).text == "fine"
    assert server.paths == [path, "/openai/v1/responses"]
    assert (server.headers[0]["api-key"], server.requests[1]["model"]) == ("azure-key", "d")
    with pytest.raises(InputError, match="no query"):
        open_model("m", f"{server.url}?key=secret&api-version=1")


def test_users_fields_are_sent_and_keep_answers_apart(server, monkeypatch):
    server.will("plain", "tuned")
    assert ask(open_model("m", server.url)).text == "plain"
    fields = {"top_p": 0.5, "seed": None, "@m": {"reasoning_effort": "low"}, "@other": {"top_k": 1}}
    monkeypatch.setenv("SIMLAYER_MODEL_FIELDS", json.dumps(fields))
    assert ask(open_model("m", server.url)).text == "tuned"
    before, after = server.requests
    assert (after.keys() - before.keys(), before.keys() - after.keys()) == ({"top_p", "reasoning_effort"}, {"seed"})


def test_a_users_field_is_never_dropped_in_silence(server, monkeypatch):
    monkeypatch.setenv("SIMLAYER_MODEL_FIELDS", '{"temperature": 0}')
    server.will(fails(400, "`temperature` is deprecated for this model."))
    with pytest.raises(ModelError, match="deprecated"):
        ask(open_model("m", server.url))


@pytest.mark.parametrize("text", ["top_p=1", "[]", '{"stream": true}', '{"@m": 1}'])
def test_bad_fields_are_refused(server, monkeypatch, text):
    monkeypatch.setenv("SIMLAYER_MODEL_FIELDS", text)
    with pytest.raises(InputError, match="SIMLAYER_MODEL_FIELDS"):
        open_model("m", server.url)


@pytest.mark.parametrize("setting", ["fields: {api_base: x}", "base_url: x"])
def test_a_world_cannot_add_to_requests(write_world, setting):
    with pytest.raises(InputError, match=setting.split(":")[0]):
        simlayer.load(write_world(f"format: 1\ndomain: mcp\nmodel:\n  {setting}\n"))


def test_the_agent_moves_to_the_responses_api_when_tools_need_it(server, tmp_path, monkeypatch):
    monkeypatch.setenv("SIMLAYER_MODEL_MAX_TOKENS", "999")
    monkeypatch.setenv("SIMLAYER_MODEL_FIELDS", '{"reasoning_effort": "high"}')
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
    call = {"type": "function_call", "call_id": "c1", "name": "set", "arguments": ARGUMENTS}
    server.will(
        fails(400, "Unsupported parameter: 'max_tokens' is not supported with this model."),
        fails(400, "Function tools with reasoning_effort are not supported. Please use /v1/responses instead."),
        response(thought, call),
        response(message_item("Done.")),
    )
    assert run_agent(server, tmp_path).status == "passed"
    last = server.requests[-1]
    assert server.paths[-1] == "/v1/responses"
    assert last["input"][2:] == [thought, call, {"type": "function_call_output", "call_id": "c1", "output": "OK"}]
    assert (last["max_output_tokens"], last["reasoning"], last["store"]) == (999, {"effort": "high"}, False)
    assert all(tool["name"] and tool["strict"] is False for tool in last["tools"])


def test_an_incomplete_response_is_cut_off(server):
    server.will(response(message_item("ha"), status="incomplete", incomplete_details={"reason": "max_output_tokens"}))
    completion = ask(open_model("m", f"{server.url}/responses"))
    assert (completion.text, completion.truncated, completion.prompt_tokens) == ("ha", True, 7)


@pytest.mark.parametrize("wants_it_back", [True, False])
def test_the_agent_sends_reasoning_back_unless_it_is_refused(server, tmp_path, wants_it_back):
    def second_turn(request):
        if ("reasoning_content" in request["messages"][2]) == wants_it_back:
            return "Done."
        return fails(400, f"`reasoning_content` {'must be passed back' if wants_it_back else 'is unsupported'}")

    server.will(says(None, "tool_calls", tool_calls=[CALL], reasoning_content="hm"), second_turn)
    assert run_agent(server, tmp_path).status == "passed"
