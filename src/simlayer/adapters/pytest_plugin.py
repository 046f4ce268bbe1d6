"""The pytest plug-in: the `sim` fixture, its URLs, and the `simlayer` marker.

pytest loads this in every project that has simlayer installed, so it imports nothing more until a test asks, and
uses nothing that an old pytest lacks.
"""

from __future__ import annotations

from collections import Counter
from contextlib import closing
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import pytest

if TYPE_CHECKING:
    from collections.abc import Generator, Iterator

    from simlayer.runtime.simulation import Simulation
    from simlayer.runtime.world import World
    from simlayer.testing.gateway import Gateway

_LOAD_OPTIONS = ("model", "base_url", "answer_with", "allow_code", "execute")
_START_OPTIONS = ("task", "state", "initial_observation", "instruction", "strict")
_MARKER = (
    "simlayer(world=None, *, faults=None, seeds=1, task=None, ...): set up the `sim` fixture, "
    "and run the test once for each of `faults` and each seed"
)


class _Case(NamedTuple):
    faults: Any
    seed: int
    trial: int  # the seed's place among the marker's
    seeds: int  # how many those are
    column: int  # the place of `faults` among the marker's


class _UnfiredFaults:
    """Fails the last seed of a test whose faults fired with none of its seeds.

    It counts reports and not test items, because under pytest-xdist only the reports all come to one process.
    """

    def __init__(self) -> None:
        self._collected: Counter[tuple[str, int]] = Counter()
        self._unfired: dict[str, set[int]] = {}

    def pytest_itemcollected(self, item: Any) -> None:
        """Name the item's group: the items that differ from it only in their seed. Every process names it alike."""
        if hasattr(item, "callspec") and (case := item.callspec.params.get("simlayer_case")):
            column = f"{item.parent.nodeid}::{item.originalname} {case.column}"
            self._collected[column, case.trial] += 1  # once for each combination of the test's other parameters
            item.simlayer_group = f"{column} {self._collected[column, case.trial]}"

    @pytest.hookimpl(hookwrapper=True)  # so that it comes before those that count failures
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None, Any, None]:
        if unfired := getattr(report, "simlayer_unfired", None):
            group, trial, seeds, problem = unfired
            self._unfired.setdefault(group, set()).add(trial)
            if len(self._unfired[group]) == seeds:
                report.outcome = "failed"
                report.longrepr = (
                    f"{problem} with any seed, so nothing was tested; add seeds, or choose faults that fit"
                )
        yield


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("simlayer_world", "the world that the `sim` fixture starts, from the root directory")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", _MARKER)
    config.pluginmanager.register(_UnfiredFaults())


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "simlayer_case" not in metafunc.fixturenames:
        return
    options = _options(metafunc.definition)
    if "faults" not in options and "seeds" not in options:
        return
    from simlayer.runtime.conditions import label_of

    faults, seeds = options.get("faults"), options.get("seeds", 1)
    seeds = list(range(seeds) if isinstance(seeds, int) else seeds)
    columns = list(faults) if isinstance(faults, list | tuple) else [faults]
    columns = [[each] if isinstance(each, dict) and "kind" in each else each for each in columns] or [[]]
    cases = [
        pytest.param(
            _Case(column, seed, trial, len(seeds), place),
            id="-".join([*([] if column is None else [label_of(column)]), *([f"seed{seed}"] * ("seeds" in options))]),
        )
        for place, column in enumerate(columns)
        for trial, seed in enumerate(seeds)
    ]
    metafunc.parametrize("simlayer_case", cases)


@pytest.fixture
def simlayer_case() -> _Case:
    """Internal: the faults and the seed."""
    return _Case(None, 0, 0, 1, 0)


@pytest.fixture(scope="session")
def simlayer_worlds() -> dict[str, World]:
    """Internal: the worlds that have been loaded."""
    return {}


@pytest.fixture
def sim(
    request: pytest.FixtureRequest, simlayer_worlds: dict[str, World], simlayer_case: _Case
) -> Iterator[Simulation]:
    """A new simulation of the world that the `simlayer` marker or the `simlayer_world` setting names."""
    from simlayer.core.errors import InputError

    try:
        simulation = _start(request, simlayer_worlds, simlayer_case.faults, simlayer_case.seed, simlayer_case.trial)
        request.node.simlayer_simulation, request.node.simlayer_case = simulation, simlayer_case
    except InputError as error:
        problem = f"simlayer: {error}"
    else:
        yield simulation
        problem = f"simlayer: the simulator failed during the test: {simulation.failure}" if simulation.failure else ""
    if problem:
        pytest.fail(problem, pytrace=False)


