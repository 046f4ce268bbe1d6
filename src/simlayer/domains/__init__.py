"""Finding and registering domains. A built-in one is a package here, imported when a world first needs it."""

from collections.abc import Callable
from typing import TypeVar

from simlayer.core.errors import InputError
from simlayer.core.records import DOMAINS
from simlayer.domains.parts import Domain

D = TypeVar("D", bound=type[Domain])


def domain(name: str) -> Domain:
    """The domain called `name`. Raises `InputError` if none is installed, or it cannot be loaded."""
    found: Domain = DOMAINS.require(name)
    return found


def register_domain(name: str) -> Callable[[D], D]:
    """A decorator that makes a subclass of `Domain` a domain.

    An installed package names the module in the entry point group `simlayer.domains`, under the same name.

    Args:
        name: The `domain` of its worlds and episodes.

    Raises:
        InputError: If the name is taken.
    """
    DOMAINS.check_name(name)

    def register(kind: D) -> D:
        if not (isinstance(kind, type) and issubclass(kind, Domain)):
            raise InputError(f"register_domain takes a subclass of simlayer.Domain, not {kind!r}")
        DOMAINS.add(name, kind(name), kind.__module__)
        return kind

    return register
