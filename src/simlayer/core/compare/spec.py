"""What `world.yaml` says about comparing replies."""

from typing import Literal

from msgspec import Struct

ValueKind = Literal["id", "time", "duration", "size"]


class GeneratedValue(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """Values that the environment makes up, so that a simulation need only give one of the same form.

    `form` is a regular expression for the value. It counts in the JSON fields called `field`, or in text just after
    the words `after`, or with neither anywhere. `tool` keeps it to one tool's replies.
    """

    kind: ValueKind
    tool: str | None = None
    field: str | None = None
    after: str | None = None
    form: str


class UnorderedList(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A list whose order does not matter: the JSON field `field`, or without it the reply's own items or lines."""

    tool: str | None = None
    field: str | None = None
