"""How an environment words its errors, from those that it was seen to give.

An error of a fault's own kind is reused whole. Any other shows the frame: a prefix or a JSON shape, the flag, the code.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.error_replies import reads_as_error
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Action, Observation, Step, qualified
from simlayer.core.state import ABSENT, KeyPath, leaves, set_in
from simlayer.faults.replies import dump_like

STATUS: Final = {
    "bad_arguments": 400,
    "auth_expired": 401,
    "permission_denied": 403,
    "read_only": 403,
    "unknown_tool": 404,
    "rate_limit": 429,
    "timeout": 504,
    "disk_full": 507,
}

# A hole is a name between these. In JSON, one that starts with `#` stands for a number, quotes and all.
OPEN, CLOSE = "\ue000", "\ue001"
_HOLE = re.compile(f'"{OPEN}#(.*?){CLOSE}"|{OPEN}(.*?){CLOSE}')

_KINDS = {
    "rate_limit": r"rate.?limit|too many requests|throttl",
    "timeout": r"timed out|\btime.?out(?:error)?\b(?! (?:must|should|is|value|param|arg))|deadline exceeded",
    "auth_expired": r"(?:token|session|credentials?)[ _](?:has |have |is )?expired|unauthenticated|\bunauthori[sz]ed",
    "permission_denied": r"permission[ _]denied|access[ _](?:is )?denied|\bforbidden\b",
    "read_only": r"read.?only (?:file system|database|mode)",
    "disk_full": r"no space left|disk (?:is )?full",
    "error": r"internal[ _](?:server[ _])?error|(?:service|temporarily)[ _]unavailable|bad gateway",
}
_WORD = (
    rf"(?:{OPEN}tool{CLOSE}|-?\d{{5}}|api|an?|call(?:ing)?|execut\w+|in|mcp|occurred|request|running|the|tool|while)"
)
_LABEL = rf"(?:{_WORD}\W{{1,2}})*(?:error|err|exception|failed|failure|fatal)(?:\W{{1,2}}{_WORD})*"
_PREFIX = re.compile(rf"(?:\W{{0,2}}{_LABEL}(?:['\"`]?:|\]:?| -)\s+)*", re.IGNORECASE)
_SPAN = re.compile(r"\d+(?:\.\d+)?(?= ?(ms|millis\w*|s|secs?|seconds?)\b)|(?<=retry.after: )\d+", re.IGNORECASE)
_MESSAGE_KEYS = ("message", "msg", "detail", "description", "error", "reason")
_CODE_KEYS = re.compile(r"code|type|kind|status|reason|error|name", re.IGNORECASE)
_REQUEST_FAULTS = (-32600, -32601, -32602)  # JSON-RPC codes that blame the call


class Phrase(Struct, frozen=True):
    """One wording. Its holes are `tool`, `problem`, `seconds`, `millis`, `status`, `kind`, `KIND` and `args.NAME`."""

    text: str
    is_error: bool = True
    code: int | None = None
    in_json: bool = False

    def parts(self) -> Iterator[tuple[str, str | None]]:
        """Fixed text, and the hole after it."""
        done = 0
        for hole in _HOLE.finditer(self.text):
            yield self.text[done : hole.start()], hole[1] or hole[2]
            done = hole.end()
        yield self.text[done:], None


class ErrorTemplates:
    """Phrases by the name of an error mode: a kind or `default`, with `server/` before it where there is one."""

    def __init__(self, steps: Iterable[Step] = ()) -> None:
        seen: dict[str, Counter[Phrase]] = {}
        distinct = {(step.action.tool_id, step.observation): step for step in steps if step.reply.failed}
        for step in distinct.values():
            for name, phrase in _phrases(step):
                seen.setdefault(qualified(name, step.server), Counter())[phrase] += 1
        self.phrases: Mapping[str, Phrase] = {name: counts.most_common(1)[0][0] for name, counts in seen.items()}

    def word(self, mode: str, action: Action, problem: str, seconds: float) -> Observation:
        values: JsonObject = {f"args.{name}": value for name, value in action.arguments.items()}
        values |= {"tool": action.tool, "problem": problem, "seconds": f"{seconds:g}", "millis": round(seconds * 1000)}
        values |= {"status": status_for(mode), "kind": mode, "KIND": mode.upper()}
        known = (self.phrases.get(name) for name in mode_names(mode, action.server))
        phrase = next((p for p in known if p and all(hole in (None, *values) for _, hole in p.parts())), _PLAIN)
        text = ""
        for fixed, hole in phrase.parts():
            value = "" if hole is None else str(values[hole])
            text += fixed + (json.dumps(value, ensure_ascii=False)[1:-1] if phrase.in_json else value)
        error = None if phrase.code is None else {"code": phrase.code, "message": text}
        return Observation(text, is_error=phrase.is_error, error=error)


def status_for(mode: str) -> int:
    """The HTTP status of an error mode. On a route, a mode may be the status itself."""
    return int(mode) if mode.isdecimal() else STATUS.get(mode, 500)


def fault_kind_in(text: str) -> str | None:
    """The kind of fault that an error's words describe."""
    return next((kind for kind, pattern in _KINDS.items() if re.search(pattern, text, re.IGNORECASE)), None)


