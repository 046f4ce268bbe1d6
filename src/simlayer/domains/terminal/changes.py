"""What a command changed, as a JSON Patch of whole files, variables and the directory."""

from collections.abc import Mapping
from functools import partial

from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.state import ABSENT, FrozenDict, apply_patch, child_pointer, freeze, pointer_key, set_in
from simlayer.domains.terminal import files


def patch_operations(
    part: str, held: Mapping[str, Json], old: Mapping[str, Json], new: Mapping[str, Json]
) -> list[JsonObject]:
    """The patch for one `part` of the state, `files` or `env`, that really went from `old` to `new`.

    `held` is that part as the state has it. Only what is there needs removing.
    """

    written = {name: value for name, value in new.items() if old.get(name) != value}
    gone = [name for name in old if name not in new]
    if part == "files":
        # The state may only imply a directory, which must not vanish with its last file.
        parents = {name.rpartition("/")[0] for name in gone} - {name.rpartition("/")[0] for name in new}
        written |= {name: new[name] for name in sorted(parents) if name in new and name not in held}
    pointer = partial(child_pointer, f"/{part}")
    removals: list[JsonObject] = [{"op": "remove", "path": pointer(name)} for name in gone if name in held]
    return removals + [{"op": "add", "path": pointer(name), "value": value} for name, value in written.items()]


def apply_file_patch(state: FrozenDict, patch: Json) -> FrozenDict:
    """Raises `ValueError` or `InputError`. The patch may have been made for another spelling of the same files."""
    if not isinstance(patch, list) or not all(isinstance(operation, dict) for operation in patch):
        raise ValueError("a patch is a list of operations")
    tree = files.Tree(state.get("files", {}))
    for operation in patch:
        if (place := _place(operation)) is None:
            state = apply_patch(state, [operation])
        elif place[0] == "env":
            state = set_in(state, place, operation.get("value", ABSENT))
        elif "value" in operation:
            entry = files.decode(operation["value"])
            if entry.type != "dir" and tree.kind(place[1]) == "dir":
                tree.delete(place[1])
            tree.put(place[1], entry)
        elif tree.kind(place[1]):
            tree.delete(place[1])
    if tree.files() != state.get("files", {}):
        state = FrozenDict({**state, "files": freeze(tree.files())})
    return files.validate(state) if patch else state


def _place(operation: JsonObject) -> tuple[str, str] | None:
    """The part and the name, if the operation sets or removes a whole file or variable."""
    _, part, name = [*str(operation.get("path")).split("/", 2), "", ""][:3]
    if part not in ("files", "env") or not name or "/" in name:
        return None
    if (operation.get("op"), "value" in operation) not in (("add", True), ("replace", True), ("remove", False)):
        return None
    name = pointer_key(name)
    if part == "files" and (name == "/" or not name.startswith("/") or {"", ".", ".."} & set(name.split("/")[1:])):
        raise ValueError(f"{name!r} is not the absolute path of a file")
    return part, name
