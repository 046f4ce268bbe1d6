"""A state's files as the tools see them: known whole, known in part, or not at all.

A state with `files` is closed: what it lacks does not exist. One without, as in a log, is open: any file may be there.
Files that are known whole are in `files`, where the shell and checks find them. The others are empty there, and
`unread` in the terminal's notes. The notes of this domain hold:

    root     the repository's directory, and `assumed` if no reply has confirmed it
    part     the lines of files that are known in part       absent   files that were shown not to exist
    was      each changed file as it began                   lost     files with a change that could not be followed
    doubted  files that a program has probably changed       found    files that a closed state lacked
"""

import errno
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Final

import msgspec

from simlayer.core.jsontext import Json, digest
from simlayer.core.state import ABSENT, EMPTY, FrozenDict, freeze, get_in, set_in
from simlayer.domains.engine import NOTES
from simlayer.domains.swe.lines import Lines, Unknown
from simlayer.domains.swe.style import Style
from simlayer.domains.terminal import files
from simlayer.domains.terminal.files.tree import absolute, changed_paths, failure, lineage, with_changes
from simlayer.domains.terminal.notes import notes_of, with_notes
from simlayer.domains.terminal.snapshot import OPAQUE

# No state lists what these hold.
_SYSTEM: Final = ("/bin/", "/etc/", "/lib/", "/opt/", "/proc/", "/sys/", "/usr/", "/var/")


class ToolRefusal(Exception):
    """A tool's error, as the agent reads it."""


def begin_episode(state: FrozenDict, usual_directory: str = files.DEFAULT_CWD) -> FrozenDict:
    """A state at the start of an episode."""
    if get_in(state, (NOTES, "swe")) is not ABSENT:
        return state
    if assumed := "files" not in state and "cwd" not in state:
        state = set_in(state, ["cwd"], usual_directory)
    here, listed = files.cwd(state), state.get("files", EMPTY)
    tops = [path.removesuffix("/.git") for path in listed if path.endswith("/.git")]
    root = max((top for top in tops if f"{here}/".startswith(f"{top}/")), key=len, default=here)
    result: FrozenDict = set_in(state, (NOTES, "swe"), {"root": root, "assumed": assumed})
    return with_notes(result, partial="files" not in state)


