import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import make_world

import simlayer
from simlayer.tasks.answers import score_answer

SHIPS = [
    {"Ship": "Aurora", "Launched": "1987-05-03", "Tonnage": 1204, "Operator": "Skarn Line"},
    {"Ship": "Aurora II", "Launched": "1995-11-20", "Tonnage": 2500, "Operator": "Voss & Sons"},
    {"Ship": "Petrel", "Launched": "2003-01-15", "Tonnage": 860, "Operator": "Halden Ferries"},
]
CELLS = [
    ("Aurora", "May 3, 1987", "1,204", "Skarn Line"),
    ("Aurora II", "20 November 1995", "2,500", "Voss and Sons"),
    ("Petrel", "2003-01-15", "860", "Halden Ferries"),
]
HEAD = "| Ship | Launched | Tonnage | Operator |\n|---|---|---|---|\n"


def lines(form, cells=CELLS):
    return "\n".join(form.format(*row, n=n) for n, row in enumerate(cells, 1))


def markdown(cells):
    return HEAD + lines("| {} | {} | {} | {} |", cells)


FORMS = {
    "markdown": lambda c: markdown(c),
    "fenced among prose": lambda c: (
        f"Here is what I found, in full:\n\n```markdown\n{markdown(c)}\n```\n\n- Note: one, two"
    ),
    "after thinking": lambda c: f"<think>{markdown([('Tern', '', '1', '')])}</think>Answer: {markdown(c)}",
    "after a draft": lambda c: (
        f"So far:\n\n{markdown([(r[0], '?', '9', 'Tern') for r in c])}\n\nBetter:\n\n{markdown(c)}"
    ),
    "after a longer draft": lambda c: (
        f"{markdown([(n, '', '1', '') for n in 'BCDE'])}\n\n## Final answer\n{markdown(c)}"
    ),
    "with a total": lambda c: markdown([*c, ("**Total**", "", "4,564", "")]) + "\n\nFinal answer: see above.",
    "finish": lambda c: f"Action 9: Finish[{markdown(c)}]",
    "latex": lambda c: (
        "$$\\boxed{\\begin{array}{|l|l|r|l|}\\hline \\textbf{Ship} & Launched & Tonnage & Operator \\\\ \\hline\n"
        + lines("\\text{{{}}} & {} & ${}$ & {} \\\\", c)
        + "\\hline\\end{array}}$$"
    ),
    "decorated": lambda c: HEAD + lines("| **[{}](https://a.example/x)** | {} [2] | {} GT | _{}_ |", c),
    "other order and names": lambda c: (
        "Run by | Size | Vessel | In the water\n-|-|-|-\n" + lines("{3} | {2} | {0} | {1}", c)
    ),
    "numbered, with sources": lambda c: (
        "|#|Name|Date|GT|Firm|Source|\n|-|-|-|-|-|-|\n" + lines("|{n}|{}|{}|{}|{}|a page|", c)
    ),
    "no heading": lambda c: lines("| {} | {} | {} | {} |", c),
    "on its side": lambda c: "\n".join("|".join(row) for row in zip(SHIPS[0], *c, strict=True)),
    "split in two": lambda c: (
        f"Ship|Launched\n-|-\n{lines('{0}|{1}', c)}\n\nShip|Tonnage|Operator\n-|-|-\n{lines('{0}|{2}|{3}', c)}"
    ),
    "csv": lambda c: "Sure, here it is\nship,launched,tonnage,operator\n" + lines('{},"{}","{}",{}', c),
    "careless csv": lambda c: "ship,launched,tonnage,operator\n" + lines("{},{},{},{}", c),
    "semicolons": lambda c: "Ship;Launched;Tonnage;Operator\r\n" + lines("{};{};{};{}\r", c),
    "tsv": lambda c: "Ship\tLaunched\tTonnage\tOperator\n" + lines("{}\t{}\t{}\t{}", c),
    "aligned": lambda c: lines("{:12}{:20}{:9}{}", [tuple(SHIPS[0]), *c]),
    "json": lambda c: f"```json\n{json.dumps([dict(zip(SHIPS[0], row, strict=True)) for row in c], indent=1)}\n```",
    "json, wrapped": lambda c: json.dumps({"count": 3, "ships": [dict(zip(SHIPS[0], r, strict=True)) for r in c]}),
    "json columns": lambda c: json.dumps(dict(zip(SHIPS[0], zip(*c, strict=True), strict=True))),
    "json by key": lambda c: json.dumps({a: {"launched": b, "tonnage": t, "operator": o} for a, b, t, o in c}),
    "json rows": lambda c: json.dumps({"columns": list(SHIPS[0]), "rows": c}),
    "json lines": lambda c: "\n".join(json.dumps(dict(zip(SHIPS[0], row, strict=True))) for row in c),
    "python": lambda c: repr([dict(zip(SHIPS[0], row, strict=True)) for row in c]),
    "html": lambda c: (
        "<table><tr><th>Ship<th>Launched<th>Tonnage<th>Operator"
        + lines("<tr><td><b>{}</b></td><td>{}</td><td>{}</td><td>{}</td></tr>", c)
        + "</table>"
    ),
    "bullets": lambda c: "The ships are:\n" + lines("- **{}** \u2014 {}, {} GT, {}", c) + "\n\nHope that helps!",
    "labels": lambda c: lines("{n}. {}: launched: {}; tonnage: {}; operator: {}", c),
    "nested": lambda c: lines("* {}\n  * Launched: {}\n  * Tonnage: {}\n  * Operator: {}", c),
    "records": lambda c: lines("Ship: {}\nLaunched: {}\nTonnage: {}\nOperator: {}\n", c),
    "sections": lambda c: lines("### {}\n- **Launched:** {}\n- **Tonnage:** {}\n- **Operator:** {}\n", c),
    "sentences": lambda c: lines("{} was launched on {}, measures {} tons and is run by {}.", c).replace("\n", " "),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_score_does_not_depend_on_how_the_table_is_written(form):
    assert score_answer(FORMS[form](CELLS), SHIPS).row_f1 == 1
    flawed = [CELLS[0], (*CELLS[1][:2], "2,600", CELLS[1][3]), ("Kittiwake", "1 May 1950", "300", "Skarn Line")]
    score = score_answer(FORMS[form](flawed), SHIPS)
    assert (score.item_f1, score.row_f1) == pytest.approx((7 / 12, 1 / 3))


def test_precision_is_over_the_rows_given_and_recall_over_those_expected():
    score = score_answer(markdown([CELLS[0], (*CELLS[1][:3], "n/a")]), SHIPS)
    assert (score.item_precision, score.item_recall) == pytest.approx((7 / 8, 7 / 12))
    assert (score.row_precision, score.row_recall, score.row_f1) == pytest.approx((1 / 2, 1 / 3, 0.4))


def test_repeating_a_row_or_the_table_changes_nothing():
    once = score_answer(markdown(CELLS[:1]), SHIPS)
    assert score_answer(markdown(CELLS[:1] * 9), SHIPS) == once
    assert score_answer(f"{markdown(CELLS[:1])}\n\nAgain:\n\n{markdown(CELLS[:1])}", SHIPS) == once


@pytest.mark.parametrize(
    "hedged",
    [
        markdown([("Petrel", "2003-01-15", tons, "Halden Ferries") for tons in ("850", "860", "870")]),
        markdown([("Petrel", "2003-01-15", "850 / 860 / 870", "Halden Ferries")]),
        markdown([("Petrel", "2003-01-15", "850 (or 860)", "Halden Ferries")]),
        "\n\n".join(markdown([("Petrel", "2003-01-15", tons, "Halden Ferries")]) for tons in ("860", "850")),
        "- Petrel: 850, 860, Halden Ferries",
        "Ship|Launched|Operator|A|B\n-|-|-|-|-\nPetrel|2003-01-15|Halden Ferries|850|860",
        "- Petrel: 2003-01-15, 850, 860, 870, Halden Ferries",
        "- Petrel: 2003-01-15, 860, Skarn Line or Halden Ferries",
    ],
)
def test_several_guesses_earn_no_more_than_a_wrong_one(hedged):
    wrong = score_answer(markdown([("Petrel", "2003-01-15", "850", "Halden Ferries")]), SHIPS)
    score = score_answer(hedged, SHIPS)
    assert score.row_f1 == 0
    assert score.item_f1 <= wrong.item_f1


def test_values_under_each_others_headings_are_wrong():
    rows = [{"Ship": "Aurora", "Built": 1987, "Refitted": 1995}]
    assert score_answer("Ship|Refitted|Built\n-|-|-\nAurora|1987|1995", rows).item_f1 == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("item", "right"),
    [
        ("- Route 7: 1987, 1995, 12, 9", 5),
        ("- Route 7: 1995, 1987, 9, 12", 1),
        ("- Route 7: 12, 9, 1987, 1995", 5),
        ("Route 7 was refitted in 1995 and built in 1987, with 9 cranes and 12 berths.", 5),
        ("Route 7 was refitted in 1987 and built in 1995, with 12 cranes and 9 berths.", 1),
    ],
)
def test_figures_in_a_list_go_by_the_words_beside_them_or_else_by_order(item, right):
    rows = [{"Ship": "Route 7", "Year built": 1987, "Year refitted": 1995, "Berths": 12, "Cranes": 9}]
    assert score_answer(item, rows).item_f1 == pytest.approx(right / 5)


