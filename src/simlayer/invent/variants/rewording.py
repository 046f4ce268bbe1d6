"""Prompts in a language model's words. One that loses a value, tells the answer or helps a cheater is dropped."""

import logging
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from simlayer.core.phrasing import counted
from simlayer.core.progress import Progress
from simlayer.faults.fault import listed
from simlayer.invent.variants.playing import WorldPlayer, fields
from simlayer.invent.variants.proof import flaw_in, play_solution
from simlayer.models.chat import ChatModel, ChatRequest, Message, PromptTooLong, UnusableAnswer
from simlayer.tasks.checks import says
from simlayer.world.task_spec import CheckSpec, TaskSpec

log = logging.getLogger(__name__)

GUIDE = """\
Rewrite the request below as {} would type it to an assistant. Ask for the same things in the same order, and for \
nothing more. Keep every quoted text, path and number exactly. Do not carry it out or answer it. \
Put the new request inside <request> tags."""

_VOICES = ("a hurried colleague", "a polite customer", "a precise engineer", "a chatty manager", "a newcomer")
_LITERAL = re.compile(r'"((?:[^"\\]|\\.)+)"|`([^`]+)`|(?<!^)(?<![\w.])(\d+(?:\.\d+)?)', re.MULTILINE)


def reword_prompts(
    player: WorldPlayer, tasks: Sequence[TaskSpec], model: ChatModel, seed: int, progress: Progress
) -> list[TaskSpec]:
    """The tasks with a model's wording of their prompts, where that passes every test."""
    results: list[TaskSpec] = []
    pool = ThreadPoolExecutor(model.settings.concurrency)
    try:
        for task in pool.map(
            lambda numbered: _reworded(player, numbered[1], model, seed + numbered[0]), enumerate(tasks)
        ):
            progress("rewording", len(results), len(tasks))
            results.append(task)
    finally:
        pool.shutdown(cancel_futures=True)
    if kept := sum(new is old for new, old in zip(results, tasks, strict=True)):
        log.warning(
            "kept %d of %s unchanged, since the model's wording was unusable", kept, counted(len(tasks), "prompt")
        )
    return results


def _reworded(player: WorldPlayer, task: TaskSpec, model: ChatModel, seed: int) -> TaskSpec:
    guide = GUIDE.format(_VOICES[seed % len(_VOICES)])
    messages: list[Message] = [{"role": "system", "content": guide}, {"role": "user", "content": task.prompt}]
    try:
        found = re.findall(
            r"<request>(.*?)</request>", model.complete(ChatRequest(messages, abs(seed))).text, re.DOTALL
        )
    except (PromptTooLong, UnusableAnswer):
        return task
    prompt = found[-1].strip() if found else ""
    values = [str(value) for _, value in fields([call.arguments for call in task.solution])]
    needed = ["".join(groups) for groups in _LITERAL.findall(task.prompt)] + values
    hidden = [part for check in task.checks if isinstance(check, CheckSpec) for part in listed(check.answer_gives)]
    keeps = all(
        text in prompt and says(prompt, text) for text in needed if text in task.prompt and says(task.prompt, text)
    )
    if not prompt or not keeps or any(says(prompt, part) for part in hidden):
        return task
    new = replace(task, prompt=prompt)
    return (
        task if hidden and flaw_in(player, new, play_solution(player, new)) else new
    )  # only an answer's check reads the prompt
