"""What a sandbox borrows from the user, read-only, so that a project's own commands work in it."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Final

from msgspec import Struct

from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json
from simlayer.domains.terminal.project import checked_folder
from simlayer.domains.terminal.snapshot import PROJECT
from simlayer.domains.terminal.tools import PATH

VARIABLE: Final = "SIMLAYER_TOOLCHAIN"
PACKAGE_FOLDERS: Final = (".venv", "venv", "node_modules")
# What installing a project leaves beside its source, where git ignores it and so a state has only its name.
_BUILT: Final = ("*.egg-info", "*.so", "_version.py", "version.py")
_ACTIVATED: Final = re.compile(r"""VIRTUAL_ENV=["']?(/[^"'\n]+)""")
_SYSTEM: Final = ("/usr/", "/bin/", "/lib/")  # which every sandbox has


class Toolchain(Struct, frozen=True):
    """Paths in the sandbox, and what they stand for.

    Attributes:
        mounts: The host's file or folder at each path.
        links: The target of each symbolic link.
        path: The value of `PATH`.
    """

    mounts: dict[str, str] = {}
    links: dict[str, str] = {}
    path: str = PATH

    def in_state_terms(self, text: str) -> str:
        """What a command said, with `PROJECT` for the project's place on the host."""
        for alias in sorted((name for name, to in self.links.items() if to == PROJECT), key=len, reverse=True):
            text = re.sub(rf"(?<![\w.-]){re.escape(alias)}(?![\w.-])", PROJECT, text) if alias in text else text
        return text


def toolchain_of(project: Path | None, listed: Mapping[str, Json]) -> Toolchain:
    """For a state with these files, which were read from `project`. Raises `InputError`.

    A virtual environment has its project's path in its scripts and editable installs. In the sandbox that path is a
    link to `PROJECT`, so they find the simulated files and not the originals.
    """
    stated = [checked_folder(name, VARIABLE) for name in os.environ.get(VARIABLE, "").split(os.pathsep) if name]
    mounts, links = {str(folder): str(folder) for folder in stated}, dict[str, str]()
    environments = [folder for folder in stated if _is_environment(folder)]
    if project is not None:
        if around := next(filter(project.is_relative_to, stated), None):
            raise InputError(f"{VARIABLE}: {around} holds the project, whose originals commands must not see")
        mounts |= {f"{PROJECT}/{part.relative_to(project)}": str(part) for part in _installed(project, listed)}
        for folder in (config.parent for config in sorted(project.glob("*/pyvenv.cfg"))):
            environments.append(folder)
            if folder.is_symlink():
                places = (os.path.normpath(top / folder.readlink()) for top in (project, Path(PROJECT)))
                mounts |= dict.fromkeys(places, str(folder.resolve()))
            else:
                with suppress(OSError):  # the project may have been moved since
                    made_at = _ACTIVATED.findall((folder / "bin/activate").read_text("utf-8", "replace"))
                    links |= {str(Path(place).parent): PROJECT for place in made_at}
        if mounts or environments:
            links[str(project)] = PROJECT
        mounts = {_inside(path, project): source for path, source in mounts.items()}
    for folder in environments:
        _add_interpreter(folder / "bin" / "python", mounts, links)
    links = {name: to for name, to in links.items() if not Path(PROJECT).is_relative_to(name)}
    programs = [folder / "bin" if (folder / "bin").is_dir() else folder for folder in stated]
    return Toolchain(mounts, links, ":".join([*(_inside(str(folder), project) for folder in programs), PATH]))


def _inside(path: str, project: Path | None) -> str:
    return str(PROJECT / Path(path).relative_to(project)) if project and Path(path).is_relative_to(project) else path


def _is_environment(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").is_file()


def _installed(project: Path, listed: Mapping[str, Json]) -> Iterator[Path]:
    """The project's packages and build products of which the state has only the name. No link is followed."""
    for path, value in listed.items():
        if isinstance(value, dict) and value.get("unknown") not in (None, "secret") and path.startswith(f"{PROJECT}/"):
            part = project.joinpath(*path.split("/")[2:])
            named = any(fnmatchcase(part.name, pattern) for pattern in (*PACKAGE_FOLDERS, *_BUILT))
            if (named or _is_environment(part)) and part.exists() and part.resolve() == part:
                yield part


def _add_interpreter(python: Path, mounts: dict[str, str], links: dict[str, str]) -> None:
    """The Python that an environment was made from. Only its own files: its prefix may be the user's home."""
    with suppress(OSError, StopIteration):
        settings = (python.parents[1] / "pyvenv.cfg").read_text("utf-8", "replace")
        home = Path(next(re.finditer(r"(?m)^home *= *(/.*?)\s*$", settings))[1])
        real = python.resolve() if python.is_symlink() else (home / "python3").resolve()
        prefix = real.parents[1]
        standard = [marker.parent for marker in prefix.glob("lib*/python3*/os.py")]
        if standard and not f"{prefix}/".startswith(_SYSTEM):
            parts = [real, *standard, *prefix.glob("lib/lib*.so*"), *prefix.glob("include/python3*")]
            mounts |= {str(part): str(part) for part in parts if part.exists()}
        if standard and home.parent != prefix and home.parent.resolve() == prefix:
            links[str(home.parent)] = str(prefix)
        for link in python.parent.glob("python*") if standard else ():
            if link.is_symlink() and (target := link.readlink()).is_absolute():
                place = str(target.parent.resolve() / target.name)
                links |= {} if place == str(real) or place.startswith(_SYSTEM) else {place: str(real)}
