"""Finding a small expression from examples. This is the search as the rest of the learner calls it.

An example is a scope: the value of each variable that the expression may use. Four names have a meaning of their own.
`args` holds the call's arguments, `state` and `before` a whole state to look things up in, and `item` the element of a
list that is being mapped or filtered. Any other variable, such as `ticket`, is taken for a record that the call names.
"""

from collections.abc import Sequence

from msgspec import Struct

from simlayer.core.jsontext import Json
from simlayer.learn.search.synthesis.search import synthesize
from simlayer.learn.search.synthesis.terms import TermBank, Uses
from simlayer.rules.expression import Scope

_ROLES = {"args": Uses.ARGS, "state": Uses.STATE, "before": Uses.STATE, "item": Uses.ITEM}


class Found(Struct, frozen=True):
    """An expression, and how it did on the examples.

    Attributes:
        source: In the language of rules. `writing.template` turns it into a rule's template.
        right: Whether it is right, for each example.
        cost: Its description length: roughly how many examples it must get right to be believed.
    """

    source: str
    right: list[bool]
    cost: float


def find_expression(scopes: Sequence[Scope], wanted: Sequence[Json], name: str = "", effort: float = 0.3) -> Found:
    """The expression that best gives `wanted`, a value for each scope. At worst it is the commonest value.

    Args:
        name: What the value is called, which breaks ties between fields.
        effort: A share of the work that one whole reply may take, which is about a second.
    """
    fit = synthesize(_terms(scopes), list(wanted), name, effort=effort)
    return Found(fit.source, [mark == 1 for mark in fit.marks], fit.cost)


def _terms(scopes: Sequence[Scope]) -> TermBank:
    names = dict.fromkeys(name for scope in scopes for name in scope if name not in ("now", "noise", "nth"))
    terms = TermBank.over(list(scopes), {name: _ROLES.get(name, Uses.ARGS | Uses.STATE) for name in names})
    terms.depth = int("item" in names)
    return terms
