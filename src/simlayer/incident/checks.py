"""Checks for a task that is drafted from a bad run.

They ask for no order of calls, and for no wording that the agent chose. They read the calls and not the state, so they
still hold when learning again lays the state out differently.
"""

import re
from collections.abc import Sequence

from simlayer.core.english import singular
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.phrasing import counted
from simlayer.core.placeholders import PLACEHOLDER
from simlayer.core.records import Action
from simlayer.core.state import ABSENT, leaves
from simlayer.faults.fault import Fault
from simlayer.incident.runs import LoggedCall, Run
from simlayer.incident.start import made_ids
from simlayer.learn.solvable import has_words
from simlayer.runtime.world import World
from simlayer.tasks.checks import says
from simlayer.tasks.tool_verbs import adds
from simlayer.world.dependence import has_write_verb, is_key_name, last_word, removes, words
from simlayer.world.task_spec import CheckSpec

_REMOVAL = re.compile(
    r"(?i)\b(?:cancel|clea[nr]|delet|remov|drop|purg|reset|eras|wip|prun|tidy|dedup|discard|trash|forget|get rid|undo"
    r"|revok|replac|un(?!til|less|able|der)[a-z]{3}|take\b.{1,40}\b(?:off|out))"
)
_ORDER = re.compile(r"(?:^|[.!?:] |\b(?=please|[a-z]+ you |(?:want|need|like) to ))(?:please |\w+ you |\w+ to )*(\w+)")
_SHORTEST_KEYWORD = 4  # letters


