"""The search for a hypothesis. Replies and effects each depend on the other, so it alternates between them."""

import traceback
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from itertools import pairwise

from simlayer.core.progress import Progress
from simlayer.learn.search import hidden
from simlayer.learn.search.base import Carry
from simlayer.learn.search.budget import COSTLY
from simlayer.learn.search.calls import RecordedCall, ReplyCluster, sort_outcomes
from simlayer.learn.search.climb import adopt_evident, climb, prune
from simlayer.learn.search.defaults import assume_defaults, refine_defaults
from simlayer.learn.search.flags import add_switches
from simlayer.learn.search.hypothesis import Hypothesis, ReplyRule
from simlayer.learn.search.replies import find_clauses
from simlayer.learn.search.residuals import Residuals
from simlayer.runtime.world import World

# The search sees a sample of this many steps, which keeps its time bounded. Its rules are then measured on all.
MOST_STEPS = 1200

_ENOUGH_CALLS = 3  # of one outcome
_MOST_ROUNDS = 4
_STORE_STAGES = 3
_LARGE = 200


class Induction:
    """The search for one group of tools.

    Args:
        tools: With how many of each one's replies are yet to be explained.
        prefix: Starts each new name in the state.
        taken: Names that are not free.
    """

    def __init__(
        self,
        world: World,
        episodes: Sequence[Sequence[RecordedCall]],
        tools: Mapping[str, int],
        progress: Progress,
        prefix: str,
        taken: Collection[str],
    ) -> None:
        self.progress = progress
        self.problems: dict[str, str] = {}  # by tool
        chosen = _sample([[call for call in calls if call.tool in tools] for calls in episodes])
        starts = [calls[0].base for calls in chosen]
        calls = [call for episode in chosen for call in episode]
        for number, episode in enumerate(chosen):
            for call in episode:
                call.episode = number
            for call, following in pairwise(episode):
                call.onward = None if following.base is call.base else Carry(call.base, following.base)
        for number, call in enumerate(calls):
            call.number = number
        self.outcomes = sort_outcomes(calls)
        self.writes = [o for found in self.outcomes.values() for o in found if o.calls[0].writes and not o.failed]
        self.best = Hypothesis(chosen, starts, prefix, sum(tools.values()))
        self.best.taken, self.best.counts_calls = taken, world.spec.backend != "shared"
        self._finished: set[str] = set()
        self._solved: dict[str, tuple[object, ...]] = {}

    def run(self) -> None:
        if not self.best.calls:
            return
        assume_defaults(self.best)
        adopt_evident(self.best, self.writes)
        self._find_replies(self.best, "given state", exploratory=True)
        refine_defaults(self.best)
        self._settle(self.best, "given state")
        self._attempt("defaults", refine_defaults)
        self._attempt("switches", partial(add_switches, self.writes, self.outcomes))
        tried: set[ReplyCluster] = set()
        for _ in range(_STORE_STAGES):
            if not (stores := hidden.new_stores(self.best, self.writes, tried)):
                break
            tried |= {store.outcome for store in stores}
            self._attempt("hidden collections", *(partial(hidden.add_stores, stores, s) for s in (False, True)))
        self._attempt("hidden flags", lambda hypothesis: hidden.add_marks(hypothesis, self.writes))
        self._settle(self.best, "final rules", exploratory=False)
        if self.best.hidden:
            adopt_evident(self.best, self.writes)
        # Pruning may have taken away what a reply was working around.
        self._find_replies(self.best, "final rules", exploratory=False)

    def unexplained_tools(self) -> list[str]:
        return list(dict.fromkeys(call.tool for call in self.best.calls if self.best.marks[call.number] < 1))

    def _attempt(self, stage: str, *proposals: Callable[[Hypothesis], bool]) -> None:
        """Adopt the best of the proposals, if it improves the hypothesis once the rest has adapted to it."""
        start = self.best
        for propose in proposals:
            if not start.budget.is_spent and Residuals(self.best).unexpected and propose(trial := start.copy()):
                self._find_replies(trial, stage, exploratory=True)
                prune(trial)
                adopt_evident(trial, self.writes)
                self._settle(trial, stage)
                if trial.objective > self.best.objective:
                    self.best = trial

    def _settle(self, hypothesis: Hypothesis, stage: str, exploratory: bool = True) -> None:
        for _ in range(_MOST_ROUNDS):
            self._find_replies(hypothesis, stage, exploratory)
            if hypothesis.budget.is_spent or not climb(hypothesis, self.writes):
                break
        else:
            self._find_replies(hypothesis, stage, exploratory)
        prune(hypothesis)

    def _find_replies(self, hypothesis: Hypothesis, stage: str, exploratory: bool) -> None:
        stateful = Residuals(hypothesis).stateful()
        for done, (tool, outcomes) in enumerate(self.outcomes.items()):
            self.progress(f"learning {stage}", done, len(self.outcomes))
            calls, old = self.calls_of(tool), hypothesis.clauses.get(tool, [])
            inputs = (
                exploratory,
                [list(hypothesis.effects.get(outcome, ())) for outcome in outcomes],
                _visible(hypothesis, calls),
            )
            usable = bool(old) and _sound(hypothesis, old)
            if self._solved.get(tool) == (old, *inputs) or (
                usable and self._may_stand(hypothesis, tool, exploratory, stateful)
            ):
                continue
            if not exploratory:
                self._finished.add(tool)
            try:
                new = find_clauses(hypothesis, outcomes, calls, exploratory)
            except (
                Exception
            ):  # the search meets data of every shape, and one tool's must not cost the others their rules
                self.problems.setdefault(tool, failure(f"the search for {tool}"))
                new = []
            if exploratory or not usable or hypothesis.objective_of(new, calls) >= hypothesis.objective_of(old, calls):
                hypothesis.clauses[tool] = new
            self._solved[tool] = hypothesis.clauses[tool], *inputs
        hypothesis.refresh()
        if any(isinstance(part, dict | list) and len(part) > _LARGE for part in hypothesis.starts[0].values()):
            costly = {tool for tool, work in hypothesis.budget.last.items() if work > COSTLY}
            hypothesis.set_aside = costly - Residuals(hypothesis).stateful()

    def _may_stand(self, hypothesis: Hypothesis, tool: str, exploratory: bool, stateful: set[str]) -> bool:
        """Whether a tool's clauses need no new search, though the state has changed."""
        if tool in hypothesis.set_aside or (
            exploratory and all(hypothesis.marks[c.number] == 1 for c in self.calls_of(tool))
        ):
            return True
        # When effort runs short, a costly search is repeated only where more state may help, and once at the end.
        if hypothesis.budget.last[tool] < COSTLY or not hypothesis.budget.is_short:
            return False
        return tool not in stateful if exploratory else tool in self._finished

    def calls_of(self, tool: str) -> list[RecordedCall]:
        return sorted((call for outcome in self.outcomes[tool] for call in outcome.calls), key=lambda call: call.number)


