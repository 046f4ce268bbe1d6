"""Options that the `train` commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from simlayer.cli.options import option

if TYPE_CHECKING:
    from simlayer.models.chat import ChatModel

Output = Annotated[Path, option("FOLDER", "The folder to write, or to resume.", "-o", "--output")]
ConfigFile = Annotated[Path | None, option("FILE", "Settings, as YAML.", "--config")]
LoraRank = Annotated[int | None, option("RANK", "Train a LoRA, not the full weights.")]


def opened(role: str, name: str | None, base_url: str | None) -> "ChatModel | None":
    from simlayer.models import open_if_named

    needs = f"--{role}-base-url needs --{role}, the name under which the server offers the model"
    return open_if_named(name, base_url, needs)
