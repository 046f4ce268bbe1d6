"""What was said in a recorded run, and the user that a task gets from it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Final, Self

import msgspec
from msgspec import Struct

from simlayer.core.errors import InputError
from simlayer.core.phrasing import abridged
from simlayer.core.records import Episode
from simlayer.learn.solvable import has_words
from simlayer.world.task_spec import UserFact, UserSpec

NOTHING_MORE: Final = "That is all I can tell you. Please go ahead with what I asked for."

_LONGEST_QUESTION = 300  # characters
_STOP_SIGNAL = re.compile(r"#{3}[A-Z_-]+#{3}")  # how a simulated user ends a conversation


class Turn(Struct, frozen=True):
    role: str
    text: str
    step: int  # how many steps came before it


class Conversation(Struct, frozen=True):
    """The words of a run's user and agent, in their order."""

    turns: list[Turn]

    @classmethod
    def of(cls, episode: Episode) -> Self:
        """An episode that kept no turns has at most its request. Raises `InputError`."""
        try:
            given = msgspec.convert(episode.extra.get("turns", []), list[Turn])
        except msgspec.ValidationError as error:
            raise InputError(f"episode {episode.id!r}: its `turns` cannot be read: {error}") from None
        turns = [Turn(turn.role, _STOP_SIGNAL.sub("", turn.text).strip(), turn.step) for turn in given]
        turns = [turn for turn in turns if turn.text and turn.role in ("user", "assistant")]
        if episode.task and not any(turn.role == "user" for turn in turns):
            turns.insert(0, Turn("user", episode.task, 0))
        return cls(turns)

    def up_to(self, step: int) -> "Conversation":
        """Without what was said after this many steps."""
        return Conversation([turn for turn in self.turns if turn.step <= step])

    @property
    def user_words(self) -> str:
        return "\n".join(turn.text for turn in self.turns if turn.role == "user")

    @property
    def request(self) -> str | None:
        """What the user said before the agent first answered or acted."""
        return "\n\n".join(turn.text for turn in self._opening()) or None

    def facts(self, chosen: Sequence[str] = ()) -> list[UserFact]:
        """Each later turn of the user, with what the agent had just asked.

        "The second one" means nothing to another agent. So a turn also names those of the `chosen` ids that the user
        never typed, if it is the last one to answer a message that had them.
        """
        opening = self._opening()
        later = [
            ("" if before.role == "user" else before.text, turn.text)
            for before, turn in pairwise(self.turns)
            if turn.role == "user" and not any(turn is first for first in opening)
        ]
        meant = defaultdict[int, list[str]](list)
        for name in (name for name in dict.fromkeys(chosen) if not has_words(self.user_words, name)):
            meant[max((at for at, (asked, _) in enumerate(later) if has_words(asked, name)), default=-1)].append(name)
        return [
            UserFact(asked=_question_in(asked), say=said + f" (I mean {', '.join(meant[at])}.)" * bool(meant[at]))
            for at, (asked, said) in enumerate(later)
        ]

    def _opening(self) -> list[Turn]:
        opening: list[Turn] = []
        for turn in self.turns:
            if opening and (turn.role != "user" or turn.step != opening[0].step):
                break
            opening += [turn] * (turn.role == "user")
        return opening


def user_who_knows(facts: Sequence[UserFact]) -> UserSpec | None:
    return UserSpec(knows=list(facts), otherwise=NOTHING_MORE) if facts else None


def _question_in(message: str) -> str:
    """The sentences that ask for something, or else the last one."""
    sentences = [" ".join(sentence.split()) for sentence in re.split(r"(?<=[.?!])\s+|\n+", message)]
    asking = [sentence for sentence in sentences if re.search(r"(?i)\?|\bplease\b|\bneed\b", sentence)]
    return abridged(" ".join(asking or sentences[-1:]), _LONGEST_QUESTION)
