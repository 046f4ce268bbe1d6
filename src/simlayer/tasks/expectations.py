"""The check that is an expression."""

import ast

from simlayer.core.records import Action, Observation
from simlayer.rules.expression import MISMATCH, Expression, Scope, evaluate, parse
from simlayer.rules.limits import LimitExceeded, bounded
from simlayer.tasks import changes
from simlayer.tasks.calls import is_guess, value_of
from simlayer.tasks.context import CheckContext, Finding
from simlayer.tasks.guessed import first_guess, rests_on_a_guess
from simlayer.world.definition import WorldDefinition


def expect(expression: Expression, probe: Action | None, world: WorldDefinition, ending: CheckContext) -> Finding:
    """Evaluates a check on the final state, and with a `probe` on the reply to that call too."""
    scope, doubts = ending.scope, ending.unexplained if "state" in expression.uses else []
    try:
        if probe is not None:
            seen = ending.read(probe)
            if seen.source != "recording":  # one that a write may have outdated is not replayed
                doubts = doubts or [write for write in ending.unexplained if world.dependencies.affects(write, probe)]
            if not doubts and is_guess(seen):
                return None, f"the world could only guess the reply to {probe.tool_id}"
            scope = scope | _reply(seen)
        if doubts:
            return _known_failure(expression, probe, world, ending.scope) or (None, changes.unknown_effect(doubts))
        if rests_on_a_guess(expression, scope):
            return None, first_guess(enumerate(scope["calls"], 1))
        return _finding(expression, scope)
    except (LimitExceeded, RecursionError) as error:
        return None, f"it was stopped: {error}"


def parts_of(expression: Expression, joint: type[ast.boolop]) -> list[Expression]:
    """The expressions that `and` or `or` joins at the top."""
    tree = parse(expression.source)
    if not (isinstance(tree, ast.BoolOp) and isinstance(tree.op, joint)):
        return [expression]
    return [Expression(ast.unparse(part), expression.uses) for part in tree.values]


def _known_failure(
    expression: Expression, probe: Action | None, world: WorldDefinition, end: Scope
) -> "Finding | None":
    """The failure of a part that the known changes broke: it would hold if the state were still the initial one.

    A part that did not hold at the start may be the very work that the unknown write did.
    """
    start = end | {"state": end["before"]}
    if probe is not None:
        first, last = (changes.read_in(world, each["state"], probe) for each in (start, end))
        if first is None or last is None:
            return None
        start, end = start | _reply(first), end | _reply(last)
    for part in parts_of(expression, ast.And):
        finding = _finding(part, end)
        if finding[0] or rests_on_a_guess(part, end):
            continue
        if part.uses.isdisjoint(("state", "reply", "text")) or _finding(part, start)[0]:
            return finding
    return None


def _reply(seen: Observation) -> Scope:
    return {"reply": value_of(seen), "text": seen.text}


def _finding(expression: Expression, scope: Scope) -> Finding:
    try:
        return (True, "") if expression(scope) else (False, _found(expression, scope))
    except KeyError as error:
        return False, f"there is no {error}"
    except MISMATCH as error:
        return False, f"it does not apply to the data: {error}"


def _found(expression: Expression, scope: Scope) -> str:
    """For a comparison, the value of the side that is not written out."""
    checked, written = expression.tree, parse(expression.source)
    if not (isinstance(checked, ast.Compare) and isinstance(written, ast.Compare)):
        return ""
    side, shown = checked.left, written.left
    if not any(isinstance(node, ast.Name) for node in ast.walk(side)):
        side, shown = checked.comparators[0], written.comparators[0]
    return f"{ast.unparse(shown)} is {changes.short(bounded(evaluate(side, scope)))}"
