"""`train agent`: warm-up, imitation, then reinforcement. The same command again goes on from where a run stopped."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from simlayer.adapters.grpo import VOID_METRIC
from simlayer.adapters.world_set import WorldSet
from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject
from simlayer.core.progress import silent
from simlayer.models.folder import TrainingNotes
from simlayer.runtime.retry_policy import RetryPolicy
from simlayer.runtime.rollout import RolloutConfig
from simlayer.storage.files import PathLike, read_json, read_lines
from simlayer.train import recipe, scratch
from simlayer.train.agent.environments import PASS_RATES, CurriculumEnvFactory, PassRate
from simlayer.train.agent.imitation import Demonstration, make_demonstrations
from simlayer.train.agent.policy import CALL_TAGS, with_tools
from simlayer.train.config import Evaluation, StageName
from simlayer.train.data.build import DEFAULT_CONTEXT, digest_of
from simlayer.train.run_dir import DONE, RunFolder
from simlayer.world.folder import expanded

_WARM_UP = "warm-up"


class AgentJob(recipe.Job, kw_only=True):
    """`sources` are worlds, and `model` is the policy."""

    test: Sequence[PathLike] = ()
    world_model: str | None = None
    world_base_url: str | None = None
    answer_with: str | None = None
    execute: bool = False
    imitate: bool = False
    warm_up: bool = False


class AgentResult(Struct):
    model: str
    episodes: int
    void: dict[str, int]  # by cause
    pass_rates: dict[str, dict[str, PassRate]]  # `before` and `after` reinforcement, by condition


def train_agent(job: AgentJob) -> AgentResult | None:
    """Run the stages that are not yet done. Of several processes, only the first returns the result."""
    with recipe.in_this_process(job) as (job, state):
        run = _Run(job, state.num_processes)
        with state.main_process_first():
            claim = run.claim()
            base = run.new_policy() if job.from_scratch else job.model
        if job.warm_up:
            base = _warm_up(job, base)
        for name in run.stages:
            if not ((folder := claim.folder_of(name)) / DONE).exists():
                run.fit(name, base, folder, state.is_main_process)
            state.wait_for_everyone()
            base = str(folder)
        return run.result(Path(base)) if state.is_main_process else None


class _Run:
    """Making one checks the input, and opens only the worlds that its episodes are drawn from."""

    def __init__(self, job: AgentJob, processes: int) -> None:
        self._job, options, seed = job, job.config.agent, job.config.seed
        recipe.check_output(job)
        self.stages: list[StageName] = ["imitation", "agent"] if job.imitate else ["agent"]
        training, held_out = ([str(path) for path in expanded(paths)] for paths in (job.sources, job.test))
        if both := {Path(name).resolve() for name in training} & {Path(name).resolve() for name in held_out}:
            raise InputError(f"{min(both)} is given both to train in and to test in")
        worlds = WorldSet(
            [*job.sources, *job.test],
            model=job.world_model,
            base_url=job.world_base_url,
            answer_with=job.answer_with,
            allow_code=job.allow_code,
            execute=job.execute,
        )
        rollout_config = RolloutConfig(
            judge=job.judge,
            max_guesses=options.max_guesses,
            partial_credit=options.partial_credit,
            retry=RetryPolicy(options.patience),
        )
        self._factory = factory = CurriculumEnvFactory(worlds, rollout_config, options)
        self._round = options.batch * processes
        groups = options.steps * self._round // options.group
        self._rows = factory.rows(worlds.starts(seed, groups, training), job.progress)
        self._held_out: list[JsonObject] = []
        if held_out and (count := job.config.evaluation.rows):
            self._held_out = factory.held_out_rows(worlds.starts(0, count, held_out), job.progress)
        self._shown: list[Demonstration] = []
        if job.imitate:
            drawn = worlds.starts(seed, job.config.imitation.tasks, training)
            starts = {(start.world, start.task): start for start in drawn}
            self._shown = make_demonstrations(
                factory, list(starts.values()), job.progress, job.config.imitation.repeats
            )

    def claim(self) -> RunFolder:
        job, config = self._job, self._job.config
        if not job.from_scratch:
            from simlayer.train.fitting import TrainerRun

            recipe.check_weights(job.model)
            with_tools(TrainerRun("agent", job.model, job.output, config, silent).tokenizer(), job.model)
        files = [name for name in config.agent.faults if not name.startswith("[") and Path(name).is_file()]
        inputs = [*job.sources, *job.test, *files]
        warm_up = job.warm_up and [config.agent.warm_up, config.cpt, config.sft, config.rl]
        shared = [self.stages, job.model, digest_of(job.sources, config), config.lora, config.load, config.scratch]
        # What only decides when to give up may change, so that a run which stopped for it can go on.
        agent = replace(config.agent, patience=0, max_voided=0)
        models = [job.world_model, job.answer_with, job.judge and job.judge.name]
        held_out = [digest_of([*job.test, *files], config), config.evaluation.rows]
        own = {"imitation": [config.imitation, agent.system], "agent": [agent, self._round, models, held_out]}
        settings = {name: own[name] for name in self.stages}
        claim = RunFolder(
            job.output, [*shared, config.seed, warm_up], settings, force=job.force, inputs=inputs, apart=True
        )
        claim.take()
        return claim

    def new_policy(self) -> str:
        config = self._job.config
        if not TrainingNotes.of(folder := self._job.output / scratch.NAME).scratch:
            context = config.data.context or DEFAULT_CONTEXT
            scratch.make_scratch(folder, self._texts(), config.scratch, context, config.seed, CALL_TAGS)
        return str(folder)

    def fit(self, name: StageName, base: str, folder: Path, is_main: bool) -> None:
        from simlayer.train.agent import stages
        from simlayer.train.fitting import TrainerRun

        folder.mkdir(parents=True, exist_ok=True)
        fit = TrainerRun(name, base, folder, self._job.config, self._job.progress)
        if name == "imitation":
            stages.imitate(fit, self._shown)
        else:
            stages.reinforce(fit, self._factory, self._rows, self._held_out)
        if is_main:
            fit.mark_done(TrainingNotes(scratch=TrainingNotes.of(base).scratch))

    def result(self, folder: Path) -> AgentResult:
        from simlayer.train.fitting import METRICS

        rounds = [entry for line in read_lines(folder / METRICS) if "passed" in (entry := jsontext.loads(line))]
        void = {"simulator": round(self._round * sum(entry[VOID_METRIC] for entry in rounds))}
        rates = read_json(folder / PASS_RATES) if self._held_out else {}
        return AgentResult(
            str(folder), self._round * len(rounds), void, msgspec.convert(rates, dict[str, dict[str, PassRate]])
        )

    def _texts(self) -> Iterator[str]:
        """What a new vocabulary is made from. Held-out tasks are not."""
        prompts = [Demonstration(self._factory.functions[row["environment"]], row["prompt"]) for row in self._rows]
        for each in self._shown or prompts:
            calls = [call["function"] for message in each.messages for call in message.get("tool_calls", ())]
            yield from (json.dumps(part, ensure_ascii=False) for part in [*each.functions, *calls])
            yield from (message["content"] for message in each.messages)


def _warm_up(job: AgentJob, base: str) -> str:
    """The policy first learns to predict these worlds' replies."""
    folder, stages = job.output / _WARM_UP, job.config.agent.warm_up
    config = replace(job.config, evaluation=Evaluation(rows=0, watched_rows=0))
    own = recipe.Job(sources=job.sources, model=base, output=folder, config=config, progress=job.progress)
    recipe.train(replace(own, allow_code=job.allow_code), stages)
    return str(folder / stages[-1] if len(stages) > 1 else folder)
