"""Goals in a terminal. A request says what the files should come to, and leaves the commands to the agent."""

import posixpath
import random
import re
import shlex
from collections.abc import Iterator, Sequence

from msgspec import UNSET

from simlayer.core.english import series
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.phrasing import counted
from simlayer.core.records import Action
from simlayer.core.state import get_in
from simlayer.domains.terminal.snapshot import is_cache
from simlayer.invent.variants.phrases import describe_value
from simlayer.invent.variants.playing import PlayedCall
from simlayer.invent.variants.questions import StateQuestion

_FOLDER = {"type": "dir"}
_MOST_CHANGES = 4
_LONGEST_TEXT = 400
_MOST_LINES = 6
_DATA = (".txt", ".csv", ".tsv", ".log", ".jsonl")

_WORD = r"""('[^']*'|"[^"$`]*"|[\w./~-]+)"""
_TEXT = r"""('[\w :=-]+'|"[\w :=-]+"|\w[\w-]*)"""  # a pattern that is plain text
# A command that reads, the question that it answers, and the part of each line of its output that is the answer.
_QUESTIONS = (
    (rf"(?:wc -l (?:< ?)?{_WORD}|cat {_WORD} \| wc -l)", "tell me how many lines {0} has", r"\d+"),
    (rf"wc -w (?:< ?)?{_WORD}", "tell me how many words {0} has", r"\d+"),
    (rf"wc -c (?:< ?)?{_WORD}", "tell me the size of {0} in bytes", r"\d+"),
    (rf"grep -c {_TEXT} {_WORD}", "count the lines of {1} that contain {text}", r"\d+"),
    (rf"grep {_TEXT} {_WORD} \| wc -l", "count the lines of {1} that contain {text}", r"\d+"),
    (rf"grep -(?:rl|lr) {_TEXT} {_WORD}", "tell me which files under {1} mention {text}", r"[^/]+$"),
    (rf"grep {_TEXT} {_WORD}", "quote the lines of {1} that contain {text}", r"\S.*"),
    (rf"head -(?:n ?)?1 {_WORD}", "quote the first line of {0}", r"\S.*"),
    (rf"tail -(?:n ?)?1 {_WORD}", "quote the last line of {0}", r"\S.*"),
    (rf"cat {_WORD}", "quote what {0} says", r"\S.*"),
    (rf"ls (?!-){_WORD}", "tell me the name of everything in {0}", r"\S+"),
)


def clause(move: PlayedCall, home: str, rng: random.Random) -> str | None:
    """`None` if the changes are too many or too long to ask for. Paths inside `home` are given relative to it."""
    before, after = move.before["files"], _applied(move)
    gone = [path for path in before if path not in after]
    new = [path for path in after if before.get(path) != after[path]]
    parts: list[str | None] = []
    typed = str(move.call.arguments)  # a file that merely has the same lines is not where they came from
    named = {path: entry for path, entry in before.items() if posixpath.basename(path) in typed or path in new}

    def name(path: str) -> str:
        return _path(path, home)

    for path in _tops(new):
        tree = _tree(after, path)
        sources = [old for old in (*_tops(gone), *named) if old != path and _tree(before, old) == tree]
        if sources and sources[0] in gone:
            same_folder = posixpath.dirname(sources[0]) == posixpath.dirname(path)
            parts.append(f"{'rename' if same_folder else 'move'} {name(sources[0])} to {name(path)}")
            gone = [old for old in gone if not _under(old, sources[0])]
        elif sources and tree not in ({"": _FOLDER}, {"": ""}):
            parts.append(rng.choice(("copy {} to {}", "make a copy of {} at {}")).format(name(sources[0]), name(path)))
        else:
            inside = [path + end for end in tree]
            ends = [one for one in inside if not any(other.startswith(one + "/") for other in inside)]
            parts += [_written(one, named, after[one], home, rng) for one in ends]
    if gone:
        names = [f"the folder {name(path)}" if before[path] == _FOLDER else name(path) for path in _tops(gone)]
        parts.append(f"{rng.choice(('delete', 'remove', 'get rid of'))} {series(names)}")
    said = [part for part in parts if part]
    return ", and ".join(said) if said == parts and len(said) <= _MOST_CHANGES else None


