"""A program on a private X display and D-Bus session, with a home folder of its own.

Under bubblewrap it can also write nowhere else, and has no network. That guards against an agent's slips, such as Save
As over a real file. It does not hold a hostile program, which can still read files and ask D-Bus to start services.
"""

import os
import select
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from secrets import token_bytes
from struct import pack
from typing import Final

from simlayer.core.errors import InputError, SimlayerError
from simlayer.domains.parts import LaunchOptions
from simlayer.workers import bubblewrap
from simlayer.workers.child_process import ChildProcess

WIDTH: Final = 1280
HEIGHT: Final = 800

_PACKAGES = {"Xvfb": "xvfb", "dbus-daemon": "dbus-daemon", "xdotool": "xdotool"}
_SANDBOX_HOME = "/run/home"  # the same in every run, because programs show their files' paths
_INHERITED = ("PATH", "LANG", "LANGUAGE", "LC_ALL", "TZ", "XDG_DATA_DIRS", "LD_LIBRARY_PATH")
_SETTINGS = {
    "GDK_BACKEND": "x11",
    "GIO_USE_VFS": "local",
    "GSETTINGS_BACKEND": "memory",
    "GTK_USE_PORTAL": "0",
    "QT_LINUX_ACCESSIBILITY_ALWAYS_ON": "1",
}
# An animation is time in which the screen has not settled.
_GTK_SETTINGS = "[Settings]\ngtk-enable-animations=false\ngtk-cursor-blink=false\n"


class Desktop:
    """`close` ends every process, and so does the death of this one."""

    def __init__(self, options: LaunchOptions) -> None:
        """The home folder starts as a copy of `options.directory`."""
        command = options.command
        if absent := [package for program, package in _PACKAGES.items() if not shutil.which(program)]:
            raise InputError(f"the os domain needs more programs; on Debian: apt-get install {' '.join(absent)}")
        if (program := shutil.which(command[0])) is None:
            raise InputError(f"cannot start {command[0]!r}: there is no such program")
        sandbox = bubblewrap.command(remedy="pass --no-sandbox to run with your own rights") if options.sandbox else []
        self._timeout = options.timeout
        self._cleanup = ExitStack()
        with self._cleanup:
            self._folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(None, "simlayer-os-")))
            self._home = self._folder / "home"
            self._environment = self._prepare(options.directory)
            display = self._serve(lambda fd: ["Xvfb", "-displayfd", str(fd), *self._x_options()])
            self._environment["DISPLAY"] = f":{display}"
            bus = ["dbus-daemon", "--session", "--nofork", f"--address=unix:path={self._folder}/bus"]
            self.bus = self._serve(lambda fd: [*bus, f"--print-address={fd}"])
            self._environment["DBUS_SESSION_BUS_ADDRESS"] = self.bus
            sandbox += self._mounts(Path(program)) if sandbox else []
            self._program = self._start([*sandbox, str(Path(program).absolute()), *command[1:]])
            self._cleanup = self._cleanup.pop_all()

    @property
    def status(self) -> int | None:
        """The program's exit status, once it has one."""
        return self._program.status

    def last_words(self) -> str:
        """The end of what the process that was started last has printed."""
        return self._log.read_text(errors="replace").strip()[-500:] or "it printed nothing"

    def xdotool(self, *arguments: str, text: str = "", check: bool = True) -> str:
        """`text` goes through stdin, where other users cannot see it."""
        try:
            done = subprocess.run(
                ["xdotool", *arguments],
                input=text.encode(errors="replace"),
                env=self._environment | {"LC_ALL": "C.UTF-8"},
                capture_output=True,
                timeout=self._timeout,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise SimlayerError(f"xdotool {arguments[0]} took more than {self._timeout:g} s") from None
        if check and done.returncode:
            raise SimlayerError(f"xdotool {arguments[0]} failed: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout.decode(errors="replace")

    def close(self) -> None:
        self._cleanup.close()

    def _prepare(self, directory: Path | None) -> dict[str, str]:
        if directory is not None:
            try:
                shutil.copytree(directory, self._home, symlinks=True)
            except OSError as error:
                raise InputError(f"{directory}: cannot copy it: {error.strerror or error}") from None
        (self._home / ".config").mkdir(parents=True, exist_ok=True)
        for version in ("gtk-3.0", "gtk-4.0"):
            (self._folder / "xdg" / version).mkdir(parents=True)
            (self._folder / "xdg" / version / "settings.ini").write_text(_GTK_SETTINGS)
        # One entry of an Xauthority file: any host, any display, the protocol's name and a secret.
        fields = (b"", b"", b"MIT-MAGIC-COOKIE-1", token_bytes(16))
        (self._folder / "cookie").write_bytes(b"\xff\xff" + b"".join(pack(">H", len(f)) + f for f in fields))
        places = {
            "HOME": str(self._home),
            "TMPDIR": str(self._folder),
            "XAUTHORITY": str(self._folder / "cookie"),
            "XDG_CONFIG_DIRS": f"{self._folder}/xdg:/etc/xdg",
            "XDG_RUNTIME_DIR": str(self._folder),
        }
        return {"LANG": "C.UTF-8"} | {k: os.environ[k] for k in _INHERITED if k in os.environ} | _SETTINGS | places

    def _mounts(self, program: Path) -> list[str]:
        system = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/run"]
        # A file dialog would put the user's files into the recording. A program that is installed there needs them.
        real_home = Path.home().resolve()
        if real_home.is_dir() and not any(
            path.is_relative_to(real_home) for path in (program.absolute(), program.resolve())
        ):
            system += ["--tmpfs", str(real_home)]
        own = ["--bind", str(self._folder), str(self._folder), "--bind", str(self._home), _SANDBOX_HOME]
        home = ["--setenv", "HOME", _SANDBOX_HOME, "--chdir", _SANDBOX_HOME]
        return [*system, *own, *home, "--"]

    def _x_options(self) -> list[str]:
        cookie = self._environment["XAUTHORITY"]
        # Without -noreset, the server restarts each time that its last client leaves.
        return ["-screen", "0", f"{WIDTH}x{HEIGHT}x24", "-auth", cookie, "-nolisten", "tcp", "-noreset"]

    def _serve(self, command_for: Callable[[int], list[str]]) -> str:
        """Starts a server that writes its address to a file descriptor when it is ready, and returns that."""
        ours, theirs = os.pipe()
        with os.fdopen(ours, "rb") as pipe:
            try:
                self._start(command := command_for(theirs), theirs)
            finally:
                os.close(theirs)
            if not select.select([pipe], [], [], self._timeout)[0] or not (address := pipe.readline().strip()):
                raise SimlayerError(f"{command[0]} did not start: {self.last_words()}")
        return address.decode()

    def _start(self, command: list[str], *descriptors: int) -> ChildProcess:
        self._log = self._folder / f"{Path(command[0]).name}.log"
        with self._log.open("ab") as log:
            process = ChildProcess(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=self._environment,
                cwd=self._home,
                pass_fds=descriptors,
            )
        self._cleanup.callback(process.close, grace=2)  # SIGTERM first, so that Xvfb removes its socket
        return process
