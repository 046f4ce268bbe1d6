"""Asking a language model for the next screen, as an edit of this one."""

import re
from collections.abc import Callable
from difflib import SequenceMatcher
from typing import Final

from simlayer.domains.gui.replies import split, without_code
from simlayer.domains.gui.tree import Screen, parse
from simlayer.models.answer import MalformedAnswer

UNCHANGED: Final = "no change"
ASK_FOR_EDIT: Final = (
    "Write only the changes, top to bottom: `set LINE` (an element as it now reads), `remove LINE`, `after LINE` (to "
    f"move on), `add LINE` (with its indent). Or write `{UNCHANGED}`, or a new page's whole tree."
)

_INSTRUCTION = re.compile(r"\s*(set|remove|after|add):? (.*)")
_ID = re.compile(r"^\[[\w-]+\]|^BID:\w+ |\[ref=\w+\]")
_NAMED = re.compile(r"""[- ]*\w+ ('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")


def write_edit(before: Screen, after: Screen) -> str:
    """The edit that a model should write to get from `before` to `after`, or the whole tree if that is shorter.

    It uses `set` only if reading the edit back gives `after`, which two elements with one name and no id may prevent.
    """
    old, new = before.lines(), after.lines()
    written = _steps(old, new, lambda line: line.removesuffix(line.lstrip()) + _mark(line))
    try:
        faithful = _edited(before, written).lines() == new
    except MalformedAnswer:
        faithful = False
    written = written if faithful else _steps(old, new, str)
    return after.text if len(written) > len(new) else "\n".join(written) or UNCHANGED


def _steps(old: list[str], new: list[str], key: Callable[[str], str]) -> list[str]:
    written = []
    for tag, i, end, j, stop in SequenceMatcher(None, [*map(key, old)], [*map(key, new)], autojunk=False).get_opcodes():
        if tag == "equal":
            written += [f"set {now.strip()}" for was, now in zip(old[i:end], new[j:stop], strict=True) if was != now]
            continue
        if tag == "insert" and i and written[-1:] != [f"set {new[j - 1].strip()}"]:
            written.append(f"after {old[i - 1].strip()}")
        written += [f"remove {line.strip()}" for line in old[i:end]] + [f"add {line}" for line in new[j:stop]]
    return written


def _mark(line: str) -> str:
    """What tells an element from the others while it changes: its id, or else its role and name."""
    found = _ID.search(line := line.strip()) or _NAMED.match(line)
    return found[0] if found else line


def read_answer(before: Screen, answer: str) -> Screen:
    """The screen that a model's answer describes, as an edit or as a whole tree. Raises `MalformedAnswer`."""
    before, answer = (
        without_code(before),
        re.sub(r"\A```\w*\n|\n```\Z", "", answer.strip()) if answer[:3] == "```" else answer,
    )
    if answer.strip(" `.\n").lower() == UNCHANGED:
        return before
    rows = [row for row in answer.split("\n") if row.strip()]
    if rows and _INSTRUCTION.fullmatch(rows[0]):
        return _edited(before, rows)
    if (screen := split(answer)[1]) is None:
        raise MalformedAnswer("it is neither an edit nor an accessibility tree")
    return screen if screen.head or not before.head else before.showing(screen.nodes)


def _edited(before: Screen, rows: list[str]) -> Screen:
    lines, place, indent = before.lines(), 0, ""
    for row in rows:
        if not (instruction := _INSTRUCTION.fullmatch(row)):
            raise MalformedAnswer(f"{row[:80]!r} does not begin with set, remove, after or add")
        verb, line = instruction.groups()
        if verb == "add":
            lines.insert(place, line if line[:1].isspace() else indent + line)
            place += 1
            continue
        place = _place_of(lines, line.strip(), place, by_mark=verb == "set")
        indent = lines[place].removesuffix(lines[place].lstrip())
        if verb == "remove":
            del lines[place]
        else:
            lines[place] = indent + line.strip() if verb == "set" else lines[place]
            place += 1
    screen = parse(before.framing(lines))
    if _repeats(screen) > _repeats(before):
        raise MalformedAnswer("it gives two elements the same id; use `set` for an element that changes")
    if not lines or not screen.is_tree:
        raise MalformedAnswer("it leaves no screen")
    return screen


def _repeats(screen: Screen) -> int:
    ids = [node.id for node in screen.nodes if node.id]
    return len(ids) - len(set(ids))


def _place_of(lines: list[str], wanted: str, start: int, *, by_mark: bool) -> int:
    """The next line that reads like this, or else the one with this id. With `by_mark`, the next with its mark."""
    order: list[int] = [*range(start, len(lines)), *range(start)]
    mark = _mark(wanted)
    same = [] if by_mark else [at for at in order if lines[at].strip() == wanted]
    if found := same or [at for at in order if (by_mark or _ID.search(wanted)) and _mark(lines[at]) == mark]:
        return found[0]
    raise MalformedAnswer(f"the screen has no line {wanted[:80]!r}")
