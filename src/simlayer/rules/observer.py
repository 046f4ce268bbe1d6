"""A rule's `observe`: taking in what a real reply shows."""

from collections.abc import Mapping, Sequence, Set
from contextlib import suppress

from simlayer.core.jsontext import Json
from simlayer.core.overlay import State
from simlayer.rules.change import Change, compiled
from simlayer.rules.expression import MISMATCH, Scope
from simlayer.rules.limits import LimitExceeded, this_thread
from simlayer.rules.spec import ObserveSpec
from simlayer.rules.template import Template, compile_template
from simlayer.storage.document import SpecError


class Observer:
    """A checked `ObserveSpec`, with the variables and changes of its rule. Building one raises `SpecError`."""

    def __init__(
        self, spec: ObserveSpec, names: Set[str], lets: Mapping[str, Template], changes: Sequence[Change]
    ) -> None:
        self._lets, self._own_changes = dict(lets), changes
        self._changes = []
        names = names | {"reply"}
        for name, value in spec.let.items():
            if name not in lets:
                raise SpecError(["observe", "let", name], f"the rule has no variable {name!r}")
            try:
                self._lets[name] = compiled(name, compile_template, value, names)
            except SpecError as spec_error:
                raise spec_error.under("observe", "let") from None
        for index, change in enumerate(spec.change):
            try:
                self._changes.append(Change(change, names))
            except SpecError as spec_error:
                raise spec_error.under("observe", "change", index) from None

    def replay(self, given: Scope, reply: Json) -> Scope:
        """The scope after the rule's own changes, with the real values of its variables.

        The call may name a record that the state lacks. Variables and changes that need it are then left out.
        """
        scope = given | {"reply": reply}
        for name, template in self._lets.items():
            with suppress(*MISMATCH, LimitExceeded):
                scope[name] = template(scope)
        return scope | {"state": _changed(self._own_changes, scope)}

    def take_in(self, scope: Scope) -> State:
        """The state with what the reply shows. `scope` is from `replay`."""
        return _changed(self._changes, scope)


def _changed(changes: Sequence[Change], scope: Scope) -> State:
    scope = dict(scope)
    for change in changes:
        with suppress(*MISMATCH, LimitExceeded), this_thread.budget:
            scope["state"] = change.run(scope)
    state: State = scope["state"]
    return state
