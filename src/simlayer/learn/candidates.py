"""Two programs for the same episodes: the rules over records, and what the search makes of them."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from simlayer.core.gc_tuning import reduced_gc
from simlayer.core.progress import Progress, silent
from simlayer.learn.measuring import tally
from simlayer.learn.parts import Part
from simlayer.learn.program import Program, groups
from simlayer.learn.records import learn_records
from simlayer.learn.search.costs import MOST
from simlayer.learn.search.entry import search
from simlayer.learn.search.induction import failure
from simlayer.learn.sources import all_of
from simlayer.rules.spec import RuleSpec
from simlayer.runtime.world import World
from simlayer.world.folder import Contents

CHEAP_WORK = 8_000_000  # a search that does no more than this may be repeated

_NEARLY_EXACT = 0.98
_FEW_STEPS = 300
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
    tables, problems, sure_if = Program(state=contents.state), [], dict[str, str]()
    progress("learning records", 0, 1)
    try:
        tables, sure_if = _tables(contents, prefix)
        tables.world(contents)  # its rules must load
    except Exception:
        tables, problems = Program(state=contents.state), [failure("finding the tables behind the replies")]
    base, left, guarded = _settled(contents, tables)
    program, work, more = search(contents, base, left, guarded, prefix, progress)
    # The search takes a table for complete, and a record for the caller's own.
    for tool in (tool for tool in sure_if if base.rules.get(tool)):
        for rule in (rule for rule in program.rules[tool] if rule not in base.rules[tool]):
            rule.sure_if = all_of([rule.sure_if, sure_if[tool]])
    if base.changed_keys() and left and work < CHEAP_WORK and contents.spec.backend != "shared":
        # Tables that explain most replies may still be the wrong ones for the rest.
        hits, steps = _explained(contents, program), _steps(contents)
        if _falls_short(hits, steps):
            misses = {tool: steps[tool] - hits[tool] for tool in steps}
            alone = search(contents, Program(state=contents.state), misses, (), prefix, progress)
            program, work = best_parts(contents, program, [alone.program]), work + alone.work
    return Candidates(tables, program, work, problems + more)


def best_parts(contents: Contents, program: Program, rivals: Sequence[Program]) -> Program:
    """`program`, but with a rival's rules for each group of tools on which those explain more replies."""
    hits = _explained(contents, program)
    for rival in rivals if _falls_short(hits, _steps(contents)) else ():
        other, better = _explained(contents, rival), set[str]()
        unlike = {key for key in rival.keys(rival.rules) if rival.start_of(key) != program.start_of(key)}
        for group in groups(program, rival, keys=unlike | program.changed_keys() | rival.changed_keys()):
            better |= group if sum(other[tool] - hits[tool] for tool in group) > 0 else set()
        if better and (found := _explained(contents, mixed := program.mixed(rival, better))).total() > hits.total():
            program, hits = mixed, found
    return program


def _falls_short(hits: Counter[str], steps: Counter[str]) -> bool:
    """Among few steps, one miss may be all that shows a write's effect."""
    return hits.total() < steps.total() * (1 if steps.total() < _FEW_STEPS else _NEARLY_EXACT)


def _explained(contents: Contents, program: Program) -> Counter[str]:
    return tally(program.world(contents), contents.recordings, silent).explained if program.rules else Counter()


def _steps(contents: Contents) -> Counter[str]:
    """How many recorded calls reached each tool."""
    toolbox = World(contents).toolbox
    steps = (step for episode in contents.recordings for step in episode.steps if step.is_truth)
    found = ((toolbox.require(step.action.tool_id), step) for step in steps)
    return Counter(tool.id for tool, step in found if not (step.reply.failed and tool.inputs.problem(step.arguments)))


def _tables(contents: Contents, prefix: str, reads: Collection[str] = ()) -> tuple[Program, dict[str, str]]:
    """The rules over records, and by tool, the test that other rules over their tables need to be sure."""
    found = learn_records(World(contents), contents.recordings, prefix, reads)
    tables = _without_idle_changes(contents, Program(found.rules, found.defaults, contents.state | found.state))
    idle = {tool for tool, rules in found.rules.items() if rules != tables.rules[tool]}
    # The other rules count on the records that a read was thought to make.
    if not reads and any(change.set for tool in idle for rule in found.rules[tool] for change in rule.change):
        return _tables(contents, prefix, idle)
    return tables, found.sure_if


def _without_idle_changes(contents: Contents, tables: Program) -> Program:
    """Less the changes that presumed reads make, unless other tools' replies bear them out."""
    writers = World(contents).dependencies.writers
    suspects = {tool for tool, rules in tables.rules.items() if tool not in writers and any(r.change for r in rules)}
    if not suspects:
        return tables
    replies = {tool: [replace(rule, change=[]) for rule in tables.rules[tool] if _replies(rule)] for tool in suspects}
    without = replace(tables, rules=tables.rules | replies)
    hits = [_explained(contents, each) for each in (tables, without)]
    return tables if sum(hits[0][tool] - hits[1][tool] for tool in hits[0].keys() - suspects) > 1 else without


def _replies(rule: RuleSpec) -> bool:
    return rule.text is not None or rule.json is not UNSET


def _doubtful(contents: Contents, tables: Program, steps: Counter[str], explained: Counter[str]) -> set[str]:
    """The tools whose rules over records are too weak to build on, and those that need them."""
    changed, found, world = tables.changed_keys(), set[str](), tables.world(contents)
    given = {key for state in (contents.state, *(e.state or {} for e in contents.recordings)) for key in state}
    for group in groups(tables, keys=changed | tables.keys(tables.rules) - given):
        # A table that only replies have filled may be the memory of a formula.
        is_memory = not (keys := tables.keys(group)) & changed and not keys <= given
        # An acknowledgement is right with any tables.
        telling = [tool for tool in group if any(rule.reads_state for rule in world.rules_of(tool))]
        if is_memory or sum(explained[tool] for tool in telling) < _SETTLED * sum(steps[tool] for tool in telling):
            found |= group
    reads = {t for t in found if tables.keys([t]) <= given and not any(rule.change for rule in tables.rules[t])}
    alone = _explained(contents, tables.taking(Program(), found - reads)) if reads else Counter()
    return found - {tool for tool in reads if alone[tool] == steps[tool]}


def _settled(contents: Contents, tables: Program) -> tuple[Program, dict[str, int], set[str]]:
    """The part of `tables` that the search builds on, the tools left for it, and those that it may only guard."""
    world, steps, explained = tables.world(contents), _steps(contents), _explained(contents, tables)
    is_shared = contents.spec.backend == "shared"  # the search cannot piece that together, so there the tables stand
    doubtful = set[str]() if is_shared else _doubtful(contents, tables, steps, explained)
    unused = tables.keys(doubtful) - tables.keys(tables.rules.keys() - doubtful)
    base = tables.taking(Program(state=contents.state), doubtful, unused)
    left = doubtful | {tool for tool in steps if explained[tool] < _NEARLY_EXACT * steps[tool]}
    # A write may be answered well and still have effects that no table holds.
    idle = {
        tool for tool in world.dependencies.writers & steps.keys() if not any(map(world.explains, world.rules_of(tool)))
    }
    guarded = {tool for tool, rules in base.rules.items() if any(rule.change for rule in rules)}
    if is_shared:  # where a read's rules also take in the records that it shows
        guarded |= {tool for tool, rules in base.rules.items() if rules and explained[tool] >= MOST * steps[tool]}
    misses = {tool: steps[tool] - explained[tool] * (tool not in doubtful) for tool in steps if tool in left | idle}
    return base, misses if left else {}, guarded
