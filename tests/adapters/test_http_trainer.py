"""`serve --trainer-port`, on real sockets."""

import asyncio
import gc
import json
import os
import re
import subprocess
import sys
import threading
import weakref
from contextlib import asynccontextmanager
from types import SimpleNamespace

import httpx2
import pytest
from models.scripted import fails, says
from serving import HELLO, call, http_server, official, request, text
from support import ROOT, make_world
from task_worlds import ASKING, COPY, storing, with_tasks

import simlayer
from simlayer.adapters.http_trainer.episodes import TrainingEpisodes
from simlayer.adapters.http_trainer.run import serving_agents
from simlayer.adapters.task_pool import TaskPool
from simlayer.adapters.world_set import WorldSet
from simlayer.cli import app
from simlayer.runtime.rollout import OVER, Rollout, RolloutConfig
from simlayer.runtime.simulation import Simulation
from simlayer.wire.http_guard import ListenOptions, listening

RUBRIC = {"id": "polite", "prompt": "Greet me.", "rubric": "It greets."}
API = """
format: 2
domain: http
defaults: {posted: []}
tools: [{name: 'POST /{+path}'}, {name: GET /tasks}]
rules:
- tool: POST /{+path}
  change: [{set: state.posted, value: "${state.posted + [args.path]}"}]
  json: {status: 201, body: "${args.path}"}
- tool: GET /tasks
  json: {status: 200, body: "${state.posted}"}
tasks:
- id: post
  prompt: Post where I say.
  user: {script: [To mcp.]}
  checks: ["state.posted == ['mcp']"]
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return with_tasks(tmp_path_factory.mktemp("trainer") / "store", COPY, ASKING, RUBRIC)


class Clients:
    def __init__(self, trainer, agent, episodes):
        self.trainer, self.agent, self.episodes = trainer, agent, episodes

    async def reset(self, task="copy", **more):
        response = await self.trainer.post("/reset", json={"task": task, **more})
        assert response.status_code == 200, response.text
        return response.json()

    async def step(self, episode, name, arguments):
        path = f"/episodes/{episode['episode']}/step"
        return (await self.trainer.post(path, json={"name": name, "arguments": arguments})).json()

    async def grade(self, episode, answer="1"):
        return await self.trainer.post(f"/episodes/{episode['episode']}/grade", json={"answer": answer})

    async def call(self, episode, tool, **arguments):
        return await self.agent.post(episode["mcp_url"], json=call(tool, **arguments))


@asynccontextmanager
async def served(worlds, faults=None, rest=False, limit=100, idle_seconds=60, **config):
    pool, episodes = TaskPool(WorldSet(worlds), faults, RolloutConfig(**config)), TrainingEpisodes(limit, idle_seconds)
    options = {"trust_env": False, "verify": False, "timeout": 60}
    async with (
        serving_agents(pool, episodes, ListenOptions(token=None), rest) as routes,
        listening(routes, ListenOptions(token="trainer")) as url,
        httpx2.AsyncClient(base_url=url, headers={"Authorization": "Bearer trainer"}, **options) as trainer,
        httpx2.AsyncClient(**options) as agent,
    ):
        yield Clients(trainer, agent, episodes)


async def test_many_episodes_at_once_have_the_replies_and_rewards_of_a_rollout(folder):
    world = simlayer.load(folder)

    def calls(number):
        return [("get", {"key": "a"}), ("set", {"key": "b", "value": str(number % 3)}), ("get", {"key": "b"})]

    def in_process(number):
        rollout = Rollout.start(world, "copy", number // 4, "error", RolloutConfig())
        return [rollout.call(*each).text for each in calls(number)], rollout.finish("1").reward

    async def over_http(number):
        episode, replies = await clients.reset(seed=number // 4), []
        for name, arguments in calls(number):
            if number % 2:
                replies.append(text((await clients.call(episode, name, **arguments)).json()))
            else:
                replies.append((await clients.step(episode, name, json.dumps(arguments)))["text"])
        return replies, (await clients.grade(episode)).json()["reward"]

    async with served(folder, faults="error") as clients:
        played = await asyncio.gather(*map(over_http, range(24)))
    assert played == [in_process(number) for number in range(24)]
    assert {reward for _, reward in played} == {0.5, 1}
    assert len({replies[0] for replies, _ in played}) > 1  # the seeds aim the fault at different calls


async def test_a_listed_task_of_any_world_is_the_body_of_a_reset(tmp_path):
    for key in "xy":
        with_tasks(tmp_path / key, storing(key, "red"))
    async with served(tmp_path, faults=[{"kind": "error"}]) as clients:
        tasks = (await clients.trainer.get("/tasks")).json()["tasks"]
        episode = await clients.reset(**tasks[1], faults=[])
        assert [each["task"] for each in tasks] == ["x-red", "y-red"]
        assert (tasks[1].items() <= episode.items(), episode["prompt"]) == (True, "Set y to red.")
        await clients.step(episode, "set", {"key": "y", "value": "red"})
        assert (await clients.grade(episode)).json()["passed"]


async def test_a_reset_needs_the_world_only_if_several_have_the_task(tmp_path):
    for key in "xy":
        with_tasks(tmp_path / key, storing(key, "red"), COPY)
    async with served(tmp_path) as clients:
        found, shared, unknown = [
            await clients.trainer.post("/reset", json={"task": task}) for task in ("y-red", "copy", "y-rde")
        ]
    assert (found.json()["world"], found.json()["prompt"]) == (str(tmp_path / "y"), "Set y to red.")
    assert (shared.status_code, unknown.status_code) == (400, 400)
    assert "2 worlds have the task 'copy', so give `world`" in shared.text
    assert "did you mean 'y-red'" in unknown.text


async def test_the_agent_can_ask_the_user(folder):
    async with served(folder) as clients:
        episode = await clients.reset("asking")
        listed = (await clients.agent.post(episode["mcp_url"], json=request("tools/list"))).json()["result"]["tools"]
        assert episode["prompt"] == "Set b to my colour.\n\nThe store is open."
        assert listed[-1]["name"] == episode["tools"][-1]["function"]["name"] == "ask_user"
        assert text((await clients.call(episode, "ask_user", question="Which?")).json()) == "red"
        assert (await clients.step(episode, "ask_user", {"question": "Sure?"}))["text"] == "blue"
        await clients.call(episode, "set", key="b", value="blue")
        assert (await clients.grade(episode)).json()["reward"] == 1


async def test_what_an_agent_is_given_opens_no_route_and_no_other_episode(folder):
    async with served(folder) as clients:
        mine, other = await clients.reset(), await clients.reset()
        name, agent, origin = mine["episode"], clients.agent, mine["mcp_url"].partition("/mcp")[0]
        headers = {"Authorization": f"Bearer {name}", "X-Simlayer-Episode": name}
        routes = ["GET /tasks", "POST /reset", f"POST /episodes/{name}/grade", "DELETE /episodes"]
        for method, path in map(str.split, routes):
            for url, status in ((origin, 404), (clients.trainer.base_url, 401)):
                response = await agent.request(method, f"{url}{path}", headers=headers, json={"answer": "1"})
                assert response.status_code == status
        for query in ("", "?episode=practice"):
            assert (await agent.post(f"{origin}/mcp{query}", json=request("initialize", HELLO))).status_code == 403
        await clients.call(mine, "delete", key="a")
        assert (await agent.delete(mine["mcp_url"])).status_code == 405
        renamed = await agent.post(mine["mcp_url"], json=call("get", key="a"), headers={"Simlayer-Episode": "fresh"})
        assert text(renamed.json()) == "No key a"
        assert text((await clients.call(other, "get", key="a")).json()) == "1"


async def test_a_grade_can_be_asked_for_again_but_there_is_no_second_try(folder):
    async with served(folder) as clients:
        episode = await clients.reset()
        first, again = await asyncio.gather(clients.grade(episode), clients.grade(episode))
        assert (await clients.call(episode, "set", key="b", value="1")).status_code == 410
        assert "it was graded" in (await clients.step(episode, "list", {}))["message"]
        assert first.json() == again.json() == (await clients.grade(episode)).json()
        assert (first.json()["reward"], first.json()["status"]) == (0.5, "failed")
        assert (await clients.grade(episode, "2")).status_code == 409


async def test_a_grade_waits_for_the_call_under_way_while_other_episodes_go_on(folder, monkeypatch):
    entered, release, step = threading.Event(), threading.Event(), Simulation.step

    def slow(sim, tool, *arguments, **options):
        if tool == "set":
            entered.set()
            assert release.wait(60)
        return step(sim, tool, *arguments, **options)

    monkeypatch.setattr(Simulation, "step", slow)
    async with served(folder) as clients:
        episode = await clients.reset()
        calling = asyncio.create_task(clients.call(episode, "set", key="b", value="1"))
        await asyncio.to_thread(entered.wait, 60)
        grading = asyncio.create_task(clients.grade(episode))
        assert (await clients.step(await clients.reset(), "get", {"key": "a"}))["text"] == "1"
        release.set()
        assert (text((await calling).json()), (await grading).json()["reward"]) == ("OK", 1)


async def test_a_rest_api_keeps_every_path_and_knows_its_episode_by_a_header_or_a_key(tmp_path):
    async with served(make_world(tmp_path / "api", API), rest=True) as clients:
        good, bad = await clients.reset("post"), await clients.reset("post")
        url, agent = good["base_url"], clients.agent
        by_key, by_header = {"Authorization": f"Bearer {good['episode']}"}, {"X-Simlayer-Episode": bad["episode"]}
        assert text((await clients.call(good, "ask_user", question="Where?")).json()) == "To mcp."
        assert (await agent.post(f"{url}/mcp", headers=by_key)).status_code == 201
        paths = ["reset", f"episodes/{bad['episode']}/grade"]
        for path in paths:
            await agent.post(f"{url}/{path}", headers=by_header, json={"answer": ""})
        await agent.delete(f"{url}/.simlayer/episode", headers=by_header)
        assert (await agent.get(f"{url}/tasks", headers=by_header)).json() == paths
        assert (await agent.get(f"{url}/tasks")).status_code == 403
        assert [(await clients.grade(each)).json()["reward"] for each in (good, bad)] == [1, 0]
        assert (await agent.get(f"{url}/tasks", headers=by_key)).status_code == 410


async def test_a_rest_client_meets_a_lost_reply_as_a_closed_connection(tmp_path):
    async with served(make_world(tmp_path / "api", API), rest=True) as clients:
        episode = await clients.reset("post", faults=[{"kind": "lost_reply", "at": [1]}])
        with pytest.raises(httpx2.RemoteProtocolError):
            await clients.agent.post(f"{episode['base_url']}/mcp", headers={"X-Api-Key": episode["episode"]})
        assert (await clients.grade(episode)).json()["reward"] == 1


@pytest.mark.parametrize("cause", ["no source", "bug", "outage", "call limit"])
async def test_only_the_trainer_is_told_why_an_episode_ended(folder, server, monkeypatch, cause):
    monkeypatch.setenv("SIMLAYER_MODEL_RETRIES", "0")
    server.will(fails(503, "down"))
    options = {"no source": {"answer_with": ["rule"]}, "outage": {"model": "m", "base_url": server.url}}
    async with served(simlayer.load(folder, **options.get(cause, {})), max_calls=2) as clients:
        episode = await clients.reset()
        await clients.call(episode, "set", key="b", value="1")
        if cause == "bug":
            monkeypatch.setattr(Simulation, "step", lambda *_, **__: 1 / 0)
        if cause == "call limit":
            await clients.call(episode, "list")
        assert text((await clients.call(episode, "scramble")).json()) == OVER
        assert await clients.step(episode, "list", {}) == {"text": OVER, "is_error": True, "done": True}
        outcome = (await clients.grade(episode)).json()
    reward, unknown, reason = {
        "no source": (0, True, "scramble"),
        "bug": (0, True, "division by zero"),
        "outage": (None, False, "down"),
        "call limit": (0, False, "past 2 calls"),
    }[cause]
    assert (outcome["reward"], outcome["void"], outcome["unknown"]) == (reward, reward is None, unknown)
    assert reason in outcome["reason"]


async def test_an_episode_is_freed_by_a_grade_a_delete_or_idleness(folder, monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr("simlayer.adapters.http_trainer.episodes.time", clock)
    async with served(folder, limit=4) as clients:
        graded, deleted, idle, busy = started = [await clients.reset() for _ in range(4)]
        held = [weakref.ref(clients.episodes.find(each["episode"]).rollout) for each in started]
        full = await clients.trainer.post("/reset", json={"task": "copy"})
        assert (full.status_code, full.headers["retry-after"]) == (503, "5")
        await clients.grade(graded)
        await clients.trainer.delete(f"/episodes/{deleted['episode']}")
        for clock.now in (40, 80):
            await clients.call(busy, "list")
        for _ in range(3):
            await clients.reset()
        gc.collect()
        assert [each() is None for each in held] == [True, True, True, False]
        assert "--idle-timeout" in (await clients.grade(idle)).text
        assert (await clients.trainer.delete("/episodes/")).status_code == 404
        assert (await clients.call(busy, "list")).status_code == 200
        await clients.trainer.delete("/episodes")
        assert (await clients.grade(busy)).status_code == 410


async def test_bad_requests_say_what_is_wrong_and_lose_no_episode(folder):
    async with served(folder) as clients:
        episode = await clients.reset()
        grade = f"/episodes/{episode['episode']}/grade"
        for path, body, status, said in [
            ("/reset", '{"task": "cop"}', 400, "did you mean 'copy'"),
            ("/reset", '{"task": "polite"}', 400, "needs a judge"),
            ("/reset", '{"task_id": "copy"}', 400, "unknown field `task_id`"),
            ("/reset", '{"seed": "7"}', 400, "`$.seed`"),
            ("/reset", "{nope", 400, "must be a JSON object"),
            ("/reset", json.dumps({"task": "copy", "faults": str(folder / "world.yaml")}), 400, "no kind of fault or"),
            ("/reset", '{"task": "copy", "faults": [{"kind": "eror"}]}', 400, "did you mean 'error'"),
            (grade, "{}", 400, "missing required field `answer`"),
            ("/episodes/nope/grade", '{"answer": ""}', 404, "no episode has this name"),
            ("/tasks", "", 405, "GET /tasks"),
            ("/grade", "", 404, "POST /episodes/{episode}/grade"),
        ]:
            response = await clients.trainer.post(path, content=body)
            assert (response.status_code, said in response.json()["message"]) == (status, True), response.text
        assert (await clients.step(episode, "get", "{cut off"))["is_error"]
        assert (await clients.grade(episode, None)).json()["end"] == "call_limit"


@pytest.mark.slow
def test_the_command_guards_both_ports_and_serves_the_official_client(folder):
    options = ("--trainer-port", 0, "--max-body", 1000, "--max-calls", 1)
    with http_server(folder, *options) as printed, httpx2.Client(trust_env=False, verify=False) as http:
        url, good = printed["trainer_url"], {"Authorization": f"Bearer {printed['trainer_token']}"}
        sent = [{}, good | {"Host": "other.example"}, good | {"Origin": "http://other.example"}]
        assert [http.get(f"{url}/tasks", headers=headers).status_code for headers in sent] == [401, 403, 403]
        episode = http.post(f"{url}/reset", headers=good, json={"task": "copy"}).json()
        for target in (f"{url}/reset", episode["mcp_url"]):
            assert http.post(target, headers=good, content=b" " * 1001).status_code == 413
        actions = [["simlayer", "call_tool", "set", {"key": "b", "value": "1"}]]
        official(2, episode["mcp_config"]["mcpServers"], actions)
        assert http.post(f"{url}/episodes/{episode['episode']}/grade", headers=good, json={"answer": "1"}).json()[
            "passed"
        ]


@pytest.mark.slow
def test_the_manuals_trainer_runs_and_the_agents_token_is_not_the_trainers(folder, server):
    function = {"name": "set", "arguments": '{"key": "b", "value": "1"}'}
    server.will(says(None, tool_calls=[{"id": "1", "type": "function", "function": function}]), "It is 1.")
    tokens = {"SIMLAYER_TOKEN": "for-agents", "SIMLAYER_TRAINER_TOKEN": "for-the-trainer"}
    section = (ROOT / "docs/how-to/train-an-agent.md").read_text().partition("## Any trainer")[2]
    program = re.search(r"```python\n(.*?)```", section, re.DOTALL)[1]
    with http_server(with_tasks(folder.parent / "one"), "--trainer-port", 0, env=tokens) as printed:
        assert list(printed) == ["trainer_url"]
        url = printed["trainer_url"]
        program = program.replace("http://127.0.0.1:8701", url).replace("http://127.0.0.1:8000/v1", server.url)
        command = [sys.executable, "-c", program]
        done = subprocess.run(command, env=os.environ | tokens | {"no_proxy": "*"}, capture_output=True, text=True)
        with httpx2.Client(trust_env=False, verify=False, headers={"Authorization": "Bearer for-agents"}) as agent:
            assert agent.get(f"{url}/tasks").status_code == 401
            episode = agent.post(f"{url}/reset", headers={"Authorization": "Bearer for-the-trainer"}).json()
            assert "for-" not in json.dumps(episode)
            assert text(agent.post(episode["mcp_url"], json=call("get", key="a")).json()) == "1"
            assert agent.post(episode["mcp_url"], headers={"Authorization": ""}).status_code == 401
    assert done.stdout == "copy 1.0\n", done.stderr


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--trainer-port 0", "needs --port"),
        ("--port 0 --max-calls 5", "need --trainer-port"),
        ("--port 0 --trainer-port 0 --task copy", "no use for --task:"),
        ("--port 0 --trainer-port 0 -o log.jsonl", "no use for --log:"),
        ("--port 0 --trainer-port 0 --faults error,lost_reply", "give one kind of fault .* to mix kinds"),
        ("--port 0 --trainer-port 0 --faults eror", "did you mean 'error'"),
        ("--port 0 --trainer-port 0", "must differ from SIMLAYER_TOKEN"),
    ],
)
def test_options_that_do_not_fit_stop_the_command(folder, monkeypatch, options, said):
    for variable in ("SIMLAYER_TOKEN", "SIMLAYER_TRAINER_TOKEN"):
        monkeypatch.setenv(variable, "same")
    with pytest.raises(simlayer.InputError, match=said):
        app(["serve", str(folder), *options.split()], standalone_mode=False)
