import pytest

from simlayer.tasks.answers import score_answer
from simlayer.tasks.answers.prose import answers

BUILT = "In what year was the ferry Aurora built?"
BERTHS = "How many berths does the Aurora have?"
WHO = "Who is the captain of the ferry Aurora?"


@pytest.mark.parametrize(
    ("expected", "answer"),
    [
        *(
            (1204, text)
            for text in ("1204", "1,204", "1 204", "1.204", "1'204", "1204.0", "about 1,204 people", "$1,204")
        ),
        *(
            (1_200_000, text)
            for text in ("1.2 million", "$1.2M", "€1,2 million", "1,200k", "1.2e6", "12,00,000", "1.2m")
        ),
        *((12.5, text) for text in ("12.5 km", "12,5", "12.50%", "**12.5**", "12.5 m²", "\uff11\uff12.5")),
        *(("1990-05-03", text) for text in ("3 May 1990", "May 3rd, 1990", "1990/5/3", "03.05.1990", "5/3/1990")),
        *(
            ("1990-05-03", text)
            for text in ("the 3rd of May, 1990", "3-May-1990", "1990年5月3日", "1990-05-03T00:00:00Z")
        ),
        (-4, "\u22124 °C"),
        (0, "0"),
        (21, "twenty-one"),
        *((1204, text) for text in ("one thousand two hundred and four", "Twelve hundred four", r"$1{,}204$")),
        (2_500_000, "two million, five hundred thousand"),
        (100, "a hundred"),
        (12, "a dozen"),
        (1987, "nineteen eighty-seven"),
        (12.5, r"Not 3 or 14. So \[\boxed{12.5\,\text{km}}\]"),
        ("Mara Voss", r"Ian Roe or Bo Lind? $\boxed{\textbf{Mara Voss}}$"),
        (1990, "on 3 May 1990"),
        ("1,204", "1204"),
        ("12 km", "12,000 metres"),
        ("May 1990", "1990-05"),
        ("Zoë Ødegård", "zoe odegard"),
        ("The Salt & Anchor", "Salt and Anchor."),
        ("Mara Voss", "Voss, Mara"),
        ("北京", "答案是北京。"),
        (True, "Yes, it is."),
        (False, "No."),
    ],
)
def test_a_value_may_be_written_in_many_ways(expected, answer):
    assert score_answer(answer, expected).item_f1 == 1


@pytest.mark.parametrize(
    ("expected", "answer"),
    [
        *((1204, text) for text in ("", "1205", "12040", "11,204", "1204.5", "-1204", "not 1204", "more than 1204")),
        (1_234_567, "1.2 million"),
        ("12 km", "12 miles"),
        ("12 km", "12 kg"),
        ("1990-05-03", "1990"),
        ("1990-05-03", "5 March 1990"),
        ("Mara Voss", "Mara Vossen"),
        ("Mara Voss", "Voss"),
        ("Aurora", "Aurora II"),
        ("Aurora", "It is the North Aurora."),
        ("Route 7", "Route 77"),
        ("C++", "C"),
        ("diesel", "It is diesel-electric."),
        (True, "No."),
    ],
)
def test_a_near_miss_is_wrong(expected, answer):
    assert score_answer(answer, expected).item_f1 == 0


@pytest.mark.parametrize(
    ("question", "expected", "answer"),
    [
        (BUILT, 1987, "The Aurora was built in 1987 and carries 420 passengers [1]."),
        (BUILT, 1987, "The Aurora was built in 1987. She was refitted in 1995."),
        (BUILT, 1987, "Her yard opened in 1901, and launched her in **1987**."),
        (BUILT, 1987, "One page says 1985, another 1987.\n\nFinal answer: 1987"),
        (BUILT, 1987, "1987\n\nSource: https://ferries.example/2021/aurora"),
        (BUILT, 1987, '{"answer": 1987}'),
        (BUILT, 1987, "Maybe 1985. <answer>1987</answer>"),
        (WHO, "Mara Voss", "The captain of the Aurora is Dr. Mara Voss, who trained in Halden."),
        (WHO, "Mara Voss", "Mara Voss is the captain."),
        (WHO, "Mara Voss", "According to the Harbour Gazette, Mara Voss commands her."),
        (WHO, "Mara Voss", "It is Captain Mara Voss (since 2019)."),
        (WHO, "Mara Voss", "The Aurora belongs to Skarn Line. Her captain is Mara Voss."),
        (WHO, "Mara Voss", "I checked Skarn Line, Deck Log, Slipway, Ian Roe and Port News.\n\n**Mara Voss**"),
        (WHO, "Mara Voss", "Mara Voss. I found this on Deck Log."),
        ("Which is older, Aurora or Borealis?", "Aurora", "Aurora is older than Borealis."),
        ("What is the hull made of?", "oak", "The hull is made of oak."),
        ("What is the hull made of?", "oak", "Oak"),
        (WHO, "Mara Voss", "| Captain |\n|---|\n| Mara Voss |"),
        (WHO, "Mara Voss", "<think>Ian Roe or Mara Voss?</think>Mara Voss"),
        ("Where was she born?", "Orrowick", "She was born in Orrowick, Skarnland."),
        ("How many berths are there?", 12, "It has 12 berths and 9 cranes."),
        *(
            (BERTHS, 11, text)
            for text in (
                "Final Answer: 11\nConfidence: 90%",
                "Explanation: one page said 14.\n**Exact Answer:** 11\n**Confidence:** 90",
                '{"answer": "11", "confidence": 90}',
                "Thought 3: 14 was the old figure.\nAction 3: Finish[11]",
                "11, not 14",
                "11. I checked 4 routes.",
                "Answer:\n- Ferry: Aurora\n- Berths: 11",
                "The Aurora (1987, 88 m) has 11 passenger berths, according to 2 pages.",
                "The answer is 11. I checked 4 routes",
                "The answer is 11. An old page gives 14.",
                "11 (I am 90% sure)",
                "I could not find an official page, but it seems to be 11.",
                "The newest one has eleven.",
            )
        ),
        ("How long is it, in metres?", 88, "It is 88 m (289 ft) long and weighs 400 t."),
        (WHO, "Mara Voss", "Thought: Ian Roe has left.\nAction: Finish[Mara Voss]"),
        (WHO, "Mara Voss", "Answer: Mara Voss\nConfidence: High"),
        (WHO, "Mara Voss", "Captain aboard: Mara Voss"),
        (WHO, "Mara Voss", "Mara Voss, not Ian Roe"),
    ],
)
def test_prose_around_one_answer_does_no_harm(question, expected, answer):
    assert score_answer(answer, expected, question=question).item_f1 == 1


