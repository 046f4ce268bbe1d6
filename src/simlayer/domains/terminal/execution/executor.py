"""From a state and a command to the real reply and the next state."""

import logging
import posixpath
import re
import shlex
import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.errors import InputError, SimlayerError
from simlayer.core.jsontext import Json, digest
from simlayer.core.records import Observation
from simlayer.core.state import EMPTY, FrozenDict, get_in, set_in
from simlayer.domains.terminal import files
from simlayer.domains.terminal.commands import outline
from simlayer.domains.terminal.confinement import Confinement, find_confinement, is_system, system_paths
from simlayer.domains.terminal.execution import history
from simlayer.domains.terminal.execution.disk_image import EXECUTION_NOTES, HIDDEN, DiskImage
from simlayer.domains.terminal.execution.job import (
    DISK,
    MB,
    SECONDS,
    Job,
    JobResult,
    UnusableState,
    command_line,
    run_job,
)
from simlayer.domains.terminal.execution.left_out import left_out_doubts
from simlayer.domains.terminal.execution.redacted_history import RedactedHistory, redacted_history
from simlayer.domains.terminal.execution.shell_state import setup_script, with_shell_changes
from simlayer.domains.terminal.faults import find_refusal
from simlayer.domains.terminal.notes import notes_of, with_notes
from simlayer.domains.terminal.project import VARIABLE, find_project
from simlayer.domains.terminal.shell import Restrictions, used_bytes
from simlayer.domains.terminal.shell.disk import within
from simlayer.domains.terminal.snapshot import PROJECT
from simlayer.domains.terminal.toolchain import PACKAGE_FOLDERS, Toolchain, toolchain_of
from simlayer.domains.terminal.tools import home_of, user_of

log = logging.getLogger(__name__)

_REMEDY: Final = "leave out --execute (execute=True)"
_CACHED_BYTES: Final = 256 * MB
_SURE, _DOUBTFUL = 0.95, 0.6  # a program may read the clock or draw a random number, which a cached reply repeats
_UNRESTRICTED: Final = Restrictions()


class Execution(Struct, frozen=True):
    """A command that has run.

    Attributes:
        doubt: Why the real machine might have answered otherwise.
        stopped: Whether it was ended for passing a limit.
        struck: The kind of fault that it ran into.
    """

    state: FrozenDict
    text: str
    status: int
    doubt: str | None = None
    stopped: bool = False
    struck: str | None = None

    @property
    def reply(self) -> Observation:
        confidence = _DOUBTFUL if self.doubt or self.stopped else _SURE
        return Observation(self.text, is_error=self.status != 0, source="sandbox", confidence=confidence)


