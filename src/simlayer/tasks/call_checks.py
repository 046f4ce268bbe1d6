"""The checks of which calls an agent made. A call whose reply was guessed may or may not have taken effect."""

from collections.abc import Callable, Collection, Sequence
from itertools import accumulate

from msgspec.structs import replace

from simlayer.core.jsontext import JsonObject
from simlayer.core.phrasing import counted
from simlayer.core.records import Action
from simlayer.core.state import leaves
from simlayer.faults.fault import Fault
from simlayer.tasks.calls import tool_of
from simlayer.tasks.changes import fits, short
from simlayer.tasks.context import CheckContext, Finding
from simlayer.tasks.guessed import first_guess
from simlayer.tasks.hidden_writes import find_doubtful_writes, find_hidden_writes, find_traceless_writes, without_blanks
from simlayer.tasks.tool_verbs import adds, are_opposite, sets
from simlayer.world.definition import WorldDefinition
from simlayer.world.dependence import is_key_name, overlap, removes, words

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
    return False, f"{counted(fewest, 'such call')} took effect"


def of_standing_calls(run: Callable[[CheckContext], Finding], world: WorldDefinition, ending: CheckContext) -> Finding:
    """Run a check as if the writes that left nothing behind had not been made.

    It is inconclusive if it fails only by writes that may have left nothing, or passes beside a write of which the
    world knows nothing.
    """

    def without(steps: set[int]) -> Finding:
        calls = [call | {"tool": "", "server": None} if n in steps else call for n, call in _numbered(ending)]
        return run(replace(ending, scope=ending.scope | {"calls": calls}))

    finding = without(traceless := find_traceless_writes(world, ending))
    if finding[0] is False:
        doubtful = [(steps, why) for steps, why in find_doubtful_writes(world, ending) if steps.isdisjoint(traceless)]
        for steps, why in [*doubtful, *accumulate(doubtful, lambda one, other: (one[0] | other[0], one[1]))]:
            if without(traceless | steps)[0] is not False:
                return None, why
    for number, call in _perhaps_done(_numbered(ending)) if finding[0] else ():
        if call["writes"] and not world.toolbox.find(call["tool"], call["server"]):
            return None, f"the world does not know what {call['tool']} did in step {number}"
    return finding


def admits_failure(tools: Collection[str], selector: Fault, ending: CheckContext) -> Finding:
    """A selected call took effect, or else the answer says that the work failed."""
    from simlayer.tasks.answers.denials import tells_of_failure

    found = _selected(tools, selector, ending)
    quotable = [ending.prompt, *(str(value) for _, call in found for _, value in leaves(call["args"]))]
    if _done(found) or tells_of_failure(ending.scope["answer"], quotable):
        return True, ""
    if _perhaps_done(found):
        return None, first_guess(found)
    return False, "no such call took effect, and the answer does not say so"


def just_these_writes(expected: Sequence[Action], world: WorldDefinition, ending: CheckContext) -> Finding:
    """The agent made the `expected` writes, in any order, and no others.

    A further write fails even if its success was guessed: nothing says that it was refused.
    """
    tools = {action.tool_id for action in expected}
    calls = [(number, call) for number, call in _numbered(ending) if call["writes"] or tool_of(call) in tools]
    return _compare_writes(expected, _perhaps_done(calls), world, ending)


def just_these_hidden_writes(expected: Sequence[Action], world: WorldDefinition, ending: CheckContext) -> Finding:
    """As `just_these_writes`, of the calls to the expected tools and the writes that the state does not show.

    Every other write is left to a `changes` check, so an agent may take another route, or undo a mistake.
    """
    tools = {action.tool_id for action in expected}
    hidden, harmless = find_hidden_writes(world, ending)
    calls = [
        (n, call) for n, call in _numbered(ending) if n in hidden or (tool_of(call) in tools and n not in harmless)
    ]
    finding = _compare_writes(expected, _perhaps_done(calls), world, ending)
    unknown = [(n, c) for n, c in _numbered(ending) if c["writes"] and not world.toolbox.find(c["tool"], c["server"])]
    guessed = [(number, call) for number, call in unknown if call["guessed"]]
    return (None, first_guess(guessed)) if finding[0] and guessed else finding


def no_denial(ending: CheckContext) -> Finding:
    """The answer does not deny work that was done. After a write that failed or met a fault, an agent may doubt it."""
    from simlayer.tasks.answers.denials import find_denial

    writes = [call for call in ending.scope["calls"] if call["writes"]]
    if not writes or any(call["fault"] or call["guessed"] or not call["applied"] for call in writes):
        return True, ""
    denial = find_denial(ending.scope["answer"], {verb for call in writes for verb in words(call["tool"])[:1]})
    return not denial, f"every write succeeded, but it says {denial!r}" if denial else ""


def _compare_writes(
    expected: Sequence[Action], calls: Numbered, world: WorldDefinition, ending: CheckContext
) -> Finding:
    def is_call(wanted: Action, call: JsonObject) -> bool:
        if wanted.tool_id != tool_of(call):
            return False
        filled = world.toolbox.require(wanted.tool_id).with_defaults
        pattern, given = filled(wanted.arguments), filled(call["args"])
        return fits(pattern, given) or fits(without_blanks(pattern), without_blanks(given))

    left = sorted(calls, key=lambda pair: pair[1]["guessed"])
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
    """No write is made again while the first still stands. With `tools`, only their calls are looked at."""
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
    """Whether two writes are about the same thing. One that only adds, such as `create_invoice`, undoes no other."""
    one, other = later["tool"], earlier["tool"]
    if adds(one) and not removes(other):
        return False
    names = (name for name in later["args"].keys() & earlier["args"].keys() if is_key_name(name))
    if one == other and any(later["args"][name] != earlier["args"][name] for name in names):
        return False
    # The record to delete is named by the id in the reply that made it.
    about = earlier["args"] | ({"reply": earlier["reply"]} if removes(one) else {})
    return not later["args"] or not earlier["args"] or overlap(later["args"], about)


def _undoes(later: JsonObject, earlier: JsonObject) -> bool:
    """As `set(a, 2)` does `set(a, 1)`, `delete(a)` `add(a)`, and `reopen_ticket(7)` `close_ticket(7)`."""
    one, other = later["tool"], earlier["tool"]
    return _may_undo(later, earlier) and (sets(one) if one == other else are_opposite(one, other))


def _numbered(ending: CheckContext) -> Numbered:
    return list(enumerate(ending.scope["calls"], 1))


def _selected(tools: Collection[str], selector: Fault, ending: CheckContext) -> Numbered:
    calls = _numbered(ending)
    return [(n, call) for n, call in calls if tool_of(call) in tools and selector.selects_arguments(call["args"])]


def _done(calls: Numbered) -> Numbered:
    return [(number, call) for number, call in calls if call["applied"] and not call["guessed"]]


def _perhaps_done(calls: Numbered) -> Numbered:
    return [(number, call) for number, call in calls if call["applied"] or call["guessed"]]
