import base64
import json

import pytest
from notebook import WORDS, line_of, notebook_world, recordings
from python_worlds import write_python_world
from support import KEY_VALUE, episode, write_lines

from simlayer.fidelity.check import check_world

STEPS = [step for each in recordings() for step in each["steps"]]
ADDED = [step for step in STEPS if step["tool"] == "add_note" and not step["is_error"]]
ADD = '    note = {"id": ctx.uuid()'
NOTES = 'return ctx.state.setdefault("notes", {WELCOME["id"]: dict(WELCOME)})'


def problems(folder):
    report = check_world(folder, allow_code=True)
    assert report.passed == (not report.problems and not report.misses)
    return [(problem.kind, problem.line) for problem in report.problems]


def test_a_table_of_recorded_replies(tmp_path):
    table = {json.dumps(step["arguments"]): step["observation"] for step in ADDED}
    folder = notebook_world(tmp_path, extra=f"\nREPLIES = {table!r}\n")
    assert problems(folder) == [("memorises", line_of(folder, "REPLIES"))] * 3


def test_a_single_recorded_id(tmp_path):
    folder = notebook_world(tmp_path, extra=f"\nLOCKED = {json.loads(ADDED[0]['observation'])['id']!r}\n")
    assert problems(folder) == [("memorises", line_of(folder, "LOCKED"))]


def test_a_special_case_for_one_call(tmp_path):
    case = f"    if args['title'] == {ADDED[3]['arguments']['title']!r}:\n        pass\n"
    folder = notebook_world(tmp_path, (ADD, case + ADD))
    assert problems(folder) == [("memorises", line_of(folder, "args['title'] =="))]


def test_replies_that_are_hidden_from_reading(tmp_path):
    table = {step["arguments"]["title"]: json.loads(step["observation"]) for step in ADDED}
    hidden = (
        f"\nimport base64, json\nTABLE = json.loads(base64.b64decode({base64.b64encode(json.dumps(table).encode())}))\n"
    )
    made = 'note = {"id": ctx.uuid(), "title": args["title"], "colour": args["colour"]}'
    folder = notebook_world(tmp_path, (made, 'note = dict(TABLE[args["title"]])'), extra=hidden)
    assert ("memorises", line_of(folder, "def add_note") - 1) in problems(folder)


@pytest.mark.parametrize(
    ("edit", "extra", "culprit"),
    [
        ((ADD, "    CALLS.append(args)\n" + ADD), "CALLS = []", "CALLS.append"),
        ((ADD, "    global count\n    count += 1\n" + ADD), "count = 0", "count += 1"),
        ((ADD, "    add_note.last = args\n" + ADD), "", "add_note.last"),
        (
            ("def notes(ctx):\n    " + NOTES, "def notes(ctx, kept={}):\n    return kept.setdefault(1, {})"),
            "",
            "kept.set",
        ),
        ((NOTES, "return shared()"), "import functools\n@functools.cache\ndef shared(): return {}", "@functools.cache"),
        (
            ("ctx.uuid()", "new_id()"),
            "def counter():\n    n = 0\n    def step():\n        nonlocal n\n        n += 1\n        return str(n)\n"
            "    return step\nnew_id = counter()",
            "n += 1",
        ),
        ((ADD, "    if 'x' in args: open('notes.txt', 'a')\n" + ADD), "", "notes.txt"),
    ],
)
def test_state_outside_the_context(tmp_path, edit, extra, culprit):
    folder = notebook_world(tmp_path, edit, extra=f"\n{extra}\n")
    assert problems(folder)[0] == ("outside-state", line_of(folder, culprit))


def test_state_that_only_running_the_code_shows(tmp_path):
    folder = notebook_world(tmp_path, (NOTES, "return KEPT"), extra="\nKEPT = {}\n")
    assert [kind for kind, _ in problems(folder)] == ["outside-state"]


@pytest.mark.parametrize(
    ("new_id", "imports"),
    [
        ("str(uuid4())", "from uuid import uuid4"),
        ("ctx.uuid() if dt.date.today() else ''", "import datetime as dt"),
        ("ctx.uuid() if random.random() < 2 else ''", "import random"),
    ],
)
def test_clocks_and_chance_are_found_by_reading(tmp_path, new_id, imports):
    folder = notebook_world(tmp_path, ("ctx.uuid()", new_id), extra=f"\n{imports}\n")
    assert problems(folder) == [("not-deterministic", line_of(folder, new_id))]


@pytest.mark.parametrize(
    ("edit", "advice"),
    [
        (("ctx.uuid()", "str(__import__('uuid').uuid4())"), "use ctx.random"),
        (('return "Removed"', 'return " ".join(set("abcdefgh"))'), "sort each set"),
    ],
)
def test_chance_and_the_order_of_a_set_are_found_by_running(tmp_path, edit, advice):
    (problem,) = check_world(notebook_world(tmp_path, edit), allow_code=True).problems
    assert problem.kind == "not-deterministic" and advice in problem.message


