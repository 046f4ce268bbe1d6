"""Themes from files or data, checked so that a mistake is reported at its line and not halfway through a batch."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from functools import cache
from pathlib import Path

from simlayer.core.errors import InputError, suggest
from simlayer.core.jsontext import Json
from simlayer.core.state import Key
from simlayer.invent.search import templates
from simlayer.invent.search.lexicon import SIZES
from simlayer.invent.search.theme import CODE, LARGEST, LAST_YEAR, MOST_ROWS, TYPES, Column, Table, Theme, Value
from simlayer.storage.document import Document, SpecError, convert

BUILT_IN = Path(__file__).with_name("themes")

_SUFFIXES = (".yaml", ".yml", ".json")
_LISTS = ("sites", "names", "variants", "is", "notes", "views", "news", "asks", "says", "text", "of", "which")
_MENTIONS = ("it", "its", "name")
_CODE = "one word, as text, that ends in a letter or digit"


def load_themes(wanted: Sequence[str] = (), without: Sequence[str] = ()) -> list[Theme]:
    """Each of `wanted` is a built-in theme's name, a file, a folder of files or `builtin`, which is the default."""
    built_in = {path.stem: path for path in _files_in(BUILT_IN)}
    paths: dict[str, Path] = {}
    for item in wanted or ["builtin"]:
        if item == "builtin":
            found = list(built_in.values())
        elif item in built_in:
            found = [built_in[item]]
        elif item and Path(item).exists():
            found = _files_in(Path(item)) if Path(item).is_dir() else [Path(item)]
        else:
            raise InputError(f"there is no theme, file or folder {item!r}; {suggest(item, built_in)}")
        for path in found:
            if paths.setdefault(path.stem, path).resolve() != path.resolve():
                raise InputError(f"{path}: {paths[path.stem]} is a theme called {path.stem!r} too; rename one")
    for name in without:
        if name not in paths:
            raise InputError(f"there is no theme {name!r} to leave out; {suggest(name, paths)}")
    if not (kept := sorted(set(paths) - set(without))):
        raise InputError("every theme was left out; keep at least one")
    return [(_read_built_in if paths[name].parent == BUILT_IN else _read)(paths[name]) for name in kept]


def _files_in(folder: Path) -> list[Path]:
    if found := sorted(path for path in folder.iterdir() if path.suffix in _SUFFIXES):
        return found
    raise InputError(f"{folder}: holds no theme; a theme is a .yaml file")


def _read(path: Path) -> Theme:
    document = Document(path)
    try:
        return parse_theme(document.data, path.stem)
    except SpecError as spec_error:
        raise document.error(spec_error) from None


_read_built_in = cache(_read)


def parse_theme(data: Json, name: str = "theme") -> Theme:
    """Raises `SpecError`."""
    theme = convert(with_lists(data, _LISTS), Theme)
    theme.attach(name, json.dumps(data))
    for word, options in theme.words.items():
        if word in (*SIZES, *_MENTIONS, "named") or not re.fullmatch(r"\w+", word):
            raise SpecError(["words", word], "this name is taken or is not one word; choose another")
        _check_each(options, ("words", word), SIZES)
    words = SIZES | {w: sum(templates.variety(o, SIZES) for o in options) for w, options in theme.words.items()}
    _check_each(theme.sites, ("sites",), words)
    for index, article in enumerate(theme.background):
        _check_each(article, ("background", index), words)
    if len(theme.tables) < 2:
        raise SpecError(["tables"], "a theme needs at least two tables")
    sizes = theme.sizes(MOST_ROWS)
    if sum(sizes.values()) > MOST_ROWS:
        raise SpecError(["tables"], f"too many rows are given; a world has at most {MOST_ROWS}")
    earlier: dict[str, Table] = {}
    for key, table in theme.tables.items():
        with _at("tables", key):
            _check_identifier(key)
            if not table.noun.strip():
                raise SpecError(["noun"], "say what one row is, such as `ferry`")
            table.attach(key)
            _check_table(table, earlier, words, sizes[key])
        earlier[key] = table
    if not any(table.references for table in earlier.values()):
        raise SpecError(["tables"], "no table refers to another; add a column with `ref`")
    return theme


