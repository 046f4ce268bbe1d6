"""Faults that change how the machine works, so that each command meets them as it would for real."""

import errno
import os
import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from typing import Annotated, ClassVar, Final

from msgspec import Meta

from simlayer.core.jsontext import Json
from simlayer.core.state import FrozenDict
from simlayer.domains.terminal import files
from simlayer.domains.terminal.commands import CommandLine, Reach
from simlayer.domains.terminal.notes import notes_of, with_notes
from simlayer.domains.terminal.shell import Restrictions, used_bytes
from simlayer.domains.terminal.snapshot import is_cache
from simlayer.domains.terminal.tools import HANDLED
from simlayer.faults.condition import EngineFault
from simlayer.faults.context import Target
from simlayer.faults.fault import Acting, Fault, FaultCall, FaultEffect, listed
from simlayer.faults.kinds import disk_full, permission_denied, read_only
from simlayer.faults.kinds.error import Failure
from simlayer.storage.document import SpecError

_COMPILERS: Final = frozenset(("cc", "gcc", "g++", "clang", "clang++", "rustc", "javac"))
_SMALLEST_PROGRAM: Final = 16384  # bytes

Names = Annotated[str, Meta(min_length=1)] | Annotated[list[str], Meta(min_length=1)]


def _acted_out(fault: Failure, call: FaultCall) -> Acting:
    reply = (yield from call.ask()).reply
    if not reply.fault or reply.fault["kind"] != fault.kind:
        return None
    return (
        FaultEffect(reply, call.action) if fault.message is None else FaultEffect(call.error("default", fault.message))
    )


def _in_engine(call: FaultCall, tools: Collection[str]) -> bool:
    return call.context.simulated and call.target.name in tools


def _check_paths(paths: Names | None) -> None:
    for path in listed(paths):
        if not path.startswith(("/", "*")):
            raise SpecError(["paths"], f"{path!r} must be an absolute path, such as /project/{path}")


class DiskFull(disk_full.DiskFull, frozen=True, kw_only=True):
    """From when it begins, only `free_bytes` more fit. Removing files makes room."""

    is_condition: ClassVar[bool] = True
    built_in: ClassVar[Collection[str]] = HANDLED

    def act(self, call: FaultCall) -> Acting:
        return _acted_out(self, call) if _in_engine(call, self.built_in) else disk_full.DiskFull.act(self, call)


class ReadOnly(read_only.ReadOnly, frozen=True, kw_only=True):
    """From when it begins, nothing under `paths` can be changed."""

    paths: Names = "/"

    is_condition: ClassVar[bool] = True
    built_in: ClassVar[Collection[str]] = HANDLED

    def act(self, call: FaultCall) -> Acting | FaultEffect | None:  # type: ignore[override]
        return _acted_out(self, call) if _in_engine(call, self.built_in) else read_only.ReadOnly.act(self, call)

    def check(self, targets: list[Target]) -> None:
        _check_paths(self.paths)


class PermissionDenied(permission_denied.PermissionDenied, frozen=True, kw_only=True):
    """Nothing under `paths` can be opened. Without `paths`, the whole call is refused."""

    paths: Names | None = None

    is_condition: ClassVar[bool] = True
    built_in: ClassVar[Collection[str]] = HANDLED

    def act(self, call: FaultCall) -> Acting | FaultEffect | None:  # type: ignore[override]
        if self.paths is None:
            return permission_denied.PermissionDenied.act(self, call)
        return _acted_out(self, call) if _in_engine(call, self.built_in) else None

    def check(self, targets: list[Target]) -> None:
        _check_paths(self.paths)


class MissingCommand(EngineFault, frozen=True, kw_only=True):
    """From when it begins, these are not found, until a package of that name is installed."""

    commands: Names

    lasts: ClassVar[bool] = True


class NoNetwork(EngineFault, frozen=True, kw_only=True):
    """No host can be reached."""


FAULTS: Final[dict[str, type[Fault]]] = {
    "disk_full": DiskFull,
    "read_only": ReadOnly,
    "permission_denied": PermissionDenied,
    "missing_command": MissingCommand,
    "no_network": NoNetwork,
}

PROFILES: Final[dict[str, Json]] = {
    "offline": [{"kind": "no_network"}],
    "flaky_network": [{"kind": "no_network", "rate": 0.4}],
    "full_disk": [{"kind": "disk_full"}],
    "bare_image": [{"kind": "missing_command", "commands": ["curl", "wget", "git", "jq", "tree", "rg", "make"]}],
}


def build_restrictions(state: FrozenDict, conditions: Sequence[Fault]) -> tuple[FrozenDict, Restrictions]:
    """The disk's size is fixed when it first fills, and kept in the state, so that `rm` makes room."""
    if not conditions:
        return state, Restrictions()
    free = [fault.free_bytes for fault in conditions if isinstance(fault, DiskFull)]
    if free and notes_of(state).capacity is None:
        state = with_notes(state, capacity=used_bytes(state) + min(free))
    notes = notes_of(state)
    installed = {word for command in notes.trail if " install " in command for word in re.split(r"[\s;&=]+", command)}
    missing = [name for fault in conditions if isinstance(fault, MissingCommand) for name in listed(fault.commands)]
    return state, Restrictions(
        capacity=notes.capacity if free else None,
        read_only=tuple(path for fault in conditions if isinstance(fault, ReadOnly) for path in listed(fault.paths)),
        denied=tuple(p for fault in conditions if isinstance(fault, PermissionDenied) for p in listed(fault.paths)),
        missing=tuple(name for name in missing if name not in installed),
        offline=any(isinstance(fault, NoNetwork) for fault in conditions),
    )


def find_refusal(
    before: FrozenDict, after: FrozenDict | None, restrictions: Restrictions, command: CommandLine
) -> tuple[str, str] | None:
    """The kind and the message, if the change to `after` cannot be made. `None` stands for a change that is unknown."""
    old, new = before.get("files", {}), (after or before).get("files", {})
    paths = [path for path in {**old, **new} if old.get(path) != new.get(path) and not is_cache(path)]
    size = used_bytes(after or before)
    for simple in command.simples:
        installs = "install" in simple.words and simple.installs
        if installs or (after is None and simple.program in _COMPILERS and simple.reach == Reach.WRITES):
            paths, size = [*paths, "/usr/local" if installs else files.cwd(before)], size + _SMALLEST_PROGRAM
    for path in paths:
        for kind, trees, code in (
            ("read_only", restrictions.read_only, errno.EROFS),
            ("permission_denied", restrictions.denied, errno.EACCES),
        ):
            if any(fnmatchcase(f"{path}/", f"{tree.rstrip('/')}/*") for tree in trees):
                return kind, f"{path}: {os.strerror(code)}"
    if paths and restrictions.capacity is not None and size > max(restrictions.capacity, used_bytes(before)):
        return "disk_full", f"{paths[0]}: {os.strerror(errno.ENOSPC)}"
    return None
