import json
import os

import pytest
from support import run_cli

from simlayer.core.errors import InputError
from simlayer.invent.search import batch
from simlayer.invent.search.batch import invent_worlds
from simlayer.invent.search.loading import load_themes

THEMES = load_themes(["music", "wine"])


def files(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.glob("*/*")}


@pytest.mark.slow
def test_a_seed_gives_the_same_worlds_in_any_process_and_when_resumed(tmp_path, monkeypatch):
    arguments = ["invent", "search", "-o", tmp_path / "a", "--seed", 7, "--themes", "wine,music", "--json"]
    done = run_cli(*arguments, env=os.environ | {"PYTHONHASHSEED": "1"})
    assert json.loads(done.stdout)["written"] == 1, done.stderr
    resumed = invent_worlds(tmp_path / "a", THEMES, count=2, seed=7)
    assert (resumed.written, resumed.kept) == (1, 1)

    monkeypatch.setattr(batch, "_WORTH_A_PROCESS", 1)
    seen = []
    invent_worlds(tmp_path / "b", THEMES, count=2, seed=7, jobs=2, progress=lambda *report: seen.append(report[1:]))
    assert files(tmp_path / "a") == files(tmp_path / "b")
    assert seen == [(1, 2), (2, 2)]


def test_worlds_of_another_seed_are_replaced_only_by_force(tmp_path):
    invent_worlds(tmp_path, THEMES[:1], seed=1, tasks=1)
    before = files(tmp_path)
    with pytest.raises(InputError, match="another seed"):
        invent_worlds(tmp_path, THEMES[:1], seed=2, tasks=1)
    assert files(tmp_path) == before
    invent_worlds(tmp_path, THEMES[:1], seed=2, tasks=1, force=True)
    assert files(tmp_path)["0001-music/pages.jsonl"] != before["0001-music/pages.jsonl"]


def test_other_folders_are_never_touched(tmp_path):
    (tmp_path / "0001-music").mkdir()
    (tmp_path / "0001-music" / "world.yaml").write_text("format: 1\ndomain: mcp\n")
    with pytest.raises(InputError, match="not a world that `invent search` made"):
        invent_worlds(tmp_path, THEMES, force=True)
    with pytest.raises(InputError, match="is a world"):
        invent_worlds(tmp_path / "0001-music", THEMES, force=True)
    with pytest.raises(InputError, match="is a file"):
        invent_worlds(tmp_path / "0001-music" / "world.yaml", THEMES)
    assert files(tmp_path) == {"0001-music/world.yaml": b"format: 1\ndomain: mcp\n"}
