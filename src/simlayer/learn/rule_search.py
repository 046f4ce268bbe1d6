"""Finding a world's rules, and the state that they need, from its episodes alone."""

import logging
from collections.abc import Collection, Sequence

from msgspec import UNSET
from msgspec.structs import replace

from simlayer.core.jsontext import JsonObject
from simlayer.core.progress import Progress
from simlayer.core.records import Episode, Step
from simlayer.learn.measuring import stamp, tally
from simlayer.learn.memorised import memorises_one_record
from simlayer.learn.search.induction import Induction
from simlayer.learn.search.validation import validated_rules
from simlayer.learn.sql.replies import FAILS
from simlayer.learn.sql.tools import SqlTools, learn_sql
from simlayer.rules.expression import MISMATCH
from simlayer.rules.spec import RuleSpec
from simlayer.runtime.world import World
from simlayer.world.dependence import words
from simlayer.world.folder import Contents

log = logging.getLogger(__name__)


def find_rules(
    contents: Contents, episodes: Sequence[Episode], dump: JsonObject | None, progress: Progress
) -> SqlTools:
    """Put rules, defaults and state in `contents`, which has no rules yet. Returns the tools that SQLite answers."""
    spec, world = contents.spec, World(contents)
    built_in = world.built_in.tools if world.built_in else frozenset[str]()
    searchable = _without(built_in, world, episodes)
    backed = learn_sql(world, searchable, dump, progress)
    spec.rules = [*backed.rules, *_searched(world, contents, _without(backed.tools, world, searchable), progress)]
    contents.state = contents.state or _usual_state(episodes)
    spec.defaults = {key: {} for key in backed.keys} | spec.defaults
    if dump is not None:
        contents.state = contents.state | dict.fromkeys(backed.keys or ["database"], dump)
    spec.rules = _measured(contents, episodes, progress)
    return backed


def _searched(world: World, contents: Contents, episodes: Sequence[Episode], progress: Progress) -> list[RuleSpec]:
    """The rules that the search finds. The state and defaults that they need are put in `contents`."""
    rules: list[RuleSpec] = []
    seeded: JsonObject = {}
    # Each server is searched alone: two that hold the same values would otherwise seem to share a state.
    for server in dict.fromkeys(step.server for episode in episodes for step in episode.steps if step.is_truth):
        own = [replace(e, steps=[step for step in e.steps if step.server == server]) for e in episodes]
        # An engine keeps parts of the state under plain names, such as `files`.
        prefix = "_".join([*words(server), ""]) if server else "learned_" if world.built_in else ""
        induction = Induction(world, own, progress, prefix)
        try:
            induction.run()
            rules += list(validated_rules(induction))
        except (*MISMATCH, RecursionError):
            # The search meets data of every shape. If it trips, the recordings still make a world that replays.
            log.warning(
                "the search for rules failed, so %s has none; please report this", server or "the world", exc_info=True
            )
            continue
        seeded |= induction.seeded
        contents.spec.defaults = induction.best.hidden | contents.spec.defaults
    contents.state = contents.state or seeded
    return rules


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
    unused |= set(map(id, learned)) - set(map(id, stamp(learned, counts)))
    for rule in learned:
        # Without its rule for errors, a SQL tool would report a failed statement as a success.
        if rule.when == FAILS and rule.learned is not None:
            rule.learned.checksum = rule.checksum()
            unused.discard(id(rule))
    return [rule for rule in contents.spec.rules if id(rule) not in unused]


def _usual_state(episodes: Sequence[Episode]) -> JsonObject:
    """Where every episode brings its own state, the first one's makes the world usable without one."""
    return (episodes[0].state or {}) if all(episode.state is not None for episode in episodes) else {}
