"""Options that the `train` commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from simlayer.models.chat import ChatModel

Output = Annotated[Path, typer.Option("-o", "--output", metavar="FOLDER", help="The folder to write, or to resume.")]
ConfigFile = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="Settings, as YAML.")]
LoraRank = Annotated[int | None, typer.Option(metavar="RANK", help="Train a LoRA, not the full weights.")]


def opened(role: str, name: str | None, base_url: str | None) -> "ChatModel | None":
    from simlayer.models import open_if_named

    needs = f"--{role}-base-url needs --{role}, the name under which the server offers the model"
    return open_if_named(name, base_url, needs)
