import json

import pytest
from hypothesis import given
from json_values import seeded, values

from simlayer.core.compare import GeneratedValue, Matcher, MatchRules, UnorderedList
from simlayer.core.compare.given import GivenValues
from simlayer.core.compare.times import to_seconds
from simlayer.core.records import Action, Episode, Observation, Step

GENERATED = [
    GeneratedValue(kind="id", form="n-[a-z]{4}"),
    GeneratedValue(kind="id", field="order_id", form=r"\d{6}"),
    *(GeneratedValue(kind="time", field=name, form=r"[\d-]{10}T[\d:.]+Z") for name in ("created", "edited")),
    GeneratedValue(kind="duration", after="took", form=r"\d+ms"),
]
T1, T2, T3 = (f"2030-01-0{day}T10:00:07.123Z" for day in (1, 2, 3))


class Run:
    def __init__(self, state=None, unordered=(), recorded=()):
        recordings = [Episode(id="e", domain="mcp", steps=list(recorded))]
        self.matcher = Matcher(MatchRules(GENERATED, unordered, recordings, {"write"}), [GivenValues(state)])

    def compare(self, real, simulated, tool="read", **arguments):
        replies = (
            each if isinstance(each, Observation) else Observation(each if isinstance(each, str) else json.dumps(each))
            for each in (real, simulated)
        )
        return self.matcher.compare(Action(tool, arguments), *replies)

    def __call__(self, *replies, **arguments):
        return self.compare(*replies, **arguments).match


def test_a_new_record_keeps_the_id_that_it_got_in_json_text_and_calls():
    run = Run()
    first = run.compare({"url": "/o/111111", "order_id": 111111}, {"order_id": 999999, "url": "/o/999999"})
    assert (first.match, first.exact) == (True, False)
    assert run("Made n-real for 111111.", "Made n-ours for 999999.")
    call = Action("get", {"path": "notes/n-real.md", "order_id": 111111, "n-real": ["n-reality", 1111110]})
    expected = {"path": "notes/n-ours.md", "order_id": 999999, "n-ours": ["n-reality", 1111110]}
    assert run.matcher.translate(call).arguments == expected
    assert run("n-real", "n-ours")
    assert not run("n-real", "n-real")
    assert not run("Order 111111", "Order 111111")
    assert run.compare("n-real", "n-else").difference.reason == "this record's id is n-ours"


def test_an_id_is_not_used_twice():
    run = Run({"notes": ["n-kept"]})
    assert not run(["n-aaaa", "n-bbbb"], ["n-same", "n-same"])
    assert not run("n-cccc", "n-same")
    assert not run("n-dddd", "n-kept")


def test_what_exists_already_must_be_shown_as_it_is():
    recorded = [Step("write", {}, "Made n-past")]
    assert not Run({"n-kept": {}})("n-kept", "n-ours")
    assert not Run()("n-mine", "n-ours", id="n-mine")
    assert not Run(recorded=recorded)("Found n-past", "Found n-ours")
    assert Run(recorded=recorded)("Made n-past", "Made n-ours")
    assert not Run({"at": T1})({"created": T1}, {"created": T2})
    assert not Run()({"created": "2030-01-01T10:00:00.000Z"}, {"created": T2}, start="2030-01-01T11:00+01:00")


def test_a_wrong_field_does_not_lose_the_id():
    run = Run()
    assert not run({"id": "n-real", "n": 1}, {"id": "n-ours", "n": 2})
    assert not run({"note": {"id": "n-more"}}, "Made n-also")
    assert run(["n-real", "n-more"], ["n-ours", "n-also"])
    assert not run(["n-real", "n-more"], ["n-also", "n-ours"])


def test_ids_may_be_keys():
    run = Run()
    assert run({"n-aaaa": 1}, {"n-xxxx": 1})
    assert run({"n-bbbb": 2, "n-aaaa": 1}, {"n-xxxx": 1, "n-yyyy": 2})
    assert not run({"n-aaaa": 1, "n-bbbb": 2}, {"n-yyyy": 1, "n-xxxx": 2})


@pytest.mark.parametrize("wrong", [None, 5, "soon", "2030-13-45T10:00:00Z", "2030-01-01", f"{T2}!"])
def test_a_time_needs_the_right_form(wrong):
    assert Run()({"created": T1}, {"created": T2})
    assert not Run()({"created": T1}, {"created": wrong})


def test_a_value_is_generated_only_in_its_place():
    assert Run()("3 rows, took 12ms", "3 rows, took 7ms")
    assert not Run()("3 rows, took 12ms", "4 rows, took 12ms")
    assert not Run()("limit 12ms", "limit 7ms")
    assert not Run()({"due": T1}, {"due": T2})


@pytest.mark.parametrize(
    ("field", "tool", "matches"), [("edited", "read", False), ("edited", "write", True), ("created", "write", False)]
)
def test_a_stored_time_stays_while_the_real_one_does(field, tool, matches):
    run = Run()
    assert run({"id": 1, field: T1}, {"id": 1, field: T2})
    assert run({"id": 1, field: T1}, {"id": 1, field: T2}, since=T1)
    assert run({"id": 2, field: T1}, {"id": 2, field: T3})
    assert run({"id": 1, field: T1}, {"id": 1, field: T3}, tool=tool) == matches


