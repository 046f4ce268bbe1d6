"""From episodes and a state to all that a world holds, in memory."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import accumulate, pairwise

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.jsontext import JsonObject
from simlayer.core.progress import Progress, silent
from simlayer.core.records import Episode, tool_id
from simlayer.core.state import freeze
from simlayer.domains import domain
from simlayer.domains.engine import Draft
from simlayer.learn.backend import oldest_first, settle_backend
from simlayer.learn.behavior import early_behavior, learn_behavior
from simlayer.learn.cross_validation import replay_results
from simlayer.learn.error_modes import learn_error_modes, learn_validators
from simlayer.learn.measuring import Tally, stamp, tally
from simlayer.learn.program import Program, RulesByTool
from simlayer.learn.rule_search import find_rules
from simlayer.learn.tasks import draft_tasks
from simlayer.learn.tools import collect_tools
from simlayer.learn.update.checksums import Ledger
from simlayer.learn.update.edits import Kept
from simlayer.learn.update.rule_choice import choose_rules
from simlayer.rules.spec import RuleSpec
from simlayer.runtime.world import World
from simlayer.world.folder import Contents
from simlayer.world.spec import DEFAULT_CLOCK, FORMAT, Backend, WorldSpec


class Learned(Struct):
    contents: Contents
    world: World  # without its tasks, since a person's may need mending
    counts: Tally
    ledger: Ledger
    held_back: set[str]  # the tools whose earlier rules stay in place of different new ones
    backend_evidence: str | None  # what shows that the episodes share a back end


def learn(
    episodes: Sequence[Episode],
    state: JsonObject | None,
    kept: Kept,
    progress: Progress = silent,
    *,
    dump: JsonObject | None = None,
    backend: Backend | None = None,
) -> Learned:
    """Raises `SpecError` if what a person wrote does not fit the episodes. `backend` is for one that is known."""
    contents = _outline(episodes, state, kept)
    evidence = settle_backend(contents, backend or kept.stated_backend)
    episodes, written = contents.recordings, contents.spec.defaults
    contents.spec.errors = learn_validators(World(contents)) | contents.spec.errors
    _infer_generated(contents, kept)
    _set_clock(contents, kept)
    stated, early = contents.spec.behavior, early_behavior(World(contents))
    early = {tool: found for tool, found in early.items() if not kept.was_deleted("tools", tool)}
    contents.spec.behavior = early | stated
    backed, verdicts = find_rules(contents, episodes, dump, progress)
    kept.drop_deleted(contents.spec)
    held_back = _join_earlier_rules(contents, kept, state is not None, progress)
    contents.spec.defaults |= written
    spec = contents.spec
    counts = tally(World(contents), episodes, progress)
    stamp([rule for rule in spec.rules if not rule.written()], counts)
    spec.rules = _reachable(spec.rules, counts)
    world = World(contents)
    spec.errors = learn_error_modes(_without_deleted_tools(contents, kept)) | spec.errors
    backed.correct(behavior := learn_behavior(world, early, counts, replay_results(verdicts)))
    spec.behavior = behavior | stated
    kept.drop_deleted(spec)
    if any(own.depends_on or own.stateless for own in behavior.values()):
        # Misses that were put down to unexplained writes count against a rule once those writes are cleared.
        stamp([rule for rule in spec.rules if not rule.written()], tally(World(contents), episodes, progress))
    world = World(contents)
    spec.tasks = kept.tasks(draft_tasks(world))
    if not spec.generated and not kept.nothing_is_generated and not world.infer_generated():
        spec.generated = None  # the same thing, in a world that an older simlayer can read
    return Learned(contents, world, counts, kept.next_ledger(spec, counts), held_back, evidence)


def files_in_order(files: Sequence[Sequence[Episode]], state: JsonObject | None, kept: Kept) -> list[Episode]:
    """The episodes of several files, oldest first as far as they show it."""
    episodes, ends = [episode for file in files for episode in file], accumulate(map(len, files), initial=0)
    if sum(map(bool, files)) < 2:
        return episodes
    positions = [range(start, end) for start, end in pairwise(ends)]
    return [episodes[at] for at in oldest_first(_outline(episodes, state, kept), positions)]


def in_order(episodes: Sequence[Episode], state: JsonObject | None, kept: Kept) -> list[Episode]:
    """The episodes in the order in which they ran, if they share a back end, and else as they are."""
    by_id = {episode.id: episode for episode in episodes}
    return [by_id[episode.id] for episode in before_search(episodes, state, kept).recordings]


def before_search(episodes: Sequence[Episode], state: JsonObject | None, kept: Kept) -> Contents:
    """A world with no learned rules, whose kind of back end, order of recordings and generated values are settled."""
    settle_backend(contents := _outline(episodes, state, kept), kept.stated_backend)
    _infer_generated(contents, kept)
    return contents


def _outline(episodes: Sequence[Episode], state: JsonObject | None, kept: Kept) -> Contents:
    """A world with no rules yet: its tools, its recordings, and what the domain's engine draws from them."""
    name = episodes[0].domain
    engine = domain(name).engine
    drafted = engine.draft(episodes, state) if engine else Draft(tools=[], state=state or {})
    recorded = {tool["name"]: tool.get("server") for tool in collect_tools(episodes)}
    # Recorded through a proxy, a built-in tool has a server's name too.
    own = [tool | {"server": server} if (server := recorded.get(tool["name"])) else tool for tool in drafted.tools]
    spec = kept.written(WorldSpec(format=FORMAT, domain=name))
    spec.tools, spec.tasks = collect_tools(episodes, [*own, *spec.tools], kept.declared), []
    if kept.spec is not None:
        order = {tool_id(tool): index for index, tool in enumerate(kept.spec.tools)}
        spec.tools.sort(key=lambda tool: order.get(tool_id(tool), len(order)))
        if state == kept.state:  # then the settings that describe it still hold
            drafted.settings = kept.spec.settings | drafted.settings
    spec.settings = drafted.settings | spec.settings
    spec.initial_observation = spec.initial_observation or drafted.initial_observation
    return Contents(spec, freeze(drafted.state), [replace(episode, tools=None) for episode in episodes], drafted.files)


