"""Asking a language model for rules, and reading its answer."""

import re
import tempfile
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json
from simlayer.core.records import Tool, tool_id
from simlayer.models.chat import ChatModel, ChatRequest, Message, PromptTooLong, UnusableAnswer
from simlayer.rules.spec import RuleSpec
from simlayer.rules.styles import render
from simlayer.runtime.world import World
from simlayer.storage.document import Document, SpecError, convert, describe, to_yaml
from simlayer.world.folder import Contents

ROUNDS = 3

GUIDE = """\
You write the rules of a simulator that stands in for a set of tools. Answer with one YAML block, like this:

```yaml
defaults: {lamps: {}}  # top-level keys of the state that your rules add, with their first values
rules:  # the first rule of a tool whose `when` holds answers the call
- tool: dim_lamp
  when: args.room not in state.lamps
  text: "No lamp in ${args.room}"
  is_error: true
- tool: dim_lamp
  let: {level: "${max(0, state.lamps[args.room].level - args.by)}"}
  change:  # also: merge, append, extend, delete (no value); `each: x in args.items` repeats one
  - set: state.lamps[args.room].level
    value: "${level}"
  json: {room: "${args.room}", level: "${level}"}  # a reply is `text` or `json`, and sees the changed state
```

Expressions are Python's, without lambdas or f-strings. Put quotes around text that holds ${...}.
Variables: args, state, nth (earlier successful calls of the tool), now (seconds), noise.
Functions: len str int float round abs min max sum any all range enumerate sorted reversed unique flatten keys values \
items lower upper title strip split startswith endswith count replace join(separator, items) get(object, key, default) \
find(items, field, value) pluck(items, field) sort_by(items, field) fixed(number, digits) json(value) parse(text) \
time(now) uuid(noise).
"""

_FENCE = re.compile(r"^```[\w-]*[ \t]*\n(.*?)(?:^```|\Z)", re.DOTALL | re.MULTILINE)
_KEPT_FOR_FEEDBACK = 0.25  # of the room for a prompt


class Proposal(Struct):
    """Rules that a model wrote, and the default state that they need."""

    rules: list[RuleSpec] = field(default_factory=list)
    defaults: dict[str, Any] = field(default_factory=dict)

    def applied_to(self, contents: Contents) -> Contents:
        """Its rules go after a person's and before the learned ones, which still answer what they leave."""
        spec = contents.spec
        at = next((at for at, rule in enumerate(spec.rules) if not rule.written()), len(spec.rules))
        rules = [*spec.rules[:at], *self.rules, *spec.rules[at:]]
        return replace(contents, spec=replace(spec, rules=rules, defaults=self.defaults | spec.defaults))


class Rejected(Exception):
    """What is wrong with a proposal, in words that the model and the user can act on."""


class Conversation:
    """An exchange with the model: the task, then its last answer and what was wrong with it."""

    def __init__(self, model: ChatModel, task: Callable[[int], str]) -> None:
        """`task(size)` says less as `size` falls. The most that fits is used. Raises `Rejected` if none does."""
        self._model, self._asked = model, 0
        self._room = model.context - model.max_tokens - model.count(GUIDE) - 64
        tasks = (task(size) for size in (64, 32, 16, 8, 4, 2))
        fitting = (text for text in tasks if model.count(text) <= (1 - _KEPT_FOR_FEEDBACK) * self._room)
        if (text := next(fitting, None)) is None:
            raise Rejected(f"the task does not fit the model's context of {model.context:,} tokens")
        self._task, self._answer = text, ""
        self._room -= model.count(text)

    def ask(self, feedback: str = "") -> str:
        messages: list[Message] = [{"role": "system", "content": GUIDE}, {"role": "user", "content": self._task}]
        if feedback:
            feedback = self._cut(feedback, self._room // 2) + "\nAnswer with the whole YAML block, corrected."
            answer = self._cut(self._answer, self._room - self._model.count(feedback)) or "(nothing)"
            messages += [{"role": "assistant", "content": answer}, {"role": "user", "content": feedback}]
        self._asked += 1
        try:
            completion = self._model.complete(ChatRequest(messages, seed=self._asked))
        except (PromptTooLong, UnusableAnswer) as error:
            raise Rejected(str(error)) from None
        self._answer = completion.text
        if completion.truncated and completion.text.count("```") < 2:
            raise Rejected("the answer ran past the token limit")
        return completion.text

    def _cut(self, text: str, tokens: int) -> str:
        while text and self._model.count(text) > tokens:
            text = text[: len(text) * 3 // 4]
        return text


def read_proposal(answer: str, contents: Contents, required: Collection[str]) -> Proposal:
    """The rules in an answer, if they load and one is for a `required` tool. Raises `Rejected`."""
    blocks = _FENCE.findall(answer)
    text = next((block for block in reversed(blocks) if "tool" in block), answer)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "answer")
        path.write_text(text, encoding="utf-8", errors="replace")
        try:
            data = Document(path).data
        except InputError as error:
            raise Rejected(str(error).replace(f"{path}:", "line ")) from None
    try:
        proposal = convert({"rules": data} if isinstance(data, list) else data, Proposal)
        world = World(Contents(replace(contents.spec, rules=proposal.rules)))
    except SpecError as spec_error:
        raise Rejected(f"the rules do not load: {describe(spec_error)}") from None
    for rule in proposal.rules:
        # Evidence is measured here, and is not the model's to claim.
        rule.tool, rule.learned = world.toolbox.require(rule.tool).id, None
    if not any(rule.tool in required for rule in proposal.rules):
        raise Rejected(f"there is no rule for {' or '.join(required)}")
    return proposal


def shown_tool(tool: Tool, size: int) -> str:
    parts = {key: tool[key] for key in ("inputSchema", "outputSchema") if tool.get(key)}
    description = _clip(str(tool.get("description") or ""), 100 * size)
    return f"{tool_id(tool)}: {description}\n{_clip(render(parts), 200 * size)}"


def describe_world(contents: Contents, rules: Sequence[RuleSpec], size: int) -> str:
    """The state and other tools' rules, which show how the state is laid out."""
    parts = []
    if state := contents.spec.defaults | contents.state:
        parts.append(f"The state at the start, abridged:\n{_clip(render(_abridge(state, 4)), 100 * size)}")
    if writes := [msgspec.to_builtins(replace(rule, learned=None)) for rule in rules if rule.change][: size // 4]:
        parts.append(f"Rules that other tools have:\n{_clip(to_yaml(writes), 150 * size)}")
    return "\n\n".join(parts)


def _abridge(value: Json, depth: int) -> Json:
    if isinstance(value, dict):
        return {k: _abridge(v, depth - 1) for k, v in list(value.items())[: 12 if depth > 0 else 3]}
    return [_abridge(item, depth - 1) for item in value[:2]] if isinstance(value, list) else value


def _clip(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}... [{len(text) - length:,} more characters]"
