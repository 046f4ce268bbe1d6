"""A draft of frozen state does what plain dicts and lists do."""

import copy
import heapq
import json
import pickle  # noqa: F401  (the operations use it)
from collections import Counter, defaultdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simlayer.code.drafts import NotJson, draft_of, finished
from simlayer.core.overlay import flatten
from simlayer.core.state import freeze

# Each is run with `x` as some container of the state, `y` as another, `k` as a key or place, and `v` as a new value.
ON_EITHER = """
x[k]; x[k] = v; del x[k]; x.pop(k); len(x); bool(x); k in x; list(x); list(reversed(x)); x.clear(); repr(x); x == y
x != y; json.dumps(x); json.dumps(x, indent=1, sort_keys=True); touch(copy.deepcopy(x)); touch(copy.copy(x))
touch(x.copy()); x == json.loads(json.dumps(x)); json.loads(json.dumps(x)) == x; pickle.loads(pickle.dumps(x))
isinstance(x, dict), isinstance(x, list); x[k] = v\\ touch([v]); x[k] = x[k]; touch([x[k]]); x[k] = x.pop(k); [x] == [y]
"""
ON_DICTS = """
x.get(k); touch([x.get(k, v)]); touch([x.setdefault(k, v)]); x.pop(k, 7); touch([x.popitem()[1]]); x.update({k: v})
x.update(a=v); x |= {k: v}; touch(dict(x)); touch({**x}); touch(x | {k: v}); touch({k: v} | x); touch(x | y)
touch(list(x.values())); touch(dict(x.items())); sorted(x.keys()); x.keys() & {k}; x.get(3); touch(dict(**x))
x['twin'] = x[k]\\ touch([x['twin']]); touch(defaultdict(list, x)); x.pop(k)\\ x[k] = v; '{a}'.format_map(x)
"""
ON_LISTS = """
x.append(v); x.append(v)\\ touch([x[-1]]); x.extend([v, 1]); x.insert(k, v); x.reverse(); x.sort(key=repr); x += [v]
touch([x.pop()]); touch(x[1:3]); touch(x[::-1]); touch(x[-2:]); x[1:2] = [v, 2]; del x[:2]; touch(x + [v])
touch([v] + x)
touch(x + y); touch(x * 2); x.count(1); x.index(x[k]); x.remove(x[k]); touch(sorted(x, key=repr)); touch(list(x))
touch([*x]); touch(tuple(x)); x[:] = [each for each in x if each != 1]; x.append(x[k])\\ touch([x[-1]]); x[-1]; v in x
x[0], x[-1] = x[-1], x[0]; x < y; ','.join(x); x.extend(x)
"""


def statements(text):
    return [each.strip().replace("\\", ";") for line in text.strip().splitlines() for each in line.split("; ")]


def touch(container):
    """Change what the container holds, through whatever it hands out."""
    for item in list(container.values() if isinstance(container, dict) else container)[:3]:
        if isinstance(item, dict):
            item["touched"] = item.get("touched", 0) + 1
        elif isinstance(item, list):
            item.append("touched")
    return container


def start():
    return {
        "a": {"a": {"a": 1, "b": [1, {"a": True}]}, "b": []},
        "b": [{"a": 1.0}, [1, 2], "text", {"a": {}}],
        "c": {key: {"a": [n]} for n, key in enumerate(["a", "b", *map(str, range(40))])},
        "d": {key: {"a": n} for n, key in enumerate(["b", "a", *map(str, range(260))])},
        "e": [{"a": n} for n in range(260)],
    }


def reach(state, path):
    for key in path:
        key = key if isinstance(state, dict) else "abcde".index(key)
        if (key in state if isinstance(state, dict) else key < len(state)) and isinstance(state[key], dict | list):
            state = state[key]
    return state


