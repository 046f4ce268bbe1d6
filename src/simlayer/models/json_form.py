"""Answers as one JSON object, for a model that was not trained on the tags. A back end can hold it to a schema."""

import json
import re
from collections.abc import Callable
from typing import Final

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Observation, Step
from simlayer.models.answer import ERROR, PATCH, STRUCTURED, is_tagged, strip_fence
from simlayer.models.chat import Message
from simlayer.models.prompt import CallContext, DomainPrompt, Prompt, PromptBuilder, join_paragraphs, section, spell

TEXT: Final = "observation"

_KEYS = {TEXT, ERROR, STRUCTURED, PATCH}
_OPENING = re.compile(rf'\{{\s*"(?:{"|".join(sorted(_KEYS))})"\s*:')

# The schemas keep to the keywords that the grammar compilers of vLLM, SGLang and llama.cpp all have.
_STRING: Final = {"type": "string"}
_OBJECT: Final = {"type": "object", "additionalProperties": True}
_VALUE: Final = {"$ref": "#/$defs/value"}  # llama.cpp takes an empty schema to mean an object
_ARRAY: Final = {"type": "array", "items": _VALUE}
_DEFINITIONS: Final = {
    "$defs": {"value": {"anyOf": [_STRING, {"type": "number"}, {"type": "boolean"}, {"type": "null"}, _OBJECT, _ARRAY]}}
}
_POINTER: Final = {"type": "string", "pattern": '^/[^/"][^"]*$'}  # in llama.cpp, a dot also matches the closing quote


def _record(fields: JsonObject, optional: tuple[str, ...] = ()) -> JsonObject:
    required = [name for name in fields if name not in optional]
    return {"type": "object", "properties": fields, "required": required, "additionalProperties": False}


def _patch_schema(question: CallContext) -> JsonObject:
    storing = _record({"op": {"enum": ["add", "replace"]}, "path": _POINTER, "value": _VALUE})
    removing = _record({"op": {"enum": ["remove"]}, "path": _POINTER})
    return {"type": "array", "items": {"anyOf": [storing, removing]}, "minItems": int(question.always_changes)}


def answer_fields(said: str) -> JsonObject | None:
    """The object that a model answered with. One that nothing constrains may put words or a code block around it."""
    fields = jsontext.parsed(strip_fence(said))
    if not isinstance(fields, dict) and not is_tagged(said) and (opening := _OPENING.search(said)):
        said = said[opening.start() :]
        # A patch that is broken, or that went on until the token limit, is no reason to lose the reply before it.
        fields = _first_value(said) or _first_value(said.rpartition(f'"{PATCH}"')[0] + f'"{PATCH}": "broken"}}')
    return fields if isinstance(fields, dict) and fields and fields.keys() <= _KEYS else None


def _first_value(text: str) -> Json:
    try:
        return json.JSONDecoder(strict=False).raw_decode(text)[0]
    except (ValueError, RecursionError):
        return None


class JsonBuilder(PromptBuilder):
    """The usual layout, with every reply written as the answer is to be.

    Args:
        nests: Whether a reply in JSON is nested in the answer, which spares the model from escaping it.
    """

    def __init__(self, domain: DomainPrompt, count: Callable[[str], int], *, nests: bool) -> None:
        super().__init__(domain, count)
        self._nests = nests

    def schema(self, question: CallContext) -> JsonObject:
        reply = {"anyOf": [_STRING, _OBJECT, _ARRAY]} if self._nests and question.may_be_json else _STRING
        fields: JsonObject = {TEXT: reply, ERROR: {"type": "boolean"}}
        if question.wants_structure:
            fields[STRUCTURED] = _VALUE
        patch = {PATCH: _patch_schema(question)} if question.wants_patch or question.allows_patch else {}
        if not (question.wants_patch and question.always_changes):
            return _record(fields | patch, optional=() if question.wants_patch else (PATCH,)) | _DEFINITIONS
        success = _record(fields | {ERROR: {"enum": [False]}} | patch)
        error = _record(fields | {ERROR: {"enum": [True]}, PATCH: patch[PATCH] | {"minItems": 0}})
        return {"type": "object", "anyOf": [success, error]} | _DEFINITIONS

    def patch_schema(self, question: CallContext) -> JsonObject:
        return _record({PATCH: _patch_schema(question)}) | _DEFINITIONS

    def direction(self, question: CallContext, instruction: str | None, draft: Observation | None) -> str:
        """The instruction comes last. A small model that reads the draft last only repeats it."""
        if draft is None or not instruction:
            return super().direction(question, instruction, draft)
        effect = f' Add "{PATCH}" only if the state is to change in some other way, with the whole effect.'
        return join_paragraphs(
            section("Usual answer", self._answer(draft)),
            "Change the usual answer as the simulation instructions ask. If none is about this action, change nothing."
            + (effect if question.allows_patch else ""),
            section("Simulation Instruction, for this turn", instruction),
        )

    def correction(self, prompt: Prompt, said: str, problem: str) -> list[Message]:
        ask = "Answer again, with the JSON object alone."
        if not said.strip() or self._count(said) > prompt.spare // 2:  # it would copy the note of a cut
            said = "(an answer that is left out here)"
        return self._follow_up(prompt, said.strip(), "That answer cannot be used", problem, ask)

    def patch_request(self, prompt: Prompt, reply: Observation, problem: str) -> list[Message]:
        ask = f'Give only the JSON Patch for it, as {{"{PATCH}": [...]}}.'
        return self._follow_up(prompt, self._answer(reply), "The observation stands, but", problem, ask)

    def _answer(self, reply: Observation) -> str:
        value = jsontext.parsed(reply.text) if self._nests else None
        return spell({TEXT: value if isinstance(value, dict | list) else reply.text, ERROR: reply.is_error})

    def _earlier_answer(self, reply: Observation) -> str:
        return self._answer(reply)

    def _example(self, step: Step, with_structure: bool = False) -> str:
        text = f"Action: {self._domain.action(step.action)}\nAnswer: {self._answer(step.reply)}"
        return f"{text}\n{STRUCTURED}: {spell(step.structured)}" if with_structure and step.structured else text

    def _ending(self, question: CallContext, room: int) -> str:
        lines = [
            "Answer this action with one JSON object.",
            f'"{TEXT}": what the environment returns. {question.request or ""}'.rstrip(),
            f'"{ERROR}": false, unless {self._domain.failure}.',  # a small model copies the first word
        ]
        if question.wants_structure:
            lines.append(f'"{STRUCTURED}": JSON that fits the outputSchema, or null for an error.')
        elif question.tool and question.tool.get("outputSchema") and not question.similar:
            lines.append("Unless it is an error, the observation is JSON that fits the outputSchema.")
        if question.wants_patch:
            empty = "It is empty only for an error" if question.always_changes else "It is empty if nothing changes"
            lines.append(
                f'"{PATCH}": what this action does to the state, as a JSON Patch: a list of {{"op": "add"|"replace"|'
                f'"remove", "path": a JSON Pointer into the state, "value": ...}}. {empty}. '
                "Keep the state's layout, and store all of this action's data that a later read would show."
            )
        return "\n".join(lines)

    def _patch_place(self) -> str:
        return f'under the key "{PATCH}"'
