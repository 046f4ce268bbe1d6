"""A starter for Android: a fictional app for shopping lists."""

from simlayer.core.jsontext import JsonObject
from simlayer.domains.gui import explore_policy, tools
from simlayer.domains.gui.starter import Application, Element


def _view(state: JsonObject) -> list[Element]:
    app, up = Element("App", "example.shopping", 0), Element("ImageButton", "Navigate up", sets={"page": "list"})
    match state["page"]:
        case "new":
            added = {"page": "list", "items": [*state["items"], state["item"]]}
            save = Element("Button", "Save", sets=added, disabled=not state["item"])
            return [app, up, Element("TextView", "New item"), Element("EditText", "Item", holds="item"), save]
        case "settings":
            switches = Element("Switch", "Dark theme", holds="dark"), Element("Switch", "Reminders", holds="reminders")
            return [app, up, Element("TextView", "Preferences"), *switches, Element("TextView", "Version 2.4.1")]
    return [
        app,
        Element("TextView", "Shopping list"),
        Element("ImageButton", "Settings", sets={"page": "settings"}),
        Element("Button", "Add", sets={"page": "new", "item": ""}),
        Element("RecyclerView", "Items"),
        *(Element("TextView", item, 2) for item in state["items"]),
    ]


APPLICATION = Application(
    domain="android",
    tools=tools.ANDROID,
    state={"page": "list", "items": ["Bread", "Lentils"], "dark": False, "reminders": True},
    view=_view,
    next_action=explore_policy.android,
    tours=[
        ["Add", ("Item", "Rice"), "Save", "Add", ("Item", "Green tea"), "Save"],
        ["Settings", "Dark theme", "Navigate up", "Settings", "Reminders", "Navigate up"],
        ["Add", "Save", ("Item", "Soap"), "Navigate up", "Add", ("Item", "Lemons"), "Save", "Settings"],
    ],
)
