"""Whether running text commits to a value. One that offers several candidates commits to none."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice

from msgspec import Struct

from simlayer.core.jsontext import Json
from simlayer.models.answer import split_reasoning
from simlayer.tasks.answers.candidates import commits_to_figure, offered_figures
from simlayer.tasks.answers.stance import contradicts, has_alternative, is_stated, withdraws
from simlayer.tasks.answers.values import as_text, figure_of, name_tokens, plain, same, tokens
from simlayer.tasks.answers.wording import (
    BULLET,
    FUNCTION_WORDS,
    JOINERS,
    SENTENCE_END,
    without_latex,
)

_TAGGED = re.compile(r"<answer>(.{1,2000}?)</answer>|\bfinish\[([^\[\]]+)\]", re.IGNORECASE | re.DOTALL)
_REMARK = r"\b(?:confidence|certainty|explanation|reasoning|rationale|justification|evidence|notes?)[*\" ]{0,3}:"
_LABELLED = re.compile(
    rf"\banswer(?: is)?[*\"' ]{{0,4}}:[*\s]*(.+?)(?=\n\s*\n|{_REMARK}|\Z)", re.IGNORECASE | re.DOTALL
)
_ANNOUNCED = re.compile(r"\banswer is\b", re.IGNORECASE)
_SOURCES = re.compile(r"https?://\S+|^\W*(?:sources?|references?)\W*:.*", re.IGNORECASE | re.MULTILINE)
_HEADING = re.compile(r"^\|.*\n\|[-:| ]+\n", re.MULTILINE)  # of a table that holds the answer
_BOLD = re.compile(r"\*\*([^*\n]+)\*\*")
_PIECE = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+(?:\+\+?|#)?|[^\w\s]|\n")
_VERSION = re.compile(r"\b\d+(?:\.\d+){2,}\b")
_GRAMMAR = FUNCTION_WORDS | {"no", "not", "without", "you"}
_ALTERNATIVE = frozenset(("/", "|", "or", "vs", "maybe", "perhaps", "possibly"))
_MOST_NAMES, _MOST_WORDS = 3, 60  # beside the answer, in the text that gives it
_LONGEST_UNMARKED = 300  # words; a longer text in which nothing stands out is pasted material


class _Piece(Struct, frozen=True):
    word: str  # folded, or a mark of punctuation
    start: int
    end: int
    capital: bool
    is_word: bool


def answers(answer: str, expected: Json, question: str = "", rivals: Sequence[Json] = ()) -> bool:
    """Which part of `answer` counts never depends on whether that part is right, so a second guess gains nothing."""
    answer = _marked(_HEADING.sub("", without_latex(split_reasoning(answer)[0])))
    if same(expected, answer, question) and not figure_of(as_text(expected)):
        return True
    answer = _SOURCES.sub("", answer)
    if isinstance(expected, bool):
        return _opens_with(plain(answer), expected)
    text, (stressed, nearest) = _unlisted(answer), _focus(answer, expected, question)
    if not stressed and len(answer.split()) > _LONGEST_UNMARKED:
        return False
    wanted = figure_of(as_text(expected))
    verdict = (
        commits_to_figure(text, wanted, question, stressed) if wanted else commits(text, expected, question, rivals)
    )
    if verdict is None:
        verdict = commits(stressed or nearest, expected, question, rivals)
    return verdict is True


def commits(text: str, expected: Json, given: str = "", rivals: Sequence[Json] = ()) -> bool | None:
    """`None` if the text has the value among other candidates. What `given` says is no candidate."""
    if wanted := figure_of(as_text(expected)):
        return commits_to_figure(text, wanted, given)
    pieces, known = _pieces(text), set(tokens(given))

    def places(value: Json) -> list[tuple[int, int]]:
        return [span for span in islice(_spans(pieces, value), 20) if _stands_alone(text, pieces, span, known)]

    if not (spans := [span for span in places(expected) if not contradicts(given, text[pieces[span[1] - 1].end :])]):
        return False
    if all(has_alternative(text, pieces[first].start, pieces[end - 1].end) for first, end in spans):
        return False
    others = [rival for rival in rivals if not mentions(as_text(expected), rival) and not mentions(given, rival)]
    versions = (version for version in dict.fromkeys(_VERSION.findall(text)) if version not in given)
    names = [*_names(pieces, known), *(span for version in islice(versions, 20) for span in _spans(pieces, version))]
    names = [name for name in names if not any(a < name[1] and name[0] < b for a, b in spans)]
    if any(_is_listed(pieces, span, names) for span in spans) or any(map(places, others)):
        return None
    distinct = {tuple(piece.word for piece in pieces[a:b]) for a, b in names}
    return True if len(distinct) <= _MOST_NAMES and len(text.split()) <= _MOST_WORDS else None


def mentions(text: str, value: Json) -> bool:
    return next(_spans(_pieces(text), value), None) is not None


def denies(text: str, value: Json) -> bool:
    """Whether the text mentions the value, and never states it."""
    pieces = _pieces(text)
    stated = [is_stated(text, pieces[first].start, pieces[end - 1].end) for first, end in _spans(pieces, value)]
    return bool(stated) and not any(stated)


def _opens_with(text: str, truth: bool) -> bool:
    """Whether it begins with that "yes" or "no", and holds to it. "No idea" is no "no"."""
    first = re.match(r"\W*(\w+)(?! (?:idea|clue|answer|information|way to)\b)\b", text)
    if not first or not same(truth, first[1]) or {"yes", "no"} <= set(tokens(text)):
        return False
    return is_stated(text, *first.span(1)) and not has_alternative(text, *first.span(1))


def _unlisted(answer: str) -> str:
    """Without bullets. The start of "11. I checked twice" is none."""
    text = plain(answer)
    return BULLET.sub("", text) if len(BULLET.findall(text)) > 1 or not re.match(r"\d", text) else text


def _marked(answer: str) -> str:
    """The last part that is marked as the answer, or else all of it. Nothing, if that part is taken back."""
    if not (marks := [*_LABELLED.finditer(answer), *_TAGGED.finditer(answer)]):
        return answer
    last = max(marks, key=lambda mark: mark.start())
    return "" if withdraws(plain(answer[last.end() :])) else "".join(filter(None, last.groups()))


def _focus(answer: str, expected: Json, question: str) -> tuple[str, str]:
    """What is bold or follows "the answer is"; failing that, a bare value or the sentence nearest the question."""
    wanted, known = figure_of(as_text(expected)), set(tokens(question))
    repeated = {figure.value for figure in offered_figures(plain(question), "")}

    def offers(text: str) -> bool:
        if wanted:
            return any(figure.value not in repeated for figure in offered_figures(text, question))
        return not text.endswith(":") and not set(tokens(text)) <= known | FUNCTION_WORDS

    if bold := [text for text in map(plain, dict.fromkeys(_BOLD.findall(answer))) if offers(text)]:
        return " / ".join(bold), ""
    sentences = SENTENCE_END.split(_unlisted(answer))
    if announced := [parts[-1] for text in sentences if len(parts := _ANNOUNCED.split(text)) > 1 and offers(parts[-1])]:
        return announced[-1], ""
    if len(answer.split()) > _LONGEST_UNMARKED:
        return "", ""
    sentences = [text for text in sentences if offers(text.strip())]
    if bare := [text for text in sentences if len(text.split()) <= 3 and not FUNCTION_WORDS & set(name_tokens(text))]:
        return "", " / ".join(text.rstrip(".") for text in bare)
    stems = {word[:5] for word in known - FUNCTION_WORDS}
    nearness = [len(stems & {word[:5] for word in tokens(text)}) for text in sentences]
    best = max(nearness, default=0)
    return "", "\n".join(text for text, near in zip(sentences, nearness, strict=True) if near == best)


@lru_cache(maxsize=8)  # a row in words is searched for each key of its table
def _pieces(text: str) -> list[_Piece]:
    pieces = []
    for match in _PIECE.finditer(text):
        word = "".join(tokens(match[0]))
        pieces.append(_Piece(word or match[0], *match.span(), match[0][0].isupper(), bool(word)))
    return pieces


def _spans(pieces: list[_Piece], value: Json) -> Iterator[tuple[int, int]]:
    wanted = _words_of(as_text(value))
    places = [at for at, piece in enumerate(pieces) if piece.is_word]
    words = [pieces[at].word for at in places]
    for first, word in enumerate(words if wanted else ()):
        if word == wanted[0] and words[first : first + len(wanted)] == wanted:
            yield places[first], places[first + len(wanted) - 1] + 1


@lru_cache(maxsize=8192)
def _words_of(name: str) -> list[str]:
    return name_tokens(plain(name))


def _stands_alone(text: str, pieces: list[_Piece], span: tuple[int, int], known: set[str]) -> bool:
    """Whether it is stated, and is no part of a longer name."""
    first, end = span
    beside = [*pieces[max(first - 1, 0) : first], *pieces[end : end + 1]]
    opens = first < 2 or not pieces[first - 2].is_word  # the word before may have its capital for that reason
    if opens and first and pieces[first - 1].word.endswith(("ly", "ing", "ed", "er")):
        beside = beside[1:]
    longer = any(p.capital and p.word not in FUNCTION_WORDS and p.word not in known for p in beside)
    if not pieces[first].capital:  # "diesel" is not "diesel-electric"
        longer |= any(p.word == "-" and re.fullmatch(r"\w-\w", text[p.start - 1 : p.start + 2]) for p in beside)
    start, stop = pieces[first].start, pieces[end - 1].end
    longer |= any(re.fullmatch(r"\d\.\d", text[at : at + 3]) for at in (start - 2, stop - 1))  # 1.2.3 is not 7.1.2.3
    return not longer and is_stated(text, start, stop)


def _names(pieces: list[_Piece], known: set[str]) -> list[tuple[int, int]]:
    """The runs of capitalized words that say something new."""
    runs: list[tuple[int, int]] = []
    for at, piece in enumerate(pieces):
        if piece.capital and piece.word not in FUNCTION_WORDS:
            runs.append((runs.pop()[0] if runs and runs[-1][1] == at else at, at + 1))
    return [(a, b) for a, b in runs if not known.issuperset(piece.word for piece in pieces[a:b])]


def _is_listed(pieces: list[_Piece], span: tuple[int, int], names: list[tuple[int, int]]) -> bool:
    """Whether something else stands where it does: in "A or B", on the next line, or in "It is A. It is B."."""
    first, end = span
    before = [piece.word for piece in pieces[max(first - 2, 0) : first]]
    if len(before) == 2 and any([piece.word for piece in pieces[max(a - 2, 0) : a]] == before for a, _ in names):
        return True
    after = pieces[end : end + 8]
    # In "born in Town, Region" only the town is taken as the answer.
    if before[-1:] == [","] and any(b == first - 1 for _, b in names) and not any(p.is_word for p in after[:1]):
        return True
    if before[-1:] in (["in"], ["at"]) and [piece.word for piece in after if not piece.capital] in ([","], [",", "."]):
        after = []
    for side in (after, pieces[max(first - 8, 0) : first][::-1]):
        marks = [piece for piece in side if piece.word not in ("the", "a", "an", '"', "'")]
        gap = next((at for at, p in enumerate(marks) if p.word not in JOINERS and p.word not in ".\n"), len(marks))
        joiners = {piece.word for piece in marks[:gap]}
        item = marks[gap:][: next((at for at, p in enumerate(marks[gap:]) if not p.is_word or p.word == "or"), 8)]
        if joiners & _ALTERNATIVE:
            return True
        if joiners - {"("} and item and not any(piece.word in _GRAMMAR for piece in item[:3]):
            alike = item[0].capital == pieces[first].capital or joiners & {".", "\n"}
            if alike and len(item) <= 4:
                return True
    # Words with no grammar between them are a list too, unless they are a label.
    label = max((at for at in range(first) if pieces[at].word == ":"), default=0)
    words = [piece.word for piece in pieces[label:] if piece.is_word]
    return len(words) > end - first + 1 and _GRAMMAR.isdisjoint(words) and all(map(str.isascii, words)) and not names
