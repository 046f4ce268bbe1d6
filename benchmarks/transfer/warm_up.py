"""Does a policy that first learned to predict an environment become a better agent, for the same tokens?

    cd benchmarks && python -m transfer.warm_up -o DIR

It needs `make tools`.
"""

from functools import partial
from itertools import compress, groupby
from random import Random
from statistics import fmean

from msgspec.structs import replace

import simlayer
from simlayer.core import jsontext
from simlayer.storage.files import read_lines, write_json
from simlayer.train import recipe, tokens
from simlayer.train.agent.imitation import Demonstration
from simlayer.train.config import Config, Data, Evaluation, Imitation, Keep, Pools, Stage
from simlayer.train.data.build import build_data
from simlayer.train.data.rows import Transcript, read_rows, read_summary
from transfer import copying_base, graph_tasks, policy, report, study
from transfer.graph_tasks import GROUPS, GraphRollout
from transfer.memory_server import RealServer, learned_world
from transfer.playing import Player

WARM_UP_TOKENS, SHORT = 700_000, 200_000
LONG = WARM_UP_TOKENS + SHORT
HELD_OUT, TRAINED_ON, RECORDED = 450, 100, 40  # tasks to play, and real recordings to predict

# The calls of each warm-up, and enough recordings that none comes twice. `echo` has the same words and layout, but
# its replies need only copying, so it shows what those are worth without the server's state.
WARM_UPS = {"warm-up": (graph_tasks.any_calls, 4500), "echo": (graph_tasks.echoed_calls, 4500)}

# The warm-up if any, the number of solutions, and the tokens spent on them. No fresh solution comes twice.
ARMS = {
    "Few solutions, short": (None, 320, SHORT),
    "Few solutions, equal tokens": (None, 320, LONG),
    "Few solutions, echo warm-up": ("echo", 320, SHORT),
    "Few solutions, warm-up": ("warm-up", 320, SHORT),
    "Fresh solutions, equal tokens": (None, 21_600, LONG),
    "Fresh solutions, echo warm-up": ("echo", 4800, SHORT),
    "Fresh solutions, warm-up": ("warm-up", 4800, SHORT),
}

CONFIG = Config(
    data=Data(
        context=2048,
        terse=True,
        without_state=1,
        asked=0,
        keep=Keep(echo=1, boilerplate=1, transform=1),
        pools=Pools(cpt=1, sft=0, rl=0, test=0),
    ),
    evaluation=Evaluation(rows=0, watched_rows=0),
    cpt=Stage(batch=8, micro_batch=8, learning_rate=1e-2),
    imitation=Imitation(batch=16, micro_batch=16, learning_rate=1e-2),
)

_TURN_TOKENS = 16
_SAMPLE = 500  # rows of each kind that the vocabulary is made from


class _Seed:
    """One seed's tasks, recordings and models. Each is made when first needed, unless an earlier run left it."""

    def __init__(self, folder, seed):
        self.folder, self.seed, self.config = folder, seed, replace(CONFIG, seed=seed)
        self.world = learned_world(folder / "world")
        most = max(count for _, count, _ in ARMS.values())
        self.held_out, self.tasks = graph_tasks.draw_apart(Random(f"tasks {seed}"), HELD_OUT, most)
        self._solutions = []

    def solutions(self, count):
        unsolved = self.tasks[len(self._solutions) : count]
        self._solutions += [graph_tasks.solved(task, self.world.start) for task in unsolved]
        return self._solutions[:count]

    def transcripts(self, name, start, draw_calls, count):
        """`simlayer train data` on new recordings."""
        home, random = self.folder / name, Random(f"{name} {self.seed}")
        if read_summary(home / "data") is None:
            episodes = [graph_tasks.draw_recording(random, start, str(number), draw_calls) for number in range(count)]
            simlayer.write_episodes(home / "world/recordings.jsonl", episodes)
            write_json(home / "world/world.yaml", {"format": 1, "domain": "mcp", "tools": list(self.world.tools)})
            build_data([home / "world"], home / "data", self.config)
        return read_rows(home / "data", "cpt", Transcript)

    def make_base(self):
        """All arms start from it. Gives how well it copies."""
        chats = self.solutions(_SAMPLE)
        for name, recordings in WARM_UPS.items():
            chats += [row.messages for row in self.transcripts(name, self.world.start, *recordings)[:_SAMPLE]]
        tokenizer = copying_base.make_tokenizer(chats, [*graph_tasks.WORDS, *(t["name"] for t in self.world.tools)])
        return copying_base.make_base(self.folder / "base", tokenizer, self.seed)

    def warm_up(self, name):
        """`simlayer train cpt`. Gives the tokens that it took, and how well the model then predicts the real server."""
        home = self.folder / name
        chats = [row.messages for row in self.transcripts(name, self.world.start, *WARM_UPS[name])]
        config = replace(self.config, cpt=self._lasting(self.config.cpt, chats, WARM_UP_TOKENS))
        job = recipe.Job(sources=[home / "data"], model=str(self.folder / "base"), output=home / "model", config=config)
        recipe.train(replace(job, progress=study.progress_of(job.output)), ["cpt"])
        unseen = self.transcripts("real", RealServer, graph_tasks.any_calls, RECORDED)
        return {"tokens": _tokens_of(job.output), "replies predicted": _predicted(job.output, unseen)}

    def arm(self, name):
        """Imitate. Gives the tokens that it took, and episodes on the real server: held-out tasks, then its own."""
        warm_up, count, budget = ARMS[name]
        base = self.folder / (f"{warm_up}/model" if warm_up else "base")
        chats = self.solutions(count)
        config = replace(self.config, imitation=self._lasting(self.config.imitation, chats, budget))
        shown = [Demonstration([], chat) for chat in chats]
        model = policy.imitated(base, self.folder / report.slug(name), config, shown)
        tasks = [*self.held_out, *self.tasks[:TRAINED_ON]]
        played = Player(model, graph_tasks.TURNS, _TURN_TOKENS, 150).play([GraphRollout(t, RealServer) for t in tasks])
        return {"tokens": _tokens_of(model), "episodes": played}

    def _lasting(self, stage, chats, budget):
        """The stage with as many updates as take `budget` tokens of these chats."""
        from transformers import AutoTokenizer

        rows = AutoTokenizer.from_pretrained(self.folder / "base").apply_chat_template(chats, return_dict=False)
        steps = round(budget / fmean(map(len, rows)) / stage.batch)
        trainer = policy.falling_after(steps, 0.7) | {"logging_steps": 10, "bf16": False}
        return replace(stage, steps=steps, checkpoint_every=steps, trainer=trainer)


