from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from simlayer.cli.commands import app
from simlayer.cli.option_groups import with_option_groups
from simlayer.cli.options import Answering, AsJson, Force, Starting, WorldPath, option


@app.command()
@with_option_groups
def play(
    *,
    world: WorldPath,
    output: Annotated[Path | None, option("EPISODES", "Save what you did as an episode.", "-o", "--output")] = None,
    starting: Starting,
    answering: Answering,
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
        loaded = load(world, **asdict(answering))
        simulation = loaded.start(**asdict(starting))
        player = Player(simulation, as_json)
        try:
            player.run()
        finally:
            if output and (episode := player.simulation.episode).steps:
                write_episodes(output, [default_redactor().redact_episode(episode, passwords_of(episode))])
