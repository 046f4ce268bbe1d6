"""Rows as token ids, with labels on the part that a stage learns."""

from typing import Any

from simlayer.models import answer
from simlayer.models.chat import Message
from simlayer.models.chat_text import chat_text
from simlayer.train.data.rows import Example, Transcript

IGNORED = -100

Labelled = dict[str, list[int]]


def label_tokens(tokenizer: Any, text: str, spans: list[tuple[int, int]]) -> Labelled:
    """A token counts in the loss if it ends inside one of these spans of characters."""
    encoded = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
    pairs = zip(encoded["input_ids"], encoded["offset_mapping"], strict=True)
    labels = [token if any(start < end <= stop for start, stop in spans) else IGNORED for token, (_, end) in pairs]
    return {"input_ids": encoded["input_ids"], "labels": labels}


def of_transcript(tokenizer: Any, row: Transcript) -> Labelled:
    if len(row.messages) == 1:
        text = row.messages[0]["content"] + tokenizer.eos_token
        return label_tokens(tokenizer, text, [(0, len(text))])
    text, spans, at = chat_text(tokenizer, row.messages, ask=False), [], 0
    for message, learn in zip(row.messages, row.learn, strict=True):
        for content in (message["content"], message["content"].strip()):  # some templates trim a message
            if (start := text.find(content, at)) >= 0:
                at = start + len(content)
                at += len(tokenizer.eos_token) if text.startswith(tokenizer.eos_token, at) else 0
                spans += [(start, at)] if learn else []
                break
    return label_tokens(tokenizer, text, spans)


def of_example(tokenizer: Any, row: Example, *, traces: bool) -> Labelled:
    """The two parts are encoded apart, as they are when the model answers."""
    prompt = chat_text(tokenizer, row.prompt, thinking=traces)
    said = answer.with_reasoning(row.trace, row.answer) if traces else row.answer
    if opens_thinking(tokenizer, row, traces=traces):
        said = said.removeprefix("<think>").lstrip("\n")
    asked, answered = (tokenizer.encode(text, add_special_tokens=False, verbose=False) for text in (prompt, said))
    answered.append(tokenizer.eos_token_id)
    return {"input_ids": asked + answered, "labels": [IGNORED] * len(asked) + answered}


def opens_thinking(tokenizer: Any, row: Example, *, traces: bool) -> bool:
    """Whether the chat template opens the block itself, so that an answer begins inside it."""
    return chat_text(tokenizer, row.prompt, thinking=traces).rstrip().endswith("<think>")


def to_sample_from(tokenizer: Any, row: Example) -> str | list[Message]:
    """The prompt for TRL, which applies a chat template itself, and puts the beginning token before plain text."""
    if tokenizer.chat_template is not None:
        return row.prompt
    return chat_text(tokenizer, row.prompt).removeprefix(tokenizer.bos_token or "")
