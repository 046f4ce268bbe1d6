import pytest

from simlayer.tasks.answers.prose import answers


@pytest.mark.parametrize(
    ("answer", "is_right"),
    [("It is 1.2.3.", True), ("It is v1.2.3", True), ("It is 7.1.2.3", False), ("It is 1.2.3.4 now", False)],
)
def test_a_version_is_read_whole(answer, is_right):
    assert answers(answer, "1.2.3") == is_right
