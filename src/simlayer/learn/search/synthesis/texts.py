"""Text: a template around values, a list with commas, or a piece of another text."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from simlayer.core import jsontext
from simlayer.core.compare.times import TIME
from simlayer.core.jsontext import NOT_JSON, Json
from simlayer.core.state import ABSENT
from simlayer.learn.decode import spelling
from simlayer.learn.generated import UUID
from simlayer.learn.search import costs
from simlayer.learn.search.costs import FEW, SOME
from simlayer.learn.search.synthesis.goal import Fit, Goal
from simlayer.learn.search.synthesis.likeness import tokens
from simlayer.learn.search.synthesis.terms import Term, Uses
from simlayer.rules import styles
from simlayer.rules.functions import as_text

# Ids, times and numbers stay whole, so that a template never takes part of one for fixed text.
_WHOLE = rf"{UUID.pattern}|{TIME.pattern}|(?=[a-z]*\d+[a-z]+\d)[\da-z]{{6,}}"
_NUMBER = r"(?:(?<![\w.])-)?\d+(?:\.\d+)?"
_WORDS = re.compile(rf"{_WHOLE}|{_NUMBER}(?!\w)|\w+|.", re.DOTALL)
_WORD_PARTS = re.compile(rf"{_WHOLE}|{_NUMBER}|[^\W\d_]+|.", re.DOTALL)

_SEPARATORS = ("\n", ", ", "; ", " | ", ",")
_LONGEST = 20_000


def build(goal: Goal) -> Iterator[Fit | None]:
    texts: list[Json] = [value if isinstance(value, str) and len(value) < _LONGEST else ABSENT for value in goal.wanted]
    if not any(text is not ABSENT and text for text in texts):
        return
    if ABSENT in texts:
        whole = goal.solve(goal.pool, texts, choices=0)
        yield goal.judge(whole.source, 0, parts=[whole])
        return
    if goal.variety > 6 and not _has_material(goal, texts):
        return
    if goal.variety > 1:
        yield from _transformed(goal)
        yield from _spelled(goal, texts)
        yield from _joined(goal, texts)
    yield (
        _around_term(goal, texts)
        or _around_fixed_text(goal, texts, _WORDS)
        or _around_fixed_text(goal, texts, _WORD_PARTS)
    )


def _has_material(goal: Goal, texts: list[str]) -> bool:
    """Whether the words that vary are to be had from any term. If not, no template will give them."""
    rows = range(0, len(texts), len(texts) // 6 + 1)
    counts = Counter(word for text in texts for word in tokens(text))
    varying = found = 0
    for row in rows:
        known = " ".join(
            frozenset().union(*[tokens(term.values[row]) for term in goal.pool.terms if term.uses])
        ).lower()
        rare = [word.lower() for word in tokens(texts[row]) if word.isalpha() and 3 * counts[word] < len(texts)]
        varying, found = varying + len(rare), found + sum(word in known for word in rare)
    large = any(len(value) > 100 for term in goal.pool.of_kind(dict, list) for value in term.containers()[:1])
    return large or varying < len(rows) or found >= SOME * varying


def concatenate(goal: Goal, pieces: Sequence[str | list[Json]]) -> Fit:
    """Solve each piece and join them. A piece is an expression, or its wanted value in each example."""
    fits = {at: goal.solve(goal.pool, p, is_piece=True) for at, p in enumerate(pieces) if not isinstance(p, str)}
    sources = [piece if isinstance(piece, str) else fits[at].source for at, piece in enumerate(pieces)]
    source = " + ".join(source for source in sources if source != "''") or "''"
    fit = goal.judge(f"({source})", costs.SPELLING, parts=list(fits.values()))
    fit.is_template = True
    return fit


def _transformed(goal: Goal) -> Iterator[Fit]:
    """Another text in a different case, or some of its lines or characters."""
    counts = [term.source for term in goal.pool.of_kind(int) if term.uses == Uses.ARGS]
    probes = range(0, len(goal.wanted), len(goal.wanted) // 10 + 1)
    for term in goal.pool.of_kind(str):
        pairs = [(term.values[row], goal.wanted[row]) for row in probes if isinstance(term.values[row], str)]
        forms = []
        if any(given != text and given.strip().lower() == text.lower() for given, text in pairs):
            forms += [f"{term.source}.{name}()" for name in ("lower", "upper", "title", "strip")]
        if any(given != text and text and (given.startswith(text) or given.endswith(text)) for given, text in pairs):
            for cut in (form for count in counts for form in (f"[:{count}]", f"[-{count}:]")):
                forms += [f"join('\\n', {term.source}.split('\\n'){cut})", f"{term.source}{cut}"]
        yield from sorted(
            (goal.judge(form, term.cost + costs.RARE_FUNCTION) for form in forms), key=lambda fit: -fit.score
        )[:1]


def _spelled(goal: Goal, texts: list[str]) -> Iterator[Fit]:
    """A number or other data, written out."""
    values: list[Json]
    if all(re.fullmatch(r"-?\d{1,18}", text) for text in texts):
        width = min(map(len, texts)) if any(re.match(r"0\d", text) for text in texts) else 0
        values, form = [int(text) for text in texts], f"zfill({{}}, {width})" if width else "str({})"
    elif all(re.fullmatch(r"-?\d{1,18}(\.\d+)?", text) for text in texts):
        values, form = [jsontext.parsed(text) for text in texts], "str({})"
        decimals = {len(text.partition(".")[2]) for text in texts}
        if NOT_JSON in values or (len(decimals) == 1 and decimals != {1}):
            values, form = [float(text) for text in texts], f"fixed({{}}, {max(decimals)})"
    elif all(isinstance(styles.parse(text), dict | list) for text in texts):
        values, form = list(map(styles.parse, texts)), f"json({{}}, {spelling(set(texts))[0]!r})"
    else:
        return
    inner = goal.solve(goal.pool, values)
    fit = goal.judge(form.format(inner.source), costs.SPELLING, parts=[inner])
    if inner.invented:
        fit.score = inner.score
    yield fit


def _joined(goal: Goal, texts: list[str]) -> Iterator[Fit]:
    """Items with a separator between them."""
    separator = next((s for s in _SEPARATORS if len({text.count(s) for text in texts if text}) > 1), None)
    if separator is not None and goal.pool.depth <= 1:
        items = [text.split(separator) if text else [] for text in texts]
        inner = goal.solve(goal.pool, items, choices=min(goal.choices, 1))
        yield goal.judge(f"join({separator!r}, {inner.source})", costs.CONVERSION, parts=[inner])


def _around_term(goal: Goal, texts: list[str]) -> Fit | None:
    """Split at the longest term that shows in nearly every text."""
    best: tuple[float, Term, list[int]] | None = None
    for term in goal.pool.of_kind(str, int, float):
        places = _places(term, texts)
        if places is None or term.source == "nth":
            continue
        shown = [as_text(value) for value, at in zip(term.values, places, strict=True) if at >= 0]
        if len(set(shown)) > 1 and goal.variety == 1:
            continue  # a fixed text that names several choices
        if len(set(shown)) == 1 and not (term.uses & Uses.INPUT and not term.hops and goal.variety == 1):
            continue
        worth = sum(map(len, shown)) / len(texts) - term.cost
        if best is None or worth > best[0]:
            best = worth, term, places
    if best is None:
        return None
    _, term, places = best
    spans = [(at, at + len(as_text(v))) if at >= 0 else None for v, at in zip(term.values, places, strict=True)]
    left = [text[: span[0]] if span else ABSENT for text, span in zip(texts, spans, strict=True)]
    right = [text[span[1] :] if span else ABSENT for text, span in zip(texts, spans, strict=True)]
    return concatenate(goal, [left, term.source if term.kind is str else f"str({term.source})", right])


def _places(term: Term, texts: list[str]) -> list[int] | None:
    """Where the term's value stands in each text as whole words, or -1; `None` if that is too often -1."""
    places, misses = [], 0
    for value, text in zip(term.values, texts, strict=True):
        shown = as_text(value) if isinstance(value, term.kind) else ""
        at = text.find(shown) if shown else -1
        while at >= 0 and not _stands_alone(text, at, at + len(shown)):
            at = text.find(shown, at + 1)
        places.append(at)
        misses += at < 0
        if misses > FEW * len(texts):
            return None
    return places


