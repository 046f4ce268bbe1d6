"""A shell or a script that a command starts: finding the text that it will run, to check and repair it first."""

import re

from simlayer.domains.terminal.shell.call import ProgramCall
from simlayer.domains.terminal.shell.outcome import CannotRun
from simlayer.domains.terminal.shell.repairs import repair
from simlayer.domains.terminal.shell.text import to_text
from simlayer.domains.terminal.shell.view import DiskView


def prepare_shell(view: DiskView, call: ProgramCall) -> None:
    """Checks and repairs the script that a call of `sh`, `bash` or a script's path will run. It may change `call`."""
    if call.name not in ("sh", "bash"):
        view.scripts.inspect(" ".join(call.args))
        if not (text := _contents(call, call.name)).startswith("#!"):  # programs hand such a file to `sh`
            view.scripts.inspect_as_sh(text)
        return
    at = 0
    while at < len(call.args) and re.fullmatch(r"[-+]-?[\w-]+", call.args[at]):
        at += 2 if re.fullmatch(r"[-+][a-z]*[oO]", call.args[at]) else 1
    options = " ".join(call.args[:at])
    letters = "".join(re.findall(r"(?<!\S)-(\w+)", options))
    if re.search(r"--(?:version|help|posix)", options) or "i" in letters:
        raise CannotRun(f"{call.name} {options}")
    if "c" in letters and at < len(call.args):
        script = call.args[at]
        call.args[at] = repair(script)
        view.scripts.inspect(call.args[at])
    elif "s" in letters or at >= len(call.args) or call.args[at] == "-":
        script = call.stdin or ""
        call.stdin = call.stdin and repair(script)
        view.scripts.inspect(call.stdin or "")
    else:
        script = _contents(call, call.args[at])
        view.script = call.disk.absolute(call.args[at])
    if call.name == "sh":
        view.scripts.inspect_as_sh(f"set {options or '--'}\n{script}")


def _contents(call: ProgramCall, path: str) -> str:
    entry = call.disk.lookup(path)
    return call.session.pipes.get(path) or (to_text(entry.data) if entry else "")