def _infer_generated(contents: Contents, kept: Kept) -> None:
    """Add to the generated values that a person stated. Rules are measured by them, so this comes before the search."""
    spec = contents.spec
    inferred = {} if kept.nothing_is_generated else World(contents).infer_generated()
    wanted = {
        name: entry
        for name, entry in inferred.items()
        if not kept.was_deleted("generated", name) and not kept.was_deleted("tools", entry.tool or "")
    }
    spec.generated = wanted | (spec.generated or {})


def _set_clock(contents: Contents, kept: Kept) -> None:
    """A record that a simulation makes must be newer than those that the recordings show."""
    spec, world = contents.spec, World(contents)
    if spec.clock == DEFAULT_CLOCK and world.built_in is None and not kept.was_deleted("clock"):
        spec.clock = max(DEFAULT_CLOCK, datetime.fromtimestamp(world.end_of_recordings(), UTC))


def _join_earlier_rules(contents: Contents, kept: Kept, state_is_given: bool, progress: Progress) -> set[str]:
    """Put in `contents` a person's rules, and the earlier rules that are better. Returns the tools of the latter."""
    if kept.spec is None:
        return set()
    spec, world = contents.spec, World(contents)
    counts, earlier = tally(world, contents.recordings, progress), kept.rules_by_tool(world.toolbox)
    found = {tool: [rule.spec for rule in rules] for tool, rules in world.rules.items()}

    def around(learned: RulesByTool) -> RulesByTool:
        return {t: kept.around(t, earlier.get(t, []), learned.get(t, []), counts) for t in learned | earlier}

    def with_version(version: Program) -> Contents:
        rules = list(kept.in_file_order(version.rules, world.toolbox))
        return replace(contents, spec=replace(spec, rules=rules, defaults=version.defaults), state=version.state)

    def measure(version: Program) -> Counter[str]:
        return tally(World(with_version(version)), contents.recordings, progress).explained

    new = Program(around(found), spec.defaults, contents.state)
    learned_earlier = {tool: [rule for rule in rules if not rule.written()] for tool, rules in earlier.items()}
    old = Program(around(learned_earlier), kept.spec.defaults, kept.state)
    used = old.keys(earlier)
    # Both versions are judged on the state that is given, and share the keys that the earlier rules do not use.
    old.state = new.taking(old, (), used).state | (contents.state if state_is_given else {})
    chosen = choose_rules(old, new, measure)
    spec.rules, contents.state = with_version(chosen).spec.rules, chosen.state
    spec.defaults = chosen.defaults | {
        key: value for key, value in old.defaults.items() if key in chosen.keys(chosen.rules) - chosen.defaults.keys()
    }

    def checksums(version: Program, tool: str) -> list[str]:
        return [rule.checksum() for rule in version.rules.get(tool, ())]

    return {tool for tool, rules in chosen.rules.items() if rules and checksums(chosen, tool) != checksums(new, tool)}


def _reachable(rules: Sequence[RuleSpec], counts: Tally) -> list[RuleSpec]:
    """Less the learned rules that never applied, behind a person's rule with no condition."""
    closed: set[str] = set()
    reachable = []
    for rule in rules:
        if rule.written() and rule.when is None:
            closed.add(rule.tool)
        if rule.written() or rule.tool not in closed or counts.firings[id(rule)]:
            reachable.append(rule)
    return reachable


def _without_deleted_tools(contents: Contents, kept: Kept) -> World:
    """The errors of a deleted tool must not be taken for the environment's answer to an unknown one."""
    recordings = [
        replace(episode, steps=[step for step in episode.steps if not kept.was_deleted("tools", step.action.tool_id)])
        for episode in contents.recordings
    ]
    return World(replace(contents, recordings=recordings))
