"""A starter for Android: a fictional app for shopping lists."""

from simlayer.core.jsontext import JsonObject
from simlayer.domains.gui import explore_policy, tools
from simlayer.domains.gui.starter import Application, Part


def _view(state: JsonObject) -> list[Part]:
    app, up = Part("App", "example.shopping", 0), Part("ImageButton", "Navigate up", sets={"page": "list"})
    match state["page"]:
        case "new":
            added = {"page": "list", "items": [*state["items"], state["item"]]}
            save = Part("Button", "Save", sets=added, disabled=not state["item"])
            return [app, up, Part("TextView", "New item"), Part("EditText", "Item", holds="item"), save]
        case "settings":
            switches = Part("Switch", "Dark theme", holds="dark"), Part("Switch", "Reminders", holds="reminders")
            return [app, up, Part("TextView", "Preferences"), *switches, Part("TextView", "Version 2.4.1")]
    return [
        app,
        Part("TextView", "Shopping list"),
        Part("ImageButton", "Settings", sets={"page": "settings"}),
        Part("Button", "Add", sets={"page": "new", "item": ""}),
        Part("RecyclerView", "Items"),
        *(Part("TextView", item, 2) for item in state["items"]),
    ]


APPLICATION = Application(
    domain="android",
    tools=tools.ANDROID,
    state={"page": "list", "items": ["Bread", "Lentils"], "dark": False, "reminders": True},
    view=_view,
    wander=explore_policy.android,
    tours=[
        ["Add", ("Item", "Rice"), "Save", "Add", ("Item", "Green tea"), "Save"],
        ["Settings", "Dark theme", "Navigate up", "Settings", "Reminders", "Navigate up"],
        ["Add", "Save", ("Item", "Soap"), "Navigate up", "Add", ("Item", "Lemons"), "Save", "Settings"],
    ],
)
