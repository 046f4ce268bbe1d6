"""Scenarios that a language model writes for tools that were never recorded. Code decides which of them work."""

import random
import re
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from simlayer.authoring.author import Budget
from simlayer.authoring.model import ModelAuthor
from simlayer.authoring.rounds import Rounds
from simlayer.authoring.unverified import NoUsableCode, with_drafted_code
from simlayer.core import jsontext
from simlayer.core.jsontext import Json
from simlayer.core.progress import Progress
from simlayer.core.records import Tool, tool_id
from simlayer.invent.variants.playing import WorldPlayer
from simlayer.invent.variants.proof import UnfairTask, add_checks
from simlayer.invent.variants.scenarios import Scenario, distil, episode_of, find_unstated
from simlayer.invent.variants.sets import VariantOptions
from simlayer.models.chat import ChatModel, ChatRequest, Message, PromptTooLong, UnusableAnswer
from simlayer.runtime.world import World
from simlayer.storage.document import SpecError, convert, describe, to_yaml
from simlayer.tasks.code_text import code_text
from simlayer.world.folder import Contents
from simlayer.world.task_spec import CallSpec, TaskSpec

GUIDE = """\
You write practice scenarios for an assistant that uses tools. Answer with one JSON list of three scenarios, like this:

```json
[{"state": {"lamps": {"hall": {"level": 7}, "attic": {"level": 2}}},
  "request": "The hall is too bright. Dim it by 3, and tell me how the attic lamp is set.",
  "solution": [{"tool": "dim_lamp", "arguments": {"room": "hall", "by": 3}},
               {"tool": "get_lamp", "arguments": {"room": "attic"}}],
  "answer": "2"}]
```

- `state` is where the scenario starts, laid out as the rules or the code expect. Fill it with believable, invented \
records, more than the request needs.
- `request` is what a person would ask. It names no tool, and gives every value that the calls store.
- `solution` is the calls that fulfil it. Each must succeed.
- `answer`, only if the request asks a question, is a short text from a reply that the request does not contain.
Make the scenarios unlike each other."""

_TASKS_A_BATCH = 25
_MOST_BATCHES = 20  # unless it takes more to show every tool once
_TOOLS_A_BATCH = 8
_ROUNDS = 3
_CODE_BUDGET = Budget(_ROUNDS, tokens=1_000_000, seconds=3600)
_FENCE = re.compile(r"```\w*\s*\n(.*?)```", re.DOTALL)


class _Written(Struct):
    request: str
    solution: list[CallSpec]
    state: dict[str, Any] = field(default_factory=dict)
    answer: str | int | float | None = None


