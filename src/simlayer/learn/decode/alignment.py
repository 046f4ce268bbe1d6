"""Finding the template of one line, by aligning its instances.

The instances are split at what they all share, from the outside in. What is left, and differs, is a hole.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from simlayer.learn.decode.draft import Hole, Maybe, Part
from simlayer.learn.decode.evidence import Evidence, Row, Token, Tokens, text_of

Column = dict[Row, Tokens]

_VARIED = 3  # with so many different instances, what they all share is wording even if it looks like a value
_PIECE = re.compile(r"(?P<group> g)|(?P<labelled>(?:(?<=[vg]) | ?m+ ?)w(?: w){0,2}(?:: ?| (?=m?v)))")


def line_parts(texts: dict[Row, str], evidence: Evidence, is_value: bool = False, failed: bool = False) -> list[Part]:
    """The template of `texts`. With `is_value` they stand under a label, so there is a hole even if they are equal."""
    column = {row: evidence.tokens(text) for row, text in texts.items()}
    # What a refusal says whatever the arguments were is wording. In a success it may be the first id of each episode.
    variety = len(
        {
            (*tokens, *row.arguments) if failed else tuple(t for t in tokens if t.text not in row.arguments)
            for row, tokens in column.items()
        }
    )
    parts = _Aligner(variety, is_value, failed=failed).parts(column)
    if is_value and all(isinstance(part, str) for part in parts):
        return [Hole(texts)]
    return joined(parts)


def joined(parts: Sequence[Part]) -> list[Part]:
    """`parts` with neighbouring texts made one."""
    result: list[Part] = []
    for part in filter(None, parts):
        if result and isinstance(part, str) and isinstance(result[-1], str):
            result[-1] += part
        else:
            result.append(part)
    return result


def singular(word: str) -> str:
    return re.sub(r"(?<=\w\w)(?:ies|y|(?<=[hsx])es|(?<!s)s)$", "", word)


def _symbol(token: Token) -> str:
    """Equal for tokens that can stand at one place in a template without a hole for the whole of them."""
    if token.kind == "group":
        label = re.match(r"w(?: w){0,2}(?=:| v)", _classes(token.inner))
        return token.text[0] + (text_of(token.inner[: label.end()]) if label else "") + token.text[-1]
    return singular(token.text) if token.kind != "mark" and token.text.isalpha() else token.text.replace("\0", "\1")


def _classes(tokens: Tokens) -> str:
    """A letter for each token, so that a regular expression can find patterns of them."""
    return "".join(" " if t.text == " " else ":" if t.text in (":", "=") else t.kind[0] for t in tokens)


def _is_data(token: Token) -> bool:
    return token.kind in ("value", "group") or (token.kind == "mark" and not token.text.isascii())


def _are_values(cells: list[Tokens], at: int, commas_vary: bool) -> bool:
    """Whether every cell has one whole value at this place: not the first item of a list, or word of a longer text."""
    if not all(_is_data(cell[at]) and cell[at].kind == cells[0][at].kind for cell in cells):
        return False
    following = {cell[at + 1 : at + 3] for cell in cells}
    if len({tokens[:1] for tokens in following}) > 1 or (
        commas_vary and any("," in text_of(t for t in tokens if t.kind == "mark") for tokens in following)
    ):
        return False
    goes_on = any(re.fullmatch(r"[^\W\d]+ [^\W\d]+", text_of(cell[at : at + 3])) for cell in cells)
    return len(following) == 1 or not goes_on


def _mostly(flags: Sequence[bool]) -> bool:
    return 2 * sum(flags) >= len(flags)


def _length(tokens: Tokens, start: str) -> int:
    """How many of `tokens` spell `start`; all of them if it ends inside one."""
    ends = list(accumulate(len(token.text) for token in tokens))
    return ends.index(len(start)) + 1 if len(start) in ends else len(tokens)


def _hole(column: Column) -> Hole:
    return Hole({row: text_of(tokens) for row, tokens in column.items()})


def _cut(column: Column, start: int | None, stop: int | None = None) -> Column:
    return {row: tokens[start:stop] for row, tokens in column.items()}


class _Aligner:
    def __init__(self, variety: int, is_value: bool, optional: bool = False, failed: bool = False) -> None:
        self.variety, self.is_value, self.failed = variety, is_value, failed
        self.optional = optional  # optional parts do not nest

    def parts(self, column: Column) -> list[Part]:
        present = {row: tokens for row, tokens in column.items() if tokens}
        if not present:
            return []
        if len(present) < len(column):
            part = self._optional(column)
            is_bare = isinstance(part, Maybe) and len(part.parts) == 1
            return [_hole(column) if is_bare or (self.is_value and isinstance(part, Hole)) else part]
        cells = list(dict.fromkeys(column.values()))
        if len(cells) == 1:
            return self._aligned(column)
        if count := self._shared_edge([cell[::-1] for cell in cells], values=False):
            return self.parts(_cut(column, None, -count)) + self._aligned(_cut(column, -count))
        if found := self._optional_end(column, cells):
            return found
        if found := self._optional_start(column):
            return found
        is_argument = all(c[0].text in row.arguments and _classes(c[1:2]) in ("w", "v") for row, c in column.items())
        if count := self._shared_edge(cells, values=True) or int(is_argument):
            return self._aligned(_cut(column, None, count)) + self.parts(_cut(column, count))
        if count := self._shared_edge([cell[::-1] for cell in cells], values=True):
            return self.parts(_cut(column, None, -count)) + self._aligned(_cut(column, -count))
        return self._around_shared_run(column, cells) or self._optional_remark(column) or [_hole(column)]

    def _aligned(self, column: Column) -> list[Part]:
        """The template of instances whose tokens correspond one to one."""
        first = next(iter(column.values()))
        classes, parts = _classes(first), list[Part]()
        for at, token in enumerate(first):
            here = _cut(column, at, at + 1)
            if all(cell[0].kind == "group" and _symbol(cell[0]) == _symbol(token) for cell in here.values()):
                parts += [
                    token.text[0],
                    *self._inside({row: cell[0].inner for row, cell in here.items()}),
                    token.text[-1],
                ]
            elif any(cell[0].text != token.text for cell in here.values()):
                parts.append(_hole(here))
            elif token.kind == "value":
                in_sentence = classes[:at].endswith("w ") or classes[at + 1 :].startswith(" w")
                is_prose = (token.text.isalpha() and in_sentence) or (self.failed and not re.search(r"\d", token.text))
                is_argument = all(token.text in row.arguments for row in column)
                parts.append(
                    _hole(here)
                    if is_argument or (self.variety < _VARIED and (self.optional or not is_prose))
                    else token.text
                )
            else:
                parts.append(token.text)
        return parts

    def _inside(self, column: Column) -> list[Part]:
        """The template of what stands between brackets. One value there is a field even if it never changes."""
        if all(_classes(tokens) == "v" or text_of(tokens) in (" ", "x") for tokens in column.values()):
            return [_hole(column)]
        return _Aligner(len(set(column.values())), True, self.optional).parts(column)

    def _shared_edge(self, cells: list[Tokens], values: bool) -> int:
        """How many tokens correspond at the start of all `cells`. With `values`, differing values do too."""
        commas_vary = len({sum(token.text == "," for token in cell) for cell in cells}) > 1
        count = 0
        for tokens in zip(*cells, strict=False):
            if len(set(map(_symbol, tokens))) > 1:
                if not values or not _are_values(cells, count, commas_vary):
                    break
            elif not values and tokens[0].kind == "group" and len(set(tokens)) > 1:
                break
            count += 1
        rests = [cell[count:] for cell in cells]
        if len(rests) > _VARIED + 1 or _mostly([not rest or rest[0].kind != "word" for rest in rests]):
            return count
        # A few texts may begin alike by chance. Words are then part of the hole, unless they begin a sentence.
        classes = _classes(cells[0][:count])
        kept = len(classes.rstrip("w "))
        return kept + (classes[kept : kept + 1] == " ") if kept or self.is_value else count

    def _optional(self, column: Column) -> Hole | Maybe:
        """A part that is empty in some instances."""
        present = {row: tokens for row, tokens in column.items() if tokens}
        if self.optional:
            return _hole(column)
        parts = joined(_Aligner(len(set(present.values())), False, optional=True).parts(present))
        return Maybe(parts) if any(isinstance(part, Hole) for part in parts) else _hole(column)

    def _with_optional(self, column: Column, cuts: dict[Row, int], at_end: bool) -> list[Part]:
        left = {row: tokens[: cuts[row]] for row, tokens in column.items()}
        right = {row: tokens[cuts[row] :] for row, tokens in column.items()}
        return [*self.parts(left), self._optional(right)] if at_end else [self._optional(left), *self.parts(right)]

    def _optional_end(self, column: Column, cells: list[Tokens]) -> list[Part] | None:
        """Some instances end in a piece that the others lack, such as ` (2 open)` or `, due: May`."""
        pieces = {cell: list(_pieces(cell)) for cell in cells}
        last = {cell: found[-1] for cell, found in pieces.items() if found and found[-1].may_end}
        inner = {piece.wording for cell, found in pieces.items() for piece in found[: -1 if cell in last else None]}
        for wording, _ in Counter(piece.wording for piece in last.values()).most_common():
            having = {cell: piece for cell, piece in last.items() if piece.wording == wording}
            lacking = [cell for cell in cells if cell not in having]
            if self.optional or not lacking or wording in inner or any(wording in text_of(c) for c in lacking):
                continue
            if _is_convincing(having, lacking):
                cuts = {row: having[cell].start if cell in having else len(cell) for row, cell in column.items()}
                return self._with_optional(column, cuts, True)
        return None

    def _optional_start(self, column: Column) -> list[Part] | None:
        """Some instances begin with a group in brackets or an icon."""
        cuts = {row: 2 * (_is_data(c[0]) and _classes(c[:2]) in ("g ", "m ")) for row, c in column.items()}
        return self._with_optional(column, cuts, False) if len(set(cuts.values())) > 1 and not self.optional else None

    def _optional_remark(self, column: Column) -> list[Part] | None:
        """Some instances go on after a separator. One that texts hold too counts only between values."""
        for separator in () if self.optional else (" | ", " \u00b7 ", " \u2014 ", " - ", ": "):
            heads = {row: text_of(cell).partition(separator)[0] for row, cell in column.items()}
            cuts = {row: _length(cell, heads[row]) for row, cell in column.items()}
            if len({cut == len(column[row]) for row, cut in cuts.items()}) > 1 and all(cuts.values()):
                if separator not in (" - ", ": ") or all(
                    _classes(column[row][:cut]) == "v" for row, cut in cuts.items()
                ):
                    return self._with_optional(column, cuts, True)
        return None

    def _around_shared_run(self, column: Column, cells: list[Tokens]) -> list[Part] | None:
        """Split at the longest run of wording that every instance has."""
        symbols = {cell: ["", *map(_symbol, cell), ""] for cell in cells}
        spelled = {cell: "\0".join(each) for cell, each in symbols.items()}
        for start, stop in _shared_runs(shortest := min(cells, key=len), list(spelled.values())):
            run = "\0".join(["", *symbols[shortest][start + 1 : stop + 1], ""])
            counts = {text.count(run) for text in spelled.values()}
            if len(counts) > 1 and run.strip("\0 ") in (",", "/", ".", ""):
                continue  # a list, a path or a text of its own
            find = str.rindex if shortest[stop - 1].kind == "group" else str.index
            places = {cell: text.count("\0", 0, find(text, run)) for cell, text in spelled.items()}
            size = stop - start
            beside = [
                any(map(_is_data, c[max(at - 1, 0) : at] + c[at + size : at + size + 1])) for c, at in places.items()
            ]
            is_prose = all(token.kind == "word" or token.text in " .,'" for token in shortest[start:stop])
            if is_prose and not _mostly(beside) and (self.is_value or (run.count("\0") < 4 and "," not in run)):
                continue
            left = {row: cell[: places[cell]] for row, cell in column.items()}
            middle = {row: cell[places[cell] : places[cell] + size] for row, cell in column.items()}
            right = {row: cell[places[cell] + size :] for row, cell in column.items()}
            return self.parts(left) + self._aligned(middle) + self.parts(right)
        return None


class _Piece(NamedTuple):
    """A stretch of a line that could be optional. `start` and `stop` bound its wording."""

    wording: str
    start: int
    stop: int
    may_end: bool


def _pieces(tokens: Tokens) -> Iterator[_Piece]:
    for found in _PIECE.finditer(_classes(tokens), 1):
        start, stop = found.span()
        wording = " " + _symbol(tokens[stop - 1]) if found["group"] else text_of(tokens[start:stop])
        yield _Piece(wording, start, stop, not found["group"] or stop == len(tokens))
    if tags := re.search(r"(?<=\S)(?: #[^\W\d][\w-]*+)++$", text := text_of(tokens)):
        if (start := _length(tokens, text[: tags.start()])) < len(tokens):
            yield _Piece(" #", start, start + 2, True)


def _is_convincing(having: dict[Tokens, _Piece], lacking: list[Tokens]) -> bool:
    """Whether a piece is the server's, and not words inside a text that some instances happen to share."""
    follows_value = any(_is_data(cell[piece.start - 1]) for cell, piece in having.items())
    cell, piece = next(iter(having.items()))
    if piece.wording.endswith((")", "]", "#")):
        return follows_value or len({cell[piece.start :] for cell, piece in having.items()}) > 1
    for cell, piece in having.items():
        separator = slice(piece.start, piece.start + _classes(cell[piece.start :]).index("w"))
        if all(other[separator] == cell[separator] for other in lacking):
            return False
    values = {cell[piece.stop : piece.stop + 1] for cell, piece in having.items()}
    if piece.wording.endswith((":", ": ", "=")):
        return follows_value or len(values) > 1
    return len(values) >= _VARIED or (len(values) > 1 and not any(text_of(value).isalpha() for value in values))


def _shared_runs(tokens: Tokens, spelled: list[str]) -> list[tuple[int, int]]:
    """The spans of `tokens` that hold no value and are in every one of `spelled`, the longest first."""
    runs, stop = [], 0
    for start in range(len(tokens)):
        reached, stop = stop, max(stop, start)
        while stop < len(tokens) and (tokens[stop].kind != "value" or tokens[stop].text.isalpha()):
            run = "\0".join(["", *map(_symbol, tokens[start : stop + 1]), ""])
            if not all(run in text for text in spelled):
                break
            stop += 1
        if stop > max(start, reached):
            runs.append((start, stop))
    return sorted(runs, key=lambda run: run[0] - run[1])
