"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(metavar: str, text: str, *names: str, **limits: Any) -> Any:
    """`typer.Option`, for a command with so many that each should fit on a line."""
    return typer.Option(*names, metavar=metavar, help=text, **limits)


WorldPath = Annotated[Path, typer.Argument(metavar="WORLD", help="A world's folder.")]
WorldOutput = Annotated[Path, typer.Option("-o", "--output", metavar="WORLD", help="The folder to write.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Force = Annotated[bool, typer.Option("--force", help="Replace what is at the output path.")]
Seed = Annotated[int, typer.Option(help="The same seed and actions give the same observations.")]
TaskId = Annotated[str | None, typer.Option("--task", metavar="ID", help="Start from this task's initial state.")]
FaultsOption = Annotated[
    str | None,
    typer.Option(
        "--faults",
        metavar="FAULTS",
        help="A YAML file or JSON list of faults, or a profile: none, mild, moderate, harsh.",
    ),
]
Instruction = Annotated[
    str | None, typer.Option(metavar="TEXT", help="Tell the language model how the environment should behave.")
]
Strict = Annotated[bool, typer.Option("--strict", help="Fail rather than guess, and say why no rule applied.")]
Model = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="A language model: served at --base-url, or a local name or folder."),
]
BaseUrl = Annotated[str | None, typer.Option(metavar="URL", help="An OpenAI-compatible server, ending in /v1.")]
AnswerWith = Annotated[
    str | None,
    typer.Option(metavar="SOURCES", help="Let only these sources answer: any of rule,code,recording,model,guess."),
]
AllowCode = Annotated[
    bool, typer.Option("--allow-code", help="Run the world's tools.py with your rights, not in a sandbox.")
]
Ray = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Work on this Ray cluster: HOST:PORT, ray://HOST:PORT or auto.")
]
Host = Annotated[
    str,
    typer.Option("--host", metavar="ADDRESS", help="Where to listen for HTTP. Beyond loopback, set SIMLAYER_TOKEN."),
]
AllowHosts = Annotated[
    list[str] | None, typer.Option("--allow-host", metavar="NAME", help="A further name to accept in Host and Origin.")
]
Redact = Annotated[
    list[str] | None,
    typer.Option("--redact", metavar="REGEX", help="Also treat matches as secrets; with a group, only that part."),
]
RedactEnv = Annotated[
    list[str] | None, typer.Option("--redact-env", metavar="VAR", help="Also treat this variable's value as a secret.")
]
