"""One command on a set of files, in a sandbox that exists only for it.

The root is a file system in memory, of a fixed size. The files go in and the changes come out as tar archives, so
nothing that a state or a command names is ever a path on the host.
"""

import io
import os
import re
import shlex
import tarfile
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Final

from msgspec import Struct

from simlayer.core.errors import SimlayerError
from simlayer.core.jsontext import encodable
from simlayer.domains.terminal.confinement import Confinement
from simlayer.domains.terminal.files import Entry
from simlayer.domains.terminal.processes import CommandShell, ShellReport, shown_output
from simlayer.domains.terminal.shell.disk import PAGE, pages
from simlayer.workers.child_process import ChildProcess

MB: Final = 1 << 20
SECONDS: Final = 120.0
LONGEST: Final = 1800.0  # that a check may ask for
MEMORY: Final = 2048 * MB  # of all processes together
PROCESSES: Final = 512  # threads count too
DISK: Final = 256 * MB  # beyond what the files take already
MOST_FILES: Final = 100_000

_SHARED_MEMORY: Final = 64 * MB
_PATIENCE: Final = 60.0  # seconds to unpack the files, or to pack the changes
_STOPPED: Final = 124

# The first process, which no other in the sandbox can kill. It runs its arguments until a line comes on `stop`. Then it
# writes a list of all files, an empty entry, and an archive of those whose entry is new. What was read has a second
# entry, since all times of access begin at 0. What cannot be read is made readable once its mode is listed.
_SUPERVISOR: Final = r"""
list() {{
  find / -xdev -mindepth 1 \( -type d -printf '%m %i:%T@ %p\0' -o -printf '%m %i:%C@:%T@ %p\0' \) "$@" |
    sort -z | base64 -w0
}}
tar -xpf - -C / --no-same-owner --warning=no-timestamp <&{given} || exit
exec {given}<&- 2>/dev/null
find / -xdev -type f -exec touch -ad @0 {{}} +
before=$(list -type d -exec touch -ad @0 {{}} +)
( read -r -u {stop}; kill -9 -1 ) >/dev/null &
( ulimit -u {processes} -d {data}; exec "$@" ) 2>&1 {stop}<&- {result}>&-
status=$?
kill -9 -1
after=$(list ! -type l \( -newerat @1 -printf 'read - %p\0' -o -true \) \
  \( ! -readable -o -type d ! -executable \) -exec chmod u+rX {{}} \;)
ulimit -f {most}
{{
  printf %s "$after" | base64 -d; printf '\0'
  comm -z -13 <(printf %s "$before" | base64 -d) <(printf %s "$after" | base64 -d) |
    grep -azv ^read | cut -z -d ' ' -f 3- |
    tar -cf - --null --no-recursion --hard-dereference --ignore-failed-read -P -T - && printf whole
}} >&{result}
exit $status
"""


class UnusableState(SimlayerError):
    """No machine can be made of the job's files or setup, as when a file stands where the toolchain must be."""


class Job(Struct, frozen=True, kw_only=True):
    """A command and all that it can read, apart from the toolchain.

    Attributes:
        setup: A script that brings bash to the state's directory, variables and functions.
        files: By path, each with its time.
        free: The bytes that may be written.
        overrides_modes: Whether root may open any file, as usual.
    """

    command: str
    setup: str
    home: str
    files: Mapping[str, Entry]
    free: int = DISK
    overrides_modes: bool = True
    seconds: float = SECONDS


class JobResult(Struct, frozen=True, kw_only=True):
    """What came of a job.

    Attributes:
        stopped: Whether it was ended for passing a limit, which `text` then names.
        changes: The files that were made or changed; `None` for one that is gone.
        read: The files that were read, and the folders that were listed.
        reports: The shell before and after the command, unless it was ended.
    """

    text: str
    status: int
    stopped: bool
    changes: Mapping[str, Entry | None]
    read: frozenset[str]
    reports: tuple[ShellReport, ShellReport] | None


def command_line(confinement: Confinement, size: int = PAGE, *options: str, overrides_modes: bool = True) -> list[str]:
    """With `--disable-userns`, a program cannot mount a further file system to get round the sizes."""
    limits = ["--size", str(_SHARED_MEMORY), "--tmpfs", "/dev/shm", "--remount-ro", "/dev", "--disable-userns"]
    root = ["--size", str(size), "--tmpfs", "/"]
    return confinement.command(root, *limits, "--as-pid-1", *options, overrides_modes=overrides_modes)


def run_job(confinement: Confinement, job: Job) -> JobResult:
    """Raises `SimlayerError` if the sandbox does not start."""
    with ExitStack() as cleanup:
        machine = _Machine(confinement, job, cleanup)
        shell = CommandShell(machine.start)
        cleanup.callback(shell.close)
        output, trouble = shell.run(f"eval {shlex.quote(job.setup)} 2>/dev/null", _PATIENCE)
        if trouble or (before := shell.report) is None:
            reason = trouble or " ".join(output.decode(errors="replace").split())[:200]
            raise (SimlayerError if trouble else UnusableState)(f"the sandbox did not start ({reason})")
        output, trouble = shell.run(job.command, job.seconds, machine.excess)
        status = _STOPPED if trouble else shell.status
        if (found := machine.finish()) is None:
            found, status, trouble = ({}, []), _STOPPED, "its changes are too large to keep, and were undone"
        return JobResult(
            text=confinement.toolchain.in_state_terms(shown_output(output, trouble)),
            status=status,
            stopped=trouble is not None,
            changes=found[0],
            read=frozenset(found[1]),
            reports=shell.report and (before, shell.report),
        )


