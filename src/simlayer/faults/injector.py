"""What a plan's faults do to one call. Nothing here changes: an injector takes `FaultCounters` and gives the next."""

from collections.abc import Generator

from msgspec import Struct
from msgspec.structs import replace
from rpds import List

from simlayer.core.errors import SimlayerError
from simlayer.core.http import is_route
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Action, Observation
from simlayer.faults.context import Target
from simlayer.faults.fault import DECLINED, Acting, Answer, Ask, Fault, FaultCall, FaultEffect, chance
from simlayer.faults.http import BodyView, with_failure
from simlayer.faults.kinds import KINDS
from simlayer.faults.plan import FaultPlan

SECONDS_PER_CALL = 1.0


class FaultCounter(Struct, frozen=True, omit_defaults=True):
    """What one entry has seen of an episode."""

    count: int = 0  # the calls that it matched
    since: int = 0  # for a lasting condition, the count at which it began
    note: Json = None


class FaultCounters(Struct, frozen=True):
    """What a plan's entries have seen of an episode, and where they fired."""

    accounts: tuple[FaultCounter, ...]
    fired: "List[tuple[int, int]]" = List()  # an entry's index, and its count then

    @classmethod
    def opening(cls, plan: FaultPlan) -> "FaultCounters":
        return cls((FaultCounter(),) * len(plan.entries))

    def idled(self, plan: FaultPlan, clock: float, seconds: float) -> float:
        """The clock after a caller in real time let `seconds` pass since its last call.

        Real time counts only while a fault waits for it. Otherwise a slow agent would see other times than a quick one.
        """
        ends = [entry.ends(counter.note) for entry, counter in zip(plan.entries, self.accounts, strict=True)]
        return max(clock, min(max(ends, default=clock), clock - SECONDS_PER_CALL + seconds))


class FaultDecision(Struct, frozen=True):
    """What the faults made of a call, and the counters after it. The reply carries `fault` if one fired."""

    effect: FaultEffect
    counters: FaultCounters


Deciding = Generator[Ask, Answer | None, FaultDecision]


