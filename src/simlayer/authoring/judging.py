"""Judging a draft. Rounds are compared on the episodes that the author sees. The held-out ones only score the end."""

import random
import statistics
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager

from msgspec import Struct
from msgspec.structs import replace

from simlayer.authoring import blocks
from simlayer.authoring.author import Draft
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Episode
from simlayer.fidelity.check import CheckReport, check_world
from simlayer.fidelity.check.report import Miss
from simlayer.fidelity.check.watched_runner import WatchedRunner
from simlayer.learn.with_code import Code, join
from simlayer.runtime.replay import replay_all
from simlayer.runtime.world import World
from simlayer.world.folder import Contents, write_folder

# The learned rules were fitted to the very episodes that they are compared on. So a first version of the code may lose
# a reply to them for so many that it gains.
_GAINS_FOR_A_LOSS = 10
_PLACES_NAMED = 5
_RESAMPLES = 2000


class Version(Struct, frozen=True):
    """A draft with the learned rules that it leaves work for, and what `check` says of that world."""

    draft: Draft
    report: CheckReport

    def gains_over(self, other: "Version") -> Counter[str]:
        """By tool, how many more replies are right. Data never shown, or an unexplained order, is no loss."""
        now, before = self._free_run_misses(), other._free_run_misses()
        gains = Counter(miss.tool for place, miss in before.items() if place not in now)
        gains.subtract(miss.tool for miss in self._losses(other))
        return gains

    def _losses(self, other: "Version") -> list[Miss]:
        before, causes = other._free_run_misses(), self.report.cause_by_place()
        new = [miss for place, miss in self._free_run_misses().items() if place not in before]
        return [miss for miss in new if causes[miss.place].fails and not causes[miss.place].is_unexplained_order]

    def _free_run_misses(self) -> dict[str, Miss]:
        return {miss.place: miss for miss in self.report.misses if "free-run" in miss.modes}

    def objection(self, best: "Version") -> str:
        """Why this must not replace `best`, if it must not."""
        gains = self.gains_over(best)
        losses = -gains
        allowed = 0 if best.draft.source else (+gains).total() // _GAINS_FOR_A_LOSS
        if losses.total() > allowed:
            worse = ", ".join(f"{tool} ({count} more wrong)" for tool, count in losses.items())
            places = [miss.place for miss in self._losses(best) if miss.tool in losses][:_PLACES_NAMED]
            rival = "the last version kept" if best.draft.source else "learned rules"
            return f"it does worse than {rival} at {worse}; mend the misses at {', '.join(places)}"
        if not best.draft.source and gains.total() <= 0 and not self.report.passed:
            return "it does no better than learned rules"
        return ""


class HeldOut(Struct):
    """Counts by tool, in a free run. `code_right` and `code_total` are of the calls that the code did not pass on."""

    right: Counter[str]
    total: Counter[str]
    code_right: Counter[str]
    code_total: Counter[str]
    reached: set[int]
    matched: dict[str, dict[str, bool]] = {}  # by episode, then by place

    @property
    def share(self) -> float:
        return self.right.total() / self.total.total()

    def interval(self) -> tuple[float, float]:
        """Of 95% for `share`. Whole episodes are resampled, since their misses cluster."""
        counts, chance = [(sum(each.values()), len(each)) for each in self.matched.values()], random.Random(0)
        samples = (chance.choices(counts, k=len(counts)) for _ in range(_RESAMPLES))
        cuts = statistics.quantiles([sum(r for r, _ in each) / sum(n for _, n in each) for each in samples], n=40)
        return round(cuts[0], 4), round(cuts[-1], 4)


