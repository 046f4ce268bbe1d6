"""What no recording reaches: branches of `tools.py`, in words, and arguments of the tools."""

import ast
from collections.abc import Sequence
from importlib.util import decode_source

from simlayer.code.branches import find_branches
from simlayer.code.runner import TOOLS_FILE
from simlayer.core.jsontext import Json, JsonObject
from simlayer.fidelity.check.report import Branch

_WORDING = {"function": "never called", "true": "never true", "false": "never false"}
_GUESSED_ERROR = 6  # as much as three lines


def unreached_branches(source: bytes, reached: set[int]) -> list[Branch]:
    """The one with the most code first; an error with a guessed wording counts as much, and a type check least.

    Those inside an unreached one are left out, as is what only runs while a task is graded.
    """
    text = decode_source(source)
    tree, lines = ast.parse(text), text.split("\n")
    hidden = {line for function in _grading_functions(tree) for line in _lines(function)}
    blocks = _blocks(tree)
    choices = [(node.body, node.orelse) for node in ast.walk(tree) if isinstance(node, ast.IfExp)]
    values = {(value.lineno, value.col_offset): value for both in choices for value in both}
    branches = [each for number, each in enumerate(find_branches(source, TOOLS_FILE)) if number not in reached]
    found: dict[int, tuple[int, Branch]] = {}  # by line, with its size
    for branch in sorted(branches, key=lambda each: (each.line, each.kind != "function", each.column is not None)):
        line, block = branch.line, blocks.get((branch.line, branch.kind), [])
        if line in hidden or (branch.kind == "function" and branch.column is not None):
            continue
        if branch.column is not None:
            value = values[line, branch.column]
            found.setdefault(line, (1, Branch(line, f"never chosen: {ast.unparse(value)}", branch.function)))
            continue
        wording = "never runs" if line in found else _WORDING.get(branch.kind, "never entered")
        size = 0 if "isinstance(" in lines[line - 1] else sum(map(_weight, block))
        found[line] = size, Branch(line, f"{wording}: {lines[line - 1].strip()}", branch.function)
        hidden.update(number for node in block for number in _lines(node) if number != line)
    return [branch for _, branch in sorted(found.values(), key=lambda each: -each[0])]


def unrecorded_arguments(schema: Json, calls: Sequence[JsonObject]) -> list[str]:
    """The arguments of a tool's schema, and the choices of each, that none of these calls has."""
    fields, found = schema.get("properties") if isinstance(schema, dict) else None, []
    for name, field in fields.items() if calls and isinstance(fields, dict) else ():
        passed = [call[name] for call in calls if name in call]
        passed += [item for value in passed if isinstance(value, list) for item in value]
        field = field.get("items", field) if isinstance(field, dict) else None
        choices = field.get("enum") if isinstance(field, dict) else None
        if not passed:
            found.append(name)
        elif isinstance(choices, list) and (unused := [str(each) for each in choices if each not in passed]):
            found.append(f"{name}={'|'.join(unused)}")
    return found


def _weight(node: ast.stmt) -> int:
    if isinstance(node, ast.Raise):
        return 0 if "NotImplementedError" in ast.unparse(node) else _GUESSED_ERROR
    return 2 * len(_lines(node))


def _lines(node: ast.stmt) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)


def _blocks(tree: ast.Module) -> dict[tuple[int, str], list[ast.stmt]]:
    """The statements of each branch, by its line and kind."""
    blocks: dict[tuple[int, str], list[ast.stmt]] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.If):
            blocks |= {(node.lineno, "true"): node.body, (node.lineno, "false"): node.orelse}
        elif isinstance(node, ast.FunctionDef):
            blocks[node.lineno, "function"] = node.body
        elif isinstance(node, ast.For | ast.While):
            blocks[node.lineno, "loop"] = node.body
    return blocks


def _grading_functions(tree: ast.Module) -> list[ast.FunctionDef]:
    return [
        node
        for node in tree.body
        if isinstance(node, ast.FunctionDef)
        and any(ast.unparse(each).startswith(("simlayer.check", "simlayer.reward")) for each in node.decorator_list)
    ]
