"""ReAct transcripts: `Question:`, then lines of `Thought N:`, `Action N: Search[...]` and `Observation N:`."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from simlayer.core.records import Episode, Step
from simlayer.formats.log import Log
from simlayer.formats.registry import register_format
from simlayer.storage.files import json_error, read_lines, read_pieces

_LABEL = re.compile(r"^(Question|Claim|Thought|Action|Observation|Correct answer|Reflections?) ?\d*: ?")
# Reflexion puts these between the episodes of its trials.
_BANNER = re.compile(r"^(?:#{10,}$|-{5,} BEGIN |BEGIN TRIAL \d)", re.MULTILINE)
_CALL = re.compile(r"(\w+)\[(.*)\]", re.DOTALL)
_ARGUMENTS = {"search": "query", "lookup": "keyword", "finish": "answer"}


def detect(log: Log) -> bool:
    head = b"".join(islice(read_pieces(log.path, 2**15, lines=True), 300))
    return re.search(rb"^Action ?\d*: \w+\[.*\]\s+Observation ?\d*:", head, re.MULTILINE) is not None


@register_format("react", detect=detect)
def read(log: Log) -> Iterator[Episode]:
    """A step keeps the name that the log gives its action, and `Finish` is one too."""
    task, start, steps = None, 1, list[Step]()
    pending: tuple[int, str] | None = None
    for line, label, text in chain(_entries(log), [(0, "Question", "")]):
        if pending and label == "Observation":
            if call := _CALL.fullmatch(pending[1].strip()):
                steps.append(Step(call[1], {_ARGUMENTS.get(call[1].lower(), "input"): call[2]}, text))
            else:
                log.skip("actions that are not of the form Name[text]", pending[0])
        elif pending:
            log.skip("calls with no reply", pending[0])
        pending = (line, text) if label == "Action" else None
        if label in ("Question", "Claim"):
            if steps:
                yield Episode(id=f"{log.stem}:{start}", domain="search", task=task, steps=steps)
            task, start, steps = text.strip(), line, []


def _entries(log: Log) -> Iterator[tuple[int, str, str]]:
    """Each label with its line and its text, which may run over several lines."""
    start, label, lines = 0, "", list[str]()
    for number, raw in enumerate(chain(read_lines(log.path), [b"Question:"]), 1):
        try:
            line = raw.decode().replace("\r\n", "\n")
        except UnicodeDecodeError as error:
            raise json_error(error, log.path, number) from None
        if found := _LABEL.match(line):
            if label:
                yield start, label, _BANNER.split("".join(lines), maxsplit=1)[0].rstrip("\n")
            start, label, lines = number, found[1], []
        lines.append(line[found.end() :] if found else line)
