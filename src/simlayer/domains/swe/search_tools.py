"""`Glob` and `Grep`, as Claude Code answers them with ripgrep. Paths are in the order of their names."""

import re
from collections.abc import Iterator
from typing import Final

from simlayer.core.jsontext import JsonObject
from simlayer.core.phrasing import counted
from simlayer.domains.swe.patterns import Pattern, gitignore_matcher
from simlayer.domains.swe.workspace import ToolRefusal, Workspace

_MOST_PATHS: Final = 100
_MOST_ROWS: Final = 250
_LONGEST_LINE: Final = 500
_HIT: Final = re.compile(r"(?:(?P<path>(?:(?!-\d+-)[^:\s])+):)??(?P<number>[1-9]\d{0,8}):(?P<line>.*)")
# The types of ripgrep that are not simply an extension.
_TYPES: Final = {
    "c": "c,h",
    "cpp": "cpp,cc,cxx,h,hh,hpp",
    "js": "js,jsx,mjs,cjs,vue",
    "markdown": "md,markdown",
    "py": "py,pyi",
    "python": "py,pyi",
    "ruby": "rb",
    "rust": "rs",
    "sh": "sh,bash,zsh",
    "ts": "ts,tsx,mts,cts",
    "typescript": "ts,tsx,mts,cts",
    "yaml": "yaml,yml",
}


def glob(space: Workspace, arguments: JsonObject) -> str:
    directory, wanted = _place(space, arguments, "Directory"), arguments["pattern"]
    if wanted.startswith("/"):
        fixed = re.split(r"[*?\[{]", wanted)[0].rpartition("/")[0]
        directory, wanted = space.locate(fixed or "/"), wanted[len(fixed) + 1 :]
    pattern = _glob(wanted or "*")
    found = [path for path, _ in space.below(directory) if pattern.fits(_relative(path, directory))]
    rows = [_relative(path, space.cwd) for path in found[:_MOST_PATHS]]
    if len(found) > _MOST_PATHS:
        rows.append("(Results are truncated. Consider using a more specific path or pattern.)")
    if len(found) > 1:
        space.assume(0.9)  # the real order is by time of change
    return "\n".join(rows) or "No files found"


def grep(space: Workspace, arguments: JsonObject) -> str:
    place, mode = _place(space, arguments, "Path"), arguments.get("output_mode") or "files_with_matches"
    flags = (
        re.MULTILINE | (re.IGNORECASE if arguments.get("-i") else 0) | (re.DOTALL if arguments.get("multiline") else 0)
    )
    try:
        pattern = Pattern(arguments["pattern"], flags)
    except ValueError as error:
        space.assume()
        raise ToolRefusal(f"rg: regex parse error: {error}") from None
    alone, rows, counts = space.kind(place) == "file", list[str](), dict[str, int]()
    for path, text in [(place, _text(space, place))] if alone else _searched(space, place, arguments):
        lines, name = text.removesuffix("\n").split("\n") if text else [], _relative(path, space.cwd)
        if not pattern.fits(text):  # one search of the whole text is far quicker than one for each line
            continue
        if hits := _spanned(pattern, text) if arguments.get("multiline") else pattern.among(lines):
            counts[name] = len(hits)
            rows += _content(None if alone else name, lines, hits, arguments, follows=bool(rows))
    if mode == "content":
        page, more = _page(rows, arguments)
        return "\n".join(page) + (more and f"\n\n[Showing results with pagination = {more}]") or "No matches found"
    page, more = _page(list(counts), arguments)
    if mode == "count":
        total = counted(sum(counts[name] for name in page), "total occurrence")
        listing = "\n".join(f"{name}:{counts[name]}" for name in page) or "No matches found"
        return f"{listing}\n\nFound {total} across {counted(len(page), 'file')}."
    return "\n".join([f"Found {counted(len(page), 'file')} {more}".rstrip(), *page]) if page else "No files found"


