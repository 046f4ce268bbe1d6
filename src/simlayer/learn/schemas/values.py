"""Values that fit a schema, from its examples, defaults and formats. Each is a rule's template."""

import math
import re
import string
from collections.abc import Iterator
from contextlib import suppress
from keyword import iskeyword
from random import Random

from rstr.xeger import Xeger

from simlayer.core.jsontext import Json, JsonObject, as_object
from simlayer.core.schemas import plainest
from simlayer.learn.schemas.shapes import Shape
from simlayer.rules.expression import Expression
from simlayer.rules.template import Text, compile_template, escape
from simlayer.world.dependence import words

_MOST_VALUES = 100  # around which required objects stop being filled in
_FEW_OBJECTS = 10  # a value with no more is always filled in
_FIRST_STATES = ("open", "new", "pending", "draft", "created", "todo", "active")
_PEOPLE = ("user", "owner", "author", "creator")
_CREATED = re.compile(r"(?:date_)?(?:creat|insert)\w*")
_UPDATED = re.compile(r"(?:date_|last_)?(?:updat|modifi)\w*")
_MESSAGES = (
    "message",
    "msg",
    "detail",
    "error_description",
    "error_message",
    "description",
    "error",
    "title",
    "reason",
)
_STATUSES = ("code", "status", "status_code")


def snake(name: str) -> str:
    return "_".join(words(name))


def member(owner: str, name: str) -> str:
    """The expression for a field of `owner`."""
    return f"{owner}.{name}" if is_plain(name) else f"{owner}[{name!r}]"


def is_plain(name: str) -> bool:
    return name.isascii() and name.isidentifier() and not iskeyword(name)


def hole(expression: str) -> str:
    return f"${{{expression}}}"


def as_expression(template: Json) -> str:
    """The expression with the value of a template of a new record or its key."""
    if isinstance(template, dict):
        return "{" + ", ".join(f"{as_expression(k)}: {as_expression(v)}" for k, v in template.items()) + "}"
    if isinstance(template, list):
        return f"[{', '.join(map(as_expression, template))}]"
    compiled = compile_template(template, ("args", "state", "now", "noise", "sent", "serial", "id"))
    if isinstance(compiled, Text):
        return " + ".join(repr(part) if isinstance(part, str) else f"str({part.source})" for part in compiled.parts)
    return f"({compiled.source})" if isinstance(compiled, Expression) else repr(template)


def stated(shape: Shape, example: Json = None) -> Iterator[Json]:
    """The values that the spec itself gives, and that fit: `example`, then the schema's."""
    own = shape.keywords.get("examples")
    given = [example, *(own if isinstance(own, list) else ()), shape.keywords.get("default")]
    return (value for value in given if value is not None and shape.fits(value))


def sample(shape: Shape, example: Json = None, name: str = "", inside: tuple[Shape, ...] = ()) -> Json:
    """A value for the field `name`. A list has an item only if it is the reply, or the spec demands one."""
    if (value := next(stated(shape, example), None)) is not None:
        return escape(value)
    if shape.type in ("object", "array") and (shape in inside or _is_too_much(shape, inside)):
        return [] if shape.type == "array" else None if shape.fits(None) else {}
    if shape.choices:
        return escape(first_choice(shape.choices))
    if shape.type == "object":
        return sample_fields(shape, as_object(example), name, inside)
    if shape.type == "array":
        count = min(shape.keywords.get("minItems") or int(not inside and shape.item.type is not None), 100)
        return [sample(shape.item, None, name, (*inside, shape) if inside else ())] * count if count else []
    if shape.type == "boolean":
        return snake(name) in ("success", "ok", "deleted") and not inside[1:]
    return escape(_text(shape)) if shape.type == "string" else plainest(shape.keywords, shape.type)


def _is_too_much(shape: Shape, inside: tuple[Shape, ...]) -> bool:
    """Whether a value has many objects at this depth, and this one would add many more."""
    breadth = len(inside) * math.prod(max(len(_required_objects(outer)), 1) for outer in inside)
    below = [shape]
    for each in below if breadth > _MOST_VALUES else ():  # it grows meanwhile
        below += _required_objects(each)
        if len(below) > _FEW_OBJECTS:
            return True
    return False


def _required_objects(shape: Shape) -> list[Shape]:
    return [shape.fields[name] for name in shape.required if shape.fields[name].type == "object"]


def sample_fields(shape: Shape, example: JsonObject, name: str = "", inside: tuple[Shape, ...] = ()) -> JsonObject:
    """Less what only a request has. An optional object or date is left out unless the spec shows one."""
    fields = {}
    for key, field in shape.fields.items():
        is_needed = key in shape.required or any(True for _ in stated(field, example.get(key)))
        is_detail = field.type in ("object", None) and not (key in _PEOPLE and not inside)
        is_event = field.format.startswith("date") and clock_reading(key, field) is None
        if field.says("writeOnly"):
            continue
        if is_needed or not (is_detail or is_event or (inside and (name not in _PEOPLE or inside[1:]))):
            fields[key] = sample(field, example.get(key), key, (*inside, shape))
        elif not inside and field.type and field.fits(None):
            fields[key] = None
    return fields


