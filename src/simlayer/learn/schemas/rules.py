"""The rules by which a resource's tools agree with each other."""

from collections.abc import Iterator, Sequence
from functools import reduce

import msgspec

from simlayer.core.http import is_route
from simlayer.core.jsontext import JsonObject
from simlayer.learn.schemas.lists import page_reply, selection
from simlayer.learn.schemas.records import STATES, Records, wrapped
from simlayer.learn.schemas.resources import Access, Reply, Resource
from simlayer.learn.schemas.values import as_expression, hole, member, new_id, sample
from simlayer.rules.spec import Evidence, RuleSpec
from simlayer.rules.template import escape
from simlayer.world.spec import UNVERIFIED


def drafted(tool: str, *parts: JsonObject) -> RuleSpec:
    """A rule with these keys, marked as one that nothing has checked. Where its `sure_if` is false, it is a guess."""
    rule = msgspec.convert({"tool": tool} | {key: value for part in parts for key, value in part.items()}, RuleSpec)
    rule.learned = Evidence(by="schema", support=0, accuracy=0, confidence=UNVERIFIED, checksum=rule.checksum())
    return rule


def _sure_if(conditions: list[str]) -> JsonObject:
    return {"sure_if": " and ".join(conditions)} if conditions else {}


def write_rules(resources: Sequence[Resource]) -> tuple[list[RuleSpec], JsonObject]:
    """The rules of all their tools, and the `defaults` that those need."""
    writers = {resource: _Writer(resource) for resource in resources}
    for resource, writer in writers.items():
        writer.parent = writers.get(resource.parent) if resource.parent else None
    for writer in writers.values():
        ancestor = writer.parent
        while ancestor is not None:
            ancestor.descendants.append(writer)
            ancestor = ancestor.parent
    rules = [
        rule for writer in writers.values() for access in writer.resource.accesses for rule in writer.rules(access)
    ]
    return rules, {name: value for writer in writers.values() for name, value in writer.defaults.items()}


