"""A copy of a repository's objects in which the secrets were never committed.

A program in the sandbox can read any object that it is given, so hiding secrets in git's output would not do. Objects
that hold no secret and follow none keep their ids.
"""

import hashlib
import logging
import os
import re
import shutil
import subprocess
import tempfile
import time
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Final

import msgspec
from msgspec import Struct

from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, digest
from simlayer.core.placeholders import PLACEHOLDER, own_key_id
from simlayer.core.redaction import default_redactor
from simlayer.core.redaction.secret_files import binary_holds_secret, is_name_of_secrets
from simlayer.domains.terminal import files
from simlayer.domains.terminal.project import git_output
from simlayer.domains.terminal.snapshot import PROJECT
from simlayer.models.settings import cache_folder

log = logging.getLogger(__name__)

MOST_COMMITS: Final = 1000  # every version of every file is searched, which takes minutes in a long history

_QUICK_COMMITS: Final = 200  # with more, the user is told what takes the time
_KEPT_SECONDS: Final = 30 * 86_400  # in the cache, without being used
_ID: Final = re.compile("[0-9a-f]{40}")
_TREE_ENTRY: Final = re.compile(rb"(\d+) ([^\0]+)\0(.{20})", re.DOTALL)
_LINK: Final = re.compile(rb"^(tree|parent|object) ([0-9a-f]{40})$", re.MULTILINE)
_FOLDER, _SUBMODULE = b"40000", b"160000"
_OFFLINE: Final = ("--no-replace-objects", "-c", "protocol.allow=never")  # a partial clone would fetch what it lacks


class RedactedHistory(Struct, frozen=True):
    """What a repository needs to use the copy.

    Attributes:
        objects: The folder of objects.
        ids: The new id of each commit or tag that was asked for. One that is too old, or not there, is left out.
        shallow: The commits whose parents were not copied.
    """

    objects: str
    ids: dict[str, str]
    shallow: list[str]


def redacted_history(folder: Path, project: Mapping[str, Json], listed: Mapping[str, Json]) -> RedactedHistory:
    """The history of a state's `project`, from the cache if it was copied before. Raises `InputError`.

    Args:
        listed: The state's files. `HEAD` gets their very placeholders, so that git sees no change in them.
    """
    refs, head = project["refs"], str(project.get("head"))
    head = str(refs.get(head.removeprefix("ref: "), head))
    branches = {head, *(str(commit) for name, commit in refs.items() if name.startswith("refs/heads/"))}
    tips = sorted(filter(_ID.fullmatch, {head, *map(str, refs.values())}))
    shallow = git_output(folder, "rev-parse", "--is-shallow-repository")
    key = digest([str(folder), shallow, head, tips, listed, own_key_id(), MOST_COMMITS])
    place = cache_folder() / "histories" / key
    try:
        if not place.exists():
            place.parent.mkdir(parents=True, exist_ok=True)
            _remove_unused(place.parent)
            with tempfile.TemporaryDirectory(dir=place.parent) as scratch:
                (made := Path(scratch, "made")).mkdir(0o700)
                with _Copier(folder, made / "objects", listed) as copier:
                    ids, cut = copier.copy(head, tips, sorted(branches.intersection(tips)))
                (made / "history.json").write_bytes(msgspec.json.encode([ids, cut]))
                with suppress(OSError):  # another process was quicker
                    made.rename(place)
        place.touch()
        return RedactedHistory(str(place / "objects"), *msgspec.json.decode((place / "history.json").read_bytes()))
    except (OSError, subprocess.CalledProcessError) as error:
        raise InputError(f"cannot copy the history of {folder} to the cache folder {place.parent}: {error}") from None


def _remove_unused(histories: Path) -> None:
    for place in histories.iterdir():
        with suppress(OSError):
            if place.stat().st_mtime < time.time() - _KEPT_SECONDS:
                shutil.rmtree(place)


