"""What a domain gives `new`."""

from collections.abc import Sequence

from msgspec import Struct, field

from simlayer.core.files import PathLike
from simlayer.core.jsontext import JsonObject


class Options(Struct, frozen=True, kw_only=True):
    """What the user gave. A domain refuses what it has no use for."""

    tools: PathLike | None = None
    command: Sequence[str] = ()


class Starter(Struct, frozen=True):
    spec_text: str  # `world.yaml`, with its comments
    state: JsonObject = field(default_factory=dict)
