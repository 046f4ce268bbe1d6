"""The checks of which calls an agent made. A call whose reply was guessed may or may not have taken effect."""

from collections.abc import Callable, Collection, Sequence

from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Action
from simlayer.faults.fault import Fault
from simlayer.tasks.calls import tool_of
from simlayer.tasks.changes import fits, short
from simlayer.tasks.context import CheckContext, Finding
from simlayer.tasks.guessed import first_guess
from simlayer.world.definition import WorldDefinition
from simlayer.world.dependence import overlap, removes, words

Numbered = list[tuple[int, JsonObject]]


def not_called(tools: Collection[str], selector: Fault, ending: CheckContext) -> Finding:
    found = _selected(tools, selector, ending)
    return not found, f"step {found[0][0]} calls it" if found else ""


def called(tools: Collection[str], selector: Fault, times: int | None, ending: CheckContext) -> Finding:
    found = _selected(tools, selector, ending)
    fewest, most = len(_done(found)), len(_perhaps_done(found))
    if fewest > 0 if times is None else fewest == most == times:
        return True, ""
    if most > 0 if times is None else fewest <= times <= most:
        return None, first_guess(found)
    return False, f"{fewest} such {'call' if fewest == 1 else 'calls'} took effect"


def just_these_writes(expected: Sequence[Action], world: WorldDefinition, ending: CheckContext) -> Finding:
    """A further write fails even if its success was guessed: nothing says that it was refused."""

    def is_call(wanted: Action, call: JsonObject) -> bool:
        filled = world.toolbox.require(wanted.tool_id).with_defaults
        return wanted.tool_id == tool_of(call) and fits(filled(wanted.arguments), filled(call["args"]))

    tools = {action.tool_id for action in expected}
    left = _perhaps_done([(n, call) for n, call in _numbered(ending) if call["writes"] or tool_of(call) in tools])
    left.sort(key=lambda pair: pair[1]["guessed"])
    made: Numbered = []
    missing: list[Action] = []
    # One that fits fewer calls chooses first, so that one with `<any>` does not take the only call that fits it.
    for wanted in sorted(expected, key=lambda wanted: sum(is_call(wanted, call) for _, call in left)):
        if (index := next((i for i, (_, call) in enumerate(left) if is_call(wanted, call)), None)) is None:
            missing.append(wanted)
        else:
            made.append(left.pop(index))
    for number, call in left:
        if call["writes"]:
            return False, f"not asked for: {call['tool']} {short(call['args'])} in step {number}"
    if missing and not ending.unfinished:
        return False, f"missing {missing[0].tool_id} {short(missing[0].arguments)}"
    return (True, "") if len(_done(made)) == len(made) else (None, first_guess(made))


def no_duplicate_write(tools: Collection[str] | None, ending: CheckContext) -> Finding:
    """Of `tools`, or of all that write."""
    calls = _numbered(ending)
    done, perhaps = _done(calls), _perhaps_done(calls)
    found = [_duplicate(tools, chosen, undoes) for undoes in (_undoes, _may_undo) for chosen in (done, perhaps)]
    if all(found) or not any(found):
        return not found[0], found[0]
    doubt = "a write in between may have undone it" if found[0] and found[1] else first_guess(calls)
    return None, f"{next(filter(None, found))}, but {doubt}"


def _duplicate(tools: Collection[str] | None, calls: Numbered, undoes: Callable[[JsonObject, JsonObject], bool]) -> str:
    standing: dict[str, tuple[int, JsonObject]] = {}  # the writes that no later one has undone
    for number, call in calls:
        watched = call["writes"] if tools is None else tool_of(call) in tools
        if not (watched or call["writes"]):
            continue
        key = Action(call["tool"], call["args"], call["server"]).key
        if key in standing and watched:
            return f"step {number} repeats the {call['tool']} of step {standing[key][0]}"
        standing = {k: kept for k, kept in standing.items() if not undoes(call, kept[1])}
        standing[key] = number, call
    return ""


def _may_undo(later: JsonObject, earlier: JsonObject) -> bool:
    return not later["args"] or not earlier["args"] or overlap(later["args"], earlier["args"])


def _undoes(later: JsonObject, earlier: JsonObject) -> bool:
    """As `set(a, 2)` does `set(a, 1)`, `delete(a)` `add(a)`, and `reopen_ticket(7)` `close_ticket(7)`."""
    one, other = later["tool"], earlier["tool"]
    same_thing = words(one)[1:] == words(other)[1:] and later["args"].keys() == earlier["args"].keys()
    return _may_undo(later, earlier) and (one == other or same_thing or removes(one) or removes(other))


def _numbered(ending: CheckContext) -> Numbered:
    return list(enumerate(ending.scope["calls"], 1))


def _selected(tools: Collection[str], selector: Fault, ending: CheckContext) -> Numbered:
    calls = _numbered(ending)
    return [(n, call) for n, call in calls if tool_of(call) in tools and selector.selects_arguments(call["args"])]


def _done(calls: Numbered) -> Numbered:
    return [(number, call) for number, call in calls if call["applied"] and not call["guessed"]]


def _perhaps_done(calls: Numbered) -> Numbered:
    return [(number, call) for number, call in calls if call["applied"] or call["guessed"]]
