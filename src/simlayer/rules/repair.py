"""Bringing the state in line with a reply that is known to be true."""

import ast
import re
from collections.abc import Sequence

from msgspec import Struct

from simlayer.core import jsontext
from simlayer.core.jsontext import NOT_JSON, Json, same_reply
from simlayer.core.overlay import State, flatten
from simlayer.core.records import Observation
from simlayer.core.state import ABSENT, FrozenDict, KeyPath, get_in, set_in
from simlayer.rules.expression import MISMATCH, Expression, Scope, compile_path, evaluate, split_path
from simlayer.rules.functions import as_text
from simlayer.rules.limits import LimitExceeded, this_thread
from simlayer.rules.observer import Observer
from simlayer.rules.rule import Fired, Rule, fire_first
from simlayer.rules.template import Fields, Items, Literal, Template, Text

# What the true reply shows each hole of a template to be.
Holes = list[tuple[Expression, Json]]


class Reconciled(Struct):
    state: State
    rule: Rule | None  # the rule whose changes were made
    reproduced: bool  # whether the rules, on the repaired state, give the true reply
    taken_in: bool = False  # the rule's `observe` stored what the reply shows


def reconcile(rules: Sequence[Rule], given: Scope, predicted: Fired | None, truth: Observation) -> Reconciled:
    """The state after a call whose reply was `truth`. `predicted` is what the first rule that applies did.

    Where the rules predicted something else, find the rule whose reply has the true reply's shape. Its `observe` says
    what to take in. If it has none, its holes are read backwards: a hole that shows a place in the state corrects that
    place, and one that shows a variable (a generated id, say) fixes the variable for the rule's changes.
    """
    if predicted and _agrees(predicted, truth) and predicted.rule.observer is None:
        return Reconciled(predicted.raw_state, predicted.rule, True)
    # The rules that say the most are tried first, since a reply that is one hole has the shape of anything.
    expected = predicted.rule.spec if predicted else None
    likely = sorted(rules, key=lambda rule: (isinstance(rule.reply, Expression), rule.spec is not expected))
    for rule in [predicted.rule] if predicted and _agrees(predicted, truth) else likely:
        try:
            if (holes := _holes(rule, given, truth)) is None:
                continue
            if rule.observer is not None:
                return _taken_in(rules, rule, rule.observer, given, truth, predicted)
            state = flatten(given["state"])
            return _repaired(rules, rule, holes, given | {"state": state, "before": state}, truth)
        except (*MISMATCH, LimitExceeded):
            continue
    # A record with a field more or less than the template has is still a record.
    for rule in likely:
        if rule.observer and not (truth.failed or rule.spec.is_error) and rule.read(truth.text) is not NOT_JSON:
            return _taken_in(rules, rule, rule.observer, given, truth, predicted)
    if truth.failed or predicted is None or (predicted.reply is not None and predicted.reply.failed):
        return Reconciled(given["state"], None, False)
    return Reconciled(predicted.raw_state, predicted.rule, False)


def _agrees(fired: Fired, truth: Observation) -> bool:
    return fired.reply is not None and same_reply(fired.reply.text, truth.text)


def _taken_in(
    rules: Sequence[Rule], rule: Rule, observer: Observer, given: Scope, truth: Observation, predicted: Fired | None
) -> Reconciled:
    state = observer.take_in(observer.replay(given, truth.text if rule.spec.text else rule.read(truth.text)))
    reproduced = predicted is not None and _agrees(predicted, truth)
    if not (reproduced or rule.changes):
        again = fire_first(rules, given | {"state": state, "before": state})
        reproduced = again is not None and _agrees(again, truth)
    return Reconciled(state, rule, reproduced, taken_in=True)


def _holes(rule: Rule, given: Scope, truth: Observation) -> Holes | None:
    if rule.reply is None or (truth.failed and isinstance(rule.reply, Expression) and not rule.spec.is_error):
        return None
    value = truth.text if rule.spec.text is not None else rule.read(truth.text)
    if value is NOT_JSON:
        return None
    scope = _known(rule, given)
    if rule.spec.text is not None and isinstance(rule.reply, Expression):
        return [(rule.reply, _read_back(rule.reply, truth.text, scope))]
    holes: Holes = []
    return holes if _match(rule.reply, value, scope, holes) else None