def with_lists(data: Json, keys: Collection[str]) -> Json:
    """`data` with the `a | b` shorthand spelled out as lists."""
    if not isinstance(data, dict):
        return data

    def spelled(key: str, value: Json) -> Json:
        if key == "words" and isinstance(value, dict):
            return with_lists(value, value.keys())
        return value.split(" | ") if key in keys and isinstance(value, str) else with_lists(value, keys)

    return {key: spelled(key, value) for key, value in data.items()}


@contextmanager
def _at(*place: Key) -> Iterator[None]:
    try:
        yield
    except SpecError as spec_error:
        raise spec_error.under(*place) from None


def _check_each(texts: list[str], place: Sequence[Key], allowed: Collection[str], once: Collection[str] = ()) -> None:
    for index, text in enumerate(texts):
        with _at(*place, index):
            templates.check(text, allowed, once)


def _check_identifier(name: str) -> None:
    if not re.fullmatch(r"(?!sqlite_)[a-z][a-z0-9_]*(?<!_id)", name) or name in ("id", "name"):
        raise SpecError([], "use lower-case letters, digits and `_`; `id`, `name` and the ending `_id` are taken")


def _check_table(table: Table, earlier: dict[str, Table], words: dict[str, int], size: int) -> None:
    _check_each(table.names, ["names"], words)
    if sum(templates.variety(name, words) for name in table.names) < 2 * (size - len(table.given)):
        raise SpecError(["names"], f"too few different names for {size} rows; add <town>, <surname>, <word> or choices")
    if table.variants and not table.code:
        raise SpecError(["variants"], "only identifiers have variants; add `code: lower` or `code: upper`")
    _check_each(table.variants, ["variants"], (), ["name"])
    _check_each(table.is_, ["is"], words)
    _check_each(table.notes, ["notes"], (*words, *_MENTIONS))
    _check_each(table.views, ["views"], (*words, *_MENTIONS))
    _check_each(table.news, ["news"], (*words, *_MENTIONS))
    for index, story in enumerate(table.news):
        if story.count(" // ") != 1 or "<name>" not in story.split(" // ")[0]:
            raise SpecError(["news", index], "write `HEADLINE // FIRST SENTENCE`, with <name> in the headline")
    before: dict[str, Column] = {}
    for key, column in table.columns.items():
        with _at("columns", key):
            _check_identifier(key)
            if column.ref is not None and column.ref not in earlier:
                raise SpecError(["ref"], f"no earlier table is called {column.ref!r}; {suggest(column.ref, earlier)}")
            column.attach(key, table, earlier.get(column.ref or ""))
            _check_values(column, before, words)
            _check_wording(column, list(before.values()))
        if column.ref:
            column.parent.children.append(column)
        before[key] = column
    if len(table.columns) < 2 or not table.attributes:
        raise SpecError(["columns"], "a table needs at least two columns, and one that is not a `ref`")
    _check_given(table, earlier)