def after(space: Workspace, tool: str, arguments: JsonObject, text: str, logged: str) -> None:
    if tool == "Grep" and arguments.get("output_mode") == "content" and arguments.get("-n", True):
        learn_hits(space, text, arguments.get("path"))


def learn_hits(space: Workspace, text: str, only: str | None) -> None:
    """From rows of `path:number:line`, or of `number:line` if one file was searched."""
    for row in text.split("\n"):
        hit = _HIT.fullmatch(row)
        if hit and (name := hit["path"] or only) and not hit["line"].startswith("[Omitted long"):
            space.learn(space.locate(name), int(hit["number"]) - 1, [hit["line"]])


def _place(space: Workspace, arguments: JsonObject, what: str) -> str:
    if space.kind(place := space.locate(given := arguments.get("path") or ".")) is None:
        note = f"Note: your current working directory is {space.shown(space.cwd)}."
        raise ToolRefusal(f"<tool_use_error>{what} does not exist: {given}. {note}</tool_use_error>")
    return place


def _glob(source: str) -> Pattern:
    try:
        return Pattern.glob(source)
    except ValueError:
        raise ToolRefusal(f"rg: error parsing glob '{source}'") from None


def _text(space: Workspace, path: str) -> str:
    lines = space.read(path)
    return "\n".join(lines.known(0, lines.span, fill=space.guessing))


def _searched(space: Workspace, directory: str, arguments: JsonObject) -> Iterator[tuple[str, str]]:
    globs = [
        g for word in str(arguments.get("glob") or "").split() for g in ([word] if "{" in word else word.split(","))
    ]
    wanted = [_glob(source) for source in globs if not source.startswith("!")]
    unwanted = [_glob(source[1:]) for source in globs if source.startswith("!")]
    kind = str(arguments.get("type") or "")
    endings = tuple(f".{ending}" for ending in _TYPES.get(kind, kind).split(",")) if kind else ("",)
    ignored = gitignore_matcher(space.root, space.text_or_nothing)
    for path, entry in space.below(directory, reads=lambda path: bool(wanted) or not ignored(path)):
        name = _relative(path, directory)
        chosen = any(pattern.fits(name) for pattern in wanted) if wanted else not ignored(path)
        if chosen and path.endswith(endings) and b"\0" not in entry.data and not any(p.fits(name) for p in unwanted):
            yield path, entry.text


def _spanned(pattern: Pattern, text: str) -> list[int]:
    spans = (
        (text.count("\n", 0, a), text.count("\n", 0, max(a, b - 1))) for a, b in pattern.spans(text) if a < len(text)
    )
    return sorted({at for first, last in spans for at in range(first, last + 1)})


def _content(name: str | None, lines: list[str], hits: list[int], arguments: JsonObject, *, follows: bool) -> list[str]:
    around = arguments.get("context") or arguments.get("-C")
    above, below = (min(max(int(around or arguments.get(flag) or 0), 0), len(lines)) for flag in ("-B", "-A"))
    shown = sorted({at for hit in hits for at in range(max(hit - above, 0), min(hit + below + 1, len(lines)))})
    rows, matched, previous = [], set(hits), -2 if follows else shown[0] - 1
    for at in shown:
        if (above or below) and at != previous + 1:
            rows.append("--")
        line = lines[at] if len(lines[at]) <= _LONGEST_LINE else "[Omitted long matching line]"
        fields = [*([name] if name else []), *([str(at + 1)] if arguments.get("-n", True) else []), line]
        rows.append((":" if at in matched else "-").join(fields))
        previous = at
    return rows


def _page(rows: list[str], arguments: JsonObject) -> tuple[list[str], str]:
    limit, offset = int(arguments.get("head_limit", _MOST_ROWS) or len(rows)), int(arguments.get("offset") or 0)
    notes = [f"limit: {limit}"] * (len(rows) - offset > limit) + [f"offset: {offset}"] * bool(offset)
    return rows[offset : offset + limit], ", ".join(notes)


def _relative(path: str, directory: str) -> str:
    return path.removeprefix(f"{directory.rstrip('/')}/")
