"""The `.git` folder that an episode's first real command finds. The user's own is never mounted or changed."""

import shlex
from contextlib import suppress
from pathlib import Path
from typing import Final

from simlayer.core.jsontext import JsonObject
from simlayer.domains.terminal.execution.redacted_history import RedactedHistory
from simlayer.domains.terminal.project import git_output
from simlayer.domains.terminal.snapshot import PROJECT, is_cache

OBJECTS: Final = "/run/git-objects"  # where the sandbox shows the copy of the user's, read-only

# Not the addresses of remotes, which may hold credentials, nor anything that starts a program.
_SETTINGS: Final = r"^(user\.(name|email)|branch\..*\.merge|remote\..*\.fetch|core\.(filemode|autocrlf))$"
_BRANCH_REMOTES: Final = (r"^branch\..*\.remote$", r"^[^:/]*$")

# For a state that no repository stands behind: one commit of the files, the same on any day.
FRESH: Final = """set -e; export GIT_{AUTHOR,COMMITTER}_DATE='2026-01-01 00:00 +0000'
git init -q -b main --template=; git config user.name Developer; git config user.email developer@example.com
mkdir .git/info; printf "%s\\n" .venv venv node_modules >.git/info/exclude
git add -A; git commit -q --allow-empty -m 'Initial commit'"""


def checkout_script(state: JsonObject, folder: Path, copy: RedactedHistory) -> str:
    """Makes a repository with the branches and tags that the state's `project` names, over the copied objects.

    git is told to leave alone the files of which the state has only the name, which it would take to be emptied.
    """
    project = state["project"]
    named = [path for path, value in state["files"].items() if isinstance(value, dict) and value.get("unknown")]
    skipped = shlex.join(f":(literal){path}" for path in named if path.startswith(f"{PROJECT}/") and not is_cache(path))
    kept = {name: new for name, commit in project["refs"].items() if (new := copy.ids.get(str(commit)))}
    refs = "".join(f"{commit} {name}\n" for name, commit in sorted(kept.items()))
    head = str(project.get("head"))
    texts = {"objects/info/alternates": OBJECTS, "packed-refs": refs, "HEAD": f"{copy.ids.get(head, head)}\n"}
    if copy.shallow:
        texts["shallow"] = "".join(f"{commit}\n" for commit in copy.shallow)
    with suppress(OSError):
        texts["info/exclude"] = (folder / ".git/info/exclude").read_text("utf-8", "replace")
    listing = "".join(
        git_output(folder, "config", "--local", "--null", "--get-regexp", *patterns)
        for patterns in ([_SETTINGS], _BRANCH_REMOTES)
    )
    return "\n".join(
        [
            "set -e; git init -q",
            *(f"printf %s {shlex.quote(text)} > .git/{name}" for name, text in texts.items()),
            *(shlex.join(["git", "config", "--add", *entry.split("\n", 1)]) for entry in listing.split("\0")[:-1]),
            "git read-tree HEAD" if project["refs"] else "",
            f"git ls-files -z -- {skipped} | git update-index -z --skip-worktree --stdin" if skipped else "",
        ]
    )
