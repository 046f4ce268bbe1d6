"""The registry of fault kinds. Each built-in kind is the module of its name here."""

from collections import ChainMap
from collections.abc import Callable, Mapping
from typing import Final, TypeVar

from simlayer.core.errors import InputError
from simlayer.core.plugins import Registry
from simlayer.faults.fault import Fault

F = TypeVar("F", bound=type[Fault])

_BUILT_IN: Final = (
    *("error", "timeout", "rate_limit", "permission_denied", "auth_expired", "lost_reply", "partial_batch", "paginate"),
    *("empty", "truncate", "stale", "corrupt_schema", "misleading", "latency", "read_only", "disk_full"),
)

KINDS: Final = Registry[type[Fault]](
    "fault kind", "simlayer.faults", {name: f"{__name__}.{name}" for name in _BUILT_IN}
)


def with_kinds(own: Mapping[str, type[Fault]]) -> Mapping[str, type[Fault]]:
    """The registered kinds, with a domain's `own` laid over them."""
    return ChainMap(dict(own), KINDS)  # type: ignore[arg-type]  # nothing is written to it


def register_fault(name: str) -> Callable[[F], F]:
    """A decorator that makes a subclass of `Fault` a kind of fault, for every domain.

    An installed package names the module in the entry point group `simlayer.faults`, under the same name.

    Args:
        name: The `kind` by which a list of faults names it.

    Raises:
        InputError: If the name is taken.
    """
    KINDS.check_name(name)

    def register(kind: F) -> F:
        if not (isinstance(kind, type) and issubclass(kind, Fault)):
            raise InputError(f"register_fault takes a subclass of simlayer.Fault, not {kind!r}")
        KINDS.add(name, kind, kind.__module__)
        return kind

    return register