def _tokens_of(model):
    """As the trainer counted them: every token read, without padding."""
    return round(max(jsontext.loads(line).get("num_tokens", 0) for line in read_lines(model / "metrics.jsonl")))


def _predicted(folder, transcripts):
    """The percentage of replies that greedy decoding would give exactly. The first, a random graph, is left out."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    model, tokenizer = (kind.from_pretrained(folder) for kind in (AutoModelForCausalLM, AutoTokenizer))
    replies = []
    for row in (tokens.of_transcript(tokenizer, each) for each in transcripts):
        guesses = model(torch.tensor([row["input_ids"]])).logits[0].argmax(-1).tolist()
        runs = groupby(zip(row["labels"][1:], guesses, strict=False), lambda pair: pair[0] != tokens.IGNORED)
        replies += [all(label == guess for label, guess in run) for is_reply, run in runs if is_reply][1:]
    return report.percent(replies)


def run_seed(folder, seed):
    run = _Seed(folder, seed)
    copied = study.once(folder / "base.json", run.make_base)
    warm = {name: study.once(folder / f"{name}.json", partial(run.warm_up, name)) for name in WARM_UPS}
    passed, spent, by_kind = {}, {}, {}
    for name, (warm_up, *_) in ARMS.items():
        arm = study.once(folder / f"{report.slug(name)}.json", partial(run.arm, name))
        flags = [episode["passed"] for episode in arm["episodes"]]
        by_kind[name], by_group = (_rates(run.held_out, flags, key) for key in ("kind", "group"))
        passed[name] = {"All": report.percent(flags[:HELD_OUT]), **{group: by_group[group] for group in GROUPS}}
        passed[name]["Its training tasks"] = report.percent(flags[HELD_OUT:])
        spent[name] = arm["tokens"] + (warm[warm_up]["tokens"] if warm_up else 0)
    return {"Passed": passed, "notes": {"tokens": spent, "base copies": copied, "warm-ups": warm, "by kind": by_kind}}


def _rates(tasks, flags, key):
    values = [getattr(task, key) for task in tasks]
    return {value: report.percent(compress(flags, (each == value for each in values))) for value in sorted({*values})}


EXPERIMENT = study.Experiment(
    name="warm-up",
    settings={
        "base": [copying_base.BLOCK, copying_base.WIDTH, copying_base.UPDATES, copying_base.BATCH, copying_base.RATE],
        "tasks": [GROUPS, graph_tasks.WORDS, HELD_OUT, TRAINED_ON, RECORDED],
        "warm-ups": [WARM_UP_TOKENS, {name: count for name, (_, count) in WARM_UPS.items()}],
        "arms": ARMS,
        "config": CONFIG,
    },
    seeds=range(1, 9),
    run_seed=run_seed,
    differences=[
        (f"{solutions} solutions, warm-up", f"{solutions} solutions, {other}")
        for solutions in ("Few", "Fresh")
        for other in ("equal tokens", "echo warm-up")
    ],
)

if __name__ == "__main__":
    study.main(EXPERIMENT, __doc__)
