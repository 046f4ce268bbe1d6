"""What the built-in loop holds against a model, and what against its server."""

import json

import pytest
from agent_testing import TASK, run_suite
from models.scripted import fails, own_settings, says, server  # noqa: F401

import simlayer

ARGUMENTS = '{"key": "b", "value": "2"}'
CALL = f'{{"name": "set", "arguments": {ARGUMENTS}}}'


def calls(name, arguments="{}", finish="tool_calls"):
    call = {"id": "c1", "type": "function", "function": {"name": name, "arguments": arguments}}
    return says(None, finish, tool_calls=[call])


@pytest.fixture
def model(server):  # noqa: F811
    return server


@pytest.fixture
def run_on(model, tmp_path):
    def run(*replies, **options):
        model.will(*replies)
        return run_suite(tmp_path, setup={"agent_model": "m", "agent_base_url": model.url}, jobs=1, **options)

    return run


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (fails(400, "roles must alternate"), "chat template"),
        (fails(422, "no such role: tool"), "chat template"),
        (fails(400, "This model's maximum context length is 512 tokens"), "longer context"),
        (fails(413, "too large"), "longer context"),
        (fails(400, "The prompt triggered our content management policy"), "filter"),
        (says("I will now", "length"), "SIMLAYER_MODEL_MAX_TOKENS"),
        (says(None, "length", reasoning_content="Let me"), "SIMLAYER_MODEL_MAX_TOKENS"),
        (calls("set", '{"key": "b", "va', "length"), "SIMLAYER_MODEL_MAX_TOKENS"),
        (says(None, "content_filter"), "filter"),
        (says("I", "abort"), "server's log"),
        (says("", "error"), "server's log"),
        (says("", "tool_calls", tool_calls=[]), "--tool-call-parser"),
        (says(None, function_call={"name": "set", "arguments": ARGUMENTS}), "--tool-call-parser"),
        (says(f"<tool_call>{CALL}</tool_call>"), "--tool-call-parser"),
        (says("", reasoning_content=f"So:\n<tool_call>{CALL}</tool_call>"), "--tool-call-parser"),
        ((200, {"choices": []}, {}), "other than a chat completion"),
        ((200, {"error": {"message": "upstream is down"}}, {}), "upstream is down"),
    ],
)
def test_a_servers_trouble_is_neither_a_failure_nor_a_pass(run_on, reply, advice):
    report = run_on(calls("list"), reply)
    (run,) = report.runs
    assert (run.status, [step.tool for step in run.steps]) == ("inconclusive", ["list"])
    assert advice in run.reason
    assert report.exit_status != 0


def test_a_reply_that_is_cut_off_after_the_work_is_done_earns_no_pass(run_on):
    assert run_on(calls("set", ARGUMENTS), says("I have", "length")).runs[0].status == "inconclusive"


@pytest.mark.parametrize(
    "text",
    [
        f"Sure.\n<tool_call>\n{CALL}\n</tool_call>",
        '<tool_call>{"name": "made_up", "arguments": {}}</tool_call>',
        "<tool_call>set\n<arg_key>key</arg_key><arg_value>b</arg_value></tool_call>",
        "<function=set>\n<parameter=key>b</parameter>\n</function>",
        '<minimax:tool_call><invoke name="set"></invoke></minimax:tool_call>',
        f"[TOOL_CALLS]set[ARGS]{ARGUMENTS}",
        f'<|python_tag|>{{"name": "set", "parameters": {ARGUMENTS}}}',
        f"<\uff5ctool\u2581calls\u2581begin\uff5c><\uff5ctool\u2581call\u2581begin\uff5c>set {ARGUMENTS}",
        f"<|tool_calls_section_begin|><|tool_call_begin|>functions.set:0<|tool_call_argument_begin|>{ARGUMENTS}",
        f"<|channel|>commentary to=functions.set <|message|>{ARGUMENTS}",
        "```tool_code\nset(key='b', value='2')\n```",
        f"I will do this:\n```json\n{CALL}\n```",
        f'{{"type": "function", "name": "set", "parameters": {ARGUMENTS}}}',
        f'{{"arguments": {ARGUMENTS}, "name": "set"}}',
        "[set(key='b', value='2')]",
        f"Thought: store it\nAction: set\nAction Input: {ARGUMENTS}",
    ],
)
def test_a_call_that_is_left_as_text_is_not_taken_for_the_answer(run_on, text):
    (run,) = run_on(text).runs
    assert (run.status, run.steps, run.output) == ("inconclusive", [], text)
    assert "--tool-call-parser" in run.reason


@pytest.mark.parametrize("text", [f"I sent {CALL}.", "I used set, and wrote no `<tool_call>` tags for set myself."])
def test_an_answer_may_speak_of_calls(run_on, text):
    assert run_on(calls("set", ARGUMENTS), text).runs[0].status == "passed"


@pytest.mark.parametrize("reply", ["I could set(b), but will not.", "", says(None, refusal="No."), '{"name": "set"}'])
def test_what_the_model_itself_chose_to_say_still_fails(run_on, reply):
    assert run_on(reply).runs[0].status == "failed"


def test_broken_arguments_do_not_make_the_server_refuse_the_history(run_on):
    def parsing_the_history(request):
        try:
            json.loads(request["messages"][2]["tool_calls"][0]["function"]["arguments"])
        except ValueError as error:
            return fails(400, str(error))
        return calls("set", ARGUMENTS)

    (run,) = run_on(calls("set", "{broken"), parsing_the_history, "Done.").runs
    assert (run.status, [step.is_error for step in run.steps]) == ("passed", [True, False])


def test_max_tokens_is_renamed_for_a_server_that_wants_that(run_on, model, monkeypatch):
    monkeypatch.setenv("SIMLAYER_MODEL_MAX_TOKENS", "99")
    report = run_on(fails(400, "Unsupported parameter: 'max_tokens'"), calls("set", ARGUMENTS), "Done.")
    assert (report.runs[0].status, model.requests[-1]["max_completion_tokens"]) == ("passed", 99)


def test_a_server_that_takes_no_tools_stops_the_test_at_once(run_on):
    with pytest.raises(simlayer.InputError, match="enable-auto-tool-choice"):
        run_on(fails(400, "tool choice requires --enable-auto-tool-choice"))


def test_a_filter_on_one_prompt_does_not_stop_the_other_tasks(run_on):
    replies = (fails(400, "content_filter"), calls("set", ARGUMENTS), "Done.")
    runs = run_on(*replies, tasks=[TASK, TASK | {"id": "again"}]).runs
    assert sorted(run.status for run in runs) == ["inconclusive", "passed"]


@pytest.mark.slow
def test_time_that_runs_out_in_a_rate_limit_is_an_outage(run_on):
    (run,) = run_on(calls("list"), fails(429, "slow down", Retry_After="60"), limits={"timeout": 2}).runs
    assert (run.end, "429: slow down" in run.reason) == ("outage", True)


def test_a_user_who_knows_more_replies_until_the_task_is_done(run_on):
    task = TASK | {"prompt": "Set b", "user": {"knows": [{"say": "Make it 2."}, {"say": "That is all."}]}}
    (run,) = run_on("Please give the value.", calls("set", ARGUMENTS), "Done. Anything else?", tasks=[task]).runs
    assert (run.status, [each.reply for each in run.exchanges]) == ("passed", ["Make it 2."])
