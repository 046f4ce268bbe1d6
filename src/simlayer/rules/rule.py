"""Running rules: a call and a state in, a reply and the next state out."""

import ast
import copy
from collections.abc import Sequence
from functools import cached_property

from msgspec import UNSET, Struct

from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json
from simlayer.core.overlay import State, flatten
from simlayer.core.records import Observation
from simlayer.core.state import FrozenDict
from simlayer.rules import styles
from simlayer.rules.change import Change, compiled
from simlayer.rules.expression import MISMATCH, Expression, Scope, split_path
from simlayer.rules.functions import as_text
from simlayer.rules.layouts.layout import Layout
from simlayer.rules.limits import LimitExceeded, bounded, this_thread
from simlayer.rules.observer import Observer
from simlayer.rules.spec import RuleSpec
from simlayer.rules.template import Fields, Literal, Template, compile_template
from simlayer.storage.document import SpecError

# The variables that the caller puts in a rule's scope.
GIVEN = ("args", "state", "before", "nth", "now", "noise")
RESERVED = (*GIVEN, "reply", "text", "item", "key", "true", "false", "null")
CONTRADICTED = 0.5  # the most confidence that is left of what a recording proves wrong
_LEAST_CONFIDENCE = 0.5  # of a learned rule whose answers are more than guesses


class Fired(Struct):
    """What a rule did. `reply` is `None` for a rule that only changes the state."""

    rule: "Rule"
    raw_state: State
    reply: Observation | None
    reused_id: bool = False  # a learned change made up an id that was taken, and so replaced another record

    @property
    def state(self) -> FrozenDict:
        """The state after the rule's changes, as JSON."""
        state: FrozenDict = flatten(self.raw_state)
        return state


class Rule:
    """A checked `RuleSpec`. Building one raises `SpecError`."""

    def __init__(self, spec: RuleSpec) -> None:
        self.spec = spec
        self.written = spec.written()
        evidence = None if self.written else spec.learned
        self.confidence = evidence.confidence if evidence else 0.5 if spec.partial else 1.0
        # The text of a rule that is not trusted gives way to a valid recording.
        self.trusted = not spec.partial and (evidence is None or (evidence.accuracy == 1 and evidence.support > 0))
        # A rule that was drafted from a tool's description has no support, and was never measured.
        self.often_wrong = bool(
            evidence and evidence.support and (evidence.confidence < _LEAST_CONFIDENCE or evidence.accuracy == 0)
        )
        self.contradicted_at: str | None = None  # a recorded step, as `EPISODE:STEP`
        names = set(GIVEN)
        self.lets = _compile_lets(spec, names)
        self.when = None if spec.when is None else compiled("when", Expression, spec.when, names)
        self.sure_if = None if spec.sure_if is None else compiled("sure_if", Expression, spec.sure_if, names)
        self.changes = []
        for index, change in enumerate(spec.change):
            try:
                self.changes.append(Change(change, names))
            except SpecError as spec_error:
                raise spec_error.under("change", index) from None
        self.observer = None if spec.observe is None else Observer(spec.observe, names, self.lets, self.changes)
        self._creating = [] if self.written else [change for change in self.changes if self._makes_up_id(change)]
        self.reply = _compile_reply(spec, names)
        self.layout = _compile_layout(spec)
        self.structured = None
        if spec.structured is not UNSET:
            self.structured = compiled("structured", compile_template, spec.structured, {*names, "reply", "text"})
        needed = self._with_lets(self.when.uses if self.when else frozenset())
        # Variables that `when` does not use wait for it, since it may be what makes them safe to compute.
        self._early = [(name, value) for name, value in self.lets.items() if name in needed]
        self._late = [(name, value) for name, value in self.lets.items() if name not in needed]
        shown = needed | self._with_lets(self.reply.uses if self.reply else frozenset())
        self.reads_state = "state" in shown or "before" in shown
        self.makes_up_values = not shown.isdisjoint(("noise", "now"))
        stored = (self._with_lets(change.value.uses) for change in self.changes if change.value is not None)
        self.stores_reply = any(not names.isdisjoint(shown & self.lets.keys()) for names in stored)
        # A learned constant may be state that the recordings never saw change.
        self.is_constant = not shown and not self.written

    def contradict(self, place: str, *, reply_holds: bool) -> None:
        """Doubt it, since a recorded step shows its reply or its changes to be wrong."""
        self.contradicted_at, self.confidence = self.contradicted_at or place, min(self.confidence, CONTRADICTED)
        self.trusted &= reply_holds or self.written

    def _makes_up_id(self, change: Change) -> bool:
        """Whether it stores a value under an id that comes from neither the arguments nor a record."""
        key = split_path(change.keys[-1])
        if change.verb != "set" or change.each or change.when or key is None:
            return False
        source = self.lets.get(key[0])
        for part in key[1]:  # as in `note.id`
            if not isinstance(source, Fields) or not isinstance(part, ast.Constant):
                return False
            source = next((v for k, v in source.fields if isinstance(k, Literal) and k.value == part.value), None)
        if source is None or "args" in self._with_lets(source.uses):
            return False
        # A place in the state is a counter if the rule changes it, and else names a record, such as the current user.
        if isinstance(source, Expression) and split_path(source.tree):
            return any(other.place == source.source for other in self.spec.change)
        return True

    def _with_lets(self, names: frozenset[str]) -> frozenset[str]:
        for name, value in reversed(self.lets.items()):
            if name in names:
                names |= value.uses
        return names

    def fire(self, given: Scope) -> Fired | None:
        """`None` if `when` is false. Raises one of `MISMATCH` if the data is not as the rule expects."""
        scope = dict(given)
        with this_thread.budget:
            for name, value in self._early:
                scope[name] = value.run(scope)
            if self.when is not None and not self.when.run(scope):
                return None
            for name, value in self._late:
                scope[name] = value.run(scope)
            rule = self if self.sure_if is None or self.sure_if.run(scope) else self._unsure
            reused_id = False
            for change in self.changes:
                reused_id = reused_id or (change in self._creating and change.replaces_record(scope))
                scope["state"] = change.run(scope)
            return Fired(rule, scope["state"], rule._answer(scope), reused_id)

    @cached_property
    def _unsure(self) -> "Rule":
        """This rule where `sure_if` is false."""
        rule = copy.copy(self)
        rule.trusted, rule.confidence = False, min(self.confidence, _LEAST_CONFIDENCE)
        return rule

    def read(self, text: str) -> Json:
        """The data of a reply that is written as this rule writes its `json`, or `NOT_JSON`."""
        return self.layout.parse(text) if self.layout else styles.parse(text)

    def _answer(self, scope: Scope) -> Observation | None:
        if self.reply is None:
            return None
        measured: dict[int, int] = {}  # the structured content usually holds the reply
        spec, value = self.spec, bounded(self.reply.run(scope), measured)
        if self.layout:
            text = self.layout.render(value, partial=self.confidence <= _LEAST_CONFIDENCE)
        else:
            text = styles.render(value, spec.style, spec.escape) if spec.text is None else as_text(value)
        structured: Json = None
        if self.structured is not None:
            scope["reply"], scope["text"] = value, text
            structured = bounded(self.structured.run(scope), measured)
        if spec.code is not None:
            return Observation(text, None, True, "rule", self.confidence, error={"code": spec.code, "message": text})
        return Observation(text, structured, spec.is_error, "rule", self.confidence)


