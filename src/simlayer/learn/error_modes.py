"""How the environment words its answer to an unknown tool, to bad arguments, and the errors that faults imitate."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import get_args

from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.http import is_route
from simlayer.core.records import Step, qualified
from simlayer.core.state import KeyPath, leaves
from simlayer.core.validators import VALIDATORS, Keyword, ValidatorName
from simlayer.faults.wording import ErrorTemplates, Phrase
from simlayer.rules.expression import MISMATCH
from simlayer.rules.functions import as_text
from simlayer.rules.template import compile_template, escape
from simlayer.runtime.world import World
from simlayer.world.fault_plans import recorded_errors
from simlayer.world.spec import ErrorMode
from simlayer.world.toolbox import PROBLEM_VARIABLES, ToolEntry, problem_scope

_EXPRESSIONS = {"millis": "seconds * 1000", "KIND": "kind.upper()"}
_PYDANTIC_LINK = re.compile(r"errors\.pydantic\.dev/([\d.]+)/")
# What a server's own message may say of a problem. Of two that read the same, the later one counts.
_HOLES = {
    expression: compile_template(f"${{{expression}}}", PROBLEM_VARIABLES)
    for expression in (
        "tool",
        "expected",
        "', '.join(expected)",
        "value",
        "field.title()",
        "field.split('.')[-1]",
        "field",
    )
}


def learn_validators(world: World) -> dict[str, ErrorMode]:
    """The `bad_arguments` mode of each server whose refusals a known library gives.

    It decides which arguments a tool gets, so it is learned before the rules.
    """
    failures: dict[str, list[tuple[ToolEntry, Step]]] = {}
    for step in (step for steps in world.recordings.by_tool.values() for step in steps if step.reply.failed):
        if tool := world.toolbox.find(step.tool, step.server):
            failures.setdefault(qualified("bad_arguments", tool.server), []).append((tool, step))
    modes = {}
    for name, calls in failures.items():
        if name in world.spec.errors or "bad_arguments" in world.spec.errors:
            continue
        fits = [_by_library(library, calls) for library in VALIDATORS]
        count, mode = max(fits, key=lambda fit: (fit[0], -len(fit[1].text)))  # the one that leaves least unexplained
        if count:
            modes[name] = mode
    return modes


def _by_library(library: ValidatorName, calls: Sequence[tuple[ToolEntry, Step]]) -> tuple[int, ErrorMode]:
    """The mode with this validator and how many refusals it gives, which is 0 if it misses most of them."""
    versions = [found[1] for _, step in calls if (found := _PYDANTIC_LINK.search(step.observation))]
    mode = ErrorMode(text="", validator=library, version=versions[-1] if versions else None)
    validators = {tool: ToolEntry(tool.definition, mode).validator for tool in {tool for tool, _ in calls}}
    refused = [(step, problem) for tool, step in calls if (problem := validators[tool].problem(step.arguments))]
    texts, steps = [], []
    for step, problem in refused:
        in_json = jsontext.parsed(step.observation) is not jsontext.NOT_JSON
        part, hole = (
            (jsontext.dumps(problem).decode()[1:-1], "json(problem)[1:-1]") if in_json else (problem, "problem")
        )
        if hole in (text := _template(step.observation, {step.tool: "tool", part: hole})) and part in step.observation:
            texts.append(text)
            steps.append(step)
    text, count = Counter(texts).most_common(1)[0] if texts else ("", 0)
    if not count or 2 * count < len(refused):
        return 0, mode
    return count, replace(_worded_as(steps[texts.index(text)], text), validator=library, version=mode.version)


def _own_templates(world: World, steps: Sequence[Step]) -> dict[Keyword, str]:
    """For each schema keyword, the template that most of the refusals for breaking it alone follow."""
    templates: dict[str, Counter[str]] = {}
    for step in steps:
        issues = world.toolbox.require(step.action.tool_id).validator.parse(step.arguments)[1]
        if len(issues) == 1:
            scope, holes = problem_scope(step.action, issues[0]), {}
            for expression, hole in _HOLES.items():
                with suppress(*MISMATCH):
                    if (part := hole(scope)) is not None:
                        holes[as_text(part)] = expression
            templates.setdefault(issues[0].keyword, Counter())[_template(step.observation, holes)] += 1
    return {keyword: templates[keyword].most_common(1)[0][0] for keyword in get_args(Keyword) if keyword in templates}


def _template(text: str, holes: Mapping[str, str]) -> str:
    """`text` with an expression in place of each of the given parts that stands in it as a whole."""
    parts = "|".join(map(re.escape, sorted(filter(None, holes), key=len, reverse=True)))
    pieces = re.split(rf"(?<!\w)({parts})(?!\w)", text)
    return "".join(f"${{{holes[piece]}}}" if index % 2 else escape(piece) for index, piece in enumerate(pieces))


def learn_error_modes(world: World) -> dict[str, ErrorMode]:
    examples: dict[str, list[Step]] = {}
    for steps in world.recordings.by_tool.values():
        for step in (step for step in steps if step.reply.failed):
            tool = world.toolbox.find(step.tool, step.server)
            if tool is None or tool.inputs.problem(step.arguments):
                kind = "unknown_tool" if tool is None else "bad_arguments"
                examples.setdefault(qualified(kind, step.server), []).append(step)
    modes = {kind: _mode(steps, kind.endswith("bad_arguments")) for kind, steps in examples.items()}
    for kind, steps in examples.items():
        if kind.endswith("bad_arguments"):
            modes[kind].problems = _own_templates(world, steps)
    return modes | {name: _as_mode(phrase) for name, phrase in ErrorTemplates(recorded_errors(world)).phrases.items()}


def _as_mode(phrase: Phrase) -> ErrorMode:
    text = ""
    for fixed, hole in phrase.parts():
        text += escape(fixed)
        if hole is not None:
            expression = _EXPRESSIONS.get(hole, hole)
            if phrase.in_json and (hole == "problem" or hole.startswith("args.")):
                expression = f"json({hole if hole == 'problem' else f'str({hole})'})[1:-1]"
            text += f"${{{expression}}}"
    return ErrorMode(text=text, is_error=phrase.is_error, code=phrase.code)


def _mode(steps: Sequence[Step], has_problem: bool) -> ErrorMode:
    texts = [re.sub(rf"\b{re.escape(s.tool)}\b", "${tool}", escape(s.observation)) for s in steps]
    if has_problem:
        texts = [_http_refusal(s) if is_route(s.tool) else _with_problem(t) for s, t in zip(steps, texts, strict=True)]
    text = Counter(texts).most_common(1)[0][0]
    return _worded_as(steps[texts.index(text)], text)


def _worded_as(step: Step, text: str) -> ErrorMode:
    code = step.error.get("code") if step.error else None
    return ErrorMode(text=text, is_error=step.reply.is_error, code=code if isinstance(code, int) else None)


def _http_refusal(step: Step) -> str:
    """Keep the status and the form of the body, with a hole for its message and without the details of this request."""
    reply, sent = jsontext.as_object(jsontext.parsed(step.observation)), step.arguments.get("body")
    texts = [(path, leaf) for path, leaf in leaves(reply.get("body")) if isinstance(leaf, str)]
    if not texts:
        return str(escape(step.observation))
    place, message = max(texts, key=lambda found: (all(isinstance(key, str) for key in found[0]), len(found[1])))

    def general(part: jsontext.Json, path: KeyPath) -> jsontext.Json:
        if isinstance(part, list):
            return [general(item, (*path, at)) for at, item in enumerate(part) if (*path, at) == place[: len(path) + 1]]
        if isinstance(part, dict):
            return None if part == sent else {name: general(item, (*path, name)) for name, item in part.items()}
        return part

    text = jsontext.dumps({**reply, "body": general(reply["body"], ())}).decode()
    return _template(text, {jsontext.dumps(message).decode(): "json(problem, 'compact')"})


def _with_problem(text: str) -> str:
    """Keep the lead-in, which is the environment's own, and put a hole where it says what was wrong."""
    if found := re.fullmatch(r'(\{\s*"error"\s*:\s*")(.*)("\s*\})', text, re.DOTALL):
        return f"{found[1]}{_lead_in(found[2])}${{json(problem)[1:-1]}}{found[3]}"
    return _lead_in(text) + "${problem}"


def _lead_in(text: str) -> str:
    named = re.match(r"[^\n]*?\$\{tool\}[^\s:]*:?\s", text)
    labels = re.match(r"(?:[\w -]*(?:rror|nvalid|alidation|ailed)[\w -]*: )+", text)
    return named[0] if named else labels[0] if labels else ""
