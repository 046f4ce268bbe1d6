import asyncio
import difflib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from json_values import seeded, texts
from support import KEY_VALUE, episode

import simlayer
from simlayer import Episode, Step
from simlayer.core.placeholders import placeholder
from simlayer.core.records import Action
from simlayer.fidelity.score.baseline import StatelessMock
from simlayer.fidelity.score.report import Compared, calibration_error
from simlayer.fidelity.score.scoring import score
from simlayer.models.chat import Completion, UnusableAnswer, Usage
from simlayer.models.settings import ModelSettings
from simlayer.world.folder import read_folder

A = {"key": "a"}


def episodes(*rows):
    return [Episode.from_json(row) for row in rows]


def test_next_step_recovers_from_a_surprise_and_free_run_does_not(store):
    missing = "get", {"key": "b"}, "No key b", {"is_error": True}
    result = score(store, episodes(episode("e", ("get", A, "9"), ("get", A, "9"), missing)))
    assert (result.next_step.exact, result.free_run.exact, result.baseline.exact) == (2 / 3, 1 / 3, 0)
    (miss,) = result.next_step.misses
    assert (miss.episode, miss.step, miss.source, miss.diff) == ("e", 1, "rule", ["- 9", "+ 1"])


def test_each_episode_starts_from_its_own_state(store):
    rows = episode(1, ("get", A, "x"), state={"items": {"a": "x"}}), episode(2, ("get", A, "1"))
    result = score(store, episodes(*rows), modes=["free-run"])
    assert (result.free_run.exact, result.next_step) == (1, None)


def test_faulted_and_simulated_steps_are_not_truth_but_those_that_took_place_count_as_history(store):
    def faulted(value, applied):
        return "set", A | {"value": value}, "Error: timeout", {"fault": {"kind": "timeout", "applied": applied}}

    steps = faulted("2", True), faulted("3", False), ("get", A, "untrue", {"source": "guess"}), ("get", A, "2")
    result = score(store, episodes(episode("e", *steps)))
    assert (result.steps, result.skipped_steps, result.next_step.exact, result.free_run.exact) == (1, 3, 1, 1)


def test_what_nothing_can_answer_is_a_miss_that_no_confidence_covers(write_world):
    world = simlayer.load(write_world(KEY_VALUE), answer_with=["rule"])
    run = score(world, episodes(episode("e", ("list", {}, "{}"), ("scramble", {}, "")))).next_step
    assert {name: (t.steps, t.exact) for name, t in run.sources.items()} == {"rule": (1, 1), "unanswered": (1, 0)}
    assert (run.exact, run.tools["scramble"].exact, run.calibration_error) == (0.5, 0, 0)
    assert {(row.coverage, row.exact) for row in run.coverage} == {(0.5, 1)}
    assert "nothing can answer scramble" in run.misses[0].reason


def test_coverage_falls_and_accuracy_rises_with_the_threshold(store):
    rows = score(store, episodes(episode("e", ("get", A, "1"), ("scramble", {}, "Done")))).next_step.coverage
    assert [(row.coverage, row.exact) for row in (rows[0], rows[-1])] == [(1, 0.5), (0.5, 1)]


def test_calibration_error_is_the_weighted_gap_in_each_bin():
    answers = [("y", 0.75)] * 3 + [("n", 0.75)] + [("n", 1.0), ("y", 1.0)] + [("y", 0.1)] * 2
    step = {"episode": "e", "index": 0, "real": Step("t", {}, "y"), "source": "rule"}
    compared = [Compared(**step, text=text, confidence=sure, match=text == "y") for text, sure in answers]
    assert calibration_error(compared) == pytest.approx((0 + 2 * 0.5 + 2 * 0.9) / 8)


