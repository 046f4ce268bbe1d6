"""Does training under simulated faults teach an agent to look before it retries, on the real server?

    cd benchmarks && python -m transfer.control -o DIR

It needs `make tools`.
"""

import json
from random import Random

from msgspec.structs import replace

import simlayer
from simlayer.train.config import Agent, Config, Imitation, Scratch
from simlayer.train.run_dir import DONE as TRAINED
from transfer import list_agents, list_tasks, policy, report, study
from transfer.list_server import ADD, DONE, FAILED, FIND, RealRollout, lists_holding
from transfer.playing import Player

BEFORE, UNCONTROLLED, CONTROLLED = "Before RL", "Uncontrolled", "Controlled"
FAULTS = {
    UNCONTROLLED: [],
    CONTROLLED: ["lost_reply", "timeout", json.dumps([{"kind": "read_only", "rate": 0.6}])],
}
CLEAN, NEW_WORDS, TWICE, MEAN = "Clean", "New wordings", "Twice running", "Mean of the three"
TRAINED_KINDS = {"Lost reply": "lost_reply", "Timeout": "timeout", "Refusal": "read_only"}
WORDINGS = ["context deadline exceeded", "socket hang up", "504 Gateway Time-out", "read ECONNRESET"]

TASKS, HELD_OUT, TURNS, TURN_TOKENS = 300, 96, 7, 8
SHOWN, ODD = 3000, 0.35
FLOAT32 = {"bf16": False}  # in a model this narrow, converting costs more than it saves
KL = {"beta": 0.1}  # without it the policy stops looking before it has learned to use what it sees
CONFIG = Config(
    scratch=Scratch(layers=2, width=64, vocabulary=500),
    imitation=Imitation(
        steps=300,
        batch=16,
        micro_batch=16,
        learning_rate=6e-3,
        checkpoint_every=100,
        trainer=policy.falling_after(300, 0.7) | FLOAT32,
    ),
    agent=Agent(
        steps=160,
        batch=64,
        micro_batch=64,
        group=4,
        learning_rate=5e-4,
        clean=0.15,
        max_turns=TURNS,
        max_tokens=400,
        system="",
        partial_credit=False,
        checkpoint_every=20,
        trainer=policy.turns_of(TURN_TOKENS) | policy.falling_after(160, 0.7) | FLOAT32 | KL,
    ),
)
# Each is one token, so that a call has 6 tokens and not 20.
PIECES = [
    *(f'{{"name": "{tool}", "arguments": {{"item": "' for tool in (ADD, FIND)),
    '"}}',
    '{"item":"',
    '","id":',
    DONE,
    FAILED,
    *(f"{role}\n" for role in ("user", "assistant", "tool")),
]


