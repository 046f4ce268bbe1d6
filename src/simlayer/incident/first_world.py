"""A world from one log, for a team that has none yet.

One log is too little for `learn` to trust a rule. So these rules are drafts, as those of `new` are: never sure, and
replaced by the first `learn --force`. They keep the records that the log wrote to, and repeat its other replies.
"""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.english import plural, singular
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.phrasing import first_few
from simlayer.core.records import Episode, Step
from simlayer.core.state import KeyPath, freeze, get_in, leaves, set_in
from simlayer.domains import domain
from simlayer.formats.pairing import NO_REPLY
from simlayer.incident.records import data_of, id_field, new_id, plain_name, records_in, sightings
from simlayer.incident.runs import LoggedCall, Run
from simlayer.learn.tools import collect_tools
from simlayer.learn.update.checksums import Ledger, entry_checksums, name_checksum
from simlayer.rules.spec import ChangeSpec, Evidence, ObserveSpec, RuleSpec
from simlayer.rules.template import escape
from simlayer.runtime.world import World
from simlayer.world.dependence import noun_of, words
from simlayer.world.folder import Contents
from simlayer.world.spec import UNVERIFIED, WorldSpec
from simlayer.world.toolbox import DEFAULT_ERRORS


class _Table(Struct):
    """Records of one kind. `sample` is one of them, and `call` the write that made it, or else a read that shows it."""

    name: str
    key: str
    sample: JsonObject
    call: LoggedCall

    @property
    def rows(self) -> str:
        return f"state[{self.name!r}]"

    def holds(self, record: Json, tool: str) -> bool:
        if not isinstance(record, dict) or self.key not in record:
            return False
        return record.keys() == self.sample.keys() or _noun(tool) == _noun(self.call.tool)


def first_world(episodes: Sequence[Episode]) -> tuple[Contents, list[str]]:
    """The world, and what it cannot answer."""
    plain = [replace(e, steps=[Step(s.tool, s.arguments, "", server=s.server) for s in e.steps]) for e in episodes]
    tools = [_without_demands(tool) if not episodes[0].tools else tool for tool in collect_tools(plain)]
    spec = WorldSpec(format=2, domain=episodes[0].domain, tools=tools)
    if domain(spec.domain).engine is not None:
        recordings = [
            replace(e, tools=None, steps=[step for step in e.steps if step.observation != NO_REPLY.text])
            for e in episodes
        ]
        limit = "the new world has only its domain's built-in rules and this log's replies"
        return Contents(spec, recordings=recordings), [limit]
    if not episodes[0].tools:  # the agent had others that it did not call
        spec.errors = {"unknown_tool": replace(DEFAULT_ERRORS["unknown_tool"], unverified=True)}
    calls = [call for episode in episodes for call in Run.of(episode, World(Contents(spec))).calls]
    by_tool = {name: [call for call in calls if call.tool == name] for name in dict.fromkeys(c.tool for c in calls)}
    tables = [table for own in by_tool.values() if own[0].creates and (table := _table_of(own, calls))]
    tables += _shown_tables(calls)
    literal, unseen = [], []
    for name, own in by_tool.items():
        worked = [call for call in own if call.applied and not call.outage]
        table = next((table for table in tables if table.call.tool == name and own[0].creates), None)
        rule = _creating(table) if table else None if own[0].writes else _reading(worked, tables)
        refused = {call.action.key: call for call in own if not call.applied and not call.outage}
        spec.rules += [_repeating(call) for call in refused.values() if all(w.action != call.action for w in worked)]
        spec.rules += [rule] if rule else list(_literal(own, calls, tables))
        literal += [name] * (rule is None)
        unseen += [name] * (own[0].writes and not worked)
    spec.defaults = {table.name: [] for table in tables} | {"writes": []}
    for rule in spec.rules:
        rule.learned = Evidence(by="schema", support=0, accuracy=0, confidence=UNVERIFIED, checksum=rule.checksum())
    spec.learned = str(Ledger({name_checksum(name): value for name, value in entry_checksums(spec).items()}))
    limits = [f"the new world knows only this log's tools, and no answer of it is sure: {first_few(list(by_tool), 8)}"]
    limits += [f"it can at most repeat the log for {first_few(literal, 8)}, and guesses other calls"] * bool(literal)
    limits += [f"{first_few(unseen, 8)} never answered in the log, so its reply is made up"] * bool(unseen)
    return Contents(spec), limits


def _without_demands(tool: JsonObject) -> JsonObject:
    """A few calls of one agent do not show which arguments are required."""
    return tool | {"inputSchema": {"type": "object", "properties": tool["inputSchema"].get("properties", {})}}


