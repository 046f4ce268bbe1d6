"""Asking a language model for the next screen, as an edit of this one."""

import re
from difflib import SequenceMatcher
from typing import Final

from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Action
from simlayer.domains.gui.replies import split, without_code
from simlayer.domains.gui.tree import Screen, parse
from simlayer.models.answer import Malformed
from simlayer.models.state_slice import StateSlice

UNCHANGED: Final = "no change"
ASK_FOR_EDIT: Final = (
    "Write only the changes, top to bottom: `remove LINE`, `after LINE` (to move on), `add LINE` (with its indent). "
    f"Or write `{UNCHANGED}`, or a new page's whole tree."
)

_INSTRUCTION = re.compile(r"\s*(remove|after|add):? (.*)")


def show_state(state: JsonObject, initial: JsonObject, action: Action | None, room: int) -> StateSlice:
    """The screen as it is, and not as a JSON string. If it is too long, the part around the action's element."""
    text = str(state.get("screen") or "")
    if len(text) > room:
        marks = [
            mark for id in (action.arguments.values() if action else ()) for mark in (f"[{id}]", f"={id}]", f":{id} ")
        ]
        start = max(0, min(len(text) - room, max((text.find(mark) for mark in marks), default=0) - room // 2))
        text = "\n".join(text[start : start + room].split("\n")[bool(start) : -1])
    return StateSlice(text, [])


def write_edit(before: Screen, after: Screen) -> str:
    old, new = before.lines(), after.lines()
    written = []
    for tag, i, end, j, stop in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if tag == "insert" and i:
            written.append(f"after {old[i - 1].strip()}")
        if tag != "equal":
            written += [f"remove {line.strip()}" for line in old[i:end]] + [f"add {line}" for line in new[j:stop]]
    return after.text if len(written) > len(new) else "\n".join(written) or UNCHANGED


def read_answer(before: Screen, answer: str) -> Screen:
    """An edit or a whole tree, whichever was asked for. Raises `Malformed`."""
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
        raise Malformed("it is neither an edit nor an accessibility tree")
    return screen if screen.head or not before.head else before.showing(screen.nodes)


def _edited(before: Screen, rows: list[str]) -> Screen:
    lines, place, indent = before.lines(), 0, ""
    for row in rows:
        if not (instruction := _INSTRUCTION.fullmatch(row)):
            raise Malformed(f"{row[:80]!r} does not begin with remove, after or add")
        verb, line = instruction.groups()
        if verb == "add":
            lines.insert(place, line if line[:1].isspace() else indent + line)
            place += 1
            continue
        place = _place_of(lines, line.strip(), place)
        indent = lines[place].removesuffix(lines[place].lstrip())
        if verb == "remove":
            del lines[place]
        else:
            place += 1
    screen = parse(before.framing(lines))
    if _repeats(screen) > _repeats(before):
        raise Malformed("it gives two elements the same id; remove the old line of an element that changes")
    if not lines or not screen.is_tree:
        raise Malformed("it leaves no screen")
    return screen


def _repeats(screen: Screen) -> int:
    ids = [node.id for node in screen.nodes if node.id]
    return len(ids) - len(set(ids))


def _place_of(lines: list[str], wanted: str, start: int) -> int:
    """The next line that reads like this, or else the one with this id."""
    order = [*range(start, len(lines)), *range(start)]
    id = re.search(r"^\[[\w-]+\]|^BID:\w+ |\[ref=\w+\]", wanted)
    found: list[int] = [at for at in order if lines[at].strip() == wanted] or [
        at for at in order if id and id[0] in lines[at]
    ]
    if not found:
        raise Malformed(f"the screen has no line {wanted[:80]!r}")
    return found[0]
