"""One command, from a state to the next."""

import re
from typing import Final

import msgspec

from simlayer.core.jsontext import encodable
from simlayer.core.state import EMPTY, FrozenDict, freeze, get_in
from simlayer.domains.engine import NOTES
from simlayer.domains.terminal import files
from simlayer.domains.terminal.files.tree import with_changes
from simlayer.domains.terminal.shell import disk as disks
from simlayer.domains.terminal.shell import lasting, memory
from simlayer.domains.terminal.shell.call import STDOUT, TOOLS
from simlayer.domains.terminal.shell.interpreter import REPORT, on_own_thread
from simlayer.domains.terminal.shell.launcher import ProgramLauncher
from simlayer.domains.terminal.shell.memory import DEFAULT_ENV, ShellMemory
from simlayer.domains.terminal.shell.outcome import CutOff, Restrictions, ShellResult
from simlayer.domains.terminal.shell.process import Process
from simlayer.domains.terminal.shell.repairs import repair
from simlayer.domains.terminal.shell.session import Session
from simlayer.domains.terminal.shell.text import carry, to_bytes

_UNRESTRICTED: Final = Restrictions()
_MOST_ATTEMPTS: Final = 8
_SHOWN_OF_A_FLOOD: Final = 16_000
_CUT_OFF_STATUS: Final = 124

_CLOSING: Final = f'\n{{ {REPORT} "$?" "$SHELLOPTS" "$@" && :; }} 2>/dev/null'
_SCOPED_UMASK: Final = re.compile(r"\([^()]*\bumask\b")


def used_bytes(state: FrozenDict) -> int:
    """What the files take of a disk's capacity."""
    return disks.used_bytes(files.Tree(state.get("files", EMPTY)), "/")


def run(
    state: FrozenDict,
    command: str,
    *,
    now: float = 0.0,
    noise: str = "",
    restrictions: Restrictions = _UNRESTRICTED,
    stdin: str = "",
) -> ShellResult:
    """Runs a command line, and changes nothing outside the result.

    Args:
        state: A state that has passed `files.validate`.
        command: The text as an agent wrote it.
        now: The time, in seconds since 1970.
        noise: Seeds all that is random.
        restrictions: What faults forbid.
        stdin: The command's input.
    """
    early: dict[int, tuple[str, bool]] = {}
    for _ in range(_MOST_ATTEMPTS):
        known = len(early)
        result = _Attempt(state, now, noise, restrictions, early).run(command, stdin)
        if len(early) == known or result.cut_off:
            break
    return result


