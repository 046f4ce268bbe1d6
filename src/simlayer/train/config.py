"""A training run's settings, as typed records. `docs/reference/schema.md` is the reference."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject
from simlayer.core.state import freeze, set_in
from simlayer.formats.functions import SYSTEM
from simlayer.storage.document import Document, SpecError, convert, describe
from simlayer.storage.files import PathLike

Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=1)]
Whole = Annotated[int, Meta(ge=0)]

StageName = Literal["cpt", "sft", "rl", "imitation", "agent"]
STAGES: tuple[StageName, ...] = ("cpt", "sft", "rl")


def _refuse_tokens(arguments: dict[str, Any]) -> None:
    """Settings are saved in `run.json`, and by the trainer beside the weights, which people publish."""
    for name, value in arguments.items():
        if name in ("token", "use_auth_token", "hub_token") and isinstance(value, str):
            raise ValueError(f"`{name}` would be saved with the model; leave it out, and set HF_TOKEN")
        if isinstance(value, dict):
            _refuse_tokens(value)


class Pools(Struct, frozen=True, kw_only=True):
    """The relative sizes of the pools, counted in tasks."""

    cpt: Share = 0.35
    sft: Share = 0.35
    rl: Share = 0.15
    test: Share = 0.15


class Keep(Struct, frozen=True, kw_only=True):
    """The share of each kind of turn that continued pre-training learns from. The other kinds are all kept."""

    echo: Share = 0.05
    boilerplate: Share = 0.1
    transform: Share = 0.5


class Data(Struct, frozen=True, kw_only=True):
    """How episodes become training rows.

    Attributes:
        context: Tokens for a prompt and its answer. By default the model's, at most 8,192.
        explore: Episodes to play in each world. By default 40 in a world with no recordings.
        explore_steps: Their length.
        explore_faults: The share of them that meets faults.
        without_state: The share of prompts that show the history and no state.
        asked: The share of the `cpt` pool's turns that also get a row of their own, asked and answered as in a
            simulation. Without any, a model forgets how to answer.
        same_reply: The most rows in a pool with one reply of one tool from one source.
        per_source: The most rows of one source in a pool.
        per_domain: The most rows of one domain in a pool.
        domain_tokens: The most tokens of one domain in the `sft` pool, in place of `per_domain`.
        terse: Use prompts of under half the tokens: no explanations or tool list, no history where the state is shown,
            the nearest recorded success and failure, and only the files or screen lines that the action is likely to
            touch. It loses what only the rest would show. Other models get the full prompt, which each row keeps as
            `explained`.
        text: Files of plain text to add to continued pre-training.
        unseen: Files of episodes and worlds that are only measured on. Of each, 60% of the tasks supply the world and
            the recorded steps that prompts quote, and the rest are held-out rows.
    """

    context: Annotated[int, Meta(ge=768)] | None = None
    pools: Pools = Pools()
    keep: Keep = Keep()
    explore: Whole | None = None
    explore_steps: Count = 12
    explore_faults: Share = 0.25
    without_state: Share = 0.1
    asked: Share = 0.25
    same_reply: Count | None = None
    per_source: Count | None = None
    per_domain: Count | None = None
    domain_tokens: Count | None = None
    terse: bool = False
    text: list[str] = field(default_factory=list)
    unseen: list[str] = field(default_factory=list)


class Lora(Struct, frozen=True, kw_only=True):
    """A low-rank adapter, trained in place of the full weights.

    Attributes:
        alpha: By default twice the rank.
        last_layers: Train only this many of the last layers.
        expert_rank: Also adapt each routed expert of a mixture of experts, at this rank. They are many: keep it small.
    """

    rank: Count = 16
    alpha: Count | None = None
    modules: str | list[str] = "all-linear"
    last_layers: Count | None = None
    expert_rank: Count | None = None


class Stage(Struct, frozen=True, kw_only=True):
    """The settings that every stage has.

    Attributes:
        steps: Updates, in place of `epochs`.
        batch: Rows for one update, on each process.
        micro_batch: Rows in memory at once.
        learning_rate: By default 5e-5, or 2e-6 for RL; ten times that with LoRA. From scratch it is 8e-3, or 2e-3
            for imitation, both with the Muon optimizer, and 1e-4 for RL. The paper gives none.
        trainer: Further arguments of TRL's config.
    """

    epochs: Annotated[float, Meta(gt=0)] = 1.0
    steps: Count | None = None
    batch: Count = 8
    micro_batch: Count = 1
    learning_rate: Annotated[float, Meta(gt=0)] | None = None
    checkpoint_every: Count = 25
    trainer: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _refuse_tokens(self.trainer)
        if self.batch % self.at_once:
            raise ValueError(f"batch ({self.batch}) must be a multiple of micro_batch ({self.micro_batch})")

    @property
    def at_once(self) -> int:
        return min(self.micro_batch, self.batch)


class Sft(Stage, frozen=True, kw_only=True):
    """Supervised fine-tuning.

    Attributes:
        traces: Train on reasoning before the answer.
        samples: A teacher's answers to each prompt.
        threshold: The reward that the best of them needs, or the example is dropped.
    """

    traces: bool = True
    samples: Count = 3
    threshold: Share = 0.8


class Rl(Stage, frozen=True, kw_only=True):
    """Reinforcement learning of a world model.

    Attributes:
        group: Answers to each prompt.
        updates: For each round of sampling. With one, no importance ratio would ever differ from 1.
        max_tokens: By default twice the longest true answer plus 64, or a quarter of the context after a teacher.
        rubric_weight: The judge's share of the reward. The rest is for a match.
    """

    group: Annotated[int, Meta(ge=2)] = 8
    updates: Count = 2
    temperature: Annotated[float, Meta(gt=0, le=2)] = 1.0
    max_tokens: Count | None = None
    rubric_weight: Share = 0.9

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.batch * self.updates % self.group:
            raise ValueError(
                f"batch ({self.batch}) times updates ({self.updates}) must be a multiple of group ({self.group})"
            )


class Imitation(Stage, frozen=True, kw_only=True):
    """Teaching an agent the tasks' solutions, played with no fault.

    Attributes:
        tasks: The most tasks to imitate.
        repeats: The share of calls that is made twice, where the task still passes. A new policy that never saw a
            repeated call does not retry under a fault, and so learns nothing from it; 0.2 is enough.
    """

    tasks: Count = 2000
    repeats: Share = 0.0


class Agent(Stage, frozen=True, kw_only=True):
    """Reinforcement learning of an agent. It has no `epochs`.

    Attributes:
        steps: Updates.
        batch: Episodes for one update, on each process.
        group: Attempts at each task.
        max_turns: Turns with calls.
        max_tokens: Tokens after the prompt, the replies included. To limit one turn, so that a batch does not wait for
            one that rambles, set `trainer: {generation_kwargs: {max_new_tokens: N}}`.
        system: The system prompt; by default that of `simlayer test`, and `""` for none.
        faults: Kinds, profiles or files; by default the worlds' own.
        clean: The share of groups that meets no fault.
        curriculum: Draw each fault in proportion to 0.05 plus the rate at which it has lately fired in a failed
            episode. If false, the faults have equal shares.
        partial_credit: If false, the reward is 1 for a pass and otherwise 0.
        max_guesses: An episode with a larger share of guessed replies earns 0.
        max_voided: Stop when a larger share of the last 128 episodes is void.
        patience: Seconds to keep trying a model that is down.
        warm_up: The stages that `--warm-up` runs.
    """

    steps: Count = 100
    batch: Count = 16
    group: Annotated[int, Meta(ge=2)] = 8
    temperature: Annotated[float, Meta(gt=0, le=2)] = 1.0
    max_turns: Count = 20
    max_tokens: Count = 4096
    system: str = SYSTEM
    faults: list[str] = field(default_factory=list)
    clean: Share = 0.25
    curriculum: bool = True
    partial_credit: bool = True
    max_guesses: Share = 1.0
    max_voided: Share = 0.25
    patience: Annotated[float, Meta(ge=0)] = 300.0
    warm_up: Annotated[tuple[Literal["cpt", "sft", "rl"], ...], Meta(min_length=1)] = ("sft",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.batch % self.group:
            raise ValueError(f"batch ({self.batch}) must be a multiple of group ({self.group})")
        if self.epochs != 1:
            raise ValueError("episodes are drawn anew, so there are no epochs; set steps")


class Scratch(Struct, frozen=True, kw_only=True):
    """The size of the model that `--model scratch` makes."""

    layers: Count = 3
    width: Annotated[int, Meta(ge=32, multiple_of=32)] = 128
    vocabulary: Annotated[int, Meta(ge=300)] = 1500


class Evaluation(Struct, frozen=True, kw_only=True):
    """The held-out figures.

    Attributes:
        rows: Rows of each domain, or an agent's episodes, after each stage; 0 skips it.
        unseen_rows: Rows of each unseen source.
        without_state: Answer them again with no state in the prompt.
        watched_rows: Rows measured during a stage, for its curve.
        times: How often during a stage.
    """

    rows: Whole = 100
    unseen_rows: Whole = 100
    without_state: bool = True
    watched_rows: Whole = 16
    times: Count = 4


class Config(Struct, frozen=True, kw_only=True):
    """The top level of the YAML file that `train --config` takes. Options on the command line override it.

    Attributes:
        seed: Decides the pools, the order of rows and new weights.
        lora: If absent, the full weights are trained.
        load: Further arguments of `from_pretrained`. They are saved with the model, so a token goes in `HF_TOKEN`.
    """

    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    data: Data = Data()
    lora: Lora | None = None
    load: dict[str, Any] = field(default_factory=dict)
    scratch: Scratch = Scratch()
    cpt: Stage = Stage()
    sft: Sft = Sft()
    rl: Rl = Rl()
    imitation: Imitation = Imitation()
    agent: Agent = Agent()
    evaluation: Evaluation = Evaluation()

    def __post_init__(self) -> None:
        _refuse_tokens(self.load)

    def stage(self, name: StageName) -> Stage:
        stage: Stage = getattr(self, name)
        return stage


def read_config(path: PathLike | None, overrides: JsonObject) -> Config:
    """`overrides` are by dotted name, such as `sft.steps`. One that is `None` was not given."""
    document = None if path is None else Document(path)
    try:
        config = convert((document.data if document else None) or {}, Config)
    except SpecError as spec_error:
        assert document is not None
        raise document.error(spec_error) from None
    data = freeze(msgspec.to_builtins(config))
    for name, value in overrides.items():
        if value is not None:
            section = name.split(".")[0]
            data = set_in(set_in(data, [section], {}) if data[section] is None else data, name.split("."), value)
    try:
        return convert(data, Config)
    except SpecError as spec_error:
        raise InputError(describe(spec_error)) from None
