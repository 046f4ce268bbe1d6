import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

import simlayer
from simlayer.core.errors import InputError
from simlayer.core.jsontext import NOT_JSON
from simlayer.rules.layouts.layout import Layout
from simlayer.rules.layouts.line import Line
from simlayer.rules.layouts.spec import LayoutSpec
from simlayer.rules.rule import Rule, fire_first
from simlayer.rules.spec import RuleSpec
from simlayer.storage.document import SpecError
from simlayer.world.folder import read_folder, write_folder


def layout(*lines, **options):
    return Layout(msgspec.convert({"lines": lines, **options}, LayoutSpec))


@pytest.mark.parametrize(
    ("line", "value", "text"),
    [
        ("{a|number}", -3, "-3"),
        ("${a|number:,.2f}", 1234.5, "$1,234.50"),
        ("{a|list}", ["x", "y z"], "x, y z"),
        ("{a|list:;|or:none}", [], "none"),
        ("[{a|flag:x/ }]", False, "[ ]"),
        ("{a|date:%-m/%-d/%Y, %-I:%M %p}", "2027-03-04T15:07:00", "3/4/2027, 3:07 PM"),
        ("Got: {a|json:indent2}.", {"b": [1]}, 'Got: {\n  "b": [\n    1\n  ]\n}.'),
        ("{a|json:python}", [None, "x"], "[None, 'x']"),
        ("{a|title}", "in_use", "In Use"),
        ("{a|upper:title}", "High", "HIGH"),
        ("{a|lower}/{a|dashes}/{a}", "To Do", "to do/To-Do/To Do"),
        ("{a|lookup:open=○;done=✔} {a}", "done", "✔ done"),
        ("{a|csv},", 'x, "y"', '"x, ""y""",'),
        ('<b c="{a|xml:"}">', '<&">', '<b c="&lt;&amp;&quot;&gt;">'),
        ("| {a|cell} |", "x|y", r"| x\|y |"),
        ("{a|pad:>5}!", "x", "    x!"),
        ("{{{a}}}", "x", "{x}"),
    ],
)
def test_a_filter_writes_a_value_and_reads_it_back(line, value, text):
    assert layout(line).render({"a": value}) == text
    assert layout(line).parse(text) == {"a": value}


def test_a_title_may_hold_the_marks_that_surround_it():
    line = layout("{?[{rank}] ?}{id} - {title} ({status}){? (done: {done|number})?}")
    assert line.parse("T-1 - a - b (c) (open) (done: 0)") == {
        "id": "T-1",
        "title": "a - b (c)",
        "status": "open",
        "done": 0,
    }


def test_groups_under_headings_are_one_flat_list():
    groups = layout({"each": "rows", "heading": ["{state} ({rows|count})"], "lines": ["- {name}"], "between": [""]})
    data = {"rows": [{"state": "a", "name": "x"}, {"state": "a", "name": "y"}, {"state": "b", "name": "z"}]}
    assert groups.render(data) == "a (2)\n- x\n- y\n\nb (1)\n- z"
    assert groups.parse(groups.render(data)) == data


def test_groups_are_put_in_their_stated_order():
    groups = layout({"each": "rows", "heading": ["{state}:"], "order": ["new", "old"], "lines": ["{n}"]})
    rows = [{"state": state, "n": n} for n, state in enumerate(["old", "new", "old"])]
    assert groups.render({"rows": rows}) == "new:\n1\nold:\n0\n2"


def test_only_an_unsure_rule_shows_a_record_that_lacks_fields():
    def reply(sure_if):
        card = LayoutSpec(lines=["{name}: {size|number}"])
        fired = fire_first([Rule(RuleSpec(tool="t", json={"name": "a"}, layout=card, sure_if=sure_if))], {"state": {}})
        return fired and fired.reply.text

    assert (reply("true"), reply("false")) == (None, "a: unknown")


def test_a_wrong_count_does_not_parse():
    listing = layout("{rows|count} rows", {"each": "rows", "lines": ["- {.}"]})
    assert listing.parse("1 rows\n- a") == {"rows": ["a"]}
    assert listing.parse("2 rows\n- a") is NOT_JSON


