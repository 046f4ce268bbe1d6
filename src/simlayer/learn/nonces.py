"""Finding the arguments that are only nonces: new for each call, and of no consequence for its reply.

To drop an argument that does matter would replay another record's reply, so each needs evidence.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from simlayer.core.compare import Matcher, MatchRules
from simlayer.core.compare.given import GivenValues
from simlayer.core.jsontext import Json, canonical
from simlayer.core.records import Episode, Observation, Step
from simlayer.core.state import leaves
from simlayer.world.dependence import words

_NAME = re.compile(r"(?:^| )(?:(request|req|trace|span|correlation|call|tool use) id|idempotency (?:key|token)|nonce)$")
_RANDOM = re.compile(r"(?=\D*\d)[\w.:+-]{8,}")
_ENOUGH = 3  # calls that were made again with only this argument changed, where its name says nothing


def find_nonces(episodes: Sequence[Episode], state: Json, rules: MatchRules) -> dict[str, list[str]]:
    """The names of the nonces of each tool that has any."""
    by_tool: dict[str, list[Step]] = defaultdict(list)
    for step in (step for episode in episodes for step in episode.steps if step.is_truth):
        by_tool[step.action.tool_id].append(step)
    steps = [step for own in by_tool.values() for step in own]
    uses = Counter(value for step in steps for _, value in leaves(step.arguments) if isinstance(value, str | int))
    found: dict[str, list[str]] = defaultdict(list)
    for tool, own in by_tool.items():
        for name in dict.fromkeys(name for step in own for name in step.arguments):
            calls = [step for step in own if name in step.arguments]
            values = [step.arguments[name] for step in calls]
            if len(calls) < 2 or not all(type(value) in (str, int) and uses[value] == 1 for value in values):
                continue
            if _is_ignored(name, calls, rules) and not _names_a_record(name, calls, episodes, state):
                found[tool].append(name)
    return dict(found)


def _is_ignored(name: str, calls: Sequence[Step], rules: MatchRules) -> bool:
    """Whether the other arguments account for the replies."""
    verdicts = list(_repeats_agree(name, calls, rules))
    named = _NAME.search(" ".join(words(name)))
    # In `get_request(request_id)`, it is what the tool is about.
    if named and not any(word.removesuffix("s") == named[1] for word in words(calls[0].tool)):
        return not verdicts or any(verdicts)  # a write between two calls may have changed the reply
    is_random = all(_RANDOM.fullmatch(str(step.arguments[name])) for step in calls)
    replies_vary = len({_without_echo(step, name) for step in calls}) > 1  # or they would agree whatever it meant
    return is_random and replies_vary and len(verdicts) >= _ENOUGH and all(verdicts)


def _repeats_agree(name: str, calls: Sequence[Step], rules: MatchRules) -> Iterator[bool]:
    """For each successful call that differs from an earlier one only in `name`, whether their replies match."""
    last: dict[str, Step] = {}
    for step in (step for step in calls if not step.reply.failed):
        rest = canonical({key: value for key, value in step.arguments.items() if key != name})
        if (earlier := last.get(rest)) is not None:
            real, other = (Observation(_without_echo(each, name)) for each in (step, earlier))
            yield Matcher(rules).compare(step.action, real, other).match
        last[rest] = step


def _without_echo(step: Step, name: str) -> str:
    return step.observation.replace(str(step.arguments[name]), "")


def _names_a_record(name: str, calls: Sequence[Step], episodes: Sequence[Episode], state: Json) -> bool:
    """Whether a value stands anywhere but in its own call and reply."""
    own = set(map(id, calls))
    replies = [step.observation for episode in episodes for step in episode.steps if id(step) not in own]
    elsewhere = GivenValues(state, replies, [[e.task, e.state, e.initial_observation] for e in episodes])
    return any(elsewhere.holds("id", str(step.arguments[name])) for step in calls)
