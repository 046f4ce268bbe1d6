"""One kind of reply of one tool, and how a rule gives it."""

from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from simlayer.core.jsontext import Json
from simlayer.rules.spec import RuleSpec
from simlayer.rules.styles import Style
from simlayer.rules.template import escape


@dataclass(eq=False)
class Shape:
    """The replies of one tool that differ only in their data. Shapes compare by identity."""

    tool: str
    failed: bool  # the call was refused, whether the reply is flagged or only says so
    is_error: bool
    code: int | None
    style: tuple[Style, bool] | None = None  # for JSON: its spelling, and whether it escapes what is not ASCII
    wording: list[str] | None = None  # for a message: fixed text and the names of fields, in turn

    def fill(self, rule: RuleSpec, template: Json) -> RuleSpec:
        """`rule`, replying in this shape. `template` is a template of the data, as `json:` would hold it."""
        rule = replace(rule, is_error=self.is_error, code=self.code)
        if self.style is not None:
            return replace(rule, json=template, style=self.style[0], escape=self.style[1])
        if self.wording is None:
            return replace(rule, text=template)
        if not isinstance(template, dict):
            rule = replace(rule, let=rule.let | {"shown": template})
            template = {name: f"${{shown.{name}}}" for name in self.wording[1::2]}
        parts = [str(template[part]) if at % 2 else escape(part) for at, part in enumerate(self.wording)]
        return replace(rule, text="".join(parts))


class Decoded(NamedTuple):
    shape: Shape
    data: Json
