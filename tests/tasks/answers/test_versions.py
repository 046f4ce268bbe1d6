import pytest

from simlayer.tasks.answers.prose import answers


@pytest.mark.parametrize(
    ("answer", "is_right"),
    [("It is 1.2.3.", True), ("It is v1.2.3", True), ("It is 7.1.2.3", False), ("It is 1.2.3.4 now", False)],
)
def test_a_version_is_read_whole(answer, is_right):
    assert answers(answer, "1.2.3") == is_right


def test_a_second_version_in_the_same_place_is_a_second_guess():
    assert not answers("It is 1.2.3. It is 9.9.9.", "1.2.3")
    assert answers("It is 1.2.3, which replaced 1.2.2 last year.", "1.2.3")


def test_a_trailing_zero_counts_in_a_version_and_not_in_a_price():
    assert [answers(said, "2.10", "Which version is it?") for said in ("It is 2.10.", "It is 2.1.")] == [True, False]
    assert not answers("It is 2.10.", "2.1", "Which release is it?")
    assert answers("It is 2.1.", "2.10", "What is the price?")
