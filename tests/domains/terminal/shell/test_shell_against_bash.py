"""Each file in `commands` is a sequence, a command a line, that real bash and the virtual shell must answer alike."""

import shutil
import time
from pathlib import Path

import pytest
from support import missing

from simlayer.core.state import freeze
from simlayer.domains.terminal import shell
from simlayer.domains.terminal.real import RealTerminal

pytestmark = pytest.mark.slow

FOLDER = Path(__file__).parent / "commands"
EMPTY = {"cwd": "/project", "files": {"/project": {"type": "dir"}}, "env": {}}


def differences(path):
    commands = [line.replace("⏎", "\n") for line in path.read_text(encoding="utf-8").splitlines()]
    start = EMPTY | {"env": {"USER": "dana", "LANG": "C"} if path.stem == "user" else {}}
    state = freeze(start)
    with RealTerminal(start, timeout=20) as real:
        for command in [(FOLDER / "_setup.sh").read_text(encoding="utf-8"), *commands]:
            truth = real.step("bash", {"command": command})
            result = shell.run(state, command, now=time.time())
            state = result.state
            if result.unknown or (result.text, result.status != 0) != (truth.text, truth.is_error):
                yield command, (truth.text, truth.is_error), (result.text, result.status != 0), result.unknown


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.txt")), ids=lambda path: path.stem)
def test_commands_are_answered_as_real_bash_answers_them(path):
    if not shutil.which("bwrap"):
        missing("bubblewrap is not installed")
    assert list(differences(path)) == []
