"""Shell commands that print lines of one file. They can be answered from a file known in part, and they reveal it."""

import re
from typing import Final

from msgspec import Struct

from simlayer.domains.swe.file_tools import numbered
from simlayer.domains.swe.lines import ENDLESS, Unknown
from simlayer.domains.swe.search_tools import learn_hits
from simlayer.domains.swe.workspace import Workspace
from simlayer.domains.terminal.commands import outline

_PATH: Final = r"""(?P<quote>['"]?)(?P<path>[\w./][-\w./]*)(?P=quote)"""
_RANGE: Final = (
    r"""(?:sed -n ['"]?(?P<first>[1-9]\d{0,8})(?:,(?P<last>\d{1,9}))?p['"]?|head(?: -(?:n ?)?(?P<head>\d{1,9}))?)"""
)
_LISTER: Final = r"(?P<lister>cat|cat -n|nl -ba)"
_FORMS: Final = tuple(map(re.compile, (f"{_LISTER} {_PATH}", f"{_RANGE} {_PATH}", rf"{_LISTER} {_PATH} ?\| ?{_RANGE}")))
_ENTERING: Final = re.compile(r"cd [-\w./]+ && ")


class Excerpt(Struct, frozen=True):
    path: str
    start: int
    stop: int
    numbers: bool

    def text(self, space: Workspace) -> str:
        """Raises `Unknown`."""
        if space.kind(self.path) != "file":
            raise Unknown
        lines = space.read(self.path)
        rows = [f"{line}\n" for line in lines.known(self.start, self.stop)]
        if rows and self.stop >= lines.span:
            rows[-1] = rows[-1][:-1]
        counted = (f"{number:6}\t{row}" for number, row in enumerate(rows, self.start + 1) if row)
        return "".join(counted if self.numbers else rows)

    def learn(self, space: Workspace, output: str, *, trimmed: bool) -> None:
        """Output that was `trimmed` may have lost blank lines. If it is short, it is believed only of a whole file."""
        lines = output.removesuffix("\n").split("\n") if output else []
        if self.numbers:
            if (found := numbered(output)) is None or (found[0], len(found[1])) != (self.start, len(lines)):
                return
            lines = found[1]
        asked = self.stop - self.start
        if len(lines) == asked:
            space.learn(self.path, self.start, lines)
        elif 0 < len(lines) < asked and (self.numbers or not trimmed or asked > ENDLESS):
            lines += [""] * output.endswith("\n")
            space.learn(self.path, self.start, lines, self.start + len(lines))


def split_leading_cd(command: str) -> tuple[str, str]:
    """A leading `cd`, if there is one, and the rest."""
    found = _ENTERING.match(command := command.strip())
    return (found[0][:-4], command[found.end() :]) if found else ("", command)


def excerpt(space: Workspace, command: str) -> Excerpt | None:
    """`command` has no leading `cd`."""
    if not (found := next(filter(None, (form.fullmatch(command) for form in _FORMS)), None)):
        return None
    parts = found.groupdict()
    if parts.get("first"):
        start, stop = int(parts["first"]) - 1, max(int(parts["last"] or 0), int(parts["first"]))
    else:
        start, stop = 0, int(parts["head"] or 10) if "head" in parts else 2 * ENDLESS
    path = space.locate(parts["path"])
    return (
        None
        if path.startswith(("/proc/", "/dev/", "/sys/"))
        else Excerpt(path, start, stop, " " in parts.get("lister", ""))
    )


def learn_grep(space: Workspace, command: str, output: str) -> None:
    first, *rest = outline(command).simples or (None,)
    if first is None or first.program not in ("grep", "egrep", "rg") or any(s.program != "head" for s in rest):
        return
    flags = "".join(word[1:] for word in first.words if re.fullmatch(r"-[a-zA-Z]+", word))
    if "n" in flags and not set("obhcl") & set(flags) and not any(word.startswith("--o") for word in first.words):
        learn_hits(space, output, first.words[-1] if re.fullmatch(r"[\w./][-\w./]*", first.words[-1]) else None)
