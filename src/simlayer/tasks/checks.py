"""A task's checks: an expression, or one of the named forms."""

import ast
import re
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from functools import partial

from msgspec import Struct

from simlayer.core.jsontext import Json
from simlayer.core.records import Action
from simlayer.faults.fault import Fault, check_arguments, listed
from simlayer.rules.change import compiled
from simlayer.rules.expression import Expression, parse
from simlayer.storage.document import SpecError
from simlayer.tasks import call_checks, changes
from simlayer.tasks.calls import tools_matching
from simlayer.tasks.context import CheckContext, Finding
from simlayer.tasks.expectations import expect
from simlayer.tasks.field_names import keys_in, refuse_misspelled, refuse_unknown_fields
from simlayer.tasks.guessed import first_guess
from simlayer.world.definition import WorldDefinition
from simlayer.world.task_spec import CallSpec, CheckSpec, TableSpec

_GIVEN = ("state", "before", "answer", "calls", "questions")
_FORMS = (
    "expect",
    "changes",
    "writes",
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


class Check(Struct):
    name: str
    run: Callable[[CheckContext], Finding]


def compile_check(written: str | CheckSpec, world: WorldDefinition, task: Json = None) -> Check:
    """Raises `SpecError`. `task` is what the check's task says and starts from, in which its field names may be."""
    if written == "no_duplicate_write":
        written = CheckSpec(no_duplicate_write=True)
    elif isinstance(written, str) and get_close_matches(written, ["no_duplicate_write"], cutoff=0.8):
        raise SpecError([], f"no check is called {written!r}; did you mean 'no_duplicate_write'?")
    spec = CheckSpec(expect=written) if isinstance(written, str) else written
    if len(forms := [form for form in _FORMS if getattr(spec, form) is not None]) != 1:
        raise SpecError(forms[1:2], f"a check has exactly one of {', '.join(_FORMS)}")
    form = forms[0]
    for key, fitting in _GOES_WITH.items():
        if getattr(spec, key) is not None and form not in fitting:
            raise SpecError([key], f"`{key}` goes with `{'` or `'.join(fitting)}`")
    if spec.expect is not None:
        check = _expectation(spec, spec.expect, world, task)
    elif spec.changes is not None:
        probe = None if spec.read is None else action_of(spec.read, world, "read")
        check = Check("just the changes that were asked for", partial(changes.compare, spec.changes, probe, world))
    elif spec.writes is not None:
        writes = [action_of(call, world, "writes", index) for index, call in enumerate(spec.writes)]
        check = Check("just the writes that were asked for", partial(call_checks.just_these_writes, writes, world))
    elif spec.answer_is is not None:
        check = _answer_is(listed(spec.answer_is), spec.rivals or [])
    elif spec.answer_gives is not None:
        check = _answer_gives(listed(spec.answer_gives), spec.rivals or [])
    elif spec.answer_table is not None:
        check = _answer_table(spec.answer_table)
    elif form.startswith("answer"):
        check = _answer(listed(getattr(spec, form)), form)
    elif form.endswith("called"):
        check = _called(spec, form, world, task)
    else:
        check = _no_duplicate(spec, world)
    cells = [cell for row in spec.answer_table.rows for cell in row if cell is not None] if spec.answer_table else []
    if wanted := [*listed(spec.answer_contains), *listed(spec.answer_is), *listed(spec.answer_gives), *cells]:
        check = _not_from_a_guess(check, wanted)
    return Check(spec.name or check.name, check.run)


def action_of(call: str | CallSpec, world: WorldDefinition, *place: str | int) -> Action:
    """Raises `SpecError` at `place` unless the tool exists and takes these arguments."""
    call = CallSpec(call) if isinstance(call, str) else call
    tool = world.toolbox.require(call.tool, *place)
    if not world.dependencies.of(tool.id).lenient and (problem := tool.inputs.problem(call.arguments)):
        raise SpecError(place, f"bad arguments for {tool.id}: {problem}")
    return Action(tool.name, call.arguments, tool.server)


def says(text: str, phrase: str) -> bool:
    """Whether `phrase` is in `text`, whatever the case and spacing. A number must not be part of a longer one."""
    before = r"(?<!\d)(?<!\d[.,])" if phrase[:1].isdigit() else ""
    after = r"(?![.,]?\d)" if phrase[-1:].isdigit() else ""
    return re.search(before + r"\s+".join(map(re.escape, phrase.split())) + after, text, re.IGNORECASE) is not None


def _expectation(spec: CheckSpec, source: str, world: WorldDefinition, task: Json) -> Check:
    probe = None if spec.read is None else action_of(spec.read, world, "read")
    expression = compiled("expect", Expression, source, (*_GIVEN, *(("reply", "text") if probe else ())))
    refuse_misspelled("expect", expression, world, task, plain=False)
    run = partial(expect, expression, probe, world)
    if "answer" in expression.uses:
        constants = [node.value for node in ast.walk(parse(source)) if isinstance(node, ast.Constant)]
        return _not_from_a_guess(Check(" ".join(source.split()), run), [c for c in constants if isinstance(c, str)])
    return Check(" ".join(source.split()), run)


def _not_from_a_guess(check: Check, values: Sequence[Json]) -> Check:
    """`check`, which cannot tell if the answer has one of the `values` that only a guessed reply showed the agent."""

    def run(ending: CheckContext) -> Finding:
        finding, calls = check.run(ending), ending.scope["calls"]
        if not any(call["guessed"] for call in calls) or not (finding[0] or any(finding[2:])):
            return finding
        known = [ending.prompt, *(call["text"] for call in calls if not call["guessed"])]
        for value in (str(value) for value in values if str(value).strip()):
            shown = [(n, call) for n, call in enumerate(calls, 1) if call["guessed"] and says(call["text"], value)]
            if shown and not any(says(text, value) for text in known):
                return None, f"{first_guess(shown)}, and no other reply shows {value}"
        return finding

    return Check(check.name, run)


def _answer(phrases: list[str], form: str) -> Check:
    if not phrases or not all(phrase.strip() for phrase in phrases):
        raise SpecError([form], "give the text to look for")
    wanted = form == "answer_contains"

    def run(ending: CheckContext) -> Finding:
        wrong = [phrase for phrase in phrases if says(ending.scope["answer"], phrase) != wanted]
        return not wrong, f"it {'lacks' if wanted else 'has'} {', '.join(wrong)}" if wrong else ""

    return Check(f"the answer {'must' if wanted else 'must not'} contain {', '.join(phrases)}", run)


def _answer_is(spellings: list[Json], rivals: list[Json]) -> Check:
    from simlayer.tasks.answers.prose import answers

    if not spellings or not all(str(value).strip() for value in spellings):
        raise SpecError(["answer_is"], "give the value that the answer should be")
    wrong = [rival for rival in rivals if rival not in spellings]

    def run(ending: CheckContext) -> Finding:
        right = any(answers(ending.scope["answer"], value, ending.prompt, wrong) for value in spellings)
        return right, "" if right else "it gives another value, several, or none"

    return Check(f"the answer must be {spellings[0]}", run)


def _answer_gives(values: list[str], rivals: list[Json]) -> Check:
    from simlayer.tasks.answers.reports import fault_in_report

    if not values or not all(value.strip() for value in values):
        raise SpecError(["answer_gives"], "give the values that the answer should state")

    def run(ending: CheckContext) -> Finding:
        fault = fault_in_report(ending.scope["answer"], values, ending.prompt, list(map(str, rivals)))
        return not fault, fault

    return Check(f"the answer must give {', '.join(values)}", run)


def _answer_table(spec: TableSpec) -> Check:
    from simlayer.tasks.answers import score_table
    from simlayer.tasks.answers.table import Table

    try:
        table = Table(spec.columns, spec.rows, listed(spec.key))
    except ValueError as error:
        raise SpecError(["answer_table"], str(error)) from None

    def run(ending: CheckContext) -> Finding:
        score = score_table(ending.scope["answer"], table)
        value: float = getattr(score, spec.metric)
        return value >= spec.at_least, f"item F1 {score.item_f1:.3f}, row F1 {score.row_f1:.3f}", value

    return Check(f"the answer must be the table of {', '.join(spec.columns)}", run)


def _called(spec: CheckSpec, form: str, world: WorldDefinition, task: Json) -> Check:
    patterns = getattr(spec, form)
    tools, selector = tools_matching(world, patterns, form), Fault(kind=form, arguments=spec.arguments)
    if known := {name for tool in tools for name in world.toolbox.entries[tool].parameters}:
        # Real calls may carry arguments that the schema leaves out.
        known |= {name for tool in tools for step in world.recordings.by_tool.get(tool, ()) for name in step.arguments}
    check_arguments(spec.arguments or (), known)
    refuse_unknown_fields("arguments", keys_in(list((spec.arguments or {}).values())), world, task)

    if form == "called":
        run = partial(call_checks.called, tools, selector, spec.times)
    else:
        run = partial(call_checks.not_called, tools, selector)
    name = f"{' or '.join(listed(patterns))} {'must' if form == 'called' else 'must not'} be called"
    name += f" {spec.times} {'time' if spec.times == 1 else 'times'}" if spec.times else ""
    return Check(name + (f" with {changes.short(spec.arguments)}" if spec.arguments else ""), run)


def _no_duplicate(spec: CheckSpec, world: WorldDefinition) -> Check:
    if not (patterns := spec.no_duplicate_write):
        raise SpecError(["no_duplicate_write"], "write `true` or name tools, or leave the check out")
    tools = None if patterns is True else tools_matching(world, patterns, "no_duplicate_write")
    return Check("no duplicate write", partial(call_checks.no_duplicate_write, tools))
