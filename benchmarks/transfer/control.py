"""Does training under simulated faults help on the real server?

    cd benchmarks && python -m transfer.control -o DIR

It needs `make tools`.
"""

import re
from pydoc_data.topics import topics
from random import Random

from msgspec.structs import replace

import simlayer
from simlayer.runtime.conditions import schedule_for_seed
from simlayer.train.agent.environments import CurriculumEnvFactory
from simlayer.train.config import Agent, Config, Imitation, Scratch
from transfer import memory_tasks, policy, report
from transfer.memory_server import RealEnvFactory, RealRollout
from transfer.playing import Player
from transfer.study import SEEDS, folder_for, in_workers, once, progress_of

TRAINED = ("error", "timeout", "rate_limit", "lost_reply", "partial_batch")

# What a held-out episode may meet: a kind, and other words for it. Each task meets one of each list.
CONDITIONS = {
    "Clean": [("clean", None)],
    "Trained faults": [(kind, None) for kind in TRAINED],
    "New wordings": [
        ("error", "upstream connect error or disconnect/reset before headers"),
        ("error", "503 Service Unavailable"),
        ("error", "EBUSY: resource busy or locked, open 'memory.jsonl'"),
        ("timeout", "context deadline exceeded"),
        ("lost_reply", "socket hang up"),
        ("rate_limit", "Quota exhausted for this minute. Please slow down."),
    ],
    "New kinds": [(kind, None) for kind in ("auth_expired", "permission_denied", "empty", "truncate")],
}
BEFORE = "Before RL"
ARMS = {
    "Real server, clean": (RealEnvFactory, ()),
    "Real server, with faults": (RealEnvFactory, TRAINED),
    "Uncontrolled simulation": (CurriculumEnvFactory, ()),
    "Controlled simulation": (CurriculumEnvFactory, TRAINED),
}
HELD_OUT, TURNS, TURN_TOKENS = 200, 3, 64

TASKS, UNTIL_LOSS, PROSE = 4000, 0.06, 0.25
CONFIG = Config(
    scratch=Scratch(layers=2, width=128, vocabulary=900),
    imitation=Imitation(
        tasks=TASKS,
        repeats=0.2,
        steps=2000,
        batch=8,
        micro_batch=8,
        learning_rate=1e-3,
        checkpoint_every=200,
        trainer=policy.STEADY,
    ),
    agent=Agent(
        steps=80,
        batch=32,
        micro_batch=16,
        group=8,
        learning_rate=2e-4,
        max_turns=TURNS,
        max_tokens=480,
        system="",
        trainer=policy.turns_of(TURN_TOKENS),
    ),
)


def can_hit(kind, solution):
    tools = {call.tool for call in solution}
    if kind == "partial_batch":
        return "create_entities" in tools
    if kind in ("empty", "truncate"):
        return "open_nodes" in tools
    return kind != "lost_reply" or tools != {"open_nodes"}


def held_out(world, condition):
    """The kind of fault that each task meets, and its rollout."""
    for seed, task in enumerate(world.tasks.values()):
        fitting = [each for each in CONDITIONS[condition] if can_hit(each[0], task.spec.solution)]
        kind, message = Random(f"{condition} {seed}").choice(fitting)
        schedule = schedule_for_seed(world, task.id, seed, kind)
        if kind == "truncate":
            schedule = [{"kind": kind, "writes": False, "at": [1]}]
        yield (
            kind,
            RealRollout(task, seed, [entry | {"message": message} for entry in schedule] if message else schedule),
        )


def evaluate(model, test, progress):
    player, world, episodes = Player(model, TURNS, TURN_TOKENS), simlayer.load(test), {}
    for done, condition in enumerate(CONDITIONS, 1):
        kinds, rollouts = zip(*held_out(world, condition), strict=True)
        episodes[condition] = [each | {"kind": kind} for kind, each in zip(kinds, player.play(rollouts), strict=True)]
        progress("evaluating", done, len(CONDITIONS))
    return episodes


def with_prose(shown, random):
    """Some replies to writes become words from Python's manual, and the demonstration goes on as it would have.

    A model that has read nothing else writes nonsense after any unknown text, which would flatter training on faults.
    """
    words = re.findall(r"[A-Za-z0-9:.,']+", " ".join(topics.values()))
    for message in (message for each in shown for message in each.messages):
        if message["role"] == "tool" and message["name"] != "open_nodes" and random.random() < PROSE:
            first = random.randrange(len(words) - 12)
            message["content"] = " ".join(words[first : first + random.randint(3, 12)])
    return shown


def start(folder, config):
    train, _ = memory_tasks.write_worlds(folder / "worlds", config.seed, TASKS, HELD_OUT)
    shown = with_prose(policy.solutions([train], config), Random(config.seed))
    base = policy.untrained(folder / "untrained", config, policy.texts_of(shown))
    policy.imitated(base, folder / "imitation", config, shown, UNTIL_LOSS)


def arm(folder, config, name):
    own = folder / report.slug(name)

    def work():
        model = folder / "imitation"
        if name in ARMS:
            factory, faults = ARMS[name]
            model = policy.reinforced(model, own, config, [folder / "worlds/train"], faults, factory)
        return evaluate(model, folder / "worlds/test", progress_of(own))

    return once(folder / "episodes" / f"{own.name}.json", work)


def run(folder, config, seeds):
    """The episodes by arm, seed and condition."""
    runs, names = [(folder / f"seed-{seed}", replace(config, seed=seed)) for seed in seeds], [*reversed(ARMS), BEFORE]
    played = iter(in_workers([(start, *run) for run in runs], [(arm, *run, name) for name in names for run in runs]))
    return dict(reversed({name: [next(played) for _ in runs] for name in names}.items()))


if __name__ == "__main__":
    output = folder_for(__doc__, [CONFIG, TASKS, UNTIL_LOSS, PROSE, HELD_OUT, CONDITIONS])
    *others, controlled = results = run(output, CONFIG, SEEDS)
    report.write(output, "Passed on the real server", results, [(controlled, other) for other in others])
