import re
from collections import Counter

from support import shared

import simlayer
from simlayer.formats.importer import import_logs

LOG = """Question: Where do terns go?
Thought 1: I should search.
Action 1: Search[Tern [bird]]
Observation 1: Terns are seabirds.
They migrate.
Thought 2: Hm.
Action 2: I give up
Observation 2: Invalid action.
Action 3: Finish[South]
Observation 3: Answer is CORRECT
Correct answer: South

Question: And skuas?
Action 1: Lookup[skua]
Observation 1: No Results

------------- BEGIN HALTED AGENTS --------------

Question: Cut off?
Action 1: Search[Skua]
"""


def test_a_transcript_becomes_an_episode_for_each_question(tmp_path):
    (tmp_path / "log.txt").write_text(LOG)
    result = import_logs([tmp_path / "log.txt"], tmp_path / "e.jsonl")
    first, second = simlayer.read_episodes(tmp_path / "e.jsonl")
    assert (first.domain, first.task) == ("search", "Where do terns go?")
    assert [(step.tool, step.arguments, step.observation) for step in (*first.steps, *second.steps)] == [
        ("Search", {"query": "Tern [bird]"}, "Terns are seabirds.\nThey migrate."),
        ("Finish", {"answer": "South"}, "Answer is CORRECT"),
        ("Lookup", {"keyword": "skua"}, "No Results"),
    ]
    assert [skipped.first.rpartition(":")[2] for skipped in result.skipped] == ["7", "20"]


def test_every_action_of_the_real_log_is_a_step(tmp_path):
    [log] = shared("data/react-wikipedia").glob("*.txt")
    result = import_logs([log], tmp_path / "e.jsonl")
    steps = [step for episode in simlayer.read_episodes(tmp_path / "e.jsonl") for step in episode.steps]
    text = log.read_text(encoding="utf-8")
    assert Counter(step.tool for step in steps) == Counter(re.findall(r"(?m)^Action \d+: (\w+)", text))
    assert (result.episodes, result.skipped) == (len(re.findall("(?m)^Question: ", text)), [])
