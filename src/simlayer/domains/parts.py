"""What is particular to one kind of environment."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from random import Random
from typing import ClassVar

from msgspec import Struct

from simlayer.core.environment import Environment
from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Action, Episode
from simlayer.domains.engine import Engine
from simlayer.domains.starter import Starter, StarterOptions
from simlayer.faults.fault import Fault
from simlayer.models.prompt import DomainPrompt
from simlayer.storage.document import to_yaml


class LaunchOptions(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What the user said about a real environment to start. Each field is the argument of `launch` of its name."""

    directory: Path | None = None
    state: JsonObject | None = None
    url: str | None = None
    command: Sequence[str] = ()
    device: str | None = None
    sandbox: bool = True
    seed: int = 0
    timeout: float = 120.0

    def only(self, domain: str, *useful: str) -> None:
        """Raises `InputError` if an option other than the `useful` ones was given."""
        given = {"directory": self.directory, "state": self.state, "url": self.url, "device": self.device}
        for name, value in (given | {"command": self.command or None, "sandbox": None if self.sandbox else 0}).items():
            if value is not None and name not in useful:
                raise InputError(f"the {domain} domain has no use for `{name}`; it takes {', '.join(useful)}")


class Domain:
    """A kind of environment. Subclass it, set what applies, and register it with `register_domain`.

    Attributes:
        name: The name under which it was registered.
        prompt: What a language model is told when it simulates this domain.
        engine: The class that simulates the domain's own tools. Without one, a world declares its tools and rules.
        faults: Kinds of fault that only this domain has, by name. One may replace a general kind.
        profiles: Lists of faults that users can name, as `--faults` takes them.
    """

    prompt: ClassVar[DomainPrompt] = DomainPrompt(task="You simulate the tools of a program.")
    engine: ClassVar[type[Engine] | None] = None
    faults: ClassVar[Mapping[str, type[Fault]]] = {}
    profiles: ClassVar[Mapping[str, Json]] = {}

    def __init__(self, name: str) -> None:
        self.name = name

    def starter(self, options: StarterOptions) -> Starter:
        """The world that `simlayer new` writes. By default it is empty, with the engine's tools."""
        options.only(self.name)
        return Starter(to_yaml({"format": 2, "domain": self.name}))

    def launch(self, options: LaunchOptions) -> Environment:
        """Start the real thing, for `simlayer.launch`, `record --domain`, `explore --domain` and `shadow`.

        The environment should give its `state` or `initial_observation` in `episode_fields`.
        `Wrapper` describes this and the other optional members.
        """
        raise InputError(f"the {self.name} domain has no environment of its own to start; connect to an MCP server")

    def next_action(self, random: Random, episode: Episode) -> Action | None:
        """The explorer's next call, given the episode so far. With `None`, it builds one from the tools' schemas."""
        return None

    def parse_line(self, text: str, tools: Collection[str]) -> Action | None:
        """The call that a person means by typing `text` in `simlayer play`. With `None`, it begins with a tool's name.

        Raises:
            EOFError: If the text goes on in another line.
            ValueError: If the text is a mistake.
        """
        return None

    def overrides(self, method: str) -> bool:
        """Whether this domain has its own version of one of the methods above."""
        return getattr(type(self), method) is not getattr(Domain, method)
