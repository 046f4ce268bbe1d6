from random import Random

import pytest
from bench_rows import bench, printed, row
from models.scripted import observes
from support import write_lines

from simlayer.bench.averages import estimate
from simlayer.bench.measures import error_kind, measure_row
from simlayer.bench.rows import BenchRow
from simlayer.bench.rubric import DIMENSIONS
from simlayer.core.errors import InputError


def judged(task, score):
    return row("a", task=task, gen="x", failed=0.0, total_score=score, **dict.fromkeys(DIMENSIONS, score))


def measures(given, said):
    return measure_row(BenchRow.of(given | {"gen": "" if said is None else observes(said)}, "here"))


def test_both_averages_are_given_with_failed_rows_dropped_and_as_zero(tmp_path):
    rows = [judged("mcp", 5)] * 3 + [judged("web", 3), row("a", task="web", gen="", failed=1.0)]
    report = bench("score", "--predictions", write_lines(tmp_path / "judged.jsonl", rows))
    means = [
        report[average][name]["mean"]
        for average in ("over_rows", "over_domains")
        for name in ("total_score", "total_score_failed_as_zero")
    ]
    assert means == [87.5, 70, 75, 62.5]
    assert (report["failed"], report["domains"]["web"]["failed"], report["episodes"]) == (1, 1, 2)
    assert "87.50 [" in printed("score", "--predictions", tmp_path / "judged.jsonl")


def test_unjudged_predictions_are_scored_and_a_failed_one_is_a_miss(tmp_path):
    rows = [row("a", '{"a": 1, "b": 2}', gen=observes('{"b":2,"a":1}')), row("b", "", gen=observes("")), row("c", "")]
    report = bench("score", "--predictions", write_lines(tmp_path / "p.jsonl", [*rows, row("d", gen="other")]))
    assert (report["judged"], report["failed"], report["over_rows"]["exact"]["mean"]) == (False, 1, 50)
    assert "total_score" not in report["over_rows"]


@pytest.mark.parametrize(
    ("given", "message"), [(row("a"), "no row has a prediction"), (judged("mcp", 80), ":1: `total_score` is 80")]
)
def test_a_file_that_cannot_be_scored_is_refused(tmp_path, given, message):
    with pytest.raises(InputError, match=message):
        bench("score", "--predictions", write_lines(tmp_path / "p.jsonl", [given]))


def test_more_rows_that_only_repeat_their_episode_do_not_narrow_an_interval():
    once, repeated = (estimate([[[n % 2] * rows for n in range(20)]]) for rows in (1, 50))
    assert (once.low, once.high) == (repeated.low, repeated.high)
    assert estimate([[[1.0]] * 5]).low < 60


@pytest.mark.parametrize("sizes", [(30,), (8, 20, 40)])
def test_intervals_hold_the_true_mean_about_95_times_in_100(sizes):
    random = Random(0)

    def episode():
        chance = random.betavariate(0.7, 0.3)
        return [float(random.random() < chance) for _ in range(random.randint(1, 8))]

    found = [estimate([[episode() for _ in range(size)] for size in sizes]) for _ in range(400)]
    assert 0.92 <= sum(each.low <= 70 <= each.high for each in found) / 400 <= 0.98


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("cat: a: No such file or directory", "missing"),
        ('{"error": "429 Too Many Requests"}', "rate limit"),
        ("Traceback (most recent call last):\n" + "  line\n" * 9 + "KeyError: 'a'", "other"),
        ("Request timed out after 30 seconds", "timeout"),
        ('{"error": null, "timeout": 3}', None),
        ("a\nb\nc\nValueError: in a log\nd\ne\nf", None),
    ],
)
def test_errors_are_told_by_their_text(text, kind):
    assert error_kind(text) == kind


def test_error_handling_wants_an_error_of_the_same_kind():
    given = row("a", "Error: a was not found")
    said = ("Error: no such key", "Error: permission denied", "a was found", None)
    assert [measures(given, text)["error_handling"] for text in said] == [1, 0, 0, 0]
    marked = row("a", "No key a", x_turns=[{"is_error": True}])
    assert [measures(marked, text)["error_handling"] for text in ("No key a", "1")] == [1, 0]
    assert [measures(row("a", "OK"), text)["false_errors"] for text in ("Error: no", "Done")] == [1, 0]


def test_long_range_wants_what_was_last_seen_two_turns_ago():
    before = [("set owner Marlowe", "OK"), ("list", "apple")]
    given = row("get", '{"owner": "Marlowe", "fruit": "apple", "made": "today"}', before=before)
    assert [measures(given, text)["long_range"] for text in ("Marlowe", '{"owner": "Spade"}')] == [1, 0]
    assert "long_range" not in measures(row("get", "Marlowe", before=before[::-1]), "Marlowe")
