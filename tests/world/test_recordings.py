"""Recordings hold only while nothing that they depend on has changed, and take their turn among the sources."""

import pytest
from support import KEY_VALUE, episode

import simlayer

NO_RULES = KEY_VALUE[: KEY_VALUE.index("rules:")]
A, B = {"key": "a"}, {"key": "b"}
SET_A = {"key": "a", "value": "new"}
STORY = episode("e", ("get", A, "old"), ("list", {}, "a=old"), ("set", SET_A, "OK"), ("get", A, "new"))


@pytest.fixture
def load(write_world):
    def world(*recordings, spec=NO_RULES, state=None, **options):
        return simlayer.load(write_world(spec, state=state, recordings=recordings), **options)

    return world


def said(sim, tool, arguments=None):
    reply = sim.step(tool, arguments)
    return reply.text, reply.source


def test_a_read_follows_the_writes_that_were_recorded(load):
    sim = load(STORY).start()
    assert said(sim, "get", A) == ("old", "recording")
    assert said(sim, "set", {"value": "new", "key": "a"}) == ("OK", "recording")
    assert said(sim, "get", A) == ("new", "recording")


@pytest.mark.parametrize("write", [("set", {"key": "a", "value": "other"}), ("delete", A), ("scramble", {})])
def test_a_read_is_not_replayed_after_a_write_that_may_have_changed_it(load, write):
    sim = load(STORY).start()
    sim.step("get", A)
    sim.step(*write)
    assert sim.step("get", A).source == "guess"


def test_a_write_to_another_key_spoils_the_list_but_not_the_read(load):
    sim = load(STORY).start()
    sim.step("set", {"key": "b", "value": "2"})
    assert said(sim, "get", A) == ("old", "recording")
    assert sim.step("list").source == "guess"


def test_a_refused_write_spoils_nothing(load):
    sim = load(STORY).start()
    sim.step("set", A)
    sim.observe("delete", A, "Error: locked")
    assert said(sim, "get", A) == ("old", "recording")


def test_stated_dependence_overrides_the_default(load):
    behavior = "behavior:\n  list: {stateless: true}\n  get: {depends_on: {scramble: never, delete: always}}\n"
    sim = load(STORY, spec=NO_RULES + behavior).start()
    sim.step("scramble")
    assert sim.step("get", A).source == "recording"
    sim.step("delete", B)
    assert (sim.step("get", A).source, sim.step("list").source) == ("guess", "recording")


def test_repeated_calls_advance_in_order_and_then_stay(load):
    sim = load(episode("e", *[("get", A, text) for text in ("queued", "queued", "running", "done")])).start()
    assert [sim.step("get", A).text for _ in range(6)] == ["queued", "queued", "running", "done", "done", "done"]


def test_a_repeated_write_gets_its_second_reply(load):
    sim = load(episode("e", ("delete", A, "Deleted"), ("delete", A, "Error: no such key"))).start()
    assert [sim.step("delete", A).text for _ in range(3)] == ["Deleted", "Error: no such key", "Error: no such key"]


def test_recordings_that_disagree_give_the_usual_reply_with_less_confidence(load):
    mixed = load(*(episode(n, ("get", A, text)) for n, text in enumerate("xyy"))).start().step("get", A)
    assert mixed.text == "y"
    assert mixed.confidence < load(STORY).start().step("get", A).confidence


def test_a_recording_holds_only_for_the_state_that_it_began_in(load):
    world = load(episode(1, ("get", A, "one"), state={"n": 1}), episode(2, ("get", A, "own")), state={"n": 0})
    replies = [said(world.start(state=state), "get", A) for state in ({"n": 1}, None, {"n": 0})]
    assert replies == [("one", "recording"), ("own", "recording"), ("own", "recording")]
    assert world.start(state={}).step("get", A).source == "guess"


@pytest.mark.parametrize("mark", [{"source": "model"}, {"fault": {"kind": "truncate", "applied": True}}])
def test_simulated_and_faulted_steps_are_never_replayed_or_imitated(load, mark):
    reply = load(episode("e", ("get", A, "untrue", mark))).start().step("get", A)
    assert reply.source == "guess"
    assert "untrue" not in reply.text


@pytest.mark.parametrize(("applied", "source"), [(True, "guess"), (False, "recording")])
def test_a_faulted_write_counts_only_if_it_was_applied(load, applied, source):
    fault = {"source": "fault", "is_error": True, "fault": {"kind": "timeout", "applied": applied}}
    assert load(episode("e", ("set", SET_A, "Timeout", fault), ("get", A, "v"))).start().step("get", A).source == source


