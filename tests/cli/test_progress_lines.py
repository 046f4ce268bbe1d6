from simlayer.cli import output


def test_a_pipe_gets_no_line_twice(monkeypatch, capsys):
    monkeypatch.setattr(output, "_QUIET_SECONDS", -1)
    with output.progress_bar() as progress:
        for done in (0, 1, 0, 1, 2):
            progress("learning", done, 2)
    assert capsys.readouterr().err.splitlines() == ["learning: 0/2", "learning: 1/2", "learning: 2/2"]
