"""Which of a text's figures it offers as the answer. The right value plays no part, beyond its kind and size."""

import re
from collections.abc import Callable
from functools import lru_cache

from simlayer.tasks.answers.figures import Day, Figure, figures, unit_asked
from simlayer.tasks.answers.stance import has_alternative, is_figure_stated
from simlayer.tasks.answers.values import plain, tokens
from simlayer.tasks.answers.wording import FUNCTION_WORDS, JOINERS

_MOST_FIGURES = 500  # a text with more offers none of them
_EFFORT = frozenset(("search", "searches", "queries", "attempts", "tries", "lookups", "sources", "results"))
_ABOUT_THE_SEARCH = re.compile(
    r"(?:\b(?:I|we)(?:'ve| have)? (?:\w+ )?(?:checked|searched|opened|tried|read|consulted|compared|visited|looked at)"
    r"(?: all| the)?|\bconfidence\W*(?:is|of)?|\bstep) $",
    re.IGNORECASE,
)
_SURE = re.compile(r" ?(?:sure|certain|confiden)", re.IGNORECASE)
_PRONOUN = re.compile(r"\b(?:the|this|that|no|which|the only|other|each|\w+est) one$", re.IGNORECASE)
_NEXT_WORDS = re.compile(r"((?: ?[a-z]+){0,2}).*", re.DOTALL)
_MEASURES = {
    "length": {"long", "length", "tall", "high", "height", "deep", "depth", "wide", "width", "far", "distance"},
    "mass": {"weigh", "weighs", "weight", "heavy", "mass"},
}


def offered_figures(text: str, question: str) -> list[Figure]:
    """The figures that a text states, less those that count the writer's own work.

    A figure that the question has too counts only if the text offers no other.
    """
    asked = set(tokens(question))
    if len(found := figures(text)) > _MOST_FIGURES:
        return []
    found = [f for f in found if is_figure_stated(text, f) and not _is_incidental(text, f, asked)]
    return [figure for figure in found if figure.value not in _values_in(question)] or found


@lru_cache(maxsize=256)
def _values_in(question: str) -> frozenset[Day | float]:
    return frozenset(figure.value for figure in figures(plain(question)))


def commits_to_figure(text: str, wanted: Figure, question: str, stressed: str = "") -> bool | None:
    """Whether a text gives `wanted` as its answer, or `None` if it has that figure among other candidates.

    `stressed` is the part of the text that stands out.
    """
    found = offered_figures(text, question)
    chosen = {figure.value for figure in offered_figures(stressed, question) if figure.is_year == wanted.is_year}
    likely = [figure for figure in found if figure.value in chosen] or found
    for test in _signs(text, wanted, question):
        likely = [figure for figure in likely if test(figure)] or likely
    if (verdicts := {figure.states(wanted, question) for figure in likely}) != {True}:
        return None if True in verdicts else False
    if all(has_alternative(text, figure.start, figure.end) for figure in likely):
        return False
    others = (figure for figure in found if not figure.states(wanted, question))
    gaps = (text[min(f.end, other.end) : max(f.start, other.start)] for other in others for f in likely[:4])
    return None if any(set(tokens(gap)) <= JOINERS | {"to"} and "(" not in gap for gap in gaps) else True


def _is_incidental(text: str, figure: Figure, asked: set[str]) -> bool:
    start = max(figure.start - 40, 0)
    if figure.spelled and figure.value == 1 and figure.noun not in asked - FUNCTION_WORDS:
        if figure.noun == "of" or _PRONOUN.search(text[start : figure.end].rstrip()):
            return True
    if _SURE.match(text, figure.end) or (figure.noun in _EFFORT and figure.noun not in asked):
        return True
    return bool(_ABOUT_THE_SEARCH.search(text[start : figure.start]))


def _signs(text: str, wanted: Figure, question: str) -> list[Callable[[Figure], bool]]:
    """What marks a figure as meant for this question, the surest first."""
    if wanted.days:
        return [lambda figure: bool(figure.days)]
    asked, unit = set(tokens(question)) - FUNCTION_WORDS, wanted.unit or unit_asked(question)
    measures = {unit[0]} if unit else {measure for measure, words in _MEASURES.items() if words & asked}
    size = max(abs(wanted.numbers[0]), 1)
    if wanted.is_year and not asked.isdisjoint(("year", "date")):
        return [lambda figure: figure.is_year, lambda figure: "," not in text[figure.start : figure.end]]
    return [
        lambda figure: unit is not None and figure.unit == unit,
        lambda figure: figure.unit is not None and figure.unit[0] in measures,
        lambda figure: figure.noun in asked and not figure.is_year,
        lambda figure: figure.is_year == wanted.is_year,
        lambda figure: not asked.isdisjoint(tokens(_NEXT_WORDS.sub(r"\1", text[figure.end : figure.end + 40]))),
        lambda figure: any(size / 10 <= max(abs(n), 1) <= size * 10 for n in (*figure.numbers, *figure.scaled)),
    ]
