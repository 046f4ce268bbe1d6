"""A tool's arguments across its recorded calls, and the test of whether a new call is like them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from simlayer.core.jsontext import Json, JsonObject
from simlayer.learn.sources import is_name, literal, names_source
from simlayer.rules.rows import is_blank

_DEEPEST = 3  # levels of objects inside the arguments
_MOST_KEYS = 40  # of one object; with more, its keys are data
_MOST_CHOICES = 8
_REPEATS = 3  # how often a value comes on average, if it is one of a few choices
# One line with a comparison, a call, a placeholder or a term of a search, as in `a >= 2`, `f(a)`, `ADD a :v`, `x is:y`.
_FORMULA = re.compile(r"""[\w)] ?([!<>+-]?=|[<>]) ?[\w'":$]|\w\(.*\)| [:$]\w| [a-z]+:\w|^[a-z]+:\w+ | (AND|OR|eq) """)


@dataclass(eq=False)
class Argument:
    """An argument, or a field inside one.

    Attributes:
        values: Its value in each call; `None` where it was left out.
        source: An expression that gives it, or null.
    """

    path: tuple[str, ...]
    values: list[Json]
    schema: JsonObject
    source: str

    @property
    def name(self) -> str:
        return self.path[-1]

    @cached_property
    def given(self) -> list[Json]:
        return [value for value in self.values if not is_blank(value)]

    @cached_property
    def kind(self) -> type | None:
        """The commonest type of its values."""
        kinds = Counter(dict if isinstance(v, dict) else list if isinstance(v, list) else type(v) for v in self.given)
        return kinds.most_common(1)[0][0] if kinds else None

    @cached_property
    def counts(self) -> Counter[Json]:
        return Counter(value for value in self.given if not isinstance(value, dict | list))

    @property
    def is_optional(self) -> bool:
        return len(self.given) < len(self.values)

    @cached_property
    def enum(self) -> list[Json]:
        """The values that its schema allows, if it lists them."""
        forms = [self.schema, *_listed(self.schema.get("anyOf"))]
        return [value for form in forms if isinstance(form, dict) for value in _listed(form.get("enum"))]

    @property
    def is_choice(self) -> bool:
        """Whether it takes one of a few values, as a mode does and a name or an id does not."""
        few = 0 < len(self.counts) <= min(_MOST_CHOICES, len(self.given) / _REPEATS)
        return self.kind is bool or (bool(self.counts) and bool(self.enum)) or (few and self.kind is str)

    @property
    def is_formula(self) -> bool:
        """Whether it holds a query or a formula, whose meaning no rule can work out."""
        return 2 * sum(map(is_formula, self.given)) > len(self.given)

    def or_default(self, default: Json) -> str:
        """An expression that gives it, or else `default`."""
        if default is None or not self.source.endswith(")"):
            return self.source
        return f"{self.source[:-1]}, {literal(default)})"

    def is_one_of(self, values: Iterable[Json]) -> str:
        blanks = [value for value in self.values if is_blank(value)]
        allowed = list({repr(value): value for value in (*values, *blanks)}.values())
        return (
            f"{self.source} == {literal(allowed[0])}" if len(allowed) == 1 else f"{self.source} in {literal(allowed)}"
        )


def is_formula(value: Json) -> bool:
    return isinstance(value, str) and not re.search(r"\n|</|://", value) and bool(_FORMULA.search(value[:200]))


def _listed(value: Json) -> list[Json]:
    return value if isinstance(value, list) else []


def arguments_of(calls: Sequence[JsonObject], schema: JsonObject | None) -> list[Argument]:
    """Every argument that a call gives or the schema names, each before the fields inside it."""
    return list(_fields(Argument((), list(calls), schema or {}, "args")))


def _fields(owner: Argument) -> Iterator[Argument]:
    declared = owner.schema.get("properties")
    declared = declared if isinstance(declared, dict) else {}
    objects = [value if isinstance(value, dict) else {} for value in owner.values]
    names = dict.fromkeys([*(name for fields in objects for name in fields), *declared])
    for name in names if len(names) <= _MOST_KEYS or not owner.path else ():
        values = [fields.get(name) for fields in objects]
        certain = not owner.path and name in _listed(owner.schema.get("required")) and None not in values
        source = f"args.{name}" if certain and is_name(name) else f"{owner.source}.get({name!r})"
        schema = declared.get(name)
        yield (argument := Argument((*owner.path, name), values, schema if isinstance(schema, dict) else {}, source))
        if argument.kind is dict and len(argument.path) < _DEEPEST:
            yield from _fields(argument)


def only_seen(arguments: Sequence[Argument]) -> list[str]:
    """A test that a call has no argument that no recording gave, if the schema has any such."""
    tests = []
    top = [argument for argument in arguments if len(argument.path) == 1]
    if unused := [argument.name for argument in top if all(value is None for value in argument.values)]:
        seen = [argument.name for argument in top if argument.name not in unused]
        picked = (
            f"pick(args, {names_source(unused)})" if len(unused) <= len(seen) else f"omit(args, {names_source(seen)})"
        )
        tests.append(f"not given({picked if seen else 'args'})")
    return tests