class Judge:
    """`learned` is the world of the episodes that the author sees, and `present` the code that the world has."""

    def __init__(self, learned: Contents, present: Code, *, state_is_given: bool, allow_code: bool) -> None:
        self._learned, self._defaults, self._allow_code = learned, present.defaults, allow_code
        self.given: JsonObject = learned.state if state_is_given else {}
        written = [rule for rule in learned.spec.rules if rule.written()]
        spec = replace(learned.spec, rules=written, defaults=present.defaults, tasks=[], learned=None)
        # The author gets no learned rules: their layout of the state would only be in its way.
        self.authors_world = replace(learned, spec=spec, state=present.state | self.given)
        self.rules = Version(Draft("", self.authors_world.state), self._check(learned))

    def feedback(self, draft: Draft) -> CheckReport:
        """What `check` says in the author's world."""
        report = self._check(self._code(draft).added_to(replace(self.authors_world, state=draft.state)))
        return replace(report, passed=report.passed and bool(draft.source))

    def version(self, draft: Draft, feedback: CheckReport, edited: Collection[blocks.Block]) -> Version:
        """The best world that the draft makes: whole, or without its tools that the learned rules do better."""
        whole = self.joined(draft, feedback)
        gains, useless = whole.gains_over(self.rules), {tool.name for tool in whole.report.tools if not tool.free_run}
        choices = tools_to_drop({tool: -1 if tool in useless else gains[tool] for tool in self.coded_tools(whole)})
        versions = [self.joined(without(draft, tools, edited)) for tools in choices]
        return max([*versions, whole], key=lambda each: (not each.objection(self.rules), each.report.free_run))

    def coded_tools(self, version: Version) -> set[str]:
        return {tool.name for tool in version.report.tools if tool.sources.keys() & {"code", "crash"}}

    def score(self, draft: Draft, episodes: Sequence[Episode]) -> HeldOut:
        """As `simlayer score` would. A call on which the code fails is wrong. Raises `CodeError`."""
        found = HeldOut(Counter(), Counter(), Counter(), Counter(), set())
        with self._opened(draft) as (contents, runner):
            world = World(contents, runner=runner)
            world.start(faults=[])  # follows the recordings of a shared back end, which is no step's own doing
            for episode, steps in replay_all(world, episodes, "free-run"):
                _take(runner)
                for each in steps:
                    crash, branches = _take(runner)
                    if each.step.is_truth:
                        tool, right = (
                            each.step.action.tool_id,
                            not crash and bool(each.comparison and each.comparison.match),
                        )
                        by_code = bool(crash or (each.prediction and each.prediction.source == "code"))
                        found.right[tool] += right
                        found.total[tool] += 1
                        found.matched.setdefault(episode.id, {})[f"{episode.id}:{each.index + 1}"] = right
                        found.code_right[tool] += right and by_code
                        found.code_total[tool] += by_code
                        found.reached |= branches if right else set()
        return found

    def miss_classes(self, draft: Draft, episodes: Sequence[Episode], score: HeldOut) -> Counter[str]:
        """The classes of the causes that `check` gives for the misses of `score`."""
        missed = [place for each in score.matched.values() for place, right in each.items() if not right]
        if not missed:
            return Counter()
        with self._opened(draft) as (contents, _):
            causes = self._check(contents, episodes).cause_by_place()
        return Counter(causes[place].kind for place in missed if place in causes)

    def joined(self, draft: Draft, feedback: CheckReport | None = None) -> Version:
        with self._opened(draft) as (contents, _):
            same = feedback and (contents.spec.rules, contents.state) == (self.authors_world.spec.rules, draft.state)
        return Version(draft, feedback if feedback and same else self._check(contents))

    @contextmanager
    def _opened(self, draft: Draft) -> Iterator[tuple[Contents, WatchedRunner | None]]:
        if not draft.source:
            yield self._learned, None
            return
        with closing(WatchedRunner(draft.source.encode(), allow_code=self._allow_code)) as runner:
            yield join(self._learned, self._code(draft), runner), runner

    def _code(self, draft: Draft) -> Code:
        return Code(draft.source.encode(), draft.state, self._defaults)

    def _check(self, contents: Contents, episodes: Sequence[Episode] | None = None) -> CheckReport:
        with tempfile.TemporaryDirectory() as folder:
            write_folder(folder, replace(contents, spec=replace(contents.spec, tasks=[])))
            return check_world(folder, episodes=episodes, allow_code=self._allow_code)


def tools_to_drop(gains: dict[str, int]) -> list[set[str]]:
    """The sets to try: those that lose to the rules, and with them those that gain nothing, which may share data."""
    worse, no_better = ({tool for tool, gain in gains.items() if gain < least} for least in (0, 1))
    return [] if not worse else [worse] if worse == no_better else [worse, no_better]


def without(draft: Draft, tools: Collection[str], edited: Collection[blocks.Block]) -> Draft:
    names = {*tools, *(tool.partition("/")[2] for tool in tools)}
    return replace(draft, source=blocks.without_tools(draft.source, names, edited))


def _take(runner: WatchedRunner | None) -> tuple[str, set[int]]:
    return runner.take() if runner else ("", set())
