"""A call in a user's words, from the names of its tool and arguments: `close the ticket 17`."""

import json
import random
from collections.abc import Mapping

from simlayer.core.english import indefinite, plural, series, singular
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Action
from simlayer.world.dependence import words

# By value, the words that pick a thing out in place of its name: `the lamp whose colour is "red"`.
Aliases = Mapping[str, str]

_VERBS = {
    "add": ("add",),
    "create": ("create", "add", "set up", "make"),
    "delete": ("delete", "remove", "drop", "get rid of"),
    "remove": ("remove", "delete", "take out"),
    "update": ("update", "change"),
    "edit": ("edit", "change", "update"),
    "write": ("write", "save"),
    "get": ("look up", "check", "pull up"),
    "read": ("read", "open", "look at"),
    "list": ("list", "go through"),
    "view": ("look at", "check"),
    "search": ("search", "look through"),
    "login": ("log in", "sign in"),
    "logout": ("log out", "sign out"),
    **{verb: (verb,) for verb in ("send", "set", "move", "close", "cancel", "open", "find", "post", "assign")},
}
_MAKING = ("create", "book", "post", "place", "send", "insert", "add")
_SETTING = ("set", "update", "change", "edit", "adjust")
_TOWARD = {"add": "to", "send": "to", "append": "to", "assign": "to", "delete": "from", "remove": "from"}
_DIRECTIONS = {"from": "from", "source": "from", "origin": "from", "to": "to", "destination": "to", "target": "to"}
_KEYS = ("id", "name", "number", "key", "path", "title")
_CONTENTS = ("content", "text", "body")
_PARTICLES = ("in", "out", "up", "off")


def clause(call: Action, rng: random.Random, aliases: Aliases) -> str:
    """An imperative with no capital or full stop. It gives every argument."""
    name = words(call.tool) or [call.tool]
    at = next((at for at, word in enumerate(name[:2]) if word in _VERBS), 0)
    verb, noun = name[at], name[at + 1 :] or ([] if name[at].startswith("log") else name[:at])
    arguments = dict(call.arguments)
    if isinstance(undo := arguments.get(f"un{verb}"), bool):
        del arguments[f"un{verb}"]
        verb = f"un{verb}" if undo else verb
    said = synonym(verb, rng)
    if noun and noun[0] in _PARTICLES:
        said, noun = f"{said} {noun[0]}", noun[1:]
    elif not noun and not verb.startswith("log"):
        noun = _implied_noun(arguments)
    (batch,) = arguments.values() if len(arguments) == 1 else (None,)
    if isinstance(batch, list) and batch and all(isinstance(item, dict) and item for item in batch) and noun:
        things = [_thing(verb, [*noun[:-1], singular(noun[-1])], item, rng, aliases) for item in batch]
    else:
        things = [_thing(verb, noun, arguments, rng, aliases)]
    return f"{said} {', and '.join(things)}".strip() + (f" in {call.server}" if call.server else "")


def synonym(verb: str, rng: random.Random) -> str:
    return rng.choice(_VERBS.get(verb, (verb,)))


def _thing(verb: str, noun: list[str], arguments: JsonObject, rng: random.Random, aliases: Aliases) -> str:
    """What the verb acts on, then where, then the remaining arguments."""
    rest = dict(arguments)
    chosen = _object_of(noun, rest)
    value = rest.pop(chosen) if chosen else None
    places: list[str] = []
    for field in list(rest):
        name = [singular(word) for word in words(field)]
        if name and name[0] in _DIRECTIONS and (len(name) == 1 or name[1] in _KEYS):
            way = _DIRECTIONS[name[0]]
            places.insert(0 if way == "from" else len(places), f"{way} {describe_value(rest.pop(field), aliases)}")
        elif chosen and verb in (*_SETTING, "rename") and name[:1] in (["value"], ["new"]):
            places.append(
                f"to {describe_value(rest.pop(field), aliases)}"
                + ("" if len(name) < 2 or verb == "rename" else f" ({label(field)})")
            )
        elif chosen and verb in _TOWARD and name in (["key"], ["path"]):
            places.append(f"{_TOWARD[verb]} {describe_thing(name[0], rest.pop(field), aliases)}")
        elif len(name) > 1 and name[-1] in _KEYS[:2] and rest[field] != [] and (verb != "add" or len(arguments) > 1):
            way = _TOWARD.get(verb, "for") if len(arguments) > 1 else "for"
            way = way if noun else "as" if verb == "login" else ""
            noun = [word for word in noun if word not in name] or noun
            places.append(f"{way} {describe_thing(' '.join(name[:-1]), rest.pop(field), aliases)}".strip())
    kind = " ".join(noun)
    if chosen is None:
        head = "" if not kind else indefinite(kind) if verb in _MAKING and singular(kind) == kind else f"the {kind}"
    elif verb in _SETTING and singular(words(chosen)[-1]) not in _KEYS and not any(p.startswith("to ") for p in places):
        head = f"the {kind}"
        places.append(f"to {describe_value(value, aliases)}")
    elif verb == "create" and isinstance(value, str) and words(chosen)[-1] in ("name", "title"):
        called = "titled" if words(chosen)[-1] == "title" else rng.choice(("called", "named"))
        head = f"{indefinite(singular(kind))} {called} {describe_value(value, {})}"
    else:
        head = describe_thing(kind, value, aliases)
    return " ".join(filter(None, [head, *places, describe_details(rest, rng, aliases)]))


