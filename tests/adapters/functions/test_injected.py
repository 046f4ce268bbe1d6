"""A framework's context reaches the function, and is no part of the call."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import pytest
from frameworks import HOMES, framework_variables

import simlayer


@pytest.mark.slow
@pytest.mark.parametrize("framework", HOMES)
def test_only_the_models_arguments_are_recorded_and_simulated(framework, tmp_path):
    env = framework_variables(framework)
    command = [sys.executable, Path(__file__).with_name("framework_agent.py"), framework, tmp_path]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=240)
    (episode,) = simlayer.read_episodes(tmp_path / "log.jsonl")
    assert [step.arguments for step in episode.steps] == [{"order_id": "A-17"}]
    assert list(episode.tools[0]["inputSchema"]["properties"]) == ["order_id"]
    assert done.returncode == 0, done.stderr
    result = ["A-17 has shipped", ["order_id"]]
    assert json.loads(done.stdout) == {"recorded": result, "simulated": result, "ran": ["for the tool alone"]}


class RunContext:
    pass


class ShopContext(RunContext):
    pass


@dataclass
class Context:
    topic: str


def subclass(ctx: ShopContext | None, n: int): ...
def for_type_checkers(ctx: "framework.RunContext[Deps]", n: "int"): ...  # noqa: F821
def by_name(tool_context, n: int): ...
def unannotated(ctx, n: int): ...


@pytest.mark.parametrize("function", [subclass, for_type_checkers, by_name, unannotated])
def test_a_context_is_known_however_it_is_declared(function, tmp_path):
    with simlayer.Functions([function], record=tmp_path / "log.jsonl") as tools:
        tools.functions[0](ShopContext() if function is unannotated else "private", 1)
    (episode,) = simlayer.read_episodes(tmp_path / "log.jsonl")
    schema = episode.tools[0]["inputSchema"]
    assert episode.steps[0].arguments == {"n": 1}
    assert (schema["properties"], schema["required"]) == ({"n": {"type": "integer"}}, ["n"])


def test_a_users_own_context_and_config_are_arguments():
    def ask(context: Context, config: dict, callbacks: list[str], note: Annotated[str, "not a RunContext"]): ...

    assert simlayer.Functions([ask]).tools[0]["inputSchema"]["required"] == ["context", "config", "callbacks", "note"]


def test_step_does_not_pass_off_a_missing_context_as_the_tools_error():
    with pytest.raises(simlayer.InputError, match="subclass needs 'ctx' from its framework"):
        simlayer.Functions([subclass]).step("subclass", {"n": 1})