def _table_of(own: Sequence[LoggedCall], calls: Sequence[LoggedCall]) -> _Table | None:
    """From the fullest view of a record that the tool made: in its own reply, or in a read's."""
    views = []
    for write in own:
        for call in (call for call in calls if call.applied and not call.outage and (call is write or not call.writes)):
            data = data_of(call.reply)
            places = [each.place for each in sightings(write.action, call.action, call.reply)]
            views += [(get_in(data, place), write) for place in places if isinstance(place, tuple)]
    views = [(record, write) for record, write in views if id_field(record)]
    if not views:
        return None
    sample, write = max(views, key=lambda view: (len(view[0]), not view[1].outage))
    return _Table(plural(_noun(write.tool)), id_field(sample) or "", sample, write)


def _shown_tables(calls: Sequence[LoggedCall]) -> list[_Table]:
    """The records that the log only reads, edits and deletes, where the effect of each write on them is plain."""
    tables: dict[str, _Table] = {}
    for read in (call for call in calls if not call.writes and call.applied and not call.outage):
        writes = [call for call in calls if call.writes and _noun(call.tool) == _noun(read.tool)]
        if writes and (sample := next((each for _, each in records_in(data_of(read.reply)) if id_field(each)), None)):
            table = _Table(plural(_noun(read.tool)), id_field(sample) or "", sample, read)
            if all(_editing(table, write) for write in writes):
                tables.setdefault(table.name, table)
    return list(tables.values())


def _editing(table: _Table, write: LoggedCall) -> ChangeSpec | None:
    """For a write that names a record by its id, and deletes it or sets the fields that its other arguments name."""
    noun, given = _noun(table.call.tool), write.action.arguments
    names = [
        name for name in given if plain_name((name,)).removeprefix(noun) == plain_name((table.key,)).removeprefix(noun)
    ]
    if write.creates or _noun(write.tool) != noun or not names:
        return None
    named, others = f"args.get({names[0]!r})", given.keys() - names
    if not others and words(write.action.tool)[0] in ("delete", "remove"):
        return ChangeSpec(delete=table.rows, where=f"item[{table.key!r}] == {named}")
    if not others or not others <= table.sample.keys():
        return None
    fields = ", ".join(repr(name) for name in table.sample if name != table.key)
    return ChangeSpec(
        when=f"{named} in pluck({table.rows}, {table.key!r})",
        merge=f"find({table.rows}, {table.key!r}, {named})",
        value=f"${{pick(given(args), {fields})}}",
    )


def _creating(table: _Table) -> RuleSpec:
    call, key = table.call, table.key
    record = _with_arguments(table.sample, call)
    if numbered := re.fullmatch(r"(\D*)([1-9]\d*)", str(table.sample[key])):
        number = f"${{{numbered[2]} + nth + 1}}"  # above the ids that the log shows
        new = number if type(table.sample[key]) is int else f"{escape(numbered[1])}${{str({number[2:-1]})}}"
    else:
        new = "${uuid(noise)}"
    record[key] = record[key] if record[key] != escape(table.sample[key]) else new
    reply: Json = "${record}"
    if not call.outage and (data := data_of(call.reply)):
        made, reply = new_id(call.action, data), freeze(_with_arguments(data, call))
        if isinstance(data, str):
            text = re.sub(rf"\b{re.escape(made)}\b", lambda _: f"${{record[{key!r}]}}", reply) if made else reply
            return RuleSpec(
                tool=call.tool, let={"record": record}, change=[_append(table.rows, "${record}")], text=text
            )
        for path in (
            path for path, value in leaves(data) if str(value) == made and plain_name(path).endswith(plain_name((key,)))
        ):
            reply = set_in(reply, path, f"${{record[{key!r}]}}")
    return RuleSpec(tool=call.tool, let={"record": record}, change=[_append(table.rows, "${record}")], json=reply)


def _reading(calls: Sequence[LoggedCall], tables: Sequence[_Table]) -> RuleSpec | None:
    """For a tool that lists a table's records, or gets one by its id."""
    for table, call in ((table, call) for table in tables for call in reversed(calls)):
        data = data_of(call.reply)
        for path, record in records_in(data):
            if table.holds(record, call.tool) and path and isinstance(path[-1], int):
                return _listing(table, call, path[:-1], list(record))
            names = [name for name, value in call.action.arguments.items() if value == record.get(table.key)]
            if table.holds(record, call.tool) and names:
                return RuleSpec(
                    tool=call.tool,
                    when=f"args.get({names[0]!r}) in pluck({table.rows}, {table.key!r})",
                    json=set_in(
                        freeze(escape(data)), path, f"${{find({table.rows}, {table.key!r}, args[{names[0]!r}])}}"
                    ),
                    observe=_taking_in(table, f"[{_member('reply', path)}]"),
                )
        empty = [path for path, value in leaves(data) if value == []] if data != [] else [()]
        if len(empty) == 1 and _noun(call.tool) == _noun(table.call.tool):
            return _listing(table, call, empty[0], list(table.sample))
    return None


