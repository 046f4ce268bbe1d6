"""Taking the answer out of what a model wrote."""

import re
from typing import Final

from simlayer.core import jsontext
from simlayer.core.jsontext import NOT_JSON, Json

OBSERVATION: Final = "predicted_observation"
PATCH: Final = "state_patch"
STRUCTURED: Final = "structured_content"
ERROR: Final = "is_error"
HEADING: Final = "**Environment Observation:**"
ASKED_FOR: Final = f"environment's observation inside <{OBSERVATION}> tags"


def _block(tag: str) -> str:
    return rf"<{tag}>((?:(?!</?{tag}>).)*+)</{tag}>"


# A finished observation is matched too, so that think tags in it (a file that has them, say) stay text.
_THOUGHT = re.compile(rf"<think>(?P<thought>.*?)(?:</think>|\Z)|(?P<end></think>)|{_block(OBSERVATION)}", re.DOTALL)
_BLOCKS = {tag: re.compile(_block(tag), re.DOTALL) for tag in (OBSERVATION, PATCH, STRUCTURED, ERROR)}
_EXTRAS = re.compile(rf"<({PATCH}|{STRUCTURED}|{ERROR})>.*?(?:</\1>|\Z)", re.DOTALL)
_NEXT_TURN = re.compile(r"\n### Turn \d")
_FENCED = re.compile(r"\s*```[\w-]*\n(.*?)\n?```\s*", re.DOTALL)


class MalformedAnswer(Exception):
    """What is wrong with an answer, in words that the model can act on."""


def split_reasoning(text: str) -> tuple[str, str]:
    """The text without `<think>` blocks (closed, unclosed or missing their opening), and what they held."""
    for thought, rest in (("", text), text.partition("</think>")[::2]):
        if isinstance(jsontext.parsed(rest), dict):  # whose strings may hold think tags
            return rest, thought.strip().removeprefix("<think>").strip()
    kept, thoughts, at = "", [], 0
    for found in _THOUGHT.finditer(text):
        if found["thought"] is not None:
            kept += text[at : found.start()]
            thoughts.append(found["thought"])
        elif found["end"]:
            thoughts.append(kept + text[at : found.start()])
            kept = ""
        else:
            continue
        at = found.end()
    return kept + text[at:], "\n".join(thoughts).strip()


def observation(text: str, *, truncated: bool = False) -> str:
    """The last tagged block, or with no tag the remaining text. Raises `MalformedAnswer`."""
    text = split_reasoning(text)[0]
    if blocks := _BLOCKS[OBSERVATION].findall(text):
        block: str = blocks[-1]
        if block.startswith("\n"):  # the tags have lines of their own; any further white space is the environment's
            block = block[1:].removesuffix("\n")
        return block.removeprefix(HEADING).removeprefix("\n") if block.startswith(HEADING) else block
    if ASKED_FOR in text:
        raise MalformedAnswer("it repeats the request")
    text = _EXTRAS.sub("", text.rpartition(f"<{OBSERVATION}>")[2]).replace(f"</{OBSERVATION}>", "")
    text, *invented_turns = _NEXT_TURN.split(text.strip(), maxsplit=1)
    if truncated and not invented_turns:
        raise MalformedAnswer("it ran past the token limit")
    if not (text := text.removeprefix(HEADING).strip()):
        raise MalformedAnswer("it is empty")
    return text


def is_tagged(text: str) -> bool:
    """Whether tags say where the observation begins and ends."""
    return _BLOCKS[OBSERVATION].search(text) is not None


def tag_observation(text: str) -> str:
    """The block from which `observation` takes exactly `text`."""
    inner = f"\n{text}\n" if text.startswith("\n") else text
    return f"<{OBSERVATION}>{inner}</{OBSERVATION}>"


def with_reasoning(thought: str, text: str) -> str:
    return f"<think>\n{thought}\n</think>\n\n{text}"


def is_error(text: str) -> bool:
    return (_beside(text, ERROR) or "").strip().lower() == "true"


def read_structured(text: str) -> Json:
    """The structured content, or `NOT_JSON`."""
    return jsontext.parsed(strip_fence(_beside(text, STRUCTURED) or ""))


def patch(text: str) -> list[Json] | None:
    """The operations of the patch, or `None` if there is none. Raises `MalformedAnswer`."""
    if (block := _beside(text, PATCH)) is None:
        bare = jsontext.parsed(strip_fence(text))
        untagged = isinstance(bare, list) and bare and all(isinstance(part, dict) and "op" in part for part in bare)
        return bare if untagged else None
    if (value := jsontext.parsed(strip_fence(block))) is NOT_JSON:
        raise MalformedAnswer("the patch is not valid JSON")
    return operations(value)


def operations(value: Json) -> list[Json]:
    """A patch as a list. Raises `MalformedAnswer`."""
    if not isinstance(value, dict | list):
        raise MalformedAnswer("the patch is not a complete list of operations")
    return value if isinstance(value, list) else [value]


def strip_fence(text: str) -> str:
    """What a Markdown code block holds, if `text` is one."""
    return found[1] if (found := _FENCED.fullmatch(text)) else text


def _beside(text: str, tag: str) -> str | None:
    """The last block of this tag outside the observation, which may quote anything that the agent wrote."""
    blocks: list[str] = _BLOCKS[tag].findall(_BLOCKS[OBSERVATION].sub("", split_reasoning(text)[0]))
    return blocks[-1] if blocks else None
