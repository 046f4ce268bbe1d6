"""The report of `shadow`: agreement per tool, drift, and which tools are safe to simulate."""

from collections import Counter
from typing import Literal, Self

from msgspec import Struct, field

from simlayer.core.statistics import interval
from simlayer.fidelity.shadow.findings import Comparison, Drift, Effect, Finding, read_findings
from simlayer.storage.files import PathLike

DEFAULT_MINIMUM = 0.9

_KEPT_MISSES = 3
_KEPT_CHANGES = 20
_KEPT_CASES = 10_000

Verdict = Literal["safe", "unsafe", "drifted", "undecided"]


class ToolAgreement(Struct, kw_only=True):
    """How far the world agreed with one real tool, and whether that makes it safe to simulate."""

    tool: str
    calls: int
    agreement: float
    distinct: int = 0  # calls that differ in their arguments or their real reply
    interval: tuple[float, float]  # Wilson, 95%, over the distinct calls
    similarity: float
    sources: dict[str, int]
    verdict: Verdict
    lacks: str | None = None  # the evidence that an undecided tool is waiting for
    misses: list[Comparison]  # the most confident ones


class DriftCount(Struct, kw_only=True):
    tool: str
    of: str
    change: str
    seen: int


class ShadowReport(Struct, kw_only=True):
    """What `shadow-report` prints."""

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
    writes: bool = False
    cases: dict[str, bool] = field(default_factory=dict)  # whether a distinct call agreed every time
    effects: dict[str, bool] = field(default_factory=dict)  # the same, of the reads that showed a distinct write
    guessed: set[str] = field(default_factory=set)  # cases
    forms: dict[str, str] = field(default_factory=dict)  # of the real reply, by case

    def add(self, found: Comparison) -> None:
        self.agreed += found.agreed
        self.similarity += found.similarity
        self.sources[found.source] += 1
        self.writes |= found.writes
        _note(self.cases, found.case, found.agreed)
        if found.source == "guess" and found.case in self.cases:
            self.guessed.add(found.case)
        if not found.agreed:
            self.misses = sorted([*self.misses, found], key=lambda miss: -miss.confidence)[:_KEPT_MISSES]
        if found.case in self.cases:
            self.forms[found.case] = found.form

    def lacks(self, minimum: float) -> str | None:
        """The evidence that the tool still needs to be called safe, if any."""

        def enough(agreed: int, count: int) -> bool:
            return count > 0 and interval(agreed, count)[0] >= minimum

        if not enough(sum(self.cases.values()), len(self.cases)) or not enough(self.agreed, self.sources.total()):
            return "more distinct calls that agree"
        if not enough(sum(agreed for case, agreed in self.cases.items() if case not in self.guessed), len(self.cases)):
            return "answers that are not guesses"
        if self.writes and not enough(sum(self.effects.values()), len(self.effects)):
            return "later reads that confirm what its calls changed"
        if not self.writes:
            # A mock that always gave the commonest reply would get those calls right too, so they are no evidence.
            ((commonest, count),) = Counter(self.forms.values()).most_common(1)
            others = [self.cases[case] for case, form in self.forms.items() if form != commonest or count == 1]
            if not enough(sum(others), len(others)):
                return "replies that differ from its commonest one, by more than the arguments that they echo"
        return None


def _note(cases: dict[str, bool], case: str, agreed: bool) -> None:
    if case in cases or len(cases) < _KEPT_CASES:
        cases[case] = cases.get(case, True) and agreed


class _WorldTally(Struct):
    tools: dict[str, _ToolTally] = field(default_factory=dict)
    drift: dict[str, Counter[tuple[str, str]]] = field(default_factory=dict)
    unchecked: Counter[str] = field(default_factory=Counter)
    problem: str | None = None


class Tally:
    """Running totals of findings, in bounded memory."""

    def __init__(self) -> None:
        self._worlds: dict[str, _WorldTally] = {}
        self._latest = ""

    @classmethod
    def of_log(cls, episodes: PathLike) -> Self:
        """The totals of every run of `shadow` that wrote to this file of episodes."""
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
            world.tools.setdefault(finding.tool, _ToolTally()).add(finding)
        elif isinstance(finding, Effect):
            if finding.tool in world.tools:
                _note(world.tools[finding.tool].effects, finding.case, finding.agreed)
        elif isinstance(finding, Drift):
            changes = world.drift.setdefault(finding.tool, Counter())
            if len(changes) < _KEPT_CHANGES or (finding.of, finding.change) in changes:
                changes[finding.of, finding.change] += 1
        else:
            world.unchecked[finding.why] += finding.count
            world.problem = finding.problem or world.problem

    def report(self, minimum: float = DEFAULT_MINIMUM) -> ShadowReport:
        """The report on the world that was shadowed last. A world that is learned again starts a new count."""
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
    low, high = interval(sum(tool.cases.values()), len(tool.cases))
    lacks = tool.lacks(minimum)
    verdict: Verdict = "drifted" if drifted else "unsafe" if high < minimum else "undecided" if lacks else "safe"
    return ToolAgreement(
        tool=name,
        calls=calls,
        agreement=tool.agreed / calls,
        distinct=len(tool.cases),
        interval=(low, high),
        similarity=tool.similarity / calls,
        sources=dict(tool.sources.most_common()),
        verdict=verdict,
        lacks=lacks if verdict == "undecided" else None,
        misses=tool.misses,
    )