def first_choice(choices: list[Json]) -> Json:
    """The one with which a record would begin."""
    return min(choices, key=lambda choice: (choice is None, str(choice).lower() not in _FIRST_STATES))


def clock_reading(name: str, shape: Shape) -> str | None:
    """The time of the call, for a field that says when its record was made or changed."""
    if not (is_update_time(name) or _CREATED.fullmatch(snake(name))):
        return None
    is_time = words(name)[-1] in ("at", "on", "time", "date", "created", "updated", "modified")
    if shape.format == "date":
        return hole("time(now, '%Y-%m-%d')")
    if shape.type == "integer" and is_time:
        return hole("int(now)")
    is_text = shape.type == "string" and shape.fits("2025-01-01T00:00:00Z")
    return hole("time(now)") if is_text and (is_time or shape.format == "date-time") else None


def is_update_time(name: str) -> bool:
    return _UPDATED.fullmatch(snake(name)) is not None


def new_id(shape: Shape, example: Json) -> str:
    """An expression for an unused id of this shape, which may use the count `serial`."""
    if shape.type != "string":
        return "serial"
    shown = next(stated(shape, example), None) or (_text(shape) if "pattern" in shape.keywords else "")
    if shape.format == "uuid" or re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", shown):
        return "uuid(noise)"
    if numbered := re.fullmatch(r"(|[A-Za-z]+[-_]?)(\d+)", shown):
        digits = f"zfill(serial, {len(numbered[2])})" if "pattern" in shape.keywords else "str(serial)"
        return f"{numbered[1]!r} + {digits}" if numbered[1] else digits
    if not shown:
        return "uuid(noise)" if shape.fits("0" * 36) else "str(serial)"
    if patterned := _patterned_id(shape, shown):
        return patterned
    prefix, rest = re.findall(r"^([A-Za-z]+[-_])?(.*)$", shown, re.DOTALL)[0]
    letter = "f" if re.fullmatch("[0-9a-f-]+", rest) else "a"
    marks = str.maketrans(string.ascii_letters + string.digits, letter * 26 + "A" * 26 + "9" * 10)
    return f"{f'{prefix!r} + ' if prefix else ''}token(noise, {rest.translate(marks)!r})"


def _patterned_id(shape: Shape, shown: str) -> str | None:
    """The fixed start of what the shape's pattern allows, then random characters of a kind that it takes."""
    others = list(_matches(shape))
    prefix = next(shown[:end] for end in range(len(shown), -1, -1) if all(x.startswith(shown[:end]) for x in others))
    for mark, ends in (("f", "0f"), ("9", "09"), ("a", "az"), ("A", "AZ")):
        if (length := len(shown) - len(prefix)) and all(shape.fits(prefix + end * length) for end in ends):
            return f"{prefix!r} + token(noise, {mark * length!r})"
    return None


def error_body(shape: Shape, status: Json, message: str, depth: int = 0) -> Json:
    """An error of this shape that tells the status and the message, which are templates."""
    if shape.type == "array":
        return [error_body(shape.item, status, message, depth + 1)] if shape.item.type and depth < 3 else []
    if shape.type != "object":
        return message if shape.type in ("string", None) and _is_free_text(shape) else sample(shape)
    if not shape.fields:
        return {"message": message}
    fields = {name: sample(field, None, "", (shape,)) for name, field in shape.fields.items() if name in shape.required}
    for name, field in shape.fields.items():
        if snake(name) in _STATUSES and field.type in ("integer", "number") and field.fits(404):
            fields[name] = status
        elif field.type == "boolean" and name in ("success", "ok"):
            fields[name] = False
        elif snake(name) in (*_MESSAGES, "errors") and depth < 3:
            fields[name] = error_body(field, status, message, depth + 1)
    return fields


def _is_free_text(shape: Shape) -> bool:
    return not shape.choices and shape.keywords.keys().isdisjoint(("pattern", "format", "maxLength"))


def _text(shape: Shape) -> str:
    plain: str = plainest(shape.keywords, "string")
    return plain if "pattern" not in shape.keywords or shape.fits(plain) else next(_matches(shape), plain)


def _matches(shape: Shape) -> Iterator[str]:
    """Some texts that fit the shape's pattern."""
    if isinstance(pattern := shape.keywords.get("pattern"), str):
        with suppress(re.error, LookupError):  # a pattern that is not Python's
            yield from filter(shape.fits, (Xeger(Random(seed), star_plus_limit=8).xeger(pattern) for seed in range(20)))
