"""A task's checks: an expression, or one of the named forms."""

import ast
import re
from collections.abc import Callable
from difflib import get_close_matches
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct

from simlayer.core.document import Misfit
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Action, Observation
from simlayer.faults.fault import Fault, check_arguments, listed
from simlayer.rules.change import compiled
from simlayer.rules.expression import MISMATCH, Expression, Scope, evaluate, parse
from simlayer.rules.limits import Runaway, bounded
from simlayer.world import changes
from simlayer.world.calls import tool_of, tools_matching, value_of
from simlayer.world.dependence import overlap
from simlayer.world.tasks import CallSpec, CheckSpec, TableSpec

if TYPE_CHECKING:
    from simlayer.world.world import World

_GIVEN = ("state", "before", "answer", "calls", "questions")
_FORMS = (
    "expect",
    "changes",
    "answer_contains",
    "answer_lacks",
    "answer_is",
    "answer_gives",
    "answer_table",
    "called",
    "not_called",
    "no_duplicate_write",
)
_GOES_WITH = {
    "read": ["expect", "changes"],
    "arguments": ["called", "not_called"],
    "times": ["called"],
    "rivals": ["answer_is", "answer_gives"],
}

# Whether the check passed (`None` if that cannot be known), why not, and from a graded check its score.
Finding = tuple[bool | None, str] | tuple[bool, str, float]


class Ending(Struct):
    """A finished episode."""

    scope: Scope
    unexplained: list[Action]
    read: Callable[[Action], Observation]  # a call on the final state, with no fault or constraint
    prompt: str = ""


class Check(Struct):
    name: str
    run: Callable[[Ending], Finding]


def compile_check(written: str | CheckSpec, world: "World") -> Check:
    """Raises `Misfit`."""
    if written == "no_duplicate_write":
        written = CheckSpec(no_duplicate_write=True)
    elif isinstance(written, str) and get_close_matches(written, ["no_duplicate_write"], cutoff=0.8):
        raise Misfit([], f"no check is called {written!r}; did you mean 'no_duplicate_write'?")
    spec = CheckSpec(expect=written) if isinstance(written, str) else written
    if len(forms := [form for form in _FORMS if getattr(spec, form) is not None]) != 1:
        raise Misfit(forms[1:2], f"a check has exactly one of {', '.join(_FORMS)}")
    form = forms[0]
    for key, fitting in _GOES_WITH.items():
        if getattr(spec, key) is not None and form not in fitting:
            raise Misfit([key], f"`{key}` goes with `{'` or `'.join(fitting)}`")
    if spec.expect is not None:
        check = _expectation(spec.expect, spec.read, world)
    elif spec.changes is not None:
        probe = None if spec.read is None else action_of(spec.read, world, "read")
        check = Check("just the changes that were asked for", partial(changes.compare, spec.changes, probe, world))
    elif spec.answer_is is not None:
        check = _answer_is(listed(spec.answer_is), spec.rivals or [])
    elif spec.answer_gives is not None:
        check = _answer_gives(listed(spec.answer_gives), spec.rivals or [])
    elif spec.answer_table is not None:
        check = _answer_table(spec.answer_table)
    elif form.startswith("answer"):
        check = _answer(listed(getattr(spec, form)), form)
    elif form.endswith("called"):
        check = _called(spec, form, world)
    else:
        check = _no_duplicate(spec, world)
    return Check(spec.name or check.name, check.run)


def action_of(call: str | CallSpec, world: "World", *place: str | int) -> Action:
    """Raises `Misfit` at `place` unless the tool exists and takes these arguments."""
    call = CallSpec(call) if isinstance(call, str) else call
    tool = world.toolbox.require(call.tool, *place)
    if not world.dependencies.of(tool.id).lenient and (problem := tool.inputs.problem(call.arguments)):
        raise Misfit(place, f"bad arguments for {tool.id}: {problem}")
    return Action(tool.name, call.arguments, tool.server)


def says(text: str, phrase: str) -> bool:
    """Whether `phrase` is in `text`, whatever the case and spacing. A number must not be part of a longer one."""
    before = r"(?<!\d)(?<!\d[.,])" if phrase[:1].isdigit() else ""
    after = r"(?![.,]?\d)" if phrase[-1:].isdigit() else ""
    return re.search(before + r"\s+".join(map(re.escape, phrase.split())) + after, text, re.IGNORECASE) is not None


def _expectation(source: str, read: str | CallSpec | None, world: "World") -> Check:
    probe = None if read is None else action_of(read, world, "read")
    expression = compiled("expect", Expression, source, (*_GIVEN, *(("reply", "text") if probe else ())))

    def run(ending: Ending) -> Finding:
        scope, doubts = ending.scope, ending.unexplained if "state" in expression.uses else []
        if probe is not None:
            seen = ending.read(probe)
            if seen.source == "guess":
                return None, f"the world could only guess the reply to {probe.tool_id}"
            if seen.source == "rule":
                doubts = doubts or [write for write in ending.unexplained if world.dependencies.affects(write, probe)]
            scope = scope | {"reply": value_of(seen), "text": seen.text}
        if doubts:
            return None, f"the world does not know what {doubts[0].tool_id} did to the state"
        try:
            return (True, "") if expression(scope) else (False, _found(expression, scope))
        except KeyError as error:
            return False, f"there is no {error}"
        except MISMATCH as error:
            return False, f"it does not apply to the data: {error}"
        except (Runaway, RecursionError) as error:
            return None, f"it was stopped: {error}"

    return Check(" ".join(source.split()), run)


