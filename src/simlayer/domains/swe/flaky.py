"""The output of a test run that passed, as it would be had one test timed out."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Final

from simlayer.domains.swe.suites import shows_failure

_CAUSE: Final = "TimeoutError: timed out"
_PYTEST_SUMMARY: Final = re.compile(r"^(=* ?)(\d+) passed\b(.*?)( =+)?\r?$", re.MULTILINE)
_UNITTEST_SUMMARY: Final = re.compile(r"^-{70}\r?\nRan [1-9].*\s+OK\b.*", re.MULTILINE)


def with_failure(command: str, output: str, test: str | None, definitions: str, chance: float) -> str | None:
    """`definitions` is what grep found of tests and classes. `None` if the run failed already."""
    if shows_failure(output):
        return None
    listed = re.findall(r"^(\S+::\S+) PASSED", output, re.MULTILINE) or list(_defined(definitions))
    words = set(re.findall(r"\w+", command))
    asked = [name for name in listed if PurePosixPath(name.partition("::")[0]).stem in words] or listed
    names = [name for name in asked if name.rpartition("::")[2] in words] or asked
    name = test or (names[int(chance * len(names))] if names else "tests")
    if summary := _PYTEST_SUMMARY.search(output):
        return _pytest(output[: summary.start()], name, int(summary[2]), summary[3], framed=bool(summary[1]))
    if summary := _UNITTEST_SUMMARY.search(output):
        return _unittest(output[: summary.start()], name, summary[0])
    return f"FAILED {name} - {_CAUSE}\n"


def _defined(definitions: str) -> Iterator[str]:
    owner = ""
    for path, indent, kind, name in re.findall(
        r"^(?:\./)?(.+?):( *)(?:async )?(def|class) (\w+)", definitions, re.MULTILINE
    ):
        if kind == "class":
            owner = f"{name}::"
        else:
            yield f"{path}::{owner if indent else ''}{name}"


def _pytest(progress: str, name: str, passed: int, rest: str, *, framed: bool) -> str:
    if f"{name} PASSED" in progress:
        progress = progress.replace(f"{name} PASSED", f"{name} FAILED", 1)
    else:
        row = f"{name.partition('::')[0]} "
        progress = re.sub(
            rf"^({re.escape(row) if row in progress else r'(?:[^ ]+ )?'})\.",
            r"\1F",
            progress,
            count=1,
            flags=re.MULTILINE,
        )
    counts = f"1 failed{f', {passed - 1} passed' if passed > 1 else ''}{rest}"
    title = (name.partition("::")[2] or name).replace("::", ".")
    report = [_ruled("FAILURES"), _ruled(title, "_"), "", f"E   {_CAUSE}", "", _ruled("short test summary info")]
    return "\n".join(
        [progress.rstrip(), *report, f"FAILED {name} - {_CAUSE}", _ruled(counts) if framed else counts, ""]
    )


def _ruled(title: str, mark: str = "=") -> str:
    return f" {title} ".center(80, mark)


def _unittest(progress: str, name: str, summary: str) -> str:
    short, dotted = name.rpartition("::")[2], name.replace(".py::", "::").replace("::", ".").replace("/", ".")
    progress = re.sub(rf"^({re.escape(short)} .*\.\.\. )ok$", r"\1ERROR", progress, count=1, flags=re.MULTILINE)
    progress = re.sub(r"^\.(?=[.s]*$)", "E", progress, count=1, flags=re.MULTILINE)
    ending = re.sub(r"OK\b.*", "FAILED (errors=1)", summary)
    return f"{progress}{'=' * 70}\nERROR: {short} ({dotted})\n{'-' * 70}\n{_CAUSE}\n\n{ending}\n"
