"""`serve --trainer-port`, from its options to its end."""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

from msgspec.structs import replace

from simlayer.adapters.http_trainer.agent_app import AgentApp
from simlayer.adapters.http_trainer.episodes import TrainingEpisode, TrainingEpisodes
from simlayer.adapters.http_trainer.trainer_app import TrainerApp
from simlayer.adapters.task_pool import TaskPool
from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject
from simlayer.serve.config import ROUTE, http_config
from simlayer.wire.http_guard import TOKEN_VARIABLE, ListenOptions, listening, serve_until_stopped, url_of

TRAINER_TOKEN_VARIABLE = "SIMLAYER_TRAINER_TOKEN"


def serve_trainer(
    pool: TaskPool,
    episodes: TrainingEpisodes,
    listen: ListenOptions,
    trainer_port: int,
    rest: bool,
    ready: Callable[[JsonObject], None],
) -> None:
    """Serve until Ctrl-C or SIGTERM. `ready` gets `trainer_url`, and `trainer_token` if the user has set none."""
    given = os.environ.get(TRAINER_TOKEN_VARIABLE, "").strip()
    if given == listen.token:
        raise InputError(f"{TRAINER_TOKEN_VARIABLE} must differ from {TOKEN_VARIABLE}, which agents know")
    if trainer_port == listen.port != 0:
        raise InputError("--trainer-port must differ from --port, which agents reach")
    if rest and not pool.worlds.world(pool.worlds.names[0]).toolbox.routes:
        raise InputError("--rest: the world has no HTTP route, such as `GET /tickets`")
    token = given or secrets.token_urlsafe(32)
    for_trainer = replace(listen, port=trainer_port, token=token, token_name="the trainer's token")
    made = {} if given else {"trainer_token": token}

    async def serve() -> None:
        async with serving_agents(pool, episodes, listen, rest) as app:
            await serve_until_stopped(app, for_trainer, lambda url: ready({"trainer_url": url, **made}))

    asyncio.run(serve())


@asynccontextmanager
async def serving_agents(
    pool: TaskPool, episodes: TrainingEpisodes, listen: ListenOptions, rest: bool
) -> AsyncIterator[TrainerApp]:
    """Serve the agents while the block runs, and give the app with which a trainer starts their episodes."""
    async with listening(AgentApp(episodes, rest), listen) as bound:

        def directions(episode: TrainingEpisode, host: str) -> JsonObject:
            url, token = url_of(host, urlsplit(bound).port or 0), listen.token and f"${{{TOKEN_VARIABLE}}}"
            config = http_config(episode.world, "simlayer", url, token=token, episode=episode.name)
            api = {"base_url": url} if rest and episode.world.toolbox.routes else {}
            return {"mcp_url": f"{url}{ROUTE}?episode={episode.name}", "mcp_config": config, **api}

        yield TrainerApp(pool, episodes, directions)
