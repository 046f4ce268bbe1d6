"""Does a policy that first learned to predict an environment become a better agent?

    cd benchmarks && python -m transfer.warm_up -o DIR

It needs `make tools`.
"""

import shutil
from itertools import pairwise

from msgspec.structs import replace

import simlayer
from simlayer.core import jsontext
from simlayer.runtime.rollout import Rollout, RolloutConfig
from simlayer.storage.files import read_lines
from simlayer.train import recipe
from simlayer.train.config import Agent, Config, Data, Evaluation, Imitation, Keep, Pools, Scratch, Stage
from simlayer.train.run_dir import DONE
from transfer import memory_tasks, policy, report, shell_tasks
from transfer.memory_server import RealRollout
from transfer.playing import Player
from transfer.study import SEEDS, folder_for, in_workers, once, progress_of

COVERED, UNCOVERED = "Covered: memory server", "Not covered: terminal"
DOMAINS = {COVERED: memory_tasks, UNCOVERED: shell_tasks}
WITHOUT, LONGER, WITH = ARMS = "No warm-up", "Longer imitation", "Warm-up"
HELD_OUT, TURNS, TURN_TOKENS = 200, 3, 64

TASKS = 2000
CONFIG = Config(
    scratch=Scratch(layers=2, width=128, vocabulary=800),
    data=Data(
        context=2048,
        terse=True,
        keep=Keep(echo=1, boilerplate=1, transform=1),
        pools=Pools(cpt=0.97, sft=0.01, rl=0.01, test=0.01),
    ),
    evaluation=Evaluation(rows=0, watched_rows=0),
    cpt=Stage(
        steps=1500, batch=4, micro_batch=4, learning_rate=1e-3, checkpoint_every=200, trainer={"adam_beta2": 0.95}
    ),
    imitation=Imitation(
        tasks=200,
        steps=400,
        batch=8,
        micro_batch=8,
        learning_rate=1e-3,
        checkpoint_every=200,
        trainer={"adam_beta2": 0.95},
    ),
    agent=Agent(
        steps=20,
        batch=32,
        micro_batch=16,
        group=8,
        learning_rate=1e-4,
        max_turns=TURNS,
        max_tokens=480,
        system="",
        trainer=policy.turns_of(TURN_TOKENS),
    ),
)


def worlds_of(folder, config, domain):
    return DOMAINS[domain].write_worlds(folder / report.slug(domain), config.seed, TASKS, HELD_OUT)


def recorded(train, folder):
    """A world whose recordings are the calls of the training tasks. They hold no prompt and no answer."""
    if not (folder / DONE).exists():
        shutil.copytree(
            train, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("tasks.jsonl", "recordings.jsonl")
        )
        world, episodes = simlayer.load(train), []
        for task in world.tasks.values():
            sim = world.start()
            for call in [*task.spec.setup, *task.spec.solution]:
                sim.step(call.tool, call.arguments)
            episodes.append(sim.episode)
        simlayer.write_episodes(folder / "recordings.jsonl", episodes)
        (folder / DONE).touch()
    return folder


def warm_up(folder, config):
    """`simlayer train cpt`, on the covered domain alone. All arms share the vocabulary and the first weights."""
    trains = {domain: worlds_of(folder, config, domain)[0] for domain in DOMAINS}
    shown = [each for train in trains.values() for each in policy.solutions([train], config)]
    base, output = policy.untrained(folder / "untrained", config, policy.texts_of(shown)), folder / "world-model"
    source = recorded(trains[COVERED], folder / "recorded")
    recipe.train(
        recipe.Job(sources=[source], model=str(base), output=output, config=config, progress=progress_of(output)),
        ["cpt"],
    )


def tokens_of(stage):
    """TRL counts from 0 again when it goes on from a checkpoint."""
    counts = [
        entry["num_tokens"]
        for entry in map(jsontext.loads, read_lines(stage / "metrics.jsonl"))
        if "num_tokens" in entry
    ]
    return sum(count for count, following in pairwise([*counts, 0]) if following < count)


def evaluate(model, domain, test):
    world = simlayer.load(test)
    rollouts = [
        RealRollout(task, 0, []) if domain == COVERED else Rollout.start(world, task.id, 0, [], RolloutConfig())
        for task in world.tasks.values()
    ]
    return Player(model, TURNS, TURN_TOKENS).play(rollouts)


def arms(folder, config, domain):
    """The episodes of each arm, before RL and after. `LONGER` spends the warm-up's tokens on more imitation."""
    (train, test), episodes = worlds_of(folder, config, domain), {}
    shown, home = policy.solutions([train], config), train.parent
    for name in ARMS:
        own, steps = home / report.slug(name), config.imitation.steps
        if name == LONGER:
            steps += round(
                steps * tokens_of(folder / "world-model") / tokens_of(home / report.slug(WITHOUT) / "imitation")
            )
        base = folder / ("world-model" if name == WITH else "untrained")
        before = policy.imitated(
            base, own / "imitation", replace(config, imitation=replace(config.imitation, steps=steps)), shown
        )
        after = policy.reinforced(before, own / "reinforced", config, [train])
        for when, model in (("before RL", before), ("after RL", after)):
            episodes[f"{name}, {when}"] = once(
                own / f"{report.slug(when)}.json", lambda model=model: evaluate(model, domain, test)
            )
    return episodes


def run(folder, config, seeds):
    """The episodes by arm, seed and domain."""
    runs = [(folder / f"seed-{seed}", replace(config, seed=seed)) for seed in seeds]
    played = in_workers([(warm_up, *run) for run in runs], [(arms, *run, domain) for domain in DOMAINS for run in runs])
    by_seed = [dict(zip(DOMAINS, played[at :: len(runs)], strict=True)) for at in range(len(runs))]
    return {name: [{domain: seed[domain][name] for domain in DOMAINS} for seed in by_seed] for name in played[0]}


if __name__ == "__main__":
    output = folder_for(__doc__, [CONFIG, TASKS, HELD_OUT])
    pairs = [(f"{WITH}, after RL", f"{other}, after RL") for other in (WITHOUT, LONGER)]
    report.write(output, "Passed", run(output, CONFIG, SEEDS), pairs)
