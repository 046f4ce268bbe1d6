"""The worlds of a training run. One is opened when it is needed, and only the recently used stay in memory."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import count, islice
from pathlib import Path
from random import Random, SystemRandom
from typing import NamedTuple

from simlayer.core import jsontext
from simlayer.core.errors import InputError, suggest
from simlayer.models import open_model
from simlayer.models.chat import ChatModel
from simlayer.models.settings import ModelSettings
from simlayer.runtime.world import World, load_with
from simlayer.storage.files import PathLike
from simlayer.world.folder import SPEC, expanded

Worlds = World | PathLike | Sequence[World | PathLike]

_WORLDS_IN_MEMORY = 32


class EpisodeStart(NamedTuple):
    """With a list of faults, all that an episode begins from."""

    world: str
    task: str
    seed: int


class WorldSet:
    """Worlds by name. A path is a world or a folder of worlds; the other options apply to paths only."""

    def __init__(
        self,
        worlds: Worlds,
        *,
        model: str | None = None,
        base_url: str | None = None,
        answer_with: Iterable[str] | None = None,
        allow_code: bool = False,
        execute: bool = False,
    ) -> None:
        if model is None and base_url is not None:
            raise InputError("a base URL needs a model: give the name under which the server offers it")
        self._model, self._base_url, self._answer_with, self._allow_code = model, base_url, answer_with, allow_code
        self._execute = execute
        self._models: dict[str, ChatModel] = {}
        self._opened = lru_cache(_WORLDS_IN_MEMORY)(self._open)
        self._sources: dict[str, World | Path] = {}
        given = worlds if isinstance(worlds, list | tuple) else [worlds]
        for index, source in enumerate(given):
            if isinstance(source, World):
                self._sources[f"world-{index + 1}"] = source
            elif isinstance(source, str | os.PathLike):
                self._sources |= {str(path): _check_world_path(path) for path in expanded([source])}
            else:
                raise InputError(f"a world is a path, or what simlayer.load returns, not {type(source).__name__}")
        if not self._sources:
            raise InputError("no world was given")
        self.names = list(self._sources)

    def world(self, name: str) -> World:
        if not isinstance(name, str) or name not in self._sources:
            raise InputError(f"no world is called {name!r}; {suggest(str(name), self.names)}")
        source = self._sources[name]
        return source if isinstance(source, World) else self._opened(source)

    def tasks(self, name: str) -> list[str]:
        if not (tasks := list(self.world(name).tasks)):
            raise InputError(f"{name} has no tasks; write one, or make some with `simlayer invent variants`")
        return tasks

    def starts(self, seed: int, episodes: int | None = None, among: Sequence[str] = ()) -> Iterator[EpisodeStart]:
        """Each task once, in order. With `episodes`, the worlds take turns, each going through its tasks shuffled."""
        if episodes is not None and (type(episodes) is not int or episodes < 1):
            raise InputError(f"episodes must be a whole number from 1, not {episodes!r}")
        random, names = Random(seed), among or self.names
        if episodes is None:
            yield from (EpisodeStart(name, task, random.getrandbits(31)) for name in names for task in self.tasks(name))
            return
        waiting: dict[str, list[str]] = {}
        for name in islice((name for _ in count() for name in _shuffle(names, random)), episodes):
            waiting[name] = waiting.get(name) or _shuffle(self.tasks(name), random)
            yield EpisodeStart(name, waiting[name].pop(), random.getrandbits(31))

    def choose(self, seed: int | None, world: str | None, task: str | None) -> EpisodeStart:
        """The start that a client asks for. The seed chooses what is not named, and is itself random if not given."""
        if task is not None and world is None and len(self.names) > 1:
            world = self._only_world_with(task)
        seed = SystemRandom().getrandbits(31) if seed is None else seed
        random = Random(f"task {seed}")
        world = random.choice(self.names) if world is None else world
        return EpisodeStart(world, random.choice(self.tasks(world)) if task is None else task, seed)

    def _only_world_with(self, task: str) -> str:
        if not (worlds := self._worlds_by_task.get(task)):
            raise InputError(f"no world has a task called {task!r}; {suggest(str(task), self._worlds_by_task)}")
        if len(worlds) > 1:
            raise InputError(
                f"{len(worlds):,} worlds have the task {task!r}, so give `world` with it, such as {worlds[0]!r}"
            )
        return worlds[0]

    @cached_property
    def _worlds_by_task(self) -> dict[str, list[str]]:
        """This opens every world."""
        found: dict[str, list[str]] = {}
        for name in self.names:
            for task in self.world(name).tasks:
                found.setdefault(task, []).append(name)
        return found

    def _open(self, path: Path) -> World:
        return load_with(path, self._shared_model, self._answer_with, self._allow_code, self._execute)

    def _shared_model(self, settings: ModelSettings | None) -> ChatModel | None:
        """One client for all worlds, so that local weights are loaded once and a server's limit holds for the run."""
        if self._model is None:
            return None
        if (key := jsontext.digest(settings)) not in self._models:
            self._models[key] = open_model(self._model, self._base_url, settings)
        return self._models[key]


def _check_world_path(path: Path) -> Path:
    if not (path / SPEC).is_file() and not (path.name == SPEC and path.is_file()):
        raise InputError(f"{path / SPEC}: no such file; give a world, or a folder of worlds")
    return path.resolve()


def _shuffle(items: Sequence[str], random: Random) -> list[str]:
    return random.sample(items, len(items))
