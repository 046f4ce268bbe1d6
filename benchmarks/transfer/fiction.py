"""Does an agent that was trained only in invented search worlds answer from real documents?

    cd benchmarks && python -m transfer.fiction -o DIR

It needs Debian's list of packages (`apt-get update`), and downloads the policy.
"""

from itertools import islice

from msgspec.structs import replace

from simlayer.adapters.world_set import WorldSet
from simlayer.invent.search.loading import load_themes
from simlayer.runtime.rollout import Rollout, RolloutConfig
from simlayer.train.config import Agent, Config, Imitation, Lora
from transfer import policy, report, search_tasks
from transfer.playing import Player
from transfer.search_tasks import CALLS
from transfer.study import SEEDS, folder_for, in_workers, once

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
UNSEEN = ("courts", "mountains", "wine")
REAL, INVENTED = "Real: Debian's packages", "Invented: unseen themes"
UNTRAINED, IMITATED, REINFORCED = "Untrained", "Imitation, before RL", "After RL"
HELD_OUT, TURN_TOKENS = {REAL: 80, INVENTED: 40}, 64

CONFIG = Config(
    lora=Lora(rank=16, last_layers=15),
    imitation=Imitation(tasks=96, batch=2, learning_rate=1e-3, checkpoint_every=16),
    agent=Agent(
        steps=15,
        batch=16,
        micro_batch=2,
        group=4,
        learning_rate=2e-4,
        temperature=0.8,
        max_turns=CALLS,
        max_tokens=700,
        system="",
        checkpoint_every=4,
        trainer=policy.turns_of(TURN_TOKENS),
    ),
)


def worlds_of(folder, seed):
    train = search_tasks.invented(folder / "train", load_themes(without=UNSEEN), seed)
    return train, search_tasks.invented(folder / "test", load_themes(UNSEEN), seed)


def evaluate(model, folder, seed, condition):
    """Each seed has questions of its own."""
    library, count = (
        WorldSet(folder.parent / "debian" if condition == REAL else worlds_of(folder, seed)[1]),
        HELD_OUT[condition],
    )
    starts = (
        islice(library.starts(seed), seed * count, (seed + 1) * count)
        if condition == REAL
        else library.starts(seed, count)
    )
    rollouts = [Rollout.start(library.world(each.world), each.task, each.seed, [], RolloutConfig()) for each in starts]
    return Player(model, CALLS, TURN_TOKENS, at_once=16).play(rollouts)


def trained(folder, config, arm):
    if arm == UNTRAINED:
        return policy.downloaded(MODEL, folder / "untrained", lists_tools=True)
    train, _ = worlds_of(folder, config.seed)
    base = policy.downloaded(MODEL, folder / "base", lists_tools=False)
    before = policy.imitated(base, folder / "imitation", config, policy.solutions([train], config))
    return before if arm == IMITATED else policy.reinforced(before, folder / "reinforced", config, [train])


def episodes(folder, config, arm):
    model = trained(folder, config, arm)
    return {
        condition: once(
            folder / "episodes" / f"{report.slug(f'{arm} {condition}')}.json",
            lambda condition=condition: evaluate(model, folder, config.seed, condition),
        )
        for condition in (REAL, INVENTED)
    }


def run(folder, config, seeds):
    """The episodes by arm, seed and condition."""
    search_tasks.debian(folder / "debian", HELD_OUT[REAL] * (max(seeds) + 1))
    runs, arms = (
        [(folder / f"seed-{seed}", replace(config, seed=seed)) for seed in seeds],
        (REINFORCED, IMITATED, UNTRAINED),
    )
    played = iter(
        in_workers([(trained, *run, IMITATED) for run in runs], [(episodes, *run, arm) for arm in arms for run in runs])
    )
    return dict(reversed({arm: [next(played) for _ in runs] for arm in arms}.items()))


if __name__ == "__main__":
    output = folder_for(__doc__, [MODEL, UNSEEN, HELD_OUT, CONFIG])
    report.write(output, "Answered", run(output, CONFIG, SEEDS), [(REINFORCED, UNTRAINED), (REINFORCED, IMITATED)])
