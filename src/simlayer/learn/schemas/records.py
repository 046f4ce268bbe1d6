"""A resource's records: their fields, how a request fills them, and how a reply shows them."""

import re
from functools import cached_property

from simlayer.core.http import is_route
from simlayer.core.jsontext import Json, JsonObject, as_object
from simlayer.learn.schemas.resources import Access, Resource, View
from simlayer.learn.schemas.shapes import Shape
from simlayer.learn.schemas.values import (
    clock_reading,
    first_choice,
    hole,
    is_update_time,
    member,
    sample,
    sample_fields,
    snake,
    stated,
)
from simlayer.rules.template import escape

STATES = ("status", "state")


class Records:
    def __init__(self, resource: Resource) -> None:
        self.resource = resource
        self._requests = [a.request.record for a in resource.having("create", "replace", "update") if a.request]
        shown = [access.reply for access in resource.having("read", "list") if access.reply]
        self._views = shown or [a.reply for a in resource.having("create", "replace", "update") if a.reply][:1]
        self.is_open = all(view.record.takes_any_field for view in self._views[:1])
        self.example: JsonObject = {k: v for view in reversed(self._views) for k, v in view.record_example.items()}

    @cached_property
    def fields(self) -> dict[str, Shape]:
        """Those that replies show. A document of the client's own making has those that requests name, too."""
        shapes = [view.record for view in self._views]
        fields: dict[str, Shape] = {}
        for shape in shapes + self._requests * self.is_open:
            fields |= {k: v for k, v in shape.fields.items() if k not in fields and not v.says("writeOnly")}
        if self.is_open and self.resource.parameter:  # such as `ticket_id`, which only says which record is meant
            made = [access.request.record for access in self.resource.having("create") if access.request]
            if not any(self.resource.parameter[0] in shape.fields for shape in shapes + made):
                fields.pop(self.resource.parameter[0], None)
        for reply in (access.reply for access in self.resource.having("create") if access.reply):
            sent = {name for request in self._requests for name in request.fields}
            echoed = {k: v for k, v in reply.record.fields.items() if k in sent and not v.says("writeOnly")}
            fields = echoed | fields if echoed.keys() - fields.keys() else fields
        return fields

    @cached_property
    def id_field(self) -> str | None:
        if self.resource.learned:
            return self.resource.learned.id_field
        if self.resource.is_single:
            return None
        if found := self.resource.field_named_by_parameter(self.fields):
            name = snake(self.resource.parameter[0]) if self.resource.parameter else "id"
            if not self.is_open or snake(found) in (name, name.rpartition("_")[2]) or name == self.resource.noun:
                return found
        name = self.resource.parameter[0] if self.resource.parameter else "id"
        return None if not self.is_open else "id" if snake(name).endswith("id") else name

    @cached_property
    def id_shape(self) -> Shape | None:
        parameter = self.resource.parameter[1] if self.resource.parameter else None
        return self.fields.get(self.id_field or "", parameter)

    def sent_id(self, access: Access) -> str | None:
        """The field of the request in which the caller may choose the id."""
        if access.request is None:
            return None
        request = access.request.record
        fields = {name: field for name, field in request.fields.items() if not field.says("readOnly")}
        if self.id_field in fields or (request.takes_any_field and self.id_field not in request.fields):
            return self.id_field
        is_name = self.id_shape is not None and self.id_shape.type == "string" and self.id_field != "id"
        found = self.resource.field_named_by_parameter(fields) if is_name else None
        return found if found in request.required else None

    def blank(self, access: Access, is_new: bool) -> JsonObject:
        """A record before the request is laid over it. It may use the variables `id` and `serial`."""
        record: JsonObject = {}
        for view in reversed(self._views):
            record |= sample_fields(view.record, self.example)
        required = {name for view in self._views for name in view.record.required}
        sent = access.request.record.fields if access.request and is_new else {}
        for name, field in self.fields.items():
            if name in STATES and not record.get(name) and (choices := self.choices(name)):
                record[name] = escape(first_choice(choices))
            if not is_new:
                continue
            if reading := clock_reading(name, field):
                record[name] = reading
            elif name in sent and not sent[name].says("readOnly") and not self.choices(name):
                record.pop(name, None)
                record |= self._when_left_out(name, field, name in required)
            elif name == "id" and not self.resource.is_single:
                record[name] = hole("uuid(noise)" if field.type == "string" else "serial")
            default = sent.get(name, field).keywords.get("default", field.keywords.get("default"))
            if default is not None and field.fits(default):
                record[name] = escape(default)
        for expression in access.scope:
            names = (name for name in self.fields if snake(name) == snake(expression.removeprefix("args")))
            for name in names:
                if name not in ("id", "name") and self.fields[name].type in ("string", "integer"):
                    record[name] = hole(_converted(expression, self.fields[name]))
        return {self.id_field: None, **record} | self.own_id() if self.id_field else record

    def own_id(self) -> JsonObject:
        return {self.id_field: hole(_converted("id", self.id_shape))} if self.id_field else {}

    def _when_left_out(self, name: str, field: Shape, is_required: bool) -> JsonObject:
        """Not the example, which is what some other caller sent."""
        empty: list[Json] = [None] * bool(field.type) + [""] * (not field.format) + [[], False]
        if fitting := [value for value in empty if field.type and field.fits(value) and not self.is_open]:
            return {name: fitting[0]}
        return {name: sample(field, self.example.get(name), name, (field.shapes.of({}),))} if is_required else {}

    def choices(self, name: str) -> list[Json]:
        """A field's values, by its own schema or else by that of a list's filter."""
        filters = (access.options[name] for access in self.resource.having("list") if name in access.options)
        field = self.fields[name]
        found = field.choices or next((option.choices for option in filters), [])
        return [choice for choice in found if choice != "all" and field.fits(choice)]

    def is_made_up(self, name: str) -> bool:
        """Whether a new record has this field from the spec's example, since no caller gives it."""
        makers = list(self.resource.having("create", "replace"))
        if not self.resource.can_be_made or self.is_open or name == self.id_field or name in STATES:
            return False
        given = [each for access in makers for each in [*access.options, *access.scope]]
        given += [
            key for request in self._requests for key, part in request.fields.items() if not part.says("readOnly")
        ]
        is_given = any(snake(each.removeprefix("args")) == snake(name) for each in given)
        return not is_given and "default" not in self.fields[name].keywords

    def touched(self) -> JsonObject:
        """The fields that every change sets."""
        readings = {name: clock_reading(name, field) for name, field in self.fields.items() if is_update_time(name)}
        return {name: reading for name, reading in readings.items() if reading}

    def taken_from_query(self, access: Access) -> str | None:
        """An expression for the fields of a new record that its request names in the query."""
        options = access.options.items() if access.role == "create" and is_route(access.tool) else ()
        names = [k for k, v in options if k != self.id_field and k in self.fields and self.fields[k].type == v.type]
        return f"pick(args, {_listed(names)})" if names else None

    def taken_from(self, access: Access, is_update: bool) -> str | None:
        """An expression for the fields that the variable `sent` gives a record, and the `record` of an update."""
        if access.request is None:
            return None
        request = access.request.record
        own = {
            self.id_field,
            *self.touched(),
            *(name for name in request.fields if member(access.sent, name) == access.key),
        }
        refused = {k for k, v in request.fields.items() if k in own or v.says("readOnly") or v.says("writeOnly")}
        plain: list[str] = []
        never_null: list[str] = []
        parts: list[str] = []
        by_words = {snake(name): name for name in self.fields if name not in request.fields}
        for name, given in request.fields.items():
            stored = name if name in self.fields else by_words.get(snake(name), name)  # `FirstName` for `first_name`
            if name in refused or stored in own or (field := self.fields.get(stored)) is None:
                continue
            value = member("sent", name)
            if is_update and name in ("attributes", "fields", "properties") and field.type == "object":
                converted: str | None = f"{{**record.get({name!r}, {{}}), **{value}}}"
            elif access.request.is_form and field.type == "string":
                converted = f"str({value})"
            else:
                converted = _as_field(value, given, field)
            if converted == value and stored == name:
                (never_null if given.fits(None) and not field.fits(None) else plain).append(name)
                continue
            refused.add(name)
            if converted:
                parts.append(f"({{{stored!r}: {converted}}} if sent.get({name!r}) != null else {{}})")
        if self.is_open:
            left_out = sorted(name for name in refused | {self.id_field} if name)
            plain, parts = [], [f"omit(sent, {_listed(left_out)})" if left_out else "sent", *parts]
        parts = [f"pick(sent, {_listed(plain)})"] * bool(plain) + parts
        parts += [f"given(pick(sent, {_listed(never_null)}))"] * bool(never_null and not self.is_open)
        return "{" + ", ".join(f"**{part}" for part in parts) + "}" if parts[1:] else next(iter(parts), None)

    def shown(self, view: View, record: str) -> str:
        """An expression for the `record` as this reply shows it."""
        shape = view.record
        own = [name for name in shape.fields if name in self.fields or name == self.id_field]
        if shape.takes_any_field or (not self.is_open and set(own) >= self.fields.keys()):
            kept = f"omit({record}, {_listed(hidden)})" if (hidden := self.resource.storage.hidden) else record
        else:
            kept = f"pick({record}, {_listed(own)})" if own else "{}"
        parts = []  # what the reply has and the record lacks, such as `success`, or the id under another name
        for name, value in sample_fields(shape, view.record_example).items():
            if name not in own and self.id_field and snake(name) in ("id", f"{self.resource.noun}_id"):
                parts.append(f"{name!r}: {_converted(member(record, self.id_field), shape.fields[name])}")
            elif name not in own and record != "x" and self._is_id(name):  # only this reply tells it
                parts.append(f"{name!r}: {_converted('id', shape.fields[name])}")
            elif name not in own:
                parts.append(f"{name!r}: {value!r}")
        refitted = [part for name in own if (part := self._refitted(name, shape, record))]
        return f"{{{', '.join([*parts, f'**{kept}', *refitted])}}}" if parts or refitted else kept

    def _is_id(self, name: str) -> bool:
        parameter = self.resource.parameter
        return parameter is not None and snake(name) in ("id", f"{self.resource.noun}_id", snake(parameter[0]))

    def _refitted(self, name: str, shape: Shape, record: str) -> str | None:
        """An entry for a field that a reply of this shape describes otherwise than the record does."""
        wanted, stored = shape.fields[name], self.fields.get(name)
        if stored is None or stored is wanted or name == self.id_field:
            return None
        value, own = sample(stored, self.example.get(name), name, (shape,)), sample(wanted, None, name, (shape,))
        if value is not None and not wanted.fits(value) and wanted.fits(own):
            return f"{name!r}: {own!r}"
        if not wanted.fits(None) and (stored.fits(None) or name in shape.required) and own is not None:
            return f"{name!r}: {own!r} if {record}.get({name!r}) == null else {record}[{name!r}]"
        return None


