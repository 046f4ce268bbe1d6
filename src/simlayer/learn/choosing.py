"""Choosing between the rules over records and those of the search, by which do better on held-out episodes."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from simlayer.learn.candidates import Candidates
from simlayer.learn.cross_validation import Fold, Verdict, free_run
from simlayer.learn.program import Program, groups
from simlayer.world.folder import Contents

_HELD_OUT_WEIGHT = 4  # of a held-out reply, against one in an episode that the programs were learned from


class _Run(NamedTuple):
    fold: Fold
    candidates: Candidates
    weight: int


def choose(
    contents: Contents, final: Candidates, trials: Sequence[tuple[Fold, Candidates]]
) -> tuple[Program, list[Verdict]]:
    """The best mix of the final candidates, and how the same mix of each fold's did on its held-out episodes."""
    runs = [_Run(fold, each, _HELD_OUT_WEIGHT) for fold, each in trials]
    runs.append(_Run(Fold(contents.recordings, contents.recordings), final, 1))
    contested = {tool for tool, rules in final.tables.rules.items() if rules != final.searched.rules.get(tool)}
    chosen = _winning_groups(contents, runs, contested)
    from_tables = chosen | final.tables.rules.keys() - contested  # in the folds too, whatever their searches did
    # A tool whose candidates make the same changes can take its replies from either.
    free = {tool for tool in contested | chosen - final.tables.rules.keys() if _same_changes(final, tool)}
    gains = _gains_from_rivals(contents, runs, from_tables, free) if free else Counter()
    # On a shared back end, a tie goes to the rules that can take in new records.
    ties = contested - from_tables if contents.spec.backend == "shared" else set()
    from_tables ^= {tool for tool in free if gains[tool] + (tool in ties) > 0}
    programs = [run.candidates.searched.mixed(run.candidates.tables, from_tables) for run in runs]
    held_out = zip(runs[:-1], programs, strict=False)
    return programs[-1], [verdict for run, program in held_out for verdict in free_run(contents, program, run.fold)]


def _winning_groups(contents: Contents, runs: Sequence[_Run], contested: set[str]) -> set[str]:
    """The tools for which the tables do better. Those that share a part of the state go together."""
    final = runs[-1].candidates
    tables, searched = final.tables, final.searched
    unlike = {key for key in tables.keys(contested) if tables.start_of(key) != searched.start_of(key)}
    if not unlike and all(_same_changes(final, tool) for tool in contested):
        return set()
    lead, winners = Counter[str](), set[str]()
    for fold, candidates, weight in runs:
        for worth, program in ((weight, candidates.tables), (-weight, candidates.searched)):
            for verdict in free_run(contents, program, fold):
                lead[verdict.tool] += worth * verdict.right
    for group in groups(tables, searched, keys=unlike | tables.changed_keys() | searched.changed_keys()):
        is_unopposed = not any(map(searched.rules.get, group))
        if group & contested and sum(lead[tool] for tool in group) + is_unopposed > 0:
            winners |= group
    return winners


def _gains_from_rivals(
    contents: Contents, runs: Sequence[_Run], from_tables: set[str], tools: set[str]
) -> Counter[str]:
    """For each of `tools`, how many more of its replies the candidate that was not chosen would get right."""
    gains = Counter[str]()
    for fold, (tables, searched, *_), weight in runs:
        rival = Program().taking(tables.taking(searched, from_tables), tools)
        for verdict in free_run(contents, searched.mixed(tables, from_tables), fold, rival):
            gains[verdict.tool] += weight * (verdict.rival_right - verdict.right)
    return gains


def _same_changes(candidates: Candidates, tool: str) -> bool:
    first, second = ([r.change for r in each.rules.get(tool, ()) if r.change] for each in candidates[:2])
    return first == second
