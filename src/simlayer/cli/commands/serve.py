import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from simlayer.cli.commands import app
from simlayer.cli.option_groups import with_option_groups
from simlayer.cli.options import AllowHosts, Answering, AsJson, Host, Redact, Starting, WorldPath, option
from simlayer.cli.output import print_json, printable
from simlayer.core.errors import InputError

if TYPE_CHECKING:
    from simlayer.runtime.world import World
    from simlayer.wire.http_guard import ListenOptions


@dataclass
class Training:
    """The options of a server whose episodes a trainer starts and grades."""

    trainer_port: Annotated[
        int | None, option("N", "With --port: a trainer lists tasks, resets and grades on this port.", min=0, max=65535)
    ] = None
    max_calls: Annotated[int, option("N", "Training: an episode with more calls earns 0.", min=1)] = 1000
    max_guesses: Annotated[
        float, option("SHARE", "Training: an episode with a larger share of guessed answers earns 0.", min=0, max=1)
    ] = 1.0
    judge_model: Annotated[str | None, option("NAME", "Training: the model that grades rubrics.")] = None
    judge_base_url: Annotated[str | None, option("URL", "Its server; without one the model is local.")] = None
    patience: Annotated[float, option("SECONDS", "Training: how long to keep trying a model that is down.", min=0)] = (
        300
    )


@app.command()
@with_option_groups
def serve(
    *,
    world: WorldPath,
    port: Annotated[
        int | None, option("N", "Serve over HTTP, not stdio; 0 takes a free port.", min=0, max=65535)
    ] = None,
    rest: Annotated[bool, typer.Option("--rest", help="With --port: serve its routes as a REST API.")] = False,
    server: Annotated[str | None, option("NAME", "stdio: serve only this one of the world's servers.")] = None,
    episode: Annotated[str | None, option("NAME", "stdio: entries that give the same name share a simulation.")] = None,
    print_config: Annotated[
        bool, typer.Option("--print-config", help="Print an MCP client's config for these options, and stop.")
    ] = False,
    log: Annotated[Path | None, option("EPISODES", "Append the episodes served to this file.", "-o", "--log")] = None,
    redact: Redact = None,
    starting: Starting,
    answering: Answering,
    host: Host = "127.0.0.1",
    allow_hosts: AllowHosts = None,
    max_body: Annotated[int, option("BYTES", "The largest HTTP request.", min=1)] = 32 * 2**20,
    max_episodes: Annotated[int, option("N", "The most live HTTP episodes.", min=1)] = 1000,
    idle_timeout: Annotated[
        float, option("SECONDS", "End an HTTP episode that is idle for this long.", min=0.001)
    ] = 3600,
    training: Training,
    as_json: AsJson = False,
) -> None:
    """Serve a world as an MCP server, over stdio or HTTP, or as a REST API; also to a trainer."""
    from simlayer.serve.run import serve_http, serve_stdio
    from simlayer.serve.world_options import WorldOptions

    world_options = WorldOptions(world=str(world), **asdict(starting), **asdict(answering))
    log_path = str(log.absolute()) if log else None
    if redact and not log:
        raise InputError("--redact is for the file that --log writes")
    redact = redact or []
    if training.trainer_port is None and training != Training():
        raise InputError(
            "--max-calls, --max-guesses, --judge-model, --judge-base-url and --patience need --trainer-port"
        )
    if training.trainer_port is not None:
        if port is None:
            raise InputError("--trainer-port needs --port, for the agents")
        given = asdict(starting) | {"faults": None, "log": log, "episode": episode, "print-config": print_config}
        if unused := [f"--{name}" for name, value in given.items() if value]:
            raise InputError(
                f"--trainer-port has no use for {', '.join(unused)}: the trainer starts and logs each episode"
            )
    if rest and (port is None or print_config or episode):
        raise InputError("--rest needs --port, and has no use for --print-config or --episode")
    if server and (port is not None or print_config):
        raise InputError("--server is for one stdio entry; --port and --print-config cover every server")
    if port is None:
        if host != "127.0.0.1":
            raise InputError("--host needs --port")
        if not print_config:
            return serve_stdio(world_options, server=server, episode=episode, log=log_path, redact=redact)
        from simlayer.serve.config import stdio_config

        return print_json(
            stdio_config(
                world_options.checked(), world_options.anchored(), log=log_path, redact=redact, episode=episode
            )
        )

    from simlayer.serve.config import ROUTE, http_config
    from simlayer.wire.http_guard import TOKEN_VARIABLE, ListenOptions, url_of

    listen = ListenOptions(port=port, host=host, allowed_hosts=tuple(allow_hosts or ()), max_body=max_body)
    if training.trainer_port is not None:
        return _serve_trainer(world, listen, starting.faults, answering, training, max_episodes, idle_timeout, rest)

    def config(loaded: "World", url: str) -> dict[str, object]:
        token = f"${{{TOKEN_VARIABLE}}}" if listen.token else None
        return http_config(loaded, world.resolve().name, url, token=token, episode=episode)

    def ready(loaded: "World", url: str) -> None:
        print(printable(f"Serving {world} at {url if rest else url + ROUTE}; Ctrl-C stops it."), file=sys.stderr)
        if not rest:
            print_json({"url": url + ROUTE, **config(loaded, url)} if as_json else config(loaded, url))
        elif as_json:
            print_json({"url": url})
        sys.stdout.flush()

    if not print_config:
        return serve_http(
            world_options,
            listen,
            log=log_path,
            redact=redact,
            max_episodes=max_episodes,
            idle_seconds=idle_timeout,
            ready=ready,
            rest=rest,
        )
    if port == 0:
        raise InputError("--print-config needs the port that you will serve on, not 0")
    return print_json(config(world_options.checked(), url_of(host, port)))


def _serve_trainer(
    world: Path,
    listen: "ListenOptions",
    faults: str | None,
    answering: Answering,
    training: Training,
    max_episodes: int,
    idle_seconds: float,
    rest: bool,
) -> None:
    from simlayer.adapters.http_trainer.episodes import TrainingEpisodes
    from simlayer.adapters.http_trainer.run import serve_trainer
    from simlayer.adapters.task_pool import TaskPool
    from simlayer.adapters.world_set import WorldSet
    from simlayer.runtime.rollout import RolloutConfig

    def ready(access: dict[str, object]) -> None:
        print(printable(f"Serving {world} to a trainer at {access['trainer_url']}; Ctrl-C stops it."), file=sys.stderr)
        print_json(access)
        sys.stdout.flush()

    if training.judge_base_url and not training.judge_model:
        raise InputError("--judge-base-url needs --judge-model")
    config = RolloutConfig.for_trainer(
        training.max_guesses, training.judge_model, training.judge_base_url, training.patience
    )
    config.max_calls = training.max_calls
    pool = TaskPool(WorldSet(world, **asdict(answering)), faults, config)
    serve_trainer(pool, TrainingEpisodes(max_episodes, idle_seconds), listen, training.trainer_port or 0, rest, ready)
