"""Choosing between the rules over records and those of the search, by which do better on held-out episodes."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from simlayer.core.progress import silent
from simlayer.core.state import ABSENT
from simlayer.learn.candidates import Candidates
from simlayer.learn.cross_validation import Fold, Verdict, free_run
from simlayer.learn.measuring import tally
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
    from_tables: set[str] = set()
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
    if free := {tool for tool in contested | from_tables if _same_changes(final, tool)}:
        gain = Counter[str]()
        for fold, each, weight in runs:
            rival = each.tables.taking(each.searched, from_tables)
            for verdict in free_run(contents, _mixed(each.searched, each.tables, from_tables), fold, rival):
                gain[verdict.tool] += weight * (verdict.rival_right - verdict.right)
        from_tables ^= {tool for tool in free if gain[tool] > 0}
    verdicts = [
        verdict
        for fold, each in trials
        for verdict in free_run(contents, _mixed(each.searched, each.tables, from_tables), fold)
    ]
    return _mixed(searched, tables, from_tables), verdicts


def best_parts(contents: Contents, program: Program, rivals: Sequence[Program]) -> Program:
    """`program`, but with a rival's rules for each group of tools on which those do better.

    The search is greedy, so it may do better on a part of the episodes than on all. The folds' programs are the rivals.
    """

    def explained(candidate: Program) -> Counter[str]:
        return tally(candidate.world(contents), contents.recordings, silent).explained

    hits, steps = explained(program), sum(step.is_truth for episode in contents.recordings for step in episode.steps)
    for rival in rivals if hits.total() < steps else ():
        other, better = explained(rival), set[str]()
        unlike = {key for key in rival.keys(rival.rules) if rival.start_of(key) != program.start_of(key)}
        for group in groups(program, rival, keys=unlike | program.changed_keys() | rival.changed_keys()):
            better |= group if sum(other[tool] - hits[tool] for tool in group) > 0 else set()
        if better and (found := explained(mixed := _mixed(program, rival, better))).total() > hits.total():
            program, hits = mixed, found
    return program


def _same_changes(candidates: Candidates, tool: str) -> bool:
    first, second = ([r.change for r in each.rules.get(tool, ()) if r.change] for each in candidates[:2])
    return first == second


def _mixed(program: Program, other: Program, tools: set[str]) -> Program:
    """`program`, with the rules that `other` has for `tools`, and the state that only those need."""
    kept = program.keys(program.rules.keys() - tools)
    keys = {key for key in other.keys(tools) if key not in kept or program.start_of(key) is ABSENT}
    mixed = program.taking(other, tools, keys)
    unused = program.keys(tools) - kept - keys
    return replace(mixed, defaults={key: value for key, value in mixed.defaults.items() if key not in unused})
