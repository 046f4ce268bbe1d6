"""`check_environment`: whether an environment, or a world's simulations, do what simlayer relies on."""

import asyncio
import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from copy import deepcopy

import msgspec

from simlayer.core.environment import Environment, Wrapper
from simlayer.core.errors import InputError, SimlayerError
from simlayer.core.jsontext import JsonObject
from simlayer.core.plugins import describe_exception
from simlayer.core.records import Action, Episode, Observation, checked_domain, tool_id
from simlayer.domains import domain
from simlayer.exploration.explorer import explore, is_read_only
from simlayer.runtime.simulation import Simulation
from simlayer.runtime.world import World

_UNKNOWN_TOOL = "no_such_tool_for_the_check"
_FAULT_RATE = 0.15  # enough for a short episode to meet several faults, and still make progress


class ContractError(SimlayerError):
    """`check_environment` found something wrong. The message has a line for each thing."""


def check_environment(
    target: World | Environment | Callable[[], Environment],
    calls: Sequence[tuple[str, JsonObject]] | None = None,
    *,
    steps: int = 24,
    seed: int = 0,
) -> None:
    """Test an environment, a wrapper or a domain's engine against what the rest of simlayer relies on.

        simlayer.check_environment(simlayer.load("world/"))
        simlayer.check_environment(MyEnvironment, [("get", {"key": "a"})])

    Every environment must list valid tools, answer `step` and `astep` with an `Observation` of JSON data, leave the
    caller's arguments alone, and answer an agent's mistake with an error observation. A world must also give the same
    replies for the same seed, from a fork and from a snapshot, with and without faults.

    Outside a simulation or a sandbox, the only tools that it calls unasked are those marked `readOnlyHint`.

    Args:
        target: A world; an environment, which is left open; or a function that makes one, which is closed twice.
        calls: `(tool, arguments)` pairs to make, once each. By default the explorer chooses.
        steps: How many calls the explorer makes.
        seed: The seed of the explorer and of the simulations.

    Raises:
        ContractError: With everything that was found wrong.
        InputError: If there are no `calls`, and no tool is safe to call.
    """
    problems: list[str] = []
    if isinstance(target, Simulation) and isinstance(target.world, World):
        target = target.world
    if isinstance(target, World):
        actions = _check_protocol(target.start(seed=seed, faults=[]), calls, steps, seed, problems)
        for faults in ([], _faults_for(target)) if not problems else ():
            with _noting_exceptions("a simulation", problems):
                if problem := _simulation_problem(target, actions, seed, faults):
                    problems.append(f"under faults, {problem}" if faults else problem)
            if problems:
                break
    elif isinstance(target, type) or (callable(target) and not hasattr(target, "step")):
        environment = target()
        try:
            _check_protocol(environment, calls, steps, seed, problems)
        finally:
            for which in ("close()", "a second close()") if hasattr(environment, "close") else ():
                with _noting_exceptions(which, problems):
                    environment.close()
    else:
        _check_protocol(target, calls, steps, seed, problems)  # type: ignore[arg-type]  # it is no function
    if problems:
        raise ContractError(
            "the environment breaks its contract:" + "".join(f"\n- {p}" for p in dict.fromkeys(problems))
        )