def fire_first(rules: Sequence[Rule], given: Scope, passed_over: list[str] | None = None) -> Fired | None:
    """Fire the first rule that applies. `passed_over` collects why the others did not."""
    for number, rule in enumerate(rules, 1):
        try:
            if fired := rule.fire(given):
                return fired
            reason = "`when` is false"
        except MISMATCH as error:
            reason = f"it found no {error}" if isinstance(error, KeyError) else str(error)
        except (LimitExceeded, RecursionError, MemoryError) as error:
            raise InputError(f"rule {number} of {rule.spec.tool} was stopped: {error}") from None
        if passed_over is not None:
            passed_over.append(f"rule {number}: {reason}")
    return None


def _compile_lets(spec: RuleSpec, names: set[str]) -> dict[str, Template]:
    lets = {}
    for name, value in spec.let.items():
        if not name.isidentifier() or name in RESERVED:
            raise SpecError(["let", name], f"{name!r} cannot name a variable; choose another name")
        try:
            lets[name] = compiled(name, compile_template, value, names)
        except SpecError as spec_error:
            raise spec_error.under("let") from None
        names.add(name)
    return lets


def _compile_layout(spec: RuleSpec) -> Layout | None:
    if spec.layout is None:
        return None
    if isinstance(spec.layout, str):  # reading a world puts each named layout in place of its name
        raise SpecError(["layout"], f"there is no layout {spec.layout!r} under `layouts`")
    if spec.json is UNSET:
        raise SpecError(["layout"], "a layout writes data; give that as `json`")
    try:
        return Layout(spec.layout)
    except SpecError as spec_error:
        raise spec_error.under("layout") from None


def _compile_reply(spec: RuleSpec, names: set[str]) -> Template | None:
    if spec.text is not None and spec.json is not UNSET:
        raise SpecError(["json"], "give the reply as `text` or as `json`, not both")
    if spec.text is not None:
        return compiled("text", compile_template, spec.text, names)
    if spec.json is not UNSET:
        return compiled("json", compile_template, spec.json, names)
    if not spec.change:
        raise SpecError([], "the rule does nothing; give it `text`, `json` or `change`")
    return None
