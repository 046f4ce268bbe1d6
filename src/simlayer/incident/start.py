"""What a log shows of the environment as it was before the run: its replies, less what the run itself had done."""

from collections import Counter
from collections.abc import Iterator, Sequence

from simlayer.core import jsontext
from simlayer.core.errors import Unanswerable
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Observation
from simlayer.core.state import ABSENT, KeyPath, freeze, get_in, set_in
from simlayer.faults.replies import dump_like
from simlayer.incident.records import Sighting, data_of, id_field, new_id, plain_name, records_in, sightings
from simlayer.incident.runs import LoggedCall, Run
from simlayer.runtime.world import World
from simlayer.tasks.tool_verbs import adds
from simlayer.world.task_spec import CallSpec, ObservedCall


def made_ids(run: Run) -> dict[int, str]:
    """The id of the record that each step made. That of a write whose reply was lost comes from a later reply."""
    creating = [call for call in run.calls if call.creates and call.applied]
    made = {c.number: name for c in creating if not c.outage and (name := new_id(c.action, data_of(c.reply)))}
    for write in (call for call in creating if call.number not in made):
        old = {each.identity for each in _sightings(write, run.before(write))}
        new = [each.identity for each in _sightings(write, run.after(write)) if each.identity not in old]
        if name := next((name for name in new if name not in made.values()), None):
            made[write.number] = name
    return made


def observed_calls(run: Run, world: World, *, with_changed: bool) -> list[ObservedCall]:
    """The replies that show the start. The earliest comes last, so that it has the last word on a record.

    A record that the run changed before any reply showed it is known only as it was afterwards. It is left to the
    world, unless `with_changed` is set.
    """
    made, observed = made_ids(run), dict[str, ObservedCall]()
    for call in (call for call in run.calls if not call.outage):
        writes = [earlier for earlier in run.before(call) if earlier.writes and earlier.applied]
        own = [made[write.number] for write in writes if write.number in made]
        given = {value for write in writes for value in write.values}
        if any(name in call.values and name not in given for name in own):
            continue  # it is about a record that did not exist
        if call.writes:
            text = call.reply.text if with_changed and call.applied and not (call.creates or world.built_in) else None
        elif writes and (call.reply.failed or world.built_in):
            text = None
        else:
            text = _rolled_back(call, writes, run, own, with_changed)
        if text is not None:
            entry = ObservedCall(
                tool=call.tool, arguments=call.action.arguments, reply=text, is_error=call.reply.is_error
            )
            observed.setdefault(call.action.key, entry)
    return list(observed.values())[::-1]


def setup_calls(observed: Sequence[ObservedCall], world: World) -> list[CallSpec]:
    """Calls that make the observed records from the world's own state, which a real system can be given too.

    Empty unless the world then gives every observed reply, as it can where callers choose the ids.
    """
    sim, calls = world.start(faults=[]), list[CallSpec]()
    examples = [steps[0] for name, steps in world.recordings.by_tool.items() if adds(steps[0].tool)]

    def is_given(call: ObservedCall) -> bool:
        reply = sim.predict(call.tool, call.arguments)
        return reply.source != "guess" and jsontext.same_reply(reply.text, call.reply)

    if any(call.tool in world.dependencies.writers for call in observed):
        return []
    try:
        for call in (call for call in reversed(observed) if not is_given(call)):
            for _, record in records_in(data_of(Observation(call.reply))):
                for step in examples:
                    arguments = _filled(step.arguments, record)
                    if arguments is not ABSENT and (new := CallSpec(step.action.tool_id, arguments)) not in calls:
                        sim.step(new.tool, new.arguments)
                        calls.append(new)
                        break
        steps_worked = not sim.sim_state.unexplained and not any(step.reply.failed for step in sim.episode.steps)
        return calls if steps_worked and all(map(is_given, observed)) else []
    except Unanswerable:
        return []


def _filled(example: Json, record: JsonObject) -> Json:
    """Arguments of the example's shape, with the record's values. `ABSENT` if it lacks one."""
    fields = {plain_name((name,)): value for name, value in record.items()}
    if isinstance(example, list) and example:
        return ABSENT if (item := _filled(example[0], record)) is ABSENT else [item]
    if not isinstance(example, dict) or not example:
        return ABSENT
    filled = {name: fields.get(plain_name((name,)), _filled(value, record)) for name, value in example.items()}
    return ABSENT if any(value is ABSENT for value in filled.values()) else filled


def _sightings(write: LoggedCall, calls: Sequence[LoggedCall]) -> Iterator[Sighting]:
    for call in (call for call in calls if not call.writes and call.applied and not call.outage):
        yield from sightings(write.action, call.action, call.reply)


def _rolled_back(
    read: LoggedCall, writes: Sequence[LoggedCall], run: Run, own: Sequence[str], with_changed: bool
) -> str | None:
    """The reply without the records that these writes made or changed. `None` if it is about nothing else."""
    data, places = data_of(read.reply), list[KeyPath | str]()
    for write in (write for write in writes if write.creates):
        old = Counter(each.identity for each in _sightings(write, run.before(write)))
        found = [each for each in sightings(write.action, read.action, read.reply) if not old[each.identity]]
        places += [each.place for each in [each for each in found if each.identity in own] or found]
    changed = set() if with_changed else {value for write in writes if not write.creates for value in write.values}
    if isinstance(data, str):
        for place in map(str, places):
            data = data.replace(f"\n{place}", "", 1) if f"\n{place}" in data else data.replace(place, "", 1)
        return data.lstrip("\n") if (data.strip() or not places) and changed.isdisjoint(read.values) else None
    places += [path for path, record in records_in(data) if str(record.get(id_field(record) or "")) in changed]
    paths = sorted({place for place in places if isinstance(place, tuple)}, key=_order, reverse=True)
    if not paths:
        return read.reply.text if changed.isdisjoint(read.values) else None
    data = freeze(data)
    for path in paths:
        if not path or not isinstance(path[-1], int):
            return None
        data = _without(data, path)
    return dump_like(jsontext.copy(data), read.reply.text)


def _order(path: KeyPath) -> list[tuple[bool, str | int]]:
    return [(isinstance(key, str), key) for key in path]


def _without(data: Json, path: KeyPath) -> Json:
    """Without an item of a list. A number beside the list that gives its length goes down with it."""
    items, parent = get_in(data, path[:-1]), get_in(data, path[:-2]) if len(path) > 1 else None
    for name, value in parent.items() if isinstance(parent, dict) else ():
        if type(value) is int and value == len(items) and plain_name((name,)).startswith(("count", "total", "num")):
            data = set_in(data, (*path[:-2], name), value - 1)
    return set_in(data, path[:-1], [item for index, item in enumerate(items) if index != path[-1]])
