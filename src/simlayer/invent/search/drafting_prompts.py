"""What a model is told when it drafts a theme."""

import json
from importlib.resources import files

from simlayer.invent.search.lexicon import SIZES
from simlayer.invent.search.theme import Column, Table

ROLE = "You design fictional worlds in which search agents are trained. Reply with JSON alone."
EXAMPLE = files(__package__).joinpath("drafting_example.json").read_text(encoding="utf-8")

_WORDS = " ".join(f"<{word}>" for word in SIZES)
_THEME = f"""\
Design a relational database about this subject, with the sentences in which web pages would state its facts.

- Give 3 to 5 tables, parents first, each with 3 to 6 columns. `rows` is a table's relative size. Every row has a
  unique name, so declare no column for a name or an id.
- A column has exactly one of `year`, `date` (both a range of years), `number` (a range), `choice`, `text` and `ref`
  (an earlier table). At least one column is a `ref`, and each `ref` needs `of` and `which`. Put a unit in the
  `label`, in parentheses.
- Where names or a `text` are identifiers or versions, give the table or column `"code": "lower"` or `"upper"`.
- Texts are templates. `(a|b)` picks one, and cannot be nested. `<it>` and `<its>` mention the row. `<>` is the
  column's value, and stands once in each of `says` and `which`. `<it>` stands once in each of `asks` and `of`.
- `names`, `is`, `text`, `notes`, `views` and `news` may use these invented words: {_WORDS}. Each of `names` needs
  <town>, <surname>, <person> or <word>.
- Write two or three different `says` for a column. `notes`, `views`, `news` and `background` add color, and never
  state a column's value.

Use the form of this example, and nothing of its content:
{EXAMPLE}"""


def for_theme(subject: str) -> str:
    return f"{subject}\n\n{_THEME}"


def for_rows(subject: str, about: str, table: Table, count: int) -> str:
    name = "a unique name of one word" if table.code else "a unique name, which is no part of another"
    fields = [f'- "name": {name}, in the manner of {" or ".join(table.names)}']
    fields += [f'- "{column.id}" ({column.label}): {_values(column)}' for column in table.columns.values()]
    taken = f"These names are taken: {_names(table)}" if table.given else ""
    ask = (
        f"The database is about: {about}\nWrite {count} rows of its table `{table.id}`, each a {table.noun}, as a JSON "
        "array of objects. Keep the facts that are given above, and invent the rest: varied, believable, and not about "
        "real people or firms. Every row has all of these keys:"
    )
    return "\n".join([subject, "", ask, *fields, taken]).strip()


def _values(column: Column) -> str:
    if column.ref:
        return f"one of {_names(column.parent)}"
    if column.choice:
        return f"one of {json.dumps(column.choice, ensure_ascii=False)}"
    if span := column.year or column.date or column.number:
        kind = "a year, as a number," if column.year else "a date, as YYYY-MM-DD," if column.date else "a bare number"
        return f"{kind} from {span[0]:.12g} to {span[1]:.12g}"
    return f"one word, as a string, in the manner of {' or '.join(column.text or ())}" if column.code else "a few words"


def _names(table: Table) -> str:
    return json.dumps([row["name"] for row in table.given], ensure_ascii=False)