NOTES = layout(
    "# {notes|count} {notes|count|plural:note/notes}",
    {
        "each": "notes",
        "between": [""],
        "otherwise": ["None."],
        "lines": [
            "{#}. {title}{? (size {size|number})?}",
            {"when": "tags", "lines": ["Tags: {tags|list}"]},
            {"when": "pinned", "lines": ["Pinned"]},
            {"multiline": "Body: {body}"},
            "End",
        ],
    },
)
words = st.text("ab :-é", min_size=1, max_size=8)
notes = st.fixed_dictionaries(
    {
        "title": words,
        "tags": st.lists(words, max_size=3),
        "pinned": st.booleans(),
        "body": st.text("ab\n ", max_size=9),
    },
    optional={"size": st.integers(-5, 10**6)},
)


@given(st.lists(notes, max_size=4))
def test_rendered_data_parses_back(items):
    assert NOTES.parse(NOTES.render({"notes": items})) == {"notes": items}


@given(st.lists(st.sampled_from(["# 1 note", "1. a", "1. a (size 01)", "Tags: ", "Pinned", "Body: x", "End", ""])))
def test_whatever_parses_renders_back(lines):
    text = "\n".join(["# 1 note", *lines, "End"])
    assert (data := NOTES.parse(text)) is NOT_JSON or NOTES.render(data) == text


def test_each_line_is_read_a_bounded_number_of_times(monkeypatch):
    reads, read = [], Line.read
    monkeypatch.setattr(Line, "read", lambda line, text: reads.append(text) or read(line, text))
    ambiguous = layout({"each": "a", "lines": ["{x}", {"each": "b", "lines": ["{y}", {"multiline": "{z}"}]}]}, "End")
    assert ambiguous.parse("line\n" * 2000) is NOT_JSON
    assert len(reads) <= 3 * 2001


def test_a_long_line_that_nearly_fits_is_refused_without_backtracking():
    # A pattern that backtracked would not finish.
    line = layout("{a} {b} {c|word} ({d}) {e|number} {f}!")
    assert line.parse("x y (z) 1 " * 100_000) is NOT_JSON


def test_xml_entities_are_not_expanded():
    element = layout({"multiline": "{prolog}"}, "<a>{text|xml}</a>", newline="none")
    assert element.parse('<!DOCTYPE a [<!ENTITY e "long">]><a>&amp;e;</a>')["text"] == "&e;"
    assert element.parse('<!DOCTYPE a [<!ENTITY e "long">]><a>&e;</a>') is NOT_JSON


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("{a|nmber}", "no filter 'nmber'"),
        ("{a", "out of place"),
        ("{? {a}", "lacks the"),
        ("{a|number:999999f}", "takes a format"),
        ({"when": "a", "each": "a", "lines": ["x"]}, "exactly one"),
    ],
)
def test_a_faulty_layout_is_refused(line, problem):
    with pytest.raises(SpecError, match=problem):
        layout(line)


WORLD = """\
format: 2
domain: mcp
tools: [{name: one}, {name: two}]
layouts:
  card:
    lines: ["Name: {name}"]
rules:
- {tool: one, json: {name: Ana}, layout: card}
- {tool: two, json: {name: Bo}, layout: card}
"""


def test_a_named_layout_serves_several_rules_and_is_written_once(tmp_path):
    (tmp_path / "world.yaml").write_text(WORLD)
    write_folder(tmp_path / "copy", read_folder(tmp_path)[0])
    text = (tmp_path / "copy/world.yaml").read_text()
    assert (text.count("Name: {name}"), text.count("layout: card")) == (1, 2)
    assert text.startswith("format: 2")
    assert simlayer.load(tmp_path / "copy").start().step("two", {}).text == "Name: Bo"


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [("{name}", "{name|big}", r"world.yaml:6.*no filter 'big'"), ("  card:", "  crd:", r"yaml:8.*no layout 'card'")],
)
def test_a_mistake_in_a_world_names_its_line(tmp_path, old, new, problem):
    (tmp_path / "world.yaml").write_text(WORLD.replace(old, new))
    with pytest.raises(InputError, match=problem):
        simlayer.load(tmp_path)
