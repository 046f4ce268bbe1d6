import pytest
from bench_rows import row

from simlayer.bench.rows import BenchRow

OPEN, CLOSE, HEADING = "<predicted_observation>", "</predicted_observation>", "**Environment Observation:**"


@pytest.mark.parametrize(
    ("generated", "prediction"),
    [
        (f"<think>x{OPEN}a{CLOSE}", "a"),
        (f"<think>{OPEN}draft{CLOSE}</think>{OPEN} a\n{CLOSE}", "a"),
        (f"{OPEN}a{CLOSE}<think>or {OPEN}b{CLOSE}", "b"),
        (f"{OPEN}draft{CLOSE} no</think> plain", "plain"),
        ("<think>1<think>2</think>3</think>a", "a"),
        ("a<think>1<think>2</think>3", "a"),
        (f"{OPEN}a <think>file</think> b{CLOSE}", "a  b"),
        (f"<THINK>x</THINK>{OPEN.upper()}a{CLOSE.upper()}", "a"),
        (f"{OPEN}a{CLOSE} then {OPEN}never closed", "never closed"),
        (f"{OPEN}a{CLOSE}b{CLOSE}", "a"),
        (f"{OPEN}{CLOSE}", ""),
        ("<think>on and on", "No output"),
        ("a\n### Turn 2\n<state_patch>[]</state_patch>", "a\n### Turn 2\n<state_patch>[]</state_patch>"),
        (f"{HEADING}\na {HEADING}", f"a {HEADING}"),
        (f"So: {HEADING}a", "So: a"),
        ("", None),
    ],
)
def test_a_prediction_is_extracted_as_by_the_official_script(generated, prediction):
    assert BenchRow.of(row("now", gen=generated), "here").prediction == prediction
