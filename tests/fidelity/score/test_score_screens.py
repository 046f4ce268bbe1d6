from simlayer.core.records import Episode, Step
from simlayer.fidelity.score.report import Compared
from simlayer.fidelity.score.screens import step_scores

BEFORE = "app 'x'\n\t[1] button 'Go'\n\t[2] label 'Idle'"
AFTER = BEFORE.replace("Idle", "Busy")


def scored(real, predicted, recordings=(), source="rule"):
    step = Step("click", {"bid": "1"}, real)
    episode = Episode(id="e", domain="os", initial_observation=BEFORE, steps=[step])
    compared = Compared(episode="e", index=0, real=step, text=predicted, source=source)
    return step_scores(recordings, [episode], [compared])[0]


def test_only_changed_lines_count_and_ids_do_not():
    assert scored(AFTER, AFTER.replace("[", "[7")).f1 == 1
    assert scored(AFTER, BEFORE.replace("Idle", "Done")).f1 == 0.5
    assert scored(AFTER, BEFORE).f1 == scored(AFTER, BEFORE).nothing_changes == 0
    assert scored(AFTER, AFTER, source="unanswered").f1 == 0


def test_a_step_that_changes_nothing_must_be_predicted_so():
    assert (scored(BEFORE, BEFORE).f1, scored(BEFORE, AFTER).f1, scored(BEFORE, AFTER).changed) == (1, 0, False)
    assert scored("Error: busy", BEFORE).f1 == 0


def test_a_pair_recorded_under_other_ids_is_seen_and_the_baseline_finds_it():
    step = Step("click", {"bid": "51"}, AFTER.replace("[", "[5"))
    recording = Episode(id="r", domain="os", initial_observation=BEFORE.replace("[", "[5"), steps=[step])
    known, unknown = scored(AFTER, BEFORE, [recording]), scored(AFTER, BEFORE)
    assert (known.seen, known.nearest_change, unknown.seen, unknown.nearest_change) == (True, 1, False, 0)
