"""A starter for the web: a fictional bookshop."""

from simlayer.core.jsontext import JsonObject
from simlayer.domains.gui import explore_policy, tools
from simlayer.domains.gui.starter import Application, Part

_BOOKS = {"Salt and Cedar": "$14.50", "Night Ferry": "$9.00", "Orchard Almanac": "$22.00"}


def _view(state: JsonObject) -> list[Part]:
    book, home = state["book"], Part("link", "All books", sets={"page": "home"})
    match state["page"]:
        case "book":
            buy = Part("button", "Buy", sets={"page": "checkout", "name": "", "delivery": "Standard", "gift": False})
            path = f"books/{list(_BOOKS).index(book) + 1}"
            return _page(book, path, home, Part("paragraph", f"Price: {_BOOKS[book]}"), buy)
        case "checkout":
            return _page(
                "Checkout",
                "checkout",
                home,
                Part("paragraph", book),
                Part("textbox", "Name", holds="name"),
                Part("combobox", "Delivery", holds="delivery", options=("Standard", "Express")),
                Part("checkbox", "Gift wrap", holds="gift"),
                Part("button", "Place order", sets={"page": "done"}, disabled=not state["name"]),
            )
        case "done":
            details = book, f"For {state['name']}", f"{state['delivery']} delivery"
            return _page("Order placed", "orders/1", home, *(Part("paragraph", detail) for detail in details))
    return _page("Bookshop", "", *(Part("link", title, sets={"page": "book", "book": title}) for title in _BOOKS))


def _page(title: str, path: str, *parts: Part) -> list[Part]:
    return [Part("RootWebArea", title, 0, url=f"https://books.example/{path}"), Part("heading", title), *parts]


APPLICATION = Application(
    domain="web",
    tools=tools.WEB,
    state={"page": "home", "book": ""},
    view=_view,
    wander=explore_policy.web,
    tours=[
        ["Salt and Cedar", "Buy", ("Name", "Noor"), ("Delivery", "Express"), "Place order", "All books"],
        ["Night Ferry", "Buy", "Gift wrap", ("Name", "Tomas Lind"), "Place order", "All books"],
        ["Orchard Almanac", "Buy", ("Delivery", "Express"), ("Name", "Imani"), "Gift wrap", "Place order"],
        ["Night Ferry", "All books", "Orchard Almanac", "All books", "Salt and Cedar", "Buy", "Place order"],
    ],
)
