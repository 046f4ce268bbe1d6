"""How well a model answers the held-out rows, at temperature 0."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

from msgspec import Struct

from simlayer.core.progress import Progress
from simlayer.core.statistics import clustered_mean, interval
from simlayer.fidelity.similarity import similarity
from simlayer.models import answer
from simlayer.models.chat import ChatModel, ChatRequest, Completion
from simlayer.train.config import Evaluation
from simlayer.train.data.rows import Example, first_of_each
from simlayer.train.rewards import is_exact, is_right, rule_reward


class Metrics(Struct):
    """The scores of one group of rows."""

    rows: int
    exact: float
    match: float  # right but for ids and times that the prompt does not show
    interval: tuple[float, float]  # of `match`: Wilson's, at 95%
    similarity: float
    reward: float  # the graded rule's


class MetricGroups(Struct):
    """A figure is `None` where no row counts toward it."""

    all: Metrics | None
    novel: Metrics | None  # rows whose reply is nowhere in training
    reads_state: Metrics | None
    instructed: Metrics | None
    unseen: Metrics | None  # rows of the sources that were only measured on
    domains: dict[str, Metrics]  # without the unseen sources
    novel_by_domain: dict[str, Metrics]
    unseen_sources: dict[str, Metrics]


class Answer(Struct):
    """What a model said to one held-out row."""

    source: str
    episode: str
    step: int
    unseen: bool
    said: str
    exact: bool
    match: bool
    similarity: float
    reward: float


class Gain(Struct):
    """The mean change on the same rows, and half its 95% interval, in which an episode's rows count together."""

    match: tuple[float, float | None]
    reward: tuple[float, float | None]


class EvaluationReport(Struct, omit_defaults=True):
    """A model's scores, with the state in its prompt and without."""

    model: str
    with_state: MetricGroups
    without_state: MetricGroups | None
    gains: dict[str, Gain] = {}  # over the stage before, on the `seen` and the `unseen` sources
    answers: list[Answer] = []  # with the state


class Processes(Struct, frozen=True):
    """Those that share the work. `gather` joins a list from each of them."""

    index: int = 0
    count: int = 1
    gather: Callable[[list[Any]], list[Any]] = list


_ALONE = Processes()
_TOGETHER = 4  # neighbouring prompts that go to one process, such as a row's two, with and without the state


_Graded = tuple[Example, Answer]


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
    seen = first_of_each([row for row in examples if not row.unseen], attrgetter("domain"), options.rows)
    unseen = first_of_each([row for row in examples if row.unseen], attrgetter("source"), options.unseen_rows)
    chosen = [example.put_to(model) for example in (*seen, *unseen)]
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
    graded = [(example, _graded(example, answers[at])) for at, (example, _) in enumerate(asked)]
    plain, stateless = graded[: len(chosen)], graded[len(chosen) :]
    without_state = _figures(stateless) if stateless else None
    return EvaluationReport(model.name, _figures(plain), without_state, answers=[said for _, said in plain])


def gains(before: Sequence[Answer], after: Sequence[Answer]) -> dict[str, Gain]:
    """What changed on the rows that both answered."""
    row = attrgetter("source", "episode", "step")
    earlier = {row(said): said for said in before}

    def mean(part: Sequence[Answer], measure: str) -> tuple[float, float | None]:
        episodes = defaultdict(list)
        for said in part:
            episodes[said.source, said.episode].append(getattr(said, measure) - getattr(earlier[row(said)], measure))
        change, half = clustered_mean(list(episodes.values()))
        return round(change, 4), half and round(half, 4)

    parts = defaultdict(list)
    for said in after:
        if row(said) in earlier:
            parts["unseen" if said.unseen else "seen"].append(said)
    return {name: Gain(mean(part, "match"), mean(part, "reward")) for name, part in parts.items()}


def _graded(example: Example, said: Completion) -> Answer:
    """The observation is extracted as in a simulation, which forgives missing tags; the reward does not."""
    row = example.source, example.episode, example.step, example.unseen, said.text
    try:
        text = answer.observation(said.text, truncated=said.truncated)
    except answer.MalformedAnswer:
        return Answer(*row, exact=False, match=False, similarity=0.0, reward=0.0)
    exact, near = is_exact(text, example.truth), similarity(text, example.truth)
    return Answer(*row, exact, is_right(text, example), near, rule_reward(said.text, example))


def _figures(graded: Sequence[_Graded]) -> MetricGroups:
    def of(counts: Callable[[Example], object]) -> Metrics | None:
        return _figure([said for row, said in graded if counts(row)])

    def by(group: Callable[[Example], str], counts: Callable[[Example], bool]) -> dict[str, Metrics]:
        groups: dict[str, list[Answer]] = defaultdict(list)
        for row, said in graded:
            groups[group(row)] += [said] if counts(row) else []
        return {name: figure for name in sorted(groups) if (figure := _figure(groups[name]))}

    return MetricGroups(
        all=of(lambda _: True),
        novel=of(attrgetter("novel")),
        reads_state=of(attrgetter("reads_state")),
        instructed=of(attrgetter("fault")),
        unseen=of(attrgetter("unseen")),
        domains=by(attrgetter("domain"), lambda row: not row.unseen),
        novel_by_domain=by(attrgetter("domain"), lambda row: row.novel and not row.unseen),
        unseen_sources=by(attrgetter("source"), attrgetter("unseen")),
    )


def _figure(answers: Sequence[Answer]) -> Metrics | None:
    if not (count := len(answers)):
        return None
    sums = {name: sum(getattr(said, name) for said in answers) for name in ("exact", "match", "similarity", "reward")}
    means = {name: round(total / count, 4) for name, total in sums.items()}
    return Metrics(rows=count, interval=interval(sums["match"], count), **means)