class _Inspected(Wrapper):
    """Notes what is wrong with each step, and goes on."""

    def __init__(self, inner: Environment, problems: list[str]) -> None:
        super().__init__(inner)
        self._problems = problems

    def step(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        reply = self.inspect(f"step({tool!r})", lambda given: self.inner.step(tool, given, server=server), arguments)
        return reply or Observation("", is_error=True)

    def inspect(
        self, what: str, call: Callable[[JsonObject | None], object], arguments: JsonObject | None
    ) -> Observation | None:
        """Make a call, and return its reply if that is a valid one."""
        given = deepcopy(arguments)
        with _noting_exceptions(what, self._problems):
            reply = call(given)
            if given != arguments:
                self._problems.append(f"{what} changed the caller's arguments; work on a copy")
            if not isinstance(reply, Observation):
                self._problems.append(f"{what} returned {type(reply).__name__}, not a simlayer.Observation")
            elif problem := _data_problem(msgspec.structs.asdict(reply), Observation):
                self._problems.append(f"{what} returned an invalid Observation: {problem}")
            elif not 0 <= reply.confidence <= 1:
                self._problems.append(f"{what} returned the confidence {reply.confidence}, which is not from 0 to 1")
            else:
                return reply
        return None


def _check_protocol(
    environment: Environment, calls: Sequence[tuple[str, JsonObject]] | None, steps: int, seed: int, problems: list[str]
) -> list[Action]:
    """Add to `problems` what any environment can get wrong. Returns the calls that it made in earnest."""
    if missing := [name for name in ("tools", "step", "astep", "close") if not hasattr(environment, name)]:
        problems.append(f"it lacks {', '.join(missing)}; an environment has tools, step, astep and close")
        return []
    checked = _Inspected(environment, problems)
    with _noting_exceptions("reading its tools and attributes", problems):
        problems.extend(_description_problems(checked))
    if problems:
        return []
    safe = [tool for tool in checked.tools if checked.sandboxed or is_read_only(tool)]
    if calls is None and not safe:
        raise InputError("no tool is marked readOnlyHint, so give check_environment the `calls` that it may make")
    if calls is None:
        actions = [step.action for step in explore(checked, steps=steps, seed=seed).steps]
    else:
        actions = [Action(tool, arguments) for tool, arguments in calls]
        for action in actions:
            checked.step(action.tool, action.arguments)

    if not checked.step(_UNKNOWN_TOOL, {}).failed:
        problems.append("a call to an unknown tool succeeded; return an Observation with is_error=True")
    for tool in safe:
        if required := tool.get("inputSchema", {}).get("required"):
            if not checked.step(tool["name"], {}, server=tool.get("server")).failed:
                problems.append(
                    f"{tool_id(tool)} succeeded without its required {', '.join(required)}; return an error"
                )

    names = {name for tool in safe for name in (tool["name"], tool_id(tool))}
    again = next((action for action in actions if action.tool_id in names), Action(_UNKNOWN_TOOL, {}))
    with ThreadPoolExecutor(1) as thread:  # the caller's thread may be running an event loop

        def call(given: JsonObject | None) -> object:
            return thread.submit(asyncio.run, environment.astep(again.tool, given, server=again.server)).result()

        checked.inspect(f"astep({again.tool!r})", call, again.arguments)
    return actions


def _description_problems(environment: Wrapper) -> Iterator[str]:
    """What is wrong with the tools and the optional members."""
    if not (tools := list(environment.tools)):
        yield "it has no tools"
    seen = set()
    for index, tool in enumerate(tools):
        if not isinstance(tool, dict) or not isinstance(tool.get("name"), str):
            yield f"tools[{index}] is not an MCP tool definition, which is a dict with a `name`"
            continue
        if tool_id(tool) in seen:
            yield f"two tools are called {tool_id(tool)}"
        elif problem := _data_problem(tool, JsonObject):
            yield f"the definition of {tool_id(tool)} is invalid: {problem}"
        elif not isinstance(schema := tool.get("inputSchema", {}), dict) or schema.get("type", "object") != "object":
            yield f"the inputSchema of {tool_id(tool)} must be a JSON Schema of type `object`"
        seen.add(tool_id(tool))
    if isinstance(secrets := environment.secrets, str) or not all(isinstance(secret, str) for secret in secrets):
        yield "`secrets` must be a list of strings"
    head = {"id": "", "domain": checked_domain(environment.domain), "steps": []}
    if problem := _data_problem(head | environment.episode_fields, Episode):
        yield f"`episode_fields` is invalid: {problem}"


def _data_problem(data: object, kind: type) -> str | None:
    """Why `data` could not be stored as JSON and read back as a `kind`."""
    try:
        msgspec.convert(json.loads(json.dumps(data, allow_nan=False)), kind)
    except (TypeError, ValueError, msgspec.ValidationError) as error:
        return str(error)
    return None


def _faults_for(world: World) -> list[JsonObject]:
    """Two general kinds, and those of the world's domain that need no options."""
    faults = []
    for kind in [*domain(world.domain).faults, "timeout", "lost_reply"]:
        with suppress(InputError):
            world.start(faults=[entry := {"kind": kind, "rate": _FAULT_RATE}])
            faults.append(entry)
    return faults


def _simulation_problem(world: World, actions: list[Action], seed: int, faults: list[JsonObject]) -> str | None:
    """The first way in which the world's simulations depend on something besides the seed and their own calls."""
    initial = json.dumps(world.start(seed=seed).state)
    first, sim, observer = (world.start(seed=seed, faults=faults) for _ in range(3))
    expected = [(_step(first, action), first.state) for action in actions]
    for number, (action, (reply, state)) in enumerate(zip(actions, expected, strict=True), 1):
        where = f"step {number} ({action.tool_id})"
        if reply.source == "real":
            return f"{where} has the source `real`, though it was simulated; give it source='rule'"
        if problem := _data_problem(state, JsonObject):
            return f"the state after {where} is not JSON data: {problem}"
        twins = {
            "a second simulation with the same seed": sim,
            "a fork": sim.fork(),
            "a restored snapshot": world.restore(json.loads(json.dumps(sim.snapshot()))),
        }
        predicted = sim.predict(action.tool, action.arguments, server=action.server)
        for name, twin in twins.items():
            if (other := _step(twin, action)) != reply or twin.state != state:
                found = (
                    f"{other.text[:80]!r}, not {reply.text[:80]!r}" if other.text != reply.text else "another result"
                )
                return f"at {where}, {name} gave {found}; keep all that changes in the state, and use `request.noise`"
        if predicted != reply:
            return f"at {where}, `predict` gave another reply than `step`"
        if reply.fault is None:
            observer.observe(action.tool, action.arguments, reply.text, is_error=reply.is_error, server=action.server)
    replayed = world.start(seed=seed, faults=sim.fired_faults)
    if [_step(replayed, action) for action in actions] != [reply for reply, _ in expected]:
        return "`fired_faults` does not repeat the episode"
    if json.dumps(world.start(seed=seed).state) != initial:
        return "an episode changed the state in which later ones start"
    return None


def _step(sim: Simulation, action: Action) -> Observation:
    return sim.step(action.tool, action.arguments, server=action.server)


@contextmanager
def _noting_exceptions(what: str, problems: list[str]) -> Iterator[None]:
    """Note an exception as a problem, and go on."""
    try:
        yield
    except Exception as error:
        advice = "; answer an agent's mistake with is_error=True" if "step(" in what else ""
        problems.append(f"{what} raised {describe_exception(error)}{advice}")