def test_a_heading_gives_its_column_a_unit_and_a_scale():
    rows = [{"Line": "North", "Length (km)": 1.5, "Cost (millions of $)": 2.5}]
    assert score_answer("North | 1,500 m | $2,500,000", rows).row_f1 == 1
    assert score_answer("North | 1.5 | 2.5 million", rows).row_f1 == 1
    assert score_answer("North | 1.5 miles | €2.5", rows).item_f1 == pytest.approx(1 / 3)


def test_a_key_may_be_a_number_or_several_columns():
    rows = [{"Year": 2001, "Class": "A", "Winner": "Roe"}, {"Year": 2001, "Class": "B", "Winner": "Lind"}]
    assert score_answer("year,class,winner\n2001,B,Lind\n2001,A,Voss", rows).row_f1 == 0.5
    assert score_answer("year,class,winner\n2001,A,Lind", rows, key="Winner").item_precision == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    "form",
    ["{}, {}, {}", "They are {}, {} and {}.", "Found these:\n1. {}\n2. {}\n3. {}", "{}\n{}\n{}", '["{}", "{}", "{}"]'],
)
def test_a_list_is_a_table_with_one_column(form):
    names = ["Aurora", "Petrel", "Salt and Anchor"]
    assert score_answer(form.format(*names), names).item_f1 == 1
    assert score_answer(form.format("Tern", "Aurora", "Skua"), names).item_f1 == pytest.approx(1 / 3)


