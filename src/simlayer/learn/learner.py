"""`learn`: from episodes to a world's folder."""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.document import Misfit, describe
from simlayer.core.episode_file import read_episodes
from simlayer.core.errors import InputError
from simlayer.core.files import PathLike
from simlayer.core.garbage import seldom_collected
from simlayer.core.jsontext import JsonObject
from simlayer.core.progress import Progress, silent
from simlayer.core.records import Episode, Step
from simlayer.domains import domain
from simlayer.domains.engine import Draft
from simlayer.learn.behavior import learn_behavior
from simlayer.learn.error_modes import learn_error_modes
from simlayer.learn.induction import Induction
from simlayer.learn.measuring import Tally, stamp, tally
from simlayer.learn.proposals import Verdict, propose
from simlayer.learn.proposals_drafts import draft
from simlayer.learn.relearning import Kept, keep_from
from simlayer.learn.sql import learn_sql
from simlayer.learn.sql_dump import read_dump
from simlayer.learn.sql_replies import FAILS
from simlayer.learn.tasks import draft_tasks
from simlayer.learn.tools import collect_tools
from simlayer.learn.validation import validated_rules
from simlayer.models import open_model
from simlayer.models.chat import ChatModel
from simlayer.rules.expression import MISMATCH
from simlayer.rules.spec import RuleSpec
from simlayer.world.dependence import words
from simlayer.world.folder import SPEC, Contents, check_destination, read_state, write_folder
from simlayer.world.spec import FORMAT, WorldSpec
from simlayer.world.world import World, refuse_bare_url

log = logging.getLogger(__name__)


class ToolSummary(Struct):
    name: str
    writes: bool
    steps: int
    rules: int
    explained: float  # the share of its recorded replies that rules reproduce


class Summary(Struct):
    world: str
    episodes: int
    steps: int
    kept_rules: int  # those that a person had written
    tools: list[ToolSummary]
    proposals: list[Verdict] = []


class Learned(Struct):
    contents: Contents
    counts: Tally
    proposals: list[Verdict]


