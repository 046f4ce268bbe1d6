"""Another tool's log as a format's reader sees it: JSON records with their lines, and a count of what was left out."""

from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

from msgspec import Struct

from simlayer.core import jsontext
from simlayer.core.jsontext import Json
from simlayer.formats.json_stream import values_in
from simlayer.storage.files import file_errors, json_error, read_lines, read_pieces, stops_short

SAMPLED = 1000  # records from which a format is detected

_PEEKED = 2**24


class Skipped(Struct):
    """How often something was left out of an import, for one reason."""

    reason: str
    count: int
    first: str  # the file and line of the first


class Log:
    """A file or folder that is being imported.

    Attributes:
        path: Where it is, for a reader of something other than JSON.
        keeps_unanswered: Whether a call with no reply becomes a step that timed out, in place of being left out.
    """

    def __init__(self, path: Path, skipped: dict[str, Skipped] | None = None, keeps_unanswered: bool = False) -> None:
        self.path, self.keeps_unanswered = path, keeps_unanswered
        self.secrets: list[str] = []  # credentials that a reader left out, and that a reply may repeat
        self.skipped = {} if skipped is None else skipped

    def skip(self, reason: str, line: int, count: int = 1) -> None:
        """Count something that was not imported. `reason` is a plural, such as "calls with no reply"."""
        if count:
            self.skipped.setdefault(reason, Skipped(reason, 0, f"{self.path}:{line}")).count += count

    @cached_property
    def stem(self) -> str:
        """The file's name without its extensions, from which to make episodes' ids."""
        return Path(self.path.name.removesuffix(".gz")).stem

    @cached_property
    def _has_json_lines(self) -> bool:
        return _is_json_lines(
            list(islice((line for line in read_pieces(self.path, _PEEKED, lines=True) if line.strip()), 2))
        )

    def records(self, inside: Collection[str] = ()) -> Iterator[tuple[int, Json]]:
        """Each line of JSON Lines, item of an array, or value among several, with the line where it starts.

        An object that is not on a line of its own gives the items of its lists that `inside` names, if it has any.
        """
        if not self._has_json_lines:
            yield from values_in(self.path, inside)
            return
        rows = ((number, line) for number, line in enumerate(read_lines(self.path), 1) if line.strip())
        for number, line in rows:
            try:
                yield number, jsontext.loads(line.rstrip(b"\r\n"))
            except ValueError as error:
                if not stops_short(line) or next(rows, None):
                    raise json_error(error, self.path, number) from None
                self.skip("last lines that were cut off", number)

    def opens_with(self, fits: Callable[[Json], bool], inside: Collection[str] = (), within: int = SAMPLED) -> bool:
        """Whether `fits` holds for one of the first records: 1,000 of them, unless `within` says otherwise."""
        return any(fits(record) for _, record in islice(self.records(inside), within))


def entries(folder: Path) -> list[Path]:
    """What a folder holds, by name, without hidden entries."""
    with file_errors(folder, "read"):
        return sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))


def _is_json_lines(head: list[bytes]) -> bool:
    """Whether a file with these first two lines is JSON Lines.

    A first line that does not parse means indented JSON, unless it looks like a damaged row before a whole one.
    """
    if len(head) < 2 or not head[0].endswith(b"\n"):
        return False
    first, second = head
    try:
        jsontext.loads(first)
    except ValueError:
        return first.startswith(b'{"') and second.startswith(b"{") and not first.rstrip().endswith((b"[", b",", b":"))
    return True
