"""The rules of the source tree that import-linter's layers do not cover."""

import ast
import pkgutil
import re
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import grimp
import pytest

import simlayer


def test_no_package_takes_the_name_of_a_public_function():
    """Importing such a package would replace the function."""
    packages = {module.name for module in pkgutil.iter_modules(simlayer.__path__)}
    assert packages & set(simlayer.__all__) == {"adapters"}


def import_cycle(package):
    """One cycle of modules, or `None`. Imports inside functions and under `TYPE_CHECKING` count."""
    graph = grimp.build_graph(package, cache_dir=None)
    try:
        TopologicalSorter({name: graph.find_modules_directly_imported_by(name) for name in graph.modules}).prepare()
    except CycleError as error:
        return error.args[1]
    return None


def test_no_module_is_in_an_import_cycle():
    assert import_cycle("simlayer") is None


def test_a_cycle_under_type_checking_is_found(tmp_path, monkeypatch):
    (tmp_path / "tangled").mkdir()
    (tmp_path / "tangled/__init__.py").touch()
    (tmp_path / "tangled/a.py").write_text("import tangled.b")
    (tmp_path / "tangled/b.py").write_text("from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import tangled.a")
    monkeypatch.syspath_prepend(tmp_path)
    assert set(import_cycle("tangled")) == {"tangled.a", "tangled.b"}


def private_reaches(root):
    """Where a package uses a private name that it does not define and another package does."""
    defined, used = defaultdict(set), []
    for file in root.rglob("*.py"):
        package = file.relative_to(root).parts[0]
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            match node:
                case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
                    defined[name].add(package)
                case ast.Name(id=name, ctx=ast.Store()) | ast.Attribute(ast.Name("self"), name, ast.Store()):
                    defined[name].add(package)
                case ast.Attribute(attr=name) | ast.alias(name=name):
                    used.append((package, name, f"{file.relative_to(root)}:{node.lineno} {name}"))
    private = (use for use in used if re.match(r"_(?!_|replace$|asdict$)", use[1]))
    return [place for package, name, place in private if defined[name] and package not in defined[name]]


@pytest.mark.slow
def test_no_package_reaches_the_private_members_of_another():
    assert private_reaches(Path(simlayer.__file__).parent) == []


def test_a_reach_for_a_private_member_is_found(tmp_path):
    (tmp_path / "a.py").write_text("class A:\n    def __init__(self):\n        self._hidden = 1")
    (tmp_path / "b.py").write_text("print(A()._hidden)")
    assert private_reaches(tmp_path) == ["b.py:1 _hidden"]
