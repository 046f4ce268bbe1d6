"""The numbers and dates in a text, however they are written."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date

from msgspec import Struct

MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen""".split()  # noqa: SIM905
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()  # noqa: SIM905
_SPELLED = {word: value for value, word in enumerate(_SMALL)} | {word: 20 + 10 * n for n, word in enumerate(_TENS)}
_SCALES = {"hundred": 1e2, "thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12, "mn": 1e6, "bn": 1e9}
_LETTER_SCALES = {"k": 1e3, "m": 1e6, "b": 1e9}  # which may be units instead

# A unit is what it measures and its size.
Unit = tuple[str, float]
_UNITS: dict[str, Unit] = {
    spelling + ending: (measure, size)
    for measure, sizes in {
        "length": {"mm millimetre millimeter": 1e-3, "cm centimetre centimeter": 0.01, "m metre meter": 1.0}
        | {"km kilometre kilometer": 1e3, "ft foot feet": 0.3048, "mi mile": 1609.344},
        "mass": {"g gram": 1e-3, "kg kilogram kilo": 1.0, "t tonne ton": 1e3, "lb": 0.45359237},
        "time": {"sec second": 1.0, "min minute": 60.0, "h hr hour": 3600.0, "day": 86400.0},
        "dollars": {"$ usd dollar": 1.0},
        "euros": {"€ eur euro": 1.0},
        "pounds": {"£ gbp": 1.0},
    }.items()
    for spellings, size in sizes.items()
    for spelling in spellings.split()
    for ending in ("", "s")
}

_MONTH = rf"(?P<month>{'|'.join(f'{name[:3]}(?:{name[3:]})?' for name in MONTHS)}|sept)\b\.?"
_DAY, _YEAR = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?", r"(?P<year>\d{4})"
_DATES = [
    re.compile(rf"(?<![a-z\d]){form}(?!\d)", re.IGNORECASE)
    for form in (
        rf"{_YEAR}[-/.年] ?(?P<month>\d{{1,2}})[-/.月] ?{_DAY}日?(?:[T ]\d\d:\d\d[\d:.]*Z?)?",
        rf"{_DAY}\.?[ -]?(?:of )?{_MONTH},?[ -]{_YEAR}",
        rf"{_MONTH} (?:the )?{_DAY},? {_YEAR}",
        rf"{_YEAR},?[ -]{_MONTH}[ -]{_DAY}",
        rf"{_DAY}(?P<either>[-/.])(?P<month>\d{{1,2}})[-/.]{_YEAR}",
        rf"{_MONTH},? (?:of )?{_YEAR}",
        rf"{_YEAR}-(?P<month>0[1-9]|1[0-2])",
    )
]
_TO_99 = rf"(?:(?:{'|'.join(_TENS)})(?:[- ](?:{'|'.join(_SMALL[1:10])}))?|{'|'.join(_SMALL)})\b"
_TO_999 = rf"(?:(?:{_TO_99}|a)[- ]hundred\b(?:(?:[- ]and)?[- ]{_TO_99})?|{_TO_99})"
_IN_WORDS = (
    rf"(?P<century>eighteen|nineteen|twenty)[- ](?=(?:{'|'.join(_SMALL[10:] + _TENS)})\b){_TO_99}|a[ ]dozen\b"
    rf"|(?:(?:{_TO_999}|a)[ ]million\b(?:,?[ ](?:and[ ])?(?={_TO_99}))?)?"
    rf"(?:(?:{_TO_999}|a)[ ]thousand\b(?:,?[ ](?:and[ ])?(?={_TO_99}))?)?{_TO_999}?(?<=[a-z])"
)
_NUMBER = re.compile(
    rf"""(?P<minus>(?<![\w)])-)? (?:(?P<currency>[$€£]|\b(?:usd|eur|gbp))\ ?|(?<![a-z\d^]))
    (?: (?P<digits>\d{{1,3}}(?:[ '\u2019_]\d{{3}}(?!\d))+(?:[.,]\d+)?
        | \d+(?:[.,]\d+)*(?:e[-+]?\d{{1,2}}\b)? | (?<![\w.])\.\d+)
      | \b(?=[a-z])(?P<spelled>{_IN_WORDS}) )
    (?:\ ?(?P<scale>{"|".join(_SCALES)})s?\b)? (?:[ -]?(?P<unit>%|[$€£](?!\d)|per\ ?cent|[a-z]{{1,12}}\b))?""",
    re.IGNORECASE | re.VERBOSE,
)
_GROUPED = r"[1-9]\d{0,2}(?:G\d\d)*(?:G\d{3})+(?:P\d+)?|\d*(?:P\d+)?(?:e[-+]?\d+)?"

Day = tuple[int, int, int | None]


class Figure(Struct, frozen=True):
    """A number or a date. It has several readings where the writing is ambiguous, the likeliest first."""

    start: int
    end: int
    numbers: tuple[float, ...]  # of a date, its year
    days: tuple[Day, ...] = ()
    unit: Unit | None = None
    spelled: bool = False
    noun: str = ""  # the next word
    scaled: tuple[float, ...] = ()  # the readings of "5m" in which the letter is no unit
    digits: str = ""  # as written

    @property
    def value(self) -> Day | float:
        return self.days[0] if self.days else self.numbers[0]

    @property
    def is_year(self) -> bool:
        number = self.numbers[0]
        return 1500 <= number <= 2100 and number == int(number)

    def states(self, wanted: "Figure", label: str = "") -> bool:
        """`label` is a heading or a question, which may give `wanted` its unit or scale: "Cost (millions of $)"."""
        if wanted.days:
            year, month, day = wanted.days[0]
            return any(found[:2] == (year, month) and day in (None, found[2]) for found in self.days)
        words = re.findall(r"[$€£]|\w+", label.lower().replace("'s", ""))
        unit = wanted.unit or unit_asked(label)
        is_version = "." in wanted.digits and unit is None and not {"version", "release"}.isdisjoint(words)
        if is_version and self.digits.removesuffix(".0") != wanted.digits.removesuffix(".0"):  # 2.10 is not 2.1
            return False
        readings = list(self.numbers)
        if unit and self.unit:
            same_measure = unit[0] == self.unit[0]
            readings = [n * self.unit[1] / unit[1] for n in readings] if same_measure else []
        readings += self.scaled
        scales = [1.0, *(_SCALES[word.removesuffix("s")] for word in words if word.removesuffix("s") in _SCALES)]
        return any(math.isclose(n, wanted.numbers[0] * scale, rel_tol=1e-12) for n in readings for scale in scales)


def unit_asked(label: str) -> Unit | None:
    """The unit that a heading or a question asks for.

    A question must say "how many metres" or "in metres", since a name in it may hold a word such as "Mile".
    """
    label = label.lower().replace("'s", "")
    words = re.findall(r"(?:\bmany |\bin |\()(\w+)(?! per)\b" if "?" in label else r"[$€£]|\w+", label)
    units = {_UNITS[word] for word in words if word in _UNITS}
    return units.pop() if len(units) == 1 else None


def figures(text: str) -> list[Figure]:
    """The numbers and dates in a text that has been through `values.plain`, in their order."""
    found: list[Figure] = []
    for form in _DATES if re.search(r"\d{4}", text) else ():
        parts, at = [], 0
        for match in form.finditer(text):
            if days := tuple(_days(match)):
                found.append(Figure(match.start(), match.end(), (days[0][0],), days))
                parts += [text[at : match.start()], "\0" * len(match[0])]
                at = match.end()
        text = "".join([*parts, text[at:]])
    for match in _NUMBER.finditer(text):
        found += _numbers(match)
    return sorted(found, key=lambda figure: figure.start)


def _days(match: re.Match[str]) -> Iterator[Day]:
    parts = match.groupdict()
    year, name = int(parts["year"]), parts["month"].lower()
    month = int(name) if name.isdigit() else [month[:3] for month in MONTHS].index(name[:3]) + 1
    if "day" not in parts:
        yield year, month, None
        return
    day = int(parts["day"])
    for reading in ((year, month, day), (year, day, month))[: 2 if "either" in parts else 1]:
        with suppress(ValueError):
            date(*reading)
            yield reading


def _numbers(match: re.Match[str]) -> list[Figure]:
    if match["spelled"]:
        values = [_spelled(match["spelled"], is_year=bool(match["century"]))]
    elif not (values := _readings(match["digits"])):  # "1987,1988,1989" is a list
        return [Figure(*match.span(), (float(part),)) for part in re.findall(r"\d+", match["digits"])]
    word = (match["unit"] or "").lower()
    values = [
        value * _SCALES.get((match["scale"] or "").lower(), 1) * (-1 if match["minus"] else 1) for value in values
    ]
    scaled = tuple(value * _LETTER_SCALES[word] for value in values) if word in _LETTER_SCALES else ()
    if scaled and (match["currency"] or match["unit"] != "m"):
        values = list(scaled)
    elif word in ("%", "percent", "per cent"):
        values += [value / 100 for value in values]
    unit = _UNITS.get((match["currency"] or word).lower()) if match["unit"] != "M" or match["currency"] else None
    end = match.end() if unit or word in _LETTER_SCALES or not word.isalpha() else match.start("unit")
    return [
        Figure(match.start(), end, tuple(values), (), unit, bool(match["spelled"]), word, scaled, match["digits"] or "")
    ]


def _spelled(text: str, is_year: bool) -> float:
    total = part = 0.0
    for at, word in enumerate(re.findall("[a-z]+", text.casefold())):
        if word in ("thousand", "million"):
            total, part = total + (part or 1) * _SCALES[word], 0
        elif word == "hundred":
            part = (part or 1) * 100
        else:
            part += (12 if word == "dozen" else _SPELLED.get(word, 0)) * (100 if is_year and not at else 1)
    return total + part


def _readings(digits: str) -> list[float]:
    """The values that digits may have: first with commas between the thousands, then with points."""
    digits = re.sub("[ '\u2019_]", "", digits.lower())
    return [
        float(digits.replace(group, "").replace(point, "."))
        for group, point in (",.", ".,")
        if re.fullmatch(_GROUPED, digits.replace(group, "G").replace(point, "P"))
    ]
