"""Whether a reply's text says that the call failed. Many environments set no error flag.

This decides whether a write took place, so it errs towards "no": the complaint must be what the reply itself says,
not something that it quotes or lists. It knows English only.
"""

import re
from functools import lru_cache

from simlayer.core import jsontext
from simlayer.core.jsontext import JsonObject

_LONGEST_OBJECT = 2000  # characters
_LONGEST_MESSAGE = 600  # a longer text is a document that happens to begin like a complaint
_MOST_LINES = 3

# A label makes an error of any reply, however long: "Error: ...", "Database error: ...", "Error creating the ticket".
_ERROR_WORD = r"""
    error (?: [\]*]*\s*(?::|!|\.(?!\w)|\n|$) | \] | \ [-\u2013\u2014(\d]
        | \ (?:code|in|on|at|from|with|while|when|during|occurred|encountered)\b
        | \ (?!handling|tracking|reporting|logging|monitoring)\w+ing\b | \ \w+ing\ \w+: )"""
_LABEL = re.compile(
    rf"""\s*[^\w\s"'`{{]{{0,3}}\ ?(?:
        (?: {_ERROR_WORD} | (?!no\ )(?:\w+\ ){{1,3}}(?:error|exception)(?:\ -?\d+)?: | failed: | failure: | fatal: )
            (?!\ *(?:none|null|0|\d*\.\d+%?)\ *(?:\n|$))
        | (?:[\w.]+error|[\w.]*exception): | (?-i:E[A-Z]{{4,}}:\ [a-z]) | tool_use_error> | exit\ code\ [1-9]
        | an?\ (?:\w+\ )?(?:error|exception)\ (?:has\ )?occurred | \d+\ validation\ errors?\ for
        | traceback\ \(most\ recent )""",
    re.IGNORECASE | re.VERBOSE,
)
# The rest are looked for in the first sentence of a short reply.
_SURE_OPENING = re.compile(
    r"""\W{0,3}(?:sorry,\ |error\ )?(?:(?:http\ )?[45]\d\d:?\ )?(?:
        (?:failed|unable)\ to | (?:cannot|can't|could\ not|couldn't)\ (?!find\ any) | no\ such\b | not\ found\b
        | you\ (?:cannot|can't|must|are\ not\ (?:allowed|authori[sz]ed)|(?:do\ not|don't)\ have\ (?:permission|access))
        | (?:permission|access)\ denied | (?:forbidden|unauthori[sz]ed|bad\ request|bad\ gateway)\W*(?::|$)
        | rate\ limit\ exceeded | too\ many\ requests | internal\ server\ error | service\ unavailable
        | only\ .{1,60}\ (?:allowed|permitted|supported)
        | \S+:\ (?:.*:\ )?(?:command\ not\ found|no\ such\ file\ or\ directory|permission\ denied|no\ space\ left
            |read-only\ file\ system|(?:is|not)\ a\ directory|file\ exists|directory\ not\ empty|syntax\ error
            |invalid\ option) )""",
    re.IGNORECASE | re.VERBOSE,
)
_COMPLAINT = re.compile(
    r"""\W{0,3}(?:
        (?:invalid|unsupported|insufficient)\ (?!\w+s:\ \d+$) | unknown\ \w+(?::|\ _) | missing\ (?:required|.*\.$)
        | (?:[\w#/][\w#/.@,-]*\ ){1,8}(?:
            not\ (?:found|valid|provided|allowed|permitted|supported) | (?:does\ not|doesn't|do\ not)\ exist
            | already\ exists | (?:is|are)\ (?:invalid|required)\b | (?:cannot|can't|could\ not)\ be\b
            | must\ be\ (?:one\ of|an?|between|positive|provided|specified)\b )
        | (?:\w+\ )?(?:request|operation|command|query|call|validation|authentication|connection)
            \ (?:failed|timed\ out) )""",
    re.IGNORECASE | re.VERBOSE,
)
_DONE = re.compile(
    r"(?<!not )(?<!be )\b(?:created|added|updated|deleted|removed|saved|sent|posted|closed|success\w*)\b", re.IGNORECASE
)
_QUOTED = re.compile(r"""(?<!\w)(?:'[^'\n]*'|"[^"\n]*"|`[^`\n]*`)""")
_SENTENCE_END = re.compile(r"(?<=[.!]) |\n")

_ERROR_FIELD_FIRST = re.compile(r"""\{\s*["']error["']\s*:\s*+(?!null|None|[fF]alse|0\b|""|''|\[\]|\{\})""")
# An object with none of these fields is no error, which saves parsing most replies.
_TELLING_FIELD = re.compile(r'"(?:ok"|success"|status|error|code"|message"|msg"|detail")')
_MESSAGE_FIELDS = ("message", "msg", "detail")
_ENVELOPE_FIELD = re.compile(
    r"error\w*|errno|code|status_?(code)?|message|msg|details?|reason|_*type|title|hint|info|instance|path|timestamp"
    r"|(documentation_)?url|(request|trace)_?id",
    re.IGNORECASE,
)


def reads_as_error(text: str) -> bool:
    """Whether `text`, as the whole of a reply, says that the call failed."""
    text = text.lstrip()
    if text.startswith("{"):
        if _ERROR_FIELD_FIRST.match(text):
            return True
        data = jsontext.parsed(text) if len(text) <= _LONGEST_OBJECT and _TELLING_FIELD.search(text) else None
        return isinstance(data, dict) and _is_error_object(data)
    return not text.startswith(("[\n", "[{", '["')) and _is_error_message(text[: _LONGEST_MESSAGE + 1])


@lru_cache(maxsize=1024)
def _is_error_message(text: str) -> bool:
    if label := _LABEL.match(text):
        return _DONE.search(label[0]) is None
    if len(text) > _LONGEST_MESSAGE or text.startswith("[") or text.rstrip().count("\n") >= _MOST_LINES:
        return False
    sentence = _SENTENCE_END.split(_QUOTED.sub("_", text), 1)[0]
    if _SURE_OPENING.match(sentence):
        return True
    return _COMPLAINT.match(sentence) is not None and _DONE.search(sentence.partition(":")[0]) is None


def _is_error_object(data: JsonObject) -> bool:
    """A record of something that failed, such as a job, is no error. It has fields that an error's envelope lacks."""
    if type(status := data.get("status")) is int and data.keys() <= {"status", "headers", "body"}:  # an HTTP reply
        return 400 <= status < 600 or (isinstance(body := data.get("body"), dict) and _is_error_object(body))
    if data.get("ok") is False or data.get("success") is False or data.get("status") == "error":
        return True
    if "jsonrpc" not in data and not all(_ENVELOPE_FIELD.fullmatch(name) for name, value in data.items() if value):
        return False
    if data.get("error") or data.get("errors") or data.get("status") in ("failed", "failure", "fail"):
        return True
    codes = (data.get(name) for name in ("code", "status", "statusCode", "status_code"))
    if "url" not in data and any(type(code) is int and 400 <= code < 600 for code in codes):
        return True
    return any(isinstance(said := data.get(name), str) and reads_as_error(said) for name in _MESSAGE_FIELDS)
