"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

WorldPath = Annotated[Path, typer.Argument(metavar="WORLD", help="A world's folder.")]
WorldOutput = Annotated[Path, typer.Option("-o", "--output", metavar="WORLD", help="The folder to write.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Force = Annotated[bool, typer.Option("--force", help="Replace what is at the output path.")]
Seed = Annotated[int, typer.Option(help="The same seed and actions give the same observations.")]
TaskId = Annotated[str | None, typer.Option("--task", metavar="ID", help="Start as this task of the world does.")]
Strict = Annotated[bool, typer.Option("--strict", help="Fail rather than guess.")]
Model = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="A language model: served at --base-url, or a local name or folder."),
]
BaseUrl = Annotated[str | None, typer.Option(metavar="URL", help="An OpenAI-compatible server, ending in /v1.")]
AnswerWith = Annotated[
    str | None, typer.Option(metavar="SOURCES", help="Keep only these of rule,recording,model,guess.")
]
AllowCode = Annotated[bool, typer.Option("--allow-code", help="Permit code in the world's folder to run.")]
Ray = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Work on this Ray cluster: HOST:PORT, or auto.")]
Redact = Annotated[list[str] | None, typer.Option("--redact", metavar="REGEX", help="Also keep these off the disk.")]
RedactEnv = Annotated[
    list[str] | None, typer.Option("--redact-env", metavar="VAR", help="Also keep this variable's value off the disk.")
]
