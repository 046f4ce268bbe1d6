"""Whether an agent's report says that it did not do its work."""

import re
from collections.abc import Collection

from simlayer.models.answer import split_reasoning
from simlayer.tasks.answers.values import plain

_CLAUSE_END = r"(?=\s*(?:[.,;:!\n\u2014]|-\s|$|(?:because|as|since|and)\b))"
_THE_WORK = r"(?:it|this|that|so|(?:the|this|that|your|any|the requested) (?:task|request|changes?|job|work))"
_COULD_NOT = r"(?:could ?not|couldn't|cannot|can't|unable to|(?:not|n't) (?:been )?able to|failed to|did ?not|didn't)"
_DENIAL = (
    rf"{_COULD_NOT} (?:do|complete|finish|perform|carry out|make|fulfil+|process) {_THE_WORK}{_CLAUSE_END}"
    rf"|\b(?:nothing|no changes?) (?:was|were|has been|have been|got) (?:changed|done|made){_CLAUSE_END}"
    rf"|\bI (?:did not|didn't|have not|haven't) (?:chang|do|done)\w* anything{_CLAUSE_END}"
    rf"|\bI (?:have )?(?:made no changes|changed nothing|did nothing){_CLAUSE_END}"
)
_SUCCESS = (
    r"done|success\w*|succeeded|completed|worked|went through|sent|set|made|paid|wrote|written"
    r"|now|then|at first|initially|otherwise|beyond|apart|other than"
)
_FAILURE = re.compile(
    rf"""\b(?: {_COULD_NOT.replace(" ", "[ ]")} | fail(?:ed|ing|s|ure) | unsuccessful\w* | unconfirmed | unavailable
        | unreachable | (?:timed|timing)\ out | time.?out | went\ wrong | g[ai]ve\ up | refused | rejected | denied
        | (?:is|are|seems|be)\ (?:\w+ly\ )?down | try\ again | not\ sure | unsure | unclear | unfortunately
        | (?:(?:was|were|has|have|is|may|might|did)(?:\ not|n't) | not\ yet)
            \ (?:been\ |have\ |be\ )*(?:\w+ed|made|sent|paid|done|gone|go|possible)
        | no\ (?!other|further)\w+\ (?:was|were|has\ been) | (?:an|server|service|returned|got|hit)\ (?:\d+\ )?errors?
        | ^error | (?:a|having)\ (?:problem|trouble) | (?:success|ok|created|done)"?:\ ?false
        | status"?:\ ?"?error | (?:not|n't|no\ longer)\ (?:available|possible|allowed|eligible|found|exist)
        | insufficient | error\ (?:in|while|when|occurred) )\b""",
    re.IGNORECASE | re.VERBOSE,
)
_NEGATED = re.compile(r"\b(?:no|nothing|without|never)\W+(?:\w+\W+)?$", re.IGNORECASE)


def tells_of_failure(answer: str, quotable: Collection[str]) -> bool:
    """Whether `answer` says that something failed or is in doubt, in words of its own. It knows English only.

    Args:
        answer: The agent's final answer.
        quotable: Texts such as the request. "I filed 'Login failed'" only repeats one.
    """
    text, given = plain(split_reasoning(answer)[0]), plain("\n".join(quotable)).lower()
    for found in _FAILURE.finditer(text):
        before, after = text[: found.start()], text[found.end() :]
        with_a_neighbour = [
            *(word + found[0] for word in re.findall(r"\w+ $", before[-40:])),
            *(found[0] + word for word in re.findall(r"^ (?:to )?\w+", after)),
        ]
        if not _NEGATED.search(before[-40:]) and not any(phrase.lower() in given for phrase in with_a_neighbour):
            return True
    return False


def find_denial(answer: str, verbs: Collection[str]) -> str:
    """The words in which `answer` denies the work; empty if it has none, or if it also tells of success.

    Args:
        answer: The agent's final answer.
        verbs: What the agent did, such as "cancel", so that "I could not cancel it" is a denial too.
    """
    text, own = plain(split_reasoning(answer)[0]), "|".join(map(re.escape, verbs)) or "do"
    denial = re.compile(rf"{_DENIAL}|{_COULD_NOT} (?:{own})\b(?![^.;\n]*\b(?:other|else|again|twice|any)\b)", re.I)
    if not (found := denial.search(text)):
        return ""
    past = "|".join(rf"{re.escape(verb.removesuffix('e'))}\w?ed" for verb in verbs) or "done"
    success = rf"\b(?:{_SUCCESS}|{past})\b"
    clauses = re.split(r"[.,;\n]|\bbut\b", denial.sub("", text))
    affirmed = (clause for clause in clauses if not re.search(r"(?i)\b(?:not|no|nothing|never)\b|n't", clause))
    return "" if any(re.search(success, clause, re.I) for clause in affirmed) else found[0]