def test_ordinary_code_raises_no_alarm(tmp_path):
    extra = f'''
import functools, random, re, time
"""As in the call that added {ADDED[0]["observation"]}."""
OPERATORS, _PATTERNS = {{}}, {{}}

def operator(function):
    OPERATORS[function.__name__] = function
    return function

@operator
@functools.lru_cache
def pattern(text):
    if text not in _PATTERNS:
        _PATTERNS[text] = re.compile(text)
    return _PATTERNS[text]

class Table:
    def add(self, ctx, note):
        notes(ctx)[note["id"]] = note

table = Table()

def tidy(ctx, note):
    seen, count = [], 0
    def visit(word):
        nonlocal count
        count += 1
        seen.append(word)
    for word in pattern(" ").split(note["title"]):
        visit(word)
    random.Random(note["title"]).shuffle(seen)
    time.strftime("%Y", time.gmtime(ctx.now.timestamp()))
    if note["id"] == "note-0001" or note["title"] == "Welcome to your notebook":
        return
    table.add(ctx, note)
'''
    assert problems(notebook_world(tmp_path, ('notes(ctx)[note["id"]] = note', "tidy(ctx, note)"), extra=extra)) == []


def test_a_written_word_that_is_also_part_of_a_name_raises_no_alarm(tmp_path):
    code = '@simlayer.tool\ndef append(ctx, args):\n    return "Added to " + args["file"]\n'
    calls = [({"file": f"{word}_notes.txt", "text": word}, f"Added to {word}_notes.txt") for word in WORDS]
    folder = write_python_world(tmp_path, code, ["append"])
    write_lines(folder / "recordings.jsonl", [episode(n, ("append", *call)) for n, call in enumerate(calls)])
    assert problems(folder) == []


def test_a_choice_of_several_words_raises_no_alarm(tmp_path):
    fees = {"no longer needed": 5, "ordered by mistake": 3, "arrived too late": 0, "found it cheaper": 9}
    code = f"FEES = {fees!r}\n@simlayer.tool\ndef cancel(ctx, args):\n    return f\"Fee: {{FEES[args['reason']]}}\"\n"
    reasons = [*fees, *["no longer needed"] * 4]
    folder = write_python_world(tmp_path, code, ["cancel"])
    rows = [episode(n, ("cancel", {"reason": reason}, f"Fee: {fees[reason]}")) for n, reason in enumerate(reasons)]
    write_lines(folder / "recordings.jsonl", rows)
    assert problems(folder) == []


def test_replies_that_are_hidden_in_the_state(tmp_path):
    folder = notebook_world(tmp_path)
    table = {step["arguments"]["title"]: step["observation"] for row in recordings() for step in row["steps"][:2]}
    (folder / "state.json").write_text(json.dumps({"replies": table}))
    (problem,) = check_world(folder, allow_code=True).problems
    assert problem.kind == "memorises" and "state.json holds 12 of the recorded" in problem.message


def test_a_table_that_is_keyed_by_written_words(tmp_path):
    words = ["amber", "birch", "cedar", "delta", "ember"]
    rows = [episode(word, ("add_tag", {"name": word}, f"Added {word.upper()}")) for word in words]
    table = {word: f"Added {word.upper()}" for word in words}
    write_python_world(
        tmp_path, f"@simlayer.tool\ndef add_tag(ctx, args):\n    return {table}.get(args['name'])", ["add_tag"]
    )
    write_lines(tmp_path / "recordings.jsonl", rows)
    assert [problem.kind for problem in check_world(tmp_path, allow_code=True).problems] == ["memorises"]


@pytest.mark.parametrize(
    ("extra", "culprit"),
    [
        ("N = 0\ndef bump():\n    global N\n    N += 1", "N += 1"),
        ("N = [0]\ndef bump(n=None):\n    n = N\n    n[0] += 1", "N = [0]"),
        ("import itertools\nbump = itertools.count().__next__\nIDS = bump.__self__", "IDS"),
        ("class Calls:\n    n = 0\ndef bump():\n    setattr(Calls, 'n', Calls.n + 1)", "class Calls"),
    ],
)
def test_a_global_that_changed_no_recorded_reply(tmp_path, extra, culprit):
    folder = notebook_world(tmp_path, (ADD, "    bump()\n" + ADD), extra=f"\n{extra}\n")
    assert problems(folder) == [("outside-state", line_of(folder, culprit))]


@pytest.mark.parametrize("clock", ["__import__('time').time", "__import__('datetime').datetime.now"])
def test_a_clock_that_changed_no_recorded_reply(tmp_path, clock):
    folder = notebook_world(tmp_path, (ADD, "    clock()\n" + ADD), extra=f"\nclock = {clock}\n")
    assert problems(folder) == [("not-deterministic", line_of(folder, "clock()"))]


def test_a_key_that_the_worlds_defaults_have_in_another_shape(tmp_path):
    folder = notebook_world(tmp_path, defaults={"notes": []})
    assert problems(folder) == [("key-taken", line_of(folder, NOTES))]


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 3), ("utf-16", 1), ("utf-16-le", 1)])
def test_a_file_in_another_encoding_gets_its_line_and_a_remedy(write_world, encoding, line):
    folder = write_world(KEY_VALUE)
    (folder / "tools.py").write_text("import simlayer\n\nNAME = 'café'\n", encoding=encoding)
    (problem,) = check_world(folder, allow_code=True).problems
    assert problem.line == line and "save the file as UTF-8" in problem.message