class Executor:
    """Runs the commands of one world's simulations, from any thread, and remembers their results.

    Raises:
        InputError: There is no sandbox here, or the project's packages and history are not to be found.
    """

    def __init__(self, state: FrozenDict) -> None:
        state = files.validate(state)
        self._original: Mapping[str, Json] = state.get("files", EMPTY)
        self._confinements: dict[str, tuple[Confinement, Path | None]] = {}
        self._histories: dict[str, RedactedHistory] = {}
        self._results: OrderedDict[str, tuple[JobResult, int]] = OrderedDict()
        self._lock, self._cached_bytes = threading.Lock(), 0
        self._confinement(state)

    def run(
        self, state: FrozenDict, command: str, restrictions: Restrictions = _UNRESTRICTED, seconds: float = SECONDS
    ) -> Execution | None:
        """`None` if the state lacks what the command needs: most files, one that it names, packages or history."""
        listed = state.get("files", EMPTY)
        # The host's programs lie over these.
        absent = [path for path in listed if is_system(path) and files.decode(listed[path]).type != "dir"]
        if notes_of(state).partial or any(path in self._original or _names(command, path) for path in absent):
            return None
        try:
            confinement, folder = self._confinement(state)
        except InputError:  # the agent has moved a folder of packages, or the episode is of another project
            return None
        if folder and _has_history(state) and f"{PROJECT}/.git" in listed and not has_repository(state, PROJECT):
            script = history.checkout_script(state, folder, self._history(state, folder))
            state = self._with_repository(state, PROJECT, {PROJECT: {"type": "dir"}}, script)
        roots = [path.removesuffix("/.git") for path, value in listed.items() if _is_named_only(path, value, ".git")]
        roots = [root for root in roots if within(files.cwd(state), root) or posixpath.basename(root) in command]
        if uses_git(command) and not all(has_repository(state, root) for root in roots):
            return None
        image = DiskImage(state, confinement.toolchain, self._original, tuple(restrictions.denied))
        try:
            result = self._result(confinement, image, state, command, restrictions, seconds)
        except UnusableState as error:
            log.warning("%s, so the command is not run", error)
            return None
        read = image.unknown_read(result.changes, result.read)
        if any(_names(command, path) for path in read):
            return None
        after = image.after(result.changes)
        if result.reports:
            after = with_shell_changes(
                after, *result.reports, restrictions.missing, confinement.toolchain.in_state_terms
            )
        if outline(command).background and "wait" not in command:
            after = with_notes(after, trail=[*notes_of(after).trail, command])
        doubts = [f"it read {path}, of which the world has only the name" for path in read]
        doubts += left_out_doubts(image, command, result)
        doubts += [f"the sandbox lacks {path}" for path in absent]
        doubts += [f"the sandbox lacks the effect of `{earlier}`" for earlier in notes_of(state).trail]
        done = Execution(after, result.text, result.status, next(iter(doubts), None), result.stopped)
        return done if restrictions == _UNRESTRICTED else _under_faults(done, state, command, restrictions)

    def with_fresh_repository(self, state: FrozenDict, root: str, committed: Mapping[str, Json]) -> FrozenDict:
        """`state` with a `.git` in `root` that has one commit, of these files."""
        return self._with_repository(state, root, committed, history.FRESH)

    def _with_repository(self, state: FrozenDict, root: str, listed: Mapping[str, Json], script: str) -> FrozenDict:
        (confinement, _), place = self._confinement(state), f"{root}/.git"
        bare = FrozenDict({"cwd": root, "files": FrozenDict({p: v for p, v in listed.items() if p != place})})
        image = DiskImage(bare, confinement.toolchain, listed)
        result = self._result(confinement, image, bare, script, _UNRESTRICTED, SECONDS)
        if result.status:
            reason = " ".join(result.text.split())[:200]
            raise SimlayerError(f"git cannot make the world's repository ({reason}); set {VARIABLE} to a full clone")
        entries = get_in(image.after(result.changes), (*HIDDEN, place))
        assumed = {} if place in state.get("files", EMPTY) else {place: {"type": "dir"}}
        seeded: FrozenDict = set_in(state, (*HIDDEN, place), assumed | entries)
        return seeded

    def _confinement(self, state: FrozenDict) -> tuple[Confinement, Path | None]:
        listed = state.get("files", EMPTY)
        named = {path: value for path, value in listed.items() if isinstance(value, dict) and "unknown" in value}
        # A folder that a real command made is in the notes, and one of the user's must not take its place.
        named = {path: value for path, value in named.items() if path not in get_in(state, HIDDEN, EMPTY)}
        system = system_paths([path for path in listed if not is_system(path)])
        key = digest([user_of(state), state.get("project"), named, len(system)])
        if key not in self._confinements:
            toolchain = _toolchain(state, folder := find_project(state), named)
            if folder and _has_history(state):
                objects = {history.OBJECTS: self._history(state, folder).objects}
                toolchain = replace(toolchain, mounts=toolchain.mounts | objects)
            found = find_confinement(user_of(state), toolchain, system, _REMEDY, lambda each, _: command_line(each))
            self._confinements[key] = found, folder
        return self._confinements[key]

    def _history(self, state: FrozenDict, folder: Path) -> RedactedHistory:
        if (key := digest(state["project"])) not in self._histories:
            self._histories[key] = redacted_history(folder, state["project"], self._original)
        return self._histories[key]

    def _result(
        self,
        confinement: Confinement,
        image: DiskImage,
        state: FrozenDict,
        command: str,
        restrictions: Restrictions,
        seconds: float,
    ) -> JobResult:
        setup = setup_script(state, restrictions.missing)
        free = DISK if restrictions.capacity is None else min(DISK, max(0, restrictions.capacity - used_bytes(state)))
        job = Job(command=command, setup=setup, home=home_of(state), files={}, free=free, seconds=seconds)
        job = replace(job, overrides_modes=not restrictions.denied)
        key = digest([job, image.identity, confinement.toolchain, list(restrictions.denied)])
        return self._cached(key, lambda: run_job(confinement, replace(job, files=image.entries())))

    def _cached(self, key: str, run: Callable[[], JobResult]) -> JobResult:
        with self._lock:
            if key in self._results:
                self._results.move_to_end(key)
                return self._results[key][0]
        result = run()
        size = 10_000 + len(result.text) + 100 * len(result.read)
        size += sum(len(entry.data) for entry in result.changes.values() if entry)
        with self._lock:
            if key not in self._results:  # else another thread was quicker, and its result stands
                self._results[key] = result, size
                self._cached_bytes += size
            result = self._results[key][0]
            while self._cached_bytes > _CACHED_BYTES and len(self._results) > 1:
                self._cached_bytes -= self._results.popitem(last=False)[1][1]
        return result


