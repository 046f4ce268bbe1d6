"""A rule as `world.yaml` spells it. `docs/reference/rules.md` is the reference."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, field

from simlayer.core.jsontext import digest
from simlayer.rules.layouts.spec import LayoutSpec
from simlayer.rules.styles import Style

Share = Annotated[float, Meta(ge=0, le=1)]


class ChangeSpec(Struct, omit_defaults=True, kw_only=True):
    """One change to the state. Exactly one of `set`, `merge`, `append`, `extend` and `delete` names its place.

    Attributes:
        each: Make the change once for each item, as in `x in args.items`.
        when: Make the change only if this expression is true.
        set: Replace what is at this place with `value`, creating objects on the way.
        merge: Lay the fields of `value` over the object at this place.
        append: Add `value` to the list at this place.
        extend: Add the items of `value` to the list at this place.
        delete: Remove this place, if it exists.
        value: A template.
        where: With `delete` or `merge`, act on each `item` at the place for which this is true. `key` is the item's key
            or position.
    """

    each: str | None = None
    when: str | None = None
    set: str | None = None
    merge: str | None = None
    append: str | None = None
    extend: str | None = None
    delete: str | None = None
    value: Any = UNSET
    where: str | None = None

    @property
    def place(self) -> str:
        return self.set or self.merge or self.append or self.extend or self.delete or ""


class ObserveSpec(Struct, omit_defaults=True, kw_only=True):
    """How a rule takes in a real reply. Its templates and expressions may use `reply`, the data of that reply.

    Attributes:
        let: The real values of variables that the rule makes up, such as a new id. The rule's changes use them.
        change: Further changes, made after the rule's own. One that does not fit the reply is skipped.
    """

    let: dict[str, Any] = field(default_factory=dict)
    change: list[ChangeSpec] = field(default_factory=list)


class Evidence(Struct, omit_defaults=True, kw_only=True):
    """What `learn` knows about a rule that it wrote.

    Attributes:
        by: What wrote it: the search, a model from recordings, a model from the tool's description alone, or `new`
            from the tool's schemas.
        support: The number of recorded steps at which it applied.
        accuracy: The share of those at which its reply was right.
        confidence: Its accuracy in free runs of held-out episodes, when the whole world is learned again from the
            others, smoothed for small counts. It reaches 0.9 only after four trials with hardly a miss.
        changes_hold: It is not sure, but in those runs the calls that read its changes were right all the same. So it
            casts no doubt on them.
        checksum: Shows whether the rule was edited since.
    """

    by: Literal["search", "model", "description", "schema"] = "search"
    support: Annotated[int, Meta(ge=0)]
    accuracy: Share
    confidence: Share
    changes_hold: bool = False
    checksum: str | None = None


class RuleSpec(Struct, omit_defaults=True, kw_only=True):
    """One way in which a tool replies and changes the state. The first rule that applies to a call wins.

    Attributes:
        tool: The tool's name.
        let: Variables, each a template, evaluated in order on the state before the changes.
        when: An expression. The rule applies only if it is true.
        sure_if: An expression. Where it is false the reply is only a likely one: its confidence is at most 0.5, and a
            valid recording is preferred.
        change: Changes to the state, made in order.
        text: The reply, as a template. With neither `text` nor `json`, a later source supplies the reply.
        json: The reply, as a template of JSON data.
        layout: Writes `json` as text, such as a table: a layout, or the name of one under `layouts`.
        style: How `json` is written out. `pandas` is `python` with `nan` for a field that is empty or null.
        escape: Write characters beyond ASCII as JSON escapes.
        structured: MCP structured content, as a template that may use `reply` (the reply's data) and `text`. By default
            it is the reply, if that fits the tool's output schema.
        is_error: Whether the reply is flagged as an error.
        code: Makes the reply a JSON-RPC error with this code.
        partial: The reply is only partly right, so a valid recording is preferred.
        observe: How a real reply corrects the state. Without it, the reply's template is read backwards.
        learned: Written by `learn`.
    """

    tool: str
    let: dict[str, Any] = field(default_factory=dict)
    when: str | None = None
    sure_if: str | None = None
    change: list[ChangeSpec] = field(default_factory=list)
    text: str | None = None
    json: Any = UNSET
    layout: str | LayoutSpec | None = None
    style: Style = "spaced"
    escape: bool = False
    structured: Any = UNSET
    is_error: bool = False
    code: int | None = None
    partial: bool = False
    observe: ObserveSpec | None = None
    learned: Evidence | None = None

    def checksum(self) -> str:
        return digest(msgspec.to_builtins(msgspec.structs.replace(self, learned=None).as_loaded()))[:8]

    def as_loaded(self) -> "RuleSpec":
        """A copy as a file would give it. Defaults are omitted by identity, which pickling does not keep."""
        return msgspec.convert(msgspec.to_builtins(self), RuleSpec)

    def is_from_schema(self) -> bool:
        """Whether `new` drafted it from a tool's schemas, and nobody has edited it."""
        return self.learned is not None and self.learned.by == "schema" and not self.written()

    def written(self) -> bool:
        """Whether a person wrote this rule, or edited it after `learn` did."""
        return self.learned is None or self.learned.checksum not in (None, self.checksum())
