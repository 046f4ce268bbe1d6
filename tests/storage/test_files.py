import os
import stat

import pytest

from simlayer.storage import files


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.mark.parametrize("wanted", [0o600, 0o640, 0o664, 0o400])
def test_a_replaced_file_keeps_its_mode_and_its_draft_is_private(tmp_path, wanted):
    (path := tmp_path / "out").touch()
    path.chmod(wanted)
    with files.replacing(path) as file:
        file.write(b"new")
        assert [mode(draft) for draft in tmp_path.glob(".*")] == [0o600]
    assert (mode(path), path.read_bytes(), list(tmp_path.iterdir())) == (wanted, b"new", [path])


def test_a_new_file_or_folder_follows_the_umask(tmp_path):
    files.write_json(tmp_path / "file", 1)
    with files.draft_folder(tmp_path / "folder") as draft:
        files.move_over(draft, tmp_path / "folder")
    assert {path.name: mode(path) for path in tmp_path.iterdir()} == {"file": 0o644, "folder": 0o755}


def test_a_replaced_folder_keeps_its_modes_throughout(tmp_path):
    (folder := tmp_path / "out").mkdir(mode=0o750)
    (folder / "inner").mkdir(mode=0o700)
    (folder / "inner" / "kept").touch(mode=0o600)
    (folder / "dropped").touch()
    with files.draft_folder(folder) as draft:
        assert mode(draft.parent) == 0o700
        (draft / "inner").mkdir()
        (draft / "inner" / "kept").write_text("new")
        files.move_over(draft, folder)
    assert {path.name: mode(path) for path in tmp_path.rglob("*")} == {"out": 0o750, "inner": 0o700, "kept": 0o600}
    assert (folder / "inner" / "kept").read_text() == "new"


def test_a_folder_stays_when_its_successor_cannot_be_moved_in(tmp_path, monkeypatch):
    (folder := tmp_path / "out").mkdir()
    (folder / "old").touch()
    rename = type(folder).rename

    def interrupted(source, target):
        if source.name == "draft":
            raise KeyboardInterrupt
        return rename(source, target)

    monkeypatch.setattr(type(folder), "rename", interrupted)
    with pytest.raises(KeyboardInterrupt), files.draft_folder(folder) as draft:
        files.move_over(draft, folder)
    assert list(tmp_path.rglob("*")) == [folder, folder / "old"]
