import pytest
from hypothesis import given
from json_values import seeded, values

from simlayer.core.state import freeze
from simlayer.rules.expression import MISMATCH, BadExpression, Expression
from simlayer.rules.limits import LimitExceeded
from simlayer.rules.template import compile_template, escape

SCOPE = {
    "args": {"id": 7, "text": "Hi There"},
    "state": freeze({"items": {"7": {"n": 2}}, "rows": [{"k": "b", "n": 1}, {"k": "a", "n": 3}]}),
}

DOUBLED = "[[a, a] for a in [" * 40 + "1" + "]][0]" * 40  # 40 lists that are 2 ** 40 items when written out


def run(source):
    return Expression(source, SCOPE)(SCOPE)


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("state.items[args.id].n * 2 + 1", 5),
        ("args.id in state.items and 8 not in state.items", True),
        ("args.text.lower().split(' ')[-1:]", ["there"]),
        ("[r.k for r in sort_by(state.rows, 'k') if r.n > 0]", ["a", "b"]),
        ("{k: v.n for k, v in items(state.items)}", {"7": 2}),
        ("sum(r.n for r in state.rows)", 4),
        ("[[x for x in range(x)] for x in [1, 2]]", [[0], [0, 1]]),
        ("find(state.rows, 'k', 'a').n if true else null", 3),
        ("get(args, 'gone', 0)", 0),
        ("{**pick(args, 'id'), 'x': false}", {"id": 7, "x": False}),
        ("', '.join([1, 'a', null])", "1, a, null"),
        ("calculate('(1 + 2) * -4 / 8')", -1.5),
        ("fixed(2.5, 2) + zfill(args.id, 3)", "2.50007"),
        ("time(86400.5, '%Y-%m-%d %S.%L')", "1970-01-02 00.500"),
        ("len([x for x in range(20000)])", 20000),
    ],
)
def test_expressions_read_like_python(source, value):
    assert run(source) == value


@pytest.mark.parametrize(
    "source",
    [
        *("__import__('os')", "open('x')", "eval('1')", "getattr(args, 'x')", "type(args)", "len", "secret"),
        *("args.text.format(args)", "args.__class__.__subclasses__()", "state.rows.append(1)", "args['f']()"),
        *("lambda: 1", "(x := 1)", "f'{args}'", "b'x'", "1j", "...", "{1, 2}", "1 << 9", "await args", "", "1 +"),
        *("[1 for args.id in [1]]", "[x for x in [1]] + [x]", "-" * 5000 + "1"),
    ],
    ids=lambda source: source[:30],
)
def test_what_is_not_in_the_language_is_refused_on_load(source):
    with pytest.raises(BadExpression):
        Expression(source, SCOPE)


@pytest.mark.parametrize(
    "source",
    [
        *("args.__class__", "args.text.__doc__", "'%s' % args", "calculate('len([])')", "state.gone", "1 / 0"),
        *("9 ** 9 ** 9", "calculate('9 ** 9 ** 9')", "[0] * 10 ** 9", "time(10 ** 30)", "(-8) ** 0.5"),
        "time(1.7e18)",
    ],
)
def test_attributes_are_only_keys_and_bad_data_is_a_mismatch(source):
    with pytest.raises(MISMATCH):
        run(source)


@pytest.mark.slow
@pytest.mark.parametrize(
    "source",
    [
        "'x' * 10 ** 10",
        "range(10 ** 10)",
        "replace('x' * 100000, 'x', 'y' * 100000)",
        "join('x' * 100000, range(10000))",
        "[0 for text in ['x' * 6000000] for c in text]",
        "[len(range(400000)) for x in range(20)]",
        "[len(text + 'y') for text in ['x' * 1000000] for x in range(100)]",
        "[len(text[1:]) for text in ['x' * 1000000] for x in range(100)]",
        "[len(upper(text)) for text in ['x' * 1000000] for x in range(100)]",
        *(
            use.replace("X", DOUBLED)
            for use in ("str(X)", "json(X)", "X == X", "X in [X]", "unique([X])", "mentions(X, 'a')", "{(X,): 1}")
        ),
    ],
    ids=lambda source: source[:30] + source[-20:],
)
def test_runaway_work_is_stopped_and_the_next_expression_still_runs(source):
    with pytest.raises(LimitExceeded):
        run(source)
    assert run("[r.n for r in state.rows]") == [1, 3]


@pytest.mark.parametrize(
    ("template", "value"),
    [
        ("${args.id}", 7),
        ("#${args.id}: ${state.items}", '#7: {"7": {"n": 2}}'),
        ("${ {'a': '}'}.a }!", "}!"),
        ("${0.00001} ${1e16} ${[1e-7, 'é', 0.0001]}", '1e-05 1e+16 [1e-07, "é", 0.0001]'),
        ("costs $${args.id}", "costs ${args.id}"),
        ({"id-${args.id}": ["${args.id > 1}", 2]}, {"id-7": [True, 2]}),
    ],
)
def test_templates_fill_their_holes(template, value):
    assert compile_template(template, SCOPE)(SCOPE) == value


@pytest.mark.slow
@seeded
@given(values)
def test_an_escaped_value_stands_for_itself(value):
    assert compile_template(escape(value), ())({}) == value


@pytest.mark.parametrize("text", ["1if 1else 2", "1 << 2", "~1"])
def test_calculate_says_what_is_not_arithmetic_and_warns_of_nothing(text, recwarn):
    with pytest.raises(ValueError, match="is not arithmetic"):
        run(f"calculate({text!r})")
    assert not recwarn.list
