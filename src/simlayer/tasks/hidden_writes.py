"""The writes that a check on the final state cannot see.

A world's state holds only what some recorded reply showed. So a refund's amount may be nowhere in it, and a rule that
gives every new invoice the same id lets each one replace the last. In the real environment those writes all stand.
"""

import re
from collections.abc import Collection, Iterator, Sequence

from msgspec import UNSET, Struct

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Action, Observation
from simlayer.core.state import get_in, leaves, map_scalars
from simlayer.tasks.calls import tool_of, value_of
from simlayer.tasks.changes import ANY, between, counters, outcome
from simlayer.tasks.context import CheckContext
from simlayer.tasks.tool_verbs import are_opposite, is_idempotent
from simlayer.world import transitions
from simlayer.world.definition import WorldDefinition
from simlayer.world.dependence import is_key_name, removes, words
from simlayer.world.sim_state import SimState
from simlayer.world.task_spec import CallSpec, Change, CheckSpec
from simlayer.world.toolbox import ToolEntry

_WORD = re.compile(r"[^\W_]+")
_ID_IN_TEXT = re.compile(r"[\w-]*\d[\w-]*")
_REQUEST_KEY = re.compile(r"(?i)idempot|dedup|nonce|(?:request|client).?(?:id|key|token)")
_WITHDRAWN = re.compile(r"(?:archiv|cancell?|clos|delet|duplicat|merg|refund|revok|trash|void)(?:e|ed)?")


class _Write(Struct):
    number: int  # of its step
    call: JsonObject
    tool: ToolEntry
    before: JsonObject
    after: JsonObject
    changes: list[Change]


def find_hidden_writes(world: WorldDefinition, ending: CheckContext) -> tuple[set[int], set[int]]:
    """Find the writes that took effect and that the final state does not show in full.

    Such a write has an unknown effect, or an argument that went nowhere in the state, or it was overwritten by a call
    that is no correction.

    Returns:
        The numbers of their steps, and those of the writes that are known to have left nothing behind: one that made a
        record which the agent later deleted, or the retry of a call that only sets something.
    """
    hidden: set[int] = set()
    harmless: set[int] = set()
    standing: list[_Write] = []
    makers: set[str] = set()  # whatever their names say, as `save_note` may be one
    for write in _writes(world, ending):
        if _makes_record(write):
            makers.add(write.tool.id)
        idempotent = is_idempotent(write.tool) and write.tool.id not in makers
        latest = next((old for old in reversed(standing) if old.tool is write.tool), None)
        if idempotent and latest and latest.call["args"] == write.call["args"] and not write.changes:
            harmless.add(write.number)
        elif not write.call["explained"] or not _is_shown(write, idempotent):
            hidden.add(write.number)
        if removes(write.tool.name) and write.changes:
            if made := next((old for old in reversed(standing) if _deletes(write, old, ending.scope["before"])), None):
                harmless.add(made.number)
                standing.remove(made)
        else:
            erases = _drops_field if idempotent else _overwrites
            hidden.update(old.number for old in standing if old.tool is write.tool and erases(write, old))
        standing.append(write)
    return hidden - harmless, harmless


def find_traceless_writes(world: WorldDefinition, ending: CheckContext) -> set[int]:
    """The steps of the writes that are known to have left nothing behind.

    Those are a repeat that changed nothing, as one with an idempotency key does, and a write that made a record which
    the agent later deleted, with that deletion.
    """
    traceless: set[int] = set()
    standing: list[_Write] = []
    for write in (write for write in _writes(world, ending) if write.call["explained"]):
        if not write.changes:
            if any(old.tool is write.tool and old.call["args"] == write.call["args"] for old in standing):
                traceless.add(write.number)
            continue
        undone = (old for old in reversed(standing) if _deletes(write, old, ending.scope["before"]))
        if removes(write.tool.name) and (made := next(undone, None)):
            traceless |= {made.number, write.number}
            standing.remove(made)
        else:
            standing.append(write)
    return traceless


