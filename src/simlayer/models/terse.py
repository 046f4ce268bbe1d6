"""Prompts for a model that was trained on them. It needs no explanations, and every token left out is time saved."""

import re
from collections.abc import Sequence

from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Action, Step
from simlayer.models.answer import ASKED_FOR, PATCH, STRUCTURED
from simlayer.models.chat import Message
from simlayer.models.prompt import (
    CallContext,
    EpisodeContext,
    PromptBuilder,
    Turn,
    definition,
    join_paragraphs,
    section,
    spell,
)
from simlayer.models.state_slice import StateSlice

# Shares of the room for the last turn.
_STATE, _EXAMPLES, _ASIDE = 0.5, 0.25, 0.1


class TerseBuilder(PromptBuilder):
    """The usual layout without the explanations, the list of tools, or a history that the state makes needless."""

    def _system(self, scene: EpisodeContext, room: int, tight: bool = False) -> tuple[str, bool]:
        return join_paragraphs(
            _opening(self._domain.task), section("Simulation Instruction", scene.instruction or "")
        ), False

    def transcript(self, scene: EpisodeContext, turns: Sequence[Turn], room: int) -> list[Message]:
        """It opens with the state, without which the replies could only be learned by heart."""
        opening = self._ruler.clip(scene.initial_observation or "", room // 4)
        state = opening or self._state(scene.initial_state, scene, None, room // 4).text
        start = section("Initial State", state)
        system, *rest = super().transcript(scene, turns, room - self._count(start) - 2)
        return [{"role": "system", "content": join_paragraphs(system["content"], start)}, *rest]

    def _history(self, scene: EpisodeContext, history: Sequence[Turn], room: int) -> list[Message]:
        return super()._history(scene, history, room) if scene.stateless else []

    def _last_turn(
        self, scene: EpisodeContext, question: CallContext, number: int, described: bool, room: int
    ) -> tuple[str, Sequence[str]]:
        clip, aside = self._ruler.clip, int(room * _ASIDE)
        action, request = self._action(question.action, max(room // 3, 60)), self._request(question)
        examples = self._examples(question, int(room * _EXAMPLES))
        tool = "" if examples or question.tool is None else clip(definition(question.tool), aside)
        calls = "\n".join(map(self._domain.action, question.unexplained))
        before = join_paragraphs(section("Tool", tool), section("Similar steps", examples))
        after = join_paragraphs(
            section("Missing from that state", clip(calls, aside)),
            section("Change", clip(spell(question.change), aside) if question.change else ""),
            action,
            request,
        )
        left = room - self._count(before) - self._count(after) - 20
        shown = self._state(question.state, scene, question.action, min(left, int(room * _STATE)))
        return join_paragraphs(before, section("Current State", shown.text), after), shown.whole

    def _examples(self, question: CallContext, room: int) -> str:
        """The nearest success and the nearest failure, from which a model learns how a new environment speaks."""
        nearest: dict[bool, Step] = {step.reply.failed: step for step in reversed(question.similar)}
        texts = [self._example(step, question.wants_structure) for _, step in sorted(nearest.items())]
        return join_paragraphs(*(self._ruler.clip(text, room) for text in texts))

    def _request(self, question: CallContext) -> str:
        wanted = {STRUCTURED: question.wants_structure, PATCH: question.wants_patch}
        further = (f"Add <{tag}> tags." for tag, asked in wanted.items() if asked)
        return " ".join(filter(None, (f"Give the {ASKED_FOR}.", _opening(question.request or ""), *further)))

    def _slice(self, state: JsonObject, initial: JsonObject, action: Action | None, room: int) -> StateSlice:
        return (self._domain.least_state or self._domain.state)(state, initial, action, room)


def _opening(text: str) -> str:
    return re.sub(r"[.:]\s.*", ".", text, count=1, flags=re.DOTALL)
