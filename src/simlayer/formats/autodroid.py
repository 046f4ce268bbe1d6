"""AutoDroid's walks through an app: YAML records of a screen as HTML, and of the element that was chosen on it.

The records are in the order of the walk, so an action's observation is the next record's screen. In spite of its name,
`new_state_str` is a digest of the record's own screen.
"""

import re
from collections.abc import Iterator
from itertools import islice, pairwise

from msgspec import Struct

from simlayer.core.jsontext import as_record
from simlayer.core.records import Episode, Step
from simlayer.formats.log import Log
from simlayer.formats.registry import register_format
from simlayer.formats.screen_lines import flag_text, line
from simlayer.storage.document import Document
from simlayer.storage.files import read_pieces

# The HTML is written without escapes, so a parser of HTML would misread a label that holds a quote or a bracket.
_ELEMENT = re.compile(
    r"<(?P<tag>\w+) id=(?P<id>\d+)(?: checked=(?P<checked>\w+))?(?: text='(?P<label>.*?)')? ?>(?P<text>.*?)</(?P=tag)>",
    re.DOTALL,
)
_ROLES = {"button": "Button", "checkbox": "CheckBox", "input": "EditText"}
_SAMPLED_LINES = 20


class _Record(Struct, rename="pascal"):
    choice: int
    state: str
    input: str | int | float | None = None


class _Walk(Struct):
    records: list[_Record]
    task_name: str | None = None


def detect(log: Log) -> bool:
    head = b"".join(islice(read_pieces(log.path, 2**15, lines=True), _SAMPLED_LINES))
    return re.search(rb"^records:\s+- Choice:", head, re.MULTILINE) is not None


@register_format("autodroid", detect=detect)
def read(log: Log) -> Iterator[Episode]:
    document = Document(log.path)
    walk = as_record(document.data, _Walk, f"{log.path}: not a log of AutoDroid")
    app = log.path.resolve().parent.name
    screens = [_screen(app, record.state) for record in walk.records]
    runs: list[tuple[str, list[Step]]] = [(screen, []) for screen in screens[:1]]
    for number, (record, _) in enumerate(pairwise(walk.records)):
        if step := _step(record, screens[number + 1]):
            runs[-1][1].append(step)
        else:
            log.skip("records that choose no element", document.line_of(("records", number)))
            runs.append((screens[number + 1], []))
    if walk.records and walk.records[-1].choice >= 0:
        log.skip("actions with no screen after them", document.line_of(("records", len(screens) - 1)))
    for first, steps in runs:
        if steps:
            name = f"{app}-{log.stem}"
            yield Episode(id=name, domain="android", task=walk.task_name, initial_observation=first, steps=steps)


def _step(record: _Record, after: str) -> Step | None:
    elements = list(_ELEMENT.finditer(record.state))
    if (chosen := next((each for each in elements if int(each["id"]) == record.choice), None)) is None:
        return None
    if _is_back_key(chosen):
        return Step("navigate_back", {}, after)
    if record.input in (None, "null"):
        return Step("click", {"index": record.choice}, after)
    return Step("input_text", {"index": record.choice, "text": str(record.input)}, after)


def _screen(app: str, html: str) -> str:
    return "\n".join(
        [line(0, "App", app), *(_line(each) for each in _ELEMENT.finditer(html) if not _is_back_key(each))]
    )


def _is_back_key(element: re.Match[str]) -> bool:
    """AutoDroid adds this button to every screen."""
    return element["text"] == "go back" and element["tag"] == "button" and element["label"] is None


def _line(element: re.Match[str]) -> str:
    label, text = ((element[part] or "").replace("<br>", "\n") for part in ("label", "text"))
    role, id = _ROLES.get(element["tag"], "TextView"), int(element["id"])
    if role == "EditText":
        return line(1, role, label, id, text)
    checked = element["checked"] and flag_text(element["checked"] == "True")
    return line(1, role, text or label, id, description=label if text and label else None, checked=checked)
