"""Small programs that keep lists in different ways, each with a seeded user."""

from random import Random

from simlayer import Element as E
from simlayer.code.screens import element_with_id, written
from simlayer.core.records import Episode, Step

WORDS = [
    "amber",
    "birch",
    "cedar",
    "dune",
    "elm",
    "fern",
    "grove",
    "heath",
    "iris",
    "jade",
    "kelp",
    "lime",
    "moss",
    "nettle",
    "oak",
    "pine",
]


class Program:
    """An element's `data` is the name of its field, or what a click on it does."""

    domain, click, fill, id_key, text_key = "web", "click", "fill", "bid", "value"

    def __init__(self, seed):
        self.random, self.form, self.items, self.steps = Random(seed), {}, [], []
        self.open()
        self.first = self.screen = written(self.view(), "")

    def open(self):
        pass

    def field(self, name):
        return E("textbox", name, value=self.form.get(name, ""), data=name)

    def elements(self, name):
        ids = (line.split("]")[0].strip("\t[") for line in self.screen.split("\n") if "] " in line)
        found = ((id, element_with_id(self.view(), self.screen, id)) for id in ids)
        return [(id, element) for id, element in found if element.name.startswith(name) and element.data]

    def do(self, name, text=None):
        """Clicks or fills any one of the elements whose name begins so, if there is one."""
        if found := self.elements(name):
            id, element = self.random.choice(found)
            if text is None:
                element.data()
            else:
                self.form[element.data] = text
            self.screen = written(self.view(), self.screen)
            arguments = {self.id_key: id} | ({} if text is None else {self.text_key: text})
            self.steps.append(
                Step(tool=self.click if text is None else self.fill, arguments=arguments, observation=self.screen)
            )
        return found

    def phrase(self):
        return " ".join(self.random.sample(WORDS, 2))

    @classmethod
    def episode(cls, seed, turns=10):
        program = cls(seed)
        for _ in range(turns):
            program.turn()
        return Episode(id=f"run-{seed}", domain=cls.domain, initial_observation=program.first, steps=program.steps)


class Shopping(Program):
    """On a phone. Nothing groups a row's elements, new items go on top, and amounts go up by a button."""

    domain, fill, id_key, text_key = "android", "input_text", "index", "text"
    problem = ""

    def view(self):
        rows = [
            element
            for at, item in enumerate(self.items)
            for element in (
                E(
                    "CheckBox",
                    "",
                    checked=item["got"],
                    data=lambda i=item: i.update(got=not i["got"]),
                    box=(0, 200 + 50 * at, 50, 50),
                ),
                E("TextView", f"{item['name']} ({item['amount']})"),
                E("Button", "More", data=lambda i=item: i.update(amount=i["amount"] + 1)),
                E("Button", f"Remove {item['name']}", data=lambda at=at: self.items.pop(at)),
            )
        ]
        needed = sum(item["amount"] for item in self.items if not item["got"])
        return E(
            "FrameLayout",
            "Groceries",
            self.field("Product"),
            self.field("Amount"),
            E("Button", "Add", data=self.add),
            self.problem and E("TextView", self.problem),
            *rows,
            E("TextView", f"{needed} to buy of {len(self.items)} products" if self.items else "Nothing here yet"),
        )

    def add(self):
        self.problem = "" if self.form.get("Product") else "Name a product"
        if not self.problem:
            self.items.insert(0, {"name": self.form["Product"], "amount": int(self.form["Amount"]), "got": False})
            self.form = {}

    def turn(self):
        roll = self.random.random()
        if roll < 0.45 or not self.items:
            self.do("Product", self.phrase())
            self.do("Amount", str(self.random.randint(1, 9)))
            self.do("Add")
        elif roll < 0.6:
            boxes = [each for each in self.elements("") if each[1].role == "CheckBox"]
            self.elements = lambda _: boxes
            self.do("")
            del self.elements
        else:
            self.do(self.random.choice(["More", "More", "Remove", "Remove", "Add"]))


