"""Finding a world's rules, and the state that they need, from its episodes alone.

1. Tools that pass SQL on are given to SQLite, and those of a domain's engine are left to it.
2. `records/` finds the tables behind the replies, and writes rules over them.
3. `search/` looks for what is left: formulas, guards, and state that is not a table.
4. Steps 2 and 3 are repeated on parts of the episodes. How those programs do on the rest decides between rival rules,
   and gives each rule its confidence.
"""

import logging
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import reduce
from typing import NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from simlayer.core.gc_tuning import reduced_gc
from simlayer.core.jsontext import JsonObject
from simlayer.core.progress import Progress, silent
from simlayer.core.records import Episode, Step
from simlayer.domains import domain
from simlayer.learn.choosing import Candidates, best_parts, choose
from simlayer.learn.cross_validation import Fold, Verdict, make_folds, set_confidences
from simlayer.learn.measuring import stamp, tally
from simlayer.learn.memorised import memorises_one_record
from simlayer.learn.program import Program, groups
from simlayer.learn.records import learn_records
from simlayer.learn.search.entry import search
from simlayer.learn.sql.replies import FAILS
from simlayer.learn.sql.tools import SqlTools, learn_sql
from simlayer.rules.spec import RuleSpec
from simlayer.runtime.world import World
from simlayer.workers.pools import cores, open_pool
from simlayer.world.dependence import words
from simlayer.world.folder import Contents

log = logging.getLogger(__name__)

_SETTLED = 0.9  # the share of its replies from which a group's tables are built on, and not searched for again
_CHEAP_WORK = 8_000_000  # of a search that is repeated for every fold, and not just for one
_FEWEST_STEPS_FOR_WORKERS = 300  # below this, starting a process takes longer than the work


class FoundRules(NamedTuple):
    backed: SqlTools  # the tools that SQLite answers
    verdicts: list[Verdict]  # on the held-out steps


def find_rules(
    contents: Contents, episodes: Sequence[Episode], dump: JsonObject | None, progress: Progress
) -> FoundRules:
    """Put rules, defaults and state in `contents`, which has no rules yet."""
    spec, world = contents.spec, World(contents)
    built_in = world.built_in.tools if world.built_in else frozenset[str]()
    searchable = _without(built_in, world, episodes)
    backed = learn_sql(world, searchable, dump, progress)
    rest = [episode for episode in _without(backed.tools, world, searchable) if any(s.is_truth for s in episode.steps)]
    program, verdicts = Program(state=contents.state), list[Verdict]()
    if rest:
        program, verdicts = _validated(replace(contents, recordings=rest), progress)
    spec.rules = [*backed.rules, *program.all_rules()]
    contents.state = program.state or _usual_state(episodes)
    spec.defaults = {key: {} for key in backed.keys} | program.defaults | spec.defaults
    if dump is not None:
        contents.state = contents.state | dict.fromkeys(backed.keys or ["database"], dump)
    spec.rules = _measured(contents, episodes, progress)
    return FoundRules(backed, verdicts)


def _validated(contents: Contents, progress: Progress) -> tuple[Program, list[Verdict]]:
    """The program that does best on held-out episodes, with its confidences, and how it did there."""
    folds = make_folds(contents.recordings, contents.spec.backend == "shared")
    final, *tried = _learn_each(contents, [Fold(contents.recordings, ()), *folds[:1]], progress)
    if final.work < _CHEAP_WORK:
        tried += _learn_each(contents, folds[1:], progress)
    for problem in final.problems:
        log.warning("%s", problem)
    progress("testing on held-out episodes", 0, 1)
    if contents.spec.backend != "shared":  # where a fold's program has only a part of the state
        final = final._replace(searched=best_parts(contents, final.searched, [each.searched for each in tried]))
    program, verdicts = choose(contents, final, list(zip(folds, tried, strict=False)))
    set_confidences(program.all_rules(), tally(program.world(contents), contents.recordings, progress), verdicts)
    return program, verdicts