@seldom_collected()
def learn_folder(
    sources: Sequence[PathLike],
    output: PathLike,
    *,
    state: PathLike | None = None,
    sql: PathLike | None = None,
    model: str | None = None,
    base_url: str | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Summary:
    """Learn from files of episodes. With `force`, a world at `output` keeps what a person wrote in it."""
    refuse_bare_url(model, base_url)
    check_destination(output, force)
    episodes = _read(sources)
    kept = keep_from(output) if (Path(output) / SPEC).exists() else Kept()
    given = kept.state if state is None else read_state(state)
    dump = None if sql is None else read_dump(sql)
    opened = None if model is None else open_model(model, base_url, kept.spec.model if kept.spec else None)
    learned = learn(episodes, given, kept, progress, dump=dump, model=opened)
    contents, counts = learned.contents, learned.counts
    world = World(contents)
    write_folder(output, contents, force=force, spec_text=kept.spec_text(contents))
    tools = []
    for name in world.toolbox.entries:
        steps = len(world.recordings.by_tool.get(name, ()))
        writes, rules = name in world.dependencies.writers, len(world.rules.get(name, ()))
        if steps or not (world.built_in and name in world.built_in.tools):
            tools.append(ToolSummary(name, writes, steps, rules, counts.explained[name] / (steps or 1)))
    total = sum(tool.steps for tool in tools)
    return Summary(str(output), len(episodes), total, len(kept.rules), tools, learned.proposals)


def learn(
    episodes: Sequence[Episode],
    state: JsonObject | None,
    kept: Kept,
    progress: Progress = silent,
    *,
    dump: JsonObject | None = None,
    model: ChatModel | None = None,
) -> Learned:
    contents = _outline(episodes, state, kept)
    spec, world = contents.spec, _world(contents)
    built_in = world.built_in.tools if world.built_in else frozenset[str]()
    searchable = _without(built_in, world, episodes)
    backed = learn_sql(world, searchable, dump, progress)
    spec.rules = [*backed.rules, *_searched(world, contents, _without(backed.tools, world, searchable), progress)]
    contents.state = contents.state or _usual_state(episodes)
    spec.defaults = {key: {} for key in backed.keys} | spec.defaults
    if dump is not None:
        contents.state = contents.state | dict.fromkeys(backed.keys or ["database"], dump)
    spec.rules = kept.before(_measured(contents, episodes, progress))
    verdicts: list[Verdict] = []
    if model is not None:
        contents, verdicts = _with_model(contents, episodes, model, progress)
    world = _world(contents)
    counts = tally(world, episodes, progress)
    contents.spec.errors = learn_error_modes(world) | spec.errors
    backed.correct(behavior := learn_behavior(world, counts))
    contents.spec.behavior = behavior | spec.behavior
    contents.spec.tasks = draft_tasks(_world(contents))
    return Learned(contents, counts, verdicts)


def _outline(episodes: Sequence[Episode], state: JsonObject | None, kept: Kept) -> Contents:
    """A world with no rules yet: its tools, its recordings, and what the domain's engine draws from them."""
    name = episodes[0].domain
    engine = domain(name).engine
    drafted = engine.draft(episodes, state) if engine else Draft(tools=[], state=state or {})
    recorded = {tool["name"]: tool.get("server") for tool in collect_tools(episodes)}
    # Recorded through a proxy, a built-in tool has a server's name too.
    own = [tool | {"server": server} if (server := recorded.get(tool["name"])) else tool for tool in drafted.tools]
    spec = kept.carry_over(WorldSpec(format=FORMAT, domain=name, tools=collect_tools(episodes, [*own, *kept.tools])))
    spec.settings = drafted.settings | spec.settings
    spec.initial_observation = spec.initial_observation or drafted.initial_observation
    return Contents(spec, drafted.state, [replace(episode, tools=None) for episode in episodes], drafted.files)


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
        contents.spec.defaults = induction.theory.hidden | contents.spec.defaults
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
    unused = set(map(id, learned)) - set(map(id, stamp(learned, tally(_world(contents), episodes, progress))))
    for rule in learned:
        # Without its rule for errors, a SQL tool would report a failed statement as a success.
        if rule.when == FAILS and rule.learned is not None:
            rule.learned.checksum = rule.checksum()
            unused.discard(id(rule))
    return [rule for rule in contents.spec.rules if id(rule) not in unused]


def _with_model(
    contents: Contents, episodes: Sequence[Episode], model: ChatModel, progress: Progress
) -> tuple[Contents, list[Verdict]]:
    _world(contents)  # a person's rule that does not fit is reported before the model is paid
    contents, verdicts = propose(contents, episodes, model, progress)
    if any(verdict.kept for verdict in verdicts):
        contents.spec.rules = _measured(contents, episodes, progress)
    contents, drafts = draft(contents, episodes, model, progress)
    return contents, verdicts + drafts


def _world(contents: Contents) -> World:
    try:
        return World(contents)
    except Misfit as misfit:
        raise InputError(f"what was written in {SPEC} does not fit these episodes: {describe(misfit)}") from None


def _usual_state(episodes: Sequence[Episode]) -> JsonObject:
    """Where every episode brings its own state, the first one's makes the world usable without one."""
    return (episodes[0].state or {}) if all(episode.state is not None for episode in episodes) else {}


def _read(sources: Sequence[PathLike]) -> list[Episode]:
    episodes: dict[str, Episode] = {}
    for source in sources:
        for episode in read_episodes(source):
            first = next(iter(episodes.values()), episode)
            if episode.domain != first.domain:
                raise InputError(
                    f"{source}: episode {episode.id!r} is of the domain {episode.domain}, but {first.id!r} is of "
                    f"{first.domain}; learn a world for each"
                )
            # Ids need only be unique within a file.
            name, copies = episode.id, 1
            while name in episodes and replace(episodes[name], id=episode.id, tools=episode.tools) != episode:
                name = f"{episode.id}~{(copies := copies + 1)}"
            episodes[name] = replace(episode, id=name)
    if not any(step.is_truth for episode in episodes.values() for step in episode.steps):
        raise InputError(f"{', '.join(map(str, sources))}: no real, unfaulted step to learn from")
    return list(episodes.values())
