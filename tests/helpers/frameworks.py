"""Running a program with an agent framework that `tests/setup/programs.sh` has installed."""

import os
import sysconfig
from pathlib import Path

from support import ROOT, missing

import simlayer

HOMES = {"pydantic-ai": "frameworks", "langgraph": "frameworks", "openai-agents": "openai-agents", "mcp": "mcp-sdk2"}


def framework_variables(framework):
    home = ROOT / ".tools" / HOMES[framework]
    if not (home / ".pins").exists():
        missing(f"{framework} is not installed; run tests/setup/programs.sh")
    # The framework's own packages come first, and simlayer's fill in the rest.
    paths = [*home.glob("lib/*/site-packages"), Path(simlayer.__file__).parent.parent, Path(__file__).parent]
    path = os.pathsep.join(map(str, [*paths, sysconfig.get_path("purelib")]))
    return os.environ | {"PYTHONPATH": path, "LANGSMITH_TRACING": "false", "OPENAI_AGENTS_DISABLE_TRACING": "1"}
