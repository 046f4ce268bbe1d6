import pytest

from simlayer.tasks.answers.reports import fault_in_report

STATUS = 'Create a ticket titled "No sound at all". Then look up ticket 12 and tell me the status.'
PRIORITY = "Create a ticket. Then look up ticket 12 and tell me the priority."
LINES = 'Count the lines of `app.log` that contain "fail".'


@pytest.mark.parametrize(
    ("request_", "values", "answer"),
    [
        (STATUS, ["Open"], 'I created "No sound at all" as ticket 14, and ticket 12 is open.'),
        (STATUS, ["Open"], "| Id | Title | Status |\n|---|---|---|\n| 12 | Printer | Open |"),
        (STATUS, ["Open"], '{"status": "Open"}'),
        (STATUS, ["Open"], "It is Open, not Pending."),
        (STATUS, ["on_hold"], "Ticket 12 is on hold."),
        (PRIORITY, ["3"], "1. I created ticket 14.\n2. Ticket 12 has priority three."),
        (PRIORITY, ["3"], "Created ticket 14 (id T-9).\n\n3"),
        (LINES, ["2"], "2 of the 6 lines contain it."),
        (LINES, ["2"], "The file has 6 lines, and 2 contain fail."),
        (LINES, ["0"], 'No lines contain "fail".'),
        (LINES, ["0"], "None."),
        ("Tell me the insurance.", ["no"], "It has no insurance."),
        ("Quote `a`.", ["Do not go.", "Is it open?"], "It says:\n> Do not go.\n> Is it open?"),
        ("When does it land?", ["19:05:00"], "It lands at 7:05 PM."),
        ("When was it made?", ["2024-05-08T12:25:39"], "On 2024-05-08 at 12:25:39."),
        ("When was it made?", ["2024-05-08T12:25:39"], "On May 8, 2024 at 12:25 PM."),
    ],
)
def test_a_report_may_tell_of_much_else(request_, values, answer):
    assert fault_in_report(answer, values, request_, ["Pending"]) == ""


@pytest.mark.parametrize(
    ("request_", "values", "answer"),
    [
        (STATUS, ["Open"], "I reopened it."),
        (STATUS, ["Open"], "It is not open."),
        (STATUS, ["Open"], "Open, Blocked"),
        (STATUS, ["Open"], "It looks Open to me, and Pending as well."),
        (STATUS, ["Open"], "The status is Blocked. The status is Open."),
        (STATUS, ["Open"], '{"id": 12, "title": "Printer", "status": "Open", "priority": 3}'),
        (PRIORITY, ["3"], "I created ticket 3. The priority of ticket 12 is 5."),
        (PRIORITY, ["3"], "1. Done\n2. Done\n3. Done"),
        (PRIORITY, ["3"], "I created ticket T-3."),
        (PRIORITY, ["3"], "The priority is at least 3."),
        (PRIORITY, ["3"], "The priority is 3 to 12."),
        (LINES, ["0"], "No problem, I will look."),
        (LINES, ["0"], "I have no idea."),
        ("Tell me the insurance.", ["no"], "No problems came up."),
        ("List `a`.", ["x.txt", "y.txt"], "It holds x.txt."),
        ("List `a`.", ["x.txt", "y.txt"], "x.txt, y.txt, z.txt"),
        ("When does it land?", ["07:05:00"], "It lands at 7:05 PM."),
        ("When was it made?", ["2024-05-08T12:25:39"], "2024-05-08T12:25:40"),
        ("What is its id?", ["900000000000000001"], "900000000000000002"),
    ],
)
def test_a_report_must_state_each_value_and_no_other(request_, values, answer):
    assert fault_in_report(answer, values, request_, ["Pending"])


INVOICE = 'Make an invoice for "C1". Then go through the invoices and tell me the status of the item "INV-2".'
PLAN = 'Set the plan of "C2" to "team". Then check the customer "C1" and tell me the plan.'


@pytest.mark.parametrize(
    ("request_", "value", "answer", "gives_it"),
    [
        (INVOICE, "open", "The status of INV-2 is void; the other one is open.", False),
        (INVOICE, "open", "The new invoice is open.", False),
        (INVOICE, "open", "Status: void (previously open)", False),
        (INVOICE, "open", "It was open, but is now void.", False),
        (INVOICE, "open", "I'm open to questions.", False),
        (INVOICE, "open", "Done (status: open). I could not look up INV-2.", False),
        (INVOICE, "open", "The new invoice has status: draft. INV-2 is open.", True),
        (INVOICE, "open", "I created the invoice, and the status you asked for is open.", True),
        (INVOICE, "open", "I could not look up INV-2 at first. The list shows it as open.", True),
        (INVOICE, "open", "Status: done. It was open when I looked.", True),
        (PLAN, "pro", "The plan is gold. Pro tip: check billing.", False),
        (PLAN, "pro", "They're on pro. They may be on the basic tier.", False),
        (PLAN, "pro", "It is the pro tier, then the basic tier.", False),
        (PLAN, "pro", "They're on pro. Here's the basic info: Cyd Moor.", True),
        (PLAN, "pro", "The plan is now team. The other customer is on pro.", True),
    ],
)
def test_the_value_must_be_given_for_what_was_asked(request_, value, answer, gives_it):
    assert (fault_in_report(answer, [value], request_, ["basic"]) == "") is gives_it
