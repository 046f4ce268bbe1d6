"""Learning over a world that was drafted from schemas.

The drafts take no part in the search. Afterwards they are written again, behind the learned rules and on their tables.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, JsonObject, as_object
from simlayer.core.phrasing import first_few
from simlayer.formats.openapi.operations import Api
from simlayer.learn.pipeline import Learned
from simlayer.learn.program import state_keys
from simlayer.learn.schemas.records import Records
from simlayer.learn.schemas.resources import Resource
from simlayer.learn.schemas.starters import API_FILE, Outline, ledger_entries
from simlayer.learn.schemas.tables import LearnedTable
from simlayer.learn.update.edits import Kept
from simlayer.rules.expression import Expression
from simlayer.rules.spec import RuleSpec
from simlayer.runtime.replay import replay_all
from simlayer.runtime.world import World
from simlayer.storage.files import PathLike, read_json
from simlayer.world.folder import inside
from simlayer.world.spec import WorldSpec

log = logging.getLogger(__name__)

_ENOUGH = 40  # sightings, from which to tell how a table is laid out


class _Sighting(NamedTuple):
    """A stored record that a learned rule showed, and the ids that the call gave."""

    table: str
    key: str
    row: JsonObject
    scope: list[str]
    own: str | None


class Drafts:
    """Building one takes the drafted rules and defaults out of `kept`."""

    def __init__(self, kept: Kept, spec_file: PathLike) -> None:
        self._kept, spec = kept, kept.spec or WorldSpec(format=2, domain="")
        self._tools = {rule.tool for rule in spec.rules if rule.is_from_schema()}
        if self._tools:
            self._api = _read_api(inside(Path(spec_file).parent, API_FILE)) if spec.domain == "http" else None
            others = [rule for rule in spec.rules if not rule.is_from_schema()]
            used = state_keys(others)
            defaults = {k: v for k, v in spec.defaults.items() if k in used or ("defaults", k) in kept.theirs}
            kept.spec = replace(spec, rules=others, defaults=defaults)

    def add_to(self, learned: Learned) -> None:
        if not self._tools:
            return
        spec = learned.contents.spec
        outline = Outline.of_api(self._api) if self._api else Outline.of_tools(spec.tools)
        _share_tables(outline, learned.world)
        drafts = outline.draft(taken=state_keys(rule for rule in spec.rules if not rule.written()))
        names = learned.world.toolbox.entries.keys() & self._tools
        spec.rules += [rule for rule in drafts.rules if rule.tool in names]
        kinds = {name.rpartition("/")[2] for name in spec.errors}
        added = replace(
            drafts,
            defaults={key: value for key, value in drafts.defaults.items() if key not in spec.defaults},
            errors={
                name: mode
                for name, mode in drafts.errors.items()
                if name.rpartition("/")[2] not in kinds and not self._kept.was_deleted("errors", name)
            },
        )
        spec.defaults, spec.errors = spec.defaults | added.defaults, spec.errors | added.errors
        learned.ledger.entries |= ledger_entries(added)
        learned.world = World(replace(learned.contents, spec=replace(spec, tasks=[])))


def _read_api(path: Path) -> Api:
    try:
        return msgspec.convert(read_json(path), Api)
    except (InputError, msgspec.ValidationError) as error:
        raise InputError(f"cannot refine the rules from the spec without {path}, as `new` wrote it: {error}") from None


def _share_tables(outline: Outline, world: World) -> None:
    """Gives each resource the table that learned rules keep its records in. If that is unclear, it keeps no state."""
    sightings = _sightings(outline.resources, world)
    for resource in list(outline.resources):
        rules = [rule.spec for access in resource.accesses for rule in world.rules.get(access.tool, ())]
        resource.learned = _table(resource, sightings[resource]) if sightings[resource] else None
        if resource.learned is None and _keeps_state(rules, resource):
            outline.resources.remove(resource)
        elif resource.learned and (edited := [rule.tool for rule in rules if rule.learned and rule.written()]):
            where = resource.learned.source
            log.warning(
                "learned rules keep %s in %s; check your rules of %s", resource.table, where, first_few(edited, 3)
            )


def _keeps_state(rules: list[RuleSpec], resource: Resource) -> bool:
    own = {access.tool for access in resource.accesses if access.role != "act"}
    return bool(state_keys(rule for rule in rules if rule.tool in own and not rule.written() and not rule.is_error))


def _sightings(resources: list[Resource], world: World) -> dict[Resource, list[_Sighting]]:
    accesses = {a.tool: (resource, a) for resource in resources for a in resource.accesses if a.role != "act"}
    found: dict[Resource, list[_Sighting]] = defaultdict(list)
    for _, steps in replay_all(world, world.recordings.episodes, predict=False):
        for replayed in steps:
            if (call := replayed.real_call()) is None or call.tool.id not in accesses or call.argument_problem:
                continue
            resource, access = accesses[call.tool.id]
            fired = call.fired
            if len(found[resource]) >= _ENOUGH or not fired or not fired.reply or fired.reply.failed:
                continue
            scope = [str(Expression(each, ["args"])(call.scope)) for each in access.scope]
            own = str(Expression(access.key, ["args"])(call.scope)) if access.key and not access.by else None
            state = call.state if access.role in ("delete", "clear") else fired.state
            tables = {name: as_object(state.get(name)) for name in sorted(state_keys([fired.rule.spec]))}
            if stored := next(_stored(fired.rule.read(fired.reply.text), tables), None):
                found[resource].append(_Sighting(*stored, scope, own))
    return found


def _stored(reply: Json, tables: dict[str, JsonObject]) -> Iterator[tuple[str, str, JsonObject]]:
    """The table, key and row of each record that the reply shows, outermost first."""
    parts = [reply]
    for part in parts:  # it grows meanwhile
        if isinstance(part, dict):
            for name, table in tables.items():
                for key, row in table.items():
                    shared = part.keys() & as_object(row).keys()
                    if 2 * len(shared) > len(part) and all(part[field] == row[field] for field in shared):
                        yield name, key, row
        parts += part.values() if isinstance(part, dict) else part[:1] if isinstance(part, list) else ()


def _table(resource: Resource, sightings: list[_Sighting]) -> LearnedTable | None:
    name = max((each.table for each in sightings), key=[each.table for each in sightings].count)
    sightings = [each for each in sightings if each.table == name]

    def holding(values: list[str | None]) -> list[str]:
        """The fields that always hold these values, the hidden ones first."""
        pairs = [(each.row, value) for each, value in zip(sightings, values, strict=True) if value is not None]
        names = [k for k in pairs[0][0] if all(str(row.get(k)) == value for row, value in pairs)] if pairs else []
        return sorted(names, key=lambda field: not field.startswith("_"))

    parts = [each.key.split("/") for each in sightings]
    keys = [holding(list(values)) for values in zip(*parts, strict=False)]
    if resource.is_single or len(set(map(len, parts))) > 1 or not all(keys):
        return None
    likely, named = Records(resource).id_field, holding([each.own for each in sightings])
    candidates = named or ([likely] if likely and likely in sightings[0].row else keys[-1])
    id_field = likely if likely and likely in candidates else candidates[-1]
    scope_fields: dict[int, str] = {}
    for at in range(max(len(each.scope) for each in sightings)):
        fields = holding([each.scope[at] if each.scope[at:] else None for each in sightings])
        if field := next((field for field in fields if field not in (id_field, *scope_fields.values())), None):
            scope_fields[at] = field
    preferred = [[k for k in fields if k in scope_fields.values()] or fields for fields in keys[:-1]]
    key_fields = [*(fields[0] for fields in preferred), id_field if id_field in keys[-1] else keys[-1][0]]
    if not set(key_fields) <= {id_field, *scope_fields.values(), *Records(resource).fields}:
        return None  # a draft would store a record where the learned rules do not look for it
    return LearnedTable(
        name,
        resource.depth,
        id_field=id_field,
        key_fields=key_fields,
        scope_fields=scope_fields,
        private_fields=sorted(
            {k for each in sightings for k in each.row if k[:1] == "_"} - Records(resource).fields.keys()
        ),
    )
