"""A language model as the author: one request for each round."""

import asyncio
import re
from collections.abc import Iterator

from simlayer.authoring import blocks
from simlayer.authoring.author import Assignment, Attempt, Draft
from simlayer.authoring.prompt import system_prompt, task_prompt
from simlayer.core.errors import InputError
from simlayer.core.jsontext import encodable, parsed
from simlayer.models.chat import ChatModel, ChatRequest, Completion, Message, PromptTooLong, UnusableAnswer

_LONGEST_PROMPT = 150_000  # tokens; more recordings than that cost more than they teach
_SPARE = 64  # tokens that a chat template adds
_FENCE = re.compile(r"^ {0,3}(?:`{3,}|~{3,})[ \t]*([^\s`]*)[^\n`]*$", re.MULTILINE)
_IMPORT = re.compile(r"^(import|from) simlayer\b", re.MULTILINE)


class ModelAuthor:
    """An `Author`."""

    def __init__(self, model: ChatModel) -> None:
        self._model = model

    def write(self, assignment: Assignment) -> Attempt:
        try:
            completion, tokens = self._ask(assignment)
        except TimeoutError:
            return Attempt(failure="it ran out of time", final=True)
        except UnusableAnswer as error:
            return Attempt(failure=str(error), final=True)
        if (
            draft := read_answer(encodable(completion.text), assignment.draft, truncated=completion.truncated)
        ) is not None:
            return Attempt(draft, tokens=tokens)
        if completion.truncated:
            return Attempt(failure="the answer ran past the token limit; think less, and write less", tokens=tokens)
        return Attempt(failure="the answer has no ```python block", tokens=tokens)

    def _ask(self, assignment: Assignment) -> tuple[Completion, int]:
        """The answer, and the tokens that it took. A prompt that the server refuses is made shorter."""
        model, system, left, most = self._model, system_prompt(), assignment.left, _LONGEST_PROMPT
        while True:
            answer_room = min(model.max_tokens, left.tokens // 3)
            room = min(model.context, left.tokens) - answer_room
            most = min(most, room - model.count(system) - _SPARE)
            if (task := task_prompt(assignment, most, model.count)) is None:
                if left.tokens < model.context:
                    raise UnusableAnswer("too few tokens are left for another request; raise --max-tokens")
                raise InputError(f"the task does not fit {model.name}'s context of {model.context:,} tokens")
            messages: list[Message] = [{"role": "system", "content": system}, {"role": "user", "content": task}]
            request = ChatRequest(messages, assignment.number, answer_room if answer_room < model.max_tokens else None)
            try:
                said = asyncio.run(asyncio.wait_for(model.acomplete(request), left.seconds))
            except PromptTooLong:
                most = model.count(task) * 2 // 3
            else:
                return said, said.prompt_tokens + said.completion_tokens or model.count(system + task + said.text)


def read_answer(answer: str, earlier: Draft, *, truncated: bool = False) -> Draft | None:
    """The draft that an answer gives: a whole file, or changes to the `earlier` one, and perhaps a state."""
    found = list(_fenced(answer.replace("\r\n", "\n"), truncated))
    sources = [text for kind, text in found if kind.startswith("py") or _IMPORT.search(text)]
    states = [data for kind, text in found if "json" in kind and isinstance(data := parsed(text), dict)]
    state = states[-1] if states else earlier.state
    if whole := [text for text in sources if _IMPORT.search(text) and "def " in text]:
        # A sketch may come before the file, and a corrected file after it.
        longest = max(map(len, whole))
        return Draft([text for text in whole if 2 * len(text) >= longest][-1], state)
    if not sources:
        return Draft(earlier.source, state) if states and earlier.source else None
    source = earlier.source or "import simlayer\n"
    if not all(map(blocks.is_python, [source, *sources])):
        return Draft("\n\n".join([source, *sources]), state)  # `check` then names the line
    return Draft(blocks.patched(source, blocks.split("\n\n" + "\n\n".join(sources))), state)


def _fenced(answer: str, truncated: bool) -> Iterator[tuple[str, str]]:
    """Each code block after its label. Python may have fences in its strings, so it ends at one where it parses."""
    fences, done = list(_FENCE.finditer(answer)), 0
    if not fences and not truncated and _IMPORT.search(answer):
        yield "python", answer.strip() + "\n"
    for at, opening in enumerate(fences):
        if opening.start() >= done:
            ends = [(each.start(), each.end()) for each in fences[at + 1 :] if not each[1]]
            if not (ends := ends or [(len(answer), len(answer))] * (not truncated)):
                return
            kind, start = opening[1].lower(), opening.end() + 1
            parses = (end for end in ends if kind.startswith("py") and blocks.is_python(answer[start : end[0]]))
            stop, done = next(parses, ends[0])
            yield kind, answer[start:stop].rstrip() + "\n"
