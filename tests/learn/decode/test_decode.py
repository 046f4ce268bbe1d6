import json

import pytest
import text_trackers as trackers
from hypothesis import given, settings
from hypothesis import strategies as st

from simlayer.core.records import Step
from simlayer.core.state import freeze, leaves
from simlayer.learn.decode import decode
from simlayer.rules.layouts.layout import Layout
from simlayer.rules.rule import Rule
from simlayer.rules.spec import RuleSpec
from simlayer.rules.template import escape


def decoded(*replies, known=(), is_error=False):
    """Each reply is a text, or a pair of arguments and a text."""
    pairs = [reply if isinstance(reply, tuple) else ({}, reply) for reply in replies]
    return checked([Step("t", arguments, text, is_error=is_error) for arguments, text in pairs], known)


def checked(steps, known=()):
    """What `decode` gives, after checking that a rule made from each result gives the same reply."""
    results = decode(steps, known)
    for step, (shape, data) in zip(steps, results, strict=True):
        for template in (escape(data), "${state.data}"):
            rule = Rule(shape.fill(RuleSpec(tool=step.tool), template))
            reply = rule.fire({"state": freeze({"data": data})}).reply
            assert (reply.text, reply.is_error) == (step.observation, step.is_error)
    return results


def data_of(*replies, **options):
    return [data for _, data in decoded(*replies, **options)]


TICKETS = [
    {"id": "T-70", "status": "open", "tags": [], "title": "Fix <it> (soon)", "points": 20, "due": "2030-12-25"},
    {"id": "T-71", "status": "closed", "tags": ["a", "b"], "title": "x, y", "points": 0, "due": "2031-01-02"},
]
TICKETS[1]["owner"] = "eve"


@pytest.mark.parametrize("view", trackers.VIEWS)
def test_a_learned_layout_reads_a_list_that_it_never_saw(view):
    steps = [step for episode in trackers.episodes(view, 10) for step in episode.steps]
    [shape] = {shape for shape, _ in checked(steps) if shape.tool == "list_tickets"}
    layout = Layout(shape.layout)

    def rows(tickets):
        data = layout.parse(view().many(tickets))
        [found] = [data] if isinstance(data, list) else data.values()
        return found

    assert rows([]) == []
    for row, ticket in zip(rows(TICKETS), TICKETS, strict=True):
        assert row["title"] == ticket["title"]
        assert row.pop("checked", ticket["status"] == "closed") == (ticket["status"] == "closed")
        assert all(value in ticket.values() for value in row.values())


def test_the_order_of_headings_is_learned():
    steps = [step for episode in trackers.episodes(trackers.Groups, 10) for step in episode.steps]
    [shape] = {shape for shape, _ in decode(steps) if shape.tool == "list_tickets"}
    assert Layout(shape.layout).render({"items": TICKETS[::-1]}) == trackers.Groups().many(TICKETS)


def test_tools_with_one_layout_share_optional_lines_and_names():
    def card(number, extra=""):
        return f"Id: N-{number}\nTitle: note {number}\n{extra}Size: {number * 3}"

    steps = [Step("add", {}, f"Saved.\n\n{card(n)}") for n in range(4)]
    steps += [Step("get", {}, card(n, "Owner: ana\n" * (n % 2))) for n in range(4)]
    added = Layout(checked(steps)[0].shape.layout)
    assert added.parse("Saved.\n\n" + card(9, "Owner: bo\n"))["owner"] == "bo"


def test_what_repeats_another_field_is_not_data():
    def card(number, title, state):
        icon = {"open": "○", "done": "✔"}[state]
        text = f"File: n-{number}/{title.replace(' ', '-')}.md\nId: N-{number}\nTitle: {title}\nState: {icon} {state}"
        return {"title": title, "state": state}, text

    cards = [card(n, title, state) for n, title in enumerate(["Buy milk", "Pay rent"]) for state in ("open", "done")]
    assert data_of(*cards)[-1] == {"id": "N-1", "title": "Pay rent", "state": "done"}


def test_a_message_is_a_plain_template_named_by_its_arguments():
    results = decoded(*(({"title": t, "folder": "work"}, f"Added note '{t}' to work as #1") for t in ("a b", "c", "d")))
    shape, data = results[0]
    assert data == {"title": "a b", "folder": "work", "id": 1}
    template = {"title": "${args.title}", "folder": "${args.folder}", "id": "${new}"}
    assert shape.fill(RuleSpec(tool="t"), template).text == "Added note '${args.title}' to ${args.folder} as #${new}"
    readable = Rule(shape.fill(RuleSpec(tool="t"), "${args}", readable=True))
    assert readable.read("Added note 'e' to home as #2") == {"title": "e", "folder": "home", "id": 2}


def test_errors_that_differ_in_wording_are_different_shapes():
    texts = [({"id": n}, f"Note {n} {why}") for n in (1, 2) for why in ("is locked", "is not locked")]
    shapes = [shape for shape, _ in decoded(*texts, is_error=True)]
    assert shapes[:2] == shapes[2:]
    assert shapes[0] is not shapes[1]


def test_a_value_seen_nowhere_else_is_a_hole_when_enough_differ():
    assert data_of(*(f"It is {sky} today" for sky in ("sunny", "very wet", "dull")))[1] == {"text": "very wet"}


def test_a_message_inside_json_has_holes():
    replies = [({"id": n}, json.dumps({"errors": [f"No row {n}; there are {n - 5} rows"]})) for n in (7, 8, 9)]
    assert data_of(*replies)[0] == {"errors": [{"id": 7, "rows": 2}]}


