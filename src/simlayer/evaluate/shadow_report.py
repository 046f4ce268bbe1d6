"""The report of `shadow`: agreement per tool, drift, and which tools are safe to simulate."""

from collections import Counter
from typing import Literal, Self

from msgspec import Struct, field

from simlayer.core.files import PathLike
from simlayer.evaluate.agents.statistics import interval
from simlayer.evaluate.shadow_findings import Comparison, Drift, Finding, read_findings

DEFAULT_MINIMUM = 0.9

_KEPT_MISSES = 3
_KEPT_CHANGES = 20

Verdict = Literal["safe", "unsafe", "drifted", "undecided"]


class ToolAgreement(Struct, kw_only=True):
    tool: str
    calls: int
    agreement: float
    interval: tuple[float, float]  # Wilson, 95%
    similarity: float
    sources: dict[str, int]
    verdict: Verdict
    misses: list[Comparison]  # the most confident ones


class DriftCount(Struct, kw_only=True):
    tool: str
    of: str
    change: str
    seen: int


class ShadowReport(Struct, kw_only=True):
    world: str | None  # its digest
    compared: int
    agreement: float | None
    dropped: int
    failed: int
    out_of_step: int
    earlier_worlds: int  # comparisons with other versions of the world, which are left out
    problem: str | None  # the world's last failure
    minimum: float
    safe_to_simulate: list[str]
    tools: list[ToolAgreement]
    drift: list[DriftCount]


class _ToolTally(Struct):
    agreed: int = 0
    similarity: float = 0.0
    sources: Counter[str] = field(default_factory=Counter)
    misses: list[Comparison] = field(default_factory=list)


class _WorldTally(Struct):
    tools: dict[str, _ToolTally] = field(default_factory=dict)
    drift: dict[str, Counter[tuple[str, str]]] = field(default_factory=dict)
    unchecked: Counter[str] = field(default_factory=Counter)
    problem: str | None = None


class Tally:
    """Running totals of findings, in memory that does not grow with their number."""

    def __init__(self) -> None:
        self._worlds: dict[str, _WorldTally] = {}
        self._latest = ""

    @classmethod
    def of_log(cls, episodes: PathLike) -> Self:
        """Of every run of `shadow` that wrote to this file of episodes."""
        tally = cls()
        for finding in read_findings(episodes):
            tally.add(finding)
        return tally

    def add(self, finding: Finding) -> None:
        self._latest = finding.world or self._latest
        if self._latest not in self._worlds:
            self._worlds[self._latest] = self._worlds.pop("", _WorldTally())
        world = self._worlds[self._latest]
        if isinstance(finding, Comparison):
            tool = world.tools.setdefault(finding.tool, _ToolTally())
            tool.agreed += finding.agreed
            tool.similarity += finding.similarity
            tool.sources[finding.source] += 1
            if not finding.agreed:
                tool.misses = sorted([*tool.misses, finding], key=lambda miss: -miss.confidence)[:_KEPT_MISSES]
        elif isinstance(finding, Drift):
            changes = world.drift.setdefault(finding.tool, Counter())
            if len(changes) < _KEPT_CHANGES or (finding.of, finding.change) in changes:
                changes[finding.of, finding.change] += 1
        else:
            world.unchecked[finding.why] += finding.count
            world.problem = finding.problem or world.problem

    def report(self, minimum: float = DEFAULT_MINIMUM) -> ShadowReport:
        """About the world that was shadowed last, since a world that has been learned again starts a new record."""
        world = self._worlds.get(self._latest, _WorldTally())
        tools = [_agreement(name, tool, name in world.drift, minimum) for name, tool in sorted(world.tools.items())]
        compared = sum(tool.calls for tool in tools)
        everything = sum(tool.sources.total() for each in self._worlds.values() for tool in each.tools.values())
        return ShadowReport(
            world=self._latest or None,
            compared=compared,
            agreement=sum(tool.agreed for tool in world.tools.values()) / compared if compared else None,
            dropped=world.unchecked["dropped"],
            failed=world.unchecked["failed"],
            out_of_step=world.unchecked["out_of_step"],
            earlier_worlds=everything - compared,
            problem=world.problem,
            minimum=minimum,
            safe_to_simulate=[tool.tool for tool in tools if tool.verdict == "safe"],
            tools=tools,
            drift=[
                DriftCount(tool=name, of=of, change=change, seen=seen)
                for name, changes in sorted(world.drift.items())
                for (of, change), seen in changes.items()
            ],
        )


def _agreement(name: str, tool: _ToolTally, drifted: bool, minimum: float) -> ToolAgreement:
    calls = tool.sources.total()
    low, high = interval(tool.agreed, calls)
    verdict: Verdict = (
        "drifted" if drifted else "safe" if low >= minimum else "unsafe" if high < minimum else "undecided"
    )
    return ToolAgreement(
        tool=name,
        calls=calls,
        agreement=tool.agreed / calls,
        interval=(low, high),
        similarity=tool.similarity / calls,
        sources=dict(tool.sources.most_common()),
        verdict=verdict,
        misses=tool.misses,
    )