def _check_values(column: Column, before: dict[str, Column], words: Collection[str]) -> None:
    if len(kinds := [kind for kind in TYPES if getattr(column, kind) is not None]) != 1:
        raise SpecError(kinds[1:2], f"a column has exactly one of {', '.join(TYPES)}")
    if (span := column.year or column.date or column.number) and span[0] > span[1]:
        raise SpecError(kinds, "write the range as [lowest, highest]")
    _check_each(column.text or [], ["text"], words)
    if column.code and not column.text:
        raise SpecError(["code"], "only a column of `text` can be a code")
    for index, choice in enumerate(column.choice or ()):
        if not _is_text(choice):
            raise SpecError(["choice", index], "a choice is text on one line, without `|`")
    reachable = dict(before)
    for key, reference in before.items():
        if reference.ref:
            reachable |= {f"{key}.{name}": other for name, other in reference.parent.columns.items()}
    times = [path for path, other in reachable.items() if other.year or other.date]
    for path, (least, most) in column.after.items():
        if not (column.year or column.date) or not 0 <= least <= most <= 500:
            raise SpecError(["after", path], "`after` gives a year or date the [least, most] years since another")
        if path not in times:
            raise SpecError(["after", path], f"no earlier year or date is called {path!r}; {suggest(path, times)}")
    numbers = [path for path, other in reachable.items() if other.number]
    if column.per is not None and not (column.number and column.per in numbers):
        raise SpecError(["per"], f"`per` makes a number a multiple of an earlier one; {suggest(column.per, numbers)}")
    if (column.most or column.least) and not column.ordered:
        raise SpecError(["most" if column.most else "least"], "only a year, date or number has a most or a least")


def _check_wording(column: Column, before: list[Column]) -> None:
    if re.search(r'[,:|"<\n]', column.label):
        raise SpecError(["label"], 'a label cannot hold , : | " or <')
    if column.label.lower() in [column.table.noun.lower(), *(other.label.lower() for other in before)]:
        raise SpecError(
            ["label"], "the table's noun or another of its columns has this label; a heading must be unique"
        )
    _check_each(column.asks, ["asks"], (), ["it"])
    _check_each(column.says, ["says"], ("it", "its"), [""])
    _check_each(column.of, ["of"], (), ["it"])
    _check_each(column.which, ["which"], (), [""])
    if column.ref and not (column.of and column.which):
        raise SpecError([], "a `ref` needs `of` (the firm that runs <it>) and `which` (run by <>)")
    for key in ("asks", "says"):
        for other in before:
            if set(getattr(column, key)) & set(getattr(other, key)):
                raise SpecError(
                    [key], f"the column {other.id!r} is worded in the same way, so nobody could tell them apart"
                )


def _check_given(table: Table, earlier: dict[str, Table]) -> None:
    taken = [row["name"] for other in earlier.values() for row in other.given]
    for index, row in enumerate(table.given):
        if not _is_text(name := row.get("name", "")) or name in taken:
            raise SpecError(["given", index], "a row needs a `name` on one line, without `|`, that no other row has")
        if table.code and not _is_code(name):
            raise SpecError(["given", index, "name"], f"expected {_CODE}, not {name!r}")
        taken.append(name)
        for key, value in row.items():
            if key != "name" and key not in table.columns:
                raise SpecError(["given", index, key], f"unknown column; {suggest(key, table.columns)}")
            if key != "name" and (wanted := _unmet(table.columns[key], value)):
                raise SpecError(["given", index, key], f"expected {wanted}, not {value!r}")


def _is_text(value: Value) -> bool:
    return isinstance(value, str) and re.fullmatch(r"[^\s|]([^\n|]*[^\s|])?", value) is not None


def _is_code(value: Value) -> bool:
    return isinstance(value, str) and re.fullmatch(CODE, value) is not None


def _unmet(column: Column, value: Value) -> str | None:
    """What the column takes, if not this value."""
    if column.ref:
        known = any(row["name"] == value for row in column.parent.given)
        return None if known else f"the name of a given {column.parent.noun}"
    if column.year:
        return None if isinstance(value, int) and 1000 <= value <= LAST_YEAR else "a year of four digits"
    if column.number:
        return None if not isinstance(value, str) and 0 <= value <= LARGEST else "a number from 0 to a trillion"
    if column.date:
        try:
            day = date.fromisoformat(str(value))
        except ValueError:
            return "a date as YYYY-MM-DD"
        return None if day.isoformat() == value and 1000 <= day.year <= LAST_YEAR else "a date as YYYY-MM-DD"
    if column.choice:
        return None if value in column.choice else f"one of {', '.join(column.choice)}"
    if column.code:
        return None if _is_code(value) else _CODE
    return None if _is_text(value) else "text on one line, without `|`"
