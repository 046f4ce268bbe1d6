"""`train smoke-test`: does training work on this machine? Every stage runs briefly on a model made from scratch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from math import isfinite
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.errors import InputError, ModelError
from simlayer.core.progress import Progress, silent
from simlayer.core.records import Episode, Step
from simlayer.runtime.world import load
from simlayer.storage.episode_file import write_episodes
from simlayer.storage.files import read_lines, write_json
from simlayer.train import recipe, scratch
from simlayer.train.agent.recipe import AgentJob, train_agent
from simlayer.train.config import STAGES, Agent, Config, Data, Evaluation, Imitation, Lora, Rl, Scratch, Sft, Stage
from simlayer.world.folder import RECORDINGS, SPEC

# A LoRA leaves the embeddings as they are, so its world has the same words in another order.
_RUNS = {"full": (None, ("is dim red", "is dim blue")), "lora": (Lora(), ("is red dim", "is blue dim"))}
_CHECKPOINT = 2  # the update after which a run is stopped and resumed
_MOST_LOSS_LEFT = 0.8  # of the first updates' loss, in the last ones

_SUPERVISED: dict[str, Any] = {"batch": 2, "micro_batch": 2, "checkpoint_every": 50}
_CONFIG = Config(
    data=Data(context=768, terse=True),
    scratch=Scratch(layers=1, width=128, vocabulary=700),
    cpt=Stage(steps=15, learning_rate=0.004, **_SUPERVISED),
    sft=Sft(steps=30, learning_rate=0.004, traces=False, **_SUPERVISED),
    rl=Rl(
        steps=_CHECKPOINT + 1,
        batch=8,
        micro_batch=8,
        group=8,
        max_tokens=8,
        temperature=1.5,
        checkpoint_every=_CHECKPOINT,
    ),
    imitation=Imitation(steps=45, learning_rate=0.012, **_SUPERVISED),
    agent=Agent(
        steps=_CHECKPOINT + 1,
        batch=8,
        micro_batch=8,
        max_turns=1,
        max_tokens=48,
        system="",
        temperature=0.7,
        checkpoint_every=_CHECKPOINT,
    ),
    evaluation=Evaluation(rows=1, watched_rows=0, without_state=False),
)


class Check(Struct, frozen=True):
    run: str
    claim: str
    passed: bool
    found: str


class SmokeReport(Struct, frozen=True):
    device: str
    passed: bool
    checks: list[Check]


def smoke_test(folder: Path, *, allow_cpu: bool = False, progress: Progress = silent) -> SmokeReport:
    """Train a world model and an agent in the empty `folder`, then adapt both to another world with a LoRA."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty; choose a new folder")
    device, checks = _device(allow_cpu), list[Check]()
    model = policy = scratch.NAME
    for name, (lora, lights) in _RUNS.items():
        world, config = _write_world(folder / name / "world", lights), replace(_CONFIG, lora=lora)
        job = recipe.Job(sources=[world], model=model, output=folder / name / "model", config=config, progress=progress)
        checks += _check_training(f"train all, {name}", recipe.train, job, STAGES, device)
        checks += _check_simulation(f"simulation, {name}", world, job.output / "rl", lights, device)
        agent = AgentJob(
            sources=[world],
            model=policy,
            output=folder / name / "agent",
            config=config,
            progress=progress,
            imitate=True,
        )
        checks += _check_training(f"train agent, {name}", train_agent, agent, ("imitation", "agent"), device)
        model, policy = str(job.output / "rl"), str(agent.output / "agent")
    return SmokeReport(device, all(check.passed for check in checks), checks)


def _device(allow_cpu: bool) -> str:
    if not find_spec("torch"):
        raise InputError("training needs the `train` extra; torch cannot be imported")
    import torch

    if torch.accelerator.is_available() and (device := torch.accelerator.current_accelerator()):
        return device.type
    if not allow_cpu:
        raise InputError(f"torch {torch.__version__} finds no GPU; pass --allow-cpu to test training on the CPU")
    return "cpu"


