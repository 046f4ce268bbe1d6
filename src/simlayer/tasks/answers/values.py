"""Whether a cell says what was expected. Names are never matched loosely: a near miss is another name."""

import html
import re
import unicodedata
from functools import lru_cache

from simlayer.core.jsontext import Json
from simlayer.tasks.answers.figures import Figure, figures
from simlayer.tasks.answers.stance import casts_doubt, has_alternative, is_figure_stated

_LINK = re.compile(r"\[([^\[\]\n]*)\]\([^()\s]*\)")
_DECORATION = re.compile(
    r"(?<=\S) ?\[\^?\d{1,2}\]|[*`]+|(?<!\w)_+|_+(?!\w)|</?[a-z]{1,8}(?: [^<>]*)?/?>|[\u00b2\u00b3]"
    r"|\bv(?=\d+\.\d+\.\d)"  # before a version
)
_ASIDE = re.compile(r"\([^()]*\)")
_SIGNS = str.maketrans({"\u2212": "-", "\u2010": "-", "\u2011": "-", "\u2019": "'"})
_LETTERS = str.maketrans({"ø": "o", "æ": "ae", "œ": "oe", "ł": "l", "đ": "d", "&": " and "})
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+(?:\+\+?|#)?")
_OPENERS = ("the", "a", "an", "dr", "mr", "mrs", "ms", "prof", "professor")
_BLANKS = {"", "na", "none", "null", "nil", "unknown", "notfound", "notavailable"}
_TRUTHS = {True: ("yes", "true", "y"), False: ("no", "false", "n")}
_DOUBTS = ("?", "~~")
_AROUND_A_FIGURE = re.compile(r"[\s$€£¥~]*(?:[a-z][a-z/]*|%)?\s*")


def as_text(value: Json) -> str:
    """An expected value as text. A list is joined with commas."""
    if isinstance(value, list | tuple):
        return ", ".join(map(as_text, value))
    return "" if value is None else str(value)


def plain(text: str) -> str:
    """Without Markdown, HTML and footnote marks."""
    text = _DECORATION.sub("", _LINK.sub(r"\1", text).replace("<br>", " "))
    return unicodedata.normalize("NFKC", html.unescape(text)).translate(_SIGNS).strip()


def tokens(text: str) -> list[str]:
    """Words without case, accents or punctuation."""
    if not text.isascii():
        text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    return _WORD.findall(text.casefold().translate(_LETTERS))


def name_tokens(text: str) -> list[str]:
    words = tokens(text)
    return words[1:] if len(words) > 1 and words[0] in _OPENERS else words


@lru_cache(maxsize=8192)
def normalize_name(text: str) -> str:
    """Equal for two ways to write one name. The gap between two digits counts."""
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(name_tokens(plain(text))))


@lru_cache(maxsize=8192)
def figure_of(text: str) -> Figure | None:
    """The number or date that an expected value is, if it is nothing more."""
    text = plain(text)
    match figures(text):
        case [only] if not only.spelled and not text[: only.start].strip("$€£¥~ "):
            return only if _AROUND_A_FIGURE.fullmatch(text[only.end :]) and text[only.end :][:1] in " " else None
    return None


@lru_cache(maxsize=8192)
def _stated_figure(cell: str) -> Figure | None:
    text = plain(cell)
    if figures(bare := _ASIDE.sub("", text)):
        if any(map(casts_doubt, _ASIDE.findall(text))):
            return None
        text = bare
    found = figures(text)
    if len({figure.value for figure in found}) != 1 or has_alternative(text, found[0].start, found[0].end):
        return None
    return found[0] if is_figure_stated(text, found[0]) else None


def is_blank(cell: str) -> bool:
    return normalize_name(cell) in _BLANKS


def same(expected: Json, cell: str, label: str = "") -> bool:
    """`label` is the column's heading."""
    if isinstance(expected, bool):
        return normalize_name(cell) in _TRUTHS[expected]
    text = as_text(expected)
    if wanted := figure_of(text):
        return (stated := _stated_figure(cell)) is not None and stated.states(wanted, label)
    if not normalize_name(text):
        return is_blank(cell) if expected is None or not text.strip() else plain(cell) == plain(text)
    if any(mark in cell and mark not in text for mark in _DOUBTS) and any(mark in plain(cell) for mark in _DOUBTS):
        return False
    if normalize_name(text) == normalize_name(cell):
        return True
    if "(" in cell and normalize_name(text) == normalize_name(_ASIDE.sub("", cell)):
        return not any(map(casts_doubt, _ASIDE.findall(cell)))
    if isinstance(expected, list | tuple):
        return sorted(map(normalize_name, map(as_text, expected))) == sorted(map(normalize_name, items_in(cell)))
    family, comma, given = cell.partition(",")
    return bool(comma) and normalize_name(text) == normalize_name(f"{given} {family}")


def items_in(text: str) -> list[str]:
    """The parts of "a, b and c"."""
    return [part for part in re.split(r"[;\n]|,(?!\d{3}\b)|\s(?:and|or)\s", text) if part.strip()]
