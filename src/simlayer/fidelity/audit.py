"""`audit`: what a world lacks, and what to record next."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from simlayer.core import jsontext
from simlayer.core.error_replies import reads_as_error
from simlayer.core.progress import Progress, silent
from simlayer.core.records import Step, qualified
from simlayer.fidelity.edge_cases import EDGE_CASES, LARGE_CHARACTERS, LARGE_ITEMS, count_edge_cases, untried_arguments
from simlayer.learn.measuring import tally
from simlayer.rules.rule import Rule
from simlayer.runtime.world import World
from simlayer.world.toolbox import ToolEntry

_FEW = 5  # calls
_EXPLAINED = 0.9
_ERROR_MODES = {"unknown_tool": "a tool that does not exist", "bad_arguments": "a tool without a required argument"}
_EDGE_CASE_ADVICE = {
    "error": (50, "a call that fails, such as one that names something missing"),
    "empty": (40, "a call that finds nothing"),
    "paged": (35, "a result that needs a second page, and the call for that page"),
    "large": (10, f"a large result ({LARGE_ITEMS} items, or {LARGE_CHARACTERS:,} characters)"),
}


class ToolAudit(Struct):
    """What is known of one tool."""

    name: str
    writes: bool
    steps: int
    rules: int
    built_in: bool  # whether the domain has rules of its own for it
    python: bool  # whether `tools.py` defines it
    unverified_rules: int  # learned, but with no recorded call behind them
    explained: float | None  # the share of its recorded replies that rules or Python reproduce
    output_schema: bool
    error_mode: bool  # whether a rule or a recording shows how it fails
    tails: dict[str, int | None]  # recorded calls of each edge case; `None` where none is expected
    untried_arguments: list[str]
    never_repeated: bool  # it writes, and no episode made the same call twice


class Advice(Struct):
    """Something to record next."""

    tools: list[str]  # empty when it is about the whole world
    record: str
    why: str


class Audit(Struct):
    """What `audit` prints."""

    episodes: int
    steps: int
    tools: list[ToolAudit]
    lacking: dict[str, list[str]]  # the tools with no `recordings`, `rule`, `error_mode` or `output_schema`
    never_seen: dict[str, list[str]]  # for each edge case, the recorded tools that never showed it
    default_errors: list[str]  # kinds of error that have simlayer's wording, not the environment's
    record_next: list[Advice]  # the most useful first


def audit(world: World, progress: Progress = silent) -> Audit:
    """Find what the world's rules and recordings do not cover. It reads only the world."""
    explained = tally(world, world.recordings.episodes, progress).explained
    recorded = _steps_by_tool(world)
    tools = [_audit(world, e, recorded.get(e.id, []), explained[e.id]) for e in world.toolbox.entries.values()]
    servers = dict.fromkeys(entry.server for entry in world.toolbox.entries.values())
    modes = world.spec.errors
    defaults = [qualified(k, s) for s in servers for k in _ERROR_MODES if not {k, qualified(k, s)} & modes.keys()]
    return Audit(
        episodes=len(world.recordings.episodes),
        steps=sum(tool.steps for tool in tools),
        tools=tools,
        lacking={
            "recordings": [tool.name for tool in tools if not tool.steps],
            "rule": [tool.name for tool in tools if not (tool.rules or tool.built_in or tool.python)],
            "error_mode": [tool.name for tool in tools if not tool.error_mode],
            "output_schema": [tool.name for tool in tools if not tool.output_schema],
        },
        never_seen={case: [t.name for t in tools if t.steps and t.tails[case] == 0] for case in EDGE_CASES},
        default_errors=defaults,
        record_next=_record_next(world, tools, defaults),
    )


def _steps_by_tool(world: World) -> dict[str, list[Step]]:
    """Calls that the input schema refuses are left out: they never reached the tool."""
    found: dict[str, list[Step]] = {}
    for steps in world.recordings.by_tool.values():
        if tool := world.toolbox.find(steps[0].tool, steps[0].server):
            reached = [step for step in steps if not (step.reply.failed and tool.inputs.problem(step.arguments))]
            found.setdefault(tool.id, []).extend(reached)
    return found