def has_repository(state: FrozenDict, root: str) -> bool:
    """Whether a real command has been given, or has made, the content of `.git` in `root`."""
    return get_in(state, (*HIDDEN, f"{root}/.git"), None) is not None


def uses_git(command: str) -> bool:
    return re.search(r"(?<![\w.-])git(?![\w.-])", command) is not None


def _names(command: str, path: str) -> bool:
    return posixpath.basename(path) in command


def _has_history(state: FrozenDict) -> bool:
    return isinstance(get_in(state, ("project", "refs"), None), dict)


def _is_named_only(path: str, value: Json, *names: str) -> bool:
    return isinstance(value, dict) and value.get("type") == "dir" and posixpath.basename(path) in names


def _toolchain(state: FrozenDict, folder: Path | None, named: Mapping[str, Json]) -> Toolchain:
    toolchain = toolchain_of(folder, named)
    needed = [path for path, value in named.items() if _is_named_only(path, value, *PACKAGE_FOLDERS)]
    lacking = [path for path in needed if path not in toolchain.mounts]
    if _has_history(state) and not (folder and (folder / ".git" / "objects").is_dir()):
        lacking.append(f"{PROJECT}/.git")
    if lacking:
        raise InputError(
            f"--execute needs {lacking[0]}, of which the world has only the name; "
            f"set {VARIABLE} to a checkout of the project that has it"
        )
    return toolchain


def _under_faults(done: Execution, before: FrozenDict, command: str, restrictions: Restrictions) -> Execution:
    """A full disk, a closed folder and a missing command are real in the sandbox. A read-only tree is not.

    So a command that has written to one is failed afterwards, and its changes are undone.
    """
    old, new = (_with_hidden_files(state) for state in (before, done.state))
    if found := find_refusal(old, new, Restrictions(read_only=restrictions.read_only), outline("")):
        program = next((simple.program for simple in outline(command).simples if simple.program != "cd"), "bash")
        return Execution(before, f"{shlex.quote(program)}: {found[1]}\n", 1, struck=found[0])
    signs = {
        "disk_full": restrictions.capacity is not None and "No space left|No usable temporary|Out of diskspace",
        "permission_denied": bool(restrictions.denied) and "Permission denied",
        "missing_command": "|".join(f"{re.escape(name)}: command not found" for name in restrictions.missing),
    }
    struck = (kind for kind, sign in signs.items() if sign and re.search(sign, done.text))
    return replace(done, struck=next(struck, None))


def _with_hidden_files(state: FrozenDict) -> FrozenDict:
    """Less git's index, which `git status` refreshes if it can, and does without if it cannot."""
    folders = get_in(state, EXECUTION_NOTES, EMPTY).get("hidden", EMPTY).values()
    hidden = {path: value for entries in folders for path, value in entries.items() if not path.endswith(".git/index")}
    return FrozenDict({"files": FrozenDict(hidden | state.get("files", EMPTY))})