def write_scenarios(
    contents: Contents, model: ChatModel, order: VariantOptions, progress: Progress, allow_code: bool
) -> tuple[Contents, list[Scenario], str]:
    """`contents`, with drafted code if it has only a list of tools; the scenarios; and why the last one failed."""
    world = World(contents, allow_code=allow_code)
    if not (contents.recordings or world.code) and world.toolbox.entries.keys() - world.rules.keys():
        # It has no output folder of its own, so its tools name the work that a later run may resume.
        rounds = Rounds(ModelAuthor(model), _CODE_BUDGET, jsontext.digest(world.tools), progress)
        try:
            contents = with_drafted_code(contents, rounds, allow_code=allow_code)
        except NoUsableCode as error:
            return contents, [], str(error)
        rounds.forget()
        world = World(contents, allow_code=allow_code)
    player = WorldPlayer(world)
    if not (tools := player.explained):
        return contents, [], "no tool has rules or code"
    groups = [tools[at : at + _TOOLS_A_BATCH] for at in range(0, len(tools), _TOOLS_A_BATCH)]
    scenarios: dict[str | None, Scenario] = {}
    failure = ""
    for batch in range(batches := max(len(groups), min(_MOST_BATCHES, 2 + order.count // _TASKS_A_BATCH))):
        progress("writing scenarios", batch, batches)
        task = _task(player.world, groups[batch % len(groups)], list(filter(None, scenarios))[-6:], model)
        messages: list[Message] = [{"role": "system", "content": GUIDE}, {"role": "user", "content": task}]
        for attempt in range(_ROUNDS):
            try:
                answer = model.complete(
                    ChatRequest(messages, random.Random(f"{order.seed} {batch} {attempt}").getrandbits(31))
                ).text
            except (PromptTooLong, UnusableAnswer) as error:
                failure = str(error)
                break
            good, flaws = _read(player, answer)
            for scenario in good:
                scenarios.setdefault(scenario.request, replace(scenario, id=f"written-{len(scenarios) + 1}"))
            if not flaws:
                break
            failure, feedback = flaws[-1], "\n".join([*flaws, "Answer with the JSON list, corrected."])
            messages = [*messages[:2], {"role": "assistant", "content": answer}, {"role": "user", "content": feedback}]
    return contents, list(scenarios.values()), failure


def _task(world: World, tools: Sequence[str], earlier: Sequence[str], model: ChatModel) -> str:
    """The fullest description that leaves room for an answer and its correction."""
    rules = [
        msgspec.to_builtins(replace(rule.spec, learned=None)) for tool in tools for rule in world.rules.get(tool, ())
    ]
    for size in (16, 8, 4, 2):
        parts = [
            world.spec.description,
            "The tools:",
            *(_shown_tool(world.toolbox.require(tool).definition, size) for tool in tools),
            rules and f"The rules by which they answer:\n{to_yaml(rules)[: 600 * size]}",
            world.code and f"The code by which they answer:\n{code_text(world)[: 600 * size]}",
            f"A state:\n{jsontext.dumps(world.with_defaults(world.state)).decode()[: 100 * size]}",
            earlier and "These requests exist already:\n" + "\n".join(f"- {text[:200]}" for text in earlier),
        ]
        text = "\n\n".join(part for part in parts if isinstance(part, str))
        if model.count(GUIDE + text) <= model.context - 2 * model.max_tokens:
            break
    return text


def _shown_tool(tool: Tool, size: int) -> str:
    schemas = jsontext.dumps({key: tool[key] for key in ("inputSchema", "outputSchema") if tool.get(key)}).decode()
    return f"{tool_id(tool)}: {str(tool.get('description') or '')[: 100 * size]}\n{schemas[: 200 * size]}"


def _read(player: WorldPlayer, answer: str) -> tuple[list[Scenario], list[str]]:
    """The scenarios that work, and what is wrong with the others."""
    try:
        data = jsontext.loads((_FENCE.findall(answer) or [answer])[-1])
    except ValueError as error:
        return [], [f"the answer is not valid JSON: {error}"]
    good, flaws = [], []
    for number, item in enumerate(data if isinstance(data, list) and data else [data], 1):
        try:
            good.append(_checked(player, item))
        except (UnfairTask, SpecError) as flaw:
            flaws.append(f"scenario {number}: {describe(flaw) if isinstance(flaw, SpecError) else flaw}")
    return good, flaws


def _checked(player: WorldPlayer, item: Json) -> Scenario:
    """Raises `SpecError` or `UnfairTask`."""
    written = convert(item, _Written)
    spec = TaskSpec(id="draft", prompt=written.request, state=written.state, solution=written.solution)
    episode = episode_of(player, spec, written.state)
    if not (calls := [step.action for step in episode.steps]):
        raise UnfairTask("the solution is empty")
    sim = player.start(written.state)
    for call in calls:
        if (move := player.attempt(sim, call)) is None:
            raise UnfairTask(f"{call.tool_id} fails in this state, or no rule fits it")
        sim = move.after
    scenario = distil(player, episode)
    if lacking := find_unstated(player, written.request, scenario.moves) if scenario.moves else []:
        raise UnfairTask(f"neither the request nor an earlier reply gives {lacking[0]!r}")
    scenario.answer = None if written.answer is None else str(written.answer).strip() or None
    add_checks(player, spec, calls, [scenario.answer] if scenario.answer else [], strict=False)
    return scenario
