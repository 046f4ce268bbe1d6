import json

import mcp_programs
import pytest
from support import run_cli

import simlayer

ORDERS = {"ord-7f3a": "cus-19c2", "ord-22be": "cus-a04d"}


def list_orders() -> list[dict]:
    return [{"id": order} for order in ORDERS]


def get_order(order_id: str) -> dict:
    return {"customer_id": ORDERS[order_id]}


def get_customer(customer_id: str) -> str:
    return f"Customer number {list(ORDERS.values()).index(customer_id)}"


def get_and_clear_inbox() -> str:
    return "cleared"


@pytest.fixture
def shop():
    tools = simlayer.Functions([get_and_clear_inbox])
    for function in (list_orders, get_order, get_customer):
        tools.add(function, read_only=True)
    return tools


def worked(steps):
    return {step.tool for step in steps if not step.reply.failed}


@pytest.mark.parametrize("seed", range(5))
def test_it_follows_values_from_reply_to_call_and_only_reads(shop, seed):
    steps = simlayer.explore(shop, steps=40, seed=seed).steps
    assert worked(steps) == {step.tool for step in steps} == {"list_orders", "get_order", "get_customer"}
    assert steps == simlayer.explore(shop, steps=40, seed=seed).steps


def test_the_user_can_allow_and_skip_tools_and_fix_values(shop):
    steps = simlayer.explore(shop, allow=["get_and_*"], skip=["get_customer"], values={"order_id": ["x"]}).steps
    assert {step.tool for step in steps} == {"list_orders", "get_order", "get_and_clear_inbox"}
    assert {step.arguments["order_id"] for step in steps if step.arguments} == {"x"}
    with pytest.raises(simlayer.InputError, match="did you mean 'get_order'"):
        simlayer.explore(shop, skip=["get_ordr"])


def test_tools_that_do_not_say_that_they_only_read_are_not_called():
    with pytest.raises(simlayer.InputError, match="no tool is marked read-only"):
        simlayer.explore(simlayer.Functions([list_orders]))


def test_in_a_simulation_every_tool_is_safe(store, tmp_path):
    with simlayer.record(store.start(), tmp_path / "log.jsonl") as env:
        assert {"get", "set", "delete", "list"} <= worked(simlayer.explore(env).steps)


@pytest.mark.slow
def test_a_real_folder_is_read_and_left_as_it_was(tmp_path):
    (folder := tmp_path / "files" / "notes").mkdir(parents=True)
    (folder / "plan.txt").write_text("a hidden plan")
    server = mcp_programs.filesystem(folder.parent)
    done = run_cli("explore", "-o", tmp_path / "log.jsonl", "--steps", 300, "--json", "--", *server)
    tools = {tool["name"]: tool for tool in json.loads(done.stdout)["tools"]}
    assert tools["write_file"] == {"name": "write_file", "allowed": False, "calls": 0, "succeeded": 0}
    assert "a hidden plan" in [step.observation for step in simlayer.read_episodes(tmp_path / "log.jsonl")[0].steps]
    assert sorted(folder.parent.rglob("*")) == [folder, folder / "plan.txt"]


@pytest.mark.slow
def test_with_writes_allowed_every_tool_of_a_real_server_works_and_episodes_start_alike(tmp_path):
    options = ["--allow", "*", "--episodes", 2, "--steps", 80, "--reset", "rm -f graph.jsonl"]
    server = mcp_programs.memory(tmp_path / "graph.jsonl")
    done = run_cli("explore", "-o", "log.jsonl", *options, "--", *server, cwd=tmp_path)
    assert "Added 160 steps in 2 episodes" in done.stdout
    first, second = simlayer.read_episodes(tmp_path / "log.jsonl")
    assert worked(first.steps + second.steps) == {tool["name"] for tool in first.tools}
    assert first.steps[0] == second.steps[0]
    assert first.steps != second.steps
