"""A coding agent as the author: any command that takes a prompt and edits the files in its working folder."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from simlayer.authoring.author import Assignment, Attempt, Draft
from simlayer.code.runner import TOOLS_FILE
from simlayer.core.errors import InputError
from simlayer.fidelity.check import report_text
from simlayer.learn.with_code import GUIDE_FILE, guide
from simlayer.storage.files import read_text
from simlayer.workers.child_process import ChildProcess, describe_exit
from simlayer.world.folder import STATE, encoded_files, encoded_state, read_state, spec_yaml

_PROMPT = re.compile(r"(--?[\w-]+=)?\{prompt\}")
_LONGEST_REPORT = 12_000  # characters; the system limits the length of an argument
_LARGEST_FILE = 64 * 2**20
_GRACE_SECONDS = 2

_TASK = f"""\
Read {GUIDE_FILE} in the current folder, then write {TOOLS_FILE} there so that it simulates the recorded system. Your \
work is judged on other episodes of that system, which you must not look for. Stay in this folder, and change only \
{TOOLS_FILE} and {STATE}. Nobody can answer questions. You have about {{minutes}} minutes. {{finish}}"""
_WITH_RECORDINGS = "Run `simlayer check .{flag}` and mend every miss that can be mended."
_WITHOUT_RECORDINGS = "There are no recordings, so go by the tools in world.yaml, and by what you know of this system."


class CodingAgent:
    """An `Author`. The command runs with the user's rights; only the code that it writes is sandboxed."""

    def __init__(self, command: str, *, allow_code: bool) -> None:
        try:
            words = shlex.split(command)
        except ValueError as error:
            raise InputError(f"--coder: {error}") from None
        holders = [word for word in words[1:] if "{prompt}" in word]
        if not holders or not all(map(_PROMPT.fullmatch, holders)):
            # Inside a longer argument it may be read as shell text, and it quotes the recordings.
            raise InputError("--coder needs {prompt} as an argument of its own, as in --coder 'my-agent -p {prompt}'")
        if (program := shutil.which(os.path.expanduser(words[0]))) is None:  # noqa: PTH111
            raise InputError(f"--coder: there is no program {words[0]!r} to run")
        # It runs in another folder, where a relative path would lead nowhere.
        self._command = [os.path.abspath(w) if os.path.isfile(w) else w for w in [program, *words[1:]]]  # noqa: PTH100, PTH113
        self._allow_code = allow_code

    def write(self, assignment: Assignment) -> Attempt:
        folder, log = assignment.folder / "world", assignment.folder / "coder.log"
        _lay_out(folder, assignment)
        prompt = self._prompt(assignment)
        command = [word.replace("{prompt}", prompt) for word in self._command]
        with log.open("wb") as output:
            streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            child = ChildProcess(command, role="the coder", cwd=folder, env=_environment(folder), **streams)
            try:
                status = child.wait(assignment.left.seconds)
            finally:
                child.close(_GRACE_SECONDS)
        try:
            draft = _collect(folder, assignment.draft)
        except InputError as error:
            return Attempt(failure=str(error).replace(f"{folder}{os.sep}", ""))
        if draft != assignment.draft:
            return Attempt(draft)
        if status:
            said = " ".join(log.read_bytes()[-400:].decode(errors="replace").split())
            raise InputError(f"the coder {describe_exit(status)} and changed nothing: {said!a}")
        return Attempt(failure="it ran out of time" if status is None else "it changed nothing", final=True)

    def _prompt(self, assignment: Assignment) -> str:
        finish = _WITH_RECORDINGS.format(flag=" --allow-code" * self._allow_code)
        minutes = max(1, round(assignment.left.seconds / 60))
        parts = [_TASK.format(minutes=minutes, finish=finish if assignment.report else _WITHOUT_RECORDINGS)]
        parts += assignment.remarks
        if assignment.report and assignment.draft.source:
            parts.append(f"Of the present {TOOLS_FILE}, check says:\n{report_text(assignment.report)}")
        text = "\n\n".join(parts)[:_LONGEST_REPORT]
        return text.replace("\0", "").encode(errors="backslashreplace").decode()


def _lay_out(folder: Path, assignment: Assignment) -> None:
    """Write the world afresh, whatever an earlier round did to it. The agent's own notes stay."""
    files = encoded_files(assignment.world, spec_yaml(assignment.world.spec))
    files |= {GUIDE_FILE: guide().encode(), STATE: encoded_state(assignment.draft.state)}
    files[TOOLS_FILE] = assignment.draft.source.encode() or None
    folder.mkdir(exist_ok=True)
    for name, data in files.items():
        path = folder / name
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)
        if data is not None:
            path.write_bytes(data)


def _collect(folder: Path, earlier: Draft) -> Draft:
    """Raises `InputError`. A link is never followed: it could bring any file of the user's into the world."""
    source, state = folder / TOOLS_FILE, folder / STATE
    for path in (source, state):
        if path.is_symlink() or (path.exists() and not (path.is_file() and path.stat().st_size <= _LARGEST_FILE)):
            raise InputError(f"{path} must be a plain file of at most {_LARGEST_FILE // 2**20} MB")
    text = re.sub(r"\r\n?", "\n", read_text(source)) if source.exists() else earlier.source
    return Draft(text, read_state(state) if state.exists() else earlier.state)


def _environment(folder: Path) -> dict[str, str]:
    """The user's, in which `simlayer` is found, and which does not say where the user's episodes are."""
    variables = {name: value for name, value in os.environ.items() if name != "OLDPWD"}
    path = os.pathsep.join([variables.get("PATH", os.defpath), str(Path(sys.executable).parent)])
    return variables | {"PWD": str(folder), "PATH": path}
