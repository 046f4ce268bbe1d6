"""The registry in which fault kinds, checks, log formats and domains are found by name.

A decorator registers an item when its module is imported. The registry knows which module that is, from its list of
built-in names or from an installed package's entry point, and imports it when the name is first used.
"""

import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, TypeVar

from simlayer.core.errors import InputError, SimlayerError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

T = TypeVar("T")


class Registry(Mapping[str, T]):
    """The items of one sort, by name, with the built-in ones first. Listing the names imports nothing.

    Looking up a name raises `InputError` if its plug-in cannot be imported, or if two packages claim the name.

    Args:
        noun: What messages call an item.
        group: The entry point group in which installed packages name their items.
        built_in: The module that registers each of simlayer's own items.
    """

    def __init__(self, noun: str, group: str, built_in: Mapping[str, str]) -> None:
        self.noun, self.group, self._built_in = noun, group, built_in
        self._registered: dict[str, tuple[str, T]] = {}  # the module, and the item
        self._loaded: set[str] = set()

    def check_name(self, name: object) -> None:
        """Raises `InputError` unless a decorator was given a name. Used bare, it would silently register nothing."""
        if not isinstance(name, str) or not name:
            raise InputError(f'give the decorator the name of the {self.noun}, as in ("my_name"), not {name!r}')

    def add(self, name: str, item: T, module: str) -> None:
        """Register `item`, which `module` defines. Raises `InputError` if another module has the name."""
        owner = self._registered[name][0] if name in self._registered else self._built_in.get(name, module)
        if owner != module:
            raise InputError(f"{module} cannot register the {self.noun} {name!r}: {owner} has that name")
        self._registered[name] = module, item

    def is_built_in(self, name: str) -> bool:
        return name in self._built_in

    def require(self, name: str) -> T:
        """The item called `name`. Raises `InputError` if there is none, or it cannot be loaded."""
        if name not in self:
            raise InputError(self.describe_unknown(name))
        return self[name]

    def describe_unknown(self, name: str, known: Mapping[str, object] | None = None) -> str:
        """The message for a name that is not registered, or not among `known`."""
        names = sorted(self if known is None else known)
        near = get_close_matches(str(name), names, n=1)
        hint = f"did you mean {near[0]!r}?" if near else "if a plug-in adds it, install that."
        return f"unknown {self.noun} {name!r}; {hint} Installed: {', '.join(names)}"

    def __getitem__(self, name: str) -> T:
        if name not in self._loaded:
            if name not in self:
                raise KeyError(name)
            self._load(name)
            self._loaded.add(name)
        return self._registered[name][1]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and (name in self._built_in or name in list(self))

    def __iter__(self) -> Iterator[str]:
        added = {*self._registered, *_entry_points(self.group).names}
        return iter([*self._built_in, *sorted(added.difference(self._built_in))])

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _load(self, name: str) -> None:
        entries = [entry for entry in _entry_points(self.group) if entry.name == name]
        packages = sorted(f"the package {entry.dist.name if entry.dist else entry.value}" for entry in entries)
        if len(owners := ["simlayer"] * self.is_built_in(name) + packages) > 1:
            raise InputError(f"{' and '.join(owners)} each have a {self.noun} called {name!r}; uninstall or rename one")
        if self.is_built_in(name):
            import_module(self._built_in[name])
        elif entries:
            what = f"the {self.noun} {name!r} of {packages[0]}"
            try:
                entries[0].load()
            except (Exception, SystemExit) as error:
                raise InputError(f"{what} cannot be loaded: {describe_exception(error)}") from error
            if name not in self._registered:
                raise InputError(f"{what} cannot be loaded: no decorator in {entries[0].value} registers that name")

    @contextmanager
    def blaming(self, name: str, *expected: type[Exception]) -> Iterator[None]:
        """Turn an unexpected exception in a plug-in's code into a `SimlayerError` that names the plug-in."""
        try:
            yield
        except Exception as error:
            if self.is_built_in(name) or isinstance(error, (SimlayerError, *expected)):
                raise
            raise SimlayerError(f"the {self.noun} {name!r} raised {describe_exception(error)}") from error


def describe_exception(error: BaseException) -> str:
    """Its class and message, and the last line that ran outside simlayer and the import system."""
    frames = [
        f" ({frame.f_code.co_filename}:{line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] not in ("simlayer", "importlib", "contextlib")
    ]
    return f"{type(error).__name__}: {error}{frames[-1] if frames else ''}"


@cache
def _entry_points(group: str) -> "EntryPoints":
    from importlib.metadata import entry_points  # slow to import, and `--help` has no need of it

    return entry_points(group=group)
