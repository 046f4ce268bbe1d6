"""`check_environment` passes sound environments, and says what is wrong with broken ones."""

import itertools
import random

import pytest
from support import KEY_VALUE
from terminals import real_terminal

import simlayer
from simlayer import Observation

SCHEMA = {"type": "object", "properties": {"key": {"type": "string"}}, "required": ["key"]}
GET = {"name": "get", "inputSchema": SCHEMA, "annotations": {"readOnlyHint": True}}


class Sound:
    tools = (GET, {"name": "wipe", "inputSchema": SCHEMA})

    def __init__(self):
        self.called = []

    def step(self, tool, arguments=None, *, server=None):
        self.called.append(tool)
        if tool not in ("get", "wipe") or "key" not in (arguments or {}):
            return Observation("Error: no", is_error=True)
        return self.answer(arguments)

    async def astep(self, tool, arguments=None, *, server=None):
        return self.step(tool, arguments)

    def answer(self, arguments):
        return Observation("value")

    def close(self):
        pass


def test_it_calls_no_write_of_a_real_environment_unasked():
    simlayer.check_environment(env := Sound())
    assert "get" in env.called and "wipe" not in env.called
    simlayer.check_environment(env := Sound(), [("wipe", {"key": "a"})])
    assert env.called.count("wipe") == 1
    env.tools = env.tools[1:]
    with pytest.raises(simlayer.InputError, match="give check_environment the `calls`"):
        simlayer.check_environment(env)


async def test_simlayers_own_wrappers_pass_even_inside_an_event_loop(write_world, tmp_path):
    def double(number: int) -> int:
        return 2 * number

    world = simlayer.load(write_world(KEY_VALUE))
    simlayer.check_environment(lambda: simlayer.Functions([double]), [("double", {"number": 2})])
    simlayer.check_environment(lambda: simlayer.record(world.start(), tmp_path / "log"))
    simlayer.check_environment(lambda: simlayer.with_faults(Sound(), "mild"))
    simlayer.check_environment(lambda: simlayer.shadow(Sound(), world))


def test_a_real_shell_passes():
    simlayer.check_environment(real_terminal, steps=6)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"astep": property()}, "it lacks astep"),
        (
            {"astep": Sound.step},
            r"astep\('get'\) raised ValueError: a coroutine was expected|coroutine or an awaitable",
        ),
        ({"tools": ()}, "it has no tools"),
        ({"tools": ("get",)}, r"tools\[0\] is not an MCP tool definition"),
        ({"tools": (GET, GET)}, "two tools are called get"),
        ({"tools": (GET | {"inputSchema": {"type": "string"}},)}, "inputSchema of get must be"),
        ({"answer": lambda *_: "value"}, r"step\('get'\) returned str, not a simlayer.Observation"),
        ({"answer": lambda *_: Observation({"a": 1})}, r"Expected `str`, got `object` - at `\$.text`"),
        ({"answer": lambda *_: Observation("a", {1, 2})}, "set is not JSON serializable"),
        ({"answer": lambda _, given: Observation(given.pop("key"))}, "changed the caller's arguments"),
        ({"step": lambda *_, server=None: Observation("ok")}, "unknown tool succeeded.*\n.*without its required key"),
        (
            {"step": lambda _, t, a, server=None: Observation(a["key"])},
            r"raised KeyError: 'key' \(.*environment.py:\d+",
        ),
        ({"close": lambda self: delattr(self, "called")}, r"a second close\(\) raised AttributeError"),
        ({"secrets": "hunter2"}, "`secrets` must be a list"),
        ({"domain": "absent"}, "unknown domain 'absent'"),
        ({"episode_fields": {"state": []}}, "`episode_fields` is invalid"),
    ],
)
def test_it_says_what_is_wrong_with_an_environment(members, message):
    with pytest.raises(simlayer.ContractError, match=message):
        simlayer.check_environment(type("Broken", (Sound,), members))


COUNTER = itertools.count()


def saying(text):
    return lambda request: simlayer.EngineResult(request.state, Observation(str(text(request))))


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (saying(lambda request: random.Random(request.noise).random()), None),
        (saying(lambda request: random.random()), "a second simulation with the same seed gave"),
        (saying(lambda request: next(COUNTER)), "keep all that changes in the state"),
        (saying(lambda request: request.state.update(a=1)), "raised TypeError"),
        (lambda request: simlayer.EngineResult({"seen": {1}}, Observation("ok")), "set is not JSON"),
    ],
)
def test_it_says_what_is_wrong_with_an_engine(write_world, answer, message):
    @simlayer.register_domain("mine")
    class Mine(simlayer.Domain):
        engine = type("Mine", (simlayer.Engine,), {"tools": [GET], "answer": staticmethod(answer)})

    world = simlayer.load(write_world("{format: 2, domain: mine}"))
    if message is None:
        simlayer.check_environment(world)
    else:
        with pytest.raises(simlayer.ContractError, match=message):
            simlayer.check_environment(world)
