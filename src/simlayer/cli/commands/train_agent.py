from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from simlayer.cli.commands.train import group
from simlayer.cli.options import AllowCode, AnswerWith, AsJson, BaseUrl, Execute, Force, option
from simlayer.cli.output import print_json, print_table, progress_bar
from simlayer.cli.training_options import ConfigFile, LoraRank, Output, opened
from simlayer.core.phrasing import counted

if TYPE_CHECKING:
    from simlayer.train.agent.environments import PassRate
    from simlayer.train.agent.recipe import AgentResult


@group.command()
def agent(
    worlds: Annotated[list[Path], typer.Argument(metavar="WORLD...", help="Worlds with tasks, or folders of them.")],
    output: Output,
    model: Annotated[str, option("NAME", "The policy: a name or folder, or `scratch`.")],
    test: Annotated[list[Path] | None, option("WORLD", "Held out; played before and after.")] = None,
    faults: Annotated[
        list[str] | None, option("NAMES", "Kinds, profiles or files; by default the worlds' own.")
    ] = None,
    imitate: Annotated[bool, typer.Option("--imitate", help="First learn the tasks' solutions.")] = False,
    warm_up: Annotated[bool, typer.Option("--warm-up", help="First train the policy as a world model.")] = False,
    config: ConfigFile = None,
    steps: Annotated[int | None, option("N", "Updates of reinforcement; 100 by default.")] = None,
    lora: LoraRank = None,
    max_guesses: Annotated[float | None, option("SHARE", "An episode with more guessed replies earns 0.")] = None,
    world_model: Annotated[str | None, option("NAME", "A language world model.")] = None,
    world_base_url: BaseUrl = None,
    answer_with: AnswerWith = None,
    allow_code: AllowCode = False,
    execute: Execute = False,
    judge: Annotated[str | None, option("NAME", "A model to grade rubrics.")] = None,
    judge_base_url: BaseUrl = None,
    seed: Annotated[int | None, typer.Option(help="Decides the episodes, their faults and new weights.")] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Train an agent on the worlds' tasks, with multi-turn GRPO."""
    from simlayer.runtime.conditions import split_names
    from simlayer.train.agent.recipe import AgentJob, train_agent
    from simlayer.train.config import read_config

    given = {"seed": seed, "lora.rank": lora, "agent.steps": steps, "agent.max_guesses": max_guesses}
    with progress_bar() as progress:
        job = AgentJob(
            sources=worlds,
            model=model,
            output=output,
            config=read_config(config, given | {"agent.faults": split_names(faults) if faults else None}),
            test=test or (),
            world_model=world_model,
            world_base_url=world_base_url,
            answer_with=answer_with,
            allow_code=allow_code,
            execute=execute,
            judge=opened("judge", judge, judge_base_url),
            imitate=imitate,
            warm_up=warm_up,
            force=force,
            progress=progress,
        )
        result = train_agent(job)
    if result is not None:
        return print_json(result) if as_json else _print_result(result)
    return None


def _print_result(result: "AgentResult") -> None:
    if rates := result.pass_rates:
        rows = [(name, *(_cell(each[name]) for each in rates.values())) for name in next(iter(rates.values()))]
        print_table(("passed, held out", *rates), rows)
    print(f"It played {counted(result.episodes, 'episode')}.")
    if void := sum(result.void.values()):
        print(f"Nothing was learned from {void:,} of them, because the simulator failed.")
    print(f"The agent is in {result.model}.")


def _cell(rate: "PassRate") -> str:
    void = f", {rate.void} void" if rate.void else ""
    if rate.passed is None or rate.interval is None:
        return void.removeprefix(", ")
    return f"{rate.passed:.0%} ({rate.interval[0]:.0%}-{rate.interval[1]:.0%}) of {rate.episodes}, {rate.hit} hit{void}"
