"""A starter for the web: a fictional bookshop."""

from simlayer.core.jsontext import JsonObject
from simlayer.domains.gui import explore_policy, tools
from simlayer.domains.gui.starter import Application, Element

_BOOKS = {"Salt and Cedar": "$14.50", "Night Ferry": "$9.00", "Orchard Almanac": "$22.00"}


def _view(state: JsonObject) -> list[Element]:
    book, home = state["book"], Element("link", "All books", sets={"page": "home"})
    match state["page"]:
        case "book":
            buy = Element("button", "Buy", sets={"page": "checkout", "name": "", "delivery": "Standard", "gift": False})
            path = f"books/{list(_BOOKS).index(book) + 1}"
            return _page(book, path, home, Element("paragraph", f"Price: {_BOOKS[book]}"), buy)
        case "checkout":
            return _page(
                "Checkout",
                "checkout",
                home,
                Element("paragraph", book),
                Element("textbox", "Name", holds="name"),
                Element("combobox", "Delivery", holds="delivery", options=("Standard", "Express")),
                Element("checkbox", "Gift wrap", holds="gift"),
                Element("button", "Place order", sets={"page": "done"}, disabled=not state["name"]),
            )
        case "done":
            details = book, f"For {state['name']}", f"{state['delivery']} delivery"
            return _page("Order placed", "orders/1", home, *(Element("paragraph", detail) for detail in details))
    return _page("Bookshop", "", *(Element("link", title, sets={"page": "book", "book": title}) for title in _BOOKS))


def _page(title: str, path: str, *parts: Element) -> list[Element]:
    return [Element("RootWebArea", title, 0, url=f"https://books.example/{path}"), Element("heading", title), *parts]


APPLICATION = Application(
    domain="web",
    tools=tools.WEB,
    state={"page": "home", "book": ""},
    view=_view,
    next_action=explore_policy.web,
    tours=[
        ["Salt and Cedar", "Buy", ("Name", "Noor"), ("Delivery", "Express"), "Place order", "All books"],
        ["Night Ferry", "Buy", "Gift wrap", ("Name", "Tomas Lind"), "Place order", "All books"],
        ["Orchard Almanac", "Buy", ("Delivery", "Express"), ("Name", "Imani"), "Gift wrap", "Place order"],
        ["Night Ferry", "All books", "Orchard Almanac", "All books", "Salt and Cedar", "Buy", "Place order"],
    ],
)
