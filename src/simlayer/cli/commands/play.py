from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from simlayer.cli.options import (
    AllowCode,
    AnswerWith,
    AsJson,
    BaseUrl,
    FaultsOption,
    Force,
    Instruction,
    Model,
    Seed,
    Strict,
    TaskId,
    WorldPath,
)


def play(
    world: WorldPath,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="EPISODES", help="Save what you did as an episode.")
    ] = None,
    task: TaskId = None,
    faults: FaultsOption = None,
    instruction: Instruction = None,
    seed: Seed = 0,
    strict: Strict = False,
    model: Model = None,
    base_url: BaseUrl = None,
    answer_with: AnswerWith = None,
    allow_code: AllowCode = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Act in a world by hand, a call a line."""
    from simlayer.cli.player import Player
    from simlayer.core.redaction import default_redactor
    from simlayer.domains.typed_passwords import passwords_of
    from simlayer.runtime.world import load
    from simlayer.storage.episode_file import write_episodes
    from simlayer.storage.files import refuse_overwrite
    from simlayer.storage.locks import exclusive

    with exclusive(output) if output else nullcontext():
        if output:
            refuse_overwrite(output, force)
        loaded = load(world, model=model, base_url=base_url, answer_with=answer_with, allow_code=allow_code)
        simulation = loaded.start(seed=seed, faults=faults, instruction=instruction, strict=strict, task=task)
        player = Player(simulation, as_json)
        try:
            player.run()
        finally:
            if output and (episode := player.simulation.episode).steps:
                write_episodes(output, [default_redactor().redact_episode(episode, passwords_of(episode))])


def register(app: typer.Typer) -> None:
    app.command()(play)
