import json
import threading

import pytest
from support import KEY_VALUE, episode

import simlayer
from simlayer import Observation
from simlayer.core.records import Step
from simlayer.core.redaction import placeholder
from simlayer.fidelity.shadow.compare import Comparer
from simlayer.fidelity.shadow.environment import shadow
from simlayer.fidelity.shadow.findings import Comparison, append_findings, findings_path
from simlayer.fidelity.shadow.observer import Shadow
from simlayer.fidelity.shadow.report import Tally


class Real:
    """An environment that says what a function says."""

    def __init__(self, answer, tools=()):
        self.answer, self.tools, self.closed = answer, tools, False

    def step(self, tool, arguments=None, *, server=None):
        reply = self.answer(tool, arguments or {})
        return reply if isinstance(reply, Observation) else Observation(reply)

    async def astep(self, tool, arguments=None, *, server=None):
        return self.step(tool, arguments)

    def close(self):
        self.closed = True


class Held(Comparer):
    """A world that gets nothing done until the test lets it."""

    def __init__(self, world):
        super().__init__(world)
        self.go = threading.Event()

    def examine(self, event):
        self.go.wait(60)
        return super().examine(event)


def report_on(world, real, calls):
    with shadow(real, world) as env:
        for call in calls:
            env.step(*call)
        return env.report(wait=60)


def changes(report):
    return {(drift["tool"], drift["change"]) for drift in report["drift"]}


@pytest.mark.parametrize("loaded", [True, False])
async def test_the_world_predicts_first_and_then_follows_the_truth(write_world, loaded):
    folder = write_world(KEY_VALUE, state={"items": {"a": "1"}})
    real = Real(lambda *_: "changed elsewhere")
    with shadow(real, simlayer.load(folder) if loaded else folder) as env:
        assert isinstance(env, simlayer.Environment)
        assert env.step("get", {"key": "a"}) == await env.astep("get", {"key": "a"}) == Observation("changed elsewhere")
        (tool,) = env.report(wait=60)["tools"]
    assert (tool["calls"], tool["agreement"]) == (2, 0.5)
    assert tool["misses"][0]["diff"] == ["- changed elsewhere", "+ 1"]
    assert real.closed


def real_store():
    items = {}

    def answer(tool, arguments):
        key = arguments["key"]
        if tool == "get":
            return items.get(key) or Observation(f"No key {key}", is_error=True)
        items[key] = arguments.get("value")
        return "OK" if tool == "set" else "Gone"

    return Real(answer)


def sets(count):
    return [("set", {"key": f"k{n}", "value": f"v{n}"}) for n in range(count)]


def gets(count):
    return [("get", {"key": f"k{n}"}) for n in range(count)]


def verdicts(report):
    return {tool["tool"]: tool["verdict"] for tool in report["tools"]}


@pytest.mark.parametrize(("count", "verdict"), [(34, "undecided"), (35, "safe")])
def test_a_tool_is_safe_only_on_enough_evidence(store, count, verdict):
    report = report_on(store, real_store(), [*sets(count), *gets(count), ("delete", {"key": "k1"})])
    assert verdicts(report) == {"get": verdict, "set": verdict, "delete": "unsafe"}
    assert report["safe_to_simulate"] == (["get", "set"] if verdict == "safe" else [])


def test_a_repeated_call_is_one_piece_of_evidence(store):
    report = report_on(store, real_store(), sets(2) + gets(2) * 40)
    assert (report["agreement"], report["safe_to_simulate"], report["tools"][0]["distinct"]) == (1, [], 2)


@pytest.mark.parametrize("reads", [0, 40])
@pytest.mark.parametrize("change", ["", ", change: [{set: state.last, value: '${args.key}'}]"])
def test_a_write_is_not_safe_for_its_reply_alone(write_world, change, reads):
    rules = f"[{{tool: set, text: OK{change}}}, {{tool: get, text: unknown}}]"
    world = simlayer.load(
        write_world(f"{{format: 1, domain: mcp, tools: [{{name: get}}, {{name: set}}], rules: {rules}}}")
    )
    written = report_on(world, real_store(), sets(40) + gets(reads))["tools"][-1]
    assert (written["agreement"], written["verdict"]) == (1, "undecided")
    assert "later reads" in written["lacks"]


def test_a_read_that_only_echoes_its_arguments_is_not_safe(store):
    report = report_on(store, real_store(), gets(40))
    assert (report["agreement"], verdicts(report)) == (1, {"get": "undecided"})


@pytest.mark.parametrize(
    ("reply", "calls"),
    [
        ("saw ${args.key.upper()}", gets(50)),
        ("${'nothing' if args.key else 'no key given'}", [*gets(50), ("get", {"key": ""})]),
        ("${len(args.key)}", [("get", {"key": "k" * (n % 2 + 1), "request_id": f"r{n}"}) for n in range(100)]),
    ],
    ids=["an echo in upper case", "one reply nearly always", "two calls with new request ids"],
)
def test_a_read_is_not_safe_on_replies_that_a_mock_would_get_right(write_world, reply, calls):
    spec = {"format": 1, "domain": "mcp", "tools": [{"name": "get"}], "rules": [{"tool": "get", "text": reply}]}
    world = simlayer.load(write_world(json.dumps(spec)))
    report = report_on(world, Real(lambda *call: world.start().step(*call).text), calls)
    assert (report["agreement"], verdicts(report)) == (1, {"get": "undecided"})


