"""A hypothesis's clauses and effects, written as the rules that a person reads."""

import ast
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import UNSET
from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.jsontext import Json
from simlayer.core.state import ABSENT
from simlayer.learn.search.hypothesis import ReplyRule, StateEffect
from simlayer.learn.search.synthesis.goal import best_of
from simlayer.learn.search.synthesis.search import synthesize
from simlayer.learn.search.synthesis.source import is_call_of, rename_variable, state_keys, tree_of
from simlayer.learn.search.synthesis.terms import TermBank, Uses
from simlayer.rules.spec import ChangeSpec, RuleSpec
from simlayer.rules.template import escape

_LOOPS = (ast.ListComp, ast.GeneratorExp, ast.DictComp)
_FIXED_NAMES = {"args", "state", "before", "nth", "now", "noise", "true", "false", "null"}


def write_rule(clause: ReplyRule, effects: Sequence[StateEffect], with_reply: bool = True) -> RuleSpec:
    outcome = clause.outcome
    changes = _changes([change for effect in effects for change in effect.changes])
    rule = RuleSpec(tool=outcome.tool, change=changes, when=clause.when and _tidy(_as_state(clause.when)))
    used = {name for name in (*clause.lets, "result") if any(effect.uses(name) for effect in effects)}
    lets = {name: _as_state(source) for name, source in clause.lets.items() if with_reply or name in used}
    # `state` in a reply is the state after the changes, so `before` is needed only for what they touch.
    changed = {key for effect in effects for key in effect.keys}
    reply = clause.reply if state_keys(clause.reply) & changed and "result" not in used else _as_state(clause.reply)
    if with_reply or "result" in used:
        reply = _name_repeats(reply, lets, "state" if reply != clause.reply or not changes else "before")
    if "result" in used:
        lets["result"], reply = reply, "result"
    rule.let = {name: template(source) for name, source in lets.items()}
    if not with_reply:
        return rule
    filling = template(reply)
    rule = outcome.shape.fill(rule, f"${{{reply}}}" if outcome.is_text and not isinstance(filling, str) else filling)
    rule.structured = _structured(clause)
    return rule


def template(source: str) -> Json:
    """An expression as a template: objects, lists and text are written out, and the rest goes in holes."""
    return _template(ast.parse(source, mode="eval").body)


def _template(tree: ast.expr) -> Json:
    match tree:
        case ast.Constant(value=value):
            return escape(value)
        case ast.Name(id="true" | "false" | "null" as word):
            return jsontext.loads(word)
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return -number
        case ast.List(elts=items):
            return [_template(item) for item in items]
        case ast.Dict(keys=keys, values=values) if None not in keys:
            names = [_template(key) for key in keys if key is not None]
            if all(isinstance(name, str) for name in names):
                return dict(zip(names, map(_template, values), strict=True))
    pieces = list(_pieces(tree))
    texts = [piece.value for piece in pieces if isinstance(piece, ast.Constant) and isinstance(piece.value, str)]
    if any(texts) and len(pieces) > 1:
        return "".join(_piece(piece) for piece in pieces)
    return f"${{{_spelled(tree)}}}"


def _pieces(tree: ast.expr) -> Iterator[ast.expr]:
    if isinstance(tree, ast.BinOp) and isinstance(tree.op, ast.Add):
        yield from _pieces(tree.left)
        yield from _pieces(tree.right)
    else:
        yield tree


def _piece(tree: ast.expr) -> str:
    match tree:
        case ast.Constant(value=str(text)):
            # A bare `$` before a hole would read as an escape.
            return str(escape(text[:-1])) + "${'$'}" if text.endswith("$") else str(escape(text))
        case ast.Call(func=ast.Name(id="str"), args=[inner]):
            return f"${{{_spelled(inner)}}}"
    return f"${{{_spelled(tree)}}}"


class _Flatten(ast.NodeTransformer):
    """`'a' + ('b' + x)` becomes `'ab' + x`."""

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> ast.AST:
        self.generic_visit(node)
        return ast.ListComp(node.elt, node.generators)  # which is spelled without a second pair of brackets

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        pieces = list(_pieces(node))
        if not any(isinstance(piece, ast.Constant) and isinstance(piece.value, str) for piece in pieces):
            return node
        merged: list[ast.expr] = []
        for piece in pieces:
            match merged[-1:], piece:
                case [ast.Constant(value=str(left))], ast.Constant(value=str(right)):
                    merged[-1] = ast.Constant(left + right)
                case _:
                    merged.append(piece)
        result = merged[0]
        for piece in merged[1:]:
            result = ast.BinOp(result, ast.Add(), piece)
        return result