def test_only_episodes_that_the_world_has_not_seen_are_scored(write_world):
    steps = [("get", {"key": key}, '{"n": 1, "m": 2}') for key in "abc"]
    world = simlayer.load(write_world(KEY_VALUE, recordings=[episode("own", *steps)]))
    copies = [
        episode("renamed", *steps),
        episode("cut", *steps[1:]),
        episode("continued", *steps, ("list", {}, "{}")),
        episode("respelled", *((tool, arguments, '{"m":2,"n":1}') for tool, arguments, _ in steps)),
    ]
    result = score(world, episodes(*copies, episode("own", steps[0], ("get", A, "new"))), limit=1)
    assert (result.episodes, result.steps, result.recorded_episodes, result.held_out) == (1, 2, 4, True)
    assert not score(world, episodes(*copies)).held_out


class Scripted:
    """Forces what a real model cannot be made to do: fail, or hold its answers until several are wanted."""

    name, settings, context, max_tokens, count = "scripted", ModelSettings(), 100_000, 100, staticmethod(len)

    def __init__(self, together=1, error=None):
        self.barrier, self.error, self.usage = asyncio.Barrier(together), error, Usage()

    async def acomplete(self, request):
        if not request.messages:
            return Completion("")
        if self.error:
            raise self.error
        await asyncio.wait_for(self.barrier.wait(), 30)
        self.usage.requests += 1
        return Completion("<predicted_observation>1</predicted_observation>")


def with_model(write_world, model):
    return simlayer.World(read_folder(write_world(KEY_VALUE))[0], model=model, answer_with=["model"])


def test_with_a_model_episodes_run_together_and_usage_is_reported(write_world):
    rows = episodes(*(episode(n, ("get", {"key": str(n)}, str(n))) for n in range(4)))
    result = score(with_model(write_world, Scripted(together=4)), rows, modes=["next-step"])
    assert (result.next_step.sources["model"].exact, result.usage["requests"]) == (0.25, 4)


def test_a_model_with_no_usable_answer_is_a_miss(write_world):
    world = with_model(write_world, Scripted(error=UnusableAnswer("babble")))
    assert list(score(world, episodes(episode(1, ("get", A, "1")))).free_run.sources) == ["unanswered"]


def test_a_model_that_is_down_is_no_miss(write_world):
    world = with_model(write_world, Scripted(error=simlayer.ModelError("down")))
    with pytest.raises(simlayer.ModelError, match="down"):
        score(world, episodes(episode(1, ("get", A, "1")), episode(2, ("get", A, "1"))))


@seeded
@given(st.lists(texts, min_size=1, max_size=6, unique=True), texts)
def test_the_baseline_picks_the_call_that_difflib_finds_nearest(recorded, wanted):
    mock = StatelessMock(episodes(episode("e", *(("get", {"k": text}, text) for text in recorded))))

    def likeness(text):
        return text == wanted, difflib.SequenceMatcher(
            None, *(json.dumps({"k": t}) for t in (text, wanted))
        ).quick_ratio()

    assert mock.answer(Action("get", {"k": wanted})).text == max(recorded, key=likeness)


def test_the_baseline_gives_the_usual_real_reply():
    steps = [("get", A, "x"), *[("get", A, "y")] * 2, *[("get", A, "z", {"source": "guess"})] * 3]
    mock = StatelessMock(episodes(episode("e", *steps)))
    assert (mock.answer(Action("get", A)).text, mock.answer(Action("put", A)).text) == ("y", "")


def test_a_secret_in_an_unredacted_episode_matches_the_worlds_placeholder_for_it(write_world):
    secret = "ghp_" + "a1B2" * 9
    recorded = episode("own", ("scramble", {}, f"Token {placeholder(secret)}"))
    world = simlayer.load(write_world(KEY_VALUE, recordings=[recorded]))
    same, other = (episode("new", ("scramble", {}, f"Token {t}"), ("get", A, "1")) for t in (secret, secret[:-1] + "x"))
    matches = [score(world, episodes(row)).free_run.tools["scramble"].match for row in (same, other)]
    assert matches == [1, 0]
