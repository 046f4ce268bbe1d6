"""A layout that several rules use is written once, under a name. In memory, each rule holds its own."""

import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from simlayer.rules.layouts.layout import Layout
from simlayer.rules.layouts.spec import LayoutSpec
from simlayer.rules.spec import RuleSpec
from simlayer.storage.document import SpecError


def resolve_layouts(rules: Sequence[RuleSpec], layouts: Mapping[str, LayoutSpec]) -> list[RuleSpec]:
    """`rules` with each name replaced by its layout. Raises `SpecError` for a faulty layout."""
    for name, layout in layouts.items():
        try:
            Layout(layout)
        except SpecError as spec_error:
            raise spec_error.under("layouts", name) from None
    return [
        replace(rule, layout=layouts.get(rule.layout, rule.layout)) if isinstance(rule.layout, str) else rule
        for rule in rules
    ]


def name_layouts(
    rules: Sequence[RuleSpec], layouts: Mapping[str, LayoutSpec]
) -> tuple[list[RuleSpec], dict[str, LayoutSpec]]:
    """`rules` with names for the layouts that `layouts` has or several rules share; and those layouts by name."""
    named = {name: layout for name, layout in layouts.items() if any(r.layout in (name, layout) for r in rules)}
    result = []
    for rule in rules:
        if isinstance(layout := rule.layout, LayoutSpec):
            name = next((name for name, other in named.items() if other == layout), None)
            if name is None and sum(other.layout == layout for other in rules) > 1:
                name = re.sub(r"\W", "_", rule.tool)
                while name in named:
                    name += "_"
                named[name] = layout
            rule = replace(rule, layout=name or layout)
        result.append(rule)
    return result, named