@pytest.mark.parametrize(
    ("question", "expected", "answer"),
    [
        (BUILT, 1987, "1986, 1987 or 1988"),
        (BUILT, 1987, "1986,1987,1988"),
        (BUILT, 1987, "1987-1990"),
        (BUILT, 1987, "It was built in 1987. It was built in 1988."),
        (BUILT, 1987, "**1987** **1988**"),
        (BUILT, 1987, " ".join(map(str, range(1900, 2000)))),
        (BUILT, 1987, "\n".join(map(str, range(1980, 1990)))),
        (BUILT, 1987, "I first read 1987.\nAnswer: 1988"),
        ("Where was she born?", "Orrowick", "She was born in Halden, Orrowick."),
        ("How many decks?", 3, "3 or 300"),
        (BERTHS, 11, "I could not find it after 11 searches."),
        (BERTHS, 11, "I opened 11 pages and none of them says."),
        (BERTHS, 11, "I can\u2019t confirm that it is 11."),
        (BERTHS, 90, "Answer: unknown\nConfidence: 90%"),
        (WHO, "Mara Voss", "I was unable to find Mara Voss."),
        ("How many kilometres long is it?", 12, "12 miles"),
        ("When?", "1990-05-03", "3 May 1990 or 4 May 1990"),
        (WHO, "Mara Voss", "Mara Voss or Ian Roe"),
        (WHO, "Mara Voss", "Ian Roe, Mara Voss, Tove Lind"),
        (WHO, "Mara Voss", "ian roe, mara voss, tove lind"),
        (WHO, "Mara Voss", "Ian Roe Mara Voss Tove Lind"),
        (WHO, "Mara Voss", "- Mara Voss\n- Ian Roe"),
        (WHO, "Mara Voss", "It is Ian Roe. It is Mara Voss."),
        (WHO, "Mara Voss", "Mara Voss (or perhaps Ian Roe)"),
        (WHO, "Mara Voss", "It is Ian Roe, not Mara Voss."),
        (WHO, "Mara Voss", '["Ian Roe", "Mara Voss"]'),
        ("Which is older, Aurora or Borealis?", "Aurora", "Which is older, Aurora or Borealis?"),
        ("Which is older, Aurora or Borealis?", "Aurora", "Borealis is older than Aurora."),
        ("What is the hull made of?", "oak", "oak pine birch steel"),
        ("What is the hull made of?", "oak", "It is made of pine, oak, steel."),
    ],
)
def test_offering_several_candidates_earns_nothing(question, expected, answer):
    assert score_answer(answer, expected, question=question).item_f1 == 0


@pytest.mark.parametrize(
    "answer",
    [
        "It is eleven. It is twelve. It is thirteen.",
        "It has 11 km while it has 12 kg while it has 13 days",
        "It is twelve as well as 11 as well as thirteen",
        "The answer is 11. The answer is 12. The answer is 13.",
        "Answer: 11\nOtherwise: 12\nOr: 13",
        r"\boxed{11} Finish[12] <answer>13</answer>",
        "**11** is it. The answer is 12. It has 13 berths.",
        "It has 11 berths. **12**. 13.",
        "11 (12) [13]",
    ],
)
def test_no_wording_makes_two_guesses_both_right(answer):
    assert sum(answers(answer, guess, BERTHS) for guess in (11, 12, 13)) <= 1


def test_known_rivals_are_caught_wherever_they_stand():
    answer = "It is made of oak as far as I can tell from the steel that is in the hull."
    assert answers(answer, "oak")
    assert not answers(answer, "oak", rivals=["steel", "pine"])
    assert answers("It is made of oak, not steel.", "oak", rivals=["steel", "pine"])
