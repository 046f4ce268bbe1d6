"""A rule's changes to the state."""

import re
from collections.abc import Callable, Collection, Set
from typing import TypeVar

from msgspec import UNSET

from simlayer.core.jsontext import Json
from simlayer.core.lazy import lazy
from simlayer.core.overlay import DICTS, LISTS, WIDE, State, extend, flatten, read_in, write_in
from simlayer.core.state import ABSENT, EMPTY, KeyPath
from simlayer.rules.expression import BadExpression, Expression, Scope, compile_path, split_path
from simlayer.rules.limits import ITEM, size_of, this_thread
from simlayer.rules.spec import ChangeSpec
from simlayer.rules.template import compile_template
from simlayer.storage.document import SpecError

T = TypeVar("T")

_VERBS = ("set", "merge", "append", "extend", "delete")
_LARGE = 10_000
_EACH = re.compile(r"\s*([A-Za-z_]\w*)\s+in\s+(.+)", re.DOTALL)


def compiled(key: str, build: Callable[[Json, Collection[str]], T], data: Json, names: Collection[str]) -> T:
    """`build(data, names)`, with any complaint placed at `key`."""
    try:
        return build(data, names)
    except BadExpression as error:
        raise SpecError([key], str(error)) from None


class Change:
    """A checked `ChangeSpec`. Building one raises `SpecError`."""

    def __init__(self, spec: ChangeSpec, names: Set[str]) -> None:
        verbs = [verb for verb in _VERBS if getattr(spec, verb) is not None]
        if len(verbs) != 1:
            raise SpecError([], f"a change needs exactly one of {', '.join(_VERBS)}")
        self.verb = verb = verbs[0]
        if (spec.value is UNSET) != (verb == "delete"):
            raise SpecError([verb], "`delete` takes no `value`" if verb == "delete" else f"`{verb}` needs a `value`")
        if spec.where is not None and verb not in ("delete", "merge"):
            raise SpecError(["where"], "`where` goes with `delete` or `merge`")
        self.variable, self.each = "", None
        if spec.each is not None:
            if not (loop := _EACH.fullmatch(spec.each)):
                raise SpecError(["each"], "write it as `name in expression`, such as `x in args.items`")
            self.variable, self.each = loop[1], compiled("each", Expression, loop[2], names)
            names = names | {self.variable}
        place = split_path(compiled(verb, Expression, getattr(spec, verb), names).tree)
        if place is None or place[0] != "state" or not place[1]:
            raise SpecError([verb], "name a place inside the state, such as `state.items[args.id]`")
        self.keys = place[1]
        self.when = None if spec.when is None else compiled("when", Expression, spec.when, names)
        names = names if spec.where is None else names | {"item", "key"}
        self.where = None if spec.where is None else compiled("where", Expression, spec.where, names)
        self.value = compiled("value", compile_template, None if spec.value is UNSET else spec.value, names)

    @lazy
    def _path(self) -> Callable[[Scope], KeyPath]:
        return compile_path(self.keys)

    def apply(self, scope: Scope) -> None:
        """Replace `scope["state"]` with the changed state, as frozen JSON."""
        with this_thread.budget:
            scope["state"] = flatten(self.run(scope))

    def run(self, scope: Scope) -> State:
        """The changed state. The caller holds the budget."""
        if self.each is None:
            return self._run_once(scope)
        inner, items = dict(scope), self.each.run(scope)
        this_thread.budget.spend(ITEM * len(items))
        for item in items:
            inner[self.variable] = item
            inner["state"] = self._run_once(inner)
        state: State = inner["state"]
        return state

    def replaces_record(self, scope: Scope) -> bool:
        """Whether an object is at the place already."""
        return isinstance(read_in(scope["state"], self._path(scope)), DICTS)

    def _run_once(self, scope: Scope) -> State:
        state: State = scope["state"]
        if self.when is None or self.when.run(scope):
            path = self._path(scope)
            state = write_in(state, path, self._new_value(state, path, scope))
        return state

    def _new_value(self, state: State, path: KeyPath, scope: Scope) -> Json:
        if self.where is not None:
            return self._selected(flatten(read_in(state, path)), self.where, dict(scope))
        if self.verb == "delete":
            return ABSENT
        value = self.value.run(scope)
        size = size_of(value)
        if self.verb == "set" and size > _LARGE:
            # A large collection or database that takes the place of its older self costs only what it grew by.
            size = max(0, size - size_of(flatten(read_in(state, path))))
        # It counts in full even where it is shared, or a state put inside itself would double for free.
        this_thread.budget.spend(size)
        if self.verb == "set":
            return value
        if self.verb == "merge":
            return _merged(read_in(state, path, EMPTY), value)
        old, added = read_in(state, path, []), [value] if self.verb == "append" else value
        if not isinstance(old, LISTS) or not isinstance(added, list):
            raise TypeError(f"`{self.verb}` works on lists")
        return extend(old, added)

    def _selected(self, collection: Json, where: Expression, scope: Scope) -> Json:
        """`collection` with the items that meet `where` deleted, or merged with the value."""
        if collection is ABSENT:
            return ABSENT
        if not isinstance(collection, dict | list):
            raise TypeError("`where` selects from a list or an object")
        kept = []
        for key, item in collection.items() if isinstance(collection, dict) else enumerate(collection):
            scope["key"], scope["item"] = key, item
            if not where.run(scope):
                kept.append((key, item))
            elif self.verb == "merge":
                kept.append((key, {**item, **(fields := self.value.run(scope))}))
                this_thread.budget.spend(size_of(fields))
        return dict(kept) if isinstance(collection, dict) else [item for _, item in kept]


def _merged(old: Json, fields: Json) -> Json:
    if not (isinstance(old, DICTS) and isinstance(fields, dict) and len(old) >= WIDE):
        return {**flatten(old), **fields}
    for key, value in fields.items():
        old = write_in(old, (str(key),), value)
    return old