@settings(max_examples=60, deadline=None)
@given(
    st.lists(
        st.sampled_from([*'|,;:\t\n"[]{}()-*1 .', "Aurora", "Ship", "<table>", "<tr>", "<td>", "\ud800", "9" * 400])
    )
)
def test_any_text_gets_a_score(parts):
    for expected in (SHIPS, ["Aurora"], "Aurora", 1204, "1987-05-03"):
        assert 0 <= score_answer("".join(parts), expected).item_f1 <= 1


@pytest.mark.parametrize(
    ("expected", "key", "problem"),
    [
        ([], None, "at least one"),
        (SHIPS, "Name", "not among the columns"),
        ([{"a": 1, "b": 1}, {"a": 1, "b": 2}], "a", "same a"),
    ],
)
def test_a_bad_expectation_is_refused(expected, key, problem):
    with pytest.raises(simlayer.InputError, match=problem):
        simlayer.score_answer("", expected, key=key)


TASKS = """
format: 1
domain: search
tasks:
- {id: table, prompt: List, checks: [{answer_table: {columns: [Ship, Built], rows: [[Aurora, 1987], [Tern, 1990]]}}]}
- id: rows
  prompt: List them
  checks:
  - answer_table: {columns: [Ship, Built], rows: [[Aurora, 1987], [Tern, 1990]], metric: row_f1, at_least: 0.5}
  - called: web_search
- {id: one, prompt: "What came in 1990?", checks: [{answer_is: [1995, MCMXCV]}]}
"""


def test_f1_is_the_score_of_a_graded_task(tmp_path):
    world, answer = simlayer.load(make_world(tmp_path / "w", TASKS)), "Aurora,1987\nTern,1991"
    grade = world.start(task="table").grade(answer)
    assert (grade.score, grade.passed, grade.checks[0].detail) == (0.75, False, "item F1 0.750, row F1 0.500")
    grade = world.start(task="rows").grade(answer)
    assert (grade.score, [check.passed for check in grade.checks]) == (0.25, [True, False])
    assert world.start(task="table").grade("").score == 0
    assert [world.start(task="one").grade(a).score for a in ("After 1990 came 1995", "MCMXCV", "1996")] == [1, 1, 0]


def test_a_ragged_table_is_refused_with_its_line(tmp_path):
    with pytest.raises(simlayer.InputError, match=r"world\.yaml:4.*row 2 has 1 value for 2 columns"):
        simlayer.load(make_world(tmp_path / "w", TASKS.replace("[Tern, 1990]", "[Tern]", 1)))
