"""A question that one page answers, whether an answer to it is right, and where an episode went wrong."""

import re

from msgspec import Struct

from simlayer.domains.search.pages import Page, address
from simlayer.tasks.answers.prose import answers, denies

PASSED, FORM, WRONG_VALUE, WRONG_PAGE, NO_PAGE, NO_SEARCH = OUTCOMES = (
    "Passed",
    "Right value, refused",
    "Right page, no right value",
    "Wrong page",
    "No page opened",
    "No search",
)
VERSION = r"\d[\w:]*\.[\w.+:~-]*\w"

_COPIED = 0.75  # of a page's words, beside those of the question
_URL = re.compile(r"https?://\S+")
_VERSION = re.compile(rf"(?<![\w.+~-])v?({VERSION})")
_WHOLE_NUMBER = re.compile(r"\b\d+")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3})")


class Question(Struct):
    prompt: str
    name: str  # of what it is about
    answer: str
    page: Page
    is_version: bool = False
    aside: str = ""  # another program, whose version is no second guess


def passes(question, answer):
    """The value may stand in a sentence or two. A copy of the page, or several candidates, is no answer."""
    own = _words(question.page.text) - _words(f"{question.prompt} {question.answer}")
    if not has_value(question, answer) or len(own & _words(answer)) > _COPIED * len(own):
        return False
    if not (question.is_version or question.answer.isdecimal()):
        return answers(answer, question.answer, question.prompt)
    # simlayer's own check reads a version as a number, so 2.1 would pass for 2.10.
    said = _THOUSANDS.sub("", _URL.sub("", answer).replace(question.name, ""))
    if question.aside:
        said = re.sub(rf"(?i){question.aside}(?: kernel)?(?: version)?\W{{1,4}}\d[\d.]*", "", said)
    offered = set(_VERSION.findall(said) if question.is_version else _WHOLE_NUMBER.findall(_VERSION.sub("", said)))
    return offered == {question.answer} and not denies(said, question.answer)


def has_value(question, text):
    """Whether the value is anywhere in the text, in whatever company."""
    if question.is_version:
        return question.answer in _VERSION.findall(text)
    plain = _THOUSANDS.sub("", text)
    return re.search(rf"(?i)(?<![\w.]){re.escape(question.answer)}(?!\.?\d)", plain) is not None


def outcome(question, episode):
    """The furthest that an episode got."""
    if passes(question, episode["answer"]):
        return PASSED
    if has_value(question, episode["answer"]):
        return FORM
    opened = [address(url) for url in episode["opened"]]
    if opened:
        return WRONG_VALUE if address(question.page.url) in opened else WRONG_PAGE
    return NO_PAGE if episode["searches"] else NO_SEARCH


def _words(text):
    return set(re.findall(r"\w+", text.lower()))
