"""A training run's settings, as typed records. `docs/training.md` and `docs/agents.md` are the reference."""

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
    context: Annotated[int, Meta(ge=768)] | None = None  # tokens of a prompt and its answer
    pools: Pools = Pools()
    keep: Keep = Keep()
    explore: Whole | None = None  # episodes to play in each world; by default only in one that has no recordings
    explore_steps: Count = 12
    explore_faults: Share = 0.25  # the share of those episodes that meet faults
    without_state: Share = 0.1  # the share of prompts that show the history and no state
    same_reply: Count | None = None  # the most examples in a pool with one reply of one tool
    per_domain: Count | None = None  # the most rows of a domain in a pool
    domain_tokens: Count | None = None  # the most tokens of a domain in the pool of SFT, in place of `per_domain`
    terse: bool = False  # prompts without explanations
    text: list[str] = field(default_factory=list)  # files of plain text for continued pre-training


class Lora(Struct, frozen=True, kw_only=True):
    rank: Count = 16
    alpha: Count | None = None  # twice the rank
    modules: str | list[str] = "all-linear"
    last_layers: Count | None = None  # the backward pass stops below them


class Stage(Struct, frozen=True, kw_only=True):
    epochs: Annotated[float, Meta(gt=0)] = 1.0
    steps: Count | None = None  # in place of `epochs`
    batch: Count = 8  # rows for an update, on each process
    micro_batch: Count = 1  # rows in memory at once
    learning_rate: Annotated[float, Meta(gt=0)] | None = None
    checkpoint_every: Count = 25
    trainer: dict[str, Any] = field(default_factory=dict)  # further arguments of TRL's config

    def __post_init__(self) -> None:
        _refuse_tokens(self.trainer)
        if self.batch % self.at_once:
            raise ValueError(f"batch ({self.batch}) must be a multiple of micro_batch ({self.micro_batch})")

    @property
    def at_once(self) -> int:
        return min(self.micro_batch, self.batch)


class Sft(Stage, frozen=True, kw_only=True):
    traces: bool = True
    samples: Count = 3  # a teacher's answers to each prompt
    threshold: Share = 0.8  # the reward that the best of them needs


class Rl(Stage, frozen=True, kw_only=True):
    group: Annotated[int, Meta(ge=2)] = 8  # answers to each prompt
    updates: Count = 2  # for each round of sampling; with one, no importance ratio would ever differ from 1
    temperature: Annotated[float, Meta(gt=0, le=2)] = 1.0
    max_tokens: Count | None = None
    rubric_weight: Share = 0.9  # with a judge

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.batch * self.updates % self.group:
            raise ValueError(
                f"batch ({self.batch}) times updates ({self.updates}) must be a multiple of group ({self.group})"
            )


class Imitation(Stage, frozen=True, kw_only=True):
    tasks: Count = 2000  # the most whose solutions are played
    repeats: Share = 0.0  # of their calls, made twice


class Agent(Stage, frozen=True, kw_only=True):
    steps: Count = 100
    batch: Count = 16
    group: Annotated[int, Meta(ge=2)] = 8  # attempts at each task
    temperature: Annotated[float, Meta(gt=0, le=2)] = 1.0
    max_turns: Count = 20
    max_tokens: Count = 4096  # of an episode after its prompt, the tools' replies included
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
    rows: Whole = 100  # of each domain, answered after each stage
    without_state: bool = True  # answer them again with no state in the prompt
    watched_rows: Whole = 16  # measured during a stage, for its curve
    times: Count = 4


class Config(Struct, frozen=True, kw_only=True):
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    data: Data = Data()
    lora: Lora | None = None  # full weights
    load: dict[str, Any] = field(default_factory=dict)  # further arguments of `from_pretrained`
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
