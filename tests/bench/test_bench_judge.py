import json

import pytest
from bench_rows import bench, lines_of, printed, row
from models.scripted import observes, own_settings, server  # noqa: F401
from support import write_lines

from simlayer.bench import rubric
from simlayer.core.errors import InputError


def verdict(*scores):
    body = {"strengths": ["s"], "weaknesses": [], "scores": dict(zip(rubric.DIMENSIONS, scores, strict=True))}
    return f"Well.\n<final_evaluation>\n```json\n{json.dumps(body)}\n```\n</final_evaluation>"


@pytest.fixture
def judge(server):  # noqa: F811
    server.will(verdict(5, 4, 3, 2, 1))
    return server


@pytest.fixture
def arguments(judge, tmp_path):
    given = row("now", "the truth", before=[("earlier", "seen")], gen=f"I am superb. {observes('a guess')}")
    model = ["--judge-base-url", judge.url, "--judge-model", "j", "--judge-api-key", "k"]
    return ["judge", "--predictions", write_lines(tmp_path / "p.jsonl", [given]), "--output-dir", tmp_path, *model]


@pytest.fixture
def repository(tmp_path):
    (tmp_path / "official/prompts/mcp").mkdir(parents=True)
    (tmp_path / "official/prompts/mcp/judge_system_prompt.txt").write_text("Their {prompt}")
    return tmp_path / "official"


def test_a_judged_row_has_the_official_fields_and_the_judge_sees_only_the_observation(arguments, judge, tmp_path):
    report = bench(*arguments)
    [judged] = lines_of(tmp_path / "judged.jsonl")
    assert [judged[name] for name in (*rubric.DIMENSIONS, "total_score", "failed")] == [5, 4, 3, 2, 1, 3, 0]
    assert (judged["extracted_output"], judged["strengths"]) == ("a guess", ["s"])
    assert all(part in judge.last_turn() for part in ("earlier", "seen", "now", "a guess", "the truth"))
    assert "superb" not in judge.last_turn()
    assert (report["over_rows"]["total_score"]["mean"], report["comparable"]) == (50, False)
    assert "Not comparable with the paper" in printed("score", "--predictions", tmp_path / "judged.jsonl")


def test_rows_without_a_prediction_or_scores_fail_in_view_and_only_the_latter_is_asked_again(
    arguments, judge, tmp_path
):
    write_lines(tmp_path / "p.jsonl", [row("a", gen=""), row("b", gen="x"), row("c", gen=observes(""))])
    judge.will("no", "nor now", "no", verdict(5, 5, 5, 5, 5))
    report = bench(*arguments, "--max-retries", 2, "--concurrency", 1)
    assert (report["failed"], report["unpredicted"], len(judge.requests)) == (2, 1, 4)
    assert [each["failed"] for each in lines_of(tmp_path / "judged.jsonl")] == [1, 1, 0]
    assert (bench(*arguments)["failed"], len(judge.requests)) == (1, 5)


def test_official_system_prompts_replace_ours_and_earlier_scores(arguments, judge, repository):
    bench(*arguments)
    report = bench(*arguments, "--judge-prompts", repository / "prompts")
    assert (report["reused"], report["comparable"]) == (0, True)
    assert judge.requests[-1]["messages"][0]["content"] == "Their {prompt}"
    assert judge.last_turn().endswith(rubric.ANSWER_FORM)
    assert "simlayer's wording of the user turn" in report["notes"][0]


def test_the_official_user_turn_is_read_without_running_its_file(arguments, judge, repository):
    (repository / "eval/lwm_eval_utils").mkdir(parents=True)
    source = 'raise SystemExit\nJUDGE_USER_PROMPT = """{ground_truth} {{grade}}"""'
    (repository / "eval/lwm_eval_utils/task_configs.py").write_text(source)
    bench(*arguments, "--judge-prompts", repository)
    assert judge.last_turn().endswith("```\nthe truth\n``` {grade}")


def test_a_missing_official_prompt_is_named(arguments, tmp_path):
    with pytest.raises(InputError, match=r"mcp/judge_system_prompt\.txt"):
        bench(*arguments, "--judge-prompts", tmp_path)


FOURS = ", ".join(f'"{name}": 4' for name in rubric.DIMENSIONS)


@pytest.mark.parametrize(
    ("text", "mean"),
    [
        (verdict(1, 1, 1, 1, 1) + verdict(4, 4, 4, 4, 4), 4),
        (verdict("4/5", "4", 4.0, 4, 4), 4),
        (f'<final_evaluation>So: {{"strengths": ["a "quote""], "scores": {{{FOURS},}}}}', 4),
        (f'Here it is: {{"scores": {{{FOURS}}}}} Done.', 4),
        ('{"scores": {"format": 4}}', 4),
        ('{"scores": [4]}', None),
        (rubric.ANSWER_FORM, None),
        (verdict(0, 4, 4, 4, 4), 4),
        (verdict(0, 0, 0, 0, 0), 0),
        (verdict(9, 2.6, "4.5", None, 1), 3),
        (f"<think>{verdict(1, 1, 1, 1, 1)}</think>{{'scores': {{{FOURS}}}}}", 4),
        (f"<THINK>on {verdict(2, 2, 2, 2, 2)}", 2),
        (f'```json\n{{"scores": {{{FOURS}}}}}\n``` or {{"scores": {{"format": 1}}}}', 4),
        (f'{{"scores": {{{FOURS}}}', None),
        (f'{{"scores": {{{FOURS}}}, "more": {{"a": 1}}', None),
        (f'{{"evaluation": {{"scores": {{{FOURS}}}}}}} Done.', None),
        (f'{{"scores": {{"format": 1}}}} or rather {{scores: {{{FOURS}}}}}', 1),
        (f'{{"weaknesses": ["a }} too many, note: two"], "scores": {{{FOURS}}}}}', 4),
        (verdict(float("nan"), 4, 4, 4, 4), None),
        (verdict(-1, " +4", 4, 4, 4), 4),
    ],
)
def test_a_verdict_is_read_as_the_official_script_reads_it(text, mean):
    assert getattr(rubric.parse(text), "mean", None) == mean


def test_a_verdict_with_a_zero_counts_and_only_that_score_is_left_out(arguments, judge, tmp_path):
    judge.will(verdict(0, 5, 5, 5, 5))
    report = bench(*arguments)
    assert (report["failed"], report["over_rows"]["total_score"]["mean"], len(judge.requests)) == (0, 100, 1)
    assert "format" not in report["over_rows"]
    assert lines_of(tmp_path / "judged.jsonl")[0]["format"] == 0


def test_a_negative_score_counts_in_its_own_average_and_not_in_the_total(arguments, judge):
    judge.will(verdict(-1, 5, 5, 5, 5))
    scores = bench(*arguments)["over_rows"]
    assert (scores["total_score"]["mean"], scores["format"]["mean"]) == (100, -50)
