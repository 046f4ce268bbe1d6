"""Making each of a test's runs again on the real environment, one at a time."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.environment import Wrapper
from simlayer.core.errors import InputError, SimlayerError, suggest
from simlayer.core.progress import Progress
from simlayer.core.records import tool_id
from simlayer.exploration.origin import Origin, run_reset
from simlayer.faults.plan import FaultConfig
from simlayer.runtime.world import World
from simlayer.storage.episode_file import episode_lines, read_episodes
from simlayer.storage.episode_log import EpisodeLog
from simlayer.storage.locks import exclusive
from simlayer.storage.recording import record
from simlayer.testing.confirm.divergence import first_divergence
from simlayer.testing.confirm.judging import NotAtStart, RealTask, before_setup
from simlayer.testing.confirm.reads import Reads
from simlayer.testing.confirm.real_episode import Permitted, is_allowed
from simlayer.testing.privacy import redact_faults
from simlayer.testing.report import AgentRun, Agreement, Confirmation, ConfirmedRun
from simlayer.testing.runner import Runner
from simlayer.world.counterexamples import marked
from simlayer.world.folder import RECORDINGS, SPEC, inside

_AGREEMENTS: dict[tuple[str, str], Agreement] = {
    ("passed", "passed"): "both_passed",
    ("passed", "failed"): "false_pass",
    ("failed", "passed"): "false_fail",
    ("failed", "failed"): "both_failed",
}


class RealSide(Struct, frozen=True):
    """The real environment, the tools that may write to it, and the shell command that resets it."""

    origin: Origin
    allow: Sequence[str] = ()
    reset: str | None = None


class Confirmer:
    """Building it checks the options and contacts nothing. Raises `InputError`."""

    def __init__(self, world: World, path: str, real: RealSide) -> None:
        if not real.allow:
            raise InputError(
                "--confirm lets the agent write to the real environment, so it needs --allow: "
                "name the tools that may write, or give '*'"
            )
        for pattern in real.allow:
            if not any(is_allowed(tool, [pattern]) for tool in world.tools):
                raise InputError(f"--allow: no tool matches {pattern!r}; {suggest(pattern, map(tool_id, world.tools))}")
        servers = {tool.get("server") for tool in world.tools}
        if len(servers) > 1:
            raise InputError("--confirm reaches one real server, and this world has the tools of several")
        origin = replace(real.origin, server=next(iter(servers), None))
        self._world, self._real = world, replace(real, origin=origin)
        self._folder = Path(path).parent if Path(path).name == SPEC else Path(path)
        self._kept: list[bytes] = []
        self._stopped = ""

    def check_reachable(self) -> None:
        """Before any run is paid for. It lists the server's tools, and calls none."""
        with closing(self._real.origin.start(0)) as real:
            if not any(self._world.toolbox.find(tool_id(tool)) for tool in real.tools):
                raise InputError("the real environment has none of the world's tools")

    def confirm(self, runner: Runner, runs: Sequence[AgentRun], progress: Progress) -> Confirmation:
        """The real episodes of the disagreements join the world's recordings, also after an interrupt."""
        confirmed = []
        try:
            for done, run in enumerate(runs, 1):
                with TemporaryDirectory(prefix="simlayer-") as scratch:
                    pair = self._pair(runner, run, Path(scratch))
                confirmed.append(replace(pair, reason=runner.redactor.redact(pair.reason)))
                progress("confirming on the real environment", done, len(runs))
        finally:
            if self._kept:
                with exclusive(self._folder), closing(EpisodeLog(inside(self._folder, RECORDINGS))) as log:
                    log.append_lines(b"".join(self._kept))
        return Confirmation.of(confirmed)

    def _pair(self, runner: Runner, run: AgentRun, scratch: Path) -> ConfirmedRun:
        pair = ConfirmedRun(task=run.task, condition=run.condition, seed=run.seed, simulated=run.status)
        try:
            real, episode = self._make(runner, run, scratch)
        except NotAtStart as error:
            advice = "--reset must bring" if self._real.reset else "give a --reset that brings"
            return replace(pair, agreement="not_at_start", reason=f"{error}; {advice} the state in $SIMLAYER_STATE")
        except SimlayerError as error:
            return replace(pair, agreement="not_run", reason=str(error))
        runner.tokens += real.tokens
        pair = replace(pair, real=redact_faults(real, runner.redactor))
        if real.cut_short or real.status == "inconclusive":
            return replace(pair, agreement="not_judged", reason=real.reason)
        if run.status == "inconclusive":
            return replace(pair, agreement="inconclusive", reason=run.reason)
        pair.agreement = _AGREEMENTS[run.status, real.status]
        if run.status != real.status:
            pair.reason, pair.began = real.reason or run.reason, first_divergence(self._world, run, real)
            if (file := scratch / RECORDINGS).stat().st_size:
                (made,) = read_episodes(file)
                self._kept += episode_lines([marked(made, range(1, len(made.steps) + 1), "confirm")])
                pair.recording = episode
        return pair

    def _make(self, runner: Runner, run: AgentRun, scratch: Path) -> tuple[AgentRun, str]:
        """The real run, and the id of its episode in `scratch`. That has the real replies, with no fault."""
        world, task = self._world, self._world.task(run.task)
        faults = FaultConfig([*task.spec.faults, *run.faults], kinds=world.fault_plans.kinds).entries(real=True)
        if self._stopped or not runner.reserve_run():
            raise SimlayerError(self._stopped or runner.stopped)
        with ExitStack() as unless_played, ExitStack() as opened:
            unless_played.callback(runner.release_run)
            start = before_setup(world, task, run.seed)
            self._reset(task.id, jsontext.dumps(world.with_defaults(start.sim_state.state)), scratch / "state.json")
            # With no state, a recording would be taken to start from the world's, or to go on from the last one.
            state = start.state if start.config.origin or world.spec.backend == "shared" else None
            server = opened.enter_context(closing(self._real.origin.start(run.seed)))
            runner.redactor.remember(Wrapper(server).secrets)
            recorded = opened.enter_context(record(server, scratch / RECORDINGS, domain=world.domain, state=state))
            real = Permitted(recorded, self._real.allow)
            attempt = RealTask(world, task, run.seed, real, Reads(world, real.permits))
            unless_played.pop_all()
            return runner.play(attempt.episode(faults), run.condition, run.faults, attempt.grade), recorded.id

    def _reset(self, task: str, state: bytes, file: Path) -> None:
        file.write_bytes(state)
        try:
            run_reset(self._real.reset, {"SIMLAYER_TASK": task, "SIMLAYER_STATE": str(file)})
        except InputError as error:
            self._stopped = str(error)
            raise