class _Writer:
    """In its rules, `at` is the key of the record in the table, and `rows` are the records of a list.

    A record that no tool can make is taken to exist until it is deleted, which leaves a null.
    """

    def __init__(self, resource: Resource) -> None:
        self.resource, self.records = resource, Records(resource)
        self.storage = resource.storage
        self.table = self.storage.source
        self.defaults: JsonObject = {self.storage.name: {}}
        self.parent: _Writer | None = None
        self.descendants: list[_Writer] = []

    def rules(self, access: Access) -> Iterator[RuleSpec]:
        if (parent := self.parent) and parent.names_its_own_records and len(access.scope) > parent.resource.depth:
            at = parent.storage.key(access.scope[: parent.resource.depth], access.scope[-1])
            yield drafted(access.tool, {"let": {"parent": at}, "when": f"parent not in {parent.table}"}, access.missing)
        if access.is_batch:
            yield self._store_batch(access)
        elif access.role == "create":
            yield from self._create(access)
        elif access.role in ("list", "count", "clear"):
            yield self._list(access)
        else:
            yield from self._on_one_record(access)

    @property
    def names_its_own_records(self) -> bool:
        """If so, a record that the state lacks is missing. One that a caller names, such as a repository, may exist."""
        accesses = list(self.resource.having("create"))
        if not accesses or any(access.created for access in self.resource.accesses):
            return False
        return not any(a.request and self.records.sent_id(a) in a.request.record.required for a in accesses)

    def _create(self, access: Access) -> Iterator[RuleSpec]:
        records, at = self.records, self.storage.key(access.scope, "id")
        if chosen := records.sent_id(access):
            given = {"sent": hole(access.sent), "id": hole(f"sent.get({chosen!r})"), "at": at}
            clash = {"let": given, "when": f"at in {self.table}"}
            yield drafted(
                access.tool, clash, access.taken or self._reply(access, access.found or access.succeed, self._place)
            )
        yield self._store(access, hole(self._new_id(access)), access.succeed)

    def _new_id(self, access: Access) -> str:
        records = self.records
        shape, chosen = records.id_shape, records.sent_id(access)
        made = new_id(shape, records.example.get(records.id_field or "")) if shape else "serial"
        return f"sent.get({chosen!r}) or {made}" if chosen else made

    def _new_record(self, access: Access) -> tuple[JsonObject, str]:
        """The templates of a new record, before the request is laid over it, and of its key."""
        new = self.records.blank(access, is_new=True) | self.storage.links(access.scope)
        names = (
            [name for name in access.request.record.fields if name != self.records.id_field] if access.request else []
        )
        sent = {name: hole(f"sent.get({name!r})") for name in names}
        return new, self.storage.new_key(access.scope, "id", new | sent)

    def _last_serial(self, new: JsonObject) -> tuple[str, str]:
        """The place of the table's counter, and an expression for the highest number in use."""
        counter = member("state", name := f"{self.storage.name}_serial")
        self.defaults[name] = 0
        counting = [name for name, value in new.items() if name == self.records.id_field or value == "${serial}"]
        return counter, f"max([{counter}]{''.join(f' + numbers(values({self.table}), {name!r})' for name in counting)})"

    def _store_batch(self, access: Access) -> RuleSpec:
        """`made` has the key and the record for each item. What a server does about a taken id is unknown."""
        new, key = self._new_record(access)
        counter, last = self._last_serial(new)
        layers = filter(None, (as_expression(new), self.records.taken_from(access, is_update=False)))
        each = "for n, sent in enumerate(batch) for serial in [last + n + 1] for noise in [seed + '/' + str(n)]"
        record = "{" + ", ".join(f"**{layer}" for layer in layers) + "}"
        variables = {
            "batch": hole(f"{access.sent} or []"),
            "last": hole(last),
            "seed": hole("noise"),
            "made": hole(f"[[{as_expression(key)}, {record}] {each} for id in [{self._new_id(access)}]]"),
            "page": hole("[x[1] for x in made]"),
        }
        changes = [
            {"each": "x in made", "set": f"{self.table}[x[0]]", "value": hole("x[1]")},
            {"set": counter, "value": hole("last + len(made)")},
        ]
        are_new = f"len(unique([x[0] for x in made if x[0] not in {self.table}])) == len(made)"
        reply = page_reply(access, self.records, {f"{name}:integer": hole("len(made)") for name in ("count", "total")})
        shows_example = access.reply is None and (not is_route(access.tool) or "body" in reply["json"])
        parts = {"let": variables, "sure_if": "false" if shows_example else are_new, "change": changes}
        return drafted(access.tool, parts, reply)

    def _store(self, access: Access, new_id: str, reply: Reply) -> RuleSpec:
        """A rule that makes a record, whose id is the template `new_id`."""
        new, key = self._new_record(access)
        variables = self._sent(access) | {"id": new_id, "at": key}
        changes = [{"set": self._place, "value": new}, *self._merges(access, is_update=False)]
        if "serial" in repr([new, variables]):
            counter, last = self._last_serial(new)
            variables = {"serial": hole(f"{last} + 1")} | variables
            changes.append({"set": counter, "value": hole("serial")})
        parts = self._reply(access, reply, self._place)
        # A field that names a record is unique, but the spec does not tell what a second use of a value gets.
        unique = sorted({each.by for each in self.resource.accesses if each.by}) if access.request else []
        unused = [f"not {as_expression(self.storage.key_by(access.scope, k, f'sent.get({k!r})'))}" for k in unique]
        return drafted(
            access.tool, {"let": variables, "change": changes}, _sure_if(unused), parts, self._observer(access)
        )

    def _observer(self, access: Access) -> JsonObject:
        """A real reply tells the new record's real id."""
        name = self.records.id_field
        if not (access.reply and name and (name in access.reply.record.fields or self.records.is_open)):
            return {}
        path = ["body"] * is_route(access.tool) + list(access.reply.path)
        shown = reduce(member, path, "reply")
        real = {"id": hole(member(shown, name))}
        return {"observe": {"let": real, "change": [{"merge": self._place, "value": hole(shown)}]}}

    def _on_one_record(self, access: Access) -> Iterator[RuleSpec]:
        records, place, is_made = self.records, self._place, self.resource.can_be_made
        named: JsonObject = ({"id": hole(access.key)} if access.key else {}) | {
            "at": self.storage.key(access.scope, access.key and "id")
        }
        if access.by:
            named = {"at": self.storage.key_by(access.scope, access.by, access.key)}
            named["id"] = hole(f"{self.table}.get(at, {{}}).get({records.id_field or access.by!r})")
        absent = {"let": named, "when": f"at not in {self.table}" if is_made else f"{self.table}.get(at, 0) == null"}
        if access.created:
            rule = msgspec.to_builtins(self._store(access, named["id"], access.created))
            yield drafted(
                access.tool, rule, {"let": rule["let"] | {"old": named["at"]}, "when": f"old not in {self.table}"}
            )
        elif is_made or any(self.resource.having("delete")):
            yield drafted(access.tool, absent, access.missing)
        variables: JsonObject = named | {"record": hole(place)}
        changes: list[JsonObject] = []
        if not is_made:
            variables = named | {"example": records.blank(access, is_new=False)}
            variables["record"] = hole(f"{self.table}.get(at, example)")
            changes = [{"set": place, "value": hole("record")}]
        if access.role == "replace" and access.request:
            blank, sent = records.blank(access, is_new=True), access.request.record.fields
            cleared = [name for name in sent if name != records.id_field and not sent[name].says("readOnly")]
            kept = f"omit(record, {', '.join(map(repr, cleared))})" if cleared else "record"
            if access.request.record.takes_any_field and records.is_open:
                kept = f"pick(record, {', '.join(map(repr, [*blank, *self.storage.hidden]))})"
            changes = [{"set": place, "value": hole(kept)}]
            reset = {name: blank[name] for name in cleared if name in blank and "serial" not in str(blank[name])}
            changes += [{"merge": place, "value": reset}] * bool(reset)
        if access.role in ("update", "replace"):
            variables |= self._sent(access)
            changes += self._merges(access, is_update=access.role == "update")
        elif access.role == "delete":
            changes = [
                {"delete": place} if is_made else {"set": place, "value": None},
                *self._cascade([*access.scope[: self.resource.depth], "id"]),
            ]
        elif status := self._status_after(access.verb):
            changes.append({"merge": place, "value": status})
        else:
            changes = []
        if changes and access.role != "delete" and (touched := records.touched()):
            changes.append({"merge": place, "value": touched})
        shown = place if changes and access.role != "delete" else "record"
        yield drafted(access.tool, {"let": variables, "change": changes}, self._reply(access, access.succeed, shown))

    def _list(self, access: Access) -> RuleSpec:
        variables: JsonObject = {}
        table, tests = self.table, self.storage.within(access.scope, "k", "x")
        if not self.resource.can_be_made:
            shape, example = self.records.id_shape, self.records.example.get(self.records.id_field or "")
            variables["id"] = escape(example) or (1 if shape is None or shape.type != "string" else "1")
            if shape and not example and not shape.fits(variables["id"]):
                variables["id"] = sample(shape)
            variables["at"] = self.storage.key(access.scope, "id")
            variables["example"] = self.records.blank(access, is_new=False) | self.storage.links(access.scope)
            table = f"given({{at: example, **{table}}})"
        rows = f"[x for k, x in items({table}) if {' and '.join(tests)}]" if tests else f"values({table})"
        chosen, beside, conditions = selection(access, self.records)
        changes = [{"delete": self.table, "where": "item in page"}] if access.role == "clear" else []
        parts = {"let": variables | {"rows": hole(rows)} | chosen, "change": changes}
        return drafted(access.tool, parts, _sure_if(conditions), page_reply(access, self.records, beside))

    @property
    def _place(self) -> str:
        return f"{self.table}[at]"

    def _sent(self, access: Access) -> JsonObject:
        return {"sent": hole(access.sent)} if access.request else {}

    def _merges(self, access: Access, is_update: bool) -> list[JsonObject]:
        taken = (self.records.taken_from_query(access), self.records.taken_from(access, is_update))
        return [{"merge": self._place, "value": hole(each)} for each in taken if each]

    def _cascade(self, scope: list[str]) -> Iterator[JsonObject]:
        """Deletes what belongs to the record, where a table tells that."""
        for child in self.descendants if not self.resource.is_single else ():
            tests = child.storage.within(scope, "key", "item")
            is_below = child.resource.depth > self.resource.depth or (
                child.parent is self and child.resource.can_be_made
            )
            if is_below and tests != child.storage.within(scope[:-1], "key", "item"):
                yield {"delete": child.table, "where": " and ".join(tests)}

    def _status_after(self, verb: str) -> JsonObject:
        """What an action such as `close` or `reopen` sets."""
        stem = verb.removeprefix("re") if verb == "reopen" else verb.removesuffix("e")
        for name in self.records.fields if len(stem) > 2 else ():
            for choice in self.records.choices(name) if name in STATES else ():
                if str(choice).lower().startswith(stem):
                    return {name: escape(choice)}
        return {}

    def _reply(self, access: Access, reply: Reply, record: str) -> JsonObject:
        body = wrapped(access.reply, hole(self.records.shown(access.reply, record))) if access.reply else None
        return reply(body)