@pytest.mark.parametrize(("at", "agreement"), [(1600000000, 1), ("noon", 0)])
def test_a_generated_value_needs_only_the_right_form(write_world, at, agreement):
    generated = "generated: {stamp: {kind: time, field: at, form: '[0-9]{10}'}}"
    rules = "rules: [{tool: get, json: {at: '${int(now)}'}, structured: {result: '${reply}'}}]"
    world = simlayer.load(write_world(f"{{format: 1, domain: mcp, tools: [{{name: get}}], {generated}, {rules}}}"))
    real = Real(lambda *_: Observation(json.dumps({"at": at}), {"result": {"at": at}}))
    assert report_on(world, real, [("get", {})])["agreement"] == agreement


def test_a_miss_names_the_first_field_that_differs(write_world):
    world = simlayer.load(write_world(KEY_VALUE, state={"items": {"a": "1", "b": "2"}}))
    (tool,) = report_on(world, Real(lambda *_: '{"a": "1", "b": "3"}'), [("list", {})])["tools"]
    assert tool["misses"][0]["difference"] == 'b: real "3", simulated "2"'


@pytest.mark.parametrize("loaded", [True, False])
def test_a_report_holds_no_secret(write_world, loaded):
    folder, key = write_world(KEY_VALUE), "sk-proj-" + "Ab3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6uX9a"
    real = Real(lambda *_: f"the key is {key}, and the server's own is quiet-lantern-42")
    real.secrets = ["quiet-lantern-42"]
    report = json.dumps(report_on(simlayer.load(folder) if loaded else folder, real, [("get", {"key": key})]))
    assert placeholder(key) in report
    assert key[:16] not in report
    assert "lantern" not in report


def test_lucky_guesses_make_no_tool_safe(write_world):
    recorded = episode(1, *(("get", {"key": key}, f"saw {key}") for key in ("k98", "k99")))
    world = simlayer.load(write_world("{format: 1, domain: mcp, tools: [{name: get}]}", recordings=[recorded]))
    (tool,) = report_on(world, Real(lambda _, arguments: f"saw {arguments['key']}"), gets(40))["tools"]
    assert (tool["agreement"], tool["lacks"]) == (1, "answers that are not guesses")


def test_a_tool_that_always_agrees_is_never_unsafe():
    tally = Tally()
    for _ in range(200):
        tally.add(Comparison(tool="get", episode="e", source="rule", agreed=True, similarity=1.0))
        assert tally.report(minimum=1).tools[0].verdict == "undecided"


@pytest.mark.parametrize(
    "reply",
    [Observation("1", is_error=True), Observation("1", {"n": 2}), Observation("1", content=[{"type": "image"}])],
)
def test_the_same_text_is_not_enough_to_agree(store, reply):
    assert report_on(store, Real(lambda *_: reply), [("get", {"key": "a"})])["agreement"] == 0


def test_drift_in_tool_schemas_is_named_and_makes_a_tool_unsafe(store):
    tools = {tool["name"]: tool for tool in json.loads(json.dumps(store.tools))}
    tools["get"]["inputSchema"] = {"properties": {"key": {"type": "integer"}, "zone": {}}, "required": ["key", "zone"]}
    tools["scramble"] = {"name": "sort"}
    report = report_on(store, Real(lambda *_: "1", list(tools.values())), [("get", {"key": "a"})] * 40)
    assert changes(report) == {
        ("get", "the argument 'key' has another schema"),
        ("get", "the argument 'zone' is new and required"),
        ("sort", "the server has this tool and the world does not"),
        ("scramble", "the server no longer has this tool"),
    }
    assert (report["agreement"], report["tools"][0]["verdict"]) == (1, "drifted")


def test_drift_in_replies_is_a_change_of_shape_or_of_a_recorded_answer(write_world):
    steps = [("get_user", {"id": n}, json.dumps({"id": n, "name": "x"})) for n in range(3)]
    spec = "{format: 1, domain: mcp, tools: [{name: get_user}]}"
    world = simlayer.load(write_world(spec, recordings=[episode(1, *steps)]))

    def drift(reply, number):
        return {
            change for _, change in changes(report_on(world, Real(lambda *_: reply), [("get_user", {"id": number})]))
        }

    assert drift('{"id": 9, "name": "y"}', 9) == drift("Error: no such user", 9) == set()
    assert drift('{"id": 1, "name": "y"}', 1) == {"a recorded call now gets another reply"}
    assert drift("User 9", 9) == {"the reply is text, not an object"}
    assert drift('{"id": "9", "full_name": "y"}', 9) == {
        "the field 'name' is gone",
        "the field 'full_name' is new",
        "the field 'id' is text, not a number",
    }


