"""Reads `tools.py` for what makes a reply depend on more than `ctx` and the arguments.

This finds the line, and also sees code that no recording runs. `reruns.py` catches what reading cannot.
"""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from simlayer.fidelity.check.report import Problem

_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_UNREPEATABLE = {
    r"random\.(?!Random$)\w+|secrets\.(?!compare_digest)\w+|os\.urandom": "ctx.random",
    r"uuid\.uuid[14678]": "ctx.uuid()",
    r"time\.(time|monotonic|perf_counter|process_time)(_ns)?|datetime\.\w+\.(now|utcnow|today)": "ctx.now",
    r"os\.(getpid|getenv|environ\.get)": "a constant",
}
_UNREPEATABLE_WITHOUT_ARGUMENTS = {
    r"random\.Random": "ctx.random",
    r"time\.(gmtime|localtime|ctime|asctime)": "ctx.now",
}
_MUTATORS = frozenset(
    """add append appendleft clear discard extend insert pop popitem popleft remove reverse setdefault sort update
    __setitem__ __next__""".split()  # noqa: SIM905
)
_FILE_WRITERS = frozenset({"write_text", "write_bytes"})
_CACHES = frozenset({"functools.cache", "functools.lru_cache"})


class Suspicion(NamedTuple):
    """A problem. One that is not `certain` is in a helper without `ctx`, where it may be a harmless cache."""

    problem: Problem
    certain: bool


def suspicions(tree: ast.Module) -> list[Suspicion]:
    imports = _imports(tree)
    found = [Suspicion(problem, True) for problem in _unrepeatable_calls(tree, imports)]
    lasting = _bound_names(tree)
    for function in _outermost_functions(tree):
        found += _lasting_changes(function, lasting, imports, False)
    return sorted({each.problem.message: each for each in reversed(found)}.values(), key=lambda s: s.problem.line or 0)


def changed_global(tree: ast.Module, name: str) -> Problem:
    """For a global that the replay has changed: at a line that changes it, or else where it is defined."""
    writes = (each.problem.line for each in suspicions(tree) if each.problem.message.startswith(f"`{name}`"))
    defined = (node.lineno for node in tree.body if name in _bound_names(ast.Module([node], [])))
    advice = "forks and snapshots will not hold it, so keep it in ctx.state; for a pure result, use functools.cache"
    return Problem("outside-state", next(writes, None) or next(defined, None), f"calls change `{name}`; {advice}")


def _imports(tree: ast.Module) -> dict[str, str]:
    """The full name of each imported one, unless a variable has that name too."""
    names: dict[str, str] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names |= {alias.asname or alias.name: prefix + alias.name for alias in node.names}
    stored = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return {name: full for name, full in names.items() if name not in stored}


def _full_name(node: ast.expr, imports: dict[str, str]) -> str:
    """`datetime.datetime.now` for `datetime.now` or `dt.now`. Empty unless it begins with an import."""
    if isinstance(node, ast.Attribute):
        return f"{owner}.{node.attr}" if (owner := _full_name(node.value, imports)) else ""
    return imports.get(node.id, "") if isinstance(node, ast.Name) else ""


def _unrepeatable_calls(tree: ast.Module, imports: dict[str, str]) -> Iterator[Problem]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and (name := _full_name(node.func, imports)):
            patterns = _UNREPEATABLE | ({} if node.args or node.keywords else _UNREPEATABLE_WITHOUT_ARGUMENTS)
            for instead in (instead for pattern, instead in patterns.items() if re.fullmatch(pattern, name)):
                yield Problem("not-deterministic", node.lineno, f"{name}() differs from run to run; use {instead}")


def own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    """The nodes of a module or a function, down to the functions in it but not into them."""
    for node in ast.iter_child_nodes(scope):
        yield node
        if not isinstance(node, _Function):
            yield from own_nodes(node)


def _outermost_functions(scope: ast.AST) -> list[_Function]:
    return [node for node in own_nodes(scope) if isinstance(node, _Function)]


def _bound_names(scope: ast.AST) -> set[str]:
    names = set()
    for node in own_nodes(scope):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, ast.FunctionDef | ast.ClassDef | ast.MatchAs | ast.ExceptHandler) and node.name:
            names.add(node.name)
    return names


def _lasting_changes(
    function: _Function, lasting: set[str], imports: dict[str, str], has_ctx: bool
) -> Iterator[Suspicion]:
    """`lasting` names what outlives a call. A closure may or may not, so its changes are never certain."""
    nodes, arguments = list(own_nodes(function)), function.args
    positional = [*arguments.posonlyargs, *arguments.args]
    has_ctx = has_ctx or any(argument.arg in ("ctx", "context") for argument in positional)
    defaults = [*zip(positional[::-1], arguments.defaults[::-1], strict=False)]
    defaults += [pair for pair in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True) if pair[1]]  # type: ignore[misc]
    mutable = {name.arg for name, value in defaults if isinstance(value, ast.Dict | ast.List | ast.Set | ast.Call)}
    declared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    enclosing = {name for node in nodes if isinstance(node, ast.Nonlocal) for name in node.names}
    lasting = (lasting - _bound_names(function)) | declared | mutable

    def suspect(node: ast.AST, what: str, certain: bool) -> Suspicion:
        advice = "forks and snapshots will not hold it, so keep it in ctx.state"
        return Suspicion(Problem("outside-state", getattr(node, "lineno", None), f"{what}; {advice}"), certain)

    for node in nodes:
        name = _changed_name(node)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.id in declared | enclosing:
            yield suspect(node, f"`{node.id}` outlives the call", has_ctx and node.id in declared)
        elif name in lasting:
            yield suspect(node, f"`{name}` outlives the call", has_ctx and not _passes_ctx(node))
        elif _writes_file(node):
            yield suspect(node, "it writes a file", True)
        elif isinstance(node, ast.expr) and _full_name(node, imports) in _CACHES:
            yield suspect(node, "a cached value outlives the call", False)
    for inner in _outermost_functions(function):
        yield from _lasting_changes(inner, lasting, imports, has_ctx)


def _passes_ctx(node: ast.AST) -> bool:
    """As in `tickets.add(ctx, ticket)`, where a helper's method only has the name of a list's or a set's."""
    return isinstance(node, ast.Call) and any(ast.unparse(each) in ("ctx", "ctx.state") for each in node.args)


def _changed_name(node: ast.AST) -> str | None:
    """`x` for `x[k] = v`, `x.a += 1`, `del x[k]`, `x[k].append(v)` and `next(x)`."""
    if isinstance(node, ast.Subscript | ast.Attribute) and not isinstance(node.ctx, ast.Load):
        target = node.value
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in _MUTATORS:
        target = node.func.value
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "next" and node.args:
        target = node.args[0]
    else:
        return None
    while isinstance(target, ast.Subscript | ast.Attribute):
        target = target.value
    return target.id if isinstance(target, ast.Name) else None


def _writes_file(node: ast.AST) -> bool:
    if not isinstance(node, ast.Call):
        return False
    if isinstance(node.func, ast.Name) and node.func.id == "open":
        modes = [*node.args[1:2], *(keyword.value for keyword in node.keywords if keyword.arg == "mode")]
        return any(isinstance(mode, ast.Constant) and set(str(mode.value)) & set("wax+") for mode in modes)
    return isinstance(node.func, ast.Attribute) and node.func.attr in _FILE_WRITERS
