"""Prompts in the layout that Qwen-AgentWorld was trained on.

Its turns hold only a screen, an action and an observation. So all else that bears on a call goes at the end of the
system prompt, and a malformed answer is sampled again instead of corrected.
"""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from simlayer.core.errors import InputError
from simlayer.core.jsontext import as_object
from simlayer.core.records import Action, Observation, Step, Tool, tool_id
from simlayer.core.state import FrozenDict
from simlayer.formats.bench_turns import BenchTurn
from simlayer.models.answer import ASKED_FOR, HEADING
from simlayer.models.chat import Message, UnusableAnswer
from simlayer.models.native_form import NativeForm
from simlayer.models.prompt import (
    ROLE,
    CallContext,
    DomainPrompt,
    EpisodeContext,
    Prompt,
    PromptBuilder,
    Turn,
    join_paragraphs,
    spell,
)
from simlayer.models.settings import prompts_folder
from simlayer.storage.files import read_text

_TOOL_DOMAINS = ("mcp", "search", "swe")
_OFFICIAL_DOMAINS = (*_TOOL_DOMAINS, "terminal", "web", "android", "os")
_TOOLS, _DEMONSTRATIONS = "{tool_definitions}", "{demonstrations}"  # the slots of an official system prompt
_SLOT = re.compile(f"{re.escape(_TOOLS)}|{re.escape(_DEMONSTRATIONS)}")
REQUEST = f"Reason about what this action does, and then give the {ASKED_FOR}."
_MOST_STATE = 16_000  # tokens


def official_prompt(folder: Path, domain: str, name: str) -> str:
    """A file of the user's copy of the official repository. `folder` is that, or its `prompts`."""
    path = (folder / "prompts" if (folder / "prompts").is_dir() else folder) / domain / name
    if not (text := read_text(path)).strip():
        raise InputError(f"{path}: the file is empty")
    return text


