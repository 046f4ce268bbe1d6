"""A list of faults as JSON text, which is how a command line gives one."""

import pytest
from support import KEY_VALUE, run_cli

import simlayer

SECOND_FAILS = '[{"kind": "error", "at": [2], "message": "It broke"}]'


def test_simulations_and_wrappers_take_it(store):
    for env in (store.start(faults=SECOND_FAILS), simlayer.with_faults(store.start(), SECOND_FAILS)):
        assert [bool(env.step("list").fault) for _ in range(3)] == [False, True, False]


def test_play_takes_it(write_world):
    done = run_cli("play", write_world(KEY_VALUE), "--faults", SECOND_FAILS, input="list\nlist\n")
    assert done.stdout.count("It broke") == 1, done.stderr


def test_a_file_whose_name_starts_with_a_bracket_is_still_read(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "[old].yaml").write_text("- kind: timeout")
    assert store.start(faults="[old].yaml").step("list").fault["kind"] == "timeout"


@pytest.mark.parametrize(
    ("text", "message"), [("[{kind: error}]", "not valid JSON"), ("error", r"""give '\[{"kind": "error"}\]'""")]
)
def test_other_text_is_refused_with_the_cause(store, text, message):
    with pytest.raises(simlayer.InputError, match=message):
        store.start(faults=text)
