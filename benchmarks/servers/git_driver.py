"""mcp-server-git, in prose. It cannot edit files, so each episode starts in the same repository with work pending."""

import os
import re
import subprocess
from collections.abc import Generator
from pathlib import Path
from random import Random

from phrases import AREAS, THINGS, title

REGISTRY, PINS, PROGRAM = "pypi", ["mcp-server-git==2026.10.19"], "mcp-server-git"
ENV = {
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_AUTHOR_NAME": "agent",
    "GIT_AUTHOR_EMAIL": "agent@example.com",
    "GIT_COMMITTER_NAME": "agent",
    "GIT_COMMITTER_EMAIL": "agent@example.com",
}
HASH = r"\b[0-9a-f]{40}\b"
COMMITTED = {"README.md": "# Shop\n", "app.py": "PORT = 8000\n", "config.toml": "debug = true\n"}
PENDING = {
    "README.md": "# Shop\n\nRun app.py.\n",
    "app.py": "PORT = 8080\n",
    "config.toml": "debug = false\n",
    "notes.txt": "Ship on Friday.\n",
    "test_app.py": "import app\n",
}
MIX = {
    "status": 16,
    "add": 19,
    "commit": 14,
    "reset": 4,
    "diff_unstaged": 5,
    "diff_staged": 5,
    "log": 7,
    "show": 4,
    "create_branch": 10,
    "checkout": 9,
    "branch": 7,
}


def prepare(folder: Path) -> None:
    env = os.environ | ENV | dict.fromkeys(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"], "2026-01-05T09:00:00Z")

    def git(*words: str) -> str:
        return subprocess.check_output(["git", *words], cwd=folder, env=env, text=True)

    git("init", "--initial-branch=main")
    for name, text in COMMITTED.items():
        (folder / name).write_text(text)
    git("add", ".")
    git("commit", "-m", "Start the shop")
    for name, text in PENDING.items():
        (folder / name).write_text(text)


def calls(rng: Random) -> Generator[tuple[str, dict], str, None]:
    branches, hashes, pending, staged = ["main"], [], list(PENDING), []
    while True:
        move = rng.choices(list(MIX), list(MIX.values()))[0]
        if move == "commit" and not staged and rng.random() < 0.75:
            move = "add"
        if move == "checkout" and len(branches) == 1 and rng.random() < 0.75:
            move = "create_branch"
        slip = rng.random() < 0.12
        unused = f"{rng.choice(['feature', 'fix'])}/{rng.choice(AREAS)}-{rng.choice(THINGS).lower()}"
        unstaged = [name for name in pending if name not in staged] or list(PENDING)
        files = [f"{rng.choice(AREAS)}.py"] if slip else rng.sample(unstaged, min(len(unstaged), rng.randint(1, 2)))
        arguments = {
            "add": {"files": files},
            "commit": {"message": title(rng)},
            "log": rng.choice([{}, {"max_count": rng.randint(1, 5)}]),
            "show": {"revision": unused if slip else rng.choice(["HEAD", *hashes])},
            "create_branch": {"branch_name": rng.choice(branches) if slip else unused},
            "checkout": {"branch_name": unused if slip else rng.choice([*branches, branches[-1]])},
            "branch": {"branch_type": "local"},
        }.get(move, {})
        reply = yield f"git_{move}", {"repo_path": ".", **arguments}
        if reply.startswith("Created branch"):
            branches.append(arguments["branch_name"])
        elif reply.startswith("Files staged"):
            staged += files
        elif reply.startswith("Changes committed"):
            hashes += re.findall(HASH, reply)
            pending, staged = [name for name in pending if name not in staged], []
        elif move == "reset":
            staged = []