class _Attempt:
    """One try at a command. It is repeated if it shows that a file had to be opened before a tool ran."""

    def __init__(
        self, state: FrozenDict, now: float, noise: str, restrictions: Restrictions, early: dict[int, tuple[str, bool]]
    ) -> None:
        self.state, self.noise = state, noise
        self.memory = _remembered(state)
        self._definitions = self.memory.definitions  # as they were before the command
        self.cwd = files.cwd(state)
        self.exported = state.get("env", EMPTY)
        self.env = DEFAULT_ENV | {name: str(value) for name, value in self.exported.items()}
        present = [path.rstrip("/") for path in (self.cwd, self.env["HOME"]) if path.startswith("/") and path != "/"]
        self.disk = disks.Disk(state.get("files", EMPTY), restrictions, present, root=self.env["USER"] == "root")
        if self.memory.born is None:
            self.memory.born = now
            self.disk.settle(self.cwd)
        self.disk.born, self.disk.umask = self.memory.born, self.memory.umask
        if isinstance(mtimes := get_in(state, (NOTES, "shell", "mtimes")), dict):
            self.disk.mtimes = mtimes
        self.disk.now = self.began = max(now, self.memory.clock)
        self.session = Session(self.disk, TOOLS, noise, early)
        self.process = Process(ProgramLauncher(self.session))

    def run(self, command: str, stdin: str) -> ShellResult:
        stopped = ""
        try:
            status = on_own_thread(lambda: self._interpret(command, stdin))
        except CutOff as reason:
            self.process.pieces.append((STDOUT, reason.output))
            status, stopped = _CUT_OFF_STATUS, f"bash: the command was cut off: {reason}\n"
        lost = self._follow_lasting(command)
        unknown = (*lost, *self.session.unknown, *self.disk.foreign)
        return ShellResult(
            text=self._shown(stopped),
            status=status,
            state=self._next_state(status),
            unknown=unknown,
            skipped=tuple(self.session.skipped),
            lost_effects=bool(lost),
            sure=self.session.sure and self.disk.sure and not (unknown or stopped or self.disk.unseen),
            struck=self.disk.struck,
            touched=tuple(self.disk.touched),
            unseen=tuple(self.disk.unseen),
            cut_off=bool(stopped),
        )

    def _follow_lasting(self, command: str) -> list[str]:
        """Notes the traps, descriptors and attributes that the command leaves. Returns those that may act on it."""
        scripts, earlier = self.process.scripts, self.memory.lasting
        for script in (command, *scripts.sourced):
            self.memory.lasting = lasting.update(self.memory.lasting, script, self.exported)
        restoring = set(self._definitions.splitlines())  # these lines name every variable, and use none
        used = (line for line in scripts.text.splitlines() if not (line.startswith("declare ") and line in restoring))
        acting = lasting.acting_on(earlier, "\n".join(used)) if earlier else []
        # bashkit runs this trap at the end of the command, and bash when the shell exits.
        acting += ["trap EXIT"] if "trap EXIT" in set(self.memory.lasting).difference(earlier) else []
        self.session.sure &= not lasting.reads_leftovers(command)
        return acting

    def _shown(self, stopped: str) -> str:
        text = "".join(text for _, text in self.process.pieces)
        if stopped:
            text = text[:_SHOWN_OF_A_FLOOD]
            text += stopped if text.endswith("\n") or not text else "\n" + stopped
        return text if text.isascii() else to_bytes(text).decode(errors="replace")

    def _interpret(self, command: str, stdin: str) -> int:
        process, remembered = self.process, self.memory
        command = carry(encodable(command).replace("\0", ""))
        process.scripts.inspect(command := repair(command, remembered.definitions))
        process.scripts.inspect(remembered.definitions)
        with process.borrow_interpreter() as interpreter:
            oldpwd = {"OLDPWD": remembered.oldpwd} if remembered.oldpwd else {}
            with self.disk.unrestricted():
                interpreter.execute(
                    memory.setup_script(self.cwd, self.env | oldpwd, self.noise) + remembered.definitions
                )
            script, closed = self._script(command, stdin)
            status = process.execute(script)
            if process.report:
                remembered.settings = memory.options_script(process.report[1], process.report[2:])
            elif closed:  # the shell exited before its report
                remembered.settings = ""
            after = interpreter.bash.shell_state()
            self.cwd, remembered.oldpwd = after.cwd, after.variables.get("OLDPWD") or after.env.get("OLDPWD", "")
            self.exported, remembered.definitions = memory.read_definitions(
                interpreter, self.env, self.exported, process.scripts.text
            )
        if _SCOPED_UMASK.search(command):
            self.session.sure = False
        else:
            remembered.umask = self.disk.umask
        return status

    def _script(self, command: str, stdin: str) -> tuple[str, bool]:
        """The command with what carries `$?` and options in and out, and whether it ends with a report."""
        analyze = self.process.interpreter.analyze
        script = f"{{ {command}\n}}{self.process.view.offer(stdin)}" if stdin else command
        analysis = None if command.endswith("\\") else analyze(script + _CLOSING)
        if analysis is None or REPORT not in analysis.command_names or analyze(command) is None:
            return command, False
        status = f"(exit {self.memory.status}) && :; " if self.memory.status and "?" in command else ""
        return self.memory.settings + status + script + _CLOSING, True

    def _next_state(self, status: int) -> FrozenDict:
        self.memory.status = status
        if self.disk.now != self.began:
            self.memory.clock = self.disk.now
        state = self.state
        mtimes = with_changes(self.disk.mtimes, self.disk.new_mtimes) if self.disk.new_mtimes else self.disk.mtimes
        remembered = msgspec.to_builtins(self.memory) | ({"mtimes": mtimes} if mtimes else {})
        notes = FrozenDict({**state.get(NOTES, EMPTY), "shell": freeze(remembered)})
        parts = {"cwd": self.cwd, "files": self.disk.files(), "env": freeze(self.exported), NOTES: notes}
        absent = {"cwd": files.DEFAULT_CWD, "files": EMPTY, "env": EMPTY, NOTES: EMPTY}
        changed = {
            name: part
            for name, part in parts.items()
            if (old := state.get(name, absent[name])) is not part and old != part
        }
        return FrozenDict({**state, **changed}) if changed else state


def _remembered(state: FrozenDict) -> ShellMemory:
    try:
        return msgspec.convert(get_in(state, (NOTES, "shell"), EMPTY), ShellMemory)
    except msgspec.ValidationError:
        return ShellMemory()