def _implied_noun(arguments: JsonObject) -> list[str]:
    """For a tool whose name is only a verb: its content, or else what its first argument names."""
    names = [name for name in map(words, arguments) if name and name[0] not in _DIRECTIONS]
    name = next((name for name in names if name[-1] in (*_CONTENTS, "amount")), names[0] if names else [])
    return name[:-1] if len(name) > 1 and name[-1] in _KEYS else name


def _object_of(noun: list[str], arguments: JsonObject) -> str | None:
    """The argument that is, or names, the thing in the tool's name."""
    if not noun:
        return None
    last = singular(noun[-1])
    names = {field: [singular(word) for word in words(field)] for field, value in arguments.items() if value != []}
    forms = [
        [singular(word) for word in noun],
        [last],
        *([last, key] for key in _KEYS),
        *([word] for word in (*_KEYS, *_CONTENTS)),
    ]
    return next((field for form in forms for field, name in names.items() if name == form), None)


def describe_details(arguments: JsonObject, rng: random.Random, aliases: Aliases) -> str:
    """`with the colour "red" and no tags`, or nothing."""
    if not arguments:
        return ""
    style = rng.choice(("the {} {}", "the {} {}", "{1} as the {0}", "the {} set to {}"))
    parts = []
    for field, value in arguments.items():
        name = label(field)
        if value in ([], "", {}, None):
            parts.append(f"no {name}" if value != "" else f"an empty {name}")
        elif isinstance(value, bool):
            parts.append(f"{name} turned {'on' if value else 'off'}")
        elif isinstance(value, str) and (value in aliases or _lines(value)):
            parts.append(f"{describe_value(value, aliases)} as the {name}")
        else:
            one = isinstance(value, list) and len(value) == 1
            parts.append(style.format(singular(name) if one else name, describe_value(value, aliases)))
    return (
        f"with {', '.join(parts[:-1])}, and {parts[-1]}" if " and " in "".join(parts[:-1]) else f"with {series(parts)}"
    )


def describe_thing(kind: str, value: Json, aliases: Aliases) -> str:
    """`the note "a"`, `the notes "a" and "b"`, or `the note whose ...`."""
    items, one = value if isinstance(value, list) else [value], singular(kind)
    if any(str(item) in aliases for item in items):
        return series([aliases.get(str(item)) or describe_thing(one, item, {}) for item in items])
    if type(value) is int and one != "amount":
        return f"{one} {value}"
    return f"the {plural(one) if len(items) > 1 else one} {describe_value(value, {})}"


def describe_value(value: Json, aliases: Aliases) -> str:
    """A value as a request would give it: quoted, listed, or by its alias."""
    if isinstance(value, list):
        return series([describe_value(item, aliases) for item in value]) or "none"
    if isinstance(value, dict):
        return "(" + ", ".join(f"{label(field)} {describe_value(item, aliases)}" for field, item in value.items()) + ")"
    if not isinstance(value, str):
        return json.dumps(value)
    if value in aliases:
        return aliases[value]
    if lines := _lines(value):
        return f"the lines {describe_value(lines, {})}"
    mark = next((mark for mark in '"`' if mark not in value and value.isprintable()), None)
    return f"{mark}{value}{mark}" if mark else json.dumps(value, ensure_ascii=False)


def _lines(text: str) -> list[str]:
    """The lines of a text that has several, unless listing them would lose something."""
    lines = text.split("\n")
    return lines if len(lines) > 1 and all(lines) else []


def label(field: str) -> str:
    return " ".join(words(field)) if field.isascii() and words(field) else field
