"""`check`: whether a world reproduces its own recordings, and what to mend where it does not."""

from simlayer.fidelity.check.checking import check_step, check_world, save_evidence
from simlayer.fidelity.check.reading import examples_text, steps_text
from simlayer.fidelity.check.report import CheckReport
from simlayer.fidelity.check.text import detail_text, probe_text, report_text

__all__ = [
    "CheckReport",
    "check_step",
    "check_world",
    "detail_text",
    "examples_text",
    "probe_text",
    "report_text",
    "save_evidence",
    "steps_text",
]
