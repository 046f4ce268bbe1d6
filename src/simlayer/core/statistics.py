"""What a few trials do and do not show."""

from collections.abc import Sequence
from math import comb, sqrt

Z = 1.959964


def interval(passed: int, trials: int) -> tuple[float, float]:
    """Wilson's 95% interval for a pass rate, to four places."""
    low, high = wilson(passed, trials) if trials else (0.0, 1.0)
    return round(low, 4), round(high, 4)


def wilson(passed: float, trials: float) -> tuple[float, float]:
    centre = (passed + Z**2 / 2) / (trials + Z**2)
    half = Z * sqrt(passed * (trials - passed) / trials + Z**2 / 4) / (trials + Z**2)
    return max(centre - half, 0.0), min(centre + half, 1.0)


def clustered_mean(clusters: Sequence[Sequence[float]]) -> tuple[float, float | None]:
    """The mean of all values, and half its 95% interval where those of a cluster may go together.

    The interval is the normal one, so there is none for under ten clusters.
    """
    count = sum(map(len, clusters))
    mean = sum(map(sum, clusters)) / count
    if len(clusters) < 10:
        return mean, None
    squares = sum((sum(values) - mean * len(values)) ** 2 for values in clusters)
    return mean, Z * sqrt(squares * len(clusters) / (len(clusters) - 1)) / count


def pass_all(passed: int, trials: int, k: int) -> float | None:
    """pass^k: an unbiased estimate of the chance that `k` trials all pass. `None` with fewer than `k` trials."""
    return comb(passed, k) / comb(trials, k) if trials >= k else None


def chance_of_drop(passed: int, trials: int, passed_before: int, trials_before: int) -> float:
    """Fisher's exact test, one-sided: the chance of so few passes now, if the rate has not changed."""
    passes, everything = passed + passed_before, trials + trials_before
    ways = sum(comb(passes, n) * comb(everything - passes, trials - n) for n in range(passed + 1))
    return ways / comb(everything, trials)
