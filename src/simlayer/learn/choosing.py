"""Choosing between the rules over records and those of the search, by which do better on held-out episodes."""

from collections import Counter
from collections.abc import Sequence

from simlayer.learn.candidates import Candidates
from simlayer.learn.cross_validation import Fold, Verdict, free_run
from simlayer.learn.program import Program, groups
from simlayer.world.folder import Contents

_HELD_OUT_WEIGHT = 4  # of a held-out reply, against one in an episode that the programs were learned from


def choose(
    contents: Contents, final: Candidates, trials: Sequence[tuple[Fold, Candidates]]
) -> tuple[Program, list[Verdict]]:
    """The best mix of the final candidates, and how the same mix of each fold's did on its held-out episodes."""
    tables, searched = final.tables, final.searched
    runs = [(fold, each, _HELD_OUT_WEIGHT) for fold, each in trials]
    runs.append((Fold(contents.recordings, contents.recordings), final, 1))
    contested = {tool for tool, rules in tables.rules.items() if rules != searched.rules.get(tool)}
    unlike = {key for key in tables.keys(contested) if tables.start_of(key) != searched.start_of(key)}
    from_tables = tables.rules.keys() - contested  # in the folds too, whatever their searches did
    agreed = set(from_tables)
    if unlike or not all(_same_changes(final, tool) for tool in contested):
        # Tools that share a part of the state must take their rules from the same candidate.
        lead = Counter[str]()
        for fold, each, weight in runs:
            for worth, program in ((weight, each.tables), (-weight, each.searched)):
                for verdict in free_run(contents, program, fold):
                    lead[verdict.tool] += worth * verdict.right
        for group in groups(tables, searched, keys=unlike | tables.changed_keys() | searched.changed_keys()):
            is_unopposed = not any(map(searched.rules.get, group))
            if group & contested and sum(lead[tool] for tool in group) + is_unopposed > 0:
                from_tables |= group
    # A tool whose candidates make the same changes can take its replies from either.
    if free := {tool for tool in (contested | from_tables) - agreed if _same_changes(final, tool)}:
        gain = Counter[str]()
        for fold, each, weight in runs:
            rival = each.tables.taking(each.searched, from_tables)
            for verdict in free_run(contents, each.searched.mixed(each.tables, from_tables), fold, rival):
                gain[verdict.tool] += weight * (verdict.rival_right - verdict.right)
        is_shared = contents.spec.backend == "shared"  # there a tie goes to the rules that can take in new records
        from_tables ^= {
            tool
            for tool in free
            if gain[tool] > 0 or (is_shared and not gain[tool] and tool in contested - from_tables)
        }
    verdicts = [
        verdict
        for fold, each in trials
        for verdict in free_run(contents, each.searched.mixed(each.tables, from_tables), fold)
    ]
    return searched.mixed(tables, from_tables), verdicts


def _same_changes(candidates: Candidates, tool: str) -> bool:
    first, second = ([r.change for r in each.rules.get(tool, ()) if r.change] for each in candidates[:2])
    return first == second