def find_doubtful_writes(world: WorldDefinition, ending: CheckContext) -> Iterator[tuple[set[int], str]]:
    """The steps of writes that may have left nothing behind although the world shows otherwise, and why."""
    writes, calls = list(_writes(world, ending)), ending.scope["calls"]
    for write in writes:
        reply = write.call["reply"]
        ids = {str(value) for path, value in leaves(reply) if path and is_key_name(str(path[-1]))}
        ids = ids if isinstance(reply, dict | list) else set(_ID_IN_TEXT.findall(write.call["text"]))
        for number, later in enumerate(calls[write.number :], write.number + 1):
            is_write = later["writes"] and (later["applied"] or later["guessed"])
            if is_write and not ids.isdisjoint(_values(later["args"])) and _may_withdraw(later, write.tool.name):
                yield {write.number, number}, f"step {number} may have withdrawn what step {write.number} made"
        unknown = write.call["args"].keys() - (write.tool.inputs.data.get("properties") or write.call["args"]).keys()
        same = (old for old in writes if old.tool is write.tool and old.call["args"] == write.call["args"])
        if (keys := sorted(filter(_REQUEST_KEY.search, unknown))) and next(same) is not write:
            yield (
                {write.number},
                f"step {write.number} may have added nothing: the world does not know `{keys[0]}`",
            )


def _may_withdraw(call: JsonObject, maker: str) -> bool:
    """As `cancel_order` and `update_order(status="void")` may what `create_order` made."""
    said = {*words(call["tool"]), *(value.lower() for value in _values(call["args"]))}
    return are_opposite(call["tool"], maker) or any(map(_WITHDRAWN.fullmatch, said))


def checks_on_writes(world: WorldDefinition, ending: CheckContext, generated: Collection[str] = ()) -> list[CheckSpec]:
    """The checks that could go beside `changes` in a task, the one that leaves an agent most freedom first.

    Args:
        world: The task's world.
        ending: The end of a run that solved the task.
        generated: Ids that the environment made up in that run, which another run may get differently.
    """

    def any_if_generated(field: str, value: Json) -> Json:
        return ANY if str(value) in generated and (isinstance(value, str) or is_key_name(field)) else value

    calls, (hidden, harmless) = ending.scope["calls"], find_hidden_writes(world, ending)
    made = [(number, call) for number, call in enumerate(calls, 1) if call["writes"] and call["applied"]]
    writes = [
        CallSpec(tool_of(call), map_scalars(call["args"], any_if_generated))
        for number, call in made
        if number not in harmless
    ]
    tools = {tool_of(call) for number, call in made if number in hidden}
    fewest = [write for write in writes if write.tool in tools]
    return [CheckSpec(hidden_writes=listed) for listed in ([fewest, writes] if fewest != writes else [writes])]


def without_blanks(arguments: Json) -> Json:
    """The arguments less those that say nothing, such as `""`, `[]` and `False`, which an agent may leave out."""
    if isinstance(arguments, dict):
        kept = {name: without_blanks(value) for name, value in arguments.items()}
        return {name: value for name, value in kept.items() if value or type(value) in (int, float)}
    return list(map(without_blanks, arguments)) if isinstance(arguments, list) else arguments


def play_again(
    world: WorldDefinition, ending: CheckContext, count: int
) -> Iterator[tuple[Action, Observation, SimState, SimState]]:
    """For each of the first `count` calls, what really happened, and the states before and after it."""
    assert ending.played, "only a simulation can be played again"
    calls, (config, end) = ending.scope["calls"], ending.played
    sim_state, history = world.opening(config), list(end.history)[::-1][:count]
    first = end.steps - len(end.history)
    for number, (call, (action, reply)) in enumerate(zip(calls, history, strict=False), 1):
        earlier, tool = sim_state, world.toolbox.find(action.tool, action.server)
        if reply.fault and end.faults:
            action, reply = end.faults.truths.get(first + number - 1) or (action, reply)
        if tool and reply.fault and call["applied"]:
            sim_state = transitions.unseen(world, config, sim_state, tool, action)
        elif call["applied"] and (call["writes"] or reply.source == "recording"):
            sim_state = transitions.observe(world, config, sim_state, action, reply)
        else:  # it changed nothing, but generated ids depend on the number of steps
            sim_state = transitions.refuse(sim_state, action, reply)[1]
        yield action, reply, earlier, sim_state


def _writes(world: WorldDefinition, ending: CheckContext) -> Iterator[_Write]:
    """Each write that may have taken effect, with what it changed."""
    calls, ignored = ending.scope["calls"], counters(world)
    last = max((number for number, call in enumerate(calls, 1) if call["writes"]), default=0)
    for number, (action, reply, *states) in enumerate(play_again(world, ending, last), 1):
        call, tool = calls[number - 1], world.toolbox.find(action.tool, action.server)
        if tool and call["writes"] and (call["applied"] or not call["explained"]):
            before, after = (outcome(world, world.with_defaults(each.state), ignored) for each in states)
            happened = call | {"args": action.arguments, "text": reply.text, "reply": value_of(reply)}
            yield _Write(number, happened, tool, before, after, list(between(before, after)))


