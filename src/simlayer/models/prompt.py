"""The usual prompt builder. A domain fills in its part with a `DomainPrompt`.

The system prompt depends only on the episode's start, and an earlier turn only on its own step, so one step's prompt
begins with the last one's and a server can reuse its work. All that depends on the call at hand is in the last turn.
"""

import json
from collections.abc import Callable, Sequence

from msgspec import Struct, field

from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Action, Observation, Step, Tool, tool_id
from simlayer.models.answer import ASKED_FOR, ERROR, HEADING, OBSERVATION, PATCH, STRUCTURED
from simlayer.models.chat import Message, UnusableAnswer
from simlayer.models.fitting import TokenBudget
from simlayer.models.native_form import NativeForm
from simlayer.models.state_slice import StateSlice, slice_state

Turn = tuple[Action, Observation]
# Called with the state, the initial state, the action (`None` in the system prompt) and a room in characters.
Slicer = Callable[[JsonObject, JsonObject, Action | None, int], StateSlice]

# Shares of the prompt's room, and the most tokens that a part gets however large the context is.
_TOOLS, _INITIAL, _DEMONSTRATIONS, _HISTORY = (0.16, 12_000), (0.06, 1500), (0.08, 3000), (0.25, 32_000)
_FOLLOW_UP, _STATE, _SIMILAR, _SAMPLE = (0.08, 2000), 6000, 4000, 400
_PER_MESSAGE = 8  # tokens that a chat template adds
_SCAFFOLD = 1200  # tokens below which a prompt has room only for what bears on the call at hand
_FRAME = 40  # tokens of headings in a turn

ROLE = (
    "Each user turn is an action by an agent. Reply with exactly what the environment would return, in its own format "
    "and wording. Agree with the state and with earlier turns, and make up plausible details only where they are "
    "silent. If the action would fail, return the environment's error. Never act for the agent, advise it, or explain."
)


def spell(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False)


def named_call(action: Action) -> str:
    return spell({"name": action.tool_id, "arguments": action.arguments})


class DomainPrompt(Struct, frozen=True, kw_only=True):
    """A domain's part of the prompt."""

    task: str  # what is being simulated, and how it behaves
    actions: str = 'An action is a JSON object with the "name" of a tool and its "arguments".'
    fence: str = "json"
    action: Callable[[Action], str] = named_call
    state: Slicer = slice_state
    least_state: Slicer | None = None  # for a terse prompt: only what the action is known to touch
    failure: str = "the call fails"  # what `is_error` means
    failures_write: bool = False  # whether an action that fails may still have changed the state
    native: NativeForm = field(default_factory=NativeForm)  # for Qwen-AgentWorld


class EpisodeContext(Struct, frozen=True, kw_only=True):
    """What stays the same through an episode."""

    tools: Sequence[Tool]
    initial_state: JsonObject
    description: str | None = None
    initial_observation: str | None = None
    demonstrations: Sequence[Step] = ()
    instruction: str | None = None  # to the simulator
    task: str | None = None  # the agent's
    stateless: bool = False  # no state is shown, so the history gets its room


class CallContext(Struct, frozen=True, kw_only=True):
    """The call to answer, and what bears on it."""

    action: Action
    state: JsonObject
    tool: Tool | None = None
    similar: Sequence[Step] = ()  # nearest first
    sample: str = "OK"  # a reply that shows the form of an answer, where no similar step does
    unexplained: Sequence[Action] = ()  # earlier writes whose effect `state` lacks
    change: list[JsonObject] | None = None  # what a rule has decided that this call changes
    request: str | None = None  # what to write as the observation, if not the reply as it is
    wants_patch: bool = False
    always_changes: bool = False  # if it succeeds, so that the patch which is wanted cannot be empty
    allows_patch: bool = False  # another source has made the write, and the model may put its own in its place
    wants_structure: bool = False
    may_be_json: bool = True  # false if the tool's replies are known to be plain text


class Prompt(Struct, frozen=True):
    messages: list[Message]
    tokens: int
    spare: int  # tokens kept for a follow-up
    seen: Sequence[str]  # JSON Pointers to the parts of the state that are shown whole


