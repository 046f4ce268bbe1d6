"""How the experiments in `benchmarks/transfer` keep their results, and what the docs show of them."""

import pytest
from msgspec.structs import replace
from transfer import report, study

from simlayer.storage.files import read_json, write_json


def run_seed(folder, seed):
    drawn = study.once(folder / "drawn.json", lambda: 10 * seed)
    if (folder / "broken").exists():
        raise RuntimeError("cut short")
    return {"Passed": {"a": {"c": drawn}, "b": {"c": drawn + 20, "d": 1500}}, "notes": {"drawn": drawn}}


EXPERIMENT = study.Experiment(name="x", settings=[1], seeds=range(1, 4), run_seed=run_seed, differences=[("b", "a")])


@pytest.fixture
def run(tmp_path, monkeypatch):
    def here(jobs):
        return [function(*arguments) for function, *arguments in jobs]

    def run(*options, experiment=EXPERIMENT, output="run"):
        study.main(experiment, "", ["-o", str(tmp_path / output), *options], tmp_path / "results")
        return [result["seed"] for result in report.results_in(tmp_path / "results/x")]

    monkeypatch.setattr(study, "in_workers", here)
    return run


def test_the_docs_show_what_the_committed_results_give():
    page = report.PAGE.read_text(encoding="utf-8")
    assert page == report.with_tables(page), "run `python -m transfer.report` in benchmarks/"
    for plan in report.RESULTS.glob(f"*/{report.PLAN}"):
        assert {each["settings"] for each in report.results_in(plan.parent)} <= {
            study.digest_of(read_json(plan)["settings"])
        }


@pytest.mark.parametrize(("degrees", "quantile"), [(1, 12.706), (2, 4.303), (7, 2.365), (30, 2.042), (120, 1.980)])
def test_quantiles_are_those_of_the_printed_tables(degrees, quantile):
    assert report.student(degrees) == pytest.approx(quantile, abs=5e-4)


def test_a_page_gets_differences_taken_within_each_seed(run, tmp_path):
    run()
    page = report.with_tables("<!-- transfer x: Passed -->\nstale\n<!-- end -->\n", tmp_path / "results")
    assert page.split("\n")[4:-3] == [
        "| a | 20.0 ± 24.8 |  |",
        "| b | 40.0 ± 24.8 | 1,500 ± 0 |",
        "| *b* less *a* | +20.0 ± 0.0 |  |",
    ]


@pytest.mark.slow
def test_the_plot_is_drawn_from_the_files(run, tmp_path):
    run()
    report.plot(tmp_path / "results/x", tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_a_seed_is_kept_when_it_ends_and_a_run_goes_on_where_it_stopped(run, tmp_path):
    assert run("--seeds", "0") == []
    write_json(broken := tmp_path / "run/seed-2/broken", True)
    with pytest.raises(RuntimeError):
        run()
    assert [result["seed"] for result in report.results_in(tmp_path / "results/x")] == [1]
    broken.unlink()
    write_json(tmp_path / "run/seed-2/drawn.json", 7)
    write_json(tmp_path / "run/seed-2/seconds.json", 100)
    assert run() == [1, 2, 3]
    result = read_json(tmp_path / "results/x/seed-2.json")
    assert (result["notes"], result["seconds"] >= 100) == ({"drawn": 7}, True)


@pytest.mark.parametrize("output", ["run", "another"])
def test_results_of_other_settings_are_not_mixed_in(run, output, capsys):
    run("--seeds", "1")
    with pytest.raises(SystemExit):
        run(experiment=replace(EXPERIMENT, settings=[2]), output=output)
    assert "other settings" in capsys.readouterr().err
