"""Each reason that the chain has for a guess or a doubt is put into words."""

import json

import pytest
from support import episode, make_world

import simlayer
from simlayer.core.records import Action
from simlayer.world.explanation import explain

SURE = {"support": 50, "accuracy": 1, "confidence": 0.99}
READ = {"tool": "get", "text": "${state.n}"}
WRITE = {"tool": "set", "change": [{"set": "state.n", "value": "${args.n}"}], "text": "OK"}
TOOLS = [{"name": "get"}, {"name": "set", "inputSchema": {"type": "object", "required": ["n"]}}]
GET, SET = ("get", {}), ("set", {"n": 2})


def explained(tmp_path, rules, calls, recorded=(), code=None):
    spec = json.dumps({"format": 2, "domain": "mcp", "tools": TOOLS, "rules": rules})
    folder = make_world(tmp_path / "world", spec, {"n": 1}, [episode(1, *recorded)] if recorded else None)
    if code:
        (folder / "tools.py").write_text(f"import simlayer\n@simlayer.tool\ndef get(ctx, args):\n    {code}\n")
    sim = simlayer.load(folder, allow_code=True).start()
    for call in calls:
        before, reply = sim.sim_state, sim.step(*call)
    return explain(sim.world, sim.config, before, Action(*call), reply)


def test_a_sure_answer_names_its_rule_and_those_passed_over(tmp_path):
    why = explained(tmp_path, [READ | {"when": "state.n > 5"}, READ], [GET])
    assert (why.source, why.rule.when, list(why.reasons)) == ("rule", None, [])
    assert [(rule.when, cause) for rule, cause in why.passed_over] == [("state.n > 5", "`when` is false")]


@pytest.mark.parametrize(
    ("rules", "calls", "recorded", "source", "reason"),
    [
        ([], [("put", {})], (), "schema", "no tool called put"),
        ([WRITE], [("set", {})], (), "schema", "schema forbids"),
        ([], [GET], (), "guess", "has no rule"),
        ([READ | {"when": "state.n > 5"}], [GET], (), "guess", "None of the tool's rules"),
        ([], [SET, GET], [(*GET, "1")], "guess", "recorded, but in another state"),
        ([READ | {"learned": SURE | {"confidence": 0.3}}], [GET], (), "guess", "wrong more often than right"),
        ([READ | {"learned": SURE | {"accuracy": 0.8, "confidence": 0.8}}], [GET], (), "rule", "40 of the 50"),
        ([READ | {"learned": SURE, "sure_if": "state.n > 5"}], [GET], (), "rule", "`sure_if` is false"),
        ([READ | {"learned": SURE}], [("get", {"all": True})], [(*GET, "1")], "rule", "No recording shows such"),
        ([WRITE | {"learned": SURE}], [SET, SET], [(*SET, "OK")], "rule", "repeats an earlier write"),
        ([READ], [SET, GET], (), "rule", "An earlier set may have changed"),
        ([READ, WRITE | {"learned": SURE | {"confidence": 0.6}}], [SET, GET], (), "rule", "was unsure of that call"),
    ],
)
def test_a_guess_or_doubt_has_its_reason(tmp_path, rules, calls, recorded, source, reason):
    why = explained(tmp_path, rules, calls, recorded)
    assert why.source == source
    assert reason in " ".join(each.text for each in why.reasons)


@pytest.mark.parametrize(
    ("code", "source", "reason"),
    [
        ("return 'one'", "code", "not been measured"),
        ("ctx.unsure = True; return 'one'", "code", "ctx.unsure"),
        ("raise NotImplementedError", "guess", "passed this call on"),
    ],
)
def test_a_python_tool_has_its_own_reasons(tmp_path, code, source, reason):
    why = explained(tmp_path, [], [GET], code=code)
    assert why.source == source
    assert reason in " ".join(each.text for each in why.reasons)
