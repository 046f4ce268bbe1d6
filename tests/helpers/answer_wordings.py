"""The wordings of `tasks/answers/wordings.txt`, filled in with values and scored."""

from pathlib import Path

from simlayer import score_answer

# The question, the right value, how it is written, and a wrong value.
KINDS = {
    "year": ("In what year was the ferry Aurora built?", 1987, "1987", "1985"),
    "count": ("How many berths does the ferry Aurora have?", 11, "11", "14"),
    "date": ("On what date was the ferry Aurora built?", "1990-05-03", "3 May 1990", "9 June 1988"),
    "name": ("Who is the captain of the ferry Aurora?", "Mara Voss", "Mara Voss", "Ian Roe"),
    "word": ("What is the hull of the ferry Aurora made of?", "oak", "oak", "pine"),
}


def wordings():
    """Each as (kind, is_cell, is_right, text)."""
    kinds = []
    for line in (Path(__file__).parents[1] / "tasks/answers/wordings.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            kinds = line.strip("[]").split()
        elif line.startswith(("+", "-")):
            for kind in (kind for kind in kinds if kind != "cell"):
                text = line[2:].replace("\\n", "\n").format(v=KINDS[kind][2], w=KINDS[kind][3])
                yield kind, "cell" in kinds, line[0] == "+", text


def is_accepted(kind, is_cell, text):
    question, value, _, _ = KINDS[kind]
    if not is_cell:
        return score_answer(text, value, question=question).item_f1 == 1
    table = f"| Ship | Value |\n|---|---|\n| Aurora | {text} |"
    return score_answer(table, [{"Ship": "Aurora", "Value": value}]).item_f1 == 1