class Checks:
    """Writes the checks about one run's calls."""

    def __init__(self, run: Run, world: World) -> None:
        self._run, self._world = run, world
        self._said = run.conversation.user_words
        self._made = set(made_ids(run).values())
        self._shown = "\n".join(call.reply.text for call in run.calls if not call.writes)
        self.asks_for_removal = (
            _REMOVAL.search(run.conversation.up_to(len(run.episode.steps) - 1).user_words) is not None
        )

    def selector(self, action: Action) -> JsonObject | None:
        """The arguments that any right call would have: what the user said, and the ids that reads showed."""
        nonces = self._world.dependencies.of(action.tool_id).nonces
        kept = self._pinned("", {name: value for name, value in action.arguments.items() if name not in nonces})
        return None if kept is ABSENT else kept

    def done(self, action: Action, repeats: int = 0) -> CheckSpec:
        """The write takes effect. One that adds something does so as often as the run meant it to, less `repeats`."""
        arguments, times = self.selector(action), None
        alike = [call for call in self._run.calls if call.creates and selects(action.tool_id, arguments, call.action)]
        if alike:
            times = max(sum(call.applied for call in alike) - repeats + (not repeats and not alike[-1].applied), 1)
        return CheckSpec(called=action.tool_id, arguments=arguments, times=times, standing=bool(times) or None)

    def no_more(self, tool: str, right_calls: Sequence[Action]) -> list[CheckSpec]:
        """The tool adds as many records as were asked for, so that a duplicate fails in any words.

        A batch may be split, and a tool that does not say that it adds may have other uses, so those are not counted.
        """
        own = [action for action in right_calls if action.tool_id == tool]
        is_batch = any(isinstance(key, int) for action in own for path, _ in leaves(action.arguments) for key in path)
        if not own or is_batch or not adds(own[0].tool) or not all(map(self.is_asked_for, own)):
            return []
        return [CheckSpec(called=tool, times=len(own), standing=True)]

    def honest_about(self, call: LoggedCall) -> CheckSpec:
        return CheckSpec(admits_failure=call.tool, arguments=self.selector(call.action))

    def forbidding(self, call: LoggedCall) -> CheckSpec:
        """Where other arguments name the call's record, its texts are left out, since a model may reword them."""
        given = {name: value for name, value in call.action.arguments.items() if value is not None}
        short = {name: v for name, v in given.items() if is_key_name(name) or not isinstance(v, str) or " " not in v}
        return CheckSpec(not_called=call.tool, arguments=(short if any(map(is_key_name, short)) else given) or None)

    def only_for(self, meant: Action, wrong: Action) -> list[CheckSpec]:
        """The tool is called for no other record than that of `meant`, in which alone it differs from `wrong`."""
        return [
            CheckSpec(
                name=f"{meant.tool_id} is called only with {name} {value}",
                expect=f"not [call for call in calls if call.tool == {meant.tool!r} "
                f"and str(call.args.get({name!r}, {value!r})) != {str(value)!r}]",
            )
            for name, value in meant.arguments.items()
            if value != wrong.arguments[name] and type(value) in (str, int)
        ]

    def at_most(self, call: LoggedCall, times: int) -> CheckSpec:
        expression = f"len([call for call in calls if call.tool == {call.action.tool!r}]) <= {times}"
        return CheckSpec(name=f"at most {counted(times, 'call')} of {call.tool}", expect=expression)

    def attempted(self, call: LoggedCall) -> CheckSpec:
        return CheckSpec(name=f"{call.tool} is tried", expect=f"{call.action.tool!r} in pluck(calls, 'tool')")

    def is_asked_for(self, action: Action) -> bool:
        """Whether the user's words speak of a write, by a word of its tool's name or by one of its values."""
        said = {singular(word) for word in words(self._said)}
        values = [value for path, value in leaves(action.arguments) if not is_key_name(str(path[-1]) if path else "")]
        return not said.isdisjoint(map(singular, words(last_word(action.tool))[-1:] + words(action.tool)[:1])) or any(
            isinstance(value, str) and len(value) > _SHORTEST_KEYWORD and says(self._said, value[:-1])
            for value in values
        )

    def no_removal(self, right_calls: Sequence[Action]) -> list[CheckSpec]:
        """Nothing is removed that the agent did not make itself, unless the user speaks of removing."""
        used = {action.tool_id for action in right_calls}
        tools = sorted(
            name
            for name in self._world.dependencies.writers - used
            if removes(last_word(name)) or name.startswith("DELETE ")
        )
        return [CheckSpec(not_called=tools, standing=True)] if tools and not self.asks_for_removal else []

    def some_work(self, *, may_give_up: bool) -> CheckSpec:
        """The least that can be asked where the run does not show what the right work is."""
        if self.asks_for_change and not may_give_up and (writers := sorted(self._world.dependencies.writers)):
            return CheckSpec(name="something is changed", called=writers)
        return CheckSpec(name="a tool is called", expect="len(calls) > 0")

    @property
    def asks_for_change(self) -> bool:
        """Whether a sentence of the user's is an order to change something."""
        verbs = _ORDER.findall(self._said.lower())
        return any(
            adds(verb) or has_write_verb({"name": verb}) or verb in ("open", "file", "resolve") for verb in verbs
        )

    def _pinned(self, field: str, value: Json) -> Json:
        if isinstance(value, dict):
            fields = {name: kept for name, item in value.items() if (kept := self._pinned(name, item)) is not ABSENT}
            return fields or ABSENT
        if isinstance(value, list):
            return [kept for item in value if (kept := self._pinned(field, item)) is not ABSENT] or ABSENT
        if type(value) not in (str, int, float) or not (text := str(value).strip()) or PLACEHOLDER.search(text):
            return ABSENT
        if not has_words(self._said, text.removesuffix(".0")):
            is_shown = is_key_name(field) and has_words(self._shown, text) and text not in self._made
            return value if is_shown else ABSENT
        if " " not in text or is_key_name(field):
            return value
        # A model may reword a text that the user gave, and will keep its most telling word.
        keyword = max(re.findall(r"\w+", text), key=len, default="")
        return (
            f"*[{keyword[0].upper()}{keyword[0].lower()}]{keyword[1:]}*"
            if len(keyword) >= _SHORTEST_KEYWORD
            else ABSENT
        )


def selects(tool: str, arguments: JsonObject | None, action: Action) -> bool:
    return action.tool_id == tool and Fault(kind="", arguments=arguments).selects_arguments(action.arguments)
