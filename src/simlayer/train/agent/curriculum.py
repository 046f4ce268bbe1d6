"""Which faults the next episodes meet: more of those that the agent now fails on."""

from collections.abc import Mapping, Sequence
from random import Random

from simlayer.runtime.conditions import CLEAN

_MEMORY = 32  # about so many episodes of a fault make up its rate of failure
_FLOOR = 0.05  # so that a fault which is mastered still comes up


class Curriculum:
    """`clean` is the fixed share of episodes with no fault. Unless it `adapts`, the faults share the rest evenly."""

    def __init__(self, faults: Sequence[str], clean: float, *, adapts: bool) -> None:
        self.failing = dict.fromkeys(faults, 0.5)
        self._clean, self._adapts = clean, adapts

    @property
    def shares(self) -> dict[str, float]:
        weights = {name: _FLOOR + rate if self._adapts else 1.0 for name, rate in self.failing.items()}
        rest = (1 - self._clean) / sum(weights.values())
        return {CLEAN: self._clean} | {name: rest * weight for name, weight in weights.items()}

    def choose(self, seed: int) -> str:
        shares = self.shares
        return Random(f"faults {seed}").choices(list(shares), list(shares.values()))[0]

    def learn(self, name: str, *, fired: bool, passed: bool) -> None:
        """A fault that did not fire is not to blame for a failure."""
        if name in self.failing:
            self.failing[name] += ((fired and not passed) - self.failing[name]) / _MEMORY

    @property
    def metrics(self) -> dict[str, float]:
        failing = {f"failing/{name}": rate for name, rate in self.failing.items()}
        return failing | {f"share/{name}": share for name, share in self.shares.items()}

    def recall(self, history: Sequence[Mapping[str, float]]) -> None:
        """Go on from the `metrics` that a checkpoint holds."""
        for entry in history:
            self.failing = {name: entry.get(f"failing/{name}", rate) for name, rate in self.failing.items()}
