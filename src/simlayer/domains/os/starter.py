"""A starter for a desktop: a fictional text editor."""

from simlayer.core.jsontext import JsonObject
from simlayer.domains.gui import explore_policy, tools
from simlayer.domains.gui.starter import Application, Element


def _view(state: JsonObject) -> list[Element]:
    idle = state["page"] == "editor"

    def button(label: str, **sets: str) -> Element:
        return Element("push_button", label, 2, sets=sets if idle else {})  # a dialog is modal

    return [
        Element("application", "jotter", 0),
        Element("frame", f"{state['file']} - Jotter"),
        button("Save As", page="save", name=""),
        button("Preferences", page="preferences"),
        button("About", page="about"),
        Element("entry", "Document", 2, holds="text"),
        *_dialog(state),
    ]


def _dialog(state: JsonObject) -> list[Element]:
    close = Element("push_button", "Close", 2, sets={"page": "editor"})
    match state["page"]:
        case "save":
            save = Element(
                "push_button", "Save", 2, sets={"page": "editor", "file": state["name"]}, disabled=not state["name"]
            )
            return [Element("dialog", "Save the document"), Element("entry", "File name", 2, holds="name"), save, close]
        case "preferences":
            boxes = (
                Element("check_box", "Word wrap", 2, holds="wrap"),
                Element("check_box", "Line numbers", 2, holds="numbers"),
            )
            return [Element("dialog", "Jotter preferences"), *boxes, close]
        case "about":
            return [Element("dialog", "About Jotter"), Element("label", "Version 0.9.3", 2), close]
    return []


APPLICATION = Application(
    domain="os",
    tools=tools.OS,
    state={"page": "editor", "file": "Untitled", "text": "", "wrap": False, "numbers": False},
    view=_view,
    next_action=explore_policy.desktop,
    tours=[
        [("Document", "Call the plumber"), "Save As", ("File name", "todo.txt"), "Save"],
        ["Preferences", "Word wrap", "Close", "Preferences", "Line numbers", "Close", "About", "Close"],
        ["Save As", "Save", ("File name", "draft.md"), "Close", "Save As", ("File name", "letter.txt"), "Save"],
    ],
)