def test_after_observing_a_reply_its_ids_are_the_simulations_own():
    run = Run()
    fork = run.matcher.fork()
    assert run("n-real", "n-ours")
    assert fork.translate_data("n-real") == "n-real"
    run.matcher.observe(Action("write", {}), Observation("n-real"))
    assert not run("n-real", "n-ours")
    assert run("n-real", "n-real")


def test_an_observed_time_must_be_shown_again_if_the_state_holds_it():
    def matches(real, simulated, state, tool="read"):
        run = Run()
        run.matcher.observe(Action("write", {}), Observation(json.dumps(record)), lambda: state)
        return run(real, simulated, tool=tool)

    record, other = {"id": 1, "created": T1, "edited": T1}, {"id": 2, "created": T1}
    assert matches(record, record, [record])
    assert not matches(record, record | {"edited": T2}, [record])
    assert not matches(record, record | {"created": T2}, [record], "write")
    assert matches(record, record | {"edited": T2}, [record], "write")
    assert matches(other, other | {"created": T2}, [record])
    assert matches(record, record | {"created": T2}, [])


def test_only_a_declared_list_is_unordered():
    real = {"items": [{"created": T1, "n": 1}, {"created": T2, "n": 2}], "tags": [1, 2]}
    swapped = real | {"items": [{"created": T1, "n": 2}, {"created": T3, "n": 1}]}
    lists = [UnorderedList(field="items"), UnorderedList(tool="ls")]
    assert Run(unordered=lists)(real, swapped)
    assert not Run()(real, swapped)
    assert not Run(unordered=lists)(real, swapped | {"tags": [2, 1]})
    assert Run(unordered=lists)("a\nb", "b\na", tool="ls")
    assert not Run(unordered=lists)("a\nb", "b\na")
    assert not Run(unordered=lists)([1, 1, 2], [1, 2, 2], tool="ls")
    miss = Run(unordered=lists).compare([1, 2, 3], [3, 9, 2], tool="ls")
    assert str(miss.difference) == "[0]: real 1, simulated 9"


def test_the_error_flag_counts_unless_the_logs_had_none():
    plain, flagged = Observation("Error: no such note"), Observation("Error: no such note", is_error=True)
    unmarked, marked = [Step("read", {}, "Error: x")], [Step("read", {}, "Error: x", is_error=True)]
    assert str(Run().compare(flagged, plain).difference) == "is_error: real true, simulated false"
    assert not Run(recorded=marked)(plain, flagged)
    assert Run(recorded=unmarked)(plain, flagged)
    assert not Run(recorded=unmarked)(flagged, plain)
    assert not Run(recorded=unmarked)("Saved", Observation("Saved", is_error=True))


def test_placeholders_of_different_keys_may_be_one_secret():
    ours, other_secret, other_key = (
        f"REDACTED_{key}{mac * 12}" for key, mac in [("aaaa", "1"), ("aaaa", "2"), ("bbbb", "3")]
    )
    assert Run()({"id": "n-real", "key": other_key}, {"id": "n-ours", "key": ours})
    assert not Run()({"key": other_secret}, {"key": ours})


@pytest.mark.parametrize(
    ("real", "simulated", "shown"),
    [
        ({"a": [{"n": 1}, {"n": 2}], "b": 1}, {"b": 2, "a": [{"n": 1}, {"n": 3}]}, "a[1].n: real 2, simulated 3"),
        ({"a": 1}, {"a": True}, "a: real 1, simulated true"),
        ({"a": 1}, {"a": 1, "b": None}, "b: real nothing, simulated null"),
        ("one\ntwo", "one", 'line 2: real "two", simulated nothing'),
        ("x" * 200 + "a", "x" * 200 + "b", f'line 1: real "...{"x" * 20}a", simulated "...{"x" * 20}b"'),
    ],
)
def test_a_miss_names_the_first_difference(real, simulated, shown):
    assert str(Run().compare(real, simulated).difference) == shown


@seeded
@given(values, values)
def test_with_no_generated_value_in_them_replies_match_only_if_exact(one, other):
    for pair in ((one, one), (one, other)):
        result = Run().compare(*map(json.dumps, pair))
        assert result.match == result.exact == (result.difference is None)


def test_a_write_may_stamp_a_time_that_an_older_record_shares_but_a_read_shows_the_stored_one():
    older, last, later = (f"2030-01-01T10:00:{second}Z" for second in ("05", "07", "30"))

    def run():
        shared = Run()
        rules = MatchRules(GENERATED, writers={"write"})
        shared.matcher = Matcher(rules, [GivenValues([older, last])], clock=to_seconds(last))
        return shared

    assert not run()({"id": 1, "created": last}, {"id": 1, "created": later})
    assert not run()({"id": 0, "created": older}, {"id": 0, "created": later}, "write")
    assert not run()({"id": 2, "created": last}, {"id": 2, "created": older}, "write")
    wrote = run()
    assert wrote({"id": 2, "created": last}, {"id": 2, "created": later}, "write")
    assert wrote({"id": 2, "created": last}, {"id": 2, "created": later})
    assert not wrote({"id": 1, "created": last}, {"id": 1, "created": "2030-01-01T10:00:31Z"})
    quiet = run()
    assert quiet("ok", "ok", "write")
    assert quiet({"id": 2, "created": last}, {"id": 2, "created": later})
    assert not Run([last])({"id": 2, "created": last}, {"id": 2, "created": later}, "write")  # a reset back end
