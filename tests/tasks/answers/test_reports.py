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