def _known(rule: Rule, given: Scope, fixed: Scope | None = None) -> Scope:
    """The scope with each variable that can be computed."""
    scope = dict(given)
    for name, template in rule.lets.items():
        try:
            scope[name] = fixed[name] if fixed and name in fixed else template(scope)
        except MISMATCH:
            continue
    return scope


def _match(template: Template, value: Json, scope: Scope, holes: Holes) -> bool:
    match template:
        case Literal():
            return bool(template.value == value)
        case Expression():
            holes.append((template, value))
            return True
        case Items():
            pairs = isinstance(value, list) and len(value) == len(template.items)
            return pairs and all(_match(t, v, scope, holes) for t, v in zip(template.items, value, strict=True))
        case Fields():
            try:
                fields = {as_text(key(scope)): item for key, item in template.fields}
            except MISMATCH:
                return False
            same_keys = isinstance(value, dict) and value.keys() == fields.keys()
            return same_keys and all(_match(item, value[key], scope, holes) for key, item in fields.items())
        case Text():
            return isinstance(value, str) and _match_text(template, value, scope, holes)


def _match_text(template: Text, text: str, scope: Scope, holes: Holes) -> bool:
    pattern, unknown = "", []
    for index, part in enumerate(template.parts):
        if isinstance(part, str):
            pattern += re.escape(part)
        elif part.uses <= {"args"}:
            try:
                pattern += re.escape(as_text(part(scope)))
            except MISMATCH:
                return False
        else:
            # An atomic group up to the next literal keeps the match linear.
            following = template.parts[index + 1] if index + 2 < len(template.parts) else None
            pattern += f"(?>(.*?)(?={re.escape(following)}))" if isinstance(following, str) else "(.*)"
            unknown.append(part)
    if not (found := re.fullmatch(pattern, text, re.DOTALL)):
        return False
    holes += [(hole, _read_back(hole, shown, scope)) for hole, shown in zip(unknown, found.groups(), strict=True)]
    return True


def _read_back(hole: Expression, shown: str, scope: Scope) -> Json:
    """The value that reads as `shown` inside text: data if the hole held data, and otherwise the text itself."""
    try:
        was_text = isinstance(hole(scope), str)
    except MISMATCH:
        was_text = True
    value = NOT_JSON if was_text else jsontext.parsed(shown)
    return shown if value is NOT_JSON or isinstance(value, str) else value


def _repaired(rules: Sequence[Rule], rule: Rule, holes: Holes, given: Scope, truth: Observation) -> Reconciled:
    fixed: Scope = {}
    inside = [found for hole, value in holes for found in _fix_variable(rule, hole.tree, value, given, fixed)]
    before = given["state"]
    if rule.when is not None:
        before = _made_true(rule, rule.when.tree, _known(rule, given, fixed))
    # Variables are worked out before the changes, so what they show corrects the state as it was then.
    for hole, value in inside:
        if not isinstance(hole.tree, ast.Name):
            before = _shown(rule, hole.tree, value, _known(rule, given | {"state": before}, fixed))
    scope = _known(rule, given | {"state": before, "before": before}, fixed)
    for change in rule.changes:
        change.apply(scope)
    for hole, value in holes:
        if not isinstance(hole.tree, ast.Name) or hole.tree.id == "state":
            scope["state"] = _shown(rule, hole.tree, value, scope)
    state = scope["state"]
    again = None if rule.changes else fire_first(rules, given | {"state": state, "before": state})
    return Reconciled(state, rule, again is not None and _agrees(again, truth))


def _fix_variable(rule: Rule, tree: ast.expr, value: Json, given: Scope, fixed: Scope) -> Holes:
    """If `tree` is a variable, note its true value and that of those it is built from, and give the holes inside."""
    if not isinstance(tree, ast.Name) or tree.id not in rule.lets:
        return []
    fixed[tree.id] = value
    inner: Holes = []
    if not _match(rule.lets[tree.id], value, _known(rule, given), inner):
        return []
    return inner + [found for hole, part in inner for found in _fix_variable(rule, hole.tree, part, given, fixed)]