def test_a_recorded_reply_comes_back_whole(load):
    more = {"structured": {"n": [1]}, "is_error": True, "content": [{"type": "image", "data": "", "mimeType": "a/b"}]}
    world = load(episode("e", ("get", A, "t", more), ("get", {}, "key is a must", {"is_error": True})))
    first = world.start().step("get", A)
    first.structured["n"].clear()
    first.content[0].clear()
    again = world.start().step("get", A)
    assert {name: getattr(again, name) for name in more} == more
    assert world.start().step("get", {}).text == "key is a must"


def test_an_observed_reply_beats_the_recording_until_a_write(load):
    sim = load(STORY).start()
    sim.observe("get", A, "changed outside")
    assert sim.step("get", A).text == "changed outside"
    sim.step("set", SET_A)
    assert sim.step("get", A).text == "new"


def test_a_rule_beats_a_recording(load):
    assert said(load(STORY, spec=KEY_VALUE, state={"items": {"a": "1"}}).start(), "get", A) == ("1", "rule")


def test_a_recording_beats_the_text_of_a_partial_rule_whose_change_still_applies(load):
    spec = KEY_VALUE.replace("  text: OK\n", "  text: Roughly\n  partial: true\n", 1)
    sim = load(STORY, spec=spec).start()
    assert said(sim, "set", SET_A) == ("OK", "recording")
    assert said(sim, "set", {"key": "b", "value": "2"}) == ("Roughly", "rule")
    assert sim.state == {"items": {"a": "new", "b": "2"}}


def test_an_unexplained_write_lowers_the_confidence_of_rules_that_read_what_it_may_have_touched(store):
    sim = store.start()
    sim.step("set", SET_A)
    assert sim.predict("list").confidence == 1
    sim.step("scramble", B)
    assert sim.predict("list").confidence < 1
    assert sim.predict("get", B).confidence < 1
    assert sim.predict("get", A).confidence == 1


@pytest.mark.parametrize(
    ("answer_with", "source"),
    [(["guess", "recording", "rule"], "rule"), (["guess", "recording"], "recording"), ("guess", "guess")],
)
def test_answer_with_filters_the_sources_and_never_reorders_them(load, answer_with, source):
    assert load(STORY, spec=KEY_VALUE, answer_with=answer_with).start().step("get", A).source == source


def test_answer_with_may_stand_in_the_world_and_the_caller_overrides_it(load):
    spec = KEY_VALUE + "answer_with: [recording]\n"
    with pytest.raises(simlayer.Unanswerable, match="answer_with"):
        load(STORY, spec=spec).start().step("get", B)
    assert load(STORY, spec=spec, answer_with=["rule"]).start().step("get", B).source == "rule"
    with pytest.raises(simlayer.InputError, match="did you mean 'rule'"):
        load(STORY, answer_with=["rules"])


def test_a_guess_adapts_the_nearest_recording_and_admits_it(load):
    world = load(episode("e", ("get", {"key": "apple"}, '{"key": "apple", "n": 1}')))
    reply = world.start().step("get", {"key": 'a "pear"'})
    assert (reply.text, reply.source) == ('{"key": "a \\"pear\\"", "n": 0}', "guess")
    assert reply.confidence < 0.5


def test_a_guess_with_no_recording_fits_the_output_schema(load):
    spec = NO_RULES + "  outputSchema: {type: object, properties: {n: {type: integer, minimum: 2}}, required: [n]}\n"
    assert load(spec=spec).start().step("scramble").structured == {"n": 2}


def test_a_guess_builds_on_the_success_of_a_call_that_also_failed_once(write_world):
    steps = [("get", {"key": "a"}, "not found", {"is_error": True}), ("get", {"key": "a"}, "Colour: red")]
    folder = write_world("{format: 1, domain: mcp, tools: [{name: get}]}", recordings=[episode("e", *steps)])
    reply = simlayer.load(folder).start().step("get", {"key": "z"})
    assert (reply.text, reply.is_error, reply.source) == ("Colour: unknown", False, "guess")


def test_writes_that_do_not_affect_each_other_may_come_in_another_order(load):
    set_b = {"key": "b", "value": "2"}
    sim = load(episode("e", ("set", SET_A, "OK"), ("set", set_b, "OK"), ("list", {}, "a=new b=2"))).start()
    sim.step("set", set_b)
    sim.step("set", SET_A)
    reply = sim.step("list")
    assert (reply.text, reply.source) == ("a=new b=2", "recording")
    assert reply.confidence < 0.9  # the list may be in the order of the writes


def test_writes_to_one_key_must_come_in_the_recorded_order(load):
    again = {"key": "a", "value": "newer"}
    sim = load(episode("e", ("set", SET_A, "OK"), ("set", again, "OK"), ("get", A, "newer"))).start()
    sim.step("set", again)
    sim.step("set", SET_A)
    assert sim.step("get", A).source == "guess"
