import inspect
from dataclasses import dataclass
from datetime import date
from typing import Literal

import pydantic
import pytest
from support import run_cli

import simlayer

ran = []


class SoldOut(Exception):
    pass


@dataclass
class Booking:
    seat: int
    day: date


class Guest(pydantic.BaseModel):
    name: str


def book(day: date, cabin: Literal["first", "coach"] = "coach") -> Booking:
    """Book a seat."""
    ran.append("book")
    if cabin == "first":
        raise SoldOut("no seats in first")
    return Booking(day.day, day)


async def find_guest(like: Guest) -> list[Guest]:
    ran.append("find_guest")
    return [like]


def get_setting(name, /, **more):
    ran.append("get_setting")
    return {"text": "42", "number": 42, "nothing": None, "more": more}[name]


async def use(tools):
    book, find_guest, get_setting = tools.functions
    with pytest.raises(SoldOut, match=r"^no seats in first$"):
        book(date(2025, 1, 2), cabin="first")
    with pytest.raises(KeyError, match=r"^'other'$"):
        get_setting("other")
    settings = [get_setting(name, a=1) for name in ("text", "number", "nothing", "more")]
    return [book(date(2025, 1, 2)), await find_guest(Guest(name="Ada")), *settings]


@pytest.mark.slow
async def test_recorded_functions_are_simulated_with_the_same_values_and_exceptions(tmp_path):
    with simlayer.Functions([book, find_guest, get_setting], record=tmp_path / "log.jsonl") as tools:
        real = await use(tools)
    assert real == [Booking(2, date(2025, 1, 2)), [Guest(name="Ada")], "42", 42, None, {"a": 1}]
    assert run_cli("learn", tmp_path / "log.jsonl", "-o", tmp_path / "world").returncode == 0
    ran.clear()
    sim = simlayer.load(tmp_path / "world").start(strict=True)
    assert await use(simlayer.Functions([book, find_guest, get_setting], simulate=sim)) == real
    assert ran == []


def test_a_stand_in_looks_like_its_function_to_a_framework():
    tools = simlayer.Functions()
    stand_in = tools.add(book, read_only=True)
    assert (inspect.signature(stand_in), stand_in.__doc__) == (inspect.signature(book), "Book a seat.")
    assert inspect.iscoroutinefunction(tools.add(find_guest))
    schema = tools.tools[0]["inputSchema"]
    assert (schema["required"], schema["properties"]["cabin"]["default"]) == (["day"], "coach")
    assert [tool.get("annotations") for tool in tools.tools] == [{"readOnlyHint": True}, None]


async def test_functions_are_an_environment():
    tools = simlayer.Functions([book, find_guest, get_setting])
    assert isinstance(tools, simlayer.Environment)
    assert (await tools.astep("book", {"day": "2025-01-02"})).text == '{"seat":2,"day":"2025-01-02"}'
    assert tools.step("find_guest", {"like": {"name": "Ada"}}).text == '[{"name":"Ada"}]'
    assert tools.step("get_setting", {"name": "number"}).text == "42"
    failures = [("book", {"day": "2025-01-02", "cabin": "first"}), ("book", {"cabin": "hold"}), ("fly", {})]
    assert all(tools.step(*call).is_error for call in failures)


@pytest.mark.parametrize(
    ("functions", "message"), [([book, book], "two functions"), ([lambda: 1], "with a name"), ([3], "a function")]
)
def test_what_cannot_be_a_tool_is_refused(functions, message):
    with pytest.raises(simlayer.InputError, match=message):
        simlayer.Functions(functions)
