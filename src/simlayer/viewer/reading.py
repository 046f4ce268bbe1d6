"""Items as the pages need them. What is slow to make is kept until its files change."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, takewhile
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from simlayer.code.runner import TOOLS_FILE
from simlayer.core.errors import InputError
from simlayer.core.gc_tuning import reduced_gc
from simlayer.core.jsontext import as_record
from simlayer.core.progress import Progress
from simlayer.core.records import Episode
from simlayer.fidelity.score.report import Score
from simlayer.fidelity.score.scoring import score
from simlayer.runtime.replay import Mode, Replayer
from simlayer.runtime.world import World, load
from simlayer.storage.episode_file import read_episodes
from simlayer.storage.files import read_json
from simlayer.testing.report import AgentRun, SuiteReport
from simlayer.viewer.code_lines import ToolsFile
from simlayer.viewer.finding import Item
from simlayer.viewer.replaying import PagedReplay, replayers
from simlayer.viewer.searching import Hit, search
from simlayer.world.folder import bytes_of

T = TypeVar("T")

SCORED = 2000  # steps; `simlayer score` takes them all

_KEPT = 8


class Seen(Struct, frozen=True):
    """An item as it is now."""

    item: Item
    version: tuple[int, ...]

    @classmethod
    def of(cls, item: Item) -> "Seen":
        return cls(item, item.version)


class Log(Struct):
    episodes: list[Episode]
    tools: Counter[str]
    errors: list[int]  # in each episode
    runs: Sequence[AgentRun] = ()  # if the episodes are the runs of a test


@lru_cache(_KEPT)
@reduced_gc()
def log_of(seen: Seen) -> Log:
    report = report_of(seen.item) if seen.item.kind == "test" else None
    runs = report.runs if report else []
    episodes = [_as_episode(run, report) for run in runs] if report else read_episodes(seen.item.path)
    tools = Counter(step.action.tool_id for episode in episodes for step in episode.steps)
    return Log(episodes, tools, [sum(step.reply.failed for step in episode.steps) for episode in episodes], runs)


@lru_cache(_KEPT)
def world_of(seen: Seen) -> World:
    return load(seen.item.path, allow_code=seen.item.allow_code)


@lru_cache(_KEPT)
def code_of(world: Seen) -> ToolsFile | None:
    source = world_of(world).files.get(TOOLS_FILE)
    return None if source is None else ToolsFile(bytes_of(source))


@lru_cache(_KEPT)
def replay_of(seen: Seen, log: Seen, place: int, mode: Mode) -> PagedReplay:
    """A test's run begins as its task does, and with its own seed."""
    world, episodes, runs = world_of(seen), log_of(log).episodes, log_of(log).runs
    if runs:
        start = world.start(task=runs[place].task, seed=runs[place].seed, faults=[])
        episode = replace(episodes[place], **start.episode_fields)
        replayer = Replayer(world, episode, mode, seed=runs[place].seed, start=start.sim_state)
    else:
        replayer, episode = next(replayers(world, episodes[: place + 1], place, mode))
    return PagedReplay(world, code_of(seen), replayer, episode, mode)


def fidelity_of(world: Seen, log: Seen, progress: Progress) -> Score:
    """On the first `SCORED` steps."""
    episodes = log_of(log).episodes
    starts = takewhile(lambda at: at < SCORED, accumulate((len(each.steps) for each in episodes), initial=0))
    first = [replace(each, steps=each.steps[: SCORED - at]) for each, at in zip(episodes, starts, strict=False)]
    return score(world_of(world), first, misses=10, progress=progress)


@lru_cache(_KEPT)
def hits_in(log: Seen, query: str) -> list[Hit]:
    return search(log_of(log).episodes, query)


def result_of(item: Item, kind: type[T]) -> T:
    return as_record(read_json(item.path), kind, f"{item.path}: not what `simlayer {item.kind}` writes")


def report_of(item: Item) -> SuiteReport:
    report = result_of(item, SuiteReport)
    if not report.seeds or not report.cells or report.k < 1:
        raise InputError(f"{item.path}: not what `simlayer test` writes: it plans no run")
    return report.recounted()


def _as_episode(run: AgentRun, report: SuiteReport) -> Episode:
    name = f"{run.task} · {run.condition} · seed {run.seed}"
    return Episode(id=name, domain="", task=report.prompts.get(run.task), steps=run.steps)
