"""Results as charts: bars for shares, and curves for training."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from markupsafe import Markup

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, as_object
from simlayer.fidelity.score.report import Score
from simlayer.fidelity.shadow.report import ShadowReport
from simlayer.models.folder import EVALUATION
from simlayer.report.charts import Bar, Charts, line_chart
from simlayer.storage.files import read_json, read_lines
from simlayer.testing.report import PassCounts as Runs
from simlayer.testing.report import SuiteReport
from simlayer.viewer.finding import METRICS

# Each chart's measures: a name, or a prefix that ends in a slash.
_CURVES = {
    "Loss": ("loss", "eval_loss"),
    "Reward": ("reward", "eval_reward", "passed"),
    "Failing under each fault": ("failing/",),
    "Share of each fault": ("share/",),
    "Void episodes": ("void/",),
    "Entropy": ("entropy",),
}
_POINTS = 400


def of_score(score: Score) -> Charts:
    baseline = Bar("stateless baseline", score.baseline.match, tone="unknown")
    charts = {"Match": [*(Bar(name, mode.match) for name, mode in score.modes.items()), baseline]}
    for name, mode in list(score.modes.items())[:1]:
        for title, parts in (("tool", mode.tools), ("source", mode.sources)):
            charts[f"By {title}, {name}"] = [Bar(key, part.match, f"of {part.steps:,}") for key, part in parts.items()]
        charts["Match from a confidence of"] = [
            Bar(f"{each.confidence:g}", each.match, f"on {each.coverage:.0%} of the steps") for each in mode.coverage
        ]
    return charts


def of_shadow(report: ShadowReport) -> Charts:
    tones = {"safe": "good", "undecided": "unknown"}
    bars = [
        Bar(
            tool.tool,
            tool.agreement,
            f"of {tool.calls:,}, {tool.verdict}" + (f": it needs {tool.lacks}" if tool.lacks else ""),
            tool.interval,
            tones.get(tool.verdict, "bad"),
        )
        for tool in report.tools
    ]
    return {"Agreement with the real server": bars}


def of_test(report: SuiteReport) -> Charts:
    def bar(label: str, runs: Runs) -> Bar:
        if not runs.counted:
            return Bar(label, None, "not tested: no fault fired")
        note = ", ".join([f"{runs.counted_passes} of {runs.counted}", *runs.gaps])
        return Bar(label, runs.rate, note, runs.interval, runs.tone)

    return {"Passed under each condition": [bar(name, runs) for name, runs in report.conditions.items()]}


def of_training(folder: Path) -> Charts:
    """The held-out figures of a world model, or of an agent."""
    charts: Charts = {}
    for name, figures in _stored(folder / EVALUATION).items():
        parts = as_object(figures) | as_object(as_object(figures).get("domains"))
        if bars := [_share(key, part, "exact", "rows") for key, part in parts.items() if "exact" in as_object(part)]:
            charts[f"Exact match held out, {name.replace('_', ' ')}"] = bars
    for when, rates in _stored(folder / "pass-rates.json").items():
        bars = [_share(key, as_object(rate), "passed", "episodes") for key, rate in as_object(rates).items()]
        charts[f"Passed held out, {when} reinforcement"] = bars
    return charts


def curves(folder: Path) -> Iterator[Markup]:
    """The last line may be half written."""
    lines: dict[str, list[tuple[float, float]]] = {}
    for entry in (as_object(jsontext.parsed(line.decode(errors="replace"))) for line in read_lines(folder / METRICS)):
        for name, value in entry.items():
            if _is_number(value) and _is_number(entry.get("step")):
                lines.setdefault(name, []).append((entry["step"], value))
    for title, names in _CURVES.items():
        chosen = {
            key.partition("/")[2] or key: _thinned(points)
            for key, points in lines.items()
            if key in names or f"{key.partition('/')[0]}/" in names
        }
        if any(value for points in chosen.values() for _, value in points):
            yield Markup(line_chart(title, chosen))  # it escapes its texts


def _thinned(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """The means of neighbours."""
    size = -(-len(points) // _POINTS)
    groups = (points[at : at + size] for at in range(0, len(points), size))
    return [(group[-1][0], sum(value for _, value in group) / len(group)) for group in groups]


def _stored(file: Path) -> Mapping[str, Json]:
    return as_object(read_json(file)) if file.is_file() and not file.is_symlink() else {}


def _share(label: str, figure: Mapping[str, Json], share: str, count: str) -> Bar:
    match figure.get("interval"):
        case [low, high] if _is_number(low) and _is_number(high) and _is_number(figure.get(share)):
            return Bar(label.replace("_", " "), figure[share], f"of {figure.get(count)}", (low, high))
    return Bar(label, None)


def _is_number(value: Json) -> bool:
    return isinstance(value, int | float) and abs(value) < 1e100  # which NaN is not
