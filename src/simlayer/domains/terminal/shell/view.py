"""The disk as bashkit sees it, for redirections, patterns, tests and scripts."""

import errno
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Final

from simlayer.domains.terminal.files.entry import Entry
from simlayer.domains.terminal.files.tree import failure, join, split
from simlayer.domains.terminal.shell import dash
from simlayer.domains.terminal.shell.call import ENDLESS_DEVICES
from simlayer.domains.terminal.shell.interpreter import LAUNCH
from simlayer.domains.terminal.shell.outcome import CannotRun
from simlayer.domains.terminal.shell.redirections import OPENED
from simlayer.domains.terminal.shell.repairs import repair
from simlayer.domains.terminal.shell.scripts import Scripts
from simlayer.domains.terminal.shell.session import PROGRAM_DIRECTORIES, Session
from simlayer.domains.terminal.shell.text import carry, to_bytes, to_text, unload
from simlayer.domains.terminal.syntax import unquote

STDIN_FILE: Final = "/tmp/.stdin"
STDOUT_FILE: Final = "/tmp/.stdout"  # keeps bytes exact, which bashkit's streams do not

_WORK_OF_A_SCRIPT: Final = 256 << 10
_SAMPLE: Final = 1 << 16
_OTHER_LANGUAGE: Final = re.compile(rb"#!(?!.*\b(ba|da)?sh\b)|\x7fELF")


class DiskView:
    """The `Backend` of one interpreter.

    Args:
        session: That of the command.
        scripts: What the interpreter has read. Files that it reads as scripts are added.
        redirect: Writes the text of a redirection: it takes the path, the text and whether to append.
        abort: Stops the script with an error.
        native: Whether one of bashkit's own tools runs, which reads files as data only.
    """

    def __init__(
        self,
        session: Session,
        scripts: Scripts,
        redirect: Callable[[str, str, bool], None],
        abort: Callable[[BaseException], None],
        *,
        native: bool,
    ) -> None:
        self.session, self.disk, self.scripts, self.native = session, session.disk, scripts, native
        self._redirect, self._abort = redirect, abort
        self.streams: dict[str, bytes] = {}
        self.script: str | None = None  # the file that a shell was started on, whatever its name and first line
        self.refused: set[str] = set()  # the names of files that bashkit will take for missing

    def _special(self, path: str) -> Entry | None:
        """Streams, and for each installed program a script that starts it."""
        if path in self.streams:
            return Entry("file", self.streams[path])
        if path in ENDLESS_DEVICES or path.startswith(OPENED):
            return Entry(mode=0o666)
        directory, name = split(path)
        if directory not in PROGRAM_DIRECTORIES or self.disk.kind(path):
            return None
        if directory in ("/usr/bin", "/bin") and self.session.installed(name):
            return Entry("file", f'{LAUNCH} {shlex.quote(name)} "$@"\n'.encode(), 0o755)
        if directory == "/usr/bin":
            self.session.not_found(name)
        raise failure(errno.ENOENT)

    def stat(self, path: str) -> Entry:
        entry = self._special(path) or self.disk.stat(path, follow=False)
        if entry.unknown and entry.type == "file" and self.scripts.has(r"(?:\[|\btest) (?:.* )?-s "):
            self.disk.unseen[path] = None
        entered = (word.text for command in self.scripts.commands_of("cd") for word in command.words[1:])
        if entry.type == "dir" and any(split(path)[1] in unquote(word).split("/") for word in entered):
            with self._noting_refusal(path):  # bashkit's `cd` asks only whether a directory is there
                self.disk.enter(path)
        return entry

    @contextmanager
    def _noting_refusal(self, path: str) -> Iterator[None]:
        try:
            yield
        except PermissionError:
            self.refused.add(split(path)[1])
            raise

    def read_file(self, path: str) -> bytes:
        if path in ENDLESS_DEVICES:
            return carry(self.session.sample(path, _SAMPLE)).encode()
        special = self._special(path)
        with self._noting_refusal(path):
            data = special.data if special else self.disk.read(path)
        self.session.spend(len(data))
        if self.native:
            return data
        text, name, scripts = to_text(data), split(path)[1], self.scripts
        looks_like_program = name.endswith(".sh") or data.startswith((b"#!", b"\x7fELF"))
        named = path == self.script or scripts.sources(name) or scripts.starts(name)
        if not special and (named or (looks_like_program and scripts.runs(name))):
            if _OTHER_LANGUAGE.match(data):
                self.session.cannot(path)
                return b"exit 1" if self.disk.restrictions.unknown_fails else b""
            self.session.spend(_WORK_OF_A_SCRIPT)
            scripts.sourced += [text] if scripts.sources(name) else []
            as_sh = scripts.sh_text if scripts.sources(name) else dash.SHEBANG.match(text)
            if as_sh and path != self.script:
                scripts.inspect_as_sh(text)
            text = text if path != self.script and scripts.takes_input(name) else repair(text, scripts.text)
            scripts.inspect(text)
        return carry(text).encode()

    def write_file(self, path: str, data: bytes) -> None:
        self._write(path, data, append=False)

    def append_file(self, path: str, data: bytes) -> None:
        self._write(path, data, append=True)

    def _write(self, path: str, data: bytes, *, append: bool) -> None:
        if path in self.streams:
            self.streams[path] += data
            return
        self.session.spend(len(data))
        self._redirect(path, unload(to_text(data)), append)

    def read_dir(self, path: str) -> list[tuple[str, Entry]]:
        real = self.disk.locate(path)
        return [(name, self.disk.get(join(real, name)) or Entry()) for name in self.disk.listdir(real)]

    def read_link(self, path: str) -> str:
        if not (target := self.disk.stat(path, follow=False).target):
            raise failure(errno.EINVAL)
        return target

    def unsupported(self, error: BaseException) -> None:
        self._abort(CannotRun(str(error)) if isinstance(error, NotImplementedError) else error)

    def offer(self, stdin: str) -> str:
        """The redirection that gives a command this input."""
        self.streams[STDIN_FILE] = to_bytes(stdin)
        return f" < {STDIN_FILE}"