def _write_world(folder: Path, lights: Sequence[str]) -> Path:
    """Lamps that show one of two lights, and a task for each light.

    No prompt tells which is meant, so a model's attempts earn different rewards, as reinforcement needs.
    """
    schema = {"properties": {"light": {}}, "required": ["light"]}
    tools = [{"name": "look", "annotations": {"readOnlyHint": True}}, {"name": "set", "inputSchema": schema}]
    rules = [{"tool": "set", "change": [{"set": "state.light", "value": "${args.light}"}], "text": "OK"}]
    tasks = [
        {
            "id": f"task-{number}",
            "prompt": "Change the light.",
            "checks": [f"state == {{'light': '{light}'}}"],
            "solution": [{"tool": "set", "arguments": {"light": light}}],
        }
        for number, light in enumerate(lights)
    ]
    spec = {"format": 1, "domain": "mcp", "tools": tools, "rules": rules, "tasks": tasks, "model": {"temperature": 0}}
    random = Random(0)
    looks = [[Step("look", {"lamp": lamp}, random.choice(lights)) for lamp in (1, 2)] for _ in range(24)]
    folder.mkdir(parents=True)
    write_json(folder / SPEC, spec)
    write_episodes(
        folder / RECORDINGS,
        (Episode(id=str(at), domain="mcp", task=f"Room {at}", steps=steps) for at, steps in enumerate(looks)),
    )
    return folder


def _check_training(
    run: str, train: Callable[[Any], object], job: recipe.Job, stages: Sequence[str], device: str
) -> Iterator[Check]:
    """The last stage is stopped just after a checkpoint, and started again."""
    last, resumed = stages[-1], list[int]()

    def stop(what: str, done: int, total: int) -> None:
        job.progress(f"{run}: {what}", done, total)
        if what.startswith(f"{last}, reward") and done > _CHECKPOINT:
            raise _Stopped

    def go_on(what: str, done: int, total: int) -> None:
        job.progress(f"{run}: {what}", done, total)
        if what.startswith(tuple(f"{stage}, " for stage in stages)):
            resumed.append(done)

    with _devices_used() as devices:
        with suppress(_Stopped):
            train(replace(job, progress=stop))
        train(replace(job, progress=go_on))
    yield _check_devices(run, devices, device)
    before = job.output / scratch.NAME if job.from_scratch else Path(job.model)
    for stage in stages:
        yield _check_loss(run, stage, job.output / stage, falls=stage != last)
        yield _check_weights(run, stage, before, before := job.output / stage)
    yield Check(run, f"{last} resumes after update {_CHECKPOINT}", resumed == [_CHECKPOINT + 1], f"it made {resumed}")


class _Stopped(BaseException):
    """Stands in for Ctrl-C, which no handler of errors catches."""


def _check_loss(run: str, stage: str, folder: Path, *, falls: bool) -> Check:
    """The loss of reinforcement is relative to each group of attempts, and does not fall."""
    from simlayer.train.fitting import METRICS

    losses = [entry["loss"] for entry in map(jsontext.loads, read_lines(folder / METRICS)) if "loss" in entry]
    if not losses or not all(loss is not None and isfinite(loss) for loss in losses):
        return Check(run, f"{stage} has a finite loss", False, str(losses))
    if not falls:
        return Check(run, f"{stage} has a finite loss", True, f"{len(losses)} updates")
    first, last = fmean(losses[:3]), fmean(losses[-3:])
    return Check(run, f"{stage} lowers the loss", last < _MOST_LOSS_LEFT * first, f"{first:.3f} to {last:.3f}")


def _check_weights(run: str, stage: str, before: Path, after: Path) -> Check:
    from safetensors.torch import load_file

    old, new = (load_file(folder / "model.safetensors") for folder in (before, after))
    changed = sum(not weight.equal(new[name]) for name, weight in old.items())
    broken = sum(not weight.isfinite().all() for weight in new.values())
    found = f"{changed} of {len(old)} tensors" + (f"; {broken} not finite" if broken else "")
    return Check(run, f"{stage} changes the weights", changed > 0 and not broken, found)


def _check_simulation(run: str, world: Path, model: Path, lights: Sequence[str], device: str) -> Iterator[Check]:
    with _devices_used() as devices:
        try:
            said = load(world, model=str(model), answer_with=["model"]).start().step("look", {"lamp": 1}).text
        except ModelError as error:
            said = str(error)
    yield _check_devices(run, devices, device)
    yield Check(run, "the model gives a reply that it learned", said in lights, repr(said))


def _check_devices(run: str, used: set[str], device: str) -> Check:
    return Check(run, f"the weights are on {device}", used == {device}, ", ".join(sorted(used)) or "no layer ran")


@contextmanager
def _devices_used() -> Iterator[set[str]]:
    """Where the weights are of every layer that runs meanwhile, in any thread."""
    from torch.nn.modules.module import register_module_forward_pre_hook

    used: set[str] = set()

    def note(layer: Any, _: Any) -> None:
        used.update(weight.device.type for weight in layer.parameters(recurse=False))

    with register_module_forward_pre_hook(note):
        yield used
