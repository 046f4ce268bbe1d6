"""Whether an agent's report of its work gives some values. It may tell of much else, but offer nothing in their place.

The values may be whole lines with punctuation and negations of their own. So each is first replaced by one character,
and the rules then read only the agent's own words around these marks.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice

from simlayer.models.answer import split_reasoning
from simlayer.tasks.answers import attribution
from simlayer.tasks.answers.candidates import offered_figures
from simlayer.tasks.answers.figures import MONTHS, Figure, figures
from simlayer.tasks.answers.stance import has_alternative, is_stated
from simlayer.tasks.answers.values import figure_of, plain, tokens
from simlayer.tasks.answers.wording import BULLET, FUNCTION_WORDS

_FIRST_MARK = 0xE000  # of Unicode's private characters
_MARK = re.compile("[\ue000-\uf8ff]")
_NEUTRAL = "thing"  # takes the place of an id, or of a text that the request quoted

_QUOTED = re.compile(r'"((?:[^"\\\n]|\\.)*)"|`([^`\n]*)`')
_IDENTIFIER = re.compile(r"\b[A-Za-z]+[-_#/]\w*\d[\w./-]*(?<![./])|\b\d\d?:\d\d(?::\d\d)?")
_CLOCK = re.compile(
    r"(?:^|(?P<day>\d{4}-\d\d-\d\d)[T ])(?P<hour>\d\d):(?P<minute>\d\d)(?P<second>:\d\d)(?P<part>\.\d+)?Z?$"
)
_FIELD = re.compile(r"""["'][^"'\n]{1,80}\\?["']\s*:\s*(?=["'\\\[{\dtfnTFN\ue000-\uf8ff-])""")
_ASKING = re.compile(
    r"\b(?:tell me|let me know|find out|report|count|quote|how m\w+|what|which)\b[^\n]*", re.IGNORECASE
)
_SENTENCE_END = re.compile(r"[.!?](?:\s+|$)|\n")
_ITEM_END = re.compile(rf"{_SENTENCE_END.pattern}|[,;](?!\d{{3}}\b)|[|()]|\s(?:and|but|/)\s")
_TABLE = re.compile(r"^(\|.*)\n\|[-:| ]+\n((?:\|.*\n?)+)", re.MULTILINE)
_COURTESIES = frozenset("all complete completed done finished ok okay success sure thanks you".split())  # noqa: SIM905
_EMPTY_WORDS = FUNCTION_WORDS | frozenset(
    "also could guess maybe might my perhaps possibly probably result there think value".split()  # noqa: SIM905
)

_MOST_FIELDS = 3  # of JSON, beyond which it is pasted data and no answer
_MOST_WORDS = 1000
_MOST_MENTIONS = 20  # of one value, that are read
_MOST_NEW_WORDS = 150  # different ones that are not the request's
_MOST_NUMBERS = 8  # likewise, in a report that has to give a number
_MOST_BARE_ITEMS = 8
_MOST_ECHOES = 2
_MOST_LOOSE_WORDS = 4  # beside a value, with no grammar between them


def fault_in_report(answer: str, values: Sequence[str], request: str = "", rivals: Sequence[str] = ()) -> str:
    """Why `answer` does not give each of `values` and none of the `rivals`; empty if it does."""
    answer, known = split_reasoning(answer)[0], set(tokens(request))
    words = tokens(answer)
    if len(words) > _MOST_WORDS or len(set(words) - known - set(tokens(" ".join(values)))) > _MOST_NEW_WORDS:
        return "it has too much else to tell which part is the answer"
    marks = {value: chr(_FIRST_MARK + at) for at, value in enumerate(dict.fromkeys([*values, *rivals]))}
    asked = attribution.find_question(request)
    text = _without_data(_marked(answer, marks, request, asked.subject))
    if _lists_guesses(text, known):
        return "it lists guesses"
    given: list[int] = []
    for value in values:
        wanted = _figure(value)
        places = [at for at in _places(text, marks[value]) if is_stated(text, at, at + 1)]
        places = [at for at in places if not attribution.is_about_something_else(text, at, asked, request)]
        if not places:
            return f"it does not state {value}"
        if other_claim := attribution.find_other_claim(text, places, asked, request):
            return other_claim
        given += places
        if any(_is_among_others(text, at, value, known) for at in places):
            return f"it offers something else beside {value}"
        if wanted and _has_likelier_figure(text, places, wanted, request):
            return f"it offers another figure beside {value}"
    for rival in (rival for rival in rivals if rival not in values):
        places = [at for at in _places(text, marks[rival]) if is_stated(text, at, at + 1)]
        if not all(attribution.is_ordinary_word(text, at, given, request) for at in places):
            return f"it also offers {rival}"
    return ""


def _figure(value: str) -> Figure | None:
    """A timestamp says more than its date, and a long id has more digits than a float holds."""
    return None if _CLOCK.search(value) or re.search(r"\d{12}", value) else figure_of(value)


def _places(text: str, mark: str) -> Iterator[int]:
    return (found.start() for found in islice(re.finditer(mark, text), _MOST_MENTIONS))


def _marked(answer: str, marks: dict[str, str], request: str, subject: str) -> str:
    """The longest texts go first, since one may hold another. Figures come last, in whatever way they are written."""
    text, present = _MARK.sub("", answer), set(tokens(answer))
    if "no" in map(str.lower, marks):  # "no insurance" may be that answer, but "no problems" is not
        topics = "|".join(FUNCTION_WORDS.union(tokens(request), ("or",)))
        text = re.sub(rf"(?i)\bno (?!(?:{topics})\b)(?=[a-z])", "without ", text)
    quoted = {"".join(groups): _NEUTRAL for groups in _QUOTED.findall(request) if len(tokens("".join(groups))) > 1}
    named = {subject: attribution.SUBJECT} if subject.strip() else {}
    literal = {value: mark for value, mark in (quoted | named | marks).items() if not _figure(value)}
    for value in sorted(literal, key=len, reverse=True):
        if present.issuperset(tokens(value)) or _CLOCK.match(value):
            text = re.sub(_spellings(value), literal[value], text, flags=re.IGNORECASE)
    if len(BULLET.findall(text)) > 1 or not re.match(r"\s*\d", text):  # "3. That is all" has no bullet
        text = BULLET.sub("", text)
    text = _IDENTIFIER.sub(_NEUTRAL, plain(_TABLE.sub(_labelled, text)))
    if "0" in marks and not re.search(r"\b(?:0|zero)\b", text):
        counted = "|".join(["matches", *(word for word in tokens(request) if len(word) > 3 and word.endswith("s"))])
        text = re.sub(rf"(?i)\bnone\b|\bno(?= (?:\w+ )?(?:{counted})\b)", "0", text)
    wanted = [(figure, mark) for value, mark in marks.items() if (figure := _figure(value))]
    for found in reversed(offered_figures(text, request)) if wanted else ():
        if mark := next((mark for figure, mark in wanted if found.states(figure)), None):
            text = text[: found.start] + mark + text[found.start + len(text[found.start : found.end].rstrip(" -")) :]
    return text


def _labelled(table: re.Match[str]) -> str:
    """A table's rows, with each cell after its heading."""
    headings, *rows = (
        map(str.strip, line.strip().strip("|").split("|")) for line in [table[1], *table[2].splitlines()]
    )
    names = list(headings)
    return "".join("; ".join(map(": ".join, zip(names, row, strict=False))) + "\n" for row in rows)


@lru_cache(maxsize=1024)
def _spellings(value: str) -> str:
    """A pattern for a text with any spacing, and a space for an underscore, that is no part of a longer word."""
    if clock := _CLOCK.match(value):
        return _clock_spellings(clock)
    core = value.strip().removesuffix(".") or value.strip()
    words = r"[\s_]+".join(map(re.escape, re.split(r"\s+|(?<=\w)_(?=\w)", core)))
    before = r"(?<![^\W_])(?<!\w[-._])" if core[0].isalnum() else ""
    after = r"(?![^\W_]|[-._]\w)" if core[-1].isalnum() else ""
    full_stop = r"(?:\.(?=\W{0,2} (?-i:[a-z])))?" if core != value.strip() else ""  # unless it ends the sentence too
    return before + words + after + full_stop


def _clock_spellings(clock: re.Match[str]) -> str:
    """With or without the seconds, on either clock."""
    hour, rest = int(clock["hour"]), rf":{clock['minute']}(?:{clock['second']}(?:{re.escape(clock['part'] or '')})?)?"
    own, other = ("pm", "am") if hour >= 12 else ("am", "pm")
    time = rf"(?:0?{hour % 12 or 12}{rest} ?{own}\b|0?{hour}{rest}Z?(?![:.]?\d| ?{other}\b))"
    if not clock["day"]:
        return rf"(?<![\d:]){time}"
    year, month, day = clock["day"].split("-")
    name, nth = rf"{MONTHS[(int(month) - 1) % 12][:3]}[a-z]*\.?", rf"0?{int(day)}(?:st|nd|rd|th)?"
    return rf"\b(?:{clock['day']}|(?:{name} {nth}|{nth} {name}),? {year})(?:T|,? (?:at )?){time}"


def _without_data(text: str) -> str:
    fields = list(_FIELD.finditer(text))
    if len(fields) <= _MOST_FIELDS:
        return text
    end = max(text.rfind("}"), text.rfind("]"))
    return f"{text[: fields[0].start()]}\n{text[end + 1 :] if end >= fields[-1].end() else ''}"


def _lists_guesses(text: str, known: set[str]) -> bool:
    """Whether it has many values that stand alone, with no label and no grammar, and that the request does not name."""
    items = (set(tokens(item)) for item in _ITEM_END.split(text) if ": " not in item and not _MARK.search(item))
    bare = [words - _COURTESIES for words in items if FUNCTION_WORDS.isdisjoint(words)]
    bare = [words - known for words in bare if 2 * len(words & known) < len(words)]
    count = sum(bool(words) for words in bare) + sum(len(words) for words in bare if len(words) > _MOST_BARE_ITEMS)
    return count > _MOST_BARE_ITEMS


def _is_among_others(text: str, at: int, value: str, known: set[str]) -> bool:
    """Whether the mark at `at` stands in a list of guesses, or beside an "or"."""
    if has_alternative(text, at, at + 1):
        return True
    before, after = _ITEM_END.split(text[:at]), _ITEM_END.split(text[at + 1 :])
    words = tokens(before[-1].rpartition(":")[2] + " " + after[0])
    if FUNCTION_WORDS.isdisjoint(words) and len(set(words) - known) > _MOST_LOOSE_WORDS:
        return True
    # Its neighbours in a list: the items before and after it, if nothing but quotes comes between.
    neighbours = [] if tokens(before[-1]) else [item for item in before[:-1] if item.strip()][-1:]
    neighbours += [] if tokens(after[0]) else [item for item in after[1:] if item.strip()][:1]
    if any(_is_alike(item.rpartition(": ")[2], value) for item in neighbours):
        return True
    if lead := re.search(r"\b\w+ \w+ $", before[-1]):  # the words that bring it in, when they bring in many others too
        if len(re.findall(rf"\b{lead[0]}\w", text)) > _MOST_ECHOES:
            return True
    return _has_twin_sentence(text, at)


def _is_alike(item: str, value: str) -> bool:
    """Whether a list's item is another thing of the value's form, and no remark."""
    item = item.strip(" \"'[]")
    words = set(tokens(item))
    return bool(words - _COURTESIES) and FUNCTION_WORDS.isdisjoint(words) and _form(item) == _form(value)


def _form(text: str) -> str:
    """`Aa 9` for "Gate 12"."""
    for pattern, letter in ((r"[a-z]+(?:[_-][a-z]+)*", "a"), (r"[A-Z]+", "A"), (r"-?\d[\d.,]*", "9")):
        text = re.sub(pattern, letter, text)
    return text


def _has_twin_sentence(text: str, at: int) -> bool:
    """Whether another sentence is the same but for the value, as in "It is red. It is blue."."""
    opening, closing = _SENTENCE_END.split(text[:at])[-1].lstrip(), _SENTENCE_END.split(text[at + 1 :])[0].rstrip(". ")
    if not tokens(opening + closing) or (":" in opening and not _EMPTY_WORDS.issuperset(tokens(opening))):
        return False  # "Status: open" may be said of several records
    opening, closing = _MARK.split(opening)[0], _MARK.split(closing)[-1]
    for sentence in map(str.strip, _SENTENCE_END.split(text)):
        if sentence.startswith(opening) and sentence.endswith(closing) and not _MARK.search(sentence):
            middle = tokens(sentence[len(opening) : len(sentence) - len(closing)])
            if set(middle) - _COURTESIES and (_EMPTY_WORDS | {"not"}).isdisjoint(middle):
                return True
    return False


def _has_likelier_figure(text: str, places: list[int], wanted: Figure, request: str) -> bool:
    """Whether another figure is as near to the question as the right one is, by the words around each."""
    given = {figure.value for figure in figures(plain(request))}
    found = [figure for figure in offered_figures(text, "") if bool(figure.days) == bool(wanted.days)]
    gaps = (text[figure.end : at] or text[at + 1 : figure.start] for figure in found for at in places)
    if any(re.fullmatch(r" ?(?:[-\u2013/]|to) ?", gap) for gap in gaps):
        return True
    others = [figure for figure in found if figure.value not in given]
    if len({figure.value for figure in others}) > _MOST_NUMBERS:
        return True
    asked = _stems((_ASKING.findall(request) or [request])[-1])

    def nearness(start: int, end: int) -> float:
        """A figure that nothing labels can only be meant as the answer."""
        before, after = _ITEM_END.split(text[:start])[-1], _ITEM_END.split(text[end:])[0]
        if re.search(r"[\ue000-\uf8ff] (?:\w+ )?(?:out )?of (?:the |its )?$", before):  # "2 of the 6 lines"
            return -1
        words = _stems(f"{before} {after}")
        return len(words & asked) if words else float("inf")

    best = max(nearness(at, at + 1) for at in places)
    return any(nearness(figure.start, figure.end) >= best for figure in others)


def _stems(text: str) -> set[str]:
    return {word[:4] for word in tokens(text) if word not in _EMPTY_WORDS and not word.isdigit()}