def mode_names(mode: str, server: str | None) -> tuple[str, ...]:
    """The error modes that may word `mode`, best first."""
    return qualified(mode, server), mode, qualified("default", server), "default"


def _hole(name: str) -> str:
    return f"{OPEN}{name}{CLOSE}"


_PLAIN = Phrase(f"Error: {_hole('problem')}")


def _phrases(step: Step) -> Iterator[tuple[str, Phrase]]:
    if len(step.observation) > 2000 or OPEN in step.observation:
        return
    code = step.error.get("code") if step.error else None
    data = jsontext.parsed(step.observation)
    phrase = Phrase("", step.reply.is_error, code if type(code) is int else None, isinstance(data, dict))
    text = _without_call(step.observation, step, phrase.in_json)
    said = _HOLE.sub("", text)
    if kind := fault_kind_in(said):
        yield kind, replace(phrase, text=_with_retry_time(text, phrase.in_json) if kind == "rate_limit" else text)
    if phrase.code in _REQUEST_FAULTS or (kind and phrase.code):
        phrase = replace(phrase, code=-32603)
    if phrase.in_json and isinstance(data := jsontext.parsed(text), dict):
        frame = replace(phrase, text=dump_like(_frame(data), text, escape=False))
    else:
        prefix = re.sub(r"-3260[012]", "-32603", _prefix(text))
        frame = replace(phrase, text=prefix + _hole("problem"), in_json=False)
    # "Event not found." with no flag has no frame: another problem in its place would not read as an error.
    if frame.is_error or reads_as_error(_HOLE.sub("1", frame.text)):
        yield "default", frame


def _prefix(text: str) -> str:
    found = _PREFIX.match(text)
    return found[0] if found else ""


def _without_call(text: str, step: Step, in_json: bool) -> str:
    """`text` with holes where it repeats the tool's name or an argument."""
    names = {
        str(value): f"args.{name}"
        for name, value in step.arguments.items()
        if name.isidentifier() and ((type(value) is str and len(value) > 1) or (type(value) is int and value > 999))
    }
    names[step.tool] = "tool"
    values = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    pattern = re.compile(rf"(?<!\w)(?:{values})(?!\w)" + (r'(?!"\s*:)' if in_json else ""))

    def punch(part: str) -> str:
        return pattern.sub(lambda found: _hole(names[found[0]]), part)

    return re.sub(r'"(?:[^"\\]|\\.)*"(?:\s*:)?', lambda found: punch(found[0]), text) if in_json else punch(text)


def _with_retry_time(text: str, in_json: bool) -> str:
    """The time that a rate limit announces must be the one after which it clears."""
    if in_json:
        text = re.sub(r'(?i)("retry\w*?(_?ms)?"\s*:\s*)[\d.]+', lambda m: f'{m[1]}"{_hole("#" + _unit(m[2]))}"', text)
    spans = list(_SPAN.finditer(text))
    if not spans or not re.search(r"(?i)retry|again|wait|reset", text[: spans[-1].start()]):
        return text
    return text[: spans[-1].start()] + _hole(_unit(spans[-1][1])) + text[spans[-1].end() :]


def _unit(word: str | None) -> str:
    return "millis" if word and "m" in word.lower() else "seconds"


def _frame(data: JsonObject) -> Json:
    """An error object with holes for its message and its code, and without what only that error had to say."""
    is_exception = isinstance(data.get("exception"), str) and isinstance(data.get("message"), str)  # from `Functions`
    if is_exception:
        data = set_in(data, ["args"], ABSENT)
    fields = list(leaves(data))

    def rank(found: tuple[KeyPath, Json]) -> tuple[bool, bool, int]:
        return " " in found[1], str(found[0][-1]).lower() in _MESSAGE_KEYS, len(found[1])

    message = max((found for found in fields if isinstance(found[1], str)), key=rank, default=(("error",), ""))
    if is_exception:
        message = ("message",), ""
    framed = set_in(data, message[0], _prefix(message[1]) + _hole("problem"))
    for path, value in reversed(fields):
        if path == message[0] or value is None or isinstance(value, bool) or value in ("error", "failed", "failure"):
            continue
        is_code = _CODE_KEYS.search(str(path[-1])) is not None
        if is_exception and path == ("exception",):
            framed = {"like": value} | set_in(framed, path, ABSENT)
        elif is_exception and isinstance(value, str) and " " in value and "headers" not in path:
            framed = set_in(framed, path, _hole("problem"))  # the caller's code may read it from a response's body
        elif is_code and type(value) is int:
            framed = set_in(framed, path, _hole("#status") if 400 <= value < 600 else value)
        elif is_code and isinstance(value, str) and OPEN not in value:
            framed = set_in(
                framed, path, _hole("status" if value.isdecimal() else "KIND" if value.isupper() else "kind")
            )
        elif value != _hole("tool"):
            framed = set_in(framed, path, ABSENT)
    return framed
