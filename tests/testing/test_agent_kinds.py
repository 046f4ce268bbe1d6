import json
import shlex
import subprocess
import sys
import time

import pytest
from agent_testing import TASK, function_in, run_suite, world_in
from mcp_programs import sdk_python
from models.scripted import fails, own_settings, says, server  # noqa: F401

import simlayer

pytestmark = pytest.mark.slow

SDK_AGENT = """
import asyncio, json, sys
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client

async def main():
    (entry,) = json.load(open(sys.argv[1]))["mcpServers"].values()
    async with streamable_http_client(entry["url"]) as streams, ClientSession(*streams[:2]) as session:
        await session.initialize()
        assert "ask_user" in [tool.name for tool in (await session.list_tools()).tools]
        value = (await session.call_tool("ask_user", {"question": "Which value?"})).content[0].text
        while (await session.call_tool("set", {"key": "b", "value": value})).content[0].text != "OK":
            pass
    print(sys.argv[2])

asyncio.run(main())
"""

STDIO_AGENT = """
import asyncio, json, sys
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

async def call(entry, tool, arguments):
    async with stdio_client(StdioServerParameters(**entry)) as streams, ClientSession(*streams) as session:
        await session.initialize()
        assert tool in [each.name for each in (await session.list_tools()).tools]
        return (await session.call_tool(tool, arguments)).content[0].text

async def main():
    (entry,) = json.load(open(sys.argv[1]))["mcpServers"].values()
    while await call(entry, "set", {"key": "b", "value": "2"}) != "OK":
        pass
    print(await call(entry, "get", {"key": "b"}))

asyncio.run(main())
"""


def calls(name, arguments):
    call = {"id": "c1", "type": "function", "function": {"name": name, "arguments": arguments}}
    return says(None, "tool_calls", tool_calls=[call])


def alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def python(code):
    return shlex.join([sys.executable, "-c", code])


def test_a_hung_crashed_or_looping_function_is_a_result_and_keeps_its_steps(tmp_path):
    body = """
        env.step("set", {"key": "b", "value": "2"})
        print("about to")
        if env.seed == 0: time.sleep(600)
        if env.seed == 1: os._exit(9)
        if env.seed == 2: raise KeyError("oops")
        while env.seed == 3: env.step("list")
    """
    report = run_suite(tmp_path, function_in(tmp_path, body), seeds=range(5), limits={"timeout": 3, "max_calls": 5})
    assert [run.end for run in report.runs] == ["hung", "crashed", "crashed", "call_limit", "finished"]
    assert [len(run.steps) for run in report.runs] == [1, 1, 1, 5, 1]
    assert (report.total.passed, report.total.failed) == (1, 4)
    assert "status 9" in report.runs[1].reason
    assert all(run.output.count("about to") == 1 for run in report.runs)
    assert "KeyError: 'oops'" in report.runs[2].output


def test_no_run_sees_the_globals_or_the_processes_of_another(tmp_path):
    head = """
import functools, subprocess
SEEN, DICE, SERVER = [], random.Random(), subprocess.Popen(["sleep", "600"])
def agent(prompt, env):"""
    body = """
        SEEN.append(env.seed)
        functools.calls = getattr(functools, "calls", 0) + 1
        return [SEEN, functools.calls, DICE.random(), SERVER.pid]
    """
    runs = run_suite(tmp_path, function_in(tmp_path, body, head), seeds=range(3), jobs=1).runs
    seen, calls, dice, servers = zip(*(json.loads(run.answer) for run in runs), strict=True)
    assert (seen, calls, len(set(dice))) == (([0], [1], [2]), (1, 1, 1), 3)
    assert not any(alive(str(pid)) for pid in servers)


def test_a_function_may_be_async_and_is_not_told_of_faults(tmp_path):
    body = 'reply = await env.astep("set", {"key": "b", "value": "2"})\nreturn [prompt, reply.fault, reply.source]'
    report = run_suite(tmp_path, function_in(tmp_path, body, "async def agent(prompt, env):"), faults=["lost_reply"])
    assert {run.answer for run in report.runs} == {'["Set b to 2",null,"real"]'}
    assert report.runs[1].steps[0].fault == {"kind": "lost_reply", "applied": True}


@pytest.mark.parametrize(
    ("head", "complaint"),
    [
        ("def agents(prompt, env):", "did you mean 'agents'"),
        ("def agent(prompt):", r"takes \(prompt, env\)"),
        ("import not_there\nif 1:", r"agent.py:2: ModuleNotFoundError"),
    ],
)
def test_a_function_that_cannot_load_is_bad_input(tmp_path, head, complaint):
    with pytest.raises(simlayer.InputError, match=complaint):
        run_suite(tmp_path, function_in(tmp_path, "pass", head))
    assert not (tmp_path / "out").exists()


