"""Whether a command may have depended on a folder or a secret that the state leaves out.

The kernel notes which files were read and which folders were listed, but not a look for a file that is missing. So
that is judged by the paths that the command, its output and the files that it read spell out.
"""

import posixpath
import re
from collections.abc import Iterator
from typing import Final

from simlayer.core.placeholders import PREFIX
from simlayer.domains.terminal.commands import outline
from simlayer.domains.terminal.execution.disk_image import DiskImage
from simlayer.domains.terminal.execution.job import JobResult

_SETTINGS: Final = (".toml", ".cfg", ".ini", "ignore")  # these name folders so that tools keep out of them


def left_out_doubts(image: DiskImage, command: str, result: JobResult) -> Iterator[str]:
    simples = outline(command).simples
    runs_tests = any(each.runs_tests for each in simples)  # a runner lists every folder in its search for tests
    only_compares = not runs_tests and any(each.program == "git" for each in simples)  # git reads every file
    read = {path: image.text(path) for path in sorted(result.read) if not only_compares}
    texts = [result.text, *(text for path, text in read.items() if not path.endswith(_SETTINGS))]
    for folder in image.unknown_folders:
        inside = (path for text in texts for path in _paths_into(folder, text))
        if (
            _has_name(command, folder)
            or (folder in result.read and not runs_tests)
            or any(path not in image and path not in result.changes for path in inside)
        ):
            yield f"it may need what is in {folder}, of which the world has only the name"
    for path, text in read.items():
        blamed = result.status != 0 and (PREFIX in result.text or _has_name(result.text, path))
        if PREFIX in text and (blamed or _has_name(command, path)):
            yield f"it read {path}, which has a placeholder for a secret"


def _has_name(text: str, path: str) -> bool:
    return re.search(rf"(?<![\w.-]){re.escape(posixpath.basename(path))}(?![\w.-])", text) is not None


def _paths_into(folder: str, text: str) -> Iterator[str]:
    """Such as `data/a.csv`. `root / "data"`, `Path("data")` and `join(root, "data")` give the folder and a slash."""
    if (name := posixpath.basename(folder)) in text:
        name = re.escape(name)
        joined = rf"""(?:/|(?:/ ?|(?<!get)\(|join\(.{{0,80}})["']){name}["']"""
        for below in re.findall(rf"(?<![\w.-]){name}/([\w*{{$][\w./*-]*)|{joined}", text):
            yield f"{folder}/{below}"
