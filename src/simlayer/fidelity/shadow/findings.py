"""What `shadow` hands to the world, what comes back, and the file in which that is kept."""

import errno
import logging
import os
import stat
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct, field

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.records import Step, Tool
from simlayer.storage.files import PathLike, read_lines

log = logging.getLogger(__name__)


class Call(Struct, tag="call"):
    """A real call and its reply."""

    episode: str
    step: Step
    after_dropping: list[str] = field(default_factory=list)  # tools whose calls in this episode found the queue full


class Listing(Struct, tag="listing"):
    """All the tools that a real server has now."""

    tools: list[Tool]


class Start(Struct, tag="start"):
    """How a real episode begins, where its environment can tell."""

    episode: str
    state: jsontext.JsonObject | None
    initial_observation: str | None


Event = Call | Listing | Start


class _Finding(Struct, kw_only=True, omit_defaults=True, tag_field="kind"):
    world: str = ""  # the digest of the world that was shadowed; empty if it did not load


class Comparison(_Finding, tag="comparison", kw_only=True):
    """The world's prediction of one real reply."""

    tool: str
    episode: str
    step: int = 0  # from 1; 0 in a file that does not say
    source: str
    confidence: float = 0.0
    agreed: bool
    similarity: float
    arguments: str = ""
    difference: str = ""  # the first field that differs
    diff: list[str] = field(default_factory=list)
    case: str = ""  # a digest of the arguments and the real reply, so that repeats can be told
    form: str = ""  # a digest of the real reply without generated values and the arguments that it echoes
    writes: bool = False


class Effect(_Finding, tag="effect", kw_only=True):
    """Whether a later read agreed with what the world took a write to have done."""

    tool: str
    case: str  # the write's
    agreed: bool


class Drift(_Finding, tag="drift", kw_only=True):
    """A way in which the real tool no longer fits the world."""

    tool: str
    of: Literal["schema", "reply"]
    change: str


class Unchecked(_Finding, tag="unchecked", kw_only=True):
    """Calls that were not compared: the queue was full, the world failed, or it had missed an earlier write."""

    why: Literal["dropped", "failed", "out_of_step"]
    count: int = 1
    problem: str = ""


Finding = Comparison | Effect | Drift | Unchecked

# `learn *.jsonl` must not pick the findings up, hence no `.jsonl` at the end.
_SUFFIX = ".shadow"


def findings_path(episodes: PathLike) -> Path:
    """Findings lie beside the episodes that they are about."""
    return Path(episodes) if str(episodes).endswith(_SUFFIX) else Path(f"{episodes}{_SUFFIX}")


def append_findings(path: Path, findings: list[Finding]) -> None:
    """One write, so that several processes can share the file. Raises `OSError`."""
    episodes = path.with_suffix("")
    mode = stat.S_IMODE(episodes.stat().st_mode) if episodes.exists() else 0o600  # findings quote real replies
    with open(path, "ab", opener=partial(os.open, mode=mode), buffering=0) as file:
        lines = b"".join(jsontext.dumps(msgspec.to_builtins(finding)) + b"\n" for finding in findings)
        if file.write(lines) < len(lines):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def read_findings(episodes: PathLike) -> Iterator[Finding]:
    if not (path := findings_path(episodes)).exists():
        raise InputError(f"{path}: no such file; `simlayer shadow WORLD -o {episodes} -- COMMAND` writes it")
    for number, line in enumerate(read_lines(path), 1):
        try:
            yield msgspec.convert(jsontext.loads(line), Finding)
        except (ValueError, msgspec.ValidationError):
            log.warning("%s:%d: skipped a line that is cut off or damaged", path, number)