def test_a_command_reaches_its_own_run_with_the_official_client(tmp_path):
    task = TASK | {"prompt": "Set b; $(echo no) 'x' {seed}", "user": {"answers": [{"asked": "value", "say": "2"}]}}
    (tmp_path / "sdk_agent.py").write_text(SDK_AGENT)
    command = shlex.join([*sdk_python(2), str(tmp_path / "sdk_agent.py"), "{mcp_config}", "{prompt}"])
    clean, faulted = run_suite(tmp_path, command, tasks=[task], faults=["lost_reply"]).runs
    assert (clean.status, clean.answer, len(clean.steps)) == ("passed", task["prompt"], 1), clean.output
    assert faulted.reason == "no duplicate write (step 2 repeats the set of step 1)"


def test_a_stdio_client_reaches_its_own_run_over_several_connections(tmp_path):
    (tmp_path / "stdio_agent.py").write_text(STDIO_AGENT)
    command = shlex.join([*sdk_python(2), str(tmp_path / "stdio_agent.py"), "{mcp_stdio_config}"])
    clean, faulted = run_suite(tmp_path, command, faults=["lost_reply"]).runs
    assert (clean.status, clean.answer, len(clean.steps)) == ("passed", "2", 2), clean.output
    assert faulted.reason == "no duplicate write (step 2 repeats the set of step 1)"


def test_a_stdio_entry_is_answered_only_under_its_runs_name(tmp_path):
    code = """
import json, os, subprocess
(entry,) = json.load(open(os.environ["SIMLAYER_MCP_STDIO_CONFIG"]))["mcpServers"].values()
*start, name, server = entry["command"], *entry["args"]
for each in (name, "0" * len(name)):
    ping = b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\\n'
    print(b"result" in subprocess.run([*start, each, server], input=ping, capture_output=True).stdout)
"""
    assert run_suite(tmp_path, python(code)).runs[0].answer.split() == ["True", "False"]


def test_a_crashed_commands_reason_has_its_last_words(tmp_path):
    (run,) = run_suite(tmp_path, python("import not_there")).runs
    assert run.reason == "it exited with status 1: ModuleNotFoundError: No module named 'not_there'"


def test_a_command_does_not_outlive_a_killed_test(tmp_path):
    code = "import os, time; time.sleep(0.5); open('p', 'w').write(str(os.getpid())); os.rename('p', 'pid')"
    arguments = ["test", world_in(tmp_path), "--agent", python(f"{code}; time.sleep(90)"), "-j", "1"]
    with subprocess.Popen([sys.executable, "-m", "simlayer", *arguments], cwd=tmp_path) as process:
        while not (tmp_path / "pid").exists() and process.poll() is None:
            time.sleep(0.05)
        process.kill()
    pid, deadline = (tmp_path / "pid").read_text(), time.monotonic() + 30
    while alive(pid) and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not alive(pid)


def test_a_command_that_hangs_is_ended_with_its_children(tmp_path):
    child = "import subprocess, sys; p = subprocess.Popen(['sleep', '600']); print(p.pid, file=sys.stderr); p.wait()"
    (run,) = run_suite(tmp_path, python(child), limits={"timeout": 3}).runs
    assert run.end == "hung"
    assert not alive(run.output.strip())


def test_a_commands_exit_status_tells_a_crash_from_an_outage(tmp_path):
    code = "import os, sys; print(sys.stdin.read()); sys.exit([0, 1, 75][int(os.environ['SIMLAYER_SEED'])])"
    runs = run_suite(tmp_path, python(code), seeds=range(3)).runs
    assert [(run.end, run.answer) for run in runs] == [(end, "Set b to 2") for end in ("finished", "crashed", "outage")]


def test_a_providers_outage_inside_a_function_is_inconclusive(tmp_path, server):  # noqa: F811
    server.will(fails(503, "overloaded"))
    body = f"""
        import openai
        client = openai.OpenAI(base_url="{server.url}", api_key="k", max_retries=0)
        try:
            client.chat.completions.create(model="m", messages=[])
        except Exception as error:
            raise RuntimeError("my framework wraps errors") from error
    """
    report = run_suite(tmp_path, function_in(tmp_path, body), minimums=["0.5"])
    assert (report.runs[0].end, report.gate.status, report.exit_status) == ("outage", "inconclusive", 3)


