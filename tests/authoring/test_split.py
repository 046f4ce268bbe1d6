import pytest
from support import episode

from simlayer import InputError
from simlayer.authoring.split import hold_out
from simlayer.core.records import Episode


def runs(count, name="run", task=lambda _: None):
    rows = (episode(f"{name}-{n}", ("get", {name: n}, "x"), task=task(n)) for n in range(count))
    return list(map(Episode.from_json, rows))


def held(episodes, shared=False):
    return {each.id for each in hold_out(episodes, shared=shared)[1]}


def test_runs_of_one_task_stay_together():
    shown, hidden = hold_out(runs(24, task=lambda n: f"task {n % 8}"), shared=False)
    assert len(hidden) == 6
    assert not {each.task for each in shown} & {each.task for each in hidden}


@pytest.mark.parametrize("shared", [False, True])
def test_more_episodes_hold_out_none_that_was_shown(shared):
    earlier = {each.id for each in runs(18)}
    assert held(runs(40), shared) & earlier <= held(runs(18), shared)
    assert len(held(runs(40), shared)) == 10


def test_probes_are_shown():
    assert held(runs(8) + runs(8, "probe")) == held(runs(8))


def test_one_episode_is_too_few():
    with pytest.raises(InputError, match="at least two"):
        held(runs(1))


def test_on_a_shared_back_end_a_probe_is_shown_if_a_later_episode_can_be_held_out():
    episodes = [*runs(12), *runs(2, "probe"), *runs(2, "later")]
    assert held(episodes, shared=True) == {"later-0", "later-1"}
