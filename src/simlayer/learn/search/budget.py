"""A bound on the whole search, in the rough microseconds of `synthesis.terms.Meter`."""

COSTLY = 400_000  # a search for one tool's clauses that is not worth repeating lightly

_BASE = 14_000_000
_PER_TOOL = 700_000
_LEAST = 2_000_000
_PER_CALL = 40_000
_PER_MISS = 150_000  # of the rules that the search builds on: there is no more to gain than those


class SearchBudget:
    def __init__(self, tools: int, calls: int, misses: int) -> None:
        self.allowed = min(_BASE + _PER_TOOL * tools, _LEAST + _PER_CALL * calls, _LEAST + _PER_MISS * misses)
        self.spent = 0.0
        self.last: dict[str, float] = {}  # what the last search for each tool's clauses cost

    @property
    def is_spent(self) -> bool:
        return self.spent > self.allowed

    @property
    def is_short(self) -> bool:
        return self.spent > 0.6 * self.allowed

    def spend(self, tool: str, work: float) -> None:
        self.last[tool] = work
        self.spent += work

    def effort(self, so_far: float) -> float:
        """The share of full effort for the next reply of a tool that has taken `so_far` already."""
        return (0.4 if self.is_spent else 1) * (0.2 if so_far > 2 * COSTLY else 1)
