"""Messages as the text that a local model reads, in inference and in training alike."""

from collections.abc import Sequence
from typing import Any

from simlayer.core.jsontext import JsonObject
from simlayer.models.chat import Message


def chat_text(
    tokenizer: Any,
    messages: Sequence[Message],
    *,
    ask: bool = True,
    thinking: bool | None = False,
    tools: Sequence[JsonObject] = (),
) -> str:
    """With `ask`, it ends where the model's answer begins. Encode it with no special tokens added."""
    if tokenizer.chat_template is None:
        begins = tokenizer.encode("")[:1] == [tokenizer.bos_token_id]
        return (tokenizer.bos_token if begins else "") + "".join(f"{message['content']}\n\n" for message in messages)
    text: str = tokenizer.apply_chat_template(
        list(messages), tools=list(tools) or None, add_generation_prompt=ask, tokenize=False, enable_thinking=thinking
    )
    return text