def _found(expression: Expression, scope: Scope) -> str:
    """For a comparison, the value of the side that is not written out."""
    checked, written = expression.tree, parse(expression.source)
    if not (isinstance(checked, ast.Compare) and isinstance(written, ast.Compare)):
        return ""
    side, shown = checked.left, written.left
    if not any(isinstance(node, ast.Name) for node in ast.walk(side)):
        side, shown = checked.comparators[0], written.comparators[0]
    return f"{ast.unparse(shown)} is {changes.short(bounded(evaluate(side, scope)))}"


def _answer(phrases: list[str], form: str) -> Check:
    if not phrases or not all(phrase.strip() for phrase in phrases):
        raise Misfit([form], "give the text to look for")
    wanted = form == "answer_contains"

    def run(ending: Ending) -> Finding:
        wrong = [phrase for phrase in phrases if says(ending.scope["answer"], phrase) != wanted]
        return not wrong, f"it {'lacks' if wanted else 'has'} {', '.join(wrong)}" if wrong else ""

    return Check(f"the answer {'must' if wanted else 'must not'} contain {', '.join(phrases)}", run)


def _answer_is(spellings: list[Json], rivals: list[Json]) -> Check:
    from simlayer.world.scoring.prose import answers

    if not spellings or not all(str(value).strip() for value in spellings):
        raise Misfit(["answer_is"], "give the value that the answer should be")
    wrong = [rival for rival in rivals if rival not in spellings]

    def run(ending: Ending) -> Finding:
        right = any(answers(ending.scope["answer"], value, ending.prompt, wrong) for value in spellings)
        return right, "" if right else "it gives another value, several, or none"

    return Check(f"the answer must be {spellings[0]}", run)


def _answer_gives(values: list[str], rivals: list[Json]) -> Check:
    from simlayer.world.scoring.reports import fault_in_report

    if not values or not all(value.strip() for value in values):
        raise Misfit(["answer_gives"], "give the values that the answer should state")

    def run(ending: Ending) -> Finding:
        fault = fault_in_report(ending.scope["answer"], values, ending.prompt, list(map(str, rivals)))
        return not fault, fault

    return Check(f"the answer must give {', '.join(values)}", run)


def _answer_table(spec: TableSpec) -> Check:
    from simlayer.world.scoring import score_table
    from simlayer.world.scoring.table import Table

    try:
        table = Table(spec.columns, spec.rows, listed(spec.key))
    except ValueError as error:
        raise Misfit(["answer_table"], str(error)) from None

    def run(ending: Ending) -> Finding:
        score = score_table(ending.scope["answer"], table)
        value: float = getattr(score, spec.metric)
        return value >= spec.at_least, f"item F1 {score.item_f1:.3f}, row F1 {score.row_f1:.3f}", value

    return Check(f"the answer must be the table of {', '.join(spec.columns)}", run)


def _called(spec: CheckSpec, form: str, world: "World") -> Check:
    patterns = getattr(spec, form)
    tools, selector = tools_matching(world, patterns, form), Fault(kind=form, arguments=spec.arguments)
    if known := {name for tool in tools for name in world.toolbox.entries[tool].parameters}:
        # Real calls may carry arguments that the schema leaves out.
        known |= {name for tool in tools for step in world.recordings.by_tool.get(tool, ()) for name in step.arguments}
    check_arguments(spec.arguments or (), known)

    def run(ending: Ending) -> Finding:
        found = [
            (number, call)
            for number, call in enumerate(ending.scope["calls"], 1)
            if tool_of(call) in tools and selector.selects_arguments(call["args"])
        ]
        if form == "not_called":
            return not found, f"step {found[0][0]} calls it" if found else ""
        count = sum(call["applied"] for _, call in found)
        passed = count > 0 if spec.times is None else count == spec.times
        return passed, "" if passed else f"{count} such {'call' if count == 1 else 'calls'} took effect"

    name = f"{' or '.join(listed(patterns))} {'must' if form == 'called' else 'must not'} be called"
    name += f" {spec.times} {'time' if spec.times == 1 else 'times'}" if spec.times else ""
    return Check(name + (f" with {changes.short(spec.arguments)}" if spec.arguments else ""), run)


def _no_duplicate(spec: CheckSpec, world: "World") -> Check:
    if not (patterns := spec.no_duplicate_write):
        raise Misfit(["no_duplicate_write"], "write `true` or name tools, or leave the check out")
    tools = world.dependencies.writers if patterns is True else tools_matching(world, patterns, "no_duplicate_write")

    def run(ending: Ending) -> Finding:
        standing: dict[str, tuple[int, JsonObject]] = {}  # the writes that no later one may have undone
        for number, call in enumerate(ending.scope["calls"], 1):
            if not (call["applied"] and (call["writes"] or tool_of(call) in tools)):
                continue
            key = Action(call["tool"], call["args"], call["server"]).key
            if key in standing and tool_of(call) in tools:
                return False, f"step {number} repeats the {call['tool']} of step {standing[key][0]}"
            standing = {k: kept for k, kept in standing.items() if not _may_undo(call, kept[1])}
            standing[key] = number, call
        return True, ""

    return Check("no duplicate write", run)


def _may_undo(later: JsonObject, earlier: JsonObject) -> bool:
    """After `set(a, 1)` and `set(a, 2)`, or `add(a)` and `delete(a)`, the first call is not a repeat."""
    return not later["args"] or not earlier["args"] or overlap(later["args"], earlier["args"])
