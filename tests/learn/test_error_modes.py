"""A learned world refuses bad arguments in its server's words. The servers are real, with their real validators."""

import json
import shutil

import pytest
from mcp_programs import TOOLS, everything, python_with, sdk_python
from support import ROOT, episode, make_world, write_lines

import simlayer
from simlayer.core.errors import InputError
from simlayer.domains.mcp.environment import connect
from simlayer.learn.learner import learn_folder
from simlayer.world.doubt import SURE

SCRIPTS = ROOT / "tests" / "helpers" / "mcp_scripts"
GOOD = {"room": "attic", "size": "small"}
FIELDS = ("room", "size", "seats", "price", "quiet", "code", "note", "floor", "view", "kind", "tags", "guests", "costs")
VALUES = (
    *(None, True, 0, 1, 3, 99, 2.5, 30.5, "", "x", "3", " 4.0", "99", "yes", "null", "it's", "é" * 60, '["a"]', "sea"),
    *([], ["a"], [1, "b"], [1, 2, 3], {}, {"a": "1"}, {"a.b": "x"}, [{}], [{"name": "Al", "age": "7", "pet": 1}]),
    *([{"name": "Al"}, {"name": 2, "age": 1.5}], [{"name": "Al", "pets": [1, 2]}], ["a", "b", 3], {"a": "x", "b": []}),
)
FORMATTED = {
    "day": "2030-01-31",
    "start": "2030-01-31T10:00:00Z",
    "mail": "al@example.com",
    "link": "https://example.com/",
}
CALLS = [
    {},
    {"size": "small"},
    {"room": "attic"},
    {"seats": "many", "zone": 1, "room": 5, "area": 2, "price": 0},
    {"size": "huge", "room": "a" * 70, "tags": []},
    GOOD | {"zone": 1},
    GOOD | {"zone": 1, "area": 2},
    *(GOOD | {field: value} for field in FIELDS for value in VALUES),
    *(GOOD | {field: value} for field, good in FORMATTED.items() for value in (good, "soon", "the day after next")),
]


def zod(*options):
    everything()  # skips if the packages are missing
    return [shutil.which("node"), SCRIPTS / "zod_server.cjs", TOOLS / "mcp-npm" / "node_modules", *options]


def python(interpreter, kind):
    return [*interpreter, SCRIPTS / "pydantic_server.py", kind]


def learned(tmp_path, tools, steps):
    learn_folder([write_lines(tmp_path / "train.jsonl", [episode(1, *steps, tools=tools)])], tmp_path / "world")
    return simlayer.load(tmp_path / "world")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("validator", "command", "recorded"),
    [
        pytest.param("zod4", lambda: zod("4"), {}, id="zod4"),
        pytest.param("zod4", lambda: zod("4", "strict"), {}, id="zod4-strict"),
        pytest.param("zod3", lambda: zod("3"), {}, id="zod3"),
        pytest.param("zod3-strict", lambda: zod("3", "strict"), {"zone": 1}, id="zod3-strict"),
        pytest.param("pydantic", lambda: python(sdk_python(1), "sdk1"), {}, id="sdk1"),
        pytest.param("pydantic-sdk2", lambda: python(sdk_python(2), "sdk2"), {}, id="sdk2"),
        pytest.param("pydantic-fastmcp", lambda: python([python_with("openenv")], "fastmcp"), {}, id="fastmcp"),
        pytest.param("jsonschema", lambda: python(sdk_python(1), "low-level"), {}, id="low-level"),
    ],
)
def test_one_recorded_refusal_is_enough_to_word_all_others(tmp_path, validator, command, recorded):
    with connect(command(), env={"FASTMCP_CHECK_FOR_UPDATES": "off"}) as server:
        tools, first = server.tools, server.step("book", recorded | {"size": "large"})
        replies = [server.step("book", arguments) for arguments in CALLS]
    world = learned(tmp_path, tools, [("book", recorded | {"size": "large"}, first.text, {"is_error": True})])
    assert (world.spec.format, world.spec.errors["bad_arguments"].validator) == (2, validator)
    tool, sim, wrong, right_and_sure = world.toolbox.require("book"), world.start(), [], 0
    for arguments, real in zip(CALLS, replies, strict=True):
        if real.is_error:
            reply = sim.step("book", arguments)
            is_right = reply.is_error and reply.text == real.text
            right_and_sure += is_right and reply.confidence >= SURE
            if not is_right and (reply.confidence >= SURE or not tool.inputs.problem(arguments)):
                wrong.append((arguments, real.text, reply.text))
        else:  # the tool replies with the arguments that it got
            got, taken = without_nulls(json.loads(real.text)), without_nulls(tool.with_defaults(arguments))
            if tool.inputs.problem(arguments) or any(got.get(name) != taken.get(name) for name in arguments):
                wrong.append((arguments, got, tool.inputs.problem(arguments) or taken))
    assert not wrong, "\n".join(map(str, wrong))
    assert right_and_sure > 0.7 * sum(reply.is_error for reply in replies)