@pytest.fixture
def simlayer_gateway(sim: Simulation) -> Iterator[tuple[Gateway, str]]:
    """Internal: a server of `sim` on loopback, and the name of its episode."""
    from simlayer.core.phrasing import counted
    from simlayer.testing.gateway import Gateway

    with closing(Gateway(cast("World", sim.world))) as gateway, gateway.serving(sim) as name:
        yield gateway, name
    if gateway.failures:  # the agent took that for the service's error, so a pass would mean nothing
        pytest.fail(
            f"simlayer: the simulator could not answer {counted(gateway.failures, 'call')}; see the log", pytrace=False
        )


@pytest.fixture
def sim_mcp_url(simlayer_gateway: tuple[Gateway, str]) -> str:
    """The URL at which an MCP client reaches `sim`, over streamable HTTP."""
    from simlayer.serve.config import ROUTE

    gateway, name = simlayer_gateway
    return f"{gateway.url}{ROUTE}?episode={name}"


@pytest.fixture
def sim_base_url(simlayer_gateway: tuple[Gateway, str]) -> Iterator[str]:
    """The base URL at which any HTTP client reaches the routes of `sim`."""
    gateway, name = simlayer_gateway
    with gateway.serving_routes(name) as url:
        yield url


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
    simulation = getattr(item, "simlayer_simulation", None) if call.when == "call" else None
    if simulation is not None and call.excinfo:
        item.add_report_section("call", "simlayer", _transcript(simulation))
    outcome = yield
    if simulation is not None:
        _skip_if_no_fault_fired(item, simulation, outcome.get_result())


def _transcript(simulation: Simulation) -> str:
    import msgspec

    from simlayer.core.records import Step
    from simlayer.core.redaction import default_redactor
    from simlayer.testing.transcript import step_lines

    episode = simulation.episode
    told = [episode.task, msgspec.to_builtins(episode.steps), simulation.fired_faults]
    _, steps, fired = default_redactor().redact(told)
    return "\n".join([*step_lines(msgspec.convert(steps, list[Step])), f"faults that fired: {fired}"])


def _skip_if_no_fault_fired(item: Any, simulation: Simulation, report: Any) -> None:
    """A case whose faults never fired tested nothing. `_UnfiredFaults` may yet turn the skip into a failure."""
    from simlayer.runtime.conditions import label_of

    case: _Case = item.simlayer_case
    if case.faults is None or simulation.config.faults is None or simulation.fired_faults or not report.passed:
        return
    problem = f"simlayer: no fault of {label_of(case.faults)!r} fired"
    report.outcome, report.longrepr = "skipped", (item.location[0], (item.location[1] or 0) + 1, problem)
    report.simlayer_unfired = [item.simlayer_group, case.trial, case.seeds, problem]


def _options(node: Any) -> dict[str, Any]:
    """A test's own marker wins over its class's and its module's, option by option."""
    options: dict[str, Any] = {}
    for marker in reversed(list(node.iter_markers("simlayer"))):
        options |= dict(zip(["world"], marker.args, strict=False)) | marker.kwargs
    return options


def _start(request: pytest.FixtureRequest, worlds: dict[str, World], faults: Any, seed: int, trial: int) -> Simulation:
    from simlayer.core.errors import InputError, suggest
    from simlayer.runtime.conditions import condition_of
    from simlayer.runtime.world import World, load

    options, config = _options(request.node), request.config
    known = ("world", "faults", "seeds", *_LOAD_OPTIONS, *_START_OPTIONS)
    if unknown := sorted(options.keys() - known):
        raise InputError(f"the marker has no option {unknown[0]!r}; {suggest(unknown[0], known)}")
    if not (world := options.get("world") or config.getini("simlayer_world")):
        raise InputError('name a world: @pytest.mark.simlayer("path/to/world"), or `simlayer_world` in the settings')
    if not isinstance(world, World):
        path, loading = config.rootpath / world, {name: options[name] for name in _LOAD_OPTIONS if name in options}
        key = f"{path} {loading}"
        world = worlds[key] = worlds.get(key) or load(path, **loading)
    if faults is not None:
        if isinstance(faults, str) and faults.endswith((".yaml", ".yml", ".json")):
            faults = config.rootpath / faults
        faults = condition_of(world, faults).schedule(world, None, trial, 1)
    simulation: Simulation = world.start(
        seed=seed, faults=faults, **{name: options[name] for name in _START_OPTIONS if name in options}
    )
    return simulation
