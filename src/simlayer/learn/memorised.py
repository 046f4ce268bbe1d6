"""Telling a learned reply that only memorises one record. As a rule, it would show that record under any other id."""

import re
from collections.abc import Sequence

from msgspec import UNSET

from simlayer.core.state import leaves
from simlayer.learn.measuring import Firing
from simlayer.rules.rule import Rule
from simlayer.rules.spec import RuleSpec

_EXPRESSION = re.compile(r"\$\{[^{}]*\}")
_NAME_OR_NUMBER = re.compile(r"\d|[^\s.!?]\s+[A-Z][a-z]")  # a capital that starts no sentence
_OUTCOME_FIELD = re.compile(r"status|state|message|success|result|code|type|kind|object|count|total", re.IGNORECASE)


def memorises_one_record(rule: RuleSpec, firings: Sequence[Firing]) -> bool:
    """Whether just one distinct call supports the rule, and its reply sets the arguments among constant data."""
    if len({firing.step.action.key for firing in firings}) != 1 or any(f.step.reply.failed for f in firings):
        return False
    template = rule.text if rule.json is UNSET else rule.json
    compiled = Rule(rule)
    parts = [compiled.reply, *compiled.lets.values()]
    variables = {name for part in parts if part is not None for name in part.uses} & {"args", "state", "before"}
    if template is None or variables != {"args"}:  # a reply that reads the state is about more than one record
        return False
    constants = ((path, leaf) for path, leaf in leaves([template, rule.let]) if type(leaf) in (str, int, float))
    return any(_is_data(next((k for k in path[::-1] if isinstance(k, str)), ""), str(leaf)) for path, leaf in constants)


def _is_data(field: str, text: str) -> bool:
    if field and "${" not in text:
        return text not in ("", "0") and not _OUTCOME_FIELD.search(field)
    return _NAME_OR_NUMBER.search(_EXPRESSION.sub("x", text)) is not None
