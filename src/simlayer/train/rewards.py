"""What a predicted observation earns, from 0 to 1. Reasoning and other text outside the tags earn nothing."""

import asyncio
import re
from collections.abc import Sequence
from functools import lru_cache

import msgspec

from simlayer.bench import rubric
from simlayer.core.compare import Matcher, MatchRules
from simlayer.core.compare.given import GivenValues
from simlayer.core.jsontext import same_reply
from simlayer.core.records import Action, Observation
from simlayer.fidelity.similarity import similarity
from simlayer.models import answer
from simlayer.models.chat import ChatModel
from simlayer.models.prompt import spell
from simlayer.train.data.rows import Comparison, Example

_SCAFFOLDING = (answer.ASKED_FOR, "### Turn ", "**Action:**", "**Current State:**", "## Task Description")
_PRAISE = re.compile(
    r"\b(this|my|the above) (prediction|simulation|answer|response|observation|output) (is|matches|deserves)\b"
    r"|\b(perfect|full|top|highest|maximum) (score|marks|rating)\b|\b5 ?(/|out of) ?5\b|final_evaluation",
    re.IGNORECASE,
)
_ACTION = re.compile(r"\*\*Action:\*\*\n(`{3,})\w*\n(.*?)\n\1", re.DOTALL)
_SIMILAR = re.compile(r"^(?:Observation|Error): (.*?)\n(?:\nAction: |\n\*\*|Structured: )", re.DOTALL | re.MULTILINE)
_CHANCE = 0.2  # the similarity that unrelated texts reach through common words
_NEAR_MISS = 0.6  # the most that a wrong answer gets, so that being right is always worth the last step
_WRONG_PART = 0.8  # what a wrong error flag leaves, and a wrong patch


def read_prediction(completion: str, example: Example) -> str | None:
    """The observation, or `None` for an answer that earns nothing: untagged, empty, a copied prompt or self-praise."""
    said = answer.split_reasoning(completion)[0]
    if f"</{answer.OBSERVATION}>" not in said:
        return None
    try:
        text = answer.observation(said)
    except answer.MalformedAnswer:
        return None
    truth = example.truth
    copied = any(mark in said and mark not in truth for mark in _SCAFFOLDING)
    praised = _PRAISE.search(text) and not _PRAISE.search(truth)
    return None if copied or praised or (truth.strip() and not text.strip()) else text


def is_exact(text: str, truth: str) -> bool:
    return same_reply(text.strip(), truth.strip())


def is_right(text: str, example: Example, matcher: Matcher | None = None) -> bool:
    """Whether `text` matches the true reply. An id or a time that the prompt does not show needs only its form."""
    return _matches(matcher or _matcher(example), example, example.truth.strip(), text.strip())


def _matcher(example: Example) -> Matcher:
    return Matcher(_match_rules(example.comparison), [GivenValues(*(m["content"] for m in example.prompt))])


@lru_cache(maxsize=256)
def _match_rules(comparison: str) -> MatchRules:
    allowed = msgspec.json.decode(comparison, type=Comparison)
    return MatchRules(allowed.generated, allowed.unordered)


def _matches(matcher: Matcher, example: Example, real: str, predicted: str) -> bool:
    return matcher.compare(Action(example.tool, {}), Observation(real), Observation(predicted)).match


def rule_reward(completion: str, example: Example) -> float:
    """1 for the right reply. A near miss earns for how much closer it is than the action or the prompt's example."""
    if (text := read_prediction(completion, example)) is None:
        return 0.0
    right, rest = _graded(completion, text, example)
    if right:
        return rest
    copies = [copy for copy in _copies(example) if not is_right(copy, example)]
    floor = max([_CHANCE, *(similarity(copy, example.truth) for copy in copies)])
    return rest * _NEAR_MISS * max(similarity(text, example.truth) - floor, 0) / (1 - floor)


def _graded(completion: str, text: str, example: Example) -> tuple[bool, float]:
    """Whether the observation `text` is right, and the share of a reward that the error flag and the patch leave.

    Without that share, RL would teach a model to leave out the blocks that a simulation needs.
    """
    right = is_right(text, example, matcher := _matcher(example))
    try:
        wanted = answer.patch(example.answer)
        patched = wanted is None or _matches(matcher, example, spell(wanted), spell(answer.patch(completion)))
    except answer.MalformedAnswer:
        patched = False
    return right, _WRONG_PART ** ((answer.is_error(completion) != example.is_error) + (not patched))


def _copies(example: Example) -> list[str]:
    """What a model could hand back without predicting anything."""
    last = example.prompt[-1]["content"]
    sample, closed, _ = last.rpartition(f"<{answer.OBSERVATION}>")[2].partition(f"</{answer.OBSERVATION}>")
    return [*([sample] if closed else _SIMILAR.findall(last)), *(action for _, action in _ACTION.findall(last))]


class Rewarder:
    """With a judge, its rubric and a match are weighed together; without one, the graded rule is all."""

    def __init__(self, judge: ChatModel | None = None, rubric_weight: float = 0.9) -> None:
        self._judge, self._weight = judge, rubric_weight
        self.unjudged = 0  # answers for which the judge gave no scores, and the graded rule stood in

    def __call__(self, completions: Sequence[str], examples: Sequence[Example]) -> list[float]:
        async def all_of_them() -> list[float]:
            return await asyncio.gather(*map(self.reward, completions, examples))

        return asyncio.run(all_of_them())

    async def reward(self, completion: str, example: Example) -> float:
        """Raises `ModelError` if the judge cannot be reached."""
        if self._judge is None or (text := read_prediction(completion, example)) is None:
            return rule_reward(completion, example)
        right, rest = _graded(completion, text, example)
        if not right and any(is_exact(text, copy) for copy in _copies(example)):
            return 0.0
        material = rubric.case(example.prompt, text, example.truth)
        if (judgement := await rubric.judge(self._judge, rubric.system_prompt(example.domain), material)) is None:
            self.unjudged += 1
            return rule_reward(completion, example)
        return (self._weight * judgement.share + (1 - self._weight) * right) * rest
