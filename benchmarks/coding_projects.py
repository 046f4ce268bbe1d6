"""Projects from PyPI as a developer has them, and plain bash in them as the reference for `--execute`."""

import os
import shlex
import shutil
import subprocess
import sys
import tarfile
from contextlib import contextmanager
from pathlib import Path

TESTS = ".venv/bin/python -m pytest -q"
_END = "\x1e"


def checkout(requirement, folder):
    """The project in a git repository, with pytest and an editable install in `.venv`. It is made only once."""
    name = requirement.partition("==")[0]
    if (project := Path(folder, name).resolve()).exists():
        return project
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "download", "--no-deps", "--no-binary", name, "-d", folder, requirement], check=True)
    with tarfile.open(next(Path(folder).glob(f"{name}-*.tar.gz"))) as archive:
        archive.extractall(folder, filter="data")
    Path(folder, requirement.replace("==", "-")).rename(project)
    (project / ".gitignore").write_text(".venv/\n__pycache__/\n*.egg-info/\n")
    script = f"""{shlex.quote(sys.executable)} -m venv .venv
        .venv/bin/pip install --quiet --disable-pip-version-check pytest==8.3.5 --editable .
        git init -q -b main; git config user.name Developer; git config user.email developer@example.com
        git add .gitignore; git commit -qm 'Start'; git add -A; git commit -qm 'Import {requirement}'"""
    subprocess.run(["bash", "-ec", script], cwd=project, check=True, env=os.environ | {"PYTHONPATH": ""})
    return project


@contextmanager
def plain_bash(project, scratch):
    """Yields a function from a command to its output and whether it failed. It uses no code of simlayer.

    bash has no network, and works on a copy that stands in the project's place.
    """
    copy = Path(scratch, "copy")
    shutil.copytree(project, copy, symlinks=True, ignore=shutil.ignore_patterns(".venv"))
    words = ["bwrap", "--unshare-net", "--unshare-pid", "--die-with-parent", "--ro-bind", "/", "/", "--dev", "/dev"]
    words += ["--proc", "/proc", "--tmpfs", "/tmp", "--bind", copy, project, "--chdir", project]
    words += ["--ro-bind", project / ".venv", project / ".venv", "bash", "--norc", "-c"]
    loop = f'while IFS= read -r -d "" c; do eval "$c" </dev/null 2>&1; echo "{_END}$?"; done'
    variables = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": "/tmp", "LANG": "C.UTF-8", "TZ": "UTC"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*words, loop, "bash"], env=variables, text=True, **pipes) as bash:

        def run(command):
            print(command.replace("/project", str(project)), end="\0", file=bash.stdin, flush=True)
            text = ""
            while _END not in text:
                text += bash.stdout.readline() or f"{_END}1"
            output, _, status = text.rpartition(_END)
            return output.replace(str(project), "/project"), int(status) != 0

        yield run
    shutil.rmtree(copy)
