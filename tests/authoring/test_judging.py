import json
from collections import Counter

from notebook import notebook_world, recordings
from support import episode

from simlayer.authoring.author import Draft
from simlayer.authoring.judging import HeldOut, Version
from simlayer.fidelity.check import check_world


def version(folder, *edits, **options):
    return Version(Draft("code", {}), check_world(notebook_world(folder, *edits, **options), allow_code=True))


def test_a_miss_that_follows_from_data_never_shown_is_no_loss_and_a_loss_is_named(tmp_path):
    old = {"id": "note-7731", "title": "From last year", "colour": "yellow"}
    steps = ("get_note", {"id": old["id"]}, json.dumps(old)), ("remove_note", {"id": old["id"]}, "Removed")
    best, unseen = version(tmp_path), version(tmp_path, episodes=[*recordings(), episode("old", *steps)])
    assert [miss.kind for miss in unseen.report.misses] == ["never-shown", "follows"]
    assert not unseen.objection(best)
    assert "mend the misses at e0:5, e1:5" in version(tmp_path, ('"Removed"', '"Gone"')).objection(best)


def test_the_interval_is_wider_where_misses_cluster():
    def interval(is_right):
        matched = {e: {n: is_right(e, n) for n in range(10)} for e in range(10)}
        return HeldOut(Counter(), Counter(), Counter(), Counter(), set(), matched).interval()

    assert interval(lambda _, step: step > 0) == (0.9, 0.9)
    assert interval(lambda number, _: number > 0) == (0.7, 1)
