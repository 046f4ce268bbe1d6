import pytest

from simlayer.core.records import Action, Step
from simlayer.faults.wording import ErrorTemplates


@pytest.mark.parametrize("recorded", ["Event not found.", '{"message": "Event not found."}', "Error: no event"])
def test_an_error_in_a_recorded_errors_frame_still_reads_as_one(recorded):
    templates = ErrorTemplates([Step("get", {}, recorded)])
    assert templates.word("disk_full", Action("get", {}), "the volume has filled up", 0).failed