def perform(state, step):
    path, other, choice, key, value = step
    x = reach(state, path)
    choices = statements(ON_EITHER) + statements(ON_DICTS if isinstance(x, dict) else ON_LISTS)
    code = choices[choice % len(choices)]
    names = globals() | {"x": x, "y": reach(state, other), "v": copy.deepcopy(value)}
    names["k"] = "abcde"[key] if isinstance(x, dict) else key
    try:
        try:
            return code, json.dumps(eval(code, names), default=sorted)
        except SyntaxError:
            return code, exec(code, names)
    except (LookupError, TypeError, ValueError) as error:
        return code, type(error)


PATHS = st.text("abcde", max_size=3)
STEPS = st.tuples(PATHS, PATHS, st.integers(0, 999), st.integers(-2, 4), st.sampled_from([1, True, {"a": []}, [{}]]))
FROZEN = freeze(start())


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.lists(STEPS, max_size=6), min_size=1, max_size=4))
def test_any_calls_give_what_they_give_on_plain_data(calls):
    plain, state = start(), FROZEN
    for steps in calls:
        draft = draft_of(state)
        for step in steps:
            assert perform(draft, step) == perform(plain, step)
        state, plain = finished(draft), json.loads(json.dumps(plain))  # aliases end with the call
    assert json.dumps(flatten(state)) == json.dumps(plain)
    assert json.dumps(FROZEN) == json.dumps(start())


@pytest.mark.parametrize("path", "abcde")
def test_each_operation_gives_what_it_gives_on_plain_data(path):
    for choice in range(len(statements(ON_EITHER) + statements(ON_LISTS))):
        plain, draft, step = start(), draft_of(FROZEN), (path, path.translate({100: "c"}), choice, 1, {"a": []})
        assert perform(draft, step) == perform(plain, step)
        assert json.dumps(flatten(finished(draft))) == json.dumps(plain), perform(start(), step)[0]


def test_a_wide_draft_equals_an_untouched_copy():
    draft = draft_of(freeze({"a": [FROZEN["d"]], "b": [FROZEN["d"]], "c": [FROZEN["d"]], "d": [FROZEN["d"]]}))
    assert draft["b"][0] in draft["a"]
    assert draft["d"][0] is not None and draft["c"] == draft["d"]


def test_only_what_changed_is_copied():
    draft = draft_of(FROZEN)
    json.dumps(draft)
    assert finished(draft) is FROZEN
    draft["d"]["a"]["a"] = 5
    after = flatten(finished(draft))
    assert after["e"] is FROZEN["e"]
    assert after["d"]["b"] is FROZEN["d"]["b"]


def test_a_read_of_a_state_with_overlays_changes_nothing():
    draft = draft_of(FROZEN)
    draft["d"]["new"], draft["e"][0]["a"] = 1, 2
    state = finished(draft)
    draft = draft_of(state)
    assert draft["d"]["new"] + draft["e"][0]["a"] + len(list(draft["d"])) + len(list(draft)) == 271
    assert finished(draft) is state


def test_tuples_and_kinds_of_dict_become_plain_json():
    assert json.dumps(finished({"a": (1, 2), "b": Counter("xx"), "c": defaultdict(list)})) == (
        '{"a": [1, 2], "b": {"x": 2}, "c": {}}'
    )


@pytest.mark.parametrize("place", "ad")
@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        (1, 1, " has the key 1, but"),
        ("k", {"s": {1}}, "['k']['s'] is a set, not JSON"),
        ("k", [float("nan")], "['k'][0] is nan, which"),
    ],
)
def test_what_json_cannot_hold_is_refused_with_its_place(place, key, value, message):
    draft = draft_of(FROZEN)
    draft[place][key] = value
    with pytest.raises(NotJson) as caught:
        finished(draft)
    assert caught.value.describe("state").startswith(f"state[{place!r}]{message}")


def test_heapq_works_on_a_short_list_and_is_refused_on_a_wide_one():
    draft = draft_of(freeze({"short": [1, 3], "wide": list(range(300))}))
    heapq.heappush(draft["short"], 0)
    assert finished(draft)["short"] == [0, 3, 1]
    for change in (heapq.heapify, heapq.heappop, lambda items: heapq.heappush(items, 0)):
        with pytest.raises(TypeError, match="heapq cannot"):
            change(draft_of(freeze(list(range(300)))))
