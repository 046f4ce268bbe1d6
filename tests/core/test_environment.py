"""Wrappers hand on what a recorder and the explorer need, through any stack of them."""

import pytest

import simlayer


class Minimal:
    """Only the four members of the protocol."""

    tools = ({"name": "type", "inputSchema": {"type": "object"}},)
    closed = False

    def step(self, tool, arguments=None, *, server=None):
        return simlayer.Observation("signed in with hunter2-hunter2")

    async def astep(self, tool, arguments=None, *, server=None):
        return self.step(tool, arguments)

    def close(self):
        self.closed = True


class Full(Minimal):
    domain, secrets, sandboxed = "search", ("hunter2-hunter2",), True
    episode_fields = {"initial_observation": "Sign in"}  # noqa: RUF012

    def passwords_in(self, action, *, performed):
        return [action.arguments["text"]]


class Shouting(simlayer.Wrapper):
    def step(self, tool, arguments=None, *, server=None):
        return simlayer.Observation(super().step(tool, arguments, server=server).text.upper())


def test_an_environment_with_only_the_four_members_gets_defaults():
    with simlayer.Wrapper(inner := Minimal()) as env:
        assert (env.domain, env.episode_fields, env.secrets, env.sandboxed) == ("mcp", {}, (), False)
        assert isinstance(env, simlayer.Environment)
    assert inner.closed


@pytest.mark.parametrize("wrap", ["plain", "faults", "shadow", "record"])
def test_a_recorder_sees_through_any_wrapper(wrap, tmp_path):
    (tmp_path / "world.yaml").write_text("{format: 1, domain: search}")
    wrapped = {
        "plain": lambda env: simlayer.Wrapper(simlayer.Wrapper(env)),
        "faults": lambda env: simlayer.with_faults(env, []),
        "shadow": lambda env: simlayer.shadow(env, simlayer.load(tmp_path)),
        "record": lambda env: simlayer.record(env, tmp_path / "inner.jsonl"),
    }[wrap](inner := Full())
    with simlayer.record(wrapped, log := tmp_path / "outer.jsonl") as env:
        env.step("type", {"text": "marmalade"})
        assert env.unwrapped is inner and env.sandboxed
    (episode,) = simlayer.read_episodes(log)
    assert (episode.domain, episode.initial_observation) == ("search", "Sign in")
    assert "hunter2" not in log.read_text() and "marmalade" not in log.read_text()


async def test_overriding_step_alone_also_changes_astep():
    assert (await Shouting(Minimal()).astep("type")).text.startswith("SIGNED IN")
