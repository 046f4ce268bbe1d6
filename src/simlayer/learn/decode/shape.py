"""One kind of reply of one tool, and how a rule gives it."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from simlayer.core.jsontext import Json
from simlayer.core.records import Step
from simlayer.core.state import KeyPath
from simlayer.learn import sources
from simlayer.learn.decode.evidence import Row
from simlayer.rules.functions import as_text
from simlayer.rules.layouts.spec import LayoutSpec
from simlayer.rules.spec import RuleSpec
from simlayer.rules.styles import Style
from simlayer.rules.template import escape

Wording = list[str]  # fixed texts and the names of fields, in turn


class Outcome(NamedTuple):
    tool: str
    failed: bool
    is_error: bool
    code: int | None

    @classmethod
    def of(cls, step: Step) -> "Outcome":
        return cls(step.action.tool_id, step.reply.failed, step.is_error, (step.error or {}).get("code"))


@dataclass(eq=False)
class Shape:
    """The replies of one tool that differ only in their data. Shapes compare by identity.

    With no `style`, `wording` or `layout`, the data is the text itself.
    """

    tool: str
    failed: bool  # the call was refused, whether the reply is flagged or only says so
    is_error: bool
    code: int | None
    style: tuple[Style, bool] | None = None  # for JSON: its spelling, and whether it escapes what is not ASCII
    messages: dict[KeyPath, Wording] = field(default_factory=dict)  # the strings in the JSON that have holes
    wording: Wording | None = None  # the layout as a plain template, if it needs no more
    layout: LayoutSpec | None = None

    def fill(self, rule: RuleSpec, template: Json, readable: bool = False) -> RuleSpec:
        """`rule`, replying in this shape. `template` is a template of the data, as `json:` would hold it.

        With `readable`, `Rule.read` gives the data of a message too, at the price of a layout in place of plain text.
        """
        rule = replace(rule, is_error=self.is_error, code=self.code)
        if self.layout is not None and (readable or not self.wording):
            return replace(rule, json=template, layout=self.layout)
        if self.style is None:
            return replace(rule, text=_worded(self.wording, template) if self.wording else template)
        for path, wording in self.messages.items():
            template = _with_message(template, path, wording)
        return replace(rule, json=template, style=self.style[0], escape=self.style[1])


class Decoded(NamedTuple):
    shape: Shape
    data: Json


Results = dict[Row, Decoded]


def _expression(template: str) -> str:
    source = template[2:-1]
    return source if re.fullmatch(r"[\w.]+", source) else f"({source})"


def _worded(wording: Wording, template: Json) -> str:
    if not isinstance(template, dict):
        template = {name: f"${{{sources.field(_expression(template), name)}}}" for name in wording[1::2]}
    parts = [as_text(template[part]) if at % 2 else escape(part) for at, part in enumerate(wording)]
    if len(wording) == 3 and not wording[0] + wording[2]:
        return parts[1]
    # A dollar sign just before a hole would escape it.
    return "".join(
        re.sub(r"\$+\Z", r"${'\g<0>'}", part) if at + 1 < len(parts) else part for at, part in enumerate(parts)
    )


def _with_message(template: Json, path: KeyPath, wording: Wording) -> Json:
    if not path:
        return _worded(wording, template)
    key, rest = path[0], path[1:]
    if isinstance(template, dict):
        return template | {key: _with_message(template[key], rest, wording)} if key in template else template
    if isinstance(template, list):
        return [_with_message(item, rest, wording) if at == key else item for at, item in enumerate(template)]
    return f"${{{_rebuilt(_expression(template), path, wording)}}}"


def _rebuilt(source: str, path: KeyPath, wording: Wording) -> str:
    """An expression for the value of `source` with the message at `path` written out."""
    if not path:
        return " + ".join(
            f"str({sources.field(source, part)})" if at % 2 else repr(part) for at, part in enumerate(wording)
        )
    inner = _rebuilt(f"{source}[{path[0]!r}]", path[1:], wording)
    if isinstance(path[0], int):
        return f"{source}[:{path[0]}] + [{inner}] + {source}[{path[0] + 1}:]"
    return f"{{**{source}, {path[0]!r}: {inner}}}"


def plain_wording(layout: LayoutSpec) -> Wording | None:
    """The layout as a plain template, if it needs no more than that."""
    lines = [line if isinstance(line, str) else line.multiline for line in layout.lines]
    if len(lines) != 1 or (line := lines[0]) is None:
        return None
    parts = re.split(r"\{(\w+)(?:\|number|\|word)?\}", line.replace("{{", "\0").replace("}}", "\1"))
    if any("{" in text for text in parts[::2]) or re.search("[\0\1]", line):
        return None
    return [part.replace("\0", "{").replace("\1", "}") for part in parts]
