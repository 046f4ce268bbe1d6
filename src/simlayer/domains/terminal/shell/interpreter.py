"""bashkit interpreters. They hold nothing of an episode between commands, so they are pooled."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cache
from typing import Any, Final, TypeVar

import bashkit

from simlayer.domains.terminal.shell.bridge import Bridge, FileBackend
from simlayer.domains.terminal.shell.call import TOOLS
from simlayer.domains.terminal.shell.text import DISGUISE
from simlayer.domains.terminal.tools import HOST

T = TypeVar("T")
Dispatch = Callable[[Any], bashkit.BuiltinResult]  # runs a tool, given the context that bashkit has for it

UNEXPORTED: Final = {"UID": "0", "EUID": "0"}  # bash's own variables, which bashkit takes only from the environment
LAUNCH: Final = "__program"  # runs the program that its arguments name
ACCESS: Final = "__access"  # stands for `test -r` and `test -w`
OPEN: Final = "__open"  # its output file is that of the command which follows
REPORT: Final = "__report"  # hands its arguments to Python

# In a pipeline bashkit gives commands of these names a stream that Python cannot read, or reads theirs very slowly.
# Aliases give them other names.
STREAMED: Final = ("cat", "grep", "tr", "seq", "yes")
_ALIASES: Final = "shopt -s expand_aliases; alias " + " ".join(f"{name}={DISGUISE}{name}" for name in STREAMED)

_MOST_COMMANDS: Final = 60_000
_STACK: Final = 512 << 20  # reserved, not used: bashkit recurses through `eval` and scripts until its work runs out
_MOST_USES: Final = 150  # bashkit limits the scripts and commands of an interpreter's whole life, too
_MOST_IDLE: Final = 16
_BACKSTOP_SECONDS: Final = 15  # for whatever the counted limits miss

# The commands that stay bashkit's own. Every other that it has is replaced, since it is not close enough to GNU's.
BUILTINS: Final = frozenset(
    """
    ! . : [ [[ ]] { } alias bash break builtin caller case cd command continue declare dirs do done echo elif else
    esac eval exec exit export false fi for function getopts hash if in let local mapfile popd printf pushd pwd read
    readarray readonly return select set sh shift shopt source test then time trap true typeset unalias unset until
    wait while
    """.split()  # noqa: SIM905
)


@cache
def replaced() -> frozenset[str]:
    return frozenset(bashkit.Bash().execute_sync("compgen -c").stdout.split()).union(TOOLS) - BUILTINS


class Interpreter:
    def __init__(self, native: bool) -> None:
        """A `native` one keeps all of bashkit's own tools."""
        self.dispatch: Dispatch | None = None
        self.reusable = True
        self.uses = 0
        self.bridge = Bridge()
        names = () if native else (*replaced(), LAUNCH, OPEN, REPORT, *(DISGUISE + name for name in STREAMED))
        self.bash = bashkit.Bash(
            username="root",
            hostname=HOST,
            env=UNEXPORTED,
            max_commands=_MOST_COMMANDS,
            max_loop_iterations=_MOST_COMMANDS,
            timeout_seconds=_BACKSTOP_SECONDS,
            custom_builtins=dict.fromkeys(names, _dispatcher(weakref.proxy(self))),
        )
        self.bash.mount("/", self.bridge.file_system)
        self.execute("" if native else _ALIASES)
        self.blank = self.bash.snapshot(exclude_filesystem=True)
        self.stock: dict[str, object] = dict(self.bash.shell_state().variables)

    def execute(self, script: str, on_output: Callable[[str, str], None] | None = None) -> bashkit.ExecResult:
        return self.bash.execute_sync(script, on_output)

    def analyze(self, script: str) -> bashkit.ScriptAnalysis | None:
        try:
            return self.bash.analyze(script)
        except bashkit.BashError:
            return None


def _dispatcher(interpreter: Interpreter) -> Dispatch:
    """bashkit holds the result where the garbage collector cannot see it, so `interpreter` must be a weak reference.

    It also inspects the result once for each command's name, which takes far longer with a `partial`.
    """

    def dispatch(context: Any) -> bashkit.BuiltinResult:
        assert interpreter.dispatch is not None
        return interpreter.dispatch(context)

    return dispatch


_idle: dict[bool, list[Interpreter]] = {False: [], True: []}
_inherited: list[Any] = []
_starting = threading.Lock()


def _abandon() -> None:
    # A forked child shares its parent's pollers and has none of its threads: it must neither use nor close them.
    global _starting
    _starting = threading.Lock()
    _inherited.append(dict(_idle))
    _idle.update({False: [], True: []})


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon)


def on_own_thread(work: Callable[[], T]) -> T:
    """bashkit cannot be entered again on a thread that it is using, and it needs a deep stack."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    with _starting:
        usual = threading.stack_size(_STACK)
        try:
            threading.Thread(target=run, daemon=True).start()
        finally:
            threading.stack_size(usual)
    return outcome.result()


@contextmanager
def borrow(
    dispatch: Dispatch, backend: FileBackend, leaves_traces: Callable[[], bool], *, native: bool
) -> Iterator[Interpreter]:
    """Lends an interpreter that runs tools through `dispatch` and has its files in `backend`.

    A script that leaves traces could also see those of others, such as process numbers, so it gets a new interpreter,
    which is not kept. `leaves_traces` is asked again at the end, since a script may read further scripts.
    """
    idle = [] if leaves_traces() else _idle[native]
    try:
        interpreter = idle.pop()
    except IndexError:
        interpreter = Interpreter(native)
    interpreter.dispatch, interpreter.bridge.backend = dispatch, backend
    try:
        yield interpreter
    finally:
        interpreter.dispatch = None
        del interpreter.bridge.backend
    interpreter.uses += 1
    worn = not interpreter.reusable or interpreter.uses >= _MOST_USES or leaves_traces()
    if not worn and len(idle) < _MOST_IDLE:
        interpreter.bash.restore_snapshot(interpreter.blank)
        idle.append(interpreter)