def _place(rule: Rule, tree: ast.expr, scope: Scope) -> KeyPath | None:
    """Where in the state `tree` points, following variables and `find`."""
    match tree:
        case ast.Name(id="state"):
            return ()
        case ast.Name(id=name) if isinstance(template := rule.lets.get(name), Expression):
            return _place(rule, template.tree, scope)
        case ast.Subscript(value=container, slice=key) if not isinstance(key, ast.Slice):
            parent = _place(rule, container, scope)
            return None if parent is None else (*parent, *_key(key, scope))
        case ast.Call(func=ast.Name(id="find"), args=[items, field, wanted]):
            if (parent := _place(rule, items, scope)) is not None:
                name, value, found = evaluate(field, scope), evaluate(wanted, scope), get_in(scope["state"], parent, [])
                return (*parent, next((i for i, x in enumerate(found) if get_in(x, [name]) == value), len(found)))
    return None


def _key(tree: ast.expr, scope: Scope) -> KeyPath:
    with this_thread.budget:
        return compile_path([tree])(scope)


def _shown(rule: Rule, tree: ast.expr, value: Json, scope: Scope) -> FrozenDict:
    """The state, given that `tree` is `value` in it."""
    state: FrozenDict = scope["state"]
    if (path := _place(rule, tree, scope)) is not None:
        if get_in(state, path) == value or not (path or isinstance(value, dict)):
            return state
        if path and isinstance(parent := get_in(state, path[:-1]), list) and path[-1] == len(parent):
            path, value = path[:-1], [*parent, value]
        state = set_in(state, path, value)
    elif isinstance(value, list) and (source := _selected_from(tree)) is not None:
        path = _place(rule, source, scope)
        if path is not None and isinstance(items := get_in(state, path), list):
            state = set_in(state, path, _with_selection(items, evaluate(tree, scope), value))
    return state


def _selected_from(tree: ast.expr) -> ast.expr | None:
    """The `items` of `[x for x in items if ...]`."""
    match tree:
        case ast.ListComp(elt=ast.Name(id=item), generators=[ast.comprehension(target=ast.Name(id=bound)) as loop]):
            return loop.iter if item == bound else None
    return None


def _with_selection(items: list[Json], expected: list[Json], shown: list[Json]) -> list[Json]:
    """`items`, where a filter that should have given `expected` gave `shown`."""
    missing = [item for item in shown if item not in items]
    result = []
    for item in items:
        if item in shown or item not in expected:
            result.append(item)
        elif missing:
            result.append(missing.pop(0))
    return result + missing


def _made_true(rule: Rule, test: ast.expr, scope: Scope) -> FrozenDict:
    """The state with a simple condition made to hold; others are left as they are."""
    state: FrozenDict = scope["state"]
    match test:
        case ast.BoolOp(op=ast.And(), values=parts):
            for part in parts:
                state = _made_true(rule, part, scope | {"state": state})
        case ast.Compare(left=left, ops=[ast.Eq()], comparators=[ast.Constant(value=value)]) if split_path(left):
            state = _shown(rule, left, value, scope)
        case ast.Compare(left=key, ops=[ast.NotIn()], comparators=[container]):
            wanted = evaluate(key, scope)
            match container:
                case ast.Call(func=ast.Name(id="pluck"), args=[items, ast.Constant(value=str(field))]):
                    if (path := _place(rule, items, scope)) and isinstance(found := get_in(state, path), list):
                        state = set_in(state, path, [x for x in found if get_in(x, [field]) != wanted])
                case _ if (path := _place(rule, container, scope)) is not None:
                    if isinstance(found := get_in(state, path), dict):
                        state = set_in(state, (*path, wanted), ABSENT)
                    elif isinstance(found, list):
                        state = set_in(state, path, [item for item in found if item != wanted])
    return state
