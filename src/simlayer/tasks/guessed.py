"""Whether an expression's value rests on a reply that the world only guessed."""

import ast
from collections.abc import Iterable
from typing import Any, NoReturn

from simlayer.core.jsontext import JsonObject
from simlayer.rules.expression import MISMATCH, Expression, Scope


class _Read(Exception):
    """An expression looked at what was only guessed."""


class _Guessed:
    """Stands in for a guessed value, and raises `_Read` on any use. `isinstance` asks for `__class__`."""

    def _refuse(self, *_: object) -> NoReturn:
        raise _Read

    __bool__ = __eq__ = __ne__ = __hash__ = __len__ = __iter__ = __contains__ = __getitem__ = __repr__ = _refuse
    __class__: Any = property(_refuse)


def first_guess(calls: Iterable[tuple[int, JsonObject]]) -> str:
    """Words for a finding, from calls with their numbers."""
    number, call = next((number, call) for number, call in calls if call["guessed"])
    return f"the world could only guess the reply to {call['tool']} in step {number}"


def rests_on_a_guess(expression: Expression, scope: Scope) -> bool:
    """Whether it reads the reply or the success of one of the `calls` that was guessed. What was asked is no guess."""
    if "calls" not in expression.uses or not any(call["guessed"] for call in scope["calls"]):
        return False
    if any(isinstance(node, ast.Is | ast.IsNot) for node in ast.walk(expression.tree)):
        return True  # the one use that a value cannot notice
    hidden = dict.fromkeys(("text", "reply", "is_error", "applied"), _Guessed())
    veiled = scope | {"calls": [call | hidden if call["guessed"] else call for call in scope["calls"]]}
    try:
        return _truth(expression, veiled) != _truth(expression, scope)
    except _Read:
        return True


def _truth(expression: Expression, scope: Scope) -> bool | str:
    try:
        return bool(expression(scope))
    except MISMATCH as error:
        return str(error)
