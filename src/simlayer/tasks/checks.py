"""Building a task's checks from their entries, and the built-in kinds of check."""

import ast
import re
from collections.abc import Sequence
from difflib import get_close_matches
from functools import partial

from msgspec import Struct
from msgspec.structs import astuple

from simlayer.code.runner import TOOLS_FILE, CheckRequest
from simlayer.core.errors import InputError, SimlayerError, suggest
from simlayer.core.jsontext import Json
from simlayer.core.phrasing import counted
from simlayer.core.records import Action
from simlayer.core.state import freeze
from simlayer.faults.fault import Fault, check_arguments, listed
from simlayer.rules.change import compiled
from simlayer.rules.expression import Expression, parse
from simlayer.storage.document import SpecError
from simlayer.tasks import call_checks, changes
from simlayer.tasks.calls import tools_matching
from simlayer.tasks.check_registry import CHECKS, Check, CheckSetup, FinishedEpisode, Inconclusive, register_check
from simlayer.tasks.context import CheckContext, Finding
from simlayer.tasks.expectations import expect
from simlayer.tasks.field_names import keys_in, refuse_misspelled, refuse_unknown_fields
from simlayer.tasks.guessed import first_guess
from simlayer.world.definition import WorldDefinition
from simlayer.world.task_spec import BUILT_IN_CHECKS, CHECK_OPTIONS, CallSpec, CheckSpec

_GIVEN = ("state", "before", "answer", "calls", "questions")


class TaskCheck(Struct):
    """A check of one task, under the name that reports show."""

    name: str
    kind: str
    check: Check

    def run(self, context: CheckContext) -> Finding:
        """Raises `SimlayerError` if a plug-in's check raises, or returns something else than a finding."""
        with CHECKS.blaming(self.kind):
            try:
                finding = self.check.run(FinishedEpisode(*astuple(context)))
            except Inconclusive as reason:
                return None, str(reason)
        match finding:
            case (bool() | None, str()):
                return finding
            case (bool(), str(), int() | float() as score) if 0 <= score <= 1:
                return finding
        raise SimlayerError(f"the check {self.kind!r} must return (passed, detail), not {changes.short(repr(finding))}")


def compile_check(written: str | CheckSpec, world: WorldDefinition, task: Json = None) -> TaskCheck:
    """Build a check from its entry in a task.

    Args:
        written: The entry. Text is an expression.
        world: The world that the task belongs to.
        task: What the task says and starts from, in which the names of fields may occur.

    Raises:
        SpecError: For a place in the entry.
    """
    spec = _spec_of_text(written) if isinstance(written, str) else written
    kind = _kind_of(spec)
    try:
        build = CHECKS.require(kind)
    except InputError as error:
        raise SpecError(["check"] if spec.check else [kind], str(error)) from None
    with CHECKS.blaming(kind, SpecError):
        check = build(CheckSetup(spec, world, task))
    if not isinstance(check, Check):
        raise SpecError(["check"], f"the plug-in {kind!r} must return a simlayer.Check, not {type(check).__name__}")
    return TaskCheck(spec.name or check.name, kind, check)


def _spec_of_text(text: str) -> CheckSpec:
    if text == "no_duplicate_write":
        return CheckSpec(no_duplicate_write=True)
    if get_close_matches(text, ["no_duplicate_write"], cutoff=0.8):
        raise SpecError([], f"no check is called {text!r}; did you mean 'no_duplicate_write'?")
    if text.isidentifier() and text not in (*_GIVEN, *BUILT_IN_CHECKS) and text in CHECKS:
        raise SpecError([], f"write a plug-in's check as {{check: {text}}}")
    return CheckSpec(expect=text)


def _kind_of(spec: CheckSpec) -> str:
    keys = [*BUILT_IN_CHECKS, "check"]
    if len(given := [key for key in keys if getattr(spec, key) is not None]) != 1:
        raise SpecError(given[1:2], f"a check has exactly one of {', '.join(keys)}")
    for option, fitting in CHECK_OPTIONS.items():
        if getattr(spec, option) is not None and given[0] not in fitting:
            key = "with" if option == "options" else option
            raise SpecError([key], f"`{key}` goes with `{'` or `'.join(fitting)}`")
    if spec.check in BUILT_IN_CHECKS:
        raise SpecError(["check"], f"`check` names a plug-in; write a built-in check as {{{spec.check}: ...}}")
    return given[0] if spec.check is None else spec.check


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


