"""The figures that `score` reports, worked out from predictions that have been compared with the truth."""

from collections import Counter
from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import asdict

from simlayer.core.compare import Difference
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Step
from simlayer.fidelity.similarity import reply_diff

UNANSWERED = "unanswered"
THRESHOLDS = (0.0, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)

_BINS = 10


class Compared(Struct, frozen=True, kw_only=True):
    """One prediction beside the real step. When `source` is `UNANSWERED`, `text` says why."""

    episode: str
    index: int
    real: Step
    text: str
    source: str
    confidence: float = 0.0
    match: bool = False
    exact: bool = False
    similarity: float = 0.0
    difference: Difference | None = None


class Tally(Struct, kw_only=True):
    """Shares of `steps`. `match` allows for generated values, and `exact` does not."""

    steps: int
    match: float
    exact: float
    similarity: float


class Coverage(Struct, kw_only=True):
    """What one gets by trusting only the answers with at least this confidence."""

    confidence: float
    steps: int
    coverage: float
    match: float | None
    exact: float | None


class Miss(Struct, kw_only=True):
    episode: str
    step: int  # from 1
    tool: str
    arguments: JsonObject
    source: str
    confidence: float
    similarity: float
    real: str
    predicted: str | None
    reason: str | None  # why nothing was predicted
    difference: Difference | None  # the first field that differs
    diff: list[str]


class BaselineScore(Tally, kw_only=True):
    tools: dict[str, Tally]


class ModeScore(BaselineScore, kw_only=True):
    sources: dict[str, Tally]
    coverage: list[Coverage]
    calibration_error: float | None
    misses: list[Miss]


class ChangeTally(Struct, kw_only=True):
    """Mean F1 on the lines of a screen that an action changes, for the world and two baselines."""

    steps: int
    f1: float
    nothing_changes: float
    nearest_change: float


class Score(Struct, kw_only=True):
    """A mode that was not run is `None`."""

    episodes: int
    steps: int
    skipped_steps: int  # simulated or faulted, so no truth
    recorded_episodes: int  # the world holds them as recordings, so they are left out unless there are no others
    held_out: bool = False  # whether the figures come from episodes that the world has not seen
    baseline: BaselineScore
    next_step: ModeScore | None = None
    free_run: ModeScore | None = None
    usage: dict[str, int] | None = None
    screen_changes: dict[str, ChangeTally] | None = None  # in the web, Android and OS domains

    @property
    def modes(self) -> dict[str, ModeScore]:
        return {name: mode for name, mode in (("next step", self.next_step), ("free run", self.free_run)) if mode}


def tally(results: Sequence[Compared]) -> Tally:
    count = len(results)
    return Tally(
        steps=count,
        match=sum(r.match for r in results) / count,
        exact=sum(r.exact for r in results) / count,
        similarity=sum(r.similarity for r in results) / count,
    )


def baseline_score(results: Sequence[Compared]) -> BaselineScore:
    return BaselineScore(**asdict(tally(results)), tools=_tallies(results, lambda r: r.real.action.tool_id))


def mode_score(results: Sequence[Compared], misses: int) -> ModeScore:
    return ModeScore(
        **asdict(baseline_score(results)),
        sources=_tallies(results, lambda r: r.source),
        coverage=[_coverage(results, threshold) for threshold in THRESHOLDS],
        calibration_error=calibration_error(results),
        misses=[_miss(result) for result in _worst(results)[:misses]],
    )


def calibration_error(results: Sequence[Compared]) -> float | None:
    """The mean gap between confidence and match, over ten equal bins of confidence weighted by their steps."""
    answered = [r for r in results if r.source != UNANSWERED]
    gaps = [0.0] * _BINS
    for result in answered:
        gaps[min(int(result.confidence * _BINS), _BINS - 1)] += result.confidence - result.match
    return sum(map(abs, gaps)) / len(answered) if answered else None


def _tallies(results: Sequence[Compared], key: Callable[[Compared], str]) -> dict[str, Tally]:
    groups: dict[str, list[Compared]] = {}
    for result in results:
        groups.setdefault(key(result), []).append(result)
    return {name: tally(groups[name]) for name in sorted(groups, key=lambda name: (-len(groups[name]), name))}


def _coverage(results: Sequence[Compared], threshold: float) -> Coverage:
    kept = [r for r in results if r.source != UNANSWERED and r.confidence >= threshold]
    match, exact = (tally(kept).match, tally(kept).exact) if kept else (None, None)
    return Coverage(confidence=threshold, steps=len(kept), coverage=len(kept) / len(results), match=match, exact=exact)


def _worst(results: Sequence[Compared]) -> list[Compared]:
    """Misses, the most confident first, then the least similar. Tools take turns, so that one cannot hide the rest."""
    turns: Counter[str] = Counter()
    ranked = []
    for result in sorted((r for r in results if not r.match), key=lambda r: (-r.confidence, r.similarity)):
        turns[result.real.tool] += 1
        ranked.append((turns[result.real.tool], result))
    return [result for _, result in sorted(ranked, key=lambda pair: pair[0])]


def _miss(result: Compared) -> Miss:
    real, answered = result.real, result.source != UNANSWERED
    return Miss(
        episode=result.episode,
        step=result.index + 1,
        tool=real.action.tool_id,
        arguments=real.arguments,
        source=result.source,
        confidence=result.confidence,
        similarity=result.similarity,
        real=real.observation,
        predicted=result.text if answered else None,
        reason=None if answered else result.text,
        difference=result.difference,
        diff=reply_diff(result.text, real.observation) if answered else [],
    )
