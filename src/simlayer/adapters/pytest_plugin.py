"""The pytest plug-in: the `sim` fixture and the `simlayer` marker. `docs/testing.md` is the reference.

pytest loads this in every project that has simlayer installed, so it imports nothing more until a test asks, and
uses nothing that an old pytest lacks.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from simlayer.world.simulation import Simulation
    from simlayer.world.world import World

_LOAD_OPTIONS = ("model", "base_url", "answer_with", "allow_code")
_START_OPTIONS = ("task", "state", "initial_observation", "instruction", "strict")
_MARKER = (
    "simlayer(world=None, *, faults=None, seeds=1, task=None, ...): set up the `sim` fixture, "
    "and run the test once for each of `faults` and each seed"
)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("simlayer_world", "the world that the `sim` fixture starts, from the root directory")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", _MARKER)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "simlayer_case" not in metafunc.fixturenames:
        return
    options = _options(metafunc.definition)
    if "faults" not in options and "seeds" not in options:
        return
    from simlayer.evaluate.agents.conditions import label_of

    faults, seeds = options.get("faults"), options.get("seeds", 1)
    seeds = list(range(seeds) if isinstance(seeds, int) else seeds)
    columns = list(faults) if isinstance(faults, list | tuple) else [faults]
    columns = [[each] if isinstance(each, dict) and "kind" in each else each for each in columns] or [[]]
    cases = [
        pytest.param(
            (column, seed, trial),
            id="-".join([*([] if column is None else [label_of(column)]), *([f"seed{seed}"] * ("seeds" in options))]),
        )
        for column in columns
        for trial, seed in enumerate(seeds)
    ]
    metafunc.parametrize("simlayer_case", cases)


@pytest.fixture
def simlayer_case() -> tuple[Any, int, int]:
    """Internal: the faults, the seed, and the seed's place among the marker's."""
    return None, 0, 0


@pytest.fixture(scope="session")
def simlayer_worlds() -> dict[str, World]:
    """Internal: the worlds that have been loaded."""
    return {}


@pytest.fixture
def sim(
    request: pytest.FixtureRequest, simlayer_worlds: dict[str, World], simlayer_case: tuple[Any, int, int]
) -> Simulation:
    """A new simulation of the world that the `simlayer` marker or the `simlayer_world` setting names."""
    from simlayer.core.errors import InputError

    try:
        simulation = request.node.simlayer_simulation = _start(request, simlayer_worlds, *simlayer_case)
        return simulation
    except InputError as error:
        problem = f"simlayer: {error}"
    pytest.fail(problem, pytrace=False)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> None:
    if call.excinfo and call.when == "call" and (simulation := getattr(item, "simlayer_simulation", None)):
        from simlayer.evaluate.agents.transcript import step_lines

        lines = [*step_lines(simulation.episode.steps), f"faults that fired: {simulation.fired_faults}"]
        item.add_report_section("call", "simlayer", "\n".join(lines))


def _options(node: Any) -> dict[str, Any]:
    """A test's own marker wins over its class's and its module's, option by option."""
    options: dict[str, Any] = {}
    for marker in reversed(list(node.iter_markers("simlayer"))):
        options |= dict(zip(["world"], marker.args, strict=False)) | marker.kwargs
    return options


def _start(request: pytest.FixtureRequest, worlds: dict[str, World], faults: Any, seed: int, trial: int) -> Simulation:
    from simlayer.core.errors import InputError, suggest
    from simlayer.evaluate.agents.conditions import condition_of
    from simlayer.world.world import World, load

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
