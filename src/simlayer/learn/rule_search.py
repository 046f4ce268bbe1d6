"""Finding a world's rules, and the state that they need, from its episodes alone.

1. Tools that pass SQL on are given to SQLite, and those of a domain's engine are left to it.
2. The other tools are divided into parts that share no state. The next steps are for each part.
3. `records/` finds the tables behind the replies, and writes rules over them.
4. `search/` looks for what is left: formulas, guards, and state that is not a table.
5. Steps 3 and 4 are repeated on parts of the episodes. How those programs do on the rest decides between rival rules,
   and gives each rule its confidence.
"""

import logging
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import NamedTuple, TypeVar

from msgspec import UNSET
from msgspec.structs import replace

from simlayer.core.jsontext import JsonObject
from simlayer.core.progress import Progress, silent
from simlayer.core.records import Episode, Step
from simlayer.learn.candidates import CHEAP_WORK, best_parts, learn_candidates
from simlayer.learn.choosing import choose
from simlayer.learn.cross_validation import Verdict, make_folds, set_confidences
from simlayer.learn.measuring import stamp, tally
from simlayer.learn.memorised import memorises_one_record
from simlayer.learn.parts import Part, split_into_parts
from simlayer.learn.program import Program
from simlayer.learn.sql.replies import FAILS
from simlayer.learn.sql.tools import SqlTools, learn_sql
from simlayer.rules.spec import RuleSpec
from simlayer.runtime.world import World
from simlayer.workers.pools import cores, open_pool
from simlayer.world.folder import Contents

log = logging.getLogger(__name__)

_MANY_STEPS = 1200  # a third of which is test enough
_FEWEST_STEPS_FOR_WORKERS = 300  # below this, starting a process takes longer than the work


T = TypeVar("T")


class _Validated(NamedTuple):
    program: Program
    verdicts: list[Verdict]
    problems: list[str]


class FoundRules(NamedTuple):
    backed: SqlTools  # the tools that SQLite answers
    verdicts: list[Verdict]  # on the held-out steps


def find_rules(
    contents: Contents, episodes: Sequence[Episode], dump: JsonObject | None, progress: Progress
) -> FoundRules:
    """Put rules, defaults and state in `contents`, which has no rules yet."""
    spec, world = contents.spec, World(contents)
    built_in = world.built_in.tools if world.built_in else frozenset[str]()
    backed = learn_sql(world, _without(built_in, world, episodes), dump, progress)
    parts = split_into_parts(contents, built_in | backed.tools)
    program, verdicts = _learn_parts(parts, contents.state, progress)
    spec.rules = [*backed.rules, *(rule.as_loaded() for rule in program.all_rules())]
    contents.state = program.state or _usual_state(episodes)
    spec.defaults = {key: {} for key in backed.keys} | program.defaults | spec.defaults
    if dump is not None:
        contents.state = contents.state | dict.fromkeys(backed.keys or ["database"], dump)
    spec.rules = _measured(contents, episodes, progress)
    return FoundRules(backed, verdicts)


def _learn_parts(parts: Sequence[Part], state: JsonObject, progress: Progress) -> tuple[Program, list[Verdict]]:
    steps = sum(len(episode.steps) for part in parts for episode in part.contents.recordings)
    in_workers = cores() > 1 and steps >= _FEWEST_STEPS_FOR_WORKERS
    if len(parts) == 1:
        results = [_validated(parts[0], progress, in_workers)]
    else:
        results = _each(_validated, parts, progress, in_workers)
    given = {key for part in parts for episode in part.contents.recordings for key in episode.state or ()} | {*state}
    joined, verdicts = Program(state=state), []
    for number, (part, found) in enumerate(zip(parts, results, strict=True), 1):
        if ({*found.program.defaults, *found.program.state} - given) & {*joined.defaults, *joined.state}:
            found = _validated(part._replace(prefix=f"{part.prefix}part{number}_"), progress)
        new = found.program
        joined = Program(joined.rules | new.rules, joined.defaults | new.defaults, new.state | joined.state)
        verdicts += found.verdicts
        for problem in found.problems:
            log.warning("%s", problem)
    return joined, verdicts


def _validated(part: Part, progress: Progress, in_workers: bool = False) -> _Validated:
    """The program that does best on held-out episodes, with its confidences, and how it did there."""
    contents, is_shared = part.contents, part.contents.spec.backend == "shared"
    folds = make_folds(contents.recordings, is_shared)
    jobs = [part, *(part._replace(contents=replace(contents, recordings=list(fold.train))) for fold in folds)]
    first = 1 + max(len(folds) // 3, 1)  # a costly search is tested on only a third of the episodes
    final, *tried = _each(learn_candidates, jobs[:first], progress, in_workers)
    if final.work < CHEAP_WORK and sum(len(episode.steps) for episode in contents.recordings) < _MANY_STEPS:
        tried += _each(learn_candidates, jobs[first:], progress, in_workers)
    progress("testing on held-out episodes", 0, 1)
    # The search is greedy, so it may do better on fewer episodes. On a shared back end those lack a part of the state.
    if not is_shared:
        final = final._replace(searched=best_parts(contents, final.searched, [each.searched for each in tried]))
    program, verdicts = choose(contents, final, list(zip(folds, tried, strict=False)))
    set_confidences(program.all_rules(), tally(program.world(contents), contents.recordings, progress), verdicts)
    return _Validated(program, verdicts, final.problems)


def _each(work: Callable[[Part, Progress], T], parts: Sequence[Part], progress: Progress, in_workers: bool) -> list[T]:
    """The first is done in this process, which can show its progress."""
    if not in_workers or len(parts) < 2:
        return [work(part, progress) for part in parts]
    with ThreadPoolExecutor(cores()) as threads, closing(open_pool(None)) as pool:
        others = [threads.submit(pool.call, work, part, silent) for part in parts[1:]]
        results = [work(parts[0], progress)]
        for other in others:
            progress("learning rules", len(results), len(parts))
            results.append(other.result())
    return results


def _without(names: Collection[str], world: World, episodes: Sequence[Episode]) -> Sequence[Episode]:
    """The episodes less the calls of these tools."""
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
            rule.text, rule.layout, rule.json, rule.structured = None, None, UNSET, UNSET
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