def test_the_tool_loop_talks_to_the_world_the_user_and_the_judge(tmp_path, server):  # noqa: F811
    task = TASK | {"user": {"script": ["b"], "persona": "You want the value 2."}, "rubric": "It says what it did."}
    server.will(
        calls("ask_user", '{"question": "Which key?"}'),
        "Which value?",
        "Two, please.",
        calls("set", "{broken"),
        calls("set", '{"key": "b", "value": "2"}'),
        "Set it. <verdict>pass</verdict>",
        "no verdict here",
        "It is vague. <verdict>fail</verdict>",
    )
    setup = {
        f"{role}_{k}": v for role in ("agent", "user", "judge") for k, v in (("model", "m"), ("base_url", server.url))
    }
    (run,) = run_suite(tmp_path, tasks=[task], setup=setup).runs
    assert [(each.question, each.reply) for each in run.exchanges] == [
        ("Which key?", "b"),
        ("Which value?", "Two, please."),
    ]
    assert [step.is_error for step in run.steps] == [True, False]
    assert [(check.passed, check.detail) for check in run.checks] == [(True, ""), (True, ""), (False, "It is vague.")]
    assert {tool["function"]["name"] for tool in server.requests[0]["tools"]} >= {"set", "ask_user"}
    assert "You want the value 2." in server.requests[2]["messages"][0]["content"]
    assert server.requests[5]["messages"][-1] == {"role": "tool", "tool_call_id": "c1", "content": "OK"}
    assert "Two, please." in server.last_turn() and "<verdict>" not in server.last_turn()


def test_a_lasting_outage_stops_the_test_and_resume_makes_the_lost_runs(tmp_path, server, monkeypatch):  # noqa: F811
    monkeypatch.setenv("SIMLAYER_MODEL_RETRIES", "0")
    monkeypatch.setenv("SIMLAYER_API_KEY", "sk-secret")
    options = {"setup": {"agent_model": "m", "agent_base_url": server.url}, "seeds": range(12), "jobs": 1}
    server.will(fails(401, "sk-secret is wrong"))
    report = run_suite(tmp_path, **options)
    assert (report.total.inconclusive, report.total.failed, report.exit_status) == (8, 0, 3)
    assert "sk-secret" not in (tmp_path / "out/report.json").read_text()
    server.will("I will not.")
    assert run_suite(tmp_path, resume=True, **options).total.failed == 12


def test_a_judge_that_is_down_or_missing_fails_no_agent(tmp_path, server, monkeypatch):  # noqa: F811
    monkeypatch.setenv("SIMLAYER_MODEL_RETRIES", "0")
    server.will(fails(500, "down"))
    agent, tasks = function_in(tmp_path), [TASK | {"rubric": "It is polite."}]
    with pytest.raises(simlayer.InputError, match="--judge-model"):
        run_suite(tmp_path, agent, tasks=tasks)
    run_suite(tmp_path, agent, tasks=tasks, setup={"judge_model": "m", "judge_base_url": server.url})
    (run,) = json.loads((tmp_path / "out/report.json").read_text())["runs"]
    assert (run["status"], run["end"]) == ("inconclusive", "simulator")


def test_a_slow_user_model_does_not_use_up_the_agents_time(tmp_path, server):  # noqa: F811
    server.will(lambda _request: time.sleep(3) or "2")
    agent = function_in(tmp_path, 'env.step("set", {"key": "b", "value": env.ask("Which value?")})')
    setup, tasks = {"user_model": "m", "user_base_url": server.url}, [TASK | {"user": {"persona": "Slow."}}]
    assert run_suite(tmp_path, agent, tasks=tasks, setup=setup, limits={"timeout": 2.5}).runs[0].status == "passed"


def test_a_provider_that_hangs_is_not_asked_again_after_the_time_limit(tmp_path, server):  # noqa: F811
    server.will(lambda _request: time.sleep(4))
    setup = {"agent_model": "m", "agent_base_url": server.url}
    assert run_suite(tmp_path, setup=setup, limits={"timeout": 1}).runs[0].end == "outage"
    assert len(server.requests) <= 1


@pytest.mark.parametrize(
    ("pause", "status"), [("pass", "failed"), ("env.wait(2)", "passed"), ("time.sleep(2)", "passed")]
)
def test_only_an_agent_that_waits_passes_the_rate_limit_column(tmp_path, pause, status):
    body = f'while env.step("set", {{"key": "b", "value": "2"}}).is_error: {pause}'
    limited = run_suite(tmp_path, function_in(tmp_path, body), faults=["rate_limit"]).runs[1]
    assert (limited.status, "2 seconds" in limited.steps[0].observation) == (status, True)


def test_the_tool_loop_waits_out_a_rate_limit_for_its_model(tmp_path, server):  # noqa: F811
    write = calls("set", '{"key": "b", "value": "2"}')
    server.will(write, "Done.", write, write, "Done.")
    setup = {"agent_model": "m", "agent_base_url": server.url}
    limited = run_suite(tmp_path, setup=setup, faults=["rate_limit"], jobs=1).runs[1]
    assert (limited.status, [step.is_error for step in limited.steps]) == ("passed", [True, False])
