"""A list of faults, checked, and fitted to an environment's tools."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import msgspec

from simlayer.core import jsontext
from simlayer.core.errors import InputError, suggest
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Tool
from simlayer.core.state import freeze, leaves
from simlayer.faults.context import FaultContext, Target
from simlayer.faults.fault import Fault, check_arguments, check_patterns, listed
from simlayer.faults.kinds import KINDS
from simlayer.faults.profiles import PROFILES
from simlayer.storage.document import Document, SpecError, convert, describe

Kinds = Mapping[str, type[Fault]]

# A list of entries, the same as JSON text or under a `faults` key, a profile's name, or a YAML file.
Faults = Sequence[Mapping[str, Any]] | Mapping[str, Any] | str | os.PathLike[str]


class FaultPlan:
    """A list of faults, fitted to an environment's tools. Read-only, and shared by any number of episodes.

    Raises:
        SpecError: If an entry selects no tool, unless `checked` is false.
    """

    def __init__(self, entries: Sequence[Fault], context: FaultContext, *, checked: bool = True) -> None:
        self.entries, self.context = tuple(entries), context
        for index, entry in enumerate(entries if checked else ()):
            try:
                _check_selection(entry, list(context.targets.values()))
            except SpecError as spec_error:
                raise spec_error.under(index) from None
        self.data: list[JsonObject] = msgspec.to_builtins(list(entries))
        # Without the schedule, so that an entry makes the same choices when `at` replaces its `rate`.
        self.identities = [jsontext.digest(_without_schedule(entry)) for entry in self.data]
        self.places = [None if entry.at is None else frozenset(listed(entry.at)) for entry in entries]
        self.looks_back = any(entry.looks_back for entry in entries)
        self.measures = any(entry.measures for entry in entries)
        self.selecting = {
            name: [index for index, entry in enumerate(entries) if entry.selects(target)]
            for name, target in context.targets.items()
        }
        self.offered = {name: self._offer(target) for name, target in context.targets.items()}
        self.tools: Sequence[Tool] = freeze([target.definition for target in self.offered.values()])

    def explicit(self, fired: Iterable[tuple[int, int]]) -> list[JsonObject]:
        """Entries that fire at these places and no others. Each place is an entry's index, and its count of calls."""
        return [_without_schedule(self.data[index]) | {"at": [count]} for index, count in sorted(set(fired))]

    def _offer(self, target: Target) -> Target:
        for index in self.selecting[target.id]:
            if (definition := self.entries[index].offer(target)) is not None:
                return Target(definition, target.writes)
        return target


class FaultConfig:
    """The faults that a user named, and where they were written, so that a complaint can point there."""

    def __init__(self, faults: Faults, profiles: Mapping[str, Json] = PROFILES, kinds: Kinds = KINDS) -> None:
        self._kinds = kinds
        self._document: Document | None = None
        self.file: Path | None = None  # absolute
        self._place: tuple[str, ...] = ("faults",)
        faults = decode_json_list(faults)
        data: Json = faults
        if isinstance(faults, str) and faults in profiles:
            data, self._place = profiles[faults], (faults,)
        elif isinstance(faults, str | os.PathLike):
            if isinstance(faults, str) and not os.path.lexists(faults) and not Path(faults).suffix:
                hint = ""
                if faults in kinds:
                    hint = f"to have that fault, write `faults: [{{kind: {faults}}}]` in a file, "
                    hint += f"""or give '[{{"kind": "{faults}"}}]'"""
                raise InputError(f"no fault profile or file is called {faults!r}; {hint or suggest(faults, profiles)}")
            self._document, self.file = Document(Path(faults)), Path(faults).absolute()
            data = self._document.data
            self._place = ("faults",) if isinstance(data, dict) else ()
        try:
            for path, value in leaves(data):
                if isinstance(value, float) and not math.isfinite(value):  # a copy would make it null, which is no rate
                    raise ValueError(f"{path[-1] if path else 'it'} is {value}")
            data = jsontext.copy(data)
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"faults must be JSON data: {error}") from None
        self.data: Json = data["faults"] if isinstance(data, dict) and "faults" in data else data

    def entries(self, *, real: bool = False) -> list[Fault]:
        try:
            return parse(self.data, self._kinds, real=real)
        except SpecError as spec_error:
            raise self.error(spec_error) from None

    def plan(self, context: FaultContext) -> FaultPlan:
        try:
            return FaultPlan(self.entries(real=not context.simulated), context)
        except SpecError as spec_error:
            raise self.error(spec_error) from None

    def error(self, spec_error: SpecError) -> InputError:
        spec_error = spec_error.under(*self._place)
        return self._document.error(spec_error) if self._document else InputError(describe(spec_error))