def _spelled(tree: ast.AST) -> str:
    return ast.unparse(_Flatten().visit(tree))


def _tidy(source: str) -> str:
    return _spelled(ast.parse(source, mode="eval").body)


def _as_state(source: str) -> str:
    return rename_variable(source, "before", "state")


def _changes(changes: Sequence[ChangeSpec]) -> list[ChangeSpec]:
    """With `state` for `before` wherever no earlier change has touched what is read."""
    written, touched = [], set[str]()
    for change in changes:
        parts = {name: s for name in change.__struct_fields__ if isinstance(s := getattr(change, name), str)}
        tidied = {name: s if state_keys(s) & touched else _as_state(s) for name, s in parts.items()}
        tidied = {n: template(s) if n == "value" else s if n == "each" else _tidy(s) for n, s in tidied.items()}
        written.append(replace(change, **tidied))
        touched |= state_keys(change.place)
    return written


def _name_repeats(source: str, lets: dict[str, str], root: str) -> str:
    """Move into `lets` each look-up in `root` that is spelled twice, or that a loop would work out for every item."""
    tree = ast.parse(source, mode="eval")
    for _ in range(6):
        counts, always = Counter[str](), set[str]()
        for node, conditional, in_loop in _walk(tree.body, False, False):
            if (
                _is_lookup(node)
                and root in (names := _free_names(node))
                and names <= _FIXED_NAMES - {"state"} | {root} | lets.keys()
            ):
                text = ast.unparse(node)
                counts[text] += 1 + in_loop
                if not conditional or isinstance(node, ast.ListComp) or is_call_of(text, "pluck"):
                    always.add(text)
        if (chosen := min((t for t, n in counts.items() if n > 1 and t in always), key=len, default=None)) is None:
            break
        name = _name_for(chosen, lets)
        lets[name] = _as_state(chosen)
        _Naming(chosen, name).visit(tree)
    return ast.unparse(tree)


class _Naming(ast.NodeTransformer):
    """Puts a name in place of each look-up that is spelled as `source`."""

    def __init__(self, source: str, name: str) -> None:
        self._source, self._name = source, name

    def visit(self, node: ast.AST) -> ast.AST:
        is_it = _is_lookup(node) and ast.unparse(node) == self._source
        return ast.Name(self._name, ast.Load()) if is_it else self.generic_visit(node)


def _walk(node: ast.AST, conditional: bool, in_loop: bool) -> Iterator[tuple[ast.AST, bool, bool]]:
    yield node, conditional, in_loop
    first = node.generators[0] if isinstance(node, _LOOPS) else None
    for child in ast.iter_child_nodes(node):
        if child is first and first is not None:
            yield from _walk(first.iter, conditional, in_loop)
            for test in first.ifs:
                yield from _walk(test, True, True)
        else:
            branches = isinstance(node, ast.IfExp | ast.BoolOp) or first is not None
            yield from _walk(child, conditional or branches, in_loop or first is not None)


def _is_lookup(node: ast.AST) -> bool:
    match node:
        case ast.ListComp() | ast.Call(func=ast.Name(id="find" | "pluck")):
            return True
        case ast.Subscript(slice=key):
            return not isinstance(key, ast.Constant | ast.Slice | ast.UnaryOp)
    return False


def _free_names(node: ast.AST) -> set[str]:
    functions = {call.func for call in ast.walk(node) if isinstance(call, ast.Call)}
    names = [name for name in ast.walk(node) if isinstance(name, ast.Name) and name not in functions]
    return {name.id for name in names} - {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _name_for(source: str, lets: dict[str, str]) -> str:
    stem = (
        "keys" if is_call_of(source, "pluck") else "matches" if isinstance(tree_of(source), ast.ListComp) else "found"
    )
    return next(name for n in range(1, 100) if (name := stem if n == 1 else f"{stem}{n}") not in lets)


def _structured(clause: ReplyRule) -> Json:
    """The structured content, from the reply's text and data."""
    calls = [call for call in clause.outcome.calls if call.step.structured is not None][:40]
    if not calls:
        return UNSET
    as_data = not clause.outcome.is_text
    scopes = [{"text": c.step.observation, "reply": c.value if as_data else ABSENT, "args": c.args} for c in calls]
    wanted = [call.step.structured for call in calls]
    roots = {"reply": Uses.REPLY, "text": Uses.REPLY}
    # The arguments often equal the reply by chance, so they are used only if the reply is not enough.
    fits = (synthesize(TermBank.over(scopes, known), wanted, "reply") for known in (roots, roots | {"args": Uses.ARGS}))
    return template(best.source) if (best := best_of(fits)) else UNSET