class Notes(Program):
    """A page for the list, one for each note, and one for its form. The list does not show a note's body."""

    page, note = "list", None

    def view(self):
        home = E("link", f"Notes ({len(self.items)})", data=lambda: self.go("list"))
        if self.page == "list":
            links = [E("listitem", "", E("link", n["Title"], data=lambda n=n: self.go("note", n))) for n in self.items]
            parts = [E("button", "New note", data=lambda: self.go("form")), E("list", "", *links)]
        elif self.page == "note":
            parts = [
                E("heading", self.note["Title"]),
                E("paragraph", self.note["Body"]),
                E("button", "Edit", data=lambda: self.go("form", self.note)),
                E("button", "Delete", data=self.delete),
            ]
        else:
            parts = [self.field("Title"), self.field("Body"), E("button", "Save", data=self.save)]
        menu = E("list", "", E("listitem", "", home), E("listitem", "", E("link", "Help")))
        return E("RootWebArea", "Notes", menu, *parts, url=f"http://notes.test/{self.page}")

    def go(self, page, note=None):
        self.page, self.note, self.form = page, note, dict(note or {})

    def save(self):
        if self.note is None:
            self.items.append(dict(self.form))
            return self.go("list")
        self.note.update(self.form)
        return self.go("note", self.note)

    def delete(self):
        self.items = [note for note in self.items if note is not self.note]
        self.go("list")

    def turn(self):
        if len(self.items) < 2 or self.random.random() < 0.3:
            self.do("New note")
            self.do("Title", self.phrase())
            self.do("Body", f"About the {self.phrase()}.")
            return self.do("Save")
        self.do(self.random.choice(self.items)["Title"])
        if (roll := self.random.random()) < 0.3:
            return self.do("Delete")
        if roll < 0.7:
            self.do("Edit")
            self.do(self.random.choice(["Title", "Body"]), self.phrase())
            self.do("Save")
        return self.do("Notes (")


class Contacts(Program):
    """A desktop program's sorted table, which begins with two rows. One form adds and edits, and a field searches."""

    domain, edited = "os", None

    def open(self):
        self.items = [
            {"Name": name, "Email": f"{name[:3].lower()}@old.test", "star": False}
            for name in ("Ada Byron", "Kenji Ito")
        ]

    def view(self):
        found = [item for item in self.items if self.form.get("Search", "").lower() in item["Name"].lower()]
        rows = map(self.row, sorted(found, key=lambda item: item["Name"].lower()))
        head = E("row", "Name Email", E("columnheader", "Name"), E("columnheader", "Email"))
        save = E("button", "Save", data=self.save)
        status = E("status", f"Showing {len(found)} of {len(self.items)}")
        return E(
            "frame",
            "Contacts",
            *map(self.field, ("Name", "Email")),
            save,
            self.field("Search"),
            E("table", "", head, *rows),
            status,
        )

    def row(self, item):
        buttons = (
            E("button", "Unstar" if item["star"] else "Star", data=lambda: item.update(star=not item["star"])),
            E("button", "Edit", data=lambda: self.edit(item)),
            E("button", "Delete", data=lambda: self.items.remove(item)),
        )
        cells = E("cell", item["Name"]), E("cell", item["Email"]), E("cell", "", *buttons)
        return E("row", f"{item['Name']} {item['Email']}", *cells)

    def edit(self, item):
        self.edited = item
        self.form |= {"Name": item["Name"], "Email": item["Email"]}

    def save(self):
        if "@" in self.form.get("Email", ""):
            entered = {name: self.form.pop(name) for name in ("Name", "Email")}
            self.edited.update(entered) if self.edited else self.items.append(entered | {"star": False})
            self.edited = None

    def turn(self):
        roll, address = self.random.random(), "@".join(self.random.sample(WORDS, 2)) + ".test"
        if roll < 0.35:
            self.do("Name", self.phrase().title())
            self.do("Email", address if roll > 0.07 else self.phrase())
            self.do("Save")
        elif roll < 0.55 and self.do("Edit"):
            self.do(*self.random.choice([("Name", self.phrase().title()), ("Email", address)]))
            self.do("Save")
        elif roll < 0.7:
            self.do("Search", self.random.choice("aeio"))
            self.do("Star")
            self.do("Search", "")
        else:
            self.do(self.random.choice(["Star", "Unstar", "Delete"]))
