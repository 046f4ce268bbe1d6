"""Makes valid calls that no recording has, since any exception in `tools.py` stops a simulation."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from simlayer.core import jsontext
from simlayer.core.errors import Unanswerable
from simlayer.core.jsontext import JsonObject
from simlayer.fidelity.check.misses import clip
from simlayer.fidelity.check.recorded_values import is_id_field
from simlayer.fidelity.check.steps import CheckedStep
from simlayer.fidelity.check.watched_runner import WatchedRunner
from simlayer.runtime.world import World

_UNKNOWN_NUMBER = 987654


def crashes(world: World, runner: WatchedRunner, steps: Sequence[CheckedStep], tools: Sequence[str]) -> list[str]:
    """One call for each failure. A tool's are made where its fullest recorded call that worked was, or at the end."""
    found: dict[str, str] = {}
    worked = [each for each in steps if not each.step.reply.failed and each.is_right("next-step")]
    fullest = {each.step.action.tool_id: each for each in sorted(worked, key=lambda each: len(each.step.arguments))}
    for name in world.code.tools if world.code and steps else ():
        if tools and name not in tools:
            continue
        tool, recorded = world.toolbox.require(name), fullest.get(name)
        sim = (recorded or steps[-1]).attempts[0].replayed.before
        for arguments in [tool.inputs.example(), *_variations(recorded.step.arguments if recorded else {})]:
            if isinstance(arguments, dict) and tool.inputs.problem(arguments) is None:
                runner.take()
                with suppress(Unanswerable):
                    sim.predict(name, arguments)
                if crash := runner.take()[0]:
                    found.setdefault(crash, f"{name} {clip(jsontext.canonical(arguments), 200)}: {crash}")
    return list(found.values())


def _variations(arguments: JsonObject) -> Iterator[JsonObject]:
    """Each argument left out, emptied, or naming what is not there."""
    for name, value in arguments.items():
        yield {key: each for key, each in arguments.items() if key != name}
        if isinstance(value, str | list | dict):
            yield arguments | {name: type(value)()}
        if isinstance(value, str):
            yield arguments | {name: f"{value}x"}
        elif type(value) is int and is_id_field(name):
            yield arguments | {name: _UNKNOWN_NUMBER}
