"""The log formats that `import` reads. A new one is a module and a line here."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from simlayer.core.records import Episode
from simlayer.formats import (
    agentworldbench,
    anthropic,
    atif,
    autodroid,
    claude_code,
    codex,
    droidbot,
    intercode,
    mini_swe_agent,
    openai_chat,
    openhands,
    otel,
    react,
    responses,
    swe_agent,
    tapeagents,
    tau2,
)
from simlayer.formats.log import Log


class Format(NamedTuple):
    """Either function may raise `InputError` for a file that it cannot parse."""

    detect: Callable[[Log], bool]
    read: Callable[[Log], Iterator[Episode]]  # ids may repeat; the importer makes them unique
    folder: bool = False  # whether a log is a folder, not a file
    guessed: bool = False  # whether the importer is to guess the domain from the tools


# Detection tries them in this order.
FORMATS: dict[str, Format] = {
    "autodroid": Format(autodroid.detect, autodroid.read),
    "droidbot": Format(droidbot.detect, droidbot.read, folder=True),
    # These two come early, since they read a file that is one huge object in parts.
    "otel": Format(otel.detect, otel.read, guessed=True),
    "tau2": Format(tau2.detect, tau2.read),
    "atif": Format(atif.detect, atif.read),
    "swe-agent": Format(swe_agent.detect, swe_agent.read),
    "intercode": Format(intercode.detect, intercode.read),
    "agentworldbench": Format(agentworldbench.detect, agentworldbench.read),
    "claude-code": Format(claude_code.detect, claude_code.read),
    "codex": Format(codex.detect, codex.read),
    "openhands": Format(openhands.detect, openhands.read),
    "mini-swe-agent": Format(mini_swe_agent.detect, mini_swe_agent.read),
    "openai-chat": Format(openai_chat.detect, openai_chat.read, guessed=True),
    "anthropic": Format(anthropic.detect, anthropic.read, guessed=True),
    "openai-responses": Format(responses.detect, responses.read, guessed=True),
    "react": Format(react.detect, react.read),
    "tapeagents": Format(tapeagents.detect, tapeagents.read),
}
