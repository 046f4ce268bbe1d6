"""A small parcel service, its recordings, and authors that write what they are told to."""

import json
import random
import shlex
import sys
import zlib

from support import episode, write_lines

from simlayer.authoring.author import Attempt, Budget, Draft
from simlayer.authoring.building import build
from simlayer.authoring.rounds import Rounds
from simlayer.core.progress import silent
from simlayer.learn.learner import learn_folder

HEAD = "import json\nimport zlib\n\nimport simlayer\n"
# No rule can express the checksum, so only code gets `get_label` right.
LABEL = """

@simlayer.tool("get_label")
def get_label(ctx, args):
    return f"Label {zlib.crc32(args['to'].encode()) % 9973}"
"""
SEND = """

@simlayer.tool("create_parcel")
def send(ctx, args):
    parcels = ctx.state.setdefault("parcels", {})
    parcels[args["code"]] = args["to"]
    return "Sent"
"""
TRACK = """

@simlayer.tool("get_parcel")
def track(ctx, args):
    if args["code"] not in ctx.state.get("parcels", {}):
        raise simlayer.ToolError("Unknown parcel")
    return f"On its way to {ctx.state['parcels'][args['code']]}"
"""
RIGHT = HEAD + LABEL + SEND + TRACK
WRONG = HEAD + LABEL.replace("9973", "9967")


def label_of(town):
    return f"Label {zlib.crc32(town.encode()) % 9973}"


def episodes(count=8, start=0):
    rows = []
    for number in range(start, start + count):
        rng = random.Random(number)
        town, other, code = ("".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=9)) + "7" for _ in range(3))
        steps = [
            ("get_parcel", {"code": code}, "Unknown parcel", {"is_error": True}),
            ("get_label", {"to": town}, label_of(town)),
            ("create_parcel", {"code": code, "to": town}, "Sent"),
            ("get_label", {"to": other}, label_of(other)),
            ("get_parcel", {"code": code}, f"On its way to {town}"),
        ]
        rows.append(episode(f"run-{number}", *steps))
    return rows


class Scripted:
    """Each round gives the next source, or what a function makes of the assignment."""

    def __init__(self, *sources):
        self.sources, self.assignments = list(sources), []

    def write(self, assignment):
        self.assignments.append(assignment)
        source = self.sources.pop(0)
        return Attempt(Draft(source(assignment) if callable(source) else source, assignment.draft.state))


def run_loop(folder, author, rows=None, *, rounds=None, tokens=10**6, seconds=60, **options):
    """The report of the build loop, which writes `folder / "world"`."""
    train, world = write_lines(folder / "train.jsonl", rows or episodes()), folder / "world"
    loop = Rounds(author, Budget(rounds or len(author.sources), tokens, seconds), world, silent)
    summary = learn_folder([train], world, writer=lambda material: build(material, loop, allow_code=False), **options)
    loop.forget()
    return summary.code


def coder(folder, body):
    """The command of a coding agent that runs `body`, with `prompt` and `Path` at hand."""
    script = folder / "coder.py"
    script.write_text(f"import os, sys, time\nfrom pathlib import Path\nprompt = sys.argv[1]\n{body}\n")
    return f"{shlex.join([sys.executable, str(script)])} {{prompt}}"


def writes(source):
    return f"Path('tools.py').write_text({json.dumps(source)})"
