import os

import pytest

from simlayer.core.errors import InputError
from simlayer.core.state import freeze
from simlayer.domains.terminal import files
from simlayer.domains.terminal.snapshot import Scanner, read_directory

STATE = freeze(
    {"cwd": "/p", "files": {"/p/d/a": {"text": "x", "mode": "755"}, "/p/l": {"type": "symlink", "target": "d"}}}
)


def test_a_write_goes_through_links_makes_parents_and_keeps_the_mode():
    state = files.write(files.write(STATE, "l/a", "y"), "l/e/f", b"\xff")
    assert (files.lookup(state, "d/a").data, files.lookup(state, "d/a").mode) == (b"y", 0o755)
    assert state["files"]["/p/d/e/f"] == {"type": "file", "base64": "/w=="}
    assert files.lookup(STATE, "d/a").data == b"x"


def test_a_directory_outlives_its_last_file():
    assert files.listdir(files.remove(STATE, "d/a"), "d") == []


@pytest.mark.parametrize(
    ("path", "error"), [("", FileNotFoundError), ("l", IsADirectoryError), ("d/a/b", NotADirectoryError)]
)
def test_a_write_fails_as_the_kernels_would(path, error):
    with pytest.raises(error):
        files.write(STATE, path, "y")


@pytest.mark.parametrize(
    ("held", "message"),
    [
        ({"/a": 1}, "a file is text"),
        ({"/a": {"mode": "rw"}}, "mode must"),
        ({"/a": "", "/a/b": ""}, "must be a directory"),
    ],
)
def test_a_malformed_state_is_refused_by_path(held, message):
    with pytest.raises(InputError, match=f"'/a'.*{message}"):
        files.validate(freeze({"files": held}))


def test_relative_paths_are_made_absolute():
    assert files.validate(freeze({"cwd": "/p", "files": {"./a": ""}}))["files"] == {"/p/a": ""}


def test_files_survive_a_trip_to_the_host_and_links_are_not_followed(tmp_path):
    held = {**STATE["files"], "/p/out": {"type": "symlink", "target": str(tmp_path)}}
    files.dump(held, tmp_path / "copy", "/p")
    loaded = read_directory(tmp_path / "copy")
    assert {path.removeprefix("/project"): files.decode(file) for path, file in loaded.items()} == {
        path.removeprefix("/p"): files.decode(file) for path, file in held.items()
    }


def test_a_file_whose_directory_can_no_longer_be_searched_keeps_what_it_held(tmp_path, monkeypatch):
    (tmp_path / "a").write_text("x")
    scanner, stat = Scanner(tmp_path, "/p", lambda path: False), os.stat
    before = dict(scanner.scan())

    def refuse(path, **options):  # as after `chmod 644` on the directory, which would not stop root
        if path == "a":
            raise PermissionError
        return stat(path, **options)

    monkeypatch.setattr(os, "stat", refuse)
    assert dict(scanner.scan()) == before == {"/p/a": "x"}