def _listing(table: _Table, call: LoggedCall, path: KeyPath, shown: Sequence[str]) -> RuleSpec:
    """An argument filters on the field of its name, and another that the log's texts contain is a search."""
    data, fields = data_of(call.reply), {plain_name((name,)): name for name in [*table.sample, *shown]}
    texts = [name for name, value in table.sample.items() if isinstance(value, str)]
    rows = table.rows
    for name, value in call.action.arguments.items():
        if plain_name((name,)) not in fields and isinstance(value, str):
            if any(value.lower() in table.sample[text].lower() for text in texts):
                rows += f".where({texts!r}, 'contains', args.get({name!r}))"
    for name in dict.fromkeys([*call.action.arguments, *table.call.action.arguments, *table.sample]):
        if field := fields.get(plain_name((name,))):
            rows += f".where({field!r}, '==', args.get({name!r}), unless='all')"
    reply = set_in(freeze(_with_arguments(data, call)), path, "${found}")
    for place, value in leaves(data):
        if place[:-1] == path[:-1] and path and type(value) is int and value == len(get_in(data, path)):
            reply = set_in(reply, place, "${len(found)}")
    found = f"${{[pick(row, {', '.join(map(repr, shown))}) for row in {rows}]}}"
    return RuleSpec(tool=call.tool, let={"found": found}, json=reply, observe=_taking_in(table, _member("reply", path)))


def _taking_in(table: _Table, records: str) -> ObserveSpec:
    each, known = f"x in {records}", f"x[{table.key!r}] in pluck({table.rows}, {table.key!r})"
    merge = ChangeSpec(
        each=each, when=known, merge=f"find({table.rows}, {table.key!r}, x[{table.key!r}])", value="${x}"
    )
    return ObserveSpec(change=[merge, replace(_append(table.rows, "${x}"), each=each, when=f"not ({known})")])


def _literal(own: Sequence[LoggedCall], calls: Sequence[LoggedCall], tables: Sequence[_Table]) -> Iterator[RuleSpec]:
    """The logged replies. A read that a write may change gets none, and a write to no table is only noted."""
    written = {_noun(call.tool) for call in calls if call.writes}
    answered = {call.action.key: call for call in reversed(own) if call.applied and not call.outage}
    if not own[0].writes and _noun(own[0].tool) not in written:
        yield from map(_repeating, answered.values())
    if own[0].writes:
        edits = [change for table in tables if (change := _editing(table, own[0]))]
        noted = _append("state.writes", {"tool": escape(own[0].tool), "args": "${args}"})
        rule = RuleSpec(tool=own[0].tool, change=edits or [noted])
        worked = next(iter(answered.values()), None)
        reply = _with_arguments(data_of(worked.reply), worked) if worked else "OK"
        yield replace(rule, text=reply) if isinstance(reply, str) else replace(rule, json=reply)


def _repeating(call: LoggedCall) -> RuleSpec:
    same = f"given(args) == given({call.action.arguments!r})"
    return RuleSpec(tool=call.tool, when=same, text=escape(call.reply.text), is_error=call.reply.is_error)


def _with_arguments(data: Json, call: LoggedCall, field: str = "") -> Json:
    """The template of `data`, with the call's arguments where it repeats them."""
    if isinstance(data, dict):
        return {escape(name): _with_arguments(value, call, name) for name, value in data.items()}
    if isinstance(data, list):
        return [_with_arguments(item, call, field) for item in data]
    for path, value in leaves(call.action.arguments):
        if value == data and (plain_name(path) == plain_name((field,)) or len(str(value)) > 3):
            return f"${{{_member('args', path)}}}"
    return escape(data)


def _member(source: str, path: KeyPath) -> str:
    """The expression for a place, which is null if the last field is missing."""
    if not path or isinstance(path[-1], int):
        return source + "".join(f"[{key!r}]" for key in path)
    return f"{_member(source, path[:-1])}.get({path[-1]!r})"


def _append(place: str, value: Json) -> ChangeSpec:
    return ChangeSpec(append=place, value=value)


def _noun(tool: str) -> str:
    return singular(noun_of(tool))
