"""What one server accepts in a request. It is learned from refusals, so there is no table of models to go stale."""

import logging
import re
from typing import Final

from simlayer.core.jsontext import JsonObject
from simlayer.models.responses_api import OUTPUT_ITEMS, as_request

log = logging.getLogger(__name__)

# Where servers put a turn's reasoning. Those that need it back refuse a history without it.
REASONING_FIELDS: Final = (
    "reasoning_content",
    "reasoning_details",
    "reasoning",
    "thinking_blocks",
    "extra_content",
    OUTPUT_ITEMS,
)

_OPTIONAL = ("chat_template_kwargs", "max_tokens", "seed", "temperature", "include")
_NOT_TAKEN = re.compile(
    r"unsupported|not support|unrecognized|unknown|unexpected|extra|not permitted|deprecated|only \S+ is allowed", re.I
)
_SCHEMA_REFUSED = re.compile(r"response.?format|schema|grammar|structured.?output|guided|text\.format", re.I)
_WANTS_RESPONSES = re.compile(r"v1/responses|responses (api|endpoint)", re.I)
_TOKEN_LIMIT = re.compile(r"max_?(completion_|output_?)?tokens", re.I)
_OUT_OF_RANGE = re.compile(r"too large|range|maximum|at most|less than|exceed", re.I)
_LOWEST_LIMIT = 1024  # a smaller number in a refusal is a status or the start of a range


class Dialect:
    """Adapts chat requests to one server. `user_fields` go into every request, and are never dropped."""

    def __init__(self, user_fields: JsonObject, *, uses_responses: bool) -> None:
        self.user_fields, self.uses_responses = user_fields, uses_responses
        self._dropped: set[str] = set()
        self._most_tokens: int | None = None

    def request(self, chat: JsonObject) -> JsonObject:
        body = chat | {"messages": [self._without_dropped(message) for message in chat["messages"]]}
        if "response_format" in self._dropped:  # the Responses API has another name for it
            body.pop("response_format", None)
        if (tokens := body.pop("max_tokens", None)) is not None:
            renamed = "max_tokens" in self._dropped or "max_completion_tokens" in self.user_fields
            body["max_completion_tokens" if renamed else "max_tokens"] = min(tokens, self._most_tokens or tokens)
        body |= self.user_fields
        body = as_request(body) if self.uses_responses else body
        return {name: value for name, value in self._without_dropped(body).items() if value is not None}

    def learn(self, sent: JsonObject, refusal: str) -> None:
        """Change later requests, if the refusal of `sent` says how."""
        if _WANTS_RESPONSES.search(refusal) and "messages" in sent:
            self.uses_responses = True
        elif limit := _lower_limit(sent, refusal):
            log.warning("%s writes at most %d tokens in an answer", sent["model"], limit)
            self._most_tokens = limit
        elif name := self._refused_field(sent, refusal):
            log.info("%s does not take %s", sent["model"], name)
            self._dropped.add(name)

    def _refused_field(self, sent: JsonObject, refusal: str) -> str | None:
        names = [name for name in _OPTIONAL if name in sent and name not in self.user_fields]
        names += [name for name in REASONING_FIELDS if any(name in turn for turn in sent.get("messages", ()))]
        named = [name for name in names if _NOT_TAKEN.search(refusal) and re.search(rf"\b{name}\b", refusal)]
        has_schema = sent.keys() & {"response_format", "text"} and "response_format" not in self.user_fields
        return next(iter(named), "response_format" if has_schema and _SCHEMA_REFUSED.search(refusal) else None)

    def _without_dropped(self, fields: JsonObject) -> JsonObject:
        return {name: value for name, value in fields.items() if name not in self._dropped}


def _lower_limit(sent: JsonObject, refusal: str) -> int | None:
    asked = next((value for name, value in sent.items() if _TOKEN_LIMIT.fullmatch(name)), None)
    if not (isinstance(asked, int) and _TOKEN_LIMIT.search(refusal) and _OUT_OF_RANGE.search(refusal)):
        return None
    return max((n for n in map(int, re.findall(r"\b\d{4,7}\b", refusal)) if _LOWEST_LIMIT <= n < asked), default=None)
