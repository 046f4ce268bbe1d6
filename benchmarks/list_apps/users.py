"""Seeded users of real web apps that keep a list. Each yields calls, and finds its elements on the latest screen."""

from simlayer.domains.gui.tree import end_of, parse

VERBS = ["buy", "call", "clean", "feed", "fix", "pack", "paint", "plan", "read", "sell", "wash", "water"]
THINGS = ["bags", "bike", "boat", "cat", "desk", "fence", "garden", "milk", "piano", "roof", "shoes", "trip", "van"]


class User:
    """Makes calls on an environment, and keeps the steps."""

    def __init__(self, environment, first, random):
        self.environment, self.screen, self.random, self.steps = environment, parse(first), random, []

    def do(self, tool, node=None, **arguments):
        arguments = {"bid": node.id, **arguments} if node else arguments
        reply = self.environment.step(tool, arguments)
        self.steps.append((tool, arguments, reply))
        if not reply.is_error:
            self.screen = parse(reply.text)

    def find(self, role, name="", among=None):
        nodes = self.screen.nodes if among is None else among
        return next((node for node in nodes if node.id and node.role == role and node.name.startswith(name)), None)

    def phrase(self):
        return f"{self.random.choice(VERBS)} {self.random.choice(THINGS)}"


def subtrees(screen, role):
    nodes = screen.nodes
    return [nodes[at : end_of(nodes, at)] for at, node in enumerate(nodes) if node.role == role]


def todo_rows(screen):
    return [row for row in subtrees(screen, "listitem") if any(node.role == "checkbox" for node in row)]


def todomvc_list(screen):
    """Each row's text, and whether it is ticked."""
    return [
        ([node.name for node in row if node.role == "generic"], any(node.has("checked") for node in row))
        for row in todo_rows(screen)
    ]


def use_todomvc(user):
    """Two additions, ten random things, and back to the whole list."""
    random = user.random
    things = ["add"] * 4 + ["tick"] * 4 + ["filter"] * 4 + ["delete", "edit"] * 2 + ["clear", "all", "empty", "reload"]
    for thing in ["add", "add", *random.choices(things, k=10)]:
        rows = todo_rows(user.screen)
        at = random.randrange(len(rows)) if rows else None
        if thing in ("add", "empty"):
            if thing == "add":
                user.do("fill", user.find("textbox"), value=user.phrase())
            user.do("press", user.find("textbox"), key_comb="Enter")
        elif thing == "tick" and rows:
            user.do("click", user.find("checkbox", among=rows[at]))
        elif thing == "delete" and rows:
            user.do("hover", user.find("generic", among=rows[at]))
            user.do("click", user.find("button", among=todo_rows(user.screen)[at]))
        elif thing == "edit" and rows:
            user.do("dblclick", user.find("generic", among=rows[at]))
            field = [node for node in user.screen.nodes if node.role == "textbox"][-1]
            user.do("fill", field, value=user.phrase())
            user.do("press", field, key_comb="Enter")
        elif thing == "reload":
            user.do("reload")
        elif control := {
            "filter": user.find("link", random.choice(["All", "Active", "Completed"])),
            "clear": user.find("button", "Clear completed"),
            "all": user.find("checkbox", "Mark all"),
        }.get(thing):
            user.do("click", control)
    if everything := user.find("link", "All"):
        user.do("click", everything)


def site_rows(screen):
    return [
        row
        for row in subtrees(screen, "row")
        if any(node.role == "rowheader" for node in row)
        and len(row) > 4
        and any(node.role == "checkbox" for node in row)
    ]


def django_list(screen):
    """Each row's domain and name."""
    return [[node.name for node in row if node.role == "link"] + [row[-1].name] for row in site_rows(screen)]


def use_django(user):
    """Two additions and four random things, each of which ends on the whole list."""
    random = user.random

    def domain():
        return user.phrase().replace(" ", "-") + random.choice([".org", ".net"])

    for thing in ["add", "add", *random.choices(["add", "edit", "edit", "delete", "delete", "look", "search"], k=4)]:
        rows = site_rows(user.screen)
        if thing == "add" or not rows:
            user.do("click", user.find("link", "Add site", user.screen.nodes[::-1]))
            user.do("fill", user.find("textbox", "Domain"), value=domain())
            user.do("fill", user.find("textbox", "Display"), value=user.phrase())
            user.do("click", user.find("button", "Save"))
        elif thing == "search":
            for text in (random.choice(["org", "net", "an"]), ""):
                user.do("fill", user.find("textbox", "Search"), value=text)
                user.do("click", user.find("button", "Search"))
        else:
            user.do("click", user.find("link", among=random.choice(rows)))
            if thing == "edit":
                name, text = random.choice([("Domain", domain()), ("Display", user.phrase())])
                user.do("fill", user.find("textbox", name), value=text)
                user.do("click", user.find("button", "Save"))
            elif thing == "delete":
                user.do("click", user.find("link", "Delete"))
                user.do("click", user.find("button", "Yes"))
            else:
                user.do("click", user.find("link", "Sites", user.screen.nodes[::-1]))


def task_rows(screen):
    return [row for row in subtrees(screen, "listitem") if any(node.role == "heading" for node in row)]


def raztodo_list(screen):
    """Each row's title, and whether it is done."""
    return [(row[1].name, any(node.name == "Undo" for node in row)) for row in task_rows(screen)]


def use_raztodo(user):
    """Two additions and seven random things. A row's buttons work only under the pointer."""
    random = user.random
    verbs = ["feed", "walk", "buy", "call", "fix", "pack", "wash", "read", "plan", "mail", "paint", "book"]
    things = ["cat", "dog", "milk", "mum", "bike", "bags", "car", "notes", "trip", "taxes", "fence", "hotel"]
    titles = random.sample([f"{verb} {thing}" for verb in verbs for thing in things], 20)  # a taken one is refused
    choices = ["add", "add", "Done", "Done", "Delete", "tab", "tab", "tab", "empty", "Edit"]
    for turn in range(9):
        thing, rows = "add" if turn < 2 else random.choice(choices), task_rows(user.screen)
        if thing == "add":
            user.do("fill", user.find("textbox", "Task title"), value=titles.pop())
        if thing == "add" and random.random() < 0.5:
            user.do("click", user.find("button", "Add task"))
        elif thing in ("add", "empty"):
            user.do("press", user.find("textbox", "Task title"), key_comb="Enter")
        elif thing == "tab":
            user.do("click", user.find("tab", random.choice(["All", "Pending", "Done"])))
        elif rows:
            at = random.randrange(len(rows))
            user.do("hover", rows[at][1])
            row = task_rows(user.screen)[at]
            user.do("click", user.find("button", thing, row) or user.find("button", "Undo", row))
            if thing == "Edit":
                user.do("fill", user.find("textbox", "Title"), value=titles.pop())
                user.do("click", user.find("button", "Save"))
