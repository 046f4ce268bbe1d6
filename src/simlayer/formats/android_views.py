"""Android's tree of views as a screen. Recorded and imported screens both come from here, so that they match."""

from collections.abc import Iterator

from msgspec import Struct, field

from simlayer.formats.screen_lines import flag_text, line

_ACTIONABLE = frozenset(("clickable", "long_clickable", "checkable", "scrollable", "editable"))
_FLAGS = ("clickable", "scrollable", "editable", "password", "selected", "focused")


class View(Struct, eq=False):
    kind: str  # its Java class
    text: str = ""
    description: str = ""
    hint: str = ""
    resource: str = ""
    bounds: tuple[int, int, int, int] = (0, 0, 0, 0)  # left, top, right, bottom
    flags: frozenset[str] = frozenset(("enabled",))  # the attributes that are true
    children: list["View"] = field(default_factory=list)


def visible_views(views: list[View], depth: int = 1) -> Iterator[tuple[int, View]]:
    """The views that show text or take input, each with its depth. A view's id is its position in this sequence."""
    for view in views:
        is_leaf_control = not view.children and "focusable" in view.flags
        if kept := bool(view.text or view.description or view.flags & _ACTIONABLE or is_leaf_control):
            yield depth, view
        yield from visible_views(view.children, depth + kept)


def render_screen(package: str, views: list[View]) -> str:
    lines = [_line(depth, view, id) for id, (depth, view) in enumerate(visible_views(views))]
    return "\n".join([line(0, "App", package), *lines])


def _line(depth: int, view: View, id: int) -> str:
    left, top, right, bottom = view.bounds
    resource = view.resource.rpartition("/")[2]
    if "editable" in view.flags:
        # An empty field reports its hint as its text.
        name, value = view.description or view.hint or resource, "" if view.text == view.hint else view.text
    else:
        name, value = view.text or view.description or _caption(view) or resource, None
    return line(
        depth,
        view.kind.rpartition(".")[2] or "View",
        name,
        id,
        value,
        description=view.description if view.description not in ("", name) else None,
        checked=flag_text("checked" in view.flags) if "checkable" in view.flags else None,
        disabled="enabled" not in view.flags,
        **{flag: flag in view.flags for flag in _FLAGS},
        box=(left, top, right - left, bottom - top),
    )


def _caption(view: View) -> str:
    """The name of a row that can be tapped and has no text of its own: the first text inside it."""
    if not view.flags & {"clickable", "checkable"}:
        return ""
    return next(
        (inner.text for _, inner in visible_views(view.children) if inner.text and "editable" not in inner.flags), ""
    )
