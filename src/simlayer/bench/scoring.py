"""The figures of a file of predictions, judged or not."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Final

from msgspec import Struct

from simlayer.bench.averages import Estimate, estimate
from simlayer.bench.judging import OFFICIAL_SYSTEM, OWN
from simlayer.bench.measures import MEASURES, measure_row
from simlayer.bench.rows import BenchRow
from simlayer.bench.rubric import DIMENSIONS
from simlayer.bench.running import INFER, JUDGE
from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json
from simlayer.core.phrasing import counted
from simlayer.core.progress import Progress, silent
from simlayer.core.state import get_in

TOTAL: Final = "total_score"
WITH_FAILED: Final = "total_score_failed_as_zero"
OFFICIAL_ROWS: Final = 2170

Scores = dict[str, Estimate]  # a measure that applies to no row is left out


class Counts(Struct, kw_only=True):
    rows: int
    episodes: int
    failed: int  # with no prediction or, in a judged file, no scores
    unpredicted: int


class DomainScore(Counts, kw_only=True):
    scores: Scores


class BenchReport(Counts, kw_only=True):
    """What `bench score` prints."""

    judged: bool
    comparable: bool  # whether a judge scored it with the official prompts
    over_rows: Scores  # as the official script averages
    over_domains: Scores  # as the paper does
    domains: dict[str, DomainScore]
    sources: dict[str, int]  # of a world's answers
    notes: list[str]


def score(rows: Sequence[BenchRow], progress: Progress = silent) -> BenchReport:
    """Average the measures, and any judge's scores, over the rows and by domain."""
    judged = any("failed" in row.data for row in rows)
    values: dict[str, dict[str, dict[str, list[float]]]] = {n: {} for n in (TOTAL, WITH_FAILED, *DIMENSIONS, *MEASURES)}
    for done, row in enumerate(rows, 1):
        for name, value in (measure_row(row) | (_judgement(row) if judged else {})).items():
            values[name].setdefault(row.domain, {}).setdefault(row.episode, []).append(value)
        progress("scoring", done, len(rows))
    found = {name: {d: list(e.values()) for d, e in domains.items()} for name, domains in values.items() if domains}
    domains = {
        domain: DomainScore(
            **_counts([row for row in rows if row.domain == domain], judged),
            scores={name: estimate([groups[domain]]) for name, groups in found.items() if domain in groups},
        )
        for domain in sorted({row.domain for row in rows})
    }
    prompts = [get_in(row.data, [JUDGE.stamp, "prompts"]) for row in rows]
    notes = list(_notes(rows, prompts, judged))
    if TOTAL in found and (unscored := [domain for domain in domains if domain not in found[TOTAL]]):
        notes.append(f"Every row of {', '.join(unscored)} failed, so the judge's averages leave that out.")
    return BenchReport(
        **_counts(rows, judged),
        judged=judged,
        comparable=judged and OWN not in prompts,
        over_rows={name: estimate([[e for group in by.values() for e in group]]) for name, by in found.items()},
        over_domains={name: estimate(list(by.values())) for name, by in found.items()},
        domains=domains,
        sources=dict(Counter(source for row in rows if isinstance(source := row.data.get("source"), str))),
        notes=notes,
    )


def _judgement(row: BenchRow) -> dict[str, float]:
    if row.data.get("failed", 1) != 0:
        return {WITH_FAILED: 0.0}
    shares = {}
    for name in (TOTAL, *DIMENSIONS):
        if not isinstance(given := row.data.get(name), int | float) or not (1 <= given <= 5 or given <= 0):
            raise InputError(f"{row.where}: `{name}` is {given!r}; in a row that has not failed it is from 1 to 5")
        if given:  # the official script writes 0 for a score that the judge left out
            shares[name] = (given - 1) / 4
    return shares | {WITH_FAILED: shares.get(TOTAL, 0.0)}


def _counts(rows: Sequence[BenchRow], judged: bool) -> dict[str, int]:
    unpredicted = sum(not row.data.get("gen") for row in rows)
    return {
        "rows": len(rows),
        "episodes": len({(row.domain, row.episode) for row in rows}),
        "failed": sum(TOTAL not in _judgement(row) for row in rows) if judged else unpredicted,
        "unpredicted": unpredicted,
    }


def _notes(rows: Sequence[BenchRow], prompts: Sequence[Json], judged: bool) -> Iterator[str]:
    for stage in (INFER, JUDGE):
        if isinstance(planned := get_in(rows[0].data, [stage.stamp, "rows"]), int) and planned > len(rows):
            yield f"This is only {len(rows):,} of {counted(planned, 'row')}: {stage.doing} was not finished."
            break
    if not judged:
        yield "No judge has scored these rows; `simlayer bench judge` adds the paper's five scores."
    elif OWN in prompts:
        yield "Not comparable with the paper: judged with simlayer's prompts. Give the official ones: --judge-prompts."
    else:
        if OFFICIAL_SYSTEM in prompts:
            yield "The judge had the official system prompts, and simlayer's wording of the user turn."
        if len(rows) != OFFICIAL_ROWS:
            yield f"The paper's figures are over the {OFFICIAL_ROWS:,} official rows, and this file has {len(rows):,}."
