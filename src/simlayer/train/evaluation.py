"""How well a model answers the held-out rows, at temperature 0."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from simlayer.core.progress import Progress
from simlayer.core.statistics import interval
from simlayer.fidelity.similarity import similarity
from simlayer.models import answer
from simlayer.models.chat import ChatModel, ChatRequest, Completion
from simlayer.train.config import Evaluation
from simlayer.train.data.rows import Example, first_of_each_domain
from simlayer.train.rewards import is_exact, rule_reward


class Metrics(Struct):
    """The scores of one group of rows."""

    rows: int
    exact: float
    interval: tuple[float, float]  # Wilson's, at 95%
    similarity: float
    reward: float  # the graded rule's


class MetricGroups(Struct):
    """A figure is `None` where no row counts toward it."""

    all: Metrics | None
    novel: Metrics | None  # rows whose reply is nowhere in training
    reads_state: Metrics | None
    instructed: Metrics | None
    domains: dict[str, Metrics]
    novel_by_domain: dict[str, Metrics]


class EvaluationReport(Struct):
    """A model's scores, with the state in its prompt and without."""

    model: str
    with_state: MetricGroups
    without_state: MetricGroups | None = None


class Processes(Struct, frozen=True):
    """Those that share the work. `gather` joins a list from each of them."""

    index: int = 0
    count: int = 1
    gather: Callable[[list[Any]], list[Any]] = list


_ALONE = Processes()
_TOGETHER = 4  # neighbouring prompts that go to one process, such as a row's two, with and without the state


class _Graded(Struct):
    example: Example
    exact: bool
    similarity: float
    reward: float


def ample(tokens: int) -> int:
    """The room for an answer, where the true one has this many tokens."""
    return 2 * tokens + 64


def evaluate(
    model: ChatModel,
    examples: Sequence[Example],
    options: Evaluation,
    progress: Progress,
    *,
    brief: bool = True,
    processes: Processes = _ALONE,
) -> EvaluationReport:
    """With `brief`, an answer is cut off far past the length of the true one, where it can no longer be exact."""
    chosen = [example.put_to(model) for example in first_of_each_domain(examples, options.rows)]
    asked = [(example, example.prompt) for example in chosen]
    asked += [(e, e.prompt_without_state) for e in chosen if options.without_state and e.prompt_without_state]
    # Prompts that begin alike are asked together, so that the back end can reuse its work.
    order = sorted(range(len(asked)), key=lambda at: [message["content"] for message in asked[at][1]])
    own = [at for place, at in enumerate(order) if place // _TOGETHER % processes.count == processes.index]
    done = 0

    async def one(at: int) -> tuple[int, Completion]:
        nonlocal done
        example, prompt = asked[at]
        most = min(ample(model.count(example.completion[0]["content"])), model.max_tokens) if brief else None
        said = await model.acomplete(ChatRequest(prompt, 0, max_tokens=most, temperature=0))
        progress(f"evaluating {model.name}", done := done + 1, len(own))
        return at, said

    async def all_of_them() -> list[tuple[int, Completion]]:
        return await asyncio.gather(*map(one, own))

    answers = dict(processes.gather(asyncio.run(all_of_them())))
    graded = [_graded(example, answers[at]) for at, (example, _) in enumerate(asked)]
    plain, stateless = graded[: len(chosen)], graded[len(chosen) :]
    return EvaluationReport(model.name, _figures(plain), _figures(stateless) if stateless else None)


def _graded(example: Example, said: Completion) -> _Graded:
    """The observation is extracted as in a simulation, which forgives missing tags; the reward does not."""
    try:
        text = answer.observation(said.text, truncated=said.truncated)
    except answer.MalformedAnswer:
        return _Graded(example, False, 0.0, 0.0)
    return _Graded(
        example, is_exact(text, example.truth), similarity(text, example.truth), rule_reward(said.text, example)
    )


def _figures(graded: Sequence[_Graded]) -> MetricGroups:
    def by_domain(rows: Sequence[_Graded]) -> dict[str, Metrics]:
        names = sorted({row.example.domain for row in rows})
        return {name: f for name in names if (f := _figure([row for row in rows if row.example.domain == name]))}

    novel = [row for row in graded if row.example.novel]
    return MetricGroups(
        all=_figure(graded),
        novel=_figure(novel),
        reads_state=_figure([row for row in graded if row.example.reads_state]),
        instructed=_figure([row for row in graded if row.example.fault]),
        domains=by_domain(graded),
        novel_by_domain=by_domain(novel),
    )


def _figure(rows: Sequence[_Graded]) -> Metrics | None:
    if not (count := len(rows)):
        return None
    right, near, reward = (sum(getattr(row, name) for row in rows) for name in ("exact", "similarity", "reward"))
    return Metrics(
        count, round(right / count, 4), interval(right, count), round(near / count, 4), round(reward / count, 4)
    )
