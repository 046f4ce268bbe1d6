"""Making a policy, and training it with the stages of `train agent`."""

import json

from msgspec.structs import replace

from simlayer.adapters.world_set import WorldSet
from simlayer.core.progress import silent
from simlayer.models.folder import TrainingNotes
from simlayer.runtime.rollout import RolloutConfig
from simlayer.train import recipe, scratch
from simlayer.train.agent import imitation
from simlayer.train.agent.environments import CurriculumEnvFactory
from simlayer.train.agent.policy import CALL_TAGS, with_tools
from simlayer.train.agent.recipe import AgentJob, train_agent
from simlayer.train.run_dir import DONE
from transfer.study import progress_of

_CONTEXT = 1024
_SPREAD = 0.06  # with the usual 0.02, a model this small takes several times as long to learn to copy a word


def falling_after(steps, share):
    """TRL's settings for a learning rate that stays level for that share of the updates, and then falls to 0."""
    falling = {"num_decay_steps": round(steps * (1 - share)), "decay_type": "linear"}
    return {"lr_scheduler_type": "warmup_stable_decay", "lr_scheduler_kwargs": falling}


def turns_of(tokens):
    """TRL's settings for the longest turn. Without them a batch waits for one that rambles to the episode's limit."""
    return {"generation_kwargs": {"max_new_tokens": tokens}}


def solutions(worlds, config):
    """What `train agent --imitate` would show."""
    worlds = WorldSet(worlds)
    starts = list(worlds.starts(config.seed, config.imitation.tasks))
    return imitation.make_demonstrations(
        CurriculumEnvFactory(worlds, RolloutConfig(), config.agent), starts, silent, config.imitation.repeats
    )


def texts_of(shown):
    for message in (message for each in shown for message in each.messages):
        yield message["content"]
        yield from (json.dumps(call["function"]) for call in message.get("tool_calls", ()))


def untrained(folder, config, texts, pieces=()):
    """Random weights, and a vocabulary made from `texts`, in which each of `pieces` is one token."""
    if not (folder / DONE).exists():
        with recipe.in_this_process(recipe.Job(sources=(), model="", output=folder, config=config)):
            scratch.make_scratch(folder, texts, config.scratch, _CONTEXT, config.seed, [*CALL_TAGS, *pieces], _SPREAD)
        _give_tools(folder)
    return folder


def _give_tools(folder):
    """The prompt does not list them: that would be most of an episode, and a policy that imitates needs no list."""
    from transformers import AutoTokenizer

    tokenizer = with_tools(AutoTokenizer.from_pretrained(folder), str(folder))
    tokenizer.chat_template = "{%- set tools = none %}" + tokenizer.chat_template
    tokenizer.save_pretrained(folder)
    (folder / DONE).touch()


def imitated(base, folder, config, shown):
    """The imitation stage of `train agent`, on these demonstrations."""
    if not (folder / DONE).exists():
        with recipe.in_this_process(recipe.Job(sources=(), model=str(base), output=folder, config=config)):
            from simlayer.train.agent import stages
            from simlayer.train.fitting import TrainerRun

            folder.mkdir(parents=True, exist_ok=True)
            fit = TrainerRun("imitation", str(base), folder, config, progress_of(folder))
            stages.imitate(fit, shown)
            fit.mark_done(TrainingNotes(scratch=TrainingNotes.of(base).scratch))
    return folder


def reinforced(base, folder, config, worlds, faults=()):
    """`simlayer train agent WORLDS --model BASE --faults FAULTS`."""
    config = replace(config, agent=replace(config.agent, faults=list(faults)))
    job = AgentJob(sources=worlds, model=str(base), output=folder, config=config)
    return train_agent(replace(job, progress=progress_of(folder))).model
