"""Parts of a prompt or of an answer's frame that a model has let into the reply, where an agent would read them."""

import re
from collections.abc import Callable

from simlayer.core import jsontext
from simlayer.core.jsontext import Json
from simlayer.core.state import leaves
from simlayer.models.answer import ERROR, OBSERVATION, STRUCTURED, MalformedAnswer

_QUOTE = r"""\\*["']?"""  # JSON inside a string has its quotes escaped, and a model may use others or none
_KINDS = {
    "an operation of a patch": rf"\bop{_QUOTE}\s*:\s*{_QUOTE}(add|replace|remove|move|copy)\b",
    "a heading for a patch": r"\b(state|json)[ _-]?patch\b|^\W*patch\W*:|^[#*< ]+patch\b",
    "a tag or key of the answer": rf"\b({OBSERVATION}|{STRUCTURED}|{ERROR})\b|[\"']observation{_QUOTE}\s*:",
    "a heading of the prompt": (
        r"^### Turn \d|\*\*(Action|Current State|Task Instruction|Environment Observation):\*\*"
        r"|Simulation Instruction|from other episodes, whose state may differ"
    ),
}
_PATTERNS = {kind: re.compile(pattern, re.IGNORECASE | re.MULTILINE) for kind, pattern in _KINDS.items()}


def refuse_scaffolding(text: str, environment: Callable[[], Json]) -> None:
    """Raises `MalformedAnswer`, since cutting it out could leave a heading behind or take a part of the reply.

    `environment` gives the call, the state and the known replies. What they hold, such as a file with a JSON Patch in
    it, may be in a reply too.
    """
    for kind, pattern in _PATTERNS.items():
        if pattern.search(text) and not pattern.search(_as_text(environment())):
            raise MalformedAnswer(f"the observation has {kind} in it; it must be only what the environment returns")


def _as_text(value: Json) -> str:
    return "\n".join([jsontext.canonical(value), *(leaf for _, leaf in leaves(value) if isinstance(leaf, str))])
