"""Reasoning traces from a teacher model, by rejection sampling. The model cache keeps them over a restart."""

import asyncio
from collections.abc import Sequence

from msgspec.structs import replace

from simlayer.core.errors import ModelError
from simlayer.core.phrasing import counted
from simlayer.core.progress import Progress
from simlayer.models import answer
from simlayer.models.chat import ChatModel, ChatRequest, Completion, Message
from simlayer.train.config import Sft
from simlayer.train.data.rows import Example
from simlayer.train.rewards import Rewarder

# Samples differ in how they are asked, as well as by chance.
_NUDGES = (
    "First work out briefly what happens, then answer.",
    "Before you answer, check the action against the state and the earlier turns, in a few sentences.",
    "Say in a few steps whether the action succeeds, what it changes and how the reply is laid out. Then answer.",
)


def taught(
    examples: Sequence[Example], teacher: ChatModel, rewarder: Rewarder, options: Sft, progress: Progress
) -> list[Example]:
    """The examples that the teacher got right enough, each with its best try's reasoning and the true answer."""
    done = 0

    async def best(example: Example) -> Example | None:
        nonlocal done
        asked = example.put_to(teacher)
        tries = await asyncio.gather(*(teacher.acomplete(_request(asked, n)) for n in range(options.samples)))
        scored = [(await rewarder.reward(said.text, asked), thought) for said in tries if (thought := _thought(said))]
        progress("asking the teacher", done := done + 1, len(examples))
        reward, thought = max(scored, key=lambda pair: (pair[0], -len(pair[1])), default=(-1.0, ""))
        return replace(example, trace=thought) if reward >= options.threshold else None

    async def all_of_them() -> list[Example | None]:
        return await asyncio.gather(*map(best, examples))

    if not (kept := [example for example in asyncio.run(all_of_them()) if example is not None]):
        raise ModelError(
            f"{teacher.name} gave no reasoned answer with a reward of {options.threshold:g} to any of "
            f"{counted(len(examples), 'prompt')}; lower sft.threshold, or use another teacher or none"
        )
    return kept


def _request(example: Example, number: int) -> ChatRequest:
    *earlier, last = example.prompt
    nudged: Message = {"role": "user", "content": f"{last['content']}\n\n{_NUDGES[number % len(_NUDGES)]}"}
    return ChatRequest([*earlier, nudged], number, thinking=True)


def _thought(said: Completion) -> str:
    """A model with no thinking mode reasons in the text before its answer."""
    return (said.reasoning or said.text.partition(f"<{answer.OBSERVATION}>")[0]).strip()
