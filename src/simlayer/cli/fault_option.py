"""The options with which several commands steer a simulation."""

from typing import Annotated

import typer

FaultsOption = Annotated[
    str | None,
    typer.Option(
        "--faults", metavar="FILE|PROFILE", help="A YAML file of faults, or a profile: none, mild, moderate, harsh."
    ),
]
Instruction = Annotated[
    str | None, typer.Option(metavar="TEXT", help="Tell the language model how the environment should behave.")
]
