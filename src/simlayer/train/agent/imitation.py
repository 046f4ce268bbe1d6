"""A start from the tasks' own solutions, for a policy that would otherwise never earn a reward."""

import logging
from collections.abc import Sequence
from os.path import commonprefix
from random import Random
from typing import Any

from msgspec import Struct

from simlayer.adapters.grpo import TrlEnvFactory
from simlayer.adapters.world_set import EpisodeStart
from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject
from simlayer.core.phrasing import counted
from simlayer.core.progress import Progress
from simlayer.invent.search.solver import solve
from simlayer.runtime.rollout import Rollout
from simlayer.runtime.simulation import Simulation
from simlayer.train import tokens
from simlayer.world.task_spec import CallSpec

log = logging.getLogger(__name__)

_DONE = "Done."


class Demonstration(Struct):
    functions: list[JsonObject]
    messages: list[JsonObject]


def make_demonstrations(
    factory: TrlEnvFactory, starts: Sequence[EpisodeStart], progress: Progress, repeats: float = 0.0
) -> list[Demonstration]:
    """Each solution is played with no fault, and kept if it passes.

    The share `repeats` of the calls is made twice, where that does no harm. A policy that never saw one repeated
    does not try it under a fault, and so reinforcement has nothing to reward.
    """
    rows, kept = sorted(factory.rows(starts, progress), key=lambda row: row["world"]), []
    for done, row in enumerate(rows, 1):
        if messages := (repeats and _play_solution(factory, row, repeats)) or _play_solution(factory, row, 0.0):
            kept.append(Demonstration(factory.functions[row["environment"]], messages))
        progress("playing solutions", done, len(rows))
    if not kept:
        raise InputError("there is nothing to imitate: no task has a `solution` that passes, as variants do")
    if len(kept) < len(rows):
        log.warning(
            "not imitating %d of %s, for lack of a `solution` that passes",
            len(rows) - len(kept),
            counted(len(rows), "task"),
        )
    return kept


def tokenize_with_labels(tokenizer: Any, shown: Demonstration, options: JsonObject) -> tokens.Labelled:
    """Only the agent's own turns count in the loss. `options` are for the chat template."""

    def text_of(messages: list[JsonObject], ask: bool = False) -> str:
        given = {"tools": shown.functions, "add_generation_prompt": ask, **options}
        return str(tokenizer.apply_chat_template(messages, tokenize=False, **given))

    text, messages = text_of(shown.messages), shown.messages
    spans = [
        (len(commonprefix([text, text_of(messages[:at], ask=True)])), len(text_of(messages[: at + 1]).rstrip()))  # noqa: RUF071
        for at, message in enumerate(messages)
        if message["role"] == "assistant"
    ]
    return tokens.label_tokens(tokenizer, text, spans)


def solution_of(sim: Simulation) -> tuple[list[CallSpec], str]:
    """The calls and the answer for `sim`'s task. An invented search task gets the reference solver's."""
    assert sim.task is not None
    spec, calls, twin = sim.task.spec, list[CallSpec](), sim.fork()
    if spec.solution or not spec.sql:
        return list(spec.solution), spec.answer or _DONE

    def call(tool: str, arguments: JsonObject) -> str:
        calls.append(CallSpec(tool, arguments))
        return twin.step(tool, arguments).text

    return calls, solve(spec.prompt, call)


def _play_solution(factory: TrlEnvFactory, row: JsonObject, repeats: float) -> list[JsonObject] | None:
    world = factory.worlds.world(row["world"])
    rollout = Rollout.start(world, row["task"], row["seed"], [], factory.rollout_config)
    calls, answer = solution_of(rollout.sim)
    if not calls:
        return None
    names = {world.toolbox.find(tool["name"], tool.get("server")): name for name, tool in rollout.functions.items()}
    messages = [*row["prompt"][:-1], {"role": "user", "content": rollout.prompt}]
    random = Random(f"repeats {row['seed']}")
    for call in (call for call in calls for _ in range(1 + (random.random() < repeats))):
        name = names[entry] if (entry := world.toolbox.find(call.tool)) else call.tool
        made = {"type": "function", "function": {"name": name, "arguments": call.arguments}}
        messages += [
            {"role": "assistant", "content": "", "tool_calls": [made]},
            {"role": "tool", "name": name, "content": rollout.call(name, call.arguments).text},
        ]
    return [*messages, {"role": "assistant", "content": answer}] if rollout.finish(answer).passed else None
