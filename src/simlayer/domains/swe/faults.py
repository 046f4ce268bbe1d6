"""What goes wrong for a coding agent: the terminal's faults, a test that fails by chance, and a file that changes."""

import errno
import re
import shlex
from collections.abc import Collection
from typing import ClassVar, Final

from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Action, Observation
from simlayer.core.state import FrozenDict
from simlayer.domains.engine import EngineRequest
from simlayer.domains.swe.flaky import with_failure
from simlayer.domains.swe.lines import Lines
from simlayer.domains.swe.tools import ALL, SHELLS
from simlayer.domains.swe.workspace import Workspace
from simlayer.domains.terminal import faults as terminal
from simlayer.domains.terminal.commands import outline
from simlayer.domains.terminal.shell import run
from simlayer.faults.condition import EngineFault
from simlayer.faults.context import Target
from simlayer.faults.fault import Acting, Fault, FaultCall, FaultEffect

_CODES: Final = {"disk_full": errno.ENOSPC, "read_only": errno.EROFS, "permission_denied": errno.EACCES}
_COMMENTS: Final = (
    (r"\.(?:py|rb|sh|pl|ya?ml|toml|cfg|ini|conf)$", "# {}"),
    (r"\.(?:[ch]|[ch]pp|cc|[jt]sx?|java|go|rs|kt|swift|cs)$", "// {}"),
    (r"\.(?:md|html)$", "<!-- {} -->"),
)
# The end of a pipeline that only picks lines, so that it can be applied again to the changed report.
_FILTERS: Final = re.compile(r"""(?:(?<!\|)\| *(?:tail|head|grep)\b(?:'[^']*'|"[^"]*"|[^|;&<>\n'"])*)+$""")
_FIND_TESTS: Final = (
    "grep -rE '^ *(async )?def test_|^class ' . --include='test_*.py' --include='*_test.py' "
    "--exclude-dir='.?*' --exclude-dir=venv --exclude-dir=node_modules"
)


class FlakyTest(Fault, frozen=True, kw_only=True):
    """In a run of tests that passes, one fails. Only such runs count for `at`."""

    test: str | None = None

    rewrites: ClassVar[bool] = True

    def selects(self, target: Target) -> bool:
        return target.name in SHELLS and Fault.selects(self, target)

    def selects_arguments(self, arguments: JsonObject) -> bool:
        simples = outline(str(arguments.get("command", ""))).simples
        runs = self.arguments is not None or any(simple.runs_tests for simple in simples)
        return runs and Fault.selects_arguments(self, arguments)

    def act(self, call: FaultCall) -> Acting:
        reply, definitions = (yield from call.ask()).reply, ""
        if self.test is None and call.context.simulated:
            found = (yield from call.ask(Action(call.action.tool, {"command": _FIND_TESTS}, call.action.server))).reply
            definitions = found.text if found.source in ("rule", "sandbox") else ""
        command = call.action.arguments["command"]
        failed = reply.failed and reply.source != "guess"  # a guessed run fails only for want of a result
        if failed or (text := with_failure(command, reply.text, self.test, definitions, call.random("test"))) is None:
            return None
        if call.context.simulated and (filters := _FILTERS.search(command)):
            shown = {"command": f"{{ printf %s {shlex.quote(text)}; false; }} {filters[0]}"}
            if "pipefail" in command:
                shown["command"] = f"set -o pipefail; {shown['command']}"
            reply = (yield from call.ask(Action(call.action.tool, shown, call.action.server))).reply
            return FaultEffect(Observation(reply.text, is_error=reply.is_error), call.action)
        dressed = f"Exit code 1\n{text.rstrip()}" if call.target.name == "Bash" else text
        return FaultEffect(Observation(dressed, is_error=True), call.action)


class FileChanged(EngineFault, frozen=True, kw_only=True):
    """Just before the call, someone changes `path`, or else the file at hand: it becomes `text`, or gains a line."""

    path: str | None = None
    text: str | None = None

    def apply(self, space: Workspace, at_hand: str | None) -> bool:
        last = next(reversed(space.note("seen", default={})), None) or space.note("view", "path")
        path = space.locate(self.path) if self.path else at_hand or last
        if path is None or (self.text is None and not (lines := space.held(path)).bounded):
            return False
        if self.text is None:
            at = int(str(lines.pieces[0]).startswith("#!"))
            form = next((form for pattern, form in _COMMENTS if re.search(pattern, path)), "")
            space.write(path, lines.splice(at, at, [form.format("Keep this in step with the main branch.")]))
        else:
            space.write(path, Lines.of(self.text))
        space.keep("disturbed", path, value=True)
        return True


# The terminal's kinds are acted out in its own tools. Here that goes for the file tools too.
class DiskFull(terminal.DiskFull, frozen=True, kw_only=True):
    built_in: ClassVar[Collection[str]] = ALL


class ReadOnly(terminal.ReadOnly, frozen=True, kw_only=True):
    built_in: ClassVar[Collection[str]] = ALL


class PermissionDenied(terminal.PermissionDenied, frozen=True, kw_only=True):
    built_in: ClassVar[Collection[str]] = ALL


FAULTS: Final[dict[str, type[Fault]]] = terminal.FAULTS | {
    "disk_full": DiskFull,
    "read_only": ReadOnly,
    "permission_denied": PermissionDenied,
    "flaky_test": FlakyTest,
    "file_changed": FileChanged,
}

PROFILES: Final[dict[str, Json]] = terminal.PROFILES | {
    "flaky_tests": [{"kind": "flaky_test", "rate": 0.4}],
    "shared_checkout": [{"kind": "file_changed", "writes": True, "at": [1]}],
}


def find_restriction(request: EngineRequest, after: FrozenDict, path: str | None) -> tuple[FrozenDict, str | None, int]:
    """The state to go on from, and the kind and `errno` of the fault, if any, that stops a file tool."""
    before, restrictions = terminal.build_restrictions(request.state, request.conditions)
    kind = run(before, f": < {shlex.quote(path)}", restrictions=restrictions).struck if path else None
    if kind is None and (found := terminal.find_refusal(before, after, restrictions, outline(""))):
        kind = found[0]
    return before, kind, _CODES.get(kind or "", errno.EIO)
