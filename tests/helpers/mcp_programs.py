"""Commands for the real MCP programs that `tests/setup/programs.sh` installs."""

import json
import shutil

from support import ROOT, missing

TOOLS = ROOT / ".tools"


def _installed(name):
    if not (TOOLS / name / ".pins").exists():
        missing(f".tools/{name} is not installed; run tests/setup/programs.sh")
    return TOOLS / name


def _node(package):
    folder = _installed("mcp-npm") / "node_modules" / "@modelcontextprotocol" / package
    (script,) = json.loads((folder / "package.json").read_text())["bin"].values()
    return [shutil.which("node") or missing("node is not installed"), str(folder / script)]


def everything(transport="stdio"):
    """With `streamableHttp` it listens on the port in the variable PORT, at /mcp."""
    return [*_node("server-everything"), transport]


def memory(file):
    return ["env", f"MEMORY_FILE_PATH={file}", *_node("server-memory")]


def filesystem(folder):
    return [*_node("server-filesystem"), str(folder)]


def git(repository):
    return [str(_installed("mcp-git") / "bin" / "mcp-server-git"), "--repository", str(repository)]


def conformance():
    return _node("conformance")


def python_with(name):
    """A Python that has this package, and simlayer."""
    return str(_installed(name) / "bin" / "python")


def sdk_python(major):
    """A Python that has this major version of the official SDK, and not simlayer."""
    return [str(_installed(f"mcp-sdk{major}") / "bin" / "python")]
