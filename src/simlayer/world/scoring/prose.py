"""Whether running text commits to a value. One that offers several candidates commits to none."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec import Struct

from simlayer.core.jsontext import Json
from simlayer.models.answer import split_reasoning
from simlayer.world.scoring.figures import Figure, figures
from simlayer.world.scoring.values import figure_of, name_tokens, plain, same, spelling, tokens, written

_MARKED = re.compile(
    r"<answer>(.{1,2000}?)</answer>|\\boxed\{(?:\\text\{)?([^{}]*)\}"
    r"|\banswer(?: is)?[*\"' ]{0,4}:[*\s]*(.+?)(?=\n\s*\n|\Z)",
    re.IGNORECASE | re.DOTALL,
)
_SOURCES = re.compile(r"https?://\S+|^\W*(?:sources?|references?)\W*:.*", re.IGNORECASE | re.MULTILINE)
_HEADING = re.compile(r"^\|.*\n\|[-:| ]+\n", re.MULTILINE)  # of a table that holds the answer
_BOLD = re.compile(r"\*\*([^*\n]+)\*\*")
BULLET = re.compile(r"^[ \t]*(?:[-*+•]|\d{1,3}[.)])[ \t]+", re.MULTILINE)
SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[A-Z][rst]\.)(?<!Mrs\.)(?<!Prof\.)\s+(?=[A-Z*])|\n")
_PIECE = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+(?:\+\+?|#)?|[^\w\s]|\n")
_FUNCTION_WORDS = frozenset(
    """a according an and answer are as at based be by did does dr for from had has have he her his how i in is it its
    many mr mrs ms much of on prof professor s she so that the their therefore they this thus to was were what when
    where which who with yes""".split()  # noqa: SIM905
)
_JOINERS = frozenset((",", ";", "/", "|", "or", "and", "&", "vs", "maybe", "perhaps", "possibly", "("))
_ALTERNATIVE = frozenset(("/", "|", "or", "vs", "maybe", "perhaps", "possibly"))
_DENIED = re.compile(r"(?:\bnot|n't|\bnever|\bneither|\bnor|\bthan)(?: (?:in|on|by|the|an?|at|be))* $", re.IGNORECASE)
_MOST_NAMES, _MOST_WORDS = 3, 60  # beside the answer, in the text that gives it


class _Piece(Struct, frozen=True):
    word: str  # folded, or a mark of punctuation
    start: int
    capital: bool
    is_word: bool


def answers(answer: str, expected: Json, question: str = "", rivals: Sequence[Json] = ()) -> bool:
    """Which part of `answer` counts never depends on whether that part is right, so a second guess gains nothing."""
    answer = _HEADING.sub("", split_reasoning(answer)[0])
    if marked := ["".join(parts) for parts in _MARKED.findall(answer)]:
        answer = marked[-1]
    if same(expected, answer, question) and not figure_of(written(expected)):
        return True
    answer = _SOURCES.sub("", answer)
    if isinstance(expected, bool):
        return same(expected, next(iter(tokens(plain(answer))), "")) and not {"yes", "no"} <= set(tokens(answer))
    verdict = commits(BULLET.sub("", plain(answer)), expected, question, rivals)
    if verdict is None:
        verdict = commits(_focus(answer, expected, question), expected, question, rivals)
    return verdict is True


def commits(text: str, expected: Json, given: str = "", rivals: Sequence[Json] = ()) -> bool | None:
    """`None` if the text has the value among other candidates. What `given` says is no candidate."""
    if wanted := figure_of(written(expected)):
        return _commits_to_figure(text, wanted, given)
    pieces, known = _pieces(text), set(tokens(given))
    if not (
        spans := [span for span in islice(_spans(pieces, expected), 20) if _stands_alone(text, pieces, span, known)]
    ):
        return False
    others = [rival for rival in rivals if not mentions(written(expected), rival) and not mentions(given, rival)]
    names = [name for name in _names(pieces, known) if not any(a < name[1] and name[0] < b for a, b in spans)]
    if any(_is_listed(pieces, span, names) for span in spans) or any(mentions(text, rival) for rival in others):
        return None
    distinct = {tuple(piece.word for piece in pieces[a:b]) for a, b in names}
    return True if len(distinct) <= _MOST_NAMES and len(text.split()) <= _MOST_WORDS else None


def mentions(text: str, value: Json) -> bool:
    return next(_spans(_pieces(text), value), None) is not None


def _focus(answer: str, expected: Json, question: str) -> str:
    """Among several candidates: what is bold, else a value by itself, else the sentence nearest the question."""
    wanted, known = figure_of(written(expected)), set(tokens(question))

    def offers(text: str) -> bool:
        if wanted:
            return bool(_new_figures(text, question))
        return not text.endswith(":") and not set(tokens(text)) <= known | _FUNCTION_WORDS

    if bold := [text for text in map(plain, _BOLD.findall(answer)) if offers(text)]:
        return " or ".join(bold)
    sentences = [text for text in SENTENCE_END.split(BULLET.sub("", plain(answer))) if offers(text.strip())]
    if bare := [text for text in sentences if len(text.split()) <= 3 and not _FUNCTION_WORDS & set(name_tokens(text))]:
        return " or ".join(text.rstrip(".") for text in bare)
    stems = {word[:5] for word in known - _FUNCTION_WORDS}
    nearness = [len(stems & {word[:5] for word in tokens(text)}) for text in sentences]
    best = max(nearness, default=0)
    return "\n".join(text for text, near in zip(sentences, nearness, strict=True) if near == best)


def _new_figures(text: str, given: str) -> list[Figure]:
    known = {figure.value for figure in figures(plain(given))}
    return [figure for figure in figures(text) if figure.value not in known]


def _commits_to_figure(text: str, wanted: Figure, given: str) -> bool | None:
    found = figures(text)
    right = [f for f in found if f.states(wanted, given) and not _DENIED.search(text[max(f.start - 30, 0) : f.start])]
    if not right:
        return False
    new = _new_figures(text, given)
    if new and not any(figure in new for figure in right):  # it may only have repeated the question
        return None
    for other in new:
        if not other.states(wanted, given):
            between = (text[min(f.end, other.end) : max(f.start, other.start)] for f in right[:4])
            joined = any(set(tokens(gap)) <= _JOINERS | {"to"} and "(" not in gap for gap in between)
            if joined or (not other.spelled and _is_like(other, right[0], wanted, given)):
                return None
    return True


def _is_like(other: Figure, right: Figure, wanted: Figure, given: str) -> bool:
    """Whether someone who did not know the answer could have meant `other` as one."""
    if wanted.days:
        return bool(other.days)
    asked = set(tokens(given)) - _FUNCTION_WORDS
    if (right.unit and other.unit != right.unit) or (right.noun in asked and other.noun not in asked):
        return False
    a, b = (abs(figure.numbers[0]) for figure in (other, right))
    if _is_year(a) or _is_year(b):
        return _is_year(a) and _is_year(b)
    return max(a, b) <= 10 * max(min(a, b), 1)


def _is_year(number: float) -> bool:
    return 1500 <= number <= 2100 and number == int(number)


def _pieces(text: str) -> list[_Piece]:
    pieces = []
    for match in _PIECE.finditer(text):
        word = "".join(tokens(match[0]))
        pieces.append(_Piece(word or match[0], match.start(), match[0][0].isupper(), bool(word)))
    return pieces


def _spans(pieces: list[_Piece], value: Json) -> Iterator[tuple[int, int]]:
    wanted = name_tokens(plain(written(value))) if spelling(written(value)) else []
    places = [at for at, piece in enumerate(pieces) if piece.is_word]
    words = [pieces[at].word for at in places]
    for first, word in enumerate(words if wanted else ()):
        if word == wanted[0] and words[first : first + len(wanted)] == wanted:
            yield places[first], places[first + len(wanted) - 1] + 1


def _stands_alone(text: str, pieces: list[_Piece], span: tuple[int, int], known: set[str]) -> bool:
    """Whether it is neither denied nor part of a longer name."""
    first, end = span
    beside = [*pieces[max(first - 1, 0) : first], *pieces[end : end + 1]]
    opens = first < 2 or not pieces[first - 2].is_word  # the word before may have its capital for that reason
    if opens and first and pieces[first - 1].word.endswith(("ly", "ing", "ed", "er")):
        beside = beside[1:]
    longer = any(p.capital and p.word not in _FUNCTION_WORDS and p.word not in known for p in beside)
    start = pieces[first].start
    if not pieces[first].capital:  # "diesel" is not "diesel-electric"
        longer |= any(p.word == "-" and re.fullmatch(r"\w-\w", text[p.start - 1 : p.start + 2]) for p in beside)
    return not longer and not _DENIED.search(text[max(start - 30, 0) : start])


def _names(pieces: list[_Piece], known: set[str]) -> list[tuple[int, int]]:
    """The runs of capitalized words that say something new."""
    runs: list[tuple[int, int]] = []
    for at, piece in enumerate(pieces):
        if piece.capital and piece.word not in _FUNCTION_WORDS:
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
        gap = next((at for at, p in enumerate(marks) if p.word not in _JOINERS and p.word not in ".\n"), len(marks))
        joiners = {piece.word for piece in marks[:gap]}
        item = marks[gap:][: next((at for at, p in enumerate(marks[gap:]) if not p.is_word or p.word == "or"), 8)]
        if joiners & _ALTERNATIVE:
            return True
        if joiners - {"("} and item and not any(piece.word in _FUNCTION_WORDS for piece in item[:3]):
            alike = item[0].capital == pieces[first].capital or joiners & {".", "\n"}
            if alike and len(item) <= 4:
                return True
    # Words with no grammar between them are a list too.
    words = [piece.word for piece in pieces if piece.is_word]
    return (
        len(words) > end - first + 1
        and _FUNCTION_WORDS.isdisjoint(words)
        and all(map(str.isascii, words))
        and not names
    )
