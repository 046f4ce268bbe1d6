"""Noticing a tool call that a server passed on as text, because it has no parser for the model's syntax.

Such a call is not carried out. The same model on the same server would make no call in use, so a pass would be false.
"""

import re
from collections.abc import Collection

# What the model families put before a call. They stand in no ordinary answer, unless that quotes one as code.
_MARKERS = (
    r"<(?:\w+:)?(?:tool_?calls?|function_?calls?|tool_use|tools)>",  # Hermes, Qwen, GLM, MiniMax, Seed
    r"<function[= ]|<invoke name=",  # Qwen3-Coder, Llama, and the XML of others
    r"\[TOOL_(?:CALLS|REQUEST)\]",  # Mistral, LM Studio
    r"<[|\uff5c][^<>\s]*(?:tool[_\u2581]call|python_(?:tag|start)|DSML|action_start)[^<>\s]*",  # special tokens
    r"\bto=functions\.",  # gpt-oss
    r"```tool_(?:code|call)|<start_function_call>",  # Gemma
    r"\bfunctools\[",  # Phi
)
_MARKED = re.compile(rf"(?<!`)(?:{'|'.join(_MARKERS)})", re.IGNORECASE)
_NAME_WITHIN = 200  # characters after a marker


def has_unparsed_call(text: str, tools: Collection[str], *, server_parses: bool) -> bool:
    """Once the server has parsed a call (`server_parses`), one with no marker is taken for the agent's own report."""
    names = "|".join(map(re.escape, tools)) or "(?!)"
    for marker in _MARKED.finditer(text):
        if re.search(rf"\b(?:{names})\b|\"name\"\s*:", text[marker.end() : marker.end() + _NAME_WITHIN]):
            return True
    name, arguments = (
        rf"\"(?:name|tool|function)\"\s*:\s*\"(?:{names})\"",
        r"\"(?:arguments|parameters|args|input)\"\s*:",
    )
    unmarked = (
        rf"\{{[^{{}}]{{0,100}}{name}\s*,\s*{arguments}",
        rf"\{{\s*{arguments}.{{0,2000}}?{name}",
        rf"\A(?:```\w*\s*)?\[?\s*(?:{names})\(.*\)\s*\]?\s*(?:```)?\Z",  # the whole reply, written as Python
        rf"^Action:\s*(?:{names})\s*\nAction Input:",
    )
    return not server_parses and bool(re.search("|".join(unmarked), text, re.DOTALL | re.MULTILINE))
