"""A desktop's windows as a screen."""

from collections.abc import Iterator

from simlayer.domains.os.atspi import Address, Widget
from simlayer.formats.screen_lines import flag_text, line

# With no name, these are there for layout.
_LAYOUT = frozenset(
    ("filler", "icon", "label", "panel", "scroll bar", "scroll pane", "separator", "split pane", "viewport", "window")
)
_CHECKED = ("check box", "radio button", "check menu item", "radio menu item")


class DesktopOutline:
    """A widget keeps its id for as long as it exists."""

    def __init__(self, program: str) -> None:
        self.widgets: dict[str, Widget] = {}  # those on the last screen, by id
        self._program = program
        self._ids: dict[Address, int] = {}

    def screen(self, windows: list[Widget]) -> str:
        self.widgets = {}
        return "\n".join([line(0, "application", self._program), *self._lines(windows, 1)])

    def _lines(self, widgets: list[Widget], depth: int) -> Iterator[str]:
        for widget in widgets:
            if str(self._ids.get(widget.address)) in self.widgets:
                continue  # an open list is a child of its combo box, and again of its own window
            if kept := widget.role not in _LAYOUT or bool(widget.name.strip()):
                yield self._line(widget, depth)
            yield from self._lines(widget.children, depth + kept)

    def _line(self, widget: Widget, depth: int) -> str:
        id = self._ids.setdefault(widget.address, len(self._ids) + 1)
        self.widgets[str(id)] = widget
        states = widget.states
        box = widget.box if widget.box and min(widget.box[2:]) > 0 else None
        return line(
            depth,
            widget.role,
            widget.name.strip(),
            id,
            widget.text if widget.text is not None or widget.number is None else f"{widget.number:g}",
            editable="editable" in states,
            password=widget.role == "password text",
            modal="modal" in states,
            checked=flag_text("checked" in states) if widget.role in _CHECKED else None,
            pressed=widget.role not in _CHECKED and bool(states & {"checked", "pressed"}),
            expanded=flag_text("expanded" in states) if "expandable" in states else None,
            selected="selected" in states,
            disabled="sensitive" not in states and box is not None,  # a hidden tab has no states of its own
            focused="focused" in states,
            box=box,
        )
