"""The text of a world's `tools.py`, in which the names of fields and values are looked for."""

from weakref import WeakKeyDictionary

from simlayer.code.runner import TOOLS_FILE
from simlayer.world.definition import WorldDefinition
from simlayer.world.folder import bytes_of

_texts: WeakKeyDictionary[WorldDefinition, str] = WeakKeyDictionary()


def code_text(world: WorldDefinition) -> str:
    """The text of the world's `tools.py`, or an empty one if it has none."""
    if world not in _texts:
        _texts[world] = bytes_of(world.files.get(TOOLS_FILE, b"")).decode(errors="replace")
    return _texts[world]
