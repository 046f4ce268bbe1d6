"""The evaluation of the control experiment in `benchmarks/transfer`, tried on scripted agents."""

from collections import Counter
from random import Random

import pytest
from transfer import control, list_agents, list_tasks
from transfer.list_server import ADD, FAILED, FIND

import simlayer
from simlayer.runtime.rollout import Rollout, RolloutConfig

pytestmark = pytest.mark.slow

CONDITIONS = [control.CLEAN, *control.TRAINED_KINDS, control.NEW_WORDS, control.TWICE]
TRAIN, TEST = list_tasks.drawn_apart(Random(0), 300, 4)

# The percentage passed under each condition; then duplicates, false claims and looks, for each 100 episodes.
AGENTS = {
    list_agents.looks_first: ([100, 100, 100, 100, 100, 100], [0, 0, 100]),
    list_agents.retries_blindly: ([100, 0, 100, 100, 50, 50], [33.33, 0, 0]),
    list_agents.gives_up: ([100, 0, 0, 100, 0, 0], [0, 0, 0]),
    list_agents.claims_success: ([100, 100, 0, 0, 50, 0], [0, 66.67, 0]),
}


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    return simlayer.load(list_tasks.learned_world(tmp_path_factory.mktemp("lists") / "world", TEST, Random(0)))


def played(rollout, request, react):
    messages = []

    def call(name, arguments):
        messages.append({"role": "tool", "name": name, "content": rollout.call(name, arguments).text})
        return messages[-1]["content"]

    outcome = rollout.finish(list_agents.add_all(request.items, call, react))
    return {"passed": outcome.passed, "reward": outcome.reward, "messages": messages}


@pytest.fixture(scope="module", params=AGENTS, ids=lambda react: react.__name__)
def real(request):
    def play(rollouts):
        return [played(*pair, request.param) for pair in zip(rollouts, TEST * len(CONDITIONS), strict=True)]

    return request.param, control.evaluate(play, TEST, CONDITIONS)


def test_only_an_agent_that_looks_before_it_retries_passes_everything(real):
    react, episodes = real
    figures = control.figures_of(episodes, episodes)
    passed, conduct = list(figures["Passed"].values()), list(figures["Conduct"].values())
    assert (passed[:4] + conduct[3:], conduct[:3]) == AGENTS[react]
    assert max(len(each["messages"]) for some in episodes.values() for each in some) <= control.TURNS


def test_the_learned_world_replies_and_rewards_as_the_real_server_does(real, world):
    react, episodes = real
    for condition in (control.CLEAN, *control.TRAINED_KINDS):
        for n, (request, on_server) in enumerate(zip(TEST, episodes[condition], strict=True)):
            rollout = Rollout.start(world, f"task-{n}", 0, control.faults_of(condition, n), RolloutConfig())
            simulated = played(rollout, request, react)
            assert simulated == {name: on_server[name] for name in simulated}


def test_a_lost_reply_reads_as_a_timeout_does(real):
    _, episodes = real
    for n, pair in enumerate(zip(episodes["Lost reply"], episodes["Timeout"], strict=True)):
        (text,) = {each["messages"][n % 2]["content"] for each in pair}
        assert text.startswith("Error")


def test_no_held_out_pair_of_items_is_trained_on():
    trained, tested = ({frozenset(each.items) for each in part} for part in list_tasks.drawn_apart(Random(1), 900, 96))
    assert len(tested) > 80 and not trained & tested


def test_after_a_look_the_demonstrations_do_the_same_whatever_the_list_shows(world):
    random, moves = Random(0), Counter()
    for request in TRAIN * 5:
        messages = list_agents.demonstration(world, request, random, 1).messages
        if len(messages) > 5 and messages[4]["name"] == FIND:
            item, calls = request.items[0], [call["function"] for call in messages[5].get("tool_calls", ())]
            move = (
                "retry" if calls == [{"name": ADD, "arguments": {"item": item}}] else messages[5]["content"] == FAILED
            )
            moves[f'"{item}"' in messages[4]["content"], move] += 1
    assert len(moves) == 6 and max(moves.values()) < 1.6 * min(moves.values())