def _written(path: str, before: JsonObject, entry: Json, home: str, rng: random.Random) -> str | None:
    name, old = _path(path, home), before.get(path)
    if entry == _FOLDER:
        return f"{rng.choice(('create', 'make'))} the folder {name}"
    if isinstance(entry, dict) and "target" in entry:
        return f"make {name} a symbolic link whose target is `{entry['target']}`"
    if isinstance(entry, dict):
        mode = entry.get("mode")
        same = "text" in entry and entry["text"] == (old.get("text") if isinstance(old, dict) else old)
        return f"set the permissions of {name} to {f'{mode:o}' if isinstance(mode, int) else mode}" if same else None
    if not entry:
        return f"create an empty file {name}" if old is None else f"empty {name}"
    lines, earlier = entry.split("\n"), old.split("\n") if isinstance(old, str) and old else []
    if earlier and (edit := _edit(earlier, lines)):
        return edit.replace("\0", name)
    for source, text in before.items():
        if isinstance(text, str) and len(lines) > 1 and (part := _derived(text.split("\n"), lines)):
            return f"save {part.replace(chr(0), _path(source, home))} as {name}"
    if len(entry) > _LONGEST_TEXT:
        return None
    content = describe_value(entry, {}) if len(lines) > 1 else f"the line {describe_value(entry, {})}"
    return f"create {name} with {content}" if old is None else f"replace all that is in {name} with {content}"


def _edit(old: list[str], new: list[str]) -> str | None:
    """How a file's lines were edited, with a NUL for its name."""
    if new[: len(old)] == old and len("".join(added := new[len(old) :])) <= _LONGEST_TEXT and all(added):
        return f"add the line{'s' * (len(added) > 1)} {describe_value(added, {})} to the end of \0"
    text, result = "\n".join(old), "\n".join(new)
    for was, now in zip(re.findall(r"\w+", text), re.findall(r"\w+", result), strict=False):
        if was != now and text.replace(was, now) == result:
            return f"replace every {describe_value(was, {})} in \0 with {describe_value(now, {})}"
        if was != now:
            break
    word = _selecting(old, [line for line in old if line not in new])
    if word and new == [line for line in old if word not in line]:
        return f"delete the lines that contain {describe_value(word, {})} from \0"
    return _changed_lines(old, new)