class _Machine:
    """The host's side of the supervisor."""

    _process: ChildProcess

    def __init__(self, confinement: Confinement, job: Job, cleanup: ExitStack) -> None:
        self._confinement, self._job = confinement, job
        self._given, self._result, self._info = map(cleanup.enter_context, map(tempfile.TemporaryFile, ["w+b"] * 3))
        self._stop = os.pipe()
        for end in self._stop:
            cleanup.callback(os.close, end)
        self._size = sum(pages(len(entry.data)) for entry in job.files.values()) + pages(job.free)
        self._most = self._size + MOST_FILES * 3 * tarfile.BLOCKSIZE

    def start(self, program: Sequence[str], stdin: int, stdout: int, report: int) -> ChildProcess:
        with tarfile.open(fileobj=self._given, mode="w", format=tarfile.GNU_FORMAT) as archive:
            for path, entry in sorted(self._job.files.items(), reverse=True):  # a folder's mode may close it
                archive.addfile(_header(path, entry), io.BytesIO(entry.data))
        self._given.seek(0)
        given, result, info, stop = self._given.fileno(), self._result.fileno(), self._info.fileno(), self._stop[0]
        limits = {"processes": PROCESSES, "data": 2 * MEMORY >> 10, "most": self._most >> 10}
        script = _SUPERVISOR.format(given=given, result=result, stop=stop, **limits)
        words = command_line(
            self._confinement, self._size, "--info-fd", str(info), overrides_modes=self._job.overrides_modes
        )
        words += ["bash", "--norc", "-c", script, "init", *program]
        self._process = self._confinement.start(words, self._job.home, stdin, stdout, report, given, result, info, stop)
        return self._process

    def excess(self) -> str | None:
        """The limit that the processes have passed together, which the kernel would not see without a cgroup."""
        used = threads = 0
        first = re.search(rb'"child-pid": *(\d+)', os.pread(self._info.fileno(), 4096, 0))
        statuses: list[Path] = []
        with suppress(OSError):  # it has just ended
            statuses += Path(f"/proc/{int(first[1])}/root/proc").glob("[0-9]*/status") if first else ()
        for status in statuses:
            with suppress(OSError):
                fields = dict(re.findall(rb"\n(RssAnon|RssShmem|Threads):\s*(\d+)", status.read_bytes()))
                used += (int(fields.get(b"RssAnon", 0)) + int(fields.get(b"RssShmem", 0))) << 10
                threads += int(fields.get(b"Threads", 0))
        if used > MEMORY:
            return f"stopped for using more than {MEMORY // MB:,} MB of memory"
        return f"stopped for running {PROCESSES} processes" if threads >= PROCESSES else None

    def finish(self) -> tuple[dict[str, Entry | None], list[str]] | None:
        """Ends all that still runs. Returns the changes and what was read, or `None` if they did not come whole."""
        os.write(self._stop[1], b"\n")
        self._process.wait(_PATIENCE)
        self._result.seek(0)
        data = self._result.read(self._most)
        listing, _, archive = data.partition(b"\0\0")
        if not archive.endswith(b"whole") or listing.count(b"\0") - listing.count(b"\0read ") > MOST_FILES:
            return None
        with suppress(ValueError, tarfile.TarError):
            rows = [row.split(" ", 2) for row in os.fsdecode(listing).split("\0")]
            modes = {path: int(mode, 8) & 0o1777 for mode, _, path in rows if mode != "read"}
            gone = dict.fromkeys(path for path in self._job.files if path not in modes)
            return gone | _unpacked(archive, modes), [path for mode, _, path in rows if mode == "read"]
        return None


def _header(path: str, entry: Entry) -> tarfile.TarInfo:
    header = tarfile.TarInfo(path[1:])
    header.type = {"file": tarfile.REGTYPE, "dir": tarfile.DIRTYPE, "symlink": tarfile.SYMTYPE}[entry.type]
    header.size, header.linkname = len(entry.data), entry.target
    header.mode, header.mtime = entry.mode & 0o1777, int(entry.mtime or 0)
    return header


def _unpacked(data: bytes, modes: Mapping[str, int]) -> dict[str, Entry]:
    """Less what no state holds: pipes, sockets, and names that are not text."""
    found = {}
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        for member in archive:
            if (path := member.name) not in modes or os.path.normpath(f"/{path[1:]}") != encodable(path):
                continue
            if member.issym():
                found[path] = Entry("symlink", mode=0o777, target=encodable(member.linkname))
            elif member.isdir() or member.isreg():
                content = data[member.offset_data : member.offset_data + member.size]
                found[path] = Entry("dir" if member.isdir() else "file", content, modes[path], mtime=member.mtime)
    return found
