"""Changing `world.yaml` in place."""

import pytest
from msgspec.structs import replace

from simlayer.rules.spec import RuleSpec
from simlayer.storage.document import Document, convert
from simlayer.world.folder import spec_yaml
from simlayer.world.spec import WorldSpec
from simlayer.world.spec_editing import edited_text

BY_HAND = """\
# The header
format: 1
domain: mcp  # beside
description: >
  Folded text
  # that is no comment
    and is indented
x_shared: &shared {when: '1 == 1', day: 2024-05-01, ok: no, size: 1e3, none: ~}
defaults: {tag: '#1', face: "\\ud83d\\ude00 é", again: *shared}

rules:
# About the first
- tool: a
  x_owner: platform
  text: | # the block's own
    One

    # Two
  is_error: false
  # code: 3

# About the second
- tool: b  # beside the second
  json: [1, 2]

tools:
- name: a
- name: b
# The end
"""


def edited(text, change):
    document = Document("world.yaml", text)
    spec = change(convert(document.data, WorldSpec))
    result = edited_text(document, spec)
    assert convert(Document("world.yaml", result).data, WorldSpec) == spec
    return result


def with_rule(spec):
    return replace(spec, rules=[*spec.rules, RuleSpec(tool="c", text="new")])


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_all_that_did_not_change_keeps_its_spelling(newline):
    text = BY_HAND.replace("\\ud83d\\ude00", "x")
    expected = text.replace("\ntools:", "\n- tool: c\n  text: new\n\ntools:")
    assert edited(text.replace("\n", newline), with_rule) == expected.replace("\n", newline)


def test_a_comment_follows_its_rule_when_the_one_before_is_removed():
    text = edited(BY_HAND, lambda spec: replace(spec, rules=[replace(spec.rules[1], json=[3])]))
    assert "# About the second\n- tool: b  # beside the second\n  json: [3]\n" in text
    assert "was on 'a' in `rules`, which learning again removed.\n# About the first\n" in text


@pytest.mark.parametrize(
    "text",
    [
        '{"format": 1, "domain": "mcp", # one\n "rules": [ # two\n {"tool": "a", "text": "x"}]} # three',
        "# one\n---\nformat: 1\ndomain: mcp\nrules:\n"
        "    - # two\n      tool: a\n      text: 'x\n        y'\n...\n# three\n",
        "format: 1 # one\ndomain: mcp\ninstruction: |+\n  x\n\n# two\n"
        "x_a: &a {tool: a, text: x}\nrules: [{<<: *a}] # three\n",
        "format: 1\t# one\ndomain:\tmcp\ndescription: é😀\tb # two\ninstruction: |2 # three\n  \tx\n",
        "format: 1 # one\ndomain: mcp\nrules: [] # two\ninstruction: |\n  x\n # three\n",
    ],
)
def test_comments_stay_in_any_layout(text):
    result = edited(text, with_rule)
    assert [result.count(f"# {word}") for word in ("one", "two", "three")] == [1, 1, 1]


def test_text_that_ends_in_a_blank_line_is_written_so_that_it_reads_back():
    spec = WorldSpec(format=1, domain="mcp", instruction="Hi\n\n", tools=[{"name": "a"}])
    assert convert(Document("world.yaml", spec_yaml(spec)).data, WorldSpec) == spec
