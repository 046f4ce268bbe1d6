"""What is particular to one kind of environment."""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from random import Random

from msgspec import Struct, field

from simlayer.core.environment import ClosingEnvironment
from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Action, Episode
from simlayer.domains.engine import Engine
from simlayer.faults.fault import Fault
from simlayer.models.prompt import DomainPrompt


class Launch(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What the user said about a real environment to start."""

    directory: Path | None = None
    state: JsonObject | None = None
    url: str | None = None
    command: Sequence[str] = ()
    device: str | None = None
    sandbox: bool = True
    seed: int = 0
    timeout: float = 120.0  # for one call, in seconds

    def only(self, domain: str, *useful: str) -> None:
        """Raises `InputError` if anything but these was given."""
        given = {"directory": self.directory, "state": self.state, "url": self.url, "device": self.device}
        for name, value in (given | {"command": self.command or None, "sandbox": None if self.sandbox else 0}).items():
            if value is not None and name not in useful:
                raise InputError(f"the {domain} domain has no use for `{name}`; it takes {', '.join(useful)}")


class Domain(Struct, frozen=True, kw_only=True):
    prompt: DomainPrompt
    engine: type[Engine] | None = None
    faults: Mapping[str, type[Fault]] = field(default_factory=dict)  # laid over the general kinds
    profiles: Mapping[str, Json] = field(default_factory=dict)
    # Starts the real thing. The result has `domain`, and `episode_fields` with its `state` or `initial_observation`.
    # It may have `sandboxed`, if no call can do harm, and `secrets`, a list that may grow.
    launch: Callable[[Launch], ClosingEnvironment] | None = None
    # The explorer's next action, from the episode so far. It sees only what an agent would, and the initial state.
    wander: Callable[[Random, Episode], Action] | None = None
    # For `play`: the action that a person means by this text, given the tools' names. `None` reads it as a tool's call.
    # It raises `EOFError` if the text needs another line, and `ValueError` for a mistake.
    typed: Callable[[str, Collection[str]], Action | None] | None = None
