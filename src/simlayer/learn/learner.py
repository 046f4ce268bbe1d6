"""`learn`: from episodes to a world's folder."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.document import Misfit, describe
from simlayer.core.episode_file import read_episodes
from simlayer.core.errors import InputError
from simlayer.core.files import PathLike
from simlayer.core.jsontext import JsonObject
from simlayer.core.progress import Progress, silent
from simlayer.core.records import Episode
from simlayer.learn.behavior import learn_behavior
from simlayer.learn.error_modes import learn_error_modes
from simlayer.learn.induction import Induction
from simlayer.learn.measuring import Tally, stamp, tally
from simlayer.learn.relearning import Kept, keep_from
from simlayer.learn.tools import collect_tools
from simlayer.learn.validation import validated_rules
from simlayer.world.folder import SPEC, Contents, check_destination, read_state, write_folder
from simlayer.world.spec import FORMAT, WorldSpec
from simlayer.world.world import World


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


def learn_folder(
    sources: Sequence[PathLike],
    output: PathLike,
    *,
    state: PathLike | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Summary:
    """Learn from files of episodes. With `force`, a world at `output` keeps what a person wrote in it."""
    check_destination(output, force)
    episodes = _read(sources)
    kept = keep_from(output) if (Path(output) / SPEC).exists() else Kept()
    contents, counts = learn(episodes, kept.state if state is None else read_state(state), kept, progress)
    world = World(contents)
    write_folder(output, contents, force=force, spec_text=kept.spec_text(contents))
    tools = []
    for name in world.toolbox.entries:
        steps = len(world.recordings.by_tool.get(name, ()))
        writes, rules = name in world.dependencies.writers, len(world.rules.get(name, ()))
        tools.append(ToolSummary(name, writes, steps, rules, counts.explained[name] / (steps or 1)))
    return Summary(str(output), len(episodes), sum(tool.steps for tool in tools), len(kept.rules), tools)


def learn(
    episodes: Sequence[Episode], state: JsonObject | None, kept: Kept, progress: Progress = silent
) -> tuple[Contents, Tally]:
    tools = collect_tools(episodes, kept.tools)
    spec = kept.carry_over(WorldSpec(format=FORMAT, domain=episodes[0].domain, tools=tools))
    contents = Contents(spec, state or {}, [replace(episode, tools=None) for episode in episodes])
    induction = Induction(_world(contents), episodes, progress)
    induction.run()
    contents.state = contents.state or induction.seeded or _usual_state(episodes)
    spec.defaults = induction.theory.hidden | spec.defaults
    learned = list(validated_rules(induction))
    spec.rules = learned
    learned = stamp(learned, tally(_world(contents), episodes, progress))
    spec.rules = kept.before(learned)
    world = _world(contents)
    counts = tally(world, episodes, progress)
    spec.errors = learn_error_modes(world) | spec.errors
    spec.behavior = learn_behavior(world, counts) | spec.behavior
    return contents, counts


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