def test_a_renamed_error_is_drift_and_another_value_in_it_is_not(write_world):
    refusal = ("get", {"key": "x"}, "No key x", {"is_error": True})
    locked = ("set", {"key": "k", "value": 1}, "Error 409: k is read_only", {"is_error": True})
    world = simlayer.load(write_world(KEY_VALUE, recordings=[episode(1, refusal, locked)]))

    def drift(text, *call):
        return {
            change for _, change in changes(report_on(world, Real(lambda *_: Observation(text, None, True)), [call]))
        }

    assert drift("No key y", "get", {"key": "y"}) == set()
    assert drift("Unknown: y", "get", {"key": "y"}) == {"the error 'No key <value>' is now 'Unknown <value>'"}
    write = "set", {"key": "j", "value": 2}
    assert drift("Error 409: j is read_only", *write) == drift("Error 503: try again later", *write) == set()
    assert drift("Error 409: j is frozen", *write) == {
        "the error 'Error 409 <value> is frozen' is new, and may have replaced 'Error 409 <value> is read_only'"
    }


@pytest.mark.parametrize(("dropped", "compared"), [("get", 3), ("delete", 2)])
def test_a_full_queue_drops_calls_and_a_dropped_write_ends_the_comparison(store, dropped, compared):
    world = Held(store)
    observer = Shadow(world, queue=2)
    for tool in ("get", "get", dropped, dropped, dropped):
        observer.called("e", Step(tool, {"key": "a"}, "1"))
    world.go.set()
    observer.drain(60)
    observer.called("e", Step("get", {"key": "a"}, "1"))
    observer.drain(60)
    observer.close()
    report = observer.report()
    assert (report.dropped, report.compared, report.out_of_step) == (3, compared, 3 - compared)


def test_a_missing_world_changes_no_reply(tmp_path, caplog):
    with shadow(Real(lambda *_: "real"), tmp_path / "absent") as env:
        assert [env.step("get", arguments).text for arguments in ({}, {"bad": object()})] == ["real", "real"]
        report = env.report(wait=60)
    assert (report["compared"], report["failed"]) == (0, 1)
    assert "no such folder" in report["problem"]
    assert "real calls go on" in caplog.text


def test_a_recorder_around_it_keeps_real_steps_and_still_hides_the_environments_secrets(store, tmp_path):
    real = Real(lambda *_: "signed in with hunter2-hunter2")
    real.secrets = ["hunter2-hunter2"]
    with simlayer.record(shadow(real, store), tmp_path / "live.jsonl") as env:
        env.step("get", {"key": "a"})
    (step,) = simlayer.read_episodes(tmp_path / "live.jsonl")[0].steps
    assert step.is_truth
    assert step.observation.startswith("signed in with REDACTED_")


def test_a_failed_result_does_not_agree_with_a_protocol_error_of_the_same_text(store):
    predicted = store.start().step("get", {"key": "absent"})
    assert predicted.is_error
    error = {"code": -32004, "message": predicted.text}
    real = Real(lambda *_: Observation(predicted.text, is_error=True, error=error))
    (tool,) = report_on(store, real, [("get", {"key": "absent"})])["tools"]
    assert tool["agreement"] == 0
    assert any("-32004" in line for line in tool["misses"][0]["diff"])


def test_a_secret_agrees_with_its_placeholder(write_world):
    world = write_world(KEY_VALUE, state={"items": {"a": placeholder("s3cret-value")}})
    assert report_on(world, Real(lambda *_: "s3cret-value"), [("get", {"key": "a"})])["agreement"] == 1


def test_an_image_that_comes_back_unchanged_is_no_drift(write_world):
    world = write_world("format: 1\ndomain: mcp\ntools: [{name: get_chart, annotations: {readOnlyHint: true}}]\n")
    image = Observation("A chart", content=[{"type": "image", "mimeType": "image/png", "data": "UE5H"}])
    report = report_on(world, Real(lambda *_: image), [("get_chart", {})] * 3)
    assert report["tools"][0]["sources"].get("recording")
    assert not report["drift"]


def test_findings_are_as_private_as_the_episodes_beside_them(tmp_path):
    (episodes := tmp_path / "live.jsonl").touch(0o600)
    append_findings(
        findings_path(episodes), [Comparison(tool="t", episode="e", source="rule", agreed=True, similarity=1)]
    )
    assert findings_path(episodes).stat().st_mode == episodes.stat().st_mode


def test_a_password_that_is_typed_into_a_screen_is_not_in_the_report(write_world):
    spec = {"format": 1, "domain": "web", "initial_observation": "RootWebArea 'In'\n\t[1] textbox 'Code', password"}
    world = simlayer.load(write_world(json.dumps(spec)))

    class Real(simlayer.Wrapper):
        def step(self, tool, arguments=None, *, server=None):
            return simlayer.Observation("Welcome")

    with simlayer.shadow(Real(world.start()), world) as env:
        env.step("fill", {"bid": "1", "value": "MadeUp0nly"})
        report = json.dumps(env.report())
    assert "REDACTED_" in report and "MadeUp0nly" not in report
