"""Measuring on sources that training never saw, and comparing one stage with another."""

import json
import logging
from importlib.util import find_spec

import pytest
from models.scripted import observes, says
from msgspec.structs import replace
from support import episode, missing, write_lines
from train.store import episodes_of

import simlayer
from simlayer.core.progress import silent
from simlayer.core.statistics import clustered_mean
from simlayer.models import open_model
from simlayer.train import recipe
from simlayer.train.config import Config, Data, Evaluation
from simlayer.train.data.build import build_data
from simlayer.train.data.rows import Example, read_rows
from simlayer.train.evaluation import evaluate


@pytest.fixture(scope="module")
def data(written, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unseen")
    calls = [[("ping", {"host": f"{name}{n}"}, "pong") for name in "ab"] for n in range(30)]
    other = write_lines(folder / "other.jsonl", [episode(n, *each, task=f"ping {n}") for n, each in enumerate(calls)])
    build_data([written], folder / "rows", Config(data=Data(unseen=[str(other)], per_source=5)))
    return folder / "rows"


def test_an_unseen_source_is_in_no_training_row_and_under_no_limit(data):
    assert not any("pong" in (data / f"{pool}.jsonl").read_text() for pool in ("cpt", "sft", "rl"))
    rows = read_rows(data, "test", Example)
    assert [(row.source, row.unseen) for row in rows] == [("store", False)] * 5 + [("other", True)] * 24
    for row in rows[5:]:
        assert row.novel and json.dumps(row.prompt).count(f"{'ab'[row.step]}{row.episode}\\") <= 2
        assert "Observation: pong" in row.prompt[-1]["content"]


def test_a_copy_of_a_training_source_cannot_be_unseen(tmp_path):
    one, copy = (write_lines(tmp_path / name, episodes_of(8)) for name in ("one.jsonl", "copy.jsonl"))
    with pytest.raises(simlayer.InputError, match=r"copy\.jsonl is to be unseen"):
        build_data([one], tmp_path / "rows", Config(data=Data(unseen=[str(copy)])))


def test_a_training_source_itself_cannot_be_unseen(written, tmp_path):
    with pytest.raises(simlayer.InputError, match="store is to be unseen"):
        build_data([written.parent], tmp_path / "rows", Config(data=Data(unseen=[str(written)])))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "message"), [("store", "no unseen rows of"), ("other.jsonl", "context of")])
def test_a_folder_of_data_must_have_been_made_with_the_unseen_source(data, tmp_path, name, message):
    """The wrong context stops a run that gets past this check."""
    if not find_spec("trl"):
        missing("the `train` extra is not installed")
    config = Config(data=Data(unseen=[str(data.parent / name)], context=1000))
    with pytest.raises(simlayer.InputError, match=message):
        recipe.train(recipe.Job(sources=[data], model="scratch", output=tmp_path / "out", config=config))


def test_each_stage_is_compared_with_the_one_before_and_a_worse_one_is_named(data, server, caplog):
    rows, reports = read_rows(data, "test", Example), {}
    for stage, text in {"start": "no", "cpt": "pong", "sft": "pong", "rl": "no"}.items():
        server.will(lambda request, text=text: says(observes(text)))
        reports[stage] = evaluate(open_model(stage, server.url), rows, Evaluation(rows=2, unseen_rows=50), silent)
    figures = reports["cpt"].with_state
    assert (figures.domains["mcp"].rows, figures.unseen_sources["other"].match, figures.all.rows) == (2, 1, 26)
    reports["sft"].answers[2:] = [replace(said, match=said.step == 0) for said in reports["sft"].answers[2:]]
    with caplog.at_level(logging.WARNING):
        compared = recipe.compared(reports)
    assert [compared[stage].gains["unseen"].match[0] for stage in ("cpt", "sft", "rl")] == [1, -0.5, -0.5]
    assert not compared["start"].gains and compared["rl"].gains["seen"].match == (0, None)
    assert [message.split()[0] for message in caplog.messages] == ["sft", "rl"]


def test_rows_of_one_episode_count_as_one_in_the_interval():
    alone = [[number % 2] for number in range(20)]
    assert clustered_mean(alone) == pytest.approx((0.5, 0.2248), abs=1e-4)
    assert clustered_mean([values * 9 for values in alone]) == pytest.approx(clustered_mean(alone))
