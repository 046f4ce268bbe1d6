"""`learn --model`: the prompt, and reading the answer."""

import pytest
from authoring_cases import HEAD, LABEL, RIGHT, SEND, TRACK, episodes, run_loop
from models.scripted import fails, says

from simlayer.authoring.author import Draft
from simlayer.authoring.model import ModelAuthor, read_answer
from simlayer.models import open_model
from simlayer.models.fitting import estimate

FENCE_INSIDE = RIGHT + 'HELP = """\n```\nexample\n```\n"""\n'


def fenced(source, label="python"):
    return f"```{label}\n{source}```"


@pytest.mark.parametrize(
    ("answer", "source"),
    [
        (f"Here:\n{fenced(RIGHT)}\nUse it so:\n```sh\nsimlayer check .\n```", RIGHT),
        (fenced(RIGHT, ""), RIGHT),
        (fenced(RIGHT, "python title=tools.py").replace("\n", "\r\n"), RIGHT),
        (f"```py\n{RIGHT}", RIGHT),
        (RIGHT, RIGHT),
        (fenced(FENCE_INSIDE), FENCE_INSIDE),
        (f"{fenced(RIGHT.replace('Sent', 'x'))}\nOr rather:\n{fenced(RIGHT)}", RIGHT),
    ],
)
def test_the_code_is_found_in_an_answer(answer, source):
    assert read_answer(answer, Draft("", {})) == Draft(source, {})


def test_an_answer_may_change_one_function_and_the_state():
    answer = fenced(SEND.strip().replace("def send", "def post") + "\n") + "\n" + fenced('{"parcels": {}}\n', "json")
    assert read_answer(answer, Draft(RIGHT, {})) == Draft(RIGHT.replace("def send", "def post"), {"parcels": {}})


def test_code_that_was_cut_off_is_not_taken():
    assert read_answer(f"```python\n{HEAD}{LABEL}", Draft("", {}), truncated=True) is None


@pytest.mark.slow
def test_a_model_mends_its_code_from_the_report(tmp_path, server):
    server.will(says("Let me think", "length"), fenced(HEAD + LABEL.replace("9973", "7") + SEND + TRACK), fenced(LABEL))
    report = run_loop(tmp_path, ModelAuthor(open_model("m", server.url)), rounds=5)
    assert (report.held_out, report.tokens, len(report.rounds)) == (1, 48, 3)
    assert "token limit" in server.last_turn(1)
    assert "% 7" in server.last_turn() and "Failed. Of 30 recorded replies" in server.last_turn()


@pytest.mark.slow
def test_the_prompt_fits_the_context_and_shows_a_rare_error(tmp_path, server):
    rows = episodes(24)
    rows[22]["steps"].append(
        {"tool": "create_parcel", "arguments": {"code": "", "to": "x"}, "observation": "Empty code", "is_error": True}
    )
    server.listing = {"id": "m", "max_model_len": 6400}
    server.will(fails(400, "maximum context length exceeded"), fenced(RIGHT))
    report = run_loop(tmp_path, ModelAuthor(open_model("m", server.url)), rows, rounds=1)
    first, second = (sum(estimate(message["content"]) for message in each["messages"]) for each in server.requests)
    assert 3600 < first <= 4800 and second < first
    assert "## Episode run-22" in server.last_turn()
    assert report.held_out == 1


@pytest.mark.slow
def test_the_loop_stops_when_the_tokens_are_used_up(tmp_path, server):
    status, body, headers = says("No idea.")
    server.will((status, body | {"usage": {"prompt_tokens": 19_000, "completion_tokens": 500}}, headers))
    report = run_loop(tmp_path, ModelAuthor(open_model("m", server.url)), rounds=5, tokens=20_000)
    assert len(server.requests) == 1
    assert "--max-tokens" in report.stopped
