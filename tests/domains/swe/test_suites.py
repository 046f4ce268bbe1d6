"""Reading what test runners print."""

import pytest

from simlayer.domains.swe import suites


@pytest.mark.parametrize(
    ("output", "passed", "has_failures"),
    [
        ("FAILED a.py::test_b\n1 failed, 96 passed, 7 skipped in 0.31s\n", 96, True),
        ("log: 3 failed\n97 passed, 2 xfailed in 0.31s\n", 97, False),
        ("Ran 5 tests in 0.1s\n\nFAILED (failures=1, skipped=1, expected failures=2)\n", 3, True),
        ("# tests 153\n# pass  151\n# fail  2\n", 151, True),
        ("# tests 4\n# pass 4\n# fail 0\n", 4, False),
        ("  8 passing (5ms)\n  1 pending\n  2 failing\n", 8, True),
        ("Test Suites: 1 passed, 1 total\nTests:       6 passed, 6 total\n", 6, False),
        ("9 examples, 1 failure, 2 pending\n", 6, True),
    ],
)
def test_summaries(output, passed, has_failures):
    assert suites.summary_of(output) == (passed, has_failures)


def test_what_a_passing_run_must_print_again():
    outputs = ["# tests 3\n# pass  3\n\n# ok\n", "> node ok.js\nAll tests passed!\ntook 3 ms\n", "ok in 3 ms\n"]
    assert list(map(suites.words_of_success, outputs)) == ["# pass  3", "All tests passed!", None]
    assert suites.shows_failure("# pass  2\n# fail  1\n")