class FaultInjector:
    """Decides which entry of a plan, if any, disturbs one call."""

    def __init__(
        self, plan: FaultPlan, counters: FaultCounters, seed: int, clock: float, target: Target, action: Action
    ) -> None:
        """Counts the call. `action` is under its tool's own name."""
        self._plan, self._fired, self._target = plan, counters.fired, target
        self._counters = list(counters.accounts)
        self._answers: dict[str, Answer] = {}
        offered = plan.offered[target.id]
        added = offered.parameters.keys() - target.parameters.keys() if offered is not target else ()
        declines = any(action.arguments.get(name) == DECLINED for name in added)
        self._continues = not declines and any(action.arguments.get(name) for name in added)
        if not self._continues and not action.arguments.keys().isdisjoint(added):
            action = replace(action, arguments={k: v for k, v in action.arguments.items() if k not in added})
        self._action = action
        self._matching = [i for i in plan.selecting[target.id] if plan.entries[i].selects_arguments(action.arguments)]
        if declines:
            self._matching = [index for index in self._matching if plan.entries[index].offer(target) is None]
        self._calls: dict[int, FaultCall] = {}
        for index, entry in enumerate(plan.entries):
            counter, due = self._counters[index], False
            count = counter.count + (matches := index in self._matching)
            key = f"{seed} {plan.identities[index]} {count}"
            if matches:
                places = plan.places[index]
                due = count in places if places is not None else entry.rate is None or chance(key) < entry.rate
                since = counter.since or (count if due and entry.lasts else 0)
                counter = self._counters[index] = FaultCounter(count, since, counter.note)
            if (due := due or counter.since > 0) or counter.note is not None:
                call = FaultCall(plan.context, target, action, clock, key, due, counter.note, offered, self._continues)
                self._calls[index] = call
        self._places = [counter.since or counter.count for counter in self._counters]
        self._blank = FaultCall(plan.context, target, action, clock, "", False, None, offered, self._continues)

    @property
    def conditions(self) -> list[Fault]:
        """The entries that are due on this call, and that a domain's engine acts out."""
        due = (self._plan.entries[index] for index, call in self._calls.items() if call.due and index in self._matching)
        return [entry for entry in due if entry.is_condition]

    def decide(self) -> Deciding:
        """The first entry that fires wins. One that finds nothing to act on passes the call to the next."""
        for index, call in self._calls.items():
            entry = self._plan.entries[index]
            if index not in self._matching or self._too_late(entry):
                continue
            if (effect := (yield from self._act(entry, call))) is not None:
                place = (index, self._places[index]) if call.due else None
                return self._decision(self._marked(entry, effect), place)
        answer = yield from self._answer(Ask(self._action))
        assert answer is not None
        if not self._continues:
            return self._decision(FaultEffect(answer.reply, self._action), None)
        return self._decision(self._marked(self._offering(), FaultEffect(answer.reply)), None)

    def observed(self, answer: Answer) -> FaultCounters:
        """The counters after a call whose reply is known, so that no fault fires on it."""
        self._answers[self._action.key] = answer
        return self._decision(FaultEffect(answer.reply, self._action), None).counters

    def counters(self) -> FaultCounters:
        """The counters as they stand during this call."""
        for index, call in self._calls.items():
            if call.note is not self._counters[index].note:
                self._counters[index] = replace(self._counters[index], note=call.note)
        return FaultCounters(tuple(self._counters), self._fired)

    def catch_up(self, counters: FaultCounters) -> None:
        """Go on from later counters, because other calls ran while this one waited for its answer."""
        self._counters, self._fired = list(counters.accounts), counters.fired
        for index, call in self._calls.items():
            call.note = self._counters[index].note

    def _act(self, entry: Fault, call: FaultCall) -> Acting:
        asked: list[Action] = []
        view = BodyView() if is_route(self._target.name) else None
        with KINDS.blaming(entry.kind):
            acted = entry.act(call)
            effect = (yield from self._drive(entry, acted, asked, view)) if isinstance(acted, Generator) else acted
        if effect is None:
            return None
        if not isinstance(effect, FaultEffect) or not isinstance(effect.reply, Observation):
            raise SimlayerError(f"the fault kind {entry.kind!r} must return None or a FaultEffect with an Observation")
        if not (effect.performed is None or self._continues or effect.performed.key in self._answers):
            raise SimlayerError(f"the fault kind {entry.kind!r} gave as `performed` a call that it did not `ask` for")
        if view is not None:
            reply, failure = view.restore(effect.reply), entry.http_failure()
            effect = replace(effect, reply=with_failure(reply, failure, effect.seconds) if failure else reply)
        if effect.performed is None and asked and not self._plan.context.simulated:
            return replace(effect, performed=asked[-1])  # a real call cannot be taken back
        return effect

    def _drive(self, entry: Fault, acting: Acting, asked: list[Action], view: BodyView | None) -> Acting:
        """Run a fault's generator to its end, and add to `asked` each call that it makes."""
        try:
            ask = next(acting)
            while True:
                if ask.action.tool_id != self._action.tool_id:
                    raise SimlayerError(f"the fault kind {entry.kind!r} may ask only for the tool that it hit")
                if not ask.behind:
                    # Reads too: on a real environment, whether a tool writes is only a guess.
                    if any(ask.action.key == earlier.key for earlier in asked):
                        raise SimlayerError(
                            f"the fault kind {entry.kind!r} asked twice for the same call of {ask.action.tool}; "
                            "a call is made only once, so a fault cannot repeat it"
                        )
                    asked.append(ask.action)
                answer = yield from self._answer(ask)
                ask = acting.send(replace(answer, reply=view.show(answer.reply)) if view and answer else answer)
        except StopIteration as done:
            effect: FaultEffect | None = done.value
            return effect

    def _answer(self, ask: Ask) -> Generator[Ask, Answer | None, Answer | None]:
        if self._continues:
            return None if ask.behind else Answer(self._resumed())
        if ask.behind:
            return (yield ask)
        if (key := ask.action.key) not in self._answers:
            answer = yield ask
            assert answer is not None
            self._answers[key] = answer
        return self._answers[key]

    def _resumed(self) -> Observation:
        for index, call in self._calls.items():
            if (reply := self._plan.entries[index].resume(call)) is not None:
                return reply
        return self._blank.error("bad_arguments", "the cursor is invalid or has expired")

    def _offering(self) -> Fault:
        entries = (self._plan.entries[index] for index in self._plan.selecting[self._target.id])
        return next(entry for entry in entries if entry.offer(self._target) is not None)

    def _too_late(self, entry: Fault) -> bool:
        """Whether an earlier entry has made the real call, which cannot be taken back, and then not fired."""
        if self._plan.context.simulated or not self._answers or entry.rewrites:
            return False
        return entry.alters or (self._target.writes and any(map(self._took_effect, self._answers.values())))

    def _took_effect(self, answer: Answer) -> bool:
        return not answer.reply.failed or self._plan.context.failures_write

    def _marked(self, entry: Fault, effect: FaultEffect) -> FaultEffect:
        performed = None if self._continues else effect.performed
        answer = None if performed is None else self._answers[performed.key]
        fault: JsonObject = {"kind": entry.kind, "applied": answer is not None and self._took_effect(answer)}
        if performed is not None and performed != self._action:
            fault["arguments"] = performed.arguments
        if effect.delays:
            fault["seconds"] = effect.seconds
        if "guess" in (effect.reply.source, answer and answer.reply.source):
            fault["guessed"] = True
        return replace(effect, reply=replace(effect.reply, source="fault", fault=fault), performed=performed)

    def _decision(self, effect: FaultEffect, place: tuple[int, int] | None) -> FaultDecision:
        if effect.performed is not None:
            for index, call in self._calls.items():
                self._plan.entries[index].settle(call, self._answers[effect.performed.key])
        if place is not None:
            self._fired = self._fired.push_front(place)
        return FaultDecision(effect, self.counters())