def _makes_record(write: _Write) -> bool:
    """Whether it stores a new record under an id that the environment chose."""
    chosen = _values(write.call["reply"]) - _values(write.call["args"])
    return any(isinstance(c.to, dict) and c.at[-1] in chosen and _replaced(write, c) is None for c in write.changes)


def _is_shown(write: _Write, idempotent: bool) -> bool:
    """Whether each argument is in what the write changed.

    A setter may also name what it leaves as it is, and a batch may hold an item that exists already.
    """
    defaults = write.tool.default_arguments
    given = {name: value for name, value in write.call["args"].items() if defaults.get(name, UNSET) != value}
    if "login" in write.tool.name.lower().replace("_", ""):
        given.pop("password", None)  # it is checked, and never stored
    values = [(path, value) for path, value in leaves(without_blanks(given)) if value is not None]
    is_batch = any(isinstance(key, int) for path, _ in values for key in path)
    if not write.changes:
        if write.call["explained"] and "already" in write.call["text"].lower():
            return True
        # What was deleted may be a record that the state lacks.
        if removes(write.tool.name) or not (idempotent or is_batch):
            return False
    changed = _words([[c.at, *_contents(c), _replaced(write, c)] for c in write.changes])
    # A switch is shown by a field of its name.
    left = [(path, _words(path[-1] if value is True else value)) for path, value in values]
    left = [(path, wanted) for path, wanted in left if not wanted <= changed]
    if not left:
        return True
    if not idempotent and not all(any(isinstance(key, int) for key in path) for path, _ in left):
        return False
    around = _words([get_in(write.after, change.at[:-1], None) for change in write.changes] or write.after)
    named = [(path[:2], _words(value)) for path, value in values if len(path) == 3 and is_key_name(str(path[2]))]
    existing = {item for item, name in named if name <= around and not name <= changed}
    return all(wanted <= around or path[:2] in existing for path, wanted in left)


def _overwrites(write: _Write, old: _Write) -> bool:
    """Whether `write` replaces a value that `old`, a call of the same tool, took from its arguments."""
    places = [change.at for change in old.changes if change.to is not UNSET]
    lost = [_replaced(write, c) for c in write.changes if any(c.at[: len(place)] == place for place in places)]
    return not _values(lost).isdisjoint(_values(old.call["args"]))


def _drops_field(write: _Write, old: _Write) -> bool:
    """Whether a setter loses a field that `old` set and it does not name, as a rule that replaces the record does."""
    given, earlier = write.call["args"], old.call["args"]
    if any(given[name] != earlier[name] for name in given.keys() & earlier.keys() if is_key_name(name)):
        return False
    lost = _values([_replaced(write, change) if change.loses is UNSET else change.loses for change in write.changes])
    lost -= _values([change.gains for change in write.changes if change.gains is not UNSET])
    return not lost.isdisjoint(_values([value for name, value in earlier.items() if name not in given]))


def _deletes(remover: _Write, old: _Write, start: JsonObject) -> bool:
    """Whether `remover` names nothing but the record that `old` made, which the initial state did not have."""
    names = _values(without_blanks(remover.call["args"]))
    made = [c for c in old.changes if c.gains is not UNSET or get_in(start, c.at, UNSET) is UNSET]
    if not names or not names <= _values([[change.at, *_contents(change)] for change in made]):
        return False
    return all(
        get_in(remover.after, change.at, UNSET) is UNSET
        if change.gains is UNSET
        else change.gains not in (get_in(remover.after, change.at, None) or ())
        for change in made
    )


def _contents(change: Change) -> Sequence[Json]:
    return [value for value in (change.to, change.gains, change.loses) if value is not UNSET]


def _replaced(write: _Write, change: Change) -> Json:
    """What a change took the place of; `None` if it only adds to a list or takes from it."""
    return get_in(write.before, change.at, None) if change.gains is UNSET and change.loses is UNSET else None


def _values(data: Json) -> set[str]:
    return {str(value) for _, value in leaves(data) if value is not None}


def _words(data: Json) -> set[str]:
    """Of the keys and values alike, since a rule may store a path in parts, or a number inside a text."""
    text = jsontext.dumps(data).decode().replace("\\n", " ").replace("\\t", " ")
    return set(_WORD.findall(re.sub(r"(?<=\d)\.0\b", "", text).casefold()))