def without_nulls(value):
    if isinstance(value, dict):
        return {name: without_nulls(part) for name, part in value.items() if part is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


SCHEMA = {
    "type": "object",
    "properties": {name: {"type": "string"} for name in "abcdef"}
    | {"size": {"enum": ["S", "L"]}, "n": {"type": "integer"}},
    "required": list("abcdef"),
}
ORDER = [{"name": "order", "inputSchema": SCHEMA}]
WHOLE = dict.fromkeys("abcdef", "v")


def without(name):
    return {key: value for key, value in WHOLE.items() if key != name}


def refused(arguments, text):
    return "order", arguments, text, {"is_error": True}


def test_a_servers_own_wording_is_learned_for_each_kind_of_problem(tmp_path):
    steps = [refused(without(name), f"No: give <{name}> to order, not null") for name in "abcde"]
    steps.append(refused(WHOLE | {"size": "XL"}, "No: XL is no size (S, L)"))
    sim = learned(tmp_path, ORDER, steps).start()
    missing, size, other = (sim.step("order", a) for a in (without("f"), WHOLE | {"size": "M"}, WHOLE | {"n": "x"}))
    assert (missing.text, missing.is_error) == ("No: give <f> to order, not null", True) and missing.confidence >= SURE
    assert size.text == "No: M is no size (S, L)" and size.confidence < SURE  # it was seen once
    assert other.is_error and other.confidence == 0.5


def test_a_message_that_a_server_gave_one_field_is_kept_and_makes_the_rest_unsure(tmp_path):
    steps = [refused(without(name), f"Bad: Required at {name}") for name in "ab"]
    steps += [refused(WHOLE | {"n": "x", "a": a}, "Bad: whole numbers only at n") for a in "pq"]
    sim = learned(tmp_path, ORDER, steps).start()
    assert sim.step("order", WHOLE | {"n": "y"}).text == "Bad: whole numbers only at n"
    reply = sim.step("order", without("f"))
    assert reply.text == "Bad: Required at f" and reply.confidence < SURE


def written(tmp_path, **mode):
    rules = [{"tool": "order", "json": "${args.n + 1}"}]
    errors = {"bad_arguments": {"text": "${problem}"} | mode}
    spec = {"format": 2, "domain": "mcp", "tools": ORDER, "rules": rules, "errors": errors}
    return simlayer.load(make_world(tmp_path / "written", json.dumps(spec))).start()


@pytest.mark.parametrize(
    ("mode", "text"),
    [({"validator": "pydantic"}, "4"), ({}, 'n: "3" is not of type "integer"')],
    ids=["pydantic", "none"],
)
def test_a_rule_gets_the_arguments_that_the_validator_converted(tmp_path, mode, text):
    assert written(tmp_path, **mode).step("order", WHOLE | {"n": "3"}).text == text


@pytest.mark.parametrize(
    "mode", [{"validator": "zod5"}, {"problems": {"missing": "x"}}, {"problems": {"enum": "${x}"}}]
)
def test_a_mistake_in_the_setting_is_named(tmp_path, mode):
    with pytest.raises(InputError, match=next(iter(mode))):
        written(tmp_path, **mode)