class Workspace:
    """One call's view of a state. It replaces `state` as it goes, and lowers `confidence` when it must assume.

    With `guessing`, what is unknown is filled in. With `forced`, the call is known to have succeeded.
    """

    def __init__(self, state: FrozenDict, settings: Style, *, guessing: bool = False, forced: bool = False) -> None:
        self.state, self.guessing, self.forced = begin_episode(state), guessing, forced
        self._settings = settings
        self.confidence = 1.0

    @property
    def style(self) -> Style:
        return msgspec.structs.replace(self._settings, **self.note("style", default={}))

    @property
    def cwd(self) -> str:
        return files.cwd(self.state)

    @property
    def root(self) -> str:
        return str(self.note("root"))

    @property
    def open(self) -> bool:
        """Whether files may exist that the state lacks."""
        return notes_of(self.state).partial

    def note(self, *path: str, default: Json = None) -> Json:
        """One of the notes that the module's docstring lists."""
        return get_in(self.state, (NOTES, "swe", *path), default)

    def keep(self, *path: str, value: Json) -> None:
        """Sets a note; `ABSENT` removes it."""
        if self.note(*path, default=ABSENT) != value:
            self.state = set_in(self.state, (NOTES, "swe", *path), value)

    def assume(self, confidence: float = 0.7) -> None:
        """Lowers the reply's confidence to at most this."""
        self.confidence = min(self.confidence, confidence)

    def locate(self, path: str) -> str:
        """The absolute path, with links followed where they can be."""
        try:
            return files.resolve(self.state, path or ".")
        except OSError:
            return absolute(self.cwd, path)

    def shown(self, path: str) -> str:
        """A path that is to appear in a reply, where a directory that was only assumed would be wrong."""
        if self.note("assumed") and f"{path}/".startswith(f"{self.cwd}/"):
            self.assume(0.3)
        return path

    def lists(self, path: str) -> bool:
        """Whether the state would have this path if it existed."""
        borrowed = path.startswith(_SYSTEM) and not f"{path}/".startswith(f"{self.root}/")
        if self.open or borrowed or OPAQUE.intersection(path.split("/")[:-1]):
            return False
        return not any(map(self._left_out, lineage(path)[:-1]))

    def kind(self, path: str) -> str | None:
        """`file`, `dir` or nothing. Raises `Unknown`."""
        notes, entry = notes_of(self.state), files.lookup(self.state, path)
        if notes.stale or self.note("doubted", path):
            self.assume(0.4 if self.note("doubted", path) else 0.8)
        if entry and entry.type == "dir" and path in notes.unread and not self.guessing:
            raise Unknown  # a listing gave only its name
        if entry is None and not (self.lists(path) or self.note("absent", path) or self.guessing):
            raise Unknown
        return entry.type if entry else None

    def probably_absent(self, path: str) -> bool:
        """For a file that the agent is about to make."""
        try:
            return self.kind(path) is None
        except Unknown:
            self.assume()
            return True

    def read(self, path: str) -> Lines:
        """Raises `Unknown` or `OSError`."""
        if (kind := self.kind(path)) != "file":
            raise failure(errno.EISDIR if kind else errno.ENOENT, path)
        lines = self.held(path)
        if self.guessing and not lines.whole:
            seen = max((at + len(run) for at, run in lines.runs()), default=1)
            return lines if lines.bounded else lines.informed(lines, 0, (), seen + 1)
        return lines

    def held(self, path: str) -> Lines:
        """What is known of a file's text, which may be nothing."""
        if (pieces := self.note("part", path)) is not None:
            return Lines.from_json(pieces)
        entry = files.lookup(self.state, path)
        return Lines.of(entry.text) if entry and entry.type == "file" and not self._unread(path) else Lines()

    def text_or_nothing(self, path: str) -> str:
        entry = files.lookup(self.state, path)
        return entry.text if entry else ""

    def below(self, directory: str, reads: Callable[[str], bool] | None = None) -> Iterator[tuple[str, files.Entry]]:
        """The regular files in and under a directory. Raises `Unknown` unless the directory's names are known.

        A caller that searches the files' content gives `reads`, which tells the paths that it looks into.
        """
        if not self.guessing and not self.lists(f"{directory}/x"):
            raise Unknown
        if notes_of(self.state).stale or self.note("doubted"):
            self.assume()
        with suppress(OSError):
            for path, entry in files.walk(self.state, directory):
                is_folder = entry.type == "dir"
                if (
                    entry.unknown
                    and not path.endswith("/.git")
                    and (reads(path + "/" * is_folder) if reads else is_folder)
                ):
                    self.assume(0.6)
                if entry.type == "file":
                    yield path, entry

    def write(self, path: str, lines: Lines) -> None:
        """Raises `OSError`."""
        self._remember(path)
        self._put(path, lines)

    def create(self, path: str, text: str) -> None:
        self.write(path, Lines.of(text))
        self.keep("doubted", path, value=ABSENT)

    def forget(self, path: str, cause: str) -> None:
        """The file was changed, and it is not known how."""
        self._remember(path)
        self.keep("lost", path, value=digest([self.note("lost", path), self.held(path).to_json(), cause]))
        if self.lists(path) and files.lookup(self.state, path):
            self.keep("doubted", path, value=True)
        else:
            with suppress(OSError):
                self._put(path, Lines())

    def learn(self, path: str, start: int = 0, lines: Sequence[str] = (), span: int | None = None) -> None:
        """The file exists, has these lines at `start`, and `span` lines in all if that is given."""
        old = self.held(path)
        if not self.open and files.lookup(self.state, path) is None:
            self.keep("found", path, value=True)
        if not old.agrees(start, lines, span):
            if old.whole and self.lists(path):
                self.write(path, _mended(old, start, lines, span))
                self.keep("doubted", path, value=True if len(lines) != span else ABSENT)
                return
            if self.note("was", path, default=ABSENT) is not ABSENT or old.whole:
                self.forget(path, digest(list(lines)))
            old = Lines()
        if isinstance(was := self.note("was", path), list) and not self.note("lost", path):
            self.keep("was", path, value=Lines.from_json(was).informed(old, start, lines, span).to_json())
        with suppress(OSError):
            self._put(path, old.informed(old, start, lines, span))
        if len(lines) == span:
            self.keep("doubted", path, value=ABSENT)

    def learn_absent(self, path: str) -> None:
        if (entry := files.lookup(self.state, path)) and entry.type == "file":
            self._remember(path)
            self.state = files.remove(self.state, path)
            self._set_unread(path, False)
        for name in ("part", "doubted"):
            self.keep(name, path, value=ABSENT)
        if not self.lists(path):
            self.keep("absent", path, value=True)

    def learn_directory(self, directory: str) -> None:
        """Where the episode has been all along, if that was only assumed."""
        if not self.note("assumed") or not directory.startswith("/"):
            return
        old, terminal = self.cwd, notes_of(self.state)

        def moved(value: Json) -> Json:
            return directory + value[len(old) :] if f"{value}/".startswith(f"{old}/") else value

        notes = {
            name: {moved(key): moved(item) if key == "path" else item for key, item in note.items()}
            if isinstance(note, dict)
            else moved(note)
            for name, note in self.note().items()
        }
        if "files" in self.state:
            self.state = set_in(self.state, ["files"], {moved(path): v for path, v in self.state["files"].items()})
        self.state = set_in(set_in(self.state, ["cwd"], directory), (NOTES, "swe"), notes | {"assumed": False})
        self.state = with_notes(
            self.state, unread=[*map(moved, terminal.unread)], listed=[*map(moved, terminal.listed)]
        )

    def adopt(self, state: FrozenDict, *, found: bool = False) -> list[str]:
        """Go on from the state that a shell command left, and name the paths that it changed or only `found`."""
        old, new = self.state.get("files", EMPTY), state.get("files", EMPTY)
        changed, was = changed_paths(old, new), self.note("was", default=EMPTY)
        first_changed = {path: freeze(self.as_it_is(path)) for path in changed if not found and path not in was}
        self.state = set_in(state, (NOTES, "swe"), self.note())
        if first_changed:
            self.keep("was", value=with_changes(was, first_changed))
        for path in changed:
            self.keep("part", path, value=ABSENT)
            self.keep("absent", path, value=True if path not in new and not self.lists(path) else ABSENT)
            if not found:
                self._set_unread(path, False)
            elif path not in old and not self.open:
                self.keep("found", path, value=True)
        return changed

    def _remember(self, path: str) -> None:
        if self.note("was", path, default=ABSENT) is ABSENT:
            self.keep("was", path, value=self.as_it_is(path))

    def as_it_is(self, path: str) -> Json:
        """An entry of `files`, the pieces of `Lines`, or `None` for no file and for one that git ignores."""
        value, reason = self.state.get("files", EMPTY).get(path), self._left_out(path)
        if reason == "ignored":
            return None
        is_placeholder = files.decode(value).type == "file" if reason else value == "" and self._unread(path)
        return self.held(path).to_json() if is_placeholder else value

    def _put(self, path: str, lines: Lines) -> None:
        entry, text = files.lookup(self.state, path), lines.text() if lines.whole else ""
        if entry and entry.type == "dir" and path in notes_of(self.state).unread:
            self.state = files.remove(self.state, path)
        if entry is None or entry.type != "file" or entry.text != text or entry.unknown:
            self.state = files.write(self.state, path, text)
        self._set_unread(path, not lines.whole)
        self.keep("part", path, value=ABSENT if lines.whole else lines.to_json())
        self.keep("absent", path, value=ABSENT)

    def _unread(self, path: str) -> bool:
        return path in notes_of(self.state).unread or self._left_out(path) is not None

    def _left_out(self, path: str) -> str | None:
        """Why the state has only the name of this file or directory, if that is so."""
        reason: str | None = get_in(self.state, ("files", path, "unknown"), None)
        return reason

    def _set_unread(self, path: str, unread: bool) -> None:
        """A directory that a listing only named is now known to be one."""
        known = notes_of(self.state).unread
        others = [other for other in known if not f"{path}/".startswith(f"{other}/")]
        if unread or len(others) < len(known):
            self.state = with_notes(self.state, unread=others + [path] * unread)


def _mended(old: Lines, start: int, lines: Sequence[str], span: int | None) -> Lines:
    """A whole text that agrees with what was shown. A change of length is taken to lie among the lines shown."""
    growth = 0 if span is None else span - old.span
    padded = old.splice(old.span, old.span, [""] * min(start - old.span, 10_000))
    return padded.splice(start, start + len(lines) - growth, lines)