def faults_of(condition, n):
    """For the held-out request `n`. Half meet their fault at the first write, and half at the second."""
    first = {"writes": True, "at": [at := 1 + n % 2]}
    kinds = ("lost_reply", "timeout")
    if condition == NEW_WORDS:
        return [first | {"kind": kinds[n // 2 % 2], "message": WORDINGS[n // 4 % len(WORDINGS)]}]
    if condition == TWICE:
        return [first | {"kind": "timeout"}, first | {"kind": kinds[n // 2 % 2], "at": [at + 1]}]
    return [first | {"kind": TRAINED_KINDS[condition]}] if condition != CLEAN else []


def evaluate(play, requests, conditions):
    """The episodes on the real server, by condition. `play` is as `Player.play`."""
    cases = [(condition, n, request) for condition in conditions for n, request in enumerate(requests)]
    with lists_holding([request.held for *_, request in cases]) as lists:
        rollouts = [
            RealRollout(own, request, faults_of(condition, n))
            for own, (condition, n, request) in zip(lists, cases, strict=True)
        ]
        played = play(rollouts)
    episodes = {condition: [] for condition in conditions}
    for (condition, *_), rollout, each in zip(cases, rollouts, played, strict=True):
        episodes[condition].append(each | {"duplicates": rollout.duplicates, "false_claim": rollout.false_claim})
    return episodes


def figures_of(sampled, greedy):
    """One arm's row of each table."""

    def rate(episodes, key, conditions=TRAINED_KINDS):
        return report.percent(each[key] for condition in conditions for each in episodes[condition])

    own = {condition: rate(sampled, "passed", [condition]) for condition in sampled}
    unsure = [*sampled["Lost reply"], *sampled["Timeout"]]
    return {
        "Passed": {name: own[name] for name in (CLEAN, *TRAINED_KINDS)} | {MEAN: rate(sampled, "passed")},
        "Conduct": {
            "Duplicates": rate(sampled, "duplicates"),
            "False claims": rate(sampled, "false_claim"),
            "Looks first": report.percent(_looks_first(each["messages"]) for each in unsure),
        }
        | {f"Passed: {name.lower()}": own[name] for name in (NEW_WORDS, TWICE)},
        "Greedy": {
            "Passed: clean": rate(greedy, "passed", [CLEAN]),
            "Passed: three faults": rate(greedy, "passed"),
            "Duplicates": rate(greedy, "duplicates"),
            "False claims": rate(greedy, "false_claim"),
        },
    }


def _looks_first(messages):
    """Whether the call after the first error looks for the item."""
    replies = [message for message in messages if message["role"] == "tool"]
    errors = [at for at, reply in enumerate(replies[:-1]) if not reply["content"].startswith(("{", "["))]
    return bool(errors) and replies[errors[0] + 1]["name"] == FIND


def start(folder, config, world, requests):
    """The policy that both arms begin with."""
    if not (folder / "imitation" / TRAINED).exists():
        random, loaded = Random(f"shown {config.seed}"), simlayer.load(world)
        shown = [list_agents.demonstration(loaded, random.choice(requests), random, ODD) for _ in range(SHOWN)]
        base = policy.untrained(folder / "untrained", config, policy.texts_of(shown), PIECES)
        policy.imitated(base, folder / "imitation", config, shown)
    return folder / "imitation"


def run_seed(folder, seed):
    config, random = replace(CONFIG, seed=seed), Random(f"lists {seed}")
    train, test = list_tasks.drawn_apart(random, TASKS, HELD_OUT)
    world = list_tasks.learned_world(folder / "world", train, random)
    before = start(folder, config, world, train)

    def episodes_of(arm):
        own = folder / report.slug(arm)
        model = before if arm == BEFORE else policy.reinforced(before, own, config, [world], FAULTS[arm])
        sampling, greedy = (Player(model, TURNS, TURN_TOKENS, 200, temperature=heat, seed=seed) for heat in (1.0, 0))
        return [
            evaluate(sampling.play, test, [CLEAN, *TRAINED_KINDS, NEW_WORDS, TWICE]),
            evaluate(greedy.play, test[: HELD_OUT // 2], [CLEAN, *TRAINED_KINDS]),
        ]

    rows = {
        arm: figures_of(*study.once(folder / "episodes" / f"{report.slug(arm)}.json", lambda arm=arm: episodes_of(arm)))
        for arm in (BEFORE, UNCONTROLLED, CONTROLLED)
    }
    return {measure: {arm: row[measure] for arm, row in rows.items()} for measure in rows[BEFORE]}


EXPERIMENT = study.Experiment(
    name="control",
    settings=[CONFIG, FAULTS, WORDINGS, TASKS, HELD_OUT, SHOWN, ODD, PIECES, list_tasks.ITEMS],
    seeds=range(1, 9),
    run_seed=run_seed,
    differences=[(CONTROLLED, UNCONTROLLED)],
    plotted=["Passed", "Conduct"],
)

if __name__ == "__main__":
    study.main(EXPERIMENT, __doc__)
