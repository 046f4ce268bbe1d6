"""The prompts of AgentWorldBench rows: writing one, and reading its sections and its action back."""

import re
from typing import Final

from msgspec import Struct

from simlayer.core import jsontext
from simlayer.core.jsontext import NOT_JSON, Json, JsonObject
from simlayer.core.records import Action
from simlayer.formats.call_text import parse_call

_TASK, _STATE, _INSTRUCTION = "Task Instruction", "Current State", "Simulation Instruction, for this turn"
_OBSERVATION = "**Environment Observation:**"
_HEADING = re.compile(
    r"^\*\*(Task Instruction|Current(?: Phone)? State|Simulation Instruction)[^*\n]*:\*\*[ \t]*\n?", re.M | re.I
)
_ACTION = re.compile(r"^\*\*Action:\*\*\s*", re.M | re.I)
_FENCED = re.compile(r"(`{3,})[^\n`]*\n(.*?)\n?(?<!`)\1[ \t]*$", re.S | re.M)
_INVOKE = re.compile(r'<invoke name="([^"]+)"\s*>(.*?)</invoke>', re.S)
_PARAMETER = re.compile(r'<parameter name="([^"]+)"\s*>(.*?)</parameter>', re.S)
_ON_VIEW = re.compile(
    r"(?P<verb>\w+)(?: (?P<direction>up|down|left|right))? <(?P<tag>\w+)[^>]*?\bid=['\"]?(?P<index>\w+)"
    r".*?</(?P=tag)>\s*(?P<text>.*)",
    re.S,
)
# For each domain, the tool that takes an action written as text, and its parameter.
_TEXT_TOOLS: Final = {
    "terminal": ("bash", "command"),
    "web": ("browser", "code"),
    "android": ("act", "action"),
    "os": ("pyautogui", "code"),
}


class BenchTurn(Struct, frozen=True, kw_only=True):
    """The sections of one prompt."""

    action: str
    task: str = ""
    state: str = ""
    instruction: str = ""  # to the simulator

    def written(self, number: int, language: str) -> str:
        sections = {_TASK: self.task, _STATE: self.state, _INSTRUCTION: self.instruction}
        head = "".join(f"**{title}:**\n{text}\n\n" for title, text in sections.items() if text)
        fence = "```"
        while fence in self.action:
            fence += "`"
        return f"### Turn {number}\n{head}**Action:**\n{fence}{language}\n{self.action}\n{fence}"


def read_turn(prompt: str) -> BenchTurn:
    head, *rest = _ACTION.split(prompt, maxsplit=1)
    body = "".join(rest)
    action = fenced[2] if (fenced := _FENCED.match(body)) else body.partition("\n\n")[0].strip()
    _, *parts = _HEADING.split(head)
    texts = {
        title.split()[0].lower(): text.removesuffix("\n").removesuffix("\n")
        for title, text in zip(parts[::2], parts[1::2], strict=True)
    }
    task, state, instruction = (texts.get(word, "") for word in ("task", "current", "simulation"))
    return BenchTurn(action=action, task=task, state=state, instruction=instruction)


def strip_heading(response: str) -> str:
    """An assistant turn without the heading that comes before its observation."""
    return response.removeprefix(_OBSERVATION).removeprefix("\n") if response.startswith(_OBSERVATION) else response


def read_action(text: str, domain: str) -> Action | None:
    """The call that a turn's action text stands for, or `None` if the domain has no such way to write one."""
    value = jsontext.parsed(text)
    if domain == "terminal" and isinstance(value, list) and all(_has(burst, "keystrokes") for burst in value):
        return Action("keystrokes", value[0] if len(value) == 1 else {"commands": value})
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if not _has(value, "action_type") and isinstance(value, dict) and (call := parse_call(value)):
        if domain != "android" or call.tool == "act" or "action" not in call.arguments:
            return call
        value = call.arguments  # one tool for every gesture, which `action` names
    if domain == "android" and (gesture := _gesture(text, value)):
        return Action("act", {"action": gesture})
    if domain not in _TEXT_TOOLS or not (text.strip() or domain == "terminal"):
        return None
    tool, parameter = _TEXT_TOOLS[domain]
    return Action(tool, {parameter: text})


def _has(value: Json, key: str) -> bool:
    return isinstance(value, dict) and key in value


def _gesture(text: str, value: Json) -> JsonObject | None:
    """An Android gesture, written as JSON, as an XML `<invoke>`, or as a verb and the view that it acts on."""
    if invoked := _INVOKE.search(text) if value is NOT_JSON else None:
        value = {"action": invoked[1]} | {name: _typed(name, raw) for name, raw in _PARAMETER.findall(invoked[2])}
    elif viewed := _ON_VIEW.fullmatch(text.strip()):
        verb = "click" if viewed["verb"] in ("select", "unselect") else viewed["verb"]
        value = {"action": verb} | {name: viewed[name] for name in ("direction", "index", "text") if viewed[name]}
    if not isinstance(value, dict):
        return None
    if value.get("action") == "system_button":
        button = str(value.get("button")).lower()
        return {"action": "keyboard_enter" if button == "enter" else f"navigate_{button}"}
    return value


def _typed(name: str, raw: str) -> Json:
    """The value of an XML parameter: JSON if it reads as that, except for text to type."""
    return raw if name == "text" or (value := jsontext.parsed(raw)) is NOT_JSON else value
