"""One contract, on the starter world of every domain, with the actions that its explorer makes."""

import json
import subprocess
import sys

import pytest
from models.scripted import observes, own_settings, server  # noqa: F401

import simlayer
from simlayer.core.records import DOMAINS
from simlayer.domains import domain
from simlayer.domains.starter import StarterOptions
from simlayer.fidelity.score.scoring import score
from simlayer.learn.learner import learn_folder
from simlayer.learn.new_world import new_world
from simlayer.serve.host import Host, LiveEpisode
from simlayer.serve.protocol import Caller, respond

pytestmark = pytest.mark.slow

SEED = 3
NONSENSE = {"not": ["what any tool takes"]}
NEEDED = {"missing_command": {"commands": ["cat"]}}


@pytest.fixture(scope="module", params=DOMAINS)
def folder(request, tmp_path_factory):
    new_world(request.param, path := tmp_path_factory.mktemp(request.param) / "world", StarterOptions())
    return path


@pytest.fixture(scope="module")
def world(folder):
    return simlayer.load(folder)


@pytest.fixture(scope="module")
def calls(world):
    return [(step.tool, step.arguments) for step in simlayer.explore(world.start(seed=SEED), steps=24).steps]


def play(sim, calls):
    return [sim.step(*call) for call in calls]


def own_faults(world):
    kinds = [*domain(world.domain).faults, "timeout", "lost_reply"]
    return [{"kind": kind, "rate": 0.15, **NEEDED.get(kind, {})} for kind in kinds]


def test_the_explorer_meets_more_than_guesses(world, calls):
    replies = play(world.start(seed=SEED), calls)
    assert sum(reply.source in ("rule", "recording") for reply in replies) > len(replies) / 2
    assert len({reply.text for reply in replies}) > 2


def test_the_world_passes_the_public_check(world):
    simlayer.check_environment(world, seed=SEED)


def test_an_episode_under_the_domains_faults_goes_on_alike_from_a_snapshot(world, calls):
    whole, half = (world.start(seed=SEED, faults=own_faults(world)) for _ in range(2))
    assert any(reply.source == "fault" for reply in play(whole, calls))
    play(half, calls[:12])
    play(restored := world.restore(json.loads(json.dumps(half.snapshot()))), calls[12:])
    assert restored.snapshot() == whole.snapshot()


def test_another_process_goes_on_from_a_snapshot_alike(world, folder, calls):
    play(sim := world.start(seed=SEED), calls[:12])
    given = json.dumps([str(folder), sim.snapshot(), calls[12:]])
    program = (
        "import json, sys, simlayer; folder, snapshot, calls = json.load(sys.stdin); "
        "sim = simlayer.load(folder).restore(snapshot); print(json.dumps([sim.step(*c).text for c in calls]))"
    )
    done = subprocess.run([sys.executable, "-c", program], input=given, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout) == [reply.text for reply in play(sim, calls[12:])]


def test_the_state_is_read_only_json_without_bookkeeping(world, calls):
    play(sim := world.start(seed=SEED), calls)
    assert "$notes" not in json.loads(json.dumps(sim.state))
    with pytest.raises(TypeError):
        sim.state["new"] = 1


def test_an_agents_mistakes_are_error_observations_even_in_strict_mode(world):
    sim = world.start(strict=True)
    assert sim.step("no_such_tool").is_error
    for tool in world.tools:
        if required := tool["inputSchema"].get("required"):
            assert sim.step(tool["name"], {}).is_error
            assert sim.step(tool["name"], dict.fromkeys(required, NONSENSE)).is_error
    assert sim.state == world.start().state


async def test_a_served_world_says_what_the_simulation_does(world, calls):
    host = Host(world, lambda _: world.start(seed=SEED))
    client, served = Caller(host.surface(None), LiveEpisode(host)), []
    for number, (tool, arguments) in enumerate(calls):
        message = {"id": number, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        result = (await respond(client, message))["result"]
        served.append(("".join(block["text"] for block in result["content"]), result.get("isError", False)))
    assert served == [(reply.text, reply.is_error) for reply in play(world.start(seed=SEED), calls)]


def test_a_world_agrees_with_its_own_shadow(world, calls):
    real = Real(world.start())
    with simlayer.shadow(real, world) as shadowed:
        play(shadowed, calls)
        report = shadowed.report(wait=60)
    assert report["compared"] == len(calls)
    assert sum(tool["agreement"] * tool["calls"] for tool in report["tools"]) >= 0.9 * len(calls)


def test_a_world_learned_from_an_episode_replays_it(world, calls, tmp_path):
    with simlayer.record(Real(world.start(seed=SEED)), log := tmp_path / "episodes.jsonl") as recorded:
        play(recorded, calls)
    learn_folder([log], tmp_path / "learned")
    result = score(simlayer.load(tmp_path / "learned"), simlayer.read_episodes(log))
    assert result.next_step.exact >= 0.9 and result.free_run.exact >= 0.9


def test_every_example_task_fails_when_nothing_is_done(world):
    assert world.tasks
    assert [task for task in world.tasks if world.start(task=task).grade("").status != "failed"] == []


def test_a_model_alone_is_asked_in_the_domains_words(world, folder, calls, server):  # noqa: F811
    first = next(call for call in calls if not world.start().step(*call).failed)
    server.will(observes("no such thing", [], "<is_error>true</is_error>"))
    reply = simlayer.load(folder, model="m", base_url=server.url, answer_with=["model"]).start().step(*first)
    assert (reply.source, reply.is_error) == ("model", True)
    assert domain(world.domain).prompt.task in server.requests[0]["messages"][0]["content"]
    assert "$notes" not in json.dumps(server.requests)


class Real:
    """A simulation that passes for the real thing."""

    def __init__(self, sim):
        self.sim, self.tools, self.domain = sim, sim.tools, sim.episode.domain
        self.episode_fields = {"state": sim.state, "initial_observation": sim.episode.initial_observation}

    def step(self, tool, arguments=None, *, server=None):  # noqa: F811
        reply = self.sim.step(tool, arguments)
        return simlayer.Observation(reply.text, reply.structured, reply.is_error)

    def close(self):
        pass
