"""The registry of checks, and what a check is built from and run on."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any, Final, TypeVar

from msgspec import Struct

from simlayer.core.errors import suggest
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.plugins import Registry
from simlayer.storage.document import SpecError, convert
from simlayer.tasks.changes import unknown_effect
from simlayer.tasks.context import CheckContext, Finding
from simlayer.world.definition import WorldDefinition
from simlayer.world.task_spec import BUILT_IN_CHECKS, CheckSpec

T = TypeVar("T")


class Inconclusive(Exception):
    """A check read something that the world does not know."""


class _GuessedCall(dict[str, Any]):
    """A call whose reply the world only guessed."""

    def __getitem__(self, key: str) -> Any:
        if key in ("text", "reply", "is_error", "applied"):
            raise Inconclusive(f"the world could only guess the reply to {self['tool']}")
        return super().__getitem__(key)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401


class FinishedEpisode(CheckContext):
    """What a check looks at. Its members are the variables of a check's expression, and `prompt` is the task's.

    A check becomes inconclusive by itself if it reads `state` after a write whose effect the world does not know, or
    the reply of a call that the world only guessed.
    """

    @property
    def answer(self) -> str:
        """The agent's final answer."""
        return str(self.scope["answer"])

    @property
    def calls(self) -> list[JsonObject]:
        """The agent's calls, oldest first, with `tool`, `args`, `text`, `reply`, `is_error`, `applied` and more."""
        return [_GuessedCall(call) if call["guessed"] else call for call in self.scope["calls"]]

    @property
    def questions(self) -> list[str]:
        """What the agent asked the user."""
        return list(self.scope["questions"])

    @property
    def before(self) -> Json:
        """The state at the start, read-only."""
        return self.scope["before"]

    @property
    def state(self) -> Json:
        """The state at the end, read-only."""
        if self.unexplained:
            raise Inconclusive(unknown_effect(self.unexplained))
        return self.scope["state"]


class Check(Struct):
    """One check of a task, ready to run.

    Attributes:
        name: What reports call it, unless the task gives it a `name`.
        run: Takes the `FinishedEpisode` and returns `(passed, detail)`. `passed` is `None` if it cannot be known, and
            `detail` says why it did not pass. A graded check adds a third item, its score from 0 to 1.
    """

    name: str
    run: Callable[[FinishedEpisode], Finding]


class CheckSetup(Struct, frozen=True):
    """What a check is built from, when its world is loaded.

    Attributes:
        spec: The check's entry in the task.
        world: The world, with its `tools` and initial `state`.
        task: What the task says and starts from, in which the names of fields may occur.
    """

    spec: CheckSpec
    world: WorldDefinition
    task: Json = None

    def options(self, kind: type[T]) -> T:
        """The value of the check's `with`, converted to `kind`: a type such as `int`, `list[str]` or a dataclass.

        Raises:
            SpecError: If the value does not fit. The user sees the file and the line.
        """
        if is_dataclass(kind) and isinstance(self.spec.options, dict):  # `convert` would ignore a misspelled key
            known = [field.name for field in fields(kind)]
            if unknown := [key for key in self.spec.options if key not in known]:
                raise SpecError(["with", unknown[0]], f"unknown key; {suggest(unknown[0], known)}")
        try:
            return convert(self.spec.options, kind)
        except SpecError as spec_error:
            raise spec_error.under("with") from None


Builder = Callable[[CheckSetup], Check]

_MODULES: Final = dict.fromkeys(BUILT_IN_CHECKS, "simlayer.tasks.checks") | {"passes": "simlayer.tasks.command_check"}
CHECKS: Final = Registry[Builder]("check", "simlayer.checks", _MODULES)


def register_check(name: str) -> Callable[[Builder], Builder]:
    """A decorator that adds a kind of check. The function takes a `CheckSetup` and returns a `Check`.

    An installed package names the module in the entry point group `simlayer.checks`, under the same name.

    Args:
        name: The name by which a task uses it, as in `{check: NAME, with: OPTIONS}`.

    Raises:
        InputError: If the name is taken.
    """
    CHECKS.check_name(name)

    def register(build: Builder) -> Builder:
        CHECKS.add(name, build, build.__module__)
        return build

    return register
