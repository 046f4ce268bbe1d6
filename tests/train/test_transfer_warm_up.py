"""The tasks and measures of the warm-up experiment in `benchmarks/transfer`."""

from random import Random

import pytest
from transfer import copying_base, graph_tasks
from transfer.graph_tasks import GROUPS, GraphRollout
from transfer.memory_server import RealServer, learned_world

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    return learned_world(tmp_path_factory.mktemp("memory") / "world")


@pytest.fixture(scope="module")
def tasks():
    """One of each kind, and of each way to solve it."""
    drawn, _ = graph_tasks.draw_apart(Random(0), 200, 0)
    return list({(task.kind, *(tool for tool, _ in task.calls)): task for task in drawn}.values())


def passes(task, calls, answer):
    rollout = GraphRollout(task, RealServer)
    for call in calls:
        rollout.call(*call)
    return rollout.finish(answer).passed


def test_the_training_data_is_what_the_real_server_would_give(world, tasks):
    for task in tasks:
        assert graph_tasks.solved(task, world.start) == graph_tasks.solved(task, RealServer)
    for seed, draw_calls in enumerate([graph_tasks.any_calls, graph_tasks.echoed_calls] * 3):
        real, simulated = (
            graph_tasks.draw_recording(Random(seed), start, "", draw_calls) for start in (RealServer, world.start)
        )
        assert [step.observation for step in real.steps] == [step.observation for step in simulated.steps]


def test_no_held_out_graph_is_trained_on():
    tested, trained = ({str(task.before) for task in part} for part in graph_tasks.draw_apart(Random(0), 1500, 1500))
    assert not tested & trained


def test_a_task_fails_without_its_last_write_or_its_answer(tasks):
    assert {task.kind for task in tasks} == {kind for kinds in GROUPS.values() for kind in kinds}
    for task in tasks:
        assert not passes(task, task.calls[:-1], "Done.")
        assert not passes(task, task.calls, None)


def test_where_the_person_is_known_creating_them_is_the_wrong_call(tasks):
    for kind in GROUPS["Foresee"]:
        (known,) = (t for t in tasks if t.kind == kind and len(t.before["entities"]) == len(t.after["entities"]))
        assert not passes(known, [("create_entities", {"entities": known.after["entities"]})], "Done.")


def test_the_vocabulary_keeps_all_of_a_new_solution_but_its_indentation(world, tasks):
    _, others = graph_tasks.draw_apart(Random(1), 0, 200)
    tokenizer = copying_base.make_tokenizer([graph_tasks.solved(t, world.start) for t in others], graph_tasks.WORDS)
    for chat in (graph_tasks.solved(task, world.start) for task in tasks):
        text = tokenizer.apply_chat_template(chat, tokenize=False)
        assert tokenizer.decode(tokenizer.encode(text)).split() == text.split()
