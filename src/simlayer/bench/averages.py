"""Means of values from 0 to 1, with 95% intervals that take the episode as the unit: its rows are not independent."""

from collections.abc import Sequence
from statistics import fmean

from msgspec import Struct

from simlayer.core.statistics import Z, wilson

Episodes = Sequence[Sequence[float]]  # the values of each episode's rows

_FEW = (12.706, 4.303, 3.182)  # Student's t for the degrees of freedom at which the series is poor
_WIDEST = 0.25  # the largest variance that a value from 0 to 1 can have


class Estimate(Struct, frozen=True):
    """A mean and its interval, from 0 to 100."""

    mean: float
    low: float
    high: float
    rows: int


def estimate(groups: Sequence[Episodes]) -> Estimate:
    """The mean of the groups' means. The interval is Wilson's, for as many independent rows as would vary as much."""
    means = [fmean(value for episode in group for value in episode) for group in groups]
    mean, episodes = fmean(means), sum(map(len, groups))
    variance = sum(map(_variance, groups, means)) / len(groups) ** 2
    if variance > 1e-12 and 0 < mean < 1:
        size = mean * (1 - mean) / variance * (Z / _t(max(episodes - len(groups), 1))) ** 2
    else:
        size = episodes
    low, high = wilson(max(mean, 0) * size, size)  # a judge may give a score below its scale
    rows = sum(len(episode) for group in groups for episode in group)
    return Estimate(round(100 * mean, 4), round(100 * low, 4), round(100 * high, 4), rows)


def _variance(episodes: Episodes, mean: float) -> float:
    """Of the mean, by the cluster-robust formula."""
    if (count := len(episodes)) < 2:
        return _WIDEST
    squares = sum((sum(episode) - mean * len(episode)) ** 2 for episode in episodes)
    return count / (count - 1) * squares / sum(map(len, episodes)) ** 2


def _t(freedom: int) -> float:
    if freedom <= len(_FEW):
        return _FEW[freedom - 1]
    return Z + (Z**3 + Z) / (4 * freedom) + (5 * Z**5 + 16 * Z**3 + 3 * Z) / (96 * freedom**2)
