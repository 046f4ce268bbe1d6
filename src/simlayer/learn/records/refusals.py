"""A tool that was never recorded on a missing record probably refuses it as another tool does."""

import re
from collections.abc import Mapping, Sequence

import msgspec
from msgspec.structs import replace

from simlayer.learn.records.model import Outcome, Table, Target
from simlayer.learn.records.rules import named_targets
from simlayer.rules.spec import Evidence, RuleSpec

_CONFIDENCE = 0.5


def add_missing_refusals(rules: dict[str, list[RuleSpec]], outcomes: Mapping[str, Sequence[Outcome]]) -> None:
    """Such a rule comes last, where no other applies."""
    known: dict[Table, tuple[Target, RuleSpec]] = {}
    lacking = []
    for tool in rules:
        made = [outcome.inserted for outcome in outcomes[tool]]
        needed = [target for target in named_targets(outcomes[tool]) if not target.is_optional and target not in made]
        for target in needed:
            rule = next((rule for rule in rules[tool] if _is_missing(target) in (rule.when or "")), None)
            if rule is None and target is needed[-1]:
                lacking.append((tool, target))
            elif rule and not (rule.let or rule.change) and _arguments(rule) <= set(target.sources.values()):
                known.setdefault(target.table, (target, rule))
    for tool, target in lacking:
        if target.table in known and known[target.table][0].by.keys() == target.by.keys():
            other, rule = known[target.table]
            renamed = {source: target.sources[path] for path, source in other.sources.items()}
            reply = re.sub(r"args\.[\w.]+", lambda found: renamed[found[0]], _reply(rule))  # noqa: B023
            text, data = msgspec.json.decode(reply)
            borrowed = replace(rule, tool=tool, when=_is_missing(target), sure_if="false", observe=None)
            borrowed = replace(borrowed, text=text) if text is not None else replace(borrowed, json=data)
            rules[tool].append(replace(borrowed, learned=Evidence(support=0, accuracy=0, confidence=_CONFIDENCE)))


def _is_missing(target: Target) -> str:
    return " not in ".join(target.table.has_source(target.sources, "before").rsplit(" in ", 1))


def _reply(rule: RuleSpec) -> str:
    return msgspec.json.encode([rule.text, rule.json or None]).decode()


def _arguments(rule: RuleSpec) -> set[str]:
    return set(re.findall(r"args(?:\.[\w.]+|\W)", _reply(rule)))
