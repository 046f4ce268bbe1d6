"""The trainer's routes: list tasks, reset, step, grade and delete. They belong behind `wire.http_guard`."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from simlayer.adapters.http_trainer.episodes import Refusal, TrainingEpisode, TrainingEpisodes
from simlayer.adapters.http_trainer.threads import on_own_thread
from simlayer.adapters.task_pool import TaskPool
from simlayer.adapters.world_set import EpisodeStart
from simlayer.core import jsontext
from simlayer.core.errors import InputError, SimlayerError, suggest
from simlayer.core.jsontext import Json, JsonObject
from simlayer.domains import domain
from simlayer.faults.kinds import with_kinds
from simlayer.formats.functions import as_function, parse_arguments
from simlayer.runtime.conditions import CLEAN
from simlayer.runtime.world import World

log = logging.getLogger(__name__)

Body = TypeVar("Body", bound=Struct)

# Tells how an agent reaches an episode, given the name under which the trainer reached this machine.
Directions = Callable[[TrainingEpisode, str], JsonObject]


class _Reset(Struct, forbid_unknown_fields=True):
    world: str | None = None
    task: str | None = None
    seed: int | None = None
    faults: str | list[dict[str, Any]] | None = None


class _Step(Struct, forbid_unknown_fields=True):
    name: str
    arguments: Any = {}


class _Grade(Struct, forbid_unknown_fields=True):
    answer: str | None  # required, so that a trainer which forgets it does not give every episode 0


class TrainerApp:
    """An ASGI app whose every reply is JSON. An error is `{"message": ...}`."""

    speaks_rest = True  # and so are the guard's refusals

    def __init__(self, pool: TaskPool, episodes: TrainingEpisodes, directions: Directions) -> None:
        self._pool, self._episodes, self._directions = pool, episodes, directions
        handlers = {
            "GET /tasks": self._list_tasks,
            "POST /reset": self._reset,
            "POST /episodes/{episode}/step": self._step,
            "POST /episodes/{episode}/grade": self._grade,
            "DELETE /episodes/{episode}": self._delete,
            "DELETE /episodes": self._delete,
        }
        self._no_route = f"no route has this method and path; the routes are {', '.join(handlers)}"
        routes = [Route(route.split()[1], handler, methods=[route.split()[0]]) for route, handler in handlers.items()]
        # A redirect would lead `DELETE /episodes/`, with an empty name, to the route that deletes them all.
        self._router = Router(routes, redirect_slashes=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            return await self._router({**scope, "app": self}, receive, send)  # within an app, it raises its errors
        except HTTPException as error:
            status, message = error.status_code, self._no_route
        except Refusal as refusal:
            status, message = refusal.status, str(refusal)
        except InputError as error:
            status, message = 400, str(error)
        except Exception as error:
            log.warning("could not answer the trainer: %s", error, exc_info=not isinstance(error, SimlayerError))
            status, message = 500, f"the simulator failed: {error}"
        headers = {"Retry-After": "5"} if status == 503 else None
        return await _json({"message": f"simlayer: {message}"}, status, headers)(scope, receive, send)

    async def _list_tasks(self, _request: Request) -> Response:
        return _json({"tasks": await on_own_thread(lambda: self._pool.tasks)})

    async def _reset(self, request: Request) -> Response:
        asked = await _read(request, _Reset)
        start, episode = await on_own_thread(lambda: self._start(asked))
        self._episodes.add(episode)
        tools = [as_function(name, tool) for name, tool in episode.rollout.functions.items()]
        agent = self._directions(episode, request.url.hostname or "")
        return _json(
            {"episode": episode.name, **start._asdict(), "prompt": episode.rollout.prompt, "tools": tools, **agent}
        )

    def _start(self, asked: _Reset) -> tuple[EpisodeStart, TrainingEpisode]:
        start = self._pool.worlds.choose(asked.seed, asked.world, asked.task)
        world = self._pool.worlds.world(start.world)
        if isinstance(asked.faults, str):
            _check_fault_name(world, asked.faults)
        return start, TrainingEpisode(world, self._pool.start(start, asked.faults))

    async def _step(self, request: Request) -> Response:
        call, episode = await _read(request, _Step), self._episodes.find(request.path_params["episode"])
        reply = await episode.call(call.name, parse_arguments(call.arguments))
        return _json({"text": reply.text, "is_error": reply.failed, "done": episode.is_over})

    async def _grade(self, request: Request) -> Response:
        outcome = await self._episodes.grade(request.path_params["episode"], (await _read(request, _Grade)).answer)
        return _json(msgspec.to_builtins(outcome) | {"passed": outcome.passed, "void": outcome.void})

    async def _delete(self, request: Request) -> Response:
        self._episodes.delete(request.path_params.get("episode"))
        return _json({})


def _check_fault_name(world: World, name: str) -> None:
    """Elsewhere a text may also be a file, but a request must not make the server open one."""
    known = [CLEAN, *with_kinds(domain(world.domain).faults), *world.fault_profiles]
    if name not in known:
        raise InputError(f"no kind of fault or profile is called {name!r}; {suggest(name, known)}")


async def _read(request: Request, shape: type[Body]) -> Body:
    try:
        return msgspec.convert(jsontext.loads(await request.body() or b"{}"), shape)
    except (ValueError, msgspec.ValidationError) as error:
        fields = ", ".join(f"`{field.name}`" for field in msgspec.structs.fields(shape))
        raise InputError(f"the body must be a JSON object that takes {fields}: {error}") from None


def _json(data: Json, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(jsontext.dumps(data), status, headers, "application/json")