def failure(what: str) -> str:
    """The message for the exception that is being handled."""
    return f"{what} failed, so recordings and guesses answer instead; please report this:\n{traceback.format_exc()}"


def _visible(hypothesis: Hypothesis, calls: Sequence[RecordedCall]) -> list[object]:
    """The states at some calls. Large parts are left out: they wait for the final search, since each search is slow."""
    states = (state for call in calls for state in hypothesis.states[call.number])
    return [
        {key: _LARGE if isinstance(v, dict | list) and len(v) > _LARGE else v for key, v in s.items()} for s in states
    ]


def _sound(hypothesis: Hypothesis, clauses: list[ReplyRule]) -> bool:
    """Whether clauses that were found under other effects can still carry the present ones."""
    outcomes = {outcome for clause in clauses for outcome in clause.covers}
    if any(clause.lets and not hypothesis.effects.get(clause.outcome) for clause in clauses):
        return False
    carried = {clause.outcome: clause for clause in clauses}
    return all(
        outcome in carried
        and all(
            name == "result" or name in carried[outcome].lets for name in outcome.calls[0].made if effect.uses(name)
        )
        for outcome in outcomes
        for effect in hypothesis.effects.get(outcome, ())
    )


def _sample(episodes: list[list[RecordedCall]]) -> list[list[RecordedCall]]:
    """Evenly spread episodes with about `MOST_STEPS` in all, and others for the outcomes that those seldom have."""
    episodes = [calls[: MOST_STEPS // 2] for calls in episodes if calls]
    stride = -(-sum(map(len, episodes)) // MOST_STEPS)
    chosen, seen = [], Counter(call.shape for calls in episodes[:: stride or 1] for call in calls)
    for at, calls in enumerate(episodes):
        if not at % stride:
            chosen.append(calls)
        elif seen.total() < 2 * MOST_STEPS and any(seen[call.shape] < _ENOUGH_CALLS for call in calls):
            chosen.append(calls)
            seen.update(call.shape for call in calls)
    return chosen
