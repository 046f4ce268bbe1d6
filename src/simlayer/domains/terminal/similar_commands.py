"""Recorded replies to commands like a given one, in whatever state."""

import re
from collections.abc import Iterable
from typing import Final

from rapidfuzz import fuzz, process

from simlayer.core.records import Observation

_NEAR: Final = 75  # percent of the characters in common
SAME_COMMAND, _NEAR_COMMAND = 0.3, 0.15  # confidences


class SimilarCommands:
    """An index of recorded commands and their replies, by program."""

    def __init__(self, recorded: Iterable[tuple[str, Observation]]) -> None:
        self._by_program: dict[str, dict[str, Observation]] = {}
        self._witnessed: dict[str, set[str]] = {}
        for command, reply in recorded:
            if reply.state_patch is not None:
                self._witnessed.setdefault(command.strip(), set()).add(reply.text)
            self._by_program.setdefault(_program(command), {})[command.strip()] = reply

    def contradict(self, command: str, text: str) -> bool:
        """Whether real bash ran this command under the recorder, and never said `text`."""
        return text not in self._witnessed.get(command.strip(), (text,))

    def like(self, command: str, *, exactly: bool) -> Observation | None:
        """The reply to this command, or unless `exactly` to a near one, with the differing words swapped in."""
        replies, command = self._by_program.get(_program(command), {}), command.strip()
        if reply := replies.get(command):
            return Observation(reply.text, is_error=reply.is_error, confidence=SAME_COMMAND)
        if exactly or not (near := process.extractOne(command, list(replies), scorer=fuzz.ratio, score_cutoff=_NEAR)):
            return None
        text, theirs, ours = replies[near[0]].text, near[0].split(), command.split()
        pairs = zip(theirs, ours, strict=True) if len(theirs) == len(ours) else ()
        if swaps := {old: new for old, new in pairs if old != new and not old.startswith("-")}:
            text = re.sub(rf"(?<!\w)(?:{'|'.join(map(re.escape, swaps))})(?!\w)", lambda found: swaps[found[0]], text)
        return Observation(text, is_error=replies[near[0]].is_error, confidence=_NEAR_COMMAND)


def _program(command: str) -> str:
    return "".join(command.split()[:1])
