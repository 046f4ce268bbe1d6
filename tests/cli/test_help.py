"""`--help` lists every command under a heading, with its whole summary."""

import pytest
import typer
from typer.testing import CliRunner

from simlayer.cli import app
from simlayer.cli.help import GROUPS

COMMANDS = typer.main.get_command(app).commands


def test_every_command_is_in_one_group():
    assert sorted(name for names in GROUPS.values() for name in names) == sorted(COMMANDS)


@pytest.mark.parametrize("group", ["", "bench", "invent", "train"])
def test_no_summary_is_cut_off(group):
    shown = " ".join(CliRunner().invoke(app, [*group.split(), "--help"], terminal_width=60).output.split())
    for name, command in (COMMANDS[group].commands if group else COMMANDS).items():
        first_sentence = " ".join(command.help.split()).split(". ")[0]
        assert f"{name} {first_sentence}".replace(" ", "") in shown.replace(" ", "")
    assert group or all(f"{heading}:" in shown for heading in GROUPS)