class PromptBuilder:
    def __init__(self, domain: DomainPrompt, count: Callable[[str], int]) -> None:
        self._domain, self._count, self._ruler = domain, count, TokenBudget(count)

    def build(self, scene: EpisodeContext, history: Sequence[Turn], question: CallContext, room: int) -> Prompt:
        """Messages that, with a follow-up, take at most `room` tokens. Raises `UnusableAnswer` if none can."""
        spare = max(_share(room, _FOLLOW_UP), 120)
        tight = room < _SCAFFOLD and not scene.stateless
        system, described = self._system(scene, room, tight)
        described |= tight and bool(question.similar)  # the examples say as much as the tool's schema
        messages: list[Message] = [{"role": "system", "content": system}]
        history_room = min(_share(room, _HISTORY), room - _SCAFFOLD)
        if scene.stateless:
            history_room = max(history_room, (room - spare - self._size(messages)) // 2)
        messages += self._history(scene, history, history_room)
        left = room - spare - self._size(messages) - _PER_MESSAGE
        last, seen = self._last_turn(scene, question, len(history) + 1, described, left)
        messages.append({"role": "user", "content": last})
        if (tokens := self._size(messages)) + spare > room:
            raise UnusableAnswer(
                f"the instruction and the call {question.action.key[:100]} need {tokens + spare} tokens, and the "
                f"model's context leaves {room}; raise `context` or lower `max_tokens`"
            )
        return Prompt(messages, tokens, spare, seen)

    def transcript(self, scene: EpisodeContext, turns: Sequence[Turn], room: int) -> list[Message]:
        """The system prompt and as many of the first turns as fit, at least one, each as the history shows it."""
        messages: list[Message] = [{"role": "system", "content": self._system(scene, room)[0]}]
        used = self._size(messages)
        for number, turn in enumerate(turns, 1):
            pair = self._pair(scene, number, turn, room)
            if (used := used + self._size(pair)) > room and number > 1:
                break
            messages += pair
        return messages

    def schema(self, question: CallContext) -> JsonObject | None:
        """A JSON Schema for the whole answer, if it is JSON."""
        return None

    def patch_schema(self, question: CallContext) -> JsonObject | None:
        """The same for the answer to `patch_request`."""
        return None

    def direction(self, question: CallContext, instruction: str | None, draft: Observation | None) -> str:
        """What follows the last turn: its own instruction, and the reply of another source that is to be amended."""
        parts = [section("Simulation Instruction, for this turn", instruction or "")]
        if draft is not None:
            effect = (
                " An error means that nothing changed. If the action should change the state in some other way, add "
                f"its whole effect as a JSON Patch {self._patch_place()}."
            )
            parts.append(
                "Below is what the environment returns when nothing interferes. Repeat it exactly, unless a simulation "
                "instruction applies to this action; then change it as that asks."
                f"{effect if question.allows_patch else ''}\n{self._answer(draft)}"
            )
        return join_paragraphs(*parts)

    def correction(self, prompt: Prompt, said: str, problem: str) -> list[Message]:
        """The turns that ask again after a malformed answer."""
        ask = f"Answer again, inside <{OBSERVATION}> tags."
        return self._follow_up(prompt, said.strip() or "(nothing)", "That answer cannot be used", problem, ask)

    def patch_request(self, prompt: Prompt, reply: Observation, problem: str) -> list[Message]:
        """The turns that keep an observation, and ask for its patch alone."""
        ask = f"Give only the JSON Patch for it, inside <{PATCH}> tags."
        return self._follow_up(prompt, self._earlier_answer(reply), "The observation stands, but", problem, ask)

    def _answer(self, reply: Observation) -> str:
        return f"<{OBSERVATION}>{reply.text}</{OBSERVATION}>" + (f"<{ERROR}>true</{ERROR}>" if reply.is_error else "")

    def _earlier_answer(self, reply: Observation) -> str:
        return f"{HEADING}\n{reply.text}"

    def _patch_place(self) -> str:
        return f"inside <{PATCH}> tags"

    def _follow_up(self, prompt: Prompt, said: str, lead: str, problem: str, ask: str) -> list[Message]:
        room = prompt.spare - 2 * _PER_MESSAGE
        problem = self._ruler.clip(problem, min(room - self._count(f"{lead}: . {ask}") - 8, 200))
        complaint = f"{lead}: {problem}. {ask}"
        return [
            {"role": "assistant", "content": self._ruler.clip(said, room - self._count(complaint)) or "..."},
            {"role": "user", "content": complaint},
        ]

    def _size(self, messages: Sequence[Message]) -> int:
        return sum(self._count(message["content"]) + _PER_MESSAGE for message in messages)

    def _system(self, scene: EpisodeContext, room: int, tight: bool = False) -> tuple[str, bool]:
        """The system prompt, and whether it has the tools' whole definitions."""
        ruler, tools_room, initial_room = self._ruler, _share(room, _TOOLS), 0 if tight else _share(room, _INITIAL)
        for describe in (definition, _signature, tool_id):
            tools = "\n".join(map(describe, scene.tools))
            if self._count(tools) <= tools_room:
                break
        opening = ruler.clip(scene.initial_observation or "", initial_room)
        state = self._state(scene.initial_state, scene, None, initial_room - self._count(opening)).text
        shown_room = 0 if tight else _share(room, _DEMONSTRATIONS)
        shown = ruler.those_that_fit(map(self._example, scene.demonstrations), shown_room, each=shown_room // 2)
        parts = {
            "Task Description": join_paragraphs(
                self._domain.task, ruler.clip(scene.description or "", room // 20), ROLE
            ),
            "Action Space": join_paragraphs(self._domain.actions, ruler.clip(tools, tools_room)),
            "Initial State": join_paragraphs(state, opening),
            "Demonstrations": join_paragraphs("From other episodes, whose state may differ.", *shown) if shown else "",
            "Simulation Instruction": scene.instruction or "",
        }
        whole = describe is definition
        return join_paragraphs(*(f"## {title}\n{text}" for title, text in parts.items() if text)), whole

    def _history(self, scene: EpisodeContext, history: Sequence[Turn], room: int) -> list[Message]:
        """The latest turns. Old ones go half the room at a time, so that the prefix changes seldom."""
        if room <= 0:
            return []
        turns: list[tuple[list[Message], int]] = []
        first = used = 0
        for number, turn in enumerate(history, 1):
            pair = self._pair(scene, number, turn, room)
            turns.append((pair, self._size(pair)))
            used += turns[-1][1]
            if used > room:
                while used > room or (used > room // 2 and first < len(turns) - 1):
                    used -= turns[first][1]
                    first += 1
        return [message for pair, _ in turns[first:] for message in pair]

    def _pair(self, scene: EpisodeContext, number: int, turn: Turn, room: int) -> list[Message]:
        task = scene.task if number == 1 else None
        head = join_paragraphs(
            f"### Turn {number}", section("Task Instruction", self._ruler.clip(task or "", room // 8))
        )
        reply = Observation(self._ruler.clip(turn[1].text, room // 3), is_error=turn[1].is_error)
        return [
            {"role": "user", "content": f"{head}\n{self._action(turn[0], room // 6)}"},
            {"role": "assistant", "content": self._earlier_answer(reply)},
        ]

    def _last_turn(
        self, scene: EpisodeContext, question: CallContext, number: int, described: bool, room: int
    ) -> tuple[str, Sequence[str]]:
        """Parts get their room in the order of their worth, and each leaves what it does not use to the next."""
        ruler, request = self._ruler, self._ending(question, room // 5)
        left = room - self._count(request) - _FRAME

        def spend(text: str) -> str:
            nonlocal left
            left -= self._count(text) + 2 if text else 0
            return text

        action = spend(self._action(question.action, max(left // 2, 60)))
        task = spend(section("Task Instruction", ruler.clip(scene.task or "", left // 6) if number == 1 else ""))
        defined = "" if described or question.tool is None else definition(question.tool)
        tool = spend(section("Tool", ruler.clip(defined, left // 3)))
        decided = ruler.clip(spell(question.change), left // 4) if question.change else ""
        change = spend(section("If the action succeeds, it changes the state thus", decided))
        calls = ruler.clip("\n".join(map(self._domain.action, question.unexplained)), left // 4)
        missing = spend(section("Earlier actions whose effect is missing from that state", calls))
        examples = [self._example(step, question.wants_structure) for step in question.similar]
        kept_for_examples = min(sum(map(self._count, examples)) + _FRAME, left // 3)
        shown = self._state(question.state, scene, question.action, min(left - kept_for_examples, _STATE))
        state = spend(section("Current State", shown.text or ("{}" if question.wants_patch else "")))
        examples_room = min(left - _FRAME, _SIMILAR)
        fitting = ruler.those_that_fit(examples, examples_room) or [ruler.clip(e, examples_room) for e in examples[:1]]
        similar = section("Similar steps from other episodes, whose state may differ", join_paragraphs(*fitting[::-1]))
        body = join_paragraphs(task, tool, similar, state, missing, change, action, request)
        return f"### Turn {number}\n{body}", shown.whole

    def _ending(self, question: CallContext, room: int) -> str:
        """The request, and a sample answer in `room`. Without one to look at last, a small model repeats the action."""
        replies = (step.observation for step in sorted(question.similar, key=lambda step: step.reply.failed))
        [sample, *_] = [*self._ruler.those_that_fit(replies, min(room, _SAMPLE)), question.sample]
        form = self._answer(Observation(self._ruler.clip(sample, room)))
        return f"{self._request(question)} For example, of another action:\n{form}"

    def _request(self, question: CallContext) -> str:
        lines = [
            " ".join(filter(None, (f"Give the {ASKED_FOR}.", question.request))),
            f"If {self._domain.failure}, add <{ERROR}>true</{ERROR}> after them.",
        ]
        if question.wants_structure:
            lines.append(f"Otherwise add JSON that fits the outputSchema, inside <{STRUCTURED}> tags.")
        elif question.tool and question.tool.get("outputSchema") and not question.similar:
            lines.append("Otherwise the observation is JSON that fits the outputSchema.")
        if question.wants_patch:
            lines.append(
                f"Then give the action's effect on the state inside <{PATCH}> tags, as a JSON Patch: a list "
                'of {"op": "add"|"replace"|"remove", "path": "/key/key", "value": ...}, or [] if nothing changes. '
                "Keep the state's layout, and store all that a later read would show."
            )
        return " ".join(lines)

    def _action(self, action: Action, room: int) -> str:
        text = self._ruler.clip(self._domain.action(action), room)
        fence = "```"
        while fence in text:
            fence += "`"
        return f"**Action:**\n{fence}{self._domain.fence}\n{text}\n{fence}"

    def _example(self, step: Step, with_structure: bool = False) -> str:
        label = "Error" if step.reply.is_error else "Observation"
        text = f"Action: {self._domain.action(step.action)}\n{label}: {step.observation}"
        return f"{text}\nStructured: {spell(step.structured)}" if with_structure and step.structured else text

    def _state(self, state: JsonObject, scene: EpisodeContext, action: Action | None, room: int) -> StateSlice:
        characters = room * 4
        while state and characters > 40:
            shown = self._slice(state, scene.initial_state, action, characters)
            if (tokens := self._count(shown.text)) <= room:
                return shown
            characters = int(min(characters, len(shown.text)) * 0.95 * room / tokens)
        return StateSlice("", [] if state else [""])

    def _slice(self, state: JsonObject, initial: JsonObject, action: Action | None, room: int) -> StateSlice:
        return self._domain.state(state, initial, action, room)


def _share(room: int, part: tuple[float, int]) -> int:
    return min(int(room * part[0]), part[1])


def join_paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


def section(title: str, text: str) -> str:
    return f"**{title}:**\n{text}" if text else ""


def definition(tool: Tool) -> str:
    shown: JsonObject = {"name": tool_id(tool)}
    for key in ("description", "inputSchema", "outputSchema"):
        if value := tool.get(key):
            shown[key] = {k: v for k, v in value.items() if k != "$schema"} if isinstance(value, dict) else value
    return json.dumps(shown, ensure_ascii=False, separators=(",", ":"))


def _signature(tool: Tool) -> str:
    fields = (tool.get("inputSchema") or {}).get("properties")
    summary = str(tool.get("description") or "").strip().split("\n")[0].split(". ")[0][:120]
    return f"{tool_id(tool)}({', '.join(fields) if isinstance(fields, dict) else ''}) {summary}".rstrip()
