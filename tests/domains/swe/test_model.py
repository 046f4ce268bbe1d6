"""What the rules cannot know goes to a language model, which is shown the files involved."""

from models.scripted import observes, says, server  # noqa: F401
from swe_worlds import FIX, numbered, swe_world

BIG = "/project/big.txt"


def test_the_model_sees_the_edited_files_and_its_changes_reach_the_patch(tmp_path, server):  # noqa: F811
    made = [{"op": "add", "path": "/files/~1project~1made.txt", "value": "made\n"}]
    server.will(says(observes("2 passed")), says(observes("done", made)))
    sim = swe_world(tmp_path, load={"model": "m", "base_url": server.url}).start(strict=True)
    sim.step("Edit", FIX)
    assert not server.requests
    assert [sim.step("Bash", {"command": "pytest"}).text for _ in range(2)] == ["2 passed"] * 2
    assert len(server.requests) == 1
    assert "return a + b" in server.last_turn()
    assert "def test_zero" in server.last_turn()
    assert sim.step("Bash", {"command": "python3 make.py"}).source == "model"
    assert sim.step("Read", {"file_path": "made.txt"}).text == numbered(1, "made", "")
    assert "+++ b/made.txt" in sim.step("submit").text


def test_lines_that_the_model_wrote_read_back_the_same(tmp_path, server):  # noqa: F811
    server.will(says(observes(numbered(3, "third", "fourth"))))
    sim = swe_world(tmp_path, None, load={"model": "m", "base_url": server.url}).start(strict=True)
    sim.observe("Read", {"file_path": BIG, "limit": 2}, numbered(1, "first", "second"))
    assert sim.step("Read", {"file_path": BIG, "offset": 3, "limit": 2}).source == "model"
    assert "first\\nsecond" in server.last_turn()
    assert sim.step("bash", {"command": "head -n 4 big.txt"}).text == "first\nsecond\nthird\nfourth\n"
    assert len(server.requests) == 1
