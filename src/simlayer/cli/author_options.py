"""What `learn` and `new` share when a model or a coding agent writes `tools.py`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from simlayer.cli.options import option
from simlayer.cli.output import printable

if TYPE_CHECKING:
    from simlayer.authoring.rounds import Round

AuthorModel = Annotated[str | None, option("NAME", "A language model that writes the tools in Python.", "--model")]
Coder = Annotated[
    str | None, option("'CMD {prompt}'", "A coding agent that writes the tools in Python. It runs with your rights.")
]
MostRounds = Annotated[int, option("N", "The most rounds of writing and checking.", "--rounds", min=1)]
MostTokens = Annotated[int, option("N", "The most tokens that --model reads and writes in all.", "--max-tokens", min=1)]
MostSeconds = Annotated[float, option("SECONDS", "The most time that the author gets in all.", "--timeout", min=0.001)]


def print_rounds(rounds: Sequence["Round"]) -> None:
    for number, each in enumerate(rounds, 1):
        print(
            printable(f"Round {number} ({each.seconds:.0f} s): {'kept' if each.kept else f'not kept: {each.reason}'}")
        )
