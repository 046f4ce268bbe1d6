"""Giving a new field to the records that a learned rule makes.

Records with the field and without it would be taken for two kinds, and the newer replies alone show too little. So the
rules are learned with the field hidden, and then given it.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Step
from simlayer.core.state import ABSENT, get_in, leaves
from simlayer.rules.spec import ChangeSpec, RuleSpec
from simlayer.rules.styles import STYLES, render


class NewField(NamedTuple):
    """A field that a tool's replies have gained, at `path`, and the `steps` that show it."""

    path: tuple[str, ...]
    steps: Sequence[Step]

    def add_to(self, rule: RuleSpec) -> bool:
        """Change the rule if it makes that record, and if the value is a constant or an argument. Says if it did."""
        *parent, name = self.path
        records = [get_in(jsontext.parsed(step.observation), parent, None) for step in self.steps]
        if not all(isinstance(record, dict) for record in records) or not rule.change:
            return False
        fields = records[-1].keys() - {name}
        template = next(
            (each for each in _objects(rule.let) if len(fields) < 2 * len(each) and each.keys() <= fields), None
        )
        if template is None or (value := self._template_of([record[name] for record in records])) is ABSENT:
            return False
        filled = {
            key: template.get(key, value) for key in records[-1] if key in template or key == name
        }  # in the reply's order
        template.clear()
        template.update(filled)
        # A recorded reply that lacks the field made a record that lacks it.
        shown = ".".join(["reply", *parent])
        for change in list(rule.observe.change) if rule.observe else ():
            if rule.observe and change.merge and change.value == f"${{{shown}}}":
                when = " and ".join(filter(None, [change.when and f"({change.when})", f"{name!r} not in {shown}"]))
                rule.observe.change.append(ChangeSpec(when=when, delete=f"{change.merge}[{name!r}]"))
        return True

    def hidden_in(self, step: Step) -> Step:
        """The step as it would have been before: with no such field in any record of this kind that it shows."""
        name = self.path[-1]
        if name not in step.observation or (data := jsontext.parsed(step.observation)) is jsontext.NOT_JSON:
            return step
        fields = get_in(jsontext.parsed(self.steps[-1].observation), self.path[:-1], None)

        def without(value: Json) -> Json:
            if isinstance(value, dict):
                is_alike = isinstance(fields, dict) and value.keys() >= fields.keys()
                return {key: without(item) for key, item in value.items() if key != name or not is_alike}
            return list(map(without, value)) if isinstance(value, list) else value

        for style, escape in product(STYLES, (False, True)):
            if render(data, style, escape) == step.observation:
                text = render(without(data), style, escape)
                return replace(step, observation=text, structured=without(step.structured), content=None)
        return step

    def _template_of(self, values: list[Json]) -> Json:
        for path, _ in leaves(self.steps[0].arguments):
            if [get_in(step.arguments, path) for step in self.steps] == values:
                return "${args" + "".join(f"[{key!r}]" for key in path) + "}"
        is_constant = all(value == values[0] for value in values) and "${" not in jsontext.canonical(values[0])
        return values[0] if is_constant else ABSENT


def _objects(template: Json) -> Iterator[JsonObject]:
    if isinstance(template, dict):
        for value in template.values():
            yield from [value, *_objects(value)] if isinstance(value, dict) else ()
