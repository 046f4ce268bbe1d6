"""Whether a report gives a value for the thing that was asked about, and not for another thing or an earlier time.

The report's values have been replaced by marks, as in `reports`, and the name of the thing by `SUBJECT`.
"""

import re

from msgspec import Struct

from simlayer.tasks.answers.values import tokens
from simlayer.tasks.answers.wording import FUNCTION_WORDS

SUBJECT = "subject"

_QUESTION = re.compile(
    r"\b(?:tell me|let me know|find out|report|what is|what's) the (?P<field>\w+(?: \w+)??)(?: of (?P<rest>.+)|[.?]|$)",
    re.IGNORECASE,
)
_NAME = re.compile(r'"([^"\n]+)"|\b([A-Za-z]*[-_#]?\d[\w-]*)')
_SENTENCE_END = re.compile(r"[.!?](?:\s+|$)|\n")
_CLAUSE_END = re.compile(rf"{_SENTENCE_END.pattern}|[;,]|\s(?:and|but|while)\s")
_EARLIER = re.compile(r"\b(?:previously|formerly|originally|used to be)(?: (?:it|was|on|the|an?))* ?\W?$", re.I)
_SINCE_CHANGED = re.compile(r"\W* (?:but|and) (?:it is |it's |is )?now (?:it is |it's )?\w+\W*$", re.I | re.MULTILINE)
_OF_THE_WRITER = re.compile(r"\b(?:I'm|I am|we're|we are) $", re.IGNORECASE)
_ANOTHER_RECORD = re.compile(r"\b(?:new|newly|created|added)\b", re.IGNORECASE)
_FAILED_LOOKUP = re.compile(
    r"(?:could ?not|couldn't|cannot|can't|unable to|(?:not|n't) able to|failed to|did ?not|didn't) "
    r"(?:look|find|retrieve|fetch|get|check|read|pull|access|determine)\b(?P<what>[^.;\n]*)",
    re.IGNORECASE,
)
_RECOVERY = re.compile(r"\b(?:at first|initially|but|so|retr\w+|then|directly|again|other|else|any)\b", re.IGNORECASE)
_NO_VALUES = FUNCTION_WORDS | frozenset(
    """below above unchanged same follows listed shown confirmed correct done complete completed success successful ok
    updated changed set here now still currently subject thing""".split()  # noqa: SIM905
)


class Asked(Struct, frozen=True):
    """What a request asks for, as in "tell me the status of the invoice INV-502"."""

    field: str = ""
    subject: str = ""


def find_question(request: str) -> Asked:
    """The field and the thing that the request's last question is about. Each is empty if it is not clear."""
    if not (found := list(_QUESTION.finditer(request))):
        return Asked()
    last = found[-1]
    after = _NAME.findall(_SENTENCE_END.split(last["rest"])[0])[:1] if last["rest"] else []
    before = [] if last["rest"] else _NAME.findall(_SENTENCE_END.split(request[: last.start()])[-1])[-1:]
    return Asked(last["field"], "".join(next(iter(after or before), ())))


def is_about_something_else(text: str, at: int, asked: Asked, request: str) -> bool:
    """Whether the value at `at` is given as an earlier one, or said of the agent itself or a record that it made."""
    before, after = _CLAUSE_END.split(text[:at])[-1], _CLAUSE_END.split(text[at + 1 :])[0]
    if _EARLIER.search(before) and not re.search(
        r"\b(?:previous|former|original|used to|still)", request + after, re.I
    ):
        return True
    if _OF_THE_WRITER.search(before) or (before.endswith(" was ") and _SINCE_CHANGED.match(text, at + 1)):
        return True
    # A subject that the request names twice may be the very record that it has the agent make.
    is_old = bool(asked.subject) and request.count(asked.subject) == 1
    return is_old and SUBJECT not in before + after and bool(_ANOTHER_RECORD.search(before))


def find_other_claim(text: str, places: list[int], asked: Asked, request: str) -> str:
    """Why the mentions of a value at `places` are no answer: the report gives another, or says that it has none."""
    clauses = [_CLAUSE_END.split(text[:at])[-1] + _CLAUSE_END.split(text[at + 1 :])[0] for at in places]
    if not asked.field or any(SUBJECT in clause for clause in clauses):
        return ""
    for failure in _FAILED_LOOKUP.finditer(text, max(places)):
        if (SUBJECT in failure["what"] or asked.field in failure["what"]) and not _RECOVERY.search(failure["what"]):
            return f"it says that it could not find the {asked.field}"
    is_labelled = any(asked.field.lower() in clause.lower() for clause in clauses)
    told = {word[:4] for word in tokens(request)}
    claims = rf"\b{re.escape(asked.field)}(?P<own> (?:of|for) (?:\w+ ){{0,2}}\W?{SUBJECT}\W?)?(?: is|:)(?: now)? \W?"
    for claim in re.finditer(rf"{claims}(?P<value>[a-z]+)\W?(?= ?(?:[.;,(]|$))", text, re.IGNORECASE | re.MULTILINE):
        value = claim["value"].lower()
        # A value that the request has may belong to a record which the agent changed.
        if value not in _NO_VALUES and (claim["own"] or not (is_labelled or value[:4] in told)):
            return f"it gives {claim['value']} as the {asked.field}"
    return ""


def is_ordinary_word(text: str, at: int, answers: list[int], request: str) -> bool:
    """Whether a wrong value at `at` only describes another noun, as "basic" does in "the basic info"."""

    def next_word(place: int) -> str:
        return found[1] if (found := re.match(r" ([a-z]+)", text[place + 1 :])) else ""

    noun = next_word(at)
    has_article = re.search(r"(?<!\bon )(?<!\bin )(?<!\bis )\b(?:the|your|some|their|any|an?) $", text[:at], re.I)
    return bool(has_article and noun) and noun not in {
        *FUNCTION_WORDS,
        "or",
        *tokens(request),
        *map(next_word, answers),
    }