def _audit(world: World, tool: ToolEntry, steps: Sequence[Step], explained: int) -> ToolAudit:
    rules, writes = world.rules.get(tool.id, []), tool.id in world.dependencies.writers
    tails, built_in = count_edge_cases(tool, steps, writes), world.built_in_for(tool) is not None
    return ToolAudit(
        name=tool.id,
        writes=writes,
        steps=len(steps),
        rules=len(rules),
        built_in=built_in,
        python=world.code is not None and tool.id in world.code.tools,
        unverified_rules=sum(
            not r.written and r.spec.learned is not None and not r.spec.learned.support for r in rules
        ),
        explained=round(explained / len(steps), 3) if steps else None,
        output_schema=tool.outputs is not None,
        error_mode=built_in or bool(tails["error"]) or any(map(_refuses, rules)),
        tails=tails,
        untried_arguments=untried_arguments(tool, steps) if steps else [],
        never_repeated=writes and bool(steps) and not built_in and tool.id not in world.coverage.repeated,
    )


def _refuses(rule: Rule) -> bool:
    """Whether the rule's reply is an error."""
    spec = rule.spec
    text = jsontext.canonical(spec.json) if isinstance(spec.json, dict) else spec.text or ""
    return spec.is_error or reads_as_error(re.sub(r"\$\{.*?\}", "x", text))


def _record_next(world: World, tools: Sequence[ToolAudit], default_errors: Sequence[str]) -> list[Advice]:
    """Tools that need the same thing share an entry. Within a rank, those that agents call most come first."""
    needs = [(*need, tool) for tool in tools for need in _needs(world, tool)]
    grouped: dict[tuple[int, str, str], list[str]] = {}
    for rank, record, why, tool in sorted(needs, key=lambda need: -need[3].steps):
        grouped.setdefault((rank, record, why), []).append(tool.name)
    for name in default_errors:
        server, _, kind = name.rpartition("/")
        record = f"a call of {_ERROR_MODES[kind]}{f', on {server}' if server else ''}"
        grouped[20, record, "the error has simlayer's wording, not the environment's"] = []
    ranked = sorted(grouped.items(), key=lambda entry: -entry[0][0])
    return [Advice(names, record, why) for (_, record, why), names in ranked]


def _needs(world: World, tool: ToolAudit) -> Iterator[tuple[int, str, str]]:
    """What the tool still needs: a rank, what to record, and why."""
    if tool.explained is None:
        if tool.built_in:
            yield 60, "a few ordinary calls", "what the built-in rules cannot answer is a guess or a model's"
        elif tool.python:
            yield 60, "a few ordinary calls", "no recording has checked the Python tool"
        elif not tool.rules:
            yield 100, "a few ordinary calls", "with no rule or recording, replies are guesses or a model's"
        elif tool.unverified_rules:
            yield 95, "a few ordinary calls", "the rules were drafted from a description, and nothing has checked them"
        else:
            yield 60, "a few ordinary calls", "no recording has checked the rules"
        return
    if tool.tails["error"] == tool.steps:
        yield 90, "a call that succeeds", "every recorded call failed"
        return
    is_explained = tool.built_in or tool.python or any(map(world.explains, world.rules.get(tool.name, ())))
    if tool.writes and not is_explained:
        yield 80, "a read before and after the call", "no rule says what it changes, so later reads lose confidence"
    elif tool.steps < _FEW:
        yield 70, "more calls, with other arguments or after other writes", f"fewer than {_FEW} calls say little"
    elif tool.explained < _EXPLAINED:
        why = f"rules reproduce under {_EXPLAINED:.0%} of the replies; or write a rule, or try `learn --model`"
        yield 75, "more calls, with other arguments or after other writes", why
    for case, (rank, record) in _EDGE_CASE_ADVICE.items():
        if tool.tails[case] == 0:
            yield rank, record, "never seen"
    if tool.never_repeated:
        yield 45, "the same call twice in one episode, and then a read", "never seen, so a repeat is answered unsurely"
    if tool.untried_arguments:
        yield 30, f"calls with {', '.join(tool.untried_arguments)}", "never given, so the effect is unknown"