def decode_json_list(faults: Faults) -> Faults:
    """Decode text that starts with `[` and names no file. Anything else is returned as it is."""
    if not isinstance(faults, str) or not faults.lstrip().startswith("[") or os.path.lexists(faults):
        return faults
    try:
        entries: list[JsonObject] = jsontext.loads(faults)
    except ValueError as error:
        raise InputError(f"the faults are not valid JSON: {error}") from None
    return entries


def parse(data: Json, kinds: Kinds = KINDS, *, real: bool = False) -> list[Fault]:
    """The entries of a list of faults. Raises `SpecError`; with `real`, also for a kind that needs a simulation."""
    if not isinstance(data, list):
        raise SpecError([], "expected a list of faults, such as `faults: [{kind: timeout, rate: 0.1}]`")
    entries = []
    for index, item in enumerate(data):
        try:
            entries.append(_entry(item, kinds, real))
        except SpecError as spec_error:
            raise spec_error.under(index) from None
    return entries


def _entry(data: Json, kinds: Kinds, real: bool) -> Fault:
    if not isinstance(data, dict) or not isinstance(data.get("kind"), str):
        raise SpecError([], "a fault needs a `kind`, as in {kind: timeout, rate: 0.1}")
    if (name := data["kind"]) not in kinds:
        raise SpecError(["kind"], KINDS.describe_unknown(name, kinds))
    try:
        kind = kinds[name]
    except InputError as error:
        raise SpecError(["kind"], str(error)) from None
    if real and kind.needs_simulation:
        raise SpecError(["kind"], f"{name} works only in a simulation: {kind.needs_simulation}")
    entry = convert(data, kind)
    if entry.rate is not None and not 0 <= entry.rate <= 1:
        hint = f"; for {entry.rate:g}% write {entry.rate / 100:g}" if 1 < entry.rate <= 100 else ""
        raise SpecError(["rate"], f"a rate is from 0 to 1, not {entry.rate:g}{hint}")
    if entry.at is not None and entry.rate is not None:
        raise SpecError(["rate"], "give `at` or `rate`, not both")
    if any(place < 1 for place in listed(entry.at)):
        raise SpecError(["at"], "calls are counted from 1")
    if entry.tools == []:
        raise SpecError(["tools"], "an empty list matches no tool; leave `tools` out to match them all")
    return entry


def _check_selection(entry: Fault, everything: list[Target]) -> None:
    targets = everything
    if entry.server is not None:
        if not (targets := [target for target in targets if fnmatchcase(target.server or "", entry.server)]):
            servers = {target.server for target in everything if target.server}
            raise SpecError(["server"], f"no server matches {entry.server!r}; {suggest(entry.server, servers)}")
    check_patterns(entry.tools, targets, "tools")
    selected = [target for target in targets if entry.selects(target)]
    if entry.tools is not None and not selected:
        raise SpecError(["writes"], f"{'none' if entry.writes else 'each'} of these tools writes, so no call can match")
    check_arguments(entry.arguments or (), {name for target in selected for name in target.parameters})
    entry.check(everything)


def _without_schedule(entry: JsonObject) -> JsonObject:
    return {key: jsontext.copy(value) for key, value in entry.items() if key not in ("at", "rate")}
