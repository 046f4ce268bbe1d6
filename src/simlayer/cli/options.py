"""Arguments and options that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer


def option(metavar: str, text: str, *names: str, **limits: Any) -> Any:
    """`typer.Option`, for one that takes a value: its placeholder and help text, then any names and limits."""
    return typer.Option(*names, metavar=metavar, help=text, **limits)


WorldPath = Annotated[Path, typer.Argument(metavar="WORLD", help="A world's folder.")]
WorldOutput = Annotated[Path, option("WORLD", "The folder to write.", "-o", "--output")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Force = Annotated[bool, typer.Option("--force", help="Replace what is at the output path.")]
Seed = Annotated[int, typer.Option(help="The same seed and actions give the same observations.")]
FaultsOption = Annotated[
    str | None,
    option("FAULTS", "A YAML file or JSON list of faults, or a profile: none, mild, moderate, harsh.", "--faults"),
]
Instruction = Annotated[str | None, option("TEXT", "Tell the language model how the environment should behave.")]
Strict = Annotated[bool, typer.Option("--strict", help="Fail rather than guess, and say why no rule applied.")]
Model = Annotated[str | None, option("NAME", "A language model: served at --base-url, or a local name or folder.")]
BaseUrl = Annotated[str | None, option("URL", "An OpenAI-compatible server, ending in /v1.")]
AnswerWith = Annotated[
    str | None, option("SOURCES", "Let only these sources answer: any of rule,code,recording,model,guess.")
]
AllowCode = Annotated[
    bool, typer.Option("--allow-code", help="Run the world's tools.py with your rights, not in a sandbox.")
]
Execute = Annotated[
    bool, typer.Option("--execute", help="Run what the virtual shell cannot for real, in a sandbox, on its files.")
]
Ray = Annotated[str | None, option("ADDRESS", "Work on this Ray cluster: HOST:PORT, ray://HOST:PORT or auto.")]
Host = Annotated[str, option("ADDRESS", "Where to listen for HTTP. Beyond loopback, set SIMLAYER_TOKEN.", "--host")]
AllowHosts = Annotated[list[str] | None, option("NAME", "A further name to accept in Host and Origin.", "--allow-host")]
Redact = Annotated[
    list[str] | None, option("REGEX", "Also treat matches as secrets; with a group, only that part.", "--redact")
]
RedactEnv = Annotated[list[str] | None, option("VAR", "Also treat this variable's value as a secret.", "--redact-env")]


@dataclass
class Answering:
    """What may answer a world's calls. The fields are arguments of `load`."""

    model: Model = None
    base_url: BaseUrl = None
    answer_with: AnswerWith = None
    allow_code: AllowCode = False
    execute: Execute = False


@dataclass
class Starting:
    """How a simulation starts. The fields are arguments of `World.start`."""

    task: Annotated[str | None, option("ID", "Start from this task's initial state.", "--task")] = None
    faults: FaultsOption = None
    instruction: Instruction = None
    seed: Seed = 0
    strict: Strict = False
