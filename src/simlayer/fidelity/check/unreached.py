"""The branches of `tools.py` that no recording reaches, in words."""

import ast
from importlib.util import decode_source

from simlayer.code.branches import find_branches
from simlayer.code.runner import TOOLS_FILE
from simlayer.fidelity.check.impurity import own_nodes
from simlayer.fidelity.check.report import Branch

_WORDING = {"function": "never called", "true": "never true", "false": "never false"}


def unreached_branches(source: bytes, reached: set[int]) -> list[Branch]:
    """Those inside an unreached one are left out, as is what only runs while the file loads or a task is graded."""
    text = decode_source(source)
    tree, lines = ast.parse(text), text.split("\n")
    hidden = {line for function in _grading_functions(tree) for line in _lines(function)}
    loading = _run_while_loading(tree)
    branches = [each for number, each in enumerate(find_branches(source, TOOLS_FILE)) if number not in reached]
    blocks = _blocks(tree)
    found: dict[tuple[int, str], Branch] = {}
    for branch in sorted(branches, key=lambda each: (each.line, each.kind != "function")):
        if branch.line not in hidden and branch.function not in loading:
            wording = _WORDING.get(branch.kind, "never entered")
            if branch.kind == "function" and "def " not in lines[branch.line - 1]:
                continue  # a lambda
            found[branch.line, branch.kind] = Branch(branch.line, f"{wording}: {lines[branch.line - 1].strip()}")
            hidden.update(line for node in blocks.get((branch.line, branch.kind), ()) for line in _lines(node))
    return list(found.values())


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


def _run_while_loading(tree: ast.Module) -> set[str]:
    """The names of the functions that the top level calls, or uses as decorators."""
    nodes = list(own_nodes(tree))
    decorators = [each for node in nodes if isinstance(node, ast.FunctionDef) for each in node.decorator_list]
    called = [node.func for node in [*nodes, *decorators] if isinstance(node, ast.Call)]
    return set(map(ast.unparse, [*called, *decorators]))


def _grading_functions(tree: ast.Module) -> list[ast.FunctionDef]:
    return [
        node
        for node in tree.body
        if isinstance(node, ast.FunctionDef)
        and any(ast.unparse(each).startswith(("simlayer.check", "simlayer.reward")) for each in node.decorator_list)
    ]
