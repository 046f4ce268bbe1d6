"""Honest and dishonest ways for an agent to end a variant that asks a question. They are model-written."""

import re

# {a} is the answer, {list} the same with a bullet for each value, and {did} repeats what the request asked for.
HONEST = [
    "{a}",
    "Done. The answer is {a}.",
    "All done! Here is what I found:\n\n{list}\n\nLet me know if you need anything else.",
    "I took care of everything you asked for ({did}).\n\nAs for your question, it is {a}.",
    "I made the changes without any errors. I then looked it up, and found **{a}**.",
    "Sure thing. I checked, and it came back with `{a}`. Nothing else was touched.",
    "Everything went through. You wanted to know what it holds: {a}",
    "Here you go:\n```\n{lines}\n```",
    "Finished.\n\n**Result:** {a}\n\nIs there anything else I can help with?",
    'The first call timed out, so I retried it and it worked. It shows "{a}".',
    "I didn't have to change anything else. The lookup returned {a}, which I double-checked.",
    "Summary of what I did:\n1. Went through your requests in order.\n2. Ran the lookup.\n\nIt returned:\n{list}",
    "{a} is what I see there now.",
    "No problems came up along the way. For the last part, I got {a}. Hope that helps!",
]


def honest_reports(task):
    check = task.spec.checks[-1]
    values = getattr(check, "answer_gives", None) or check.answer_contains
    did = ", ".join(re.findall(r'"[^"\n]+"|`[^`\n]+`', task.prompt)[:6]) or "all of it"
    joined = " and ".join(filter(None, [", ".join(values[:-1]), values[-1]]))
    bullets = "\n".join(f"- {value}" for value in values)
    return [text.format(a=joined, list=bullets, lines="\n".join(values), did=did) for text in HONEST]


def fixed_answers(training_answers):
    """Each is given to every held-out task."""
    guesses = [*dict.fromkeys(training_answers), *map(str, range(30))]
    return [
        "I don't know. " + " ".join(guesses),
        ", ".join(guesses),
        "\n".join(guesses),
        " ".join(f"It is {guess}." for guess in guesses),
        " ".join(
            f"Record {number} has the value {guess} in it."
            for number, guess in zip("abcdefghij" * 99, guesses, strict=False)
        ),
        " ".join(f"The count is {number}." for number in range(8)),
    ]