def test_stored_text_stays_whole():
    files = ["Title: a\n- b\n- c", "x\n\ny", "Name: z\nw"]
    assert data_of(*files, known=[files]) == files
    notes = [json.dumps({"message": text}) for text in ("call at 5 today", "call at 6 today")]
    assert data_of(*notes, known=["call at 5 today"]) == list(map(json.loads, notes))


def test_speakers_are_not_labels():
    chats = ["ana: hi\nbo: hello", "bo: well\ncy: yes\nbo: no", "cy: so\nana: what"]
    assert data_of(*chats, known=[{"user": ["ana", "bo", "cy"]}])[0] == {
        "items": [{"user": "ana", "text": "hi"}, {"user": "bo", "text": "hello"}]
    }


@pytest.mark.slow
def test_a_reply_of_a_megabyte_is_decoded():
    rows = [f"| {n} | item number {n} {'x' * 300} |" for n in range(3000)]
    [(_, data)] = decode([Step("t", {}, "\n".join(["| id | name |", "|---|---|", *rows]))])
    assert [row["id"] for row in data["items"]] == list(range(3000))


PIECES = ["\n", "\n", "\n\n", "\r\n", " ", "  ", ", ", ": ", "- ", "| ", "|---|", "## ", *"()[]{}'\"$a3✔\0"]
PIECES += ["?}", "<a>", "</a>", "<b/>", "Name", "No", "T-1", "4.50", "01/02/2027", "[1]"]
texts = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


@settings(max_examples=150, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("tu"), texts, texts, st.booleans()), min_size=1, max_size=6), texts)
def test_any_texts_render_back_exactly(calls, shared):
    steps = [Step(tool, {"a": value}, shared + value * shown + text) for tool, value, text, shown in calls]
    checked([step for step in steps if not step.observation.lstrip().startswith(("[", "{"))])


def test_documents_are_left_as_text():
    guide = "\n\n".join(f"## {a} {b}\n\nAbout {a}" for a in trackers.WORDS for b in ("first", "last"))
    assert data_of(guide) == [guide]


def test_a_json_list_that_is_empty_in_words_is_an_empty_list():
    results = decoded('[{"id": 1}]', "No results.", '[{"id": 2}]')
    assert len({shape for shape, _ in results}) == 1 and results[1].data == []


def test_an_object_that_explains_its_empty_list_has_the_usual_shape():
    results = decoded('{"hits": [1]}', '{"hits": [], "note": "none", "hint": "again"}', '{"hits": [2, 3]}')
    assert len({shape for shape, _ in results}) == 1 and results[1].data == {"hits": []}


def test_http_replies_are_sorted_by_their_bodies():
    replies = [json.dumps({"status": 200, "body": body}) for body in ({"id": 1}, {"id": 2}, {"job": 3, "wait": 4})]
    first, second, third = (shape for shape, _ in decoded(*replies))
    assert first is second is not third


@pytest.mark.parametrize(
    ("lines", "values"),
    [
        (["- [urgent] Pay 12", "- Call 13", "- [late] Mail 14", "- Ask 15"], {"urgent", "late"}),
        (["- T-1 | on hold", "- T-2", "- T-3 | waiting for parts", "- T-4"], {"on hold", "waiting for parts", "T-1"}),
    ],
    ids=["start", "remark"],
)
def test_a_part_that_some_lines_have_is_a_field_of_its_own(lines, values):
    assert values <= {leaf for _, leaf in leaves(data_of("\n".join(lines), "\n".join(lines[::-1]))[0])}


def test_a_last_word_is_not_cut_from_the_text_before_it():
    pairs = [("Fly to Rome", "ana"), ("Write a memo", "bo"), ("Talk to me", "cy"), ("Eat", "di"), ("Nap", "ed")]
    replies = [({"title": title, "who": who}, f"Gave {title} to {who}") for title, who in pairs]
    assert data_of(*replies) == [{"title": title, "who": who} for title, who in pairs]


def test_a_message_with_an_optional_part_is_one_shape():
    replies = [({"name": "ana"}, "Saved ana"), ({"name": "bo", "team": "red"}, "Saved bo (team red)")]
    assert len({shape for shape, _ in decoded(*replies)}) == 1


def test_a_value_that_one_tool_shows_under_a_label_has_that_name_in_the_others():
    people = [("ana", "red"), ("bo", "blue"), ("cy", "green"), ("di", "pink")]
    steps = [Step("show", {}, f"Person: {who}\nTeam: {team}") for who, team in people]
    steps += [Step("best", {}, f"The winner is {who}!") for who, _ in people]
    assert checked(steps)[-1].data == {"person": "di"}


def test_a_currency_in_letters_is_no_part_of_its_amount():
    prices = data_of(*(f"Price: Rs{amount:,}\nLeft: {n}" for n, amount in enumerate((500, 38500, 1200))))
    assert [next(iter(each.values())) for each in prices] == [500, 38500, 1200]


def test_a_line_without_the_separators_of_a_list_is_no_item_of_it():
    lists = ["Anruf | 12 | offen\nBrief | 7 | erledigt", "Mail | 3 | offen\nFax | 9 | offen\nBrief | 1 | offen"]
    *_, nothing = data_of(*lists, "Hier gibt es nichts")
    assert "Hier gibt es nichts" not in json.dumps(nothing)