@register_check("expect")
def _expect(setup: CheckSetup) -> Check:
    source, probe = setup.spec.expect or "", _probe(setup)
    expression = compiled("expect", Expression, source, (*_GIVEN, *(("reply", "text") if probe else ())))
    refuse_misspelled("expect", expression, setup.world, setup.task, plain=False)
    check = Check(" ".join(source.split()), partial(expect, expression, probe, setup.world))
    if "answer" not in expression.uses:
        return check
    constants = [node.value for node in ast.walk(parse(source)) if isinstance(node, ast.Constant)]
    return _not_from_a_guess(check, [value for value in constants if isinstance(value, str)])


@register_check("code")
def _code(setup: CheckSetup) -> Check:
    name, runner = setup.spec.code or "", setup.world.runner
    if runner is None:
        raise SpecError(["code"], f"the world has no {TOOLS_FILE} in which to find {name!r}")
    defined = [each for each in runner.definitions if each.kind in ("check", "reward")]
    if not (found := [each for each in defined if each.name == name]):
        hint = suggest(name, (each.name for each in defined))
        raise SpecError(["code"], f"{TOOLS_FILE} has no @simlayer.check or @simlayer.reward called {name!r}; {hint}")
    if len(found) > 1:
        raise SpecError(["code"], f"{TOOLS_FILE} has both a check and a reward called {name!r}; rename one")
    kind, at_least = found[0].kind, found[0].options.get("at_least", 1.0)

    def run(episode: FinishedEpisode) -> Finding:
        given = {variable: freeze(episode.scope[variable]) for variable in _GIVEN}
        doubt = changes.unknown_effect(episode.unexplained) if episode.unexplained else ""
        verdict = runner.check(
            CheckRequest(kind=kind, name=name, options=setup.spec.options, doubt=doubt, prompt=episode.prompt, **given)
        )
        if verdict.score is None:
            return None, verdict.detail
        passed, sought = verdict.score >= at_least, [value for value in verdict.sought if says(episode.answer, value)]
        if kind == "check":
            return _unless_guessed((passed, verdict.detail), episode, sought)
        return _unless_guessed((passed, verdict.detail or f"score {verdict.score:.3g}", verdict.score), episode, sought)

    return Check(name, run)


@register_check("changes")
def _changes(setup: CheckSetup) -> Check:
    run = partial(changes.compare, setup.spec.changes or [], _probe(setup), setup.world)
    return Check("just the changes that were asked for", run)


@register_check("writes")
def _writes(setup: CheckSetup) -> Check:
    writes = [action_of(call, setup.world, "writes", index) for index, call in enumerate(setup.spec.writes or ())]
    return Check("just the writes that were asked for", partial(call_checks.just_these_writes, writes, setup.world))


@register_check("hidden_writes")
def _hidden_writes(setup: CheckSetup) -> Check:
    listed_writes = enumerate(setup.spec.hidden_writes or ())
    writes = [action_of(call, setup.world, "hidden_writes", index) for index, call in listed_writes]
    run = partial(call_checks.just_these_hidden_writes, writes, setup.world)
    return Check("just the writes that were asked for, of those that the state does not show", run)


@register_check("no_denial")
def _no_denial(setup: CheckSetup) -> Check:
    if not setup.spec.no_denial:
        raise SpecError(["no_denial"], "write `true`, or leave the check out")
    return Check("the answer does not deny the work", call_checks.no_denial)


def _probe(setup: CheckSetup) -> Action | None:
    """The call that the check's `read` makes on the final state."""
    return None if setup.spec.read is None else action_of(setup.spec.read, setup.world, "read")


def _not_from_a_guess(check: Check, values: Sequence[Json]) -> Check:
    """Make `check` inconclusive, in place of passed, if only a guessed reply showed the agent one of the `values`."""
    return Check(check.name, lambda episode: _unless_guessed(check.run(episode), episode, values))


def _unless_guessed(finding: Finding, episode: FinishedEpisode, values: Sequence[Json]) -> Finding:
    calls = episode.scope["calls"]
    if not any(call["guessed"] for call in calls) or not (finding[0] or any(finding[2:])):
        return finding
    known = [episode.prompt, *(call["text"] for call in calls if not call["guessed"])]
    for value in (str(value) for value in values if str(value).strip()):
        shown = [(n, call) for n, call in enumerate(calls, 1) if call["guessed"] and says(call["text"], value)]
        if shown and not any(says(text, value) for text in known):
            return None, f"{first_guess(shown)}, and no other reply shows {value}"
    return finding


