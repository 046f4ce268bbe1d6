"""The log formats that `import` reads. A new one is a module and a line here."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from simlayer.core.records import Episode
from simlayer.formats import atif, autodroid, droidbot, intercode, openai_chat, react, swe_agent, tapeagents
from simlayer.formats.log import Log


class Format(NamedTuple):
    """Either function may raise `InputError` for a file that it cannot parse."""

    detect: Callable[[Log], bool]
    read: Callable[[Log], Iterator[Episode]]  # ids may repeat; the importer makes them unique
    folder: bool = False  # whether a log is a folder, not a file


# Detection tries them in this order.
FORMATS: dict[str, Format] = {
    "autodroid": Format(autodroid.detect, autodroid.read),
    "droidbot": Format(droidbot.detect, droidbot.read, folder=True),
    "atif": Format(atif.detect, atif.read),
    "swe-agent": Format(swe_agent.detect, swe_agent.read),
    "intercode": Format(intercode.detect, intercode.read),
    "openai-chat": Format(openai_chat.detect, openai_chat.read),
    "react": Format(react.detect, react.read),
    "tapeagents": Format(tapeagents.detect, tapeagents.read),
}