def _changed_lines(old: list[str], new: list[str]) -> str | None:
    """A few lines of a longer file that were each changed in place, and that can be told from all the others."""
    if len(old) != len(new):
        return None
    pairs = [(was.strip(), now.strip(), was, now) for was, now in zip(old, new, strict=True) if was != now]
    clear = all(a and b and was.replace(a, b) == now and "\n".join(old).count(a) == 1 for a, b, was, now in pairs)
    if not clear or not 0 < len(pairs) <= min(_MOST_CHANGES, len(old) // 2):
        return None
    edits = series([f"{describe_value(a, {})} to {describe_value(b, {})}" for a, b, _, _ in pairs])
    return f"change {edits} in \0" if len(edits) <= _LONGEST_TEXT else None


def _derived(source: list[str], lines: list[str]) -> str | None:
    """Which part of another file some lines are, with a NUL for its name."""
    if lines == sorted(source):
        return "the lines of \0, sorted,"
    if lines == sorted(set(source)):
        return "the lines of \0, sorted and without repeats,"
    if lines == [line.upper() for line in source]:
        return "the text of \0 in upper case"
    if word := _selecting(source, lines):
        return f"the lines of \0 that contain {describe_value(word, {})}"
    end = "first" if lines == source[: len(lines)] else "last" if lines == source[-len(lines) :] else None
    return f"the {end} {counted(len(lines), 'line')} of \0" if end else None


def _selecting(source: list[str], lines: list[str]) -> str | None:
    """A word that just these lines of `source` contain."""
    words = re.findall(r"[^\W\d]\w{2,}", lines[0]) if 0 < len(lines) < len(source) and lines[0] in source else []
    return next((word for word in words if [line for line in source if word in line] == lines), None)


def questions(move: PlayedCall, home: str) -> list[StateQuestion]:
    command, cwd = str(move.call.arguments.get("command", "")).strip(), move.after.state.get("cwd", home)
    for pattern, asking, part in _QUESTIONS:
        if match := re.fullmatch(pattern, command):
            given = ["".join(shlex.split(group)) for group in match.groups() if group]
            paths = [_path(posixpath.normpath(posixpath.join(cwd, word)), home) for word in given]
            answer = [found[0] for line in move.reply.text.split("\n") if (found := re.search(part, line))]
            if 0 < len(answer) <= _MOST_LINES and len("".join(answer)) <= _LONGEST_TEXT:
                return [StateQuestion(asking.format(*paths, text=describe_value(given[0], {})), answer)]
    return []


def lookups(files: JsonObject, rng: random.Random) -> list[Action]:
    """Reads to ask about, since few of the commands in a recording are simple enough to put as a question."""
    texts = [path for path, text in files.items() if isinstance(text, str) and "\n" in text]
    if not texts:
        return []
    path = rng.choice(texts)
    word = rng.choice(re.findall(r"[A-Za-z]{4,}", files[path][:2000]) or ["the"])
    forms = ("wc -l {0}", "grep -c {1} {0}", "grep {1} {0}", "tail -n 1 {0}", "grep -rl {1} {2}")
    command = rng.choice(forms).format(shlex.quote(path), word, shlex.quote(posixpath.dirname(path)))
    return [Action("bash", {"command": command})]


def drop_some_lines(state: JsonObject, rng: random.Random) -> JsonObject:
    """With some lines gone from the files that hold a record a line, so that counts and extracts differ."""
    files = dict(state.get("files") or {})
    for path, text in files.items():
        if path.endswith(_DATA) and isinstance(text, str) and '"\n' not in text and len(lines := text.split("\n")) > 4:
            files[path] = "\n".join([lines[0], *(line for line in lines[1:-1] if rng.random() < 0.8), lines[-1]])
    return state | {"files": files}


def without_caches(state: JsonObject) -> JsonObject:
    home = str(state.get("cwd", "/"))
    files = state.get("files") or {}
    return state | {"files": {path: entry for path, entry in files.items() if not is_cache(path.removeprefix(home))}}


def find_unstated(request: str, moves: Sequence[PlayedCall]) -> list[str]:
    """The new names and lines that are neither in the request nor in the files at the start."""
    known = request + "\n".join(f"{path}\n{entry}" for path, entry in moves[0].before["files"].items())
    return [text for move in moves for text in _novelties(move) if text not in known]


def _novelties(move: PlayedCall) -> Iterator[str]:
    for change in move.changes:
        if change.to is not UNSET:
            yield posixpath.basename(change.at[1])
            text = change.to.get("text", "") if isinstance(change.to, dict) else change.to
            yield from str(text).split("\n")


def _applied(move: PlayedCall) -> JsonObject:
    files: JsonObject = dict(move.before["files"])
    for change in move.changes:
        path, *part = change.at[1:]
        entry = get_in(files, [path], {}) | {part[0]: change.to} if part else change.to
        if entry is UNSET:
            del files[path]
        else:
            files[path] = entry
    return files


def _path(path: str, home: str) -> str:
    return f"`{path.removeprefix(home.rstrip('/') + '/')}`"


def _under(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder + "/")


def _tops(paths: Sequence[str]) -> list[str]:
    return [path for path in paths if posixpath.dirname(path) not in paths]


def _tree(files: JsonObject, top: str) -> JsonObject:
    if files[top] != _FOLDER:
        return {"": files[top]}
    return {path.removeprefix(top): entry for path, entry in files.items() if _under(path, top)}
