"""`check --against`: make the same calls on the real environment and the world, and record where they differ."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json
from simlayer.core.progress import Progress, silent
from simlayer.core.records import Action, Episode, tool_id
from simlayer.exploration.explorer import is_read_only
from simlayer.exploration.origin import Origin, run_reset
from simlayer.exploration.prober import Forecast, Prober, forecast
from simlayer.exploration.values import parse_values
from simlayer.fidelity.check.checking import opened, replay_twice
from simlayer.fidelity.check.misses import Misses
from simlayer.fidelity.check.recorded_values import RecordedValues
from simlayer.fidelity.check.report import ProbeReport
from simlayer.fidelity.check.steps import CheckedStep
from simlayer.fidelity.check.watched_runner import WatchedRunner
from simlayer.runtime.simulation import Simulation
from simlayer.runtime.world import World
from simlayer.storage.episode_file import episode_lines, read_episodes
from simlayer.storage.episode_log import EpisodeLog
from simlayer.storage.files import PathLike
from simlayer.storage.locks import exclusive
from simlayer.storage.recording import record
from simlayer.world.counterexamples import marked
from simlayer.world.folder import RECORDINGS, SPEC, inside


class Probing(Struct, frozen=True, kw_only=True):
    """The options of `explore`. `values` are `NAME=VALUE`, and `reset` is a shell command."""

    episodes: int = 1
    steps: int = 100
    seed: int = 0
    allow: Sequence[str] = ()
    skip: Sequence[str] = ()
    values: Sequence[str] = ()
    reset: str | None = None
    redact: Sequence[str] = ()


def check_against(
    folder: PathLike, origin: Origin, options: Probing, *, allow_code: bool = False, progress: Progress = silent
) -> ProbeReport:
    """Probe `origin`, and add each episode with a difference to the world's recordings.

    On a shared back end an episode that may have written is added too, since later ones start where it ended.
    What was recorded before a failure or an interrupt is kept in the same way.
    """
    folder = Path(folder).parent if Path(folder).name == SPEC else Path(folder)
    with exclusive(folder), opened(folder, allow_code=allow_code, with_recordings=True) as (world, runner):
        probes = _Probes(world, runner, inside(folder, RECORDINGS), origin, options)
        for number in range(options.episodes):
            run_reset(options.reset)
            probes.add_episode(number, progress)
            if probes.starts_elsewhere:
                break
        misses = probes.misses(probes.steps)
        return ProbeReport(
            passed=not misses.listed() and not probes.starts_elsewhere,
            steps=len(probes.steps),
            recordings=str(folder / RECORDINGS),
            added=probes.added,
            not_allowed=probes.not_allowed,
            starts_elsewhere=probes.starts_elsewhere,
            newly_reached=len(probes.reached - probes.recorded_branches),
            causes=misses.causes(),
            misses=misses.listed(),
        )


class _Probes:
    """The episodes of one run."""

    def __init__(
        self, world: World, runner: WatchedRunner | None, file: Path, origin: Origin, options: Probing
    ) -> None:
        self._world, self._runner, self._file, self._origin, self._options = world, runner, file, origin, options
        self._values: dict[str, list[Json]] = parse_values(options.values)
        self._is_shared = world.spec.backend == "shared"
        if file.exists():
            EpisodeLog(file).close()  # no call is made unless it can be kept
        self.recorded_branches = replay_twice(world, runner, world.recordings.episodes)[1] if runner else set()
        self.reached = set(self.recorded_branches)
        self.episodes: list[Episode] = []
        self.steps: list[CheckedStep] = []
        self.added: list[str] = []
        self.not_allowed: list[str] = []
        self.starts_elsewhere = False
        self._sim: Simulation | None = None

    def add_episode(self, number: int, progress: Progress) -> None:
        with TemporaryDirectory(prefix="simlayer-") as scratch:
            path = Path(scratch, "probe.jsonl")
            try:
                self._probe(number, path, progress)
            finally:
                for episode in read_episodes(path) if path.exists() and path.stat().st_size else ():
                    self._judge(episode)

    def _probe(self, number: int, path: Path, progress: Progress) -> None:
        options = self._options
        with (
            closing(self._origin.start(options.seed * 100_003 + number)) as real,
            record(real, path, domain=self._world.domain, redact=options.redact) as recorded,
        ):
            names = list(map(tool_id, real.tools))
            if not any(self._world.toolbox.find(name) for name in names):
                raise InputError(
                    "the real environment has none of the world's tools; if they name a server, pass --server"
                )
            if self._sim is None or not self._is_shared:
                begun = recorded.episode_fields
                self._sim = self._world.start(
                    state=begun.get("state"), initial_observation=begun.get("initial_observation"), faults=[]
                )
            prober = Prober(
                recorded,
                self._sim,
                self._forecast,
                # A second run, on a world with more recordings, makes other calls.
                seed=f"{options.seed}/{number + len(self._world.recordings.episodes)}",
                allow=options.allow,
                skip=options.skip,
                values=self._values,
                hints=self._origin.folders,
            )
            self.not_allowed = [name for name in names if name not in prober.tools]

            def after_step(_: str, done: int, total: int) -> None:
                recorded.raise_if_incomplete()
                self.reached |= self._runner.take()[1] if self._runner else set()
                progress("probing", number * total + done, options.episodes * total)

            prober.run(options.steps, after_step)
            self.starts_elsewhere = prober.starts_elsewhere

    def _forecast(self, sim: Simulation, action: Action) -> Forecast:
        if self._runner is None:
            return forecast(sim, action)
        self.reached |= self._runner.take()[1]  # those of the real calls
        reply = forecast(sim, action).reply
        crash, branches = self._runner.take()
        return Forecast(None if crash else reply, len(branches - self.reached))

    def _judge(self, episode: Episode) -> None:
        read_only = {tool_id(tool) for tool in episode.tools or () if is_read_only(tool)}
        is_kept = self._is_shared and any(step.action.tool_id not in read_only for step in episode.steps)
        self.episodes.append(episode)
        try:
            chained = self.episodes if self._is_shared else [episode]
            replayed = replay_twice(self._world, self._runner, chained, guesses_count=True)[0]
            self.steps += (steps := [each for each in replayed if each.episode is episode])
            if any(each.failed for each in steps) and not self.starts_elsewhere:
                is_kept = True
                episode = marked(episode, {miss.step for miss in self.misses(steps).failing()}, "check")
        finally:
            if is_kept:
                with closing(EpisodeLog(self._file)) as log:
                    log.append_lines(b"".join(episode_lines([episode])))
                self.added.append(episode.id)

    def misses(self, steps: Sequence[CheckedStep]) -> Misses:
        return Misses(steps, RecordedValues(self._world, [*self._world.recordings.episodes, *self.episodes]))
