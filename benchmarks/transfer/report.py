"""An experiment's table and plot, from its held-out episodes by arm, seed and condition."""

import re
from statistics import fmean, stdev

from simlayer.storage.files import write_json

_STUDENT = {2: 12.706, 3: 4.303}  # for a 95% interval, by the number of seeds


def slug(name):
    return re.sub(r"\W+", "-", name.lower())


def interval(values):
    """The mean, and half the width. Each seed has its own weights and tasks, so this covers chance in both."""
    return fmean(values), _STUDENT[len(values)] * stdev(values) / len(values) ** 0.5


def rates_of(results):
    """Percent, by arm and condition, for each seed."""
    return {
        arm: {name: [100 * fmean(each["passed"] for each in seed[name]) for seed in seeds] for name in seeds[0]}
        for arm, seeds in results.items()
    }


def table(rates, pairs):
    """Each of `pairs` adds the difference of two arms, taken within each seed."""
    conditions = list(next(iter(rates.values())))
    rows = [["", *conditions], ["---"] * (len(conditions) + 1)]
    rows += [[arm, *("{:.1f} ± {:.1f}".format(*interval(by[c])) for c in conditions)] for arm, by in rates.items()]
    for one, other in pairs:
        gains = ([a - b for a, b in zip(rates[one][c], rates[other][c], strict=True)] for c in conditions)
        rows.append([f"*{one}* less *{other}*", *("{:+.1f} ± {:.1f}".format(*interval(gain)) for gain in gains)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def plot(path, title, rates):
    from matplotlib.figure import Figure

    conditions = list(next(iter(rates.values())))
    figure = Figure(figsize=(10, 1.3 + 0.4 * len(rates)), layout="constrained")
    figure.suptitle(f"{title}, in percent: each seed, their mean, and its 95% interval", fontsize=11)
    for axes, condition in zip(
        figure.subplots(1, len(conditions), sharey=True, squeeze=False)[0], conditions, strict=True
    ):
        for row, by in enumerate(rates.values()):
            mean, half = interval(by[condition])
            axes.barh(row, mean, xerr=half, height=0.6, color=f"C{row}", alpha=0.45, error_kw={"elinewidth": 1})
            axes.plot(by[condition], [row] * len(by[condition]), "k.", clip_on=False)
        axes.set(title=condition, xlim=(0, 100), ylim=(len(rates) - 0.5, -0.5))
        axes.set_yticks(range(len(rates)), rates)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)


def write(folder, title, results, pairs):
    rates = rates_of(results)
    write_json(folder / "rates.json", rates)
    (folder / "table.md").write_text(text := table(rates, pairs), encoding="utf-8")
    plot(folder / "plot.png", title, rates)
    print(text, end="")
