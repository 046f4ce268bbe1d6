"""What can be said of a prediction without a judge. `docs/reference/measures.md` defines each measure."""

import re
from typing import Final

from simlayer.bench.rows import BenchRow
from simlayer.core.error_replies import reads_as_error
from simlayer.core.jsontext import same_reply
from simlayer.fidelity.similarity import similarity
from simlayer.formats.bench_turns import read_turn

MEASURES: Final = ("exact", "similarity", "controllability", "error_handling", "false_errors", "long_range")

_CLOSE = 0.9
_EDGE = 3  # lines at each end of a reply; further in, an error is more likely the text of a file or page
_KINDS = {
    name: re.compile(pattern, re.I)
    for name, pattern in {
        "timeout": r"time[d ]*out|deadline|\b504\b",
        "rate limit": r"rate.?limit|too many requests|\b429\b",
        "permission": r"permission|denied|forbidden|unauthori[sz]ed|credential|expired|read-only|\b40[13]\b",
        "no space": r"no space|disk.* full|quota",
        "missing": r"not.?found|no such|not exist|\b404\b",
        "conflict": r"already|exists|not empty|conflict",
        "invalid": r"invalid|required|syntax|validation",
    }.items()
}
_FIELD_NAME = re.compile(r'"[^"\n]*"\s*:')
_ESCAPE = re.compile(r"\\[nrt]")
_TERM = re.compile(r"\w[\w.@/-]{2,}\w")


def measure_row(row: BenchRow) -> dict[str, float]:
    """Each measure that applies to the row, from 0 to 1. A row with no prediction misses them all."""
    truth, prediction = row.truth, row.prediction
    said, answered = prediction or "", prediction is not None
    near = similarity(said, truth) if answered else 0.0
    values = {"exact": float(answered and same_reply(said, truth)), "similarity": near}
    real_kind, kind = error_kind(truth), error_kind(said)
    agrees = kind == real_kind and (real_kind is not None or near >= _CLOSE)
    if read_turn(row.prompts[-1]).instruction:
        values["controllability"] = float(agrees)
    elif real_kind is not None or (row.marks and row.marks[-1].is_error):
        values["error_handling"] = float(agrees)
    elif answered:
        values["false_errors"] = float(kind is not None)
    if distant := _distant_terms(row):
        values["long_range"] = float(distant <= _terms(said))
    return values


def error_kind(text: str) -> str | None:
    """The kind of error that `text` reports, such as `timeout`; `None` if it reports none."""
    lines = text.strip().split("\n")
    edges = lines if len(lines) <= 2 * _EDGE else lines[:_EDGE] + lines[-_EDGE:]
    said = edges if reads_as_error(text) else list(filter(reads_as_error, edges))
    if not said:
        return None
    words = "\n".join(line[:500] for line in said)
    return next((name for name, pattern in _KINDS.items() if pattern.search(words)), "other")


def _distant_terms(row: BenchRow) -> set[str]:
    """The terms of the real reply that were last seen two or more turns ago."""
    if len(row.prompts) < 3:
        return set()
    wanted = _terms(row.truth) - _terms("\n".join([*row.prompts[-2:], row.responses[-2]]))
    return wanted and wanted & _terms("\n".join([*row.prompts[:-2], *row.responses[:-2]]))


def _terms(text: str) -> set[str]:
    return set(_TERM.findall(_ESCAPE.sub(" ", _FIELD_NAME.sub(" ", text))))
