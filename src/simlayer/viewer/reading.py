"""Items as the pages need them. What is slow to make is kept until its files change."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, takewhile
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.gc_tuning import reduced_gc
from simlayer.core.jsontext import as_record
from simlayer.core.records import Episode, Step
from simlayer.fidelity.score.report import Score
from simlayer.fidelity.score.scoring import score
from simlayer.runtime.world import World, load
from simlayer.storage.episode_file import read_episodes
from simlayer.storage.files import read_json
from simlayer.testing.report import SuiteReport
from simlayer.viewer.finding import Item
from simlayer.viewer.replaying import PagedReplay, Support, support_of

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


@lru_cache(_KEPT)
@reduced_gc()
def log_of(seen: Seen) -> Log:
    episodes = read_episodes(seen.item.path)
    tools = Counter(step.action.tool_id for episode in episodes for step in episode.steps)
    return Log(episodes, tools, [sum(step.reply.failed for step in episode.steps) for episode in episodes])


@lru_cache(_KEPT)
def world_of(seen: Seen) -> World:
    return load(seen.item.path, allow_code=seen.item.allow_code)


@lru_cache(_KEPT)
def replay_of(world: Seen, log: Seen, number: int) -> PagedReplay:
    return PagedReplay(world_of(world), log_of(log).episodes[number])


@lru_cache(_KEPT)
def rule_support(seen: Seen) -> dict[int, list[Support]]:
    return support_of(world := world_of(seen), world.recordings.episodes)


@lru_cache(_KEPT)
def fidelity_of(world: Seen, log: Seen) -> Score:
    """On the first `SCORED` steps."""
    episodes = log_of(log).episodes
    starts = takewhile(lambda at: at < SCORED, accumulate((len(each.steps) for each in episodes), initial=0))
    first = [replace(each, steps=each.steps[: SCORED - at]) for each, at in zip(episodes, starts, strict=False)]
    return score(world_of(world), first, misses=10)


@lru_cache(_KEPT)
def matches(log: Seen, text: str) -> list[tuple[int, int]]:
    """The episode and step of each call or reply that has `text`, whatever its case."""
    wanted, episodes = text.lower(), log_of(log).episodes
    return [(n, at) for n, each in enumerate(episodes) for at, step in enumerate(each.steps) if _has(step, wanted)]


def result_of(item: Item, kind: type[T]) -> T:
    return as_record(read_json(item.path), kind, f"{item.path}: not what `simlayer {item.kind}` writes")


def report_of(item: Item) -> SuiteReport:
    report = result_of(item, SuiteReport)
    if not report.seeds or not report.cells or report.k < 1:
        raise InputError(f"{item.path}: not what `simlayer test` writes: it plans no run")
    return report.recounted()


def _has(step: Step, wanted: str) -> bool:
    texts: Sequence[str] = step.tool, step.observation, jsontext.dumps(step.arguments).decode()
    return any(wanted in text.lower() for text in texts)