def _stands_alone(text: str, start: int, end: int) -> bool:
    def joined(at: int) -> bool:
        pair, around = text[max(at - 1, 0) : at + 1], text[max(at - 2, 0) : at + 2]
        if not 0 < at < len(text):
            return False
        return pair.isalpha() or pair.isdigit() or ("." in pair and re.search(r"\d\.\d", around) is not None)

    return not joined(start) and not joined(end)


def _around_fixed_text(goal: Goal, texts: list[str], token: re.Pattern[str]) -> Fit | None:
    """Split at what every text has: its start, its end, or else the longest run inside."""
    if goal.variety == 1:
        return None
    split = [[found[0] for found in token.finditer(text)] for text in texts]
    head = "".join(os.path.commonprefix(split))  # noqa: RUF071
    rests = [[found[0] for found in token.finditer(text[len(head) :])][::-1] for text in texts]
    tail = "".join(os.path.commonprefix(rests)[::-1])  # noqa: RUF071
    if head or tail:
        return concatenate(goal, [repr(head), [text[len(head) : len(text) - len(tail)] for text in texts], repr(tail)])
    if not (run := _common_run(split)):
        return None
    joined = ["\0" + "\0".join(parts) + "\0" for parts in split]
    halves = [text.partition("\0" + "\0".join(run) + "\0") for text in joined]
    left, right = ([half[side].replace("\0", "") for half in halves] for side in (0, 2))
    return concatenate(goal, [left, repr("".join(run)), right])


def _common_run(split: list[list[str]]) -> list[str]:
    joined = ["\0" + "\0".join(parts) + "\0" for parts in split]
    shortest = min(split, key=len)[:300]
    best: list[str] = []
    for start in range(len(shortest)):
        end = start + len(best) + 1
        while end <= len(shortest) and all("\0" + "\0".join(shortest[start:end]) + "\0" in text for text in joined):
            best, end = shortest[start:end], end + 1
    if best == [" "] and len({parts.count(" ") for parts in split}) > 1:
        return []
    return best
