"""`learn`: from episodes to a world's folder."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.episode_file import read_episodes
from simlayer.core.errors import InputError
from simlayer.core.files import PathLike
from simlayer.core.jsontext import JsonObject
from simlayer.core.progress import Progress, silent
from simlayer.core.records import Episode
from simlayer.learn.tools import collect_tools
from simlayer.world.folder import Contents, check_destination, read_state, write_folder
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
    tools: list[ToolSummary]


def learn_folder(
    sources: Sequence[PathLike],
    output: PathLike,
    *,
    state: PathLike | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Summary:
    check_destination(output, force)
    episodes = [episode for source in sources for episode in read_episodes(source)]
    if not any(step.is_truth for episode in episodes for step in episode.steps):
        raise InputError(f"{', '.join(map(str, sources))}: no real, unfaulted step to learn from")
    contents = learn(episodes, None if state is None else read_state(state), progress=progress)
    world = World(contents)
    write_folder(output, contents, force=force)
    by_tool = world.recordings.by_tool
    tools = [
        ToolSummary(name, name in world.dependencies.writers, len(by_tool.get(name, ())), 0, 0.0)
        for name in world.toolbox.entries
    ]
    return Summary(str(output), len(episodes), sum(tool.steps for tool in tools), tools)


def learn(episodes: Sequence[Episode], state: JsonObject | None = None, *, progress: Progress = silent) -> Contents:
    spec = WorldSpec(format=FORMAT, domain=episodes[0].domain, tools=collect_tools(episodes))
    return Contents(spec, state or {}, [replace(episode, tools=None) for episode in episodes])