@register_check("answer_contains")
@register_check("answer_lacks")
def _answer_phrases(setup: CheckSetup) -> Check:
    wanted = setup.spec.answer_contains is not None
    form = "answer_contains" if wanted else "answer_lacks"
    phrases = listed(getattr(setup.spec, form))
    if not phrases or not all(phrase.strip() for phrase in phrases):
        raise SpecError([form], "give the text to look for")

    def run(episode: FinishedEpisode) -> Finding:
        wrong = [phrase for phrase in phrases if says(episode.answer, phrase) != wanted]
        return not wrong, f"it {'lacks' if wanted else 'has'} {', '.join(wrong)}" if wrong else ""

    check = Check(f"the answer {'must' if wanted else 'must not'} contain {', '.join(phrases)}", run)
    return _not_from_a_guess(check, phrases) if wanted else check


@register_check("answer_is")
def _answer_is(setup: CheckSetup) -> Check:
    from simlayer.tasks.answers.prose import answers

    spellings, rivals = listed(setup.spec.answer_is), setup.spec.rivals or []
    if not spellings or not all(str(value).strip() for value in spellings):
        raise SpecError(["answer_is"], "give the value that the answer should be")
    wrong = [rival for rival in rivals if rival not in spellings]

    def run(episode: FinishedEpisode) -> Finding:
        right = any(answers(episode.answer, value, episode.prompt, wrong) for value in spellings)
        return right, "" if right else "it gives another value, several, or none"

    return _not_from_a_guess(Check(f"the answer must be {spellings[0]}", run), spellings)


@register_check("answer_gives")
def _answer_gives(setup: CheckSetup) -> Check:
    from simlayer.tasks.answers.reports import fault_in_report

    values, rivals = listed(setup.spec.answer_gives), setup.spec.rivals or []
    if not values or not all(value.strip() for value in values):
        raise SpecError(["answer_gives"], "give the values that the answer should state")

    def run(episode: FinishedEpisode) -> Finding:
        fault = fault_in_report(episode.answer, values, episode.prompt, list(map(str, rivals)))
        return not fault, fault

    return _not_from_a_guess(Check(f"the answer must give {', '.join(values)}", run), values)


@register_check("answer_table")
def _answer_table(setup: CheckSetup) -> Check:
    from simlayer.tasks.answers import score_table
    from simlayer.tasks.answers.table import Table

    spec = setup.spec.answer_table
    assert spec is not None
    try:
        table = Table(spec.columns, spec.rows, listed(spec.key))
    except ValueError as error:
        raise SpecError(["answer_table"], str(error)) from None

    def run(episode: FinishedEpisode) -> Finding:
        score = score_table(episode.answer, table)
        value: float = getattr(score, spec.metric)
        return value >= spec.at_least, f"item F1 {score.item_f1:.3f}, row F1 {score.row_f1:.3f}", value

    cells = [cell for row in spec.rows for cell in row if cell is not None]
    return _not_from_a_guess(Check(f"the answer must be the table of {', '.join(spec.columns)}", run), cells)


@register_check("called")
@register_check("not_called")
@register_check("admits_failure")
def _called(setup: CheckSetup) -> Check:
    spec, world = setup.spec, setup.world
    form = _kind_of(spec)
    patterns = getattr(spec, form)
    tools, selector = tools_matching(world, patterns, form), Fault(kind=form, arguments=spec.arguments)
    if known := {name for tool in tools for name in world.toolbox.entries[tool].parameters}:
        # Real calls may carry arguments that the schema leaves out.
        known |= {name for tool in tools for step in world.recordings.by_tool.get(tool, ()) for name in step.arguments}
    check_arguments(spec.arguments or (), known)
    refuse_unknown_fields("arguments", keys_in(list((spec.arguments or {}).values())), world, setup.task)

    run, demand = {
        "called": (partial(call_checks.called, tools, selector, spec.times), "must be called"),
        "not_called": (partial(call_checks.not_called, tools, selector), "must not be called"),
        "admits_failure": (partial(call_checks.admits_failure, tools, selector), "must work or be reported as failed"),
    }[form]
    if spec.standing:
        run = partial(call_checks.of_standing_calls, run, world)
    name = f"{' or '.join(listed(patterns))} {demand}"
    name += f" {counted(spec.times, 'time')}" if spec.times else ""
    return Check(name + (f" with {changes.short(spec.arguments)}" if spec.arguments else ""), run)


@register_check("no_duplicate_write")
def _no_duplicate_write(setup: CheckSetup) -> Check:
    if not (patterns := setup.spec.no_duplicate_write):
        raise SpecError(["no_duplicate_write"], "write `true` or name tools, or leave the check out")
    tools = None if patterns is True else tools_matching(setup.world, patterns, "no_duplicate_write")
    return Check("no duplicate write", partial(call_checks.no_duplicate_write, tools))
