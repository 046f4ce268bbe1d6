"""Draw the experiments' tables in docs/results.md, and their plots, from the files under `results/` alone.

    cd benchmarks && python -m transfer.report [EXPERIMENT...]

A table goes between the lines `<!-- transfer EXPERIMENT: MEASURE -->` and `<!-- end -->`.
"""

import re
import sys
from pathlib import Path
from statistics import fmean, stdev

import mpmath

from simlayer.storage.files import read_json

RESULTS, PLAN = Path(__file__).with_name("results"), "experiment.json"
PAGE = Path(__file__).resolve().parents[2] / "docs/results.md"

_TABLE = re.compile(r"^(<!-- transfer (\S+): ([^\n]+) -->\n).*?^(<!-- end -->)", re.DOTALL | re.MULTILINE)


def slug(name):
    return re.sub(r"\W+", "-", name.lower())


def student(degrees):
    """The quantile of Student's distribution that bounds a 95% interval."""

    def excess(t):
        return mpmath.betainc(degrees / 2, 0.5, 0, degrees / (degrees + t * t), regularized=True) - 0.05

    return float(mpmath.findroot(excess, (1.9, 13), solver="ridder"))


def interval(values):
    """The mean, and half the width. Each seed has its own weights and tasks, so this covers chance in both."""
    return fmean(values), student(len(values) - 1) * stdev(values) / len(values) ** 0.5 if len(values) > 1 else None


def percent(flags):
    return round(100 * fmean(flags), 2)


def results_in(folder):
    return sorted(map(read_json, folder.glob("seed-*.json")), key=lambda result: result["seed"])


def by_seed(results, measure):
    """`{arm: {column: [each seed's number]}}`."""
    seeds = [result["figures"][measure] for result in results]
    return {arm: {name: [seed[arm][name] for seed in seeds] for name in row} for arm, row in seeds[0].items()}


def tables(results, differences):
    """Markdown, by measure."""
    return {measure: _table(by_seed(results, measure), differences) for measure in results[0]["figures"]}


def _table(arms, differences):
    """A difference is taken within each seed. An arm may lack some columns."""
    columns = list(dict.fromkeys(name for row in arms.values() for name in row))
    rows = [["", *columns], ["---"] * (len(columns) + 1)]
    rows += [[arm, *(_cell(row.get(name)) for name in columns)] for arm, row in arms.items()]
    for one, other in differences:
        both = arms.get(one, {}).keys() & arms.get(other, {}).keys()
        if gains := {name: [a - b for a, b in zip(arms[one][name], arms[other][name], strict=True)] for name in both}:
            rows.append([f"*{one}* less *{other}*", *(_cell(gains.get(name), "+") for name in columns)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _cell(values, sign=""):
    if values is None:
        return ""
    mean, half = interval(values)
    places = 0 if abs(mean) >= 1000 else 1
    return f"{mean:{sign},.{places}f}" + ("" if half is None else f" ± {half:,.{places}f}")


def with_tables(page, results=RESULTS, names=()):
    """The text of the page, with the tables of these experiments, or of all, drawn anew."""

    def draw(found):
        opening, name, measure, closing = found.groups()
        if names and name not in names:
            return found[0]
        differences = read_json(results / name / PLAN)["differences"]
        return f"{opening}\n{_table(by_seed(results_in(results / name), measure), differences)}\n{closing}"

    return _TABLE.sub(draw, page)


def plot(folder, path):
    """A panel of bars for each measure and column."""
    from matplotlib.figure import Figure

    results = results_in(folder)
    measures = read_json(folder / PLAN)["plotted"] or [next(iter(results[0]["figures"]))]
    drawn = {measure: by_seed(results, measure) for measure in measures}
    figure = Figure(figsize=(10, sum(1.1 + 0.3 * len(arms) for arms in drawn.values())), layout="constrained")
    for part, (measure, arms) in zip(figure.subfigures(len(drawn), squeeze=False)[:, 0], drawn.items(), strict=True):
        part.suptitle(f"{measure}: each of {len(results)} seeds, their mean, and its 95% interval", fontsize=11)
        columns = list(dict.fromkeys(name for row in arms.values() for name in row))
        panels = part.subplots(1, len(columns), sharex=True, sharey=True, squeeze=False)[0]
        for axes, column in zip(panels, columns, strict=True):
            for row, values in enumerate(by_column.get(column) for by_column in arms.values()):
                if values:
                    mean, half = interval(values)
                    axes.barh(row, mean, xerr=half, height=0.6, color=f"C{row}", alpha=0.45, error_kw={"elinewidth": 1})
                    axes.plot(values, [row] * len(values), "k.", markersize=3, clip_on=False)
            axes.set_title(column, fontsize=10)
            axes.set_yticks(range(len(arms)), arms)
            axes.spines[["top", "right"]].set_visible(False)
        panels[0].set(xlim=(0, None), ylim=(len(arms) - 0.5, -0.5))
    figure.savefig(path, dpi=100)


def main(names):
    PAGE.write_text(with_tables(PAGE.read_text(encoding="utf-8"), names=names), encoding="utf-8")
    for name in names or sorted(folder.name for folder in RESULTS.iterdir()):
        if results := results_in(RESULTS / name):
            plot(RESULTS / name, PAGE.with_name("images") / f"transfer-{name}.png")
        planned, minutes = read_json(RESULTS / name / PLAN)["seeds"], sum(each["seconds"] for each in results) / 60
        print(f"{name}: {len(results)} of {len(planned)} seeds, which took {minutes:.0f} minutes in all")


if __name__ == "__main__":
    main(sys.argv[1:])
