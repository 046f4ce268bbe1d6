"""Templates: JSON data whose strings may hold `${expression}` holes.

A string that is one hole and nothing else stands for the expression's value, of whatever type. `$${` writes `${`.
"""

from collections.abc import Collection
from functools import lru_cache

from simlayer.core.jsontext import Json
from simlayer.core.state import freeze
from simlayer.rules.compiler import Compiled
from simlayer.rules.expression import BadExpression, Evaluable, Expression, Scope, parse
from simlayer.rules.functions import as_text
from simlayer.rules.limits import allow


class Literal(Evaluable):
    """A value with no holes."""

    def __init__(self, value: Json) -> None:
        self.value = freeze(value)
        self.uses = frozenset()

    def compile(self) -> Compiled:
        value = self.value
        return lambda _: value


class Text(Evaluable):
    """A string with holes."""

    def __init__(self, parts: list[str | Expression]) -> None:
        self.parts = parts
        self.uses = frozenset(name for part in parts if isinstance(part, Expression) for name in part.uses)

    def compile(self) -> Compiled:
        parts = [part if isinstance(part, str) else part.run for part in self.parts]

        def run(scope: Scope) -> str:
            texts = [part if isinstance(part, str) else as_text(part(scope)) for part in parts]
            allow(sum(map(len, texts)))
            return "".join(texts)

        return run


class Fields(Evaluable):
    """An object whose keys and values are templates."""

    def __init__(self, fields: list[tuple["Template", "Template"]]) -> None:
        self.fields = fields
        self.uses = frozenset(name for key, value in fields for name in key.uses | value.uses)

    def compile(self) -> Compiled:
        fields = [(as_text(key.value) if isinstance(key, Literal) else key.run, item.run) for key, item in self.fields]
        return lambda scope: {key if isinstance(key, str) else as_text(key(scope)): item(scope) for key, item in fields}


class Items(Evaluable):
    """A list of templates."""

    def __init__(self, items: list["Template"]) -> None:
        self.items = items
        self.uses = frozenset(name for item in items for name in item.uses)

    def compile(self) -> Compiled:
        items = [item.run for item in self.items]
        return lambda scope: [item(scope) for item in items]


Template = Literal | Expression | Text | Fields | Items


def compile_template(data: Json, names: Collection[str]) -> Template:
    """The template that `data` spells, which may use the variables `names`. Raises `BadExpression`."""
    if isinstance(data, dict):
        return Fields([(compile_template(k, names), compile_template(v, names)) for k, v in data.items()])
    if isinstance(data, list):
        return Items([compile_template(item, names) for item in data])
    if not isinstance(data, str) or "${" not in data:
        return Literal(data)
    parts = _split(data, names)
    return parts[0] if len(parts) == 1 and isinstance(parts[0], Expression) else Text(parts)


def escape(data: Json) -> Json:
    """The template that stands for exactly `data`."""
    if isinstance(data, dict):
        return {escape(key): escape(value) for key, value in data.items()}
    if isinstance(data, list):
        return [escape(item) for item in data]
    return data.replace("${", "$${") if isinstance(data, str) else data


def _split(text: str, names: Collection[str]) -> list[str | Expression]:
    parts: list[str | Expression] = []
    position = 0
    while (start := text.find("${", position)) >= 0:
        if start > position and text[start - 1] == "$":
            parts.append(text[position:start] + "{")
            position = start + 2
            continue
        end = _closing_brace(text, start + 2)
        parts += [text[position:start], Expression(text[start + 2 : end], names)]
        position = end + 1
    return [part for part in [*parts, text[position:]] if part != ""]


@lru_cache(maxsize=4096)  # it parses again at each brace, and the learner loads the same rules many times
def _closing_brace(text: str, start: int) -> int:
    """The first `}` that ends a whole expression; earlier ones belong to objects or strings inside it."""
    end = start - 1
    problem = BadExpression(f"{text[start - 2 : start + 30]!r} lacks its closing brace; write $${{ for a literal ${{")
    for _ in range(200):
        if (end := text.find("}", end + 1)) < 0:
            break
        try:
            parse(text[start:end])
        except BadExpression as error:
            problem = error
        else:
            return end
    raise problem
