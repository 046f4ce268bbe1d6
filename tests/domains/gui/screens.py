"""Small screens and worlds for the engine's tests."""

import textwrap

from support import episode, make_world

import simlayer


def tree(text):
    return textwrap.dedent(text).strip("\n").replace("    ", "\t")


def page(title, *lines):
    return "\n".join(
        [f"RootWebArea {title!r}, url='http://shop.test/{title.lower()}'", *(f"\t{line}" for line in lines)]
    )


FORM = page(
    "Form",
    "[1] textbox 'Name' value=''",
    "[2] checkbox 'News', checked='false'",
    "[3] combobox 'Plan' value='Free'",
    "\t[4] option 'Free', selected=True",
    "\t[5] option 'Pro', selected=False",
    "[6] radio 'Post', checked='true'",
    "[7] radio 'Courier', checked='false'",
    "[8] button 'Next'",
)


def recorded(name, first, *steps, domain="web"):
    return episode(name, *steps, domain=domain, initial_observation=first)


def world(tmp_path, first, *recordings, domain="web", more="", **options):
    spec = f"format: 1\ndomain: {domain}\n{more}"
    return simlayer.load(make_world(tmp_path / "world", spec, {"screen": first}, recordings), **options)


def click(id):
    return "click", {"bid": str(id)}


def fill(id, text):
    return "fill", {"bid": str(id), "value": text}


def lines(reply):
    return [line.strip() for line in reply.text.split("\n")]
