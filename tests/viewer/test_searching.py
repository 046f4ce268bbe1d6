import pytest

from simlayer.core.records import Episode, Step
from simlayer.viewer.searching import search

STEPS = [
    Step("note", {"id": "T-17", "text": 'say "hi"\nnow'}, '{"owner":"Zo\\u00eb","url":"a\\/b"}'),
    Step("read", {}, "x" * 500 + "(needle)" + "y" * 500),
]
EPISODES = [Episode(id="run-7", domain="mcp", task="Close the ticket", steps=STEPS)]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        (" t-17 ", (1, "call", "T-17")),
        ('note {"id": "T-17"', (1, "call", 'note {"id": "T-17"')),
        ('"id":"T-17"', (1, "call", '"id": "T-17"')),
        ('say "hi" now', (1, "call", 'say \\"hi\\"\\nnow')),
        ('"owner": "Zoë"', (1, "reply", '"owner":"Zo\\u00eb"')),
        ("a/b … and 1,200 more characters", (1, "reply", "a\\/b")),
        ("RUN-7", (None, "id", "run-7")),
        ("the  ticket", (None, "task", "the ticket")),
    ],
)
def test_text_is_found_however_it_was_copied(query, found):
    assert [(hit.step, hit.part, hit.match) for hit in search(EPISODES, query)] == [found]


def test_a_match_far_into_a_reply_is_shown_with_its_surroundings():
    [hit] = search(EPISODES, "(needle)")
    assert (hit.before, hit.match, hit.after) == ("…" + "x" * 120, "(needle)", "y" * 120 + "…")


@pytest.mark.parametrize("query", ["T-18", ".*", "…"])
def test_a_query_is_no_pattern(query):
    assert search(EPISODES, query) == []
