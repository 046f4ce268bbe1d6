"""`evidence.json`: how well `tools.py` did when it was measured, and the confidence that follows."""

import hashlib
from collections.abc import Collection, Iterable
from typing import Final

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.errors import InputError

EVIDENCE_FILE: Final = "evidence.json"

UNVERIFIED: Final = 0.3  # written from descriptions alone
UNMEASURED: Final = 0.7
MOST_WHEN_SEEN: Final = 0.85  # code can be fitted to the calls that its author saw, so those never make it sure
UNREACHED: Final = 0.6  # what is left of the confidence on a branch that no recording reached
_PRIOR_CALLS: Final = 2  # the weight of the whole file's accuracy in that of one tool


class Score(Struct, frozen=True):
    """How many of a tool's replies matched the real ones."""

    right: int
    total: int


class Evidence(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What is known of one version of `tools.py`.

    Attributes:
        checksum: Of that version. The figures do not hold for any other.
        unverified: It was written with no recording to go by. This outlasts an edit, until there is a score.
        held_out: By tool, on episodes that the author never saw.
        seen: By tool, on the recordings that the author could read.
        reached: The numbers of the branches that recordings took.
    """

    checksum: str = ""
    unverified: bool = False
    held_out: dict[str, Score] = {}
    seen: dict[str, Score] = {}
    reached: list[int] | None = None

    def of(self, source: bytes) -> "Evidence":
        """What of it holds for this source."""
        own = checksum_of(source)
        if own == self.checksum:
            return self
        return Evidence(checksum=own, unverified=self.unverified and not (self.held_out or self.seen))

    def measured(
        self, reached: Iterable[int], *, seen: dict[str, Score] | None = None, held_out: dict[str, Score] | None = None
    ) -> "Evidence":
        """With new figures. Those that are not given stay."""
        seen, held_out = self.seen if seen is None else seen, self.held_out if held_out is None else held_out
        return replace(self, reached=sorted(set(reached)), seen=seen, held_out=held_out)

    def confidence(self, tool_id: str) -> float:
        """Of the tool's replies, on the branches that recordings reached."""
        if (score := self.held_out.get(tool_id)) and score.total:
            return smoothed(score, self.held_out.values())
        if (score := self.seen.get(tool_id)) and score.total:
            return min(smoothed(score, self.seen.values()), MOST_WHEN_SEEN)
        return UNVERIFIED if self.unverified else UNMEASURED

    def encoded(self) -> bytes:
        return msgspec.json.format(jsontext.dumps(self), indent=0) + b"\n"


def checksum_of(source: bytes) -> str:
    """The same for any line endings, and with or without a byte order mark."""
    return hashlib.sha256(b"\n".join(source.removeprefix(b"\xef\xbb\xbf").splitlines())).hexdigest()[:32]


def read_evidence(data: bytes | None, source: bytes, file: str = EVIDENCE_FILE) -> Evidence:
    """What the file's content says of `source`. `None` means that there is no file."""
    try:
        evidence = Evidence() if data is None else msgspec.convert(jsontext.loads(data), Evidence)
        if not all(0 <= each.right <= each.total for each in (*evidence.seen.values(), *evidence.held_out.values())):
            raise ValueError("`right` must be from 0 to `total`")
    except ValueError as error:
        raise InputError(f"{file}: {error}; delete the file, and measure again with `simlayer check`") from None
    return evidence.of(source)


def smoothed(score: Score, scores: Collection[Score]) -> float:
    """A tool with few calls is drawn toward the accuracy over all tools, and that toward one half."""
    right, total = sum(each.right for each in scores), sum(each.total for each in scores)
    overall = (right + 1) / (total + 2)
    return round(float((score.right + _PRIOR_CALLS * overall) / (score.total + _PRIOR_CALLS)), 3)
