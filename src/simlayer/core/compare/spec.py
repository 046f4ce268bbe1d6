"""What `world.yaml` says about comparing replies."""

from typing import Literal

from msgspec import Struct

ValueKind = Literal["id", "time", "duration", "size"]


class GeneratedValue(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """Values that the environment makes up, so that a simulation need only give one of the same form.

    Attributes:
        kind: A new record's `id` must be unused, and then stay its id. A `time` must stay while the real one does.
            A `duration` or a `size` needs only the form.
        tool: Only in this tool's replies.
        field: Only in the JSON fields of this name, at any depth.
        after: Only where this text comes just before the value, apart from spaces.
        form: A regular expression for the whole value, which may be a number or part of a text.
    """

    kind: ValueKind
    tool: str | None = None
    field: str | None = None
    after: str | None = None
    form: str


class UnorderedList(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A list whose order does not matter.

    Attributes:
        tool: Only in this tool's replies.
        field: The JSON fields of this name, at any depth. Without it, the reply's own items, or its lines.
    """

    tool: str | None = None
    field: str | None = None
