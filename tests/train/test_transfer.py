"""The measures of the experiments in `benchmarks/transfer`."""

import pytest
from transfer import memory_tasks
from transfer.memory_server import RealRollout

import simlayer
from simlayer.runtime.rollout import Rollout, RolloutConfig

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def worlds(tmp_path_factory):
    return [simlayer.load(path) for path in memory_tasks.write_worlds(tmp_path_factory.mktemp("m") / "w", 9, 300, 24)]


def test_no_held_out_prompt_is_trained_on(worlds):
    trained, tested = ({task.prompt for task in world.tasks.values()} for world in worlds)
    assert (len(tested), trained & tested) == (24, set())


def test_the_real_server_rewards_as_the_simulation_does_though_episodes_share_it(worlds):
    rewards = set()
    for task in worlds[1].tasks.values():
        solution, answer = task.spec.solution, task.spec.answer or "Done."
        plans = [
            (solution, answer),
            ([], "Done."),
            (solution[1:], answer),
            (solution, " or ".join(memory_tasks.HOBBIES)),
        ]
        pairs = [(RealRollout(task, 0, []), Rollout.start(worlds[1], task.id, 0, [], RolloutConfig())) for _ in plans]
        for pair, (calls, _) in zip(pairs, plans, strict=True):
            for call in calls:
                assert len({rollout.call(call.tool, call.arguments).text for rollout in pair}) == 1
        real, simulated = (
            [pair[side].finish(said) for pair, (_, said) in zip(pairs, plans, strict=True)] for side in (0, 1)
        )
        assert [(each.status, each.reward) for each in real] == [(each.status, each.reward) for each in simulated]
        assert [real[0].passed, real[1].passed, real[3].passed] == [True, False, not task.spec.answer]
        rewards |= {outcome.reward for outcome in real}
    assert rewards == {0, 0.5, 1}