class _Copier:
    """Writes the objects that change as loose files, and has git pack those that do not."""

    def __init__(self, folder: Path, objects: Path, listed: Mapping[str, Json]) -> None:
        self._folder, self._objects, self._listed = folder, objects, listed
        self._git = ["git", "--git-dir", str(folder / ".git"), *_OFFLINE]
        self._redactor = default_redactor(in_code=True)
        self._new_ids: dict[str, str] = {}
        self._new_trees: dict[tuple[str, str], str] = {}  # by id and name, which tells what its files may hold
        self._unchanged: set[str] = set()

    def __enter__(self) -> "_Copier":
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self._reader = subprocess.Popen([*self._git, "cat-file", "--batch"], **pipes)  # type: ignore[call-overload]
        return self

    def __exit__(self, *_: object) -> None:
        self._reader.communicate()

    def copy(self, head: str, tips: list[str], branches: list[str]) -> tuple[dict[str, str], list[str]]:
        """Returns the `ids` and `shallow` of a `RedactedHistory`."""
        (self._objects / "pack").mkdir(parents=True)
        recent = self._run("rev-list", "--ignore-missing", "--date-order", f"-{MOST_COMMITS}", "--stdin", lines=tips)
        if len(recent) > _QUICK_COMMITS:
            log.warning("copying %d commits of %s without their secrets; this is done once", len(recent), self._folder)
        # `HEAD` comes first, since a secret that is found there is then known in older text too.
        if head in tips and (tree := _LINK.search(self._read(head)[1])):
            self._tree(tree[2].decode(), PurePosixPath(PROJECT), in_head=True)
        shallow = []
        for commit in (*sorted(set(branches).difference(recent)), *reversed(recent)):
            if not self._commit_or_tag(commit) and commit in self._new_ids:
                shallow.append(self._new_ids[commit])
        for tip in tips:
            kind, data = self._read(tip)
            if kind == "tag" and (target := _LINK.search(data)) and target[2].decode() in self._new_ids:
                self._commit_or_tag(tip)
        folders = {"GIT_OBJECT_DIRECTORY": str(self._objects)}
        folders["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = str(self._folder / ".git" / "objects")
        self._run("pack-objects", "-q", str(self._objects / "pack/pack"), lines=sorted(self._unchanged), **folders)
        for path in (self._objects, *self._objects.rglob("*")):  # the sandbox may run as another account
            path.chmod(0o755 if path.is_dir() else 0o644)
        return {tip: self._new_ids[tip] for tip in tips if tip in self._new_ids}, shallow

    def _commit_or_tag(self, old: str) -> bool:
        """Copies it, and returns whether all that it follows was copied before."""
        kind, data = self._read(old)
        if kind not in ("commit", "tag"):
            return False
        header, gap, message = data.partition(b"\n\n")
        links = [(role, target.decode()) for role, target in _LINK.findall(header)]
        for role, target in links:
            new = self._tree(target, PurePosixPath(PROJECT)) if role == b"tree" else self._new_ids.get(target, target)
            header = header.replace(b"%s %s" % (role, target.encode()), b"%s %s" % (role, new.encode()), 1)
        self._new_ids[old] = self._write(kind, header + gap + self._redacted(message), old)
        return all(role == b"tree" or target in self._new_ids for role, target in links)

    def _tree(self, old: str, folder: PurePosixPath, *, in_head: bool = False) -> str:
        if (old, folder.name) in self._new_trees:
            return self._new_trees[old, folder.name]
        kind, data = self._read(old)
        entries = []
        for mode, name, raw in _TREE_ENTRY.findall(data):
            path, entry = folder / os.fsdecode(name), raw.hex()
            if mode != _SUBMODULE and is_name_of_secrets(path, is_folder=mode == _FOLDER):
                if mode == _FOLDER:
                    continue
                entry = self._write("blob", b"")
            elif mode == _FOLDER:
                entry = self._tree(entry, path, in_head=in_head)
            elif mode != _SUBMODULE:
                entry = self._blob(entry, self._listed.get(str(path)) if in_head else None)
            entries.append(b"%s %s\0%s" % (mode, name, bytes.fromhex(entry)))
        self._new_trees[old, folder.name] = self._write(kind, b"".join(entries), old) if kind else old
        return self._new_trees[old, folder.name]

    def _blob(self, old: str, in_state: Json) -> str:
        if old not in self._new_ids:
            kind, data = self._read(old)
            clean = self._redacted(data)
            if in_state is not None and _differs_only_in_placeholders(known := files.decode(in_state).data, data):
                clean = known
            self._new_ids[old] = self._write(kind, clean, old) if kind else old
        return self._new_ids[old]

    def _redacted(self, data: bytes) -> bytes:
        with suppress(UnicodeDecodeError):
            if b"\0" not in data:
                return str(self._redactor.redact(data.decode())).encode()
        return b"" if binary_holds_secret(data) else data

    def _read(self, name: str) -> tuple[str, bytes]:
        """An object's kind and content. Both are empty if the repository lacks it."""
        self._reader.stdin.write(f"{name}\n".encode())
        self._reader.stdin.flush()
        if len(header := self._reader.stdout.readline().split()) != 3:
            return "", b""
        return header[1].decode(), self._reader.stdout.read(int(header[2]) + 1)[:-1]

    def _write(self, kind: str, data: bytes, old: str | None = None) -> str:
        stored = b"%s %d\0%s" % (kind.encode(), len(data), data)
        if (new := hashlib.sha1(stored, usedforsecurity=False).hexdigest()) == old:
            self._unchanged.add(new)
        else:
            (self._objects / new[:2]).mkdir(exist_ok=True)
            (self._objects / new[:2] / new[2:]).write_bytes(zlib.compress(stored))
        return new

    def _run(self, *words: str, lines: list[str], **variables: str) -> list[str]:
        given, env = "".join(f"{line}\n" for line in lines), os.environ | variables
        done = subprocess.run([*self._git, *words], input=given, env=env, capture_output=True, text=True, check=True)
        return done.stdout.split()


def _differs_only_in_placeholders(redacted: bytes, original: bytes) -> bool:
    """A state's placeholders may have been made with a colleague's key, or for a secret that only its maker knew."""
    first, *others = re.split(f'"?{PLACEHOLDER.pattern}"?'.encode(), redacted)  # a number gains quotes
    if not others:
        return redacted == original
    *middle, last = map(re.escape, others)
    pattern = re.escape(first) + b"".join(rb"(?>.+?%s)" % part for part in middle) + b".+" + last
    return re.fullmatch(pattern, original, re.DOTALL) is not None