def _learn_each(contents: Contents, folds: Sequence[Fold], progress: Progress) -> list[Candidates]:
    """The first is learned in this process, which can show its progress."""
    jobs = [replace(contents, recordings=list(fold.train)) for fold in folds]
    steps = sum(len(episode.steps) for episode in contents.recordings)
    if len(jobs) < 2 or cores() < 2 or steps < _FEWEST_STEPS_FOR_WORKERS:
        return [_learn(job, progress) for job in jobs]
    with ThreadPoolExecutor() as threads, closing(open_pool(None)) as pool:
        others = [threads.submit(pool.call, _learn, job, silent) for job in jobs[1:]]
        return [_learn(jobs[0], progress), *(other.result() for other in others)]


@reduced_gc()
def _learn(contents: Contents, progress: Progress) -> Candidates:
    """Each server is learned alone: two that hold the same values would otherwise seem to share a state."""
    found = []
    for server in dict.fromkeys(step.server for e in contents.recordings for step in e.steps if step.is_truth):
        episodes = [replace(e, steps=[s for s in e.steps if s.server == server]) for e in contents.recordings]
        # An engine keeps parts of the state under plain names, such as `files`.
        prefix = "_".join([*words(server), ""]) if server else "learned_" if domain(contents.spec.domain).engine else ""
        found.append(_learn_server(replace(contents, recordings=episodes), prefix, progress))
    start = Program(state=contents.state)
    return Candidates(
        reduce(_joined, (each.tables for each in found), start),
        reduce(_joined, (each.searched for each in found), start),
        sum(each.work for each in found),
        [problem for each in found for problem in each.problems],
    )


def _learn_server(contents: Contents, prefix: str, progress: Progress) -> Candidates:
    found = learn_records(World(contents), contents.recordings, prefix)
    tables = Program(found.rules, found.defaults, contents.state | found.state)
    tables = _without_idle_changes(contents, tables)
    return Candidates(tables, *search(contents, *_settled(contents, tables), prefix, progress))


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


def _joined(first: Program, second: Program) -> Program:
    return Program(first.rules | second.rules, first.defaults | second.defaults, first.state | second.state)


def _without(names: Collection[str], world: World, episodes: Sequence[Episode]) -> Sequence[Episode]:
    """The episodes less the calls that SQLite or an engine answers, in which the search would find coincidences."""
    if not names:
        return episodes

    def is_backed(step: Step) -> bool:
        return (tool := world.toolbox.find(step.tool, step.server)) is not None and tool.id in names

    return [replace(episode, steps=[step for step in episode.steps if not is_backed(step)]) for episode in episodes]


def _measured(contents: Contents, episodes: Sequence[Episode], progress: Progress) -> list[RuleSpec]:
    """The rules, with the learned ones stamped, less those of them that never applied."""
    if not (learned := [rule for rule in contents.spec.rules if not rule.written()]):
        return contents.spec.rules
    counts, unused = tally(World(contents), episodes, progress), set()
    for rule in learned:
        if memorises_one_record(rule, counts.firings[id(rule)]):
            # Its changes may well be right. The recordings answer its own call, and a guess the others.
            rule.text, rule.json, rule.structured = None, UNSET, UNSET
            unused |= set() if rule.change else {id(rule)}
    hedges = [rule for rule in learned if rule.observe or rule.sure_if]  # for cases that are yet to come
    unused |= set(map(id, learned)) - set(map(id, [*stamp(learned, counts), *hedges]))
    for rule in learned:
        # Without its rule for errors, a SQL tool would report a failed statement as a success.
        if rule.when == FAILS:
            unused.discard(id(rule))
        if rule.learned is not None:
            rule.learned.checksum = rule.checksum()
    return [rule for rule in contents.spec.rules if id(rule) not in unused]


def _usual_state(episodes: Sequence[Episode]) -> JsonObject:
    """Where every episode brings its own state, the first one's makes the world usable without one."""
    return (episodes[0].state or {}) if all(episode.state is not None for episode in episodes) else {}
