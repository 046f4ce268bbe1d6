"""The registry of the log formats that `import` reads."""

from collections.abc import Callable, Iterator
from typing import Final, NamedTuple, TypeVar

from simlayer.core.plugins import Registry
from simlayer.core.records import Episode
from simlayer.formats.log import Log

Reader = Callable[[Log], Iterator[Episode]]
R = TypeVar("R", bound=Reader)


class LogFormat(NamedTuple):
    """A format's reader, with what `register_format` was told about it."""

    read: Reader
    detect: Callable[[Log], bool]
    folder: bool
    guess_domain: bool


# The formats that differ only in the shape of their messages, and so have one reader.
MESSAGE_SHAPES: Final = (
    *("openai-chat", "openai-responses", "anthropic", "gemini", "adk", "bedrock"),
    *("langchain", "pydantic-ai", "vercel-ai", "sharegpt", "hermes", "opencode"),
)

# Each format's module. Detection tries them in this order: those that read one huge object in parts come early, and
# bare messages late, since most other formats hold some.
_BUILT_IN: Final = {
    **{name: name for name in ("autodroid", "droidbot", "vcrpy")},
    **{"mlflow": "traces.otel", "otel": "traces.otel", "tau2": "tau2", "inspect": "traces.inspect_ai"},
    **{name: f"traces.{name}" for name in ("langfuse", "langsmith")},
    **{name: name.replace("-", "_") for name in ("atif", "swe-agent", "intercode", "agentworldbench", "claude-code")},
    **{name: name.replace("-", "_") for name in ("codex", "gemini-cli", "openhands", "mini-swe-agent")},
    "openhands-events": "openhands",
    **dict.fromkeys(MESSAGE_SHAPES, "messages.chat"),
    **{name: name for name in ("mcp", "react", "tapeagents", "har")},
}

FORMATS: Final = Registry[LogFormat](
    "format", "simlayer.formats", {name: f"{__package__}.{module}" for name, module in _BUILT_IN.items()}
)


def register_format(
    name: str, *, detect: Callable[[Log], bool], folder: bool = False, guess_domain: bool = False
) -> Callable[[R], R]:
    """A decorator that makes a function the reader of a log format, for `simlayer import`.

    The function takes a `Log` and yields an `Episode` for each run in it. It raises `InputError` for a log that it
    cannot parse. The importer makes the ids unique, and hides secrets.

    An installed package names the module in the entry point group `simlayer.formats`, under the same name.

    Args:
        name: The name for `--format`.
        detect: Says whether a log is in this format. Plug-ins are asked before the built-in formats, and about every
            log, so it should be quick and strict.
        folder: Whether a log is a folder, not a file.
        guess_domain: Whether the importer should replace the episodes' domain with a guess from their tools.

    Raises:
        InputError: If the name is taken.
    """
    FORMATS.check_name(name)

    def register(read: R) -> R:
        FORMATS.add(name, LogFormat(read, detect, folder, guess_domain), read.__module__)
        return read

    return register
