"""Print the package's requirements, each pinned to its lowest declared version."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
for requirement in project["dependencies"]:
    pinned, floors = re.subn(r">=([\w.]+)[^;]*", r"==\1", requirement)
    if floors != 1:
        raise SystemExit(f"{requirement}: give it one lowest version, as NAME>=VERSION")
    print(pinned)
