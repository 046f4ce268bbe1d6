"""Two programs for the same episodes: the rules over records, and what the search makes of them."""

from typing import NamedTuple

from simlayer.core.gc_tuning import reduced_gc
from simlayer.core.progress import Progress, silent
from simlayer.learn.measuring import tally
from simlayer.learn.parts import Part
from simlayer.learn.program import Program, groups
from simlayer.learn.records import learn_records
from simlayer.learn.search.entry import failure, search
from simlayer.runtime.world import World
from simlayer.world.folder import Contents

_SETTLED = 0.9  # the share of its replies from which a group's tables are built on, and not searched for again


class Candidates(NamedTuple):
    """What was learned from one set of episodes."""

    tables: Program  # the rules over records
    searched: Program  # what the search made of them, and of the tools that they leave out
    work: float  # that the search did
    problems: list[str]  # to tell the user


@reduced_gc()
def learn_candidates(part: Part, progress: Progress) -> Candidates:
    """A stage that fails costs only its own rules, and is reported among the problems."""
    contents, prefix = part
    tables, problems = Program(state=contents.state), []
    progress("learning records", 0, 1)
    try:
        found = learn_records(World(contents), contents.recordings, prefix)
        tables = _without_idle_changes(contents, Program(found.rules, found.defaults, contents.state | found.state))
        tables.world(contents)  # its rules must load
    except Exception:
        tables, problems = Program(state=contents.state), [failure("finding the tables behind the replies")]
    searched = search(contents, *_settled(contents, tables), prefix, progress)
    return Candidates(tables, searched.program, searched.work, problems + searched.problems)


def _without_idle_changes(contents: Contents, tables: Program) -> Program:
    """Less the rules by which a presumed read changes the state, unless other tools' replies bear the changes out."""
    writers = World(contents).dependencies.writers
    suspects = {tool for tool, rules in tables.rules.items() if tool not in writers and any(r.change for r in rules)}
    if not suspects:
        return tables
    without = tables.taking(Program(), suspects)
    hits = [tally(each.world(contents), contents.recordings, silent).explained for each in (tables, without)]
    return tables if sum(hits[0][tool] - hits[1][tool] for tool in hits[0].keys() - suspects) > 1 else without


def _settled(contents: Contents, tables: Program) -> tuple[Program, set[str]]:
    """The part of `tables` that the search builds on, and the tools that are left for it."""
    world = tables.world(contents)
    steps = {tool: len(own) for tool, own in world.recordings.by_tool.items()}
    steps = {entry.id: steps[tool] for tool in steps if (entry := world.toolbox.find(tool))}
    explained = tally(world, contents.recordings, silent).explained if tables.rules else dict.fromkeys(steps, 0)
    doubtful: set[str] = set()
    is_shared = contents.spec.backend == "shared"  # the search cannot piece that together, so there the tables stand
    changed = tables.changed_keys()
    given = {key for state in (contents.state, *(e.state or {} for e in contents.recordings)) for key in state}
    for group in groups(tables, keys=changed | tables.keys(tables.rules) - given) if not is_shared else ():
        # A table that only replies have filled may be the memory of a formula.
        is_memory = not (keys := tables.keys(group)) & changed and not keys <= given
        if is_memory or sum(explained[tool] for tool in group) < _SETTLED * sum(steps.get(tool, 0) for tool in group):
            doubtful |= group
    unused = tables.keys(doubtful) - tables.keys(tables.rules.keys() - doubtful)
    base = tables.taking(Program(state=contents.state), doubtful, unused)
    left = doubtful | {tool for tool in steps if explained[tool] < steps[tool]}
    # A write may be answered well and still have effects that no table holds.
    idle = {
        tool for tool in world.dependencies.writers & steps.keys() if not any(map(world.explains, world.rules_of(tool)))
    }
    return base, left | idle if left else left
