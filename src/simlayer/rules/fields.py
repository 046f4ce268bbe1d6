"""Which fields a rule reads and writes, and where. `state.orders[args.id].status` reads from `state.orders.*`."""

import ast
import re

from msgspec import Struct

from simlayer.rules.change import Change
from simlayer.rules.expression import Expression
from simlayer.rules.rule import Rule
from simlayer.rules.template import Fields, Items, Literal, Template, Text

ANY = "*"  # a key or position that is only known when the rule runs

# From `state`, or from `args` and the tool's id.
Place = tuple[str, ...]
# What is known of a value: at each of these paths inside it lies a copy of a place, or with `None` something else.
Origins = list[tuple[Place, Place | None]]

_SAME_ITEMS = ("sorted", "reversed", "unique", "sort_by", "given", "omit", "pick", "where", "where_each", "order_by")
_BY_FIELD = ("find", "position", "pluck", "sort_by")
_BY_PATH = ("where", "order_by", "group_by", "numbers")
_MOST_ORIGINS = 200


class FieldUse(Struct, frozen=True):
    name: str
    places: tuple[Place, ...]  # of the object that should have it
    built: frozenset[str]  # the object's fields, where the rule builds it
    key: tuple[str | int, ...]  # where the rule uses it, such as `when`
    writes: bool = False


class ValueTest(Struct, frozen=True):
    """A comparison of what lies at a place with a constant, as in `order.status == 'open'`."""

    place: Place
    constant: object


