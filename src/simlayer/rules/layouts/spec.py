"""A layout as `world.yaml` spells it. `docs/reference/rules.md` is the reference."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

Newline = Literal["lf", "crlf", "none"]
LINE_ENDS: dict[Newline, str] = {"lf": "\n", "crlf": "\r\n", "none": ""}


class BlockSpec(Struct, omit_defaults=True, kw_only=True):
    """Lines of a layout that are optional or repeated. It has exactly one of `when`, `each` and `multiline`.

    Attributes:
        when: Write `lines` only if this field is there and is not null, false or empty.
        each: Write `lines` once for each item of this list.
        multiline: A line whose hole may hold line breaks.
        heading: With `each`, lines that are written before the first item and again whenever they would change.
        order: With `heading`, the values of its field in the order in which their groups are written. Items stay in
            their own order if one has another value.
        lines: Lines and further blocks.
        between: With `each`, lines between the items, or between the groups if there is a `heading`.
        otherwise: Written instead if `when` is false or the list is empty.
    """

    when: str | None = None
    each: str | None = None
    multiline: str | None = None
    heading: list[str] = field(default_factory=list)
    order: list[str] = field(default_factory=list)
    lines: "list[str | BlockSpec]" = field(default_factory=list)
    between: list[str] = field(default_factory=list)
    otherwise: "list[str | BlockSpec]" = field(default_factory=list)


class LayoutSpec(Struct, omit_defaults=True, kw_only=True):
    """How a rule's `json` is written as text.

    Attributes:
        lines: Lines with `{field}` holes, and blocks.
        newline: What joins the lines. With `none`, each line is one piece of XML.
        align: Pad the cells of Markdown tables, so that a column is at least this much wider than its heading.
    """

    lines: list[str | BlockSpec]
    newline: Newline = "lf"
    align: Annotated[int, Meta(ge=0, le=100)] | None = None
