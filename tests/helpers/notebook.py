"""A small real back end for notes, its recordings, and a `tools.py` that simulates it."""

import json
import random
import uuid

from python_worlds import write_python_world
from support import episode, write_lines

POLICY = {
    "retention": "Notes are kept for 30 days after they are removed.",
    "sharing": "A note may be shared with up to 5 people.",
    "size": "A note holds at most 10,000 characters.",
}
TOOLS = ("add_note", "get_note", "remove_note", "list_notes", "get_policy")
WORDS = "amber birch cedar delta ember fjord garnet harbor indigo juniper kestrel lagoon maple nickel olive".split()  # noqa: SIM905

CODE = f"""
POLICY = {POLICY!r}
WELCOME = {{"id": "note-0001", "title": "Welcome to your notebook", "colour": "yellow"}}

def notes(ctx):
    return ctx.state.setdefault("notes", {{WELCOME["id"]: dict(WELCOME)}})

def find(ctx, args):
    if args["id"] not in notes(ctx):
        raise simlayer.ToolError(f"No note {{args['id']}}")
    return notes(ctx)[args["id"]]

@simlayer.tool
def add_note(ctx, args):
    if args["colour"] not in ("yellow", "light blue"):
        raise simlayer.ToolError("The colour must be yellow or light blue")
    note = {{"id": ctx.uuid(), "title": args["title"], "colour": args["colour"]}}
    notes(ctx)[note["id"]] = note
    return note

@simlayer.tool
def get_note(ctx, args):
    return find(ctx, args)

@simlayer.tool
def remove_note(ctx, args):
    del notes(ctx)[find(ctx, args)["id"]]
    return "Removed"

@simlayer.tool
def list_notes(ctx, args):
    return sorted(notes(ctx).values(), key=lambda note: note["title"])

@simlayer.tool
def get_policy(ctx, args):
    return POLICY[args["topic"]]
"""


class Notebook:
    def __init__(self, rng):
        self.rng, self.steps = rng, []
        self.notes = {"note-0001": {"id": "note-0001", "title": "Welcome to your notebook", "colour": "yellow"}}

    def call(self, tool, **arguments):
        try:
            reply, is_error = getattr(self, tool)(**arguments), False
        except ValueError as error:
            reply, is_error = str(error), True
        self.steps.append(
            (tool, arguments, reply if isinstance(reply, str) else json.dumps(reply), {"is_error": is_error})
        )
        return reply

    def add_note(self, title, colour):
        if colour not in ("yellow", "light blue"):
            raise ValueError("The colour must be yellow or light blue")
        name = str(uuid.UUID(int=self.rng.getrandbits(128), version=4))
        self.notes[name] = {"id": name, "title": title, "colour": colour}
        return self.notes[name]

    def get_note(self, id):
        if id not in self.notes:
            raise ValueError(f"No note {id}")
        return self.notes[id]

    def remove_note(self, id):
        del self.notes[self.get_note(id)["id"]]
        return "Removed"

    def list_notes(self):
        return sorted(self.notes.values(), key=lambda note: note["title"])

    def get_policy(self, topic):
        return POLICY[topic]


def recordings(count=6, shared=False):
    """Steps 1 and 2 of each episode add a note, 3 gets the first, 4 lists, 5 removes it, and 6 fails to get it."""
    rng, episodes = random.Random(1), []
    book = Notebook(rng)
    for number in range(count):
        book = book if shared else Notebook(rng)
        book.steps = []
        first, _ = (
            book.call("add_note", title=" ".join(rng.sample(WORDS, 3)), colour=c) for c in ("yellow", "light blue")
        )
        book.call("get_note", id=first["id"])
        book.call("list_notes")
        book.call("remove_note", id=first["id"])
        book.call("get_note", id=first["id"])
        book.call("get_policy", topic=list(POLICY)[number % 3])
        book.call("add_note", title="Never stored", colour="green")
        episodes.append(episode(f"e{number}", *book.steps))
    return episodes


def notebook_world(folder, *edits, extra="", episodes=None, **spec):
    """The world, with each `(old, new)` of `edits` replaced in its code, and `extra` added to it."""
    code = CODE
    for old, new in edits:
        assert old in code
        code = code.replace(old, new)
    write_python_world(folder, code + extra, TOOLS, state={}, **spec)
    write_lines(folder / "recordings.jsonl", recordings() if episodes is None else episodes)
    return folder


def line_of(folder, text):
    return next(n for n, line in enumerate((folder / "tools.py").read_text().split("\n"), 1) if text in line)
