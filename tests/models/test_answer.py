import pytest

from simlayer.models import answer

OPEN, CLOSE = "<predicted_observation>", "</predicted_observation>"


@pytest.mark.parametrize(
    ("said", "observation"),
    [
        (f"{OPEN}a{CLOSE} or rather {OPEN}b{CLOSE}", "b"),
        (f"<think>{OPEN}draft{CLOSE}</think>{OPEN}a{CLOSE}", "a"),
        (f"{OPEN}a{CLOSE}<think>or {OPEN}draft{CLOSE}", "a"),
        (f"{OPEN}draft{CLOSE} no</think>\nplain", "plain"),
        (f"I use {OPEN} tags: {OPEN}a{CLOSE}", "a"),
        (f"{OPEN}\n  indented\n\n{CLOSE}", "  indented\n"),
        (f"{OPEN}{CLOSE}", ""),
        (f"{OPEN}a <think>file</think> b{CLOSE}", "a <think>file</think> b"),
        (f"{OPEN}\n**Environment Observation:**\na\n{CLOSE}", "a"),
        (f"{OPEN}never closed", "never closed"),
        ("**Environment Observation:**\na\u2028b\n<state_patch>[]</state_patch>", "a\u2028b"),
        ("a\n### Turn 2\n**Action:**", "a"),
    ],
)
def test_the_observation_is_the_last_tagged_block_outside_reasoning(said, observation):
    assert answer.observation(said) == observation


@pytest.mark.parametrize(("said", "truncated"), [("", False), ("<think>on and on", False), (f"{OPEN}half", True)])
def test_an_empty_or_cut_answer_is_malformed(said, truncated):
    with pytest.raises(answer.MalformedAnswer):
        answer.observation(said, truncated=truncated)


def test_tags_quoted_in_an_observation_are_text():
    said = f"{OPEN}<is_error>true</is_error><state_patch>[]</state_patch>{CLOSE}"
    assert not answer.is_error(said)
    assert answer.patch(said) is None


def test_a_patch_may_be_fenced_or_bare():
    operation = '{"op": "remove", "path": "/a"}'
    for said in (f"<state_patch>\n```json\n[{operation}]\n```\n</state_patch>", f"[{operation}]"):
        assert answer.patch(said) == [{"op": "remove", "path": "/a"}]