class NativeBuilder(PromptBuilder):
    """Builds the prompt for one call.

    Args:
        name: The domain's. The model knows any but the official seven as tools, which it calls `mcp`.
        start: The state in which the episode began.
        state: The state that the call meets.
        instruction: To the simulator, for this call alone.
        draft: What another source answers, if the model is only to amend that.
    """

    def __init__(
        self,
        domain: DomainPrompt,
        count: Callable[[str], int],
        *,
        name: str,
        start: FrozenDict,
        state: FrozenDict,
        instruction: str | None = None,
        draft: Observation | None = None,
    ) -> None:
        super().__init__(domain, count)
        self._name, self._instruction, self._draft = name, instruction, draft
        self._form: NativeForm = domain.native
        self._first_screen, self._screen = self._form.screen(start), self._form.screen(state)

    def build(self, scene: EpisodeContext, history: Sequence[Turn], question: CallContext, room: int) -> Prompt:
        system: Message = {"role": "system", "content": self._system_for(scene, question, room)}
        number = len(history) + 1
        alone = self._asking(number, question.action, self._screen, shows_screen=True)
        if (least := self._size([system, alone])) > room:
            raise UnusableAnswer(
                f"the system prompt, the screen and the call {question.action.key[:100]} need {least} tokens, and the "
                f"model's context leaves {room}; raise `context` or lower `max_tokens`"
            )
        earlier = self._earlier_turns(history, room - least)
        shows_screen = self._form.screen_is_state or not earlier
        messages = [system, *earlier, self._asking(number, question.action, self._screen, shows_screen=shows_screen)]
        return Prompt(messages, self._size(messages), 0, ())

    def opening(self, scene: EpisodeContext, room: int) -> str:
        """A system prompt that holds for every turn of an episode."""
        return self._system_for(scene, CallContext(action=Action("", {}), state=scene.initial_state), room, "first")

    def direction(self, question: CallContext, instruction: str | None, draft: Observation | None) -> str:
        return ""  # both are in the system prompt

    def correction(self, prompt: Prompt, said: str, problem: str) -> list[Message]:
        return []

    def read(self, action: Action, observation: str) -> tuple[str, bool | None]:
        """See `NativeForm.reply`."""
        return self._form.reply(action, observation, self._screen)

    def _asking(self, number: int, action: Action, screen: str, *, shows_screen: bool) -> Message:
        return {"role": "user", "content": f"{self._turn(number, action, screen, shows_screen)}\n\n{REQUEST}"}

    def _turn(self, number: int, action: Action, screen: str, shows_screen: bool) -> str:
        language, text = self._form.action(action, screen)
        return BenchTurn(action=text, state=screen if shows_screen else "").written(number, language)

    def _earlier_turns(self, history: Sequence[Turn], room: int) -> list[Message]:
        """The latest turns that fit. The first of them shows the screen that it met."""
        turns, screen = [], self._first_screen
        for number, (action, reply) in enumerate(history, 1):
            seen = self._form.observation(action, reply, screen)
            turns.append((number, action, screen, seen))
            screen = self._form.screen_after(seen, screen)
        kept: list[Message] = []
        opening, left = None, room
        for number, action, screen, seen in reversed(turns):
            shown = seen if self._form.screen_is_state else self._ruler.clip(seen, room // 3)
            told: Message = {"role": "assistant", "content": f"{HEADING}\n{shown}"}
            as_first: Message = {"role": "user", "content": self._turn(number, action, screen, True)}
            if self._size([as_first, told]) > left:
                break
            pair: list[Message] = [{"role": "user", "content": self._turn(number, action, screen, False)}, told]
            kept, opening, left = pair + kept, as_first, left - self._size(pair)
        return [opening, *kept[1:]] if opening else []

    def _system_for(self, scene: EpisodeContext, question: CallContext, room: int, turn: str = "last") -> str:
        """The domain's template with its slots filled, and then what has no slot, such as the state before `turn`."""
        template, about = self._template()
        tools = self._ruler.those_that_fit(map(_defined, scene.tools), room // 4)
        if question.tool is not None and (called := _defined(question.tool)) not in tools:
            tools.append(self._ruler.clip(called, room // 8))
        slots = {
            _TOOLS: join_paragraphs(*(f"### {number}. {text}" for number, text in enumerate(tools, 1))),
            _DEMONSTRATIONS: "" if self._screen else self._demonstrations(scene, question, room // 10),
        }
        filled = _SLOT.sub(lambda slot: slots[slot[0]], template).rstrip()
        parts = {
            "Environment": join_paragraphs(about, self._ruler.clip(scene.description or "", room // 20)),
            "First Observation": "" if self._screen else self._ruler.clip(scene.initial_observation or "", room // 20),
            "Environment State": self._state_section(scene, question, min(room // 6, _MOST_STATE), turn),
            "Simulation Instruction": self._instructions(scene, question, room // 10),
        }
        further = (f"# {title}\n\n{text}" for title, text in parts.items() if text)
        return join_paragraphs(filled, "" if _DEMONSTRATIONS in template else slots[_DEMONSTRATIONS].strip(), *further)

    def _template(self) -> tuple[str, str]:
        """The template, and the domain's description if the template lacks it."""
        task, is_official = self._form.task or self._domain.task, self._name in _OFFICIAL_DOMAINS
        if folder := prompts_folder():
            template = official_prompt(folder, self._name if is_official else "mcp", "system_prompt.txt")
            return template, "" if is_official else task
        tools = f"# Tools\n\n{_TOOLS}" if self._name in _TOOL_DOMAINS or not is_official else ""
        return join_paragraphs(f"# Task\n\n{task}", ROLE, tools), ""

    def _demonstrations(self, scene: EpisodeContext, question: CallContext, room: int) -> str:
        steps = {step.action.key: step for step in (*question.similar, *scene.demonstrations)}.values()
        shown = self._ruler.those_that_fit(map(self._demonstration, steps), room, each=room // 2)
        heading = "\n# Examples\n\nThey are from other episodes, whose state may differ."
        return join_paragraphs(heading, *shown) if shown else ""

    def _demonstration(self, step: Step) -> str:
        turn = self._turn(1, step.action, "", False)
        return f"## Example: {step.action.tool_id}\n{turn}\n{HEADING}\n{step.observation}"

    def _state_section(self, scene: EpisodeContext, question: CallContext, room: int, turn: str) -> str:
        if self._form.screen_is_state or not (state := self._state(question.state, scene, question.action, room).text):
            return ""
        calls = self._ruler.clip("\n".join(map(self._domain.action, question.unexplained)), room // 4)
        missing = calls and f"It lacks the effects of these earlier actions:\n{calls}"
        return join_paragraphs(f"This is what is known of the state just before the {turn} turn.\n{state}", missing)

    def _instructions(self, scene: EpisodeContext, question: CallContext, room: int) -> str:
        parts = [scene.instruction or "", f"For the last turn: {self._instruction}" if self._instruction else ""]
        if question.change:
            change = self._ruler.clip(spell(question.change), room)
            parts.append(f"If the last turn's action succeeds, it changes the state thus: {change}")
        if self._draft is not None:
            parts.append(
                "When nothing interferes, the last turn has the observation below. Repeat it exactly, unless an "
                "instruction above applies to that turn; then change it as the instruction asks.\n"
                + self._form.observation(question.action, self._draft, self._screen)
            )
        return join_paragraphs(*parts)


def _defined(tool: Tool) -> str:
    """A tool's name, description and parameters, in Markdown."""
    schema = as_object(tool.get("inputSchema"))
    lines = [tool_id(tool), "#### **Description**:", str(tool.get("description") or ""), "", "#### **Parameters**:"]
    for name, field in as_object(schema.get("properties")).items():
        rest = dict(as_object(field))
        kind, meaning = rest.pop("type", "any"), rest.pop("description", "")
        need = "REQUIRED" if name in schema.get("required", ()) else "optional"
        lines.append(f"- **{name}** `{kind}` ({need}): {meaning} {spell(rest) if rest else ''}".rstrip())
    shapes = {"Definitions": schema.get("$defs"), "Output schema": tool.get("outputSchema")}
    return "\n".join([*lines, *(f"\n#### **{title}**:\n{spell(shape)}" for title, shape in shapes.items() if shape)])