class RuleFields:
    def __init__(self, rule: Rule, tool_id: str) -> None:
        self.uses: list[FieldUse] = []
        self.tests: list[ValueTest] = []
        self.stores: Origins = []  # by their places in the state
        state: Origins = [((), ("state",))]
        self._names: dict[str, Origins] = {"args": [((), ("args", tool_id))], "state": state, "before": state}
        self._key: tuple[str | int, ...] = ()
        for name, value in rule.lets.items():
            self._names[name] = self._under(("let", name), value)
        self._under(("when",), rule.when)
        for index, change in enumerate(rule.changes):
            self._key = ("change", index)
            self._change(change)
        self._names["reply"] = self._under(("json" if rule.spec.text is None else "text",), rule.reply)
        self._under(("structured",), rule.structured)

    def _under(self, key: tuple[str, ...], template: Template | None) -> Origins:
        self._key = key
        return self._template(template)

    def _change(self, change: Change) -> None:
        outside = dict(self._names)
        self._names[change.variable] = _inside(self._template(change.each), ANY)
        self._template(change.when)
        place: Place = ("state",)
        for key in change.keys:
            self._use(key, [((), place)], writes=change.verb != "delete")
            place += (self._name(key),)
        if change.where is not None:
            place += (ANY,)
            self._names["item"] = [((), place)]
            self._template(change.where)
        value = self._template(change.value)
        if change.verb == "append":
            place += (ANY,)
        for name in dict.fromkeys(path[0] for path, _ in value if path and change.verb != "extend"):
            self._use(ast.Constant(name), [((), place)], writes=True)
        if change.verb != "delete":
            self.stores += [(place, None), *((place + path, source) for path, source in value)]
        self._names = outside

    def _template(self, template: Template | None) -> Origins:
        if isinstance(template, Expression):
            return self._expression(template.tree)
        if isinstance(template, Items):
            return [origin for item in template.items for origin in _within(ANY, self._template(item))][:_MOST_ORIGINS]
        found: Origins = []
        for key, value in template.fields if isinstance(template, Fields) else ():
            self._template(key)
            found += _within(str(key.value) if isinstance(key, Literal) else ANY, self._template(value))
        for part in template.parts if isinstance(template, Text) else ():
            self._template(None if isinstance(part, str) else part)
        return found[:_MOST_ORIGINS]

    def _expression(self, node: ast.AST) -> Origins:
        match node:
            case ast.Name(id=name):
                return self._names.get(name, [])
            case ast.Subscript(value=container, slice=ast.Slice() as bounds):
                self._expression(bounds)
                return self._expression(container)
            case ast.Subscript(value=container, slice=key):
                return self._field(self._expression(container), key)
            case ast.Compare(left=left, ops=[ast.Eq() | ast.NotEq()], comparators=[ast.Constant() as constant]):
                return self._test(left, [constant])
            case ast.Compare(
                left=left, ops=[ast.In() | ast.NotIn()], comparators=[ast.List(elts=items) | ast.Tuple(elts=items)]
            ):
                return self._test(left, items)
            case ast.Compare(left=key, ops=[ast.In() | ast.NotIn()], comparators=[container]):
                self._field(self._expression(container), key)
                return []
            case ast.Call(func=ast.Name(id=name), args=[first, *rest]):
                for keyword in node.keywords:
                    self._expression(keyword.value)
                return self._call(name, self._expression(first), rest)
            case ast.Dict(keys=keys, values=values):
                pairs = [(self._name(key), value) for key, value in zip(keys, values, strict=True) if key is not None]
                spread = [value for key, value in zip(keys, values, strict=True) if key is None]  # {**other}
                copied = [origin for value in spread for origin in self._expression(value)]
                return copied + [origin for name, value in pairs for origin in _within(name, self._expression(value))]
            case ast.ListComp() | ast.GeneratorExp() | ast.DictComp():
                return self._loop(node)
            case ast.IfExp(test=test, body=body, orelse=otherwise):
                self._expression(test)
                return self._expression(body) + self._expression(otherwise)
        parts = [origin for child in ast.iter_child_nodes(node) for origin in self._expression(child)][:_MOST_ORIGINS]
        if isinstance(node, ast.List | ast.Tuple):
            return _within(ANY, parts)
        return parts if isinstance(node, ast.BoolOp | ast.BinOp) else []

    def _test(self, value: ast.expr, others: list[ast.expr]) -> Origins:
        places = [source for path, source in self._expression(value) if source and not path]
        for other in others:
            self._expression(other)
            if isinstance(other, ast.Constant):
                self.tests += [ValueTest(place, other.value) for place in places]
        return []

    def _call(self, name: str, first: Origins, rest: list[ast.expr]) -> Origins:
        items, field = _inside(first, ANY), []
        if name in ("pick", "omit"):
            for key in rest:
                self._use(key, first)
        elif name in _BY_PATH and rest and isinstance(path := rest[0], ast.Constant):
            self._use(ast.Constant(re.split("[.,: ]", str(path.value).lstrip("+-"))[0] or ANY), items)
        elif rest and name in ("get", *_BY_FIELD):
            field, rest = self._field(first if name == "get" else items, rest[0]), rest[1:]
        others = [origin for argument in rest for origin in self._expression(argument)]
        results = {
            "get": field + others,
            "find": items,
            "pluck": _within(ANY, field),
            "values": _within(ANY, items),
            "flatten": items,
            **dict.fromkeys(("items", "enumerate"), _within(ANY, _within("1", items))),
            **dict.fromkeys(_SAME_ITEMS, first),
        }
        return results.get(name, [])

    def _loop(self, node: ast.ListComp | ast.GeneratorExp | ast.DictComp) -> Origins:
        outside = dict(self._names)
        for loop in node.generators:
            item = _inside(self._expression(loop.iter), ANY)
            if isinstance(loop.target, ast.Tuple):
                self._names |= {ast.unparse(name): _inside(item, str(at)) for at, name in enumerate(loop.target.elts)}
            else:
                self._names[ast.unparse(loop.target)] = item
            for test in loop.ifs:
                self._expression(test)
        if isinstance(node, ast.DictComp):
            self._expression(node.key)
        found = self._expression(node.value if isinstance(node, ast.DictComp) else node.elt)
        self._names = outside
        return _within(ANY, found)

    def _field(self, container: Origins, key: ast.expr) -> Origins:
        self._use(key, container)
        return _inside(container, self._name(key))

    def _name(self, key: ast.expr) -> str:
        if isinstance(key, ast.Constant) and isinstance(key.value, str):
            return key.value
        self._expression(key)
        return ANY

    def _use(self, key: ast.expr, container: Origins, *, writes: bool = False) -> None:
        if isinstance(key, ast.Constant) and isinstance(key.value, str) and key.value != ANY:
            places = tuple(dict.fromkeys(source for path, source in container if source and not path))
            built = frozenset(path[0] for path, _ in container if path)
            if places or built:
                self.uses.append(FieldUse(key.value, places, built, self._key, writes))


def _within(name: str, value: Origins) -> Origins:
    """Of a container that holds the value under this name."""
    return [((name,), None), *(((name, *path), source) for path, source in value)]


def _inside(container: Origins, name: str) -> Origins:
    """Of what a container holds under this name."""
    copied: Origins = [((), (*source, name)) for path, source in container if source and not path]
    return copied + [(path[1:], source) for path, source in container if path and matches(path[0], name)]


def matches(one: str, other: str) -> bool:
    return one == other or ANY in (one, other)
