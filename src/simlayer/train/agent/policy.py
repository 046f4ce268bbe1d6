"""A policy's tokenizer, which has to write tool calls and read them back."""

from typing import Any

from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject
from simlayer.models.chat import Message
from simlayer.models.chat_text import chat_text
from simlayer.models.local_tools import JsonCalls

CALL_TAGS = ("<tool_call>", "</tool_call>")

_TEMPLATE = """\
{%- set has_system = messages[0].role == 'system' %}
{%- if tools or has_system %}
    {{- '<|im_start|>system\\n' + (messages[0].content if has_system else '') }}
    {%- if tools %}
        {{- '\\nTo use a tool, write <tool_call>{"name": NAME, "arguments": {...}}</tool_call>. The tools:' }}
        {%- for tool in tools %}{{ '\\n' }}{{ tool.function | tojson }}{% endfor %}
    {%- endif %}
    {{- '<|im_end|>\\n' }}
{%- endif %}
{%- for message in messages[(1 if has_system else 0):] %}
    {{- '<|im_start|>' + message.role + '\\n' + (message.content or '') }}
    {%- for call in message.tool_calls or [] %}
        {{- '<tool_call>' }}{{ {'name': call.function.name, 'arguments': call.function.arguments} | tojson }}
        {{- '</tool_call>' }}
    {%- endfor %}
    {{- '<|im_end|>\\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"""


def with_tools(tokenizer: Any, name: str) -> Any:
    """Gives the tokenizer a way to read calls, if it has none.

    A ChatML model whose template knows no tools, as small ones often are, also gets one that does, and keeps it.
    """
    from trl.chat_template_utils import add_response_schema, supports_tool_calling

    if not supports_tool_calling(tokenizer):
        if tokenizer.eos_token != "<|im_end|>":
            raise InputError(f"the chat template of {name} cannot call tools; choose a model that can, or a ChatML one")
        tokenizer.chat_template = _TEMPLATE
        tokenizer.response_template = _response_template(tokenizer)
    if getattr(tokenizer, "response_template", None) is None:
        try:
            add_response_schema(tokenizer)
        except ValueError:  # TRL knows a template only by its exact text
            if JsonCalls.of(tokenizer) != (CALL_TAGS[0], "name", "arguments"):
                raise InputError(
                    f"TRL cannot read the tool calls of {name}; put a `response_template` in its tokenizer_config.json"
                ) from None
            tokenizer.response_template = _response_template(tokenizer)
    return tokenizer


def _response_template(tokenizer: Any) -> JsonObject:
    """For a chat template that writes each call as JSON between `CALL_TAGS`."""
    hello: list[Message] = [{"role": "user", "content": "Hello"}]
    said, asked = (chat_text(tokenizer, hello, ask=ask, thinking=None) for ask in (False, True))
    return {
        "start_anchor": asked.removeprefix(said),
        "defaults": {"role": "assistant"},
        "fields": {
            "content": {"content": "text", "close": tokenizer.eos_token},
            "tool_calls": {
                "content": "json",
                "open": CALL_TAGS[0],
                "close": CALL_TAGS[1],
                "repeats": True,
                "transform": {"type": "function", "function": "{content}"},
            },
        },
    }