def wrapped(view: View, inner: Json, beside: JsonObject | None = None) -> Json:
    """The reply's template, with `inner` in the record's place. `beside` has the envelope's values, by `name:type`."""

    def around(shape: Shape, example: Json, path: tuple[str, ...] | None) -> Json:
        if path == ():
            return inner
        example = as_object(example or next(stated(shape), None))
        others = {name: part for name, part in shape.fields.items() if not path or name != path[0]}
        fields = {k: v for k, v in sample_fields(shape, example).items() if k in others}
        for name, part in others.items():
            if (value := (beside or {}).get(f"{snake(name)}:{part.type}")) is not None:
                fields[name] = value
            elif beside and part.type == "object" and path and part.fields:
                fields[name] = around(part, example.get(name), None)
            elif beside and re.match(r"next|prev|cursor", snake(name)) and name in fields:  # there is no such page
                fields.pop(name)
                fields |= {name: None} if part.fits(None) else {name: ""} if name in shape.required else {}
        return {path[0]: around(shape.fields[path[0]], example.get(path[0]), path[1:]), **fields} if path else fields

    return around(view.shape, view.example, view.path)


def _as_field(value: str, given: Shape, field: Shape) -> str | None:
    """An expression that makes what was sent fit the record's field, as a name does a user; `None` if none does."""
    if field.type == "array" == given.type:
        item = _as_field("x", given.item, field.item)
        return value if item == "x" else item and f"[{item} for x in {value}]"
    if field.type in (None, given.type) or (field.type, given.type) == ("number", "integer") or given.type is None:
        lacking = _required_beside(field, given.required)
        return f"{{**{lacking!r}, **{value}}}" if lacking else value
    if field.type == "object" and given.type in ("string", "integer"):
        names = [name for name in ("login", "username", "name", "id") if name in field.fields]
        if name := next((name for name in names if field.fields[name].type == given.type), None):
            rest = _required_beside(field, [name])
            return f"{{{name!r}: {value}, **{rest!r}}}" if rest else f"{{{name!r}: {value}}}"
    return f"str({value})" if field.type == "string" and given.type in ("integer", "number") else None


def _required_beside(shape: Shape, given: list[str]) -> JsonObject:
    return {name: sample(shape.fields[name], None, name, (shape,)) for name in shape.required if name not in given}


def _converted(expression: str, field: Shape | None) -> str:
    kind = field.type if field else None
    return f"str({expression})" if kind == "string" else f"int({expression})" if kind == "integer" else expression


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names))
