"""Line charts as SVG, and the data of bar charts."""

from collections.abc import Mapping, Sequence
from html import escape

from msgspec import Struct

Points = Sequence[tuple[float, float]]

_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 640, 340, 60, 20, 56, 40
_COLOURS = ("#1f6fb5", "#d9631e", "#2e8b57", "#8a4fbf", "#666666", "#b5a11f")
_TICKS = 4


class Bar(Struct, frozen=True):
    """A share from 0 to 1, with its 95% interval. `tone` is the class that colours it."""

    label: str
    share: float | None
    note: str = ""
    interval: tuple[float, float] | None = None
    tone: str = ""


Charts = dict[str, list[Bar]]  # by title


def line_chart(title: str, lines: Mapping[str, Points], across: str = "step") -> str:
    lines = {name: points for name, points in lines.items() if points}
    xs, ys = zip(*[point for points in lines.values() for point in points] or [(1, 1)], strict=True)
    right, low, high = max(*xs, 1), min(*ys, 0), max(ys)
    high = high if high > low else low + 1

    def at(x: float, y: float) -> tuple[float, float]:
        width, height = _WIDTH - _LEFT - _RIGHT, _HEIGHT - _TOP - _BOTTOM
        return round(_LEFT + width * x / right, 1), round(_TOP + height * (high - y) / (high - low), 1)

    parts = [_text(_LEFT, 20, title, "start", 'font-weight="bold"'), _text(_WIDTH / 2, _HEIGHT - 6, across, "middle")]
    for tick in range(_TICKS + 1):
        x, y = round(right * tick / _TICKS), low + (high - low) * tick / _TICKS
        across_at, up_at = at(x, y)
        parts.append(f'<path d="M{_LEFT} {up_at}H{_WIDTH - _RIGHT}" stroke="#ddd"/>')
        parts += [_text(_LEFT - 8, up_at + 4, f"{y:.3g}", "end"), _text(across_at, _HEIGHT - 22, f"{x:,}", "middle")]
    legend_at = _LEFT
    for index, (name, points) in enumerate(lines.items()):
        colour, places = _COLOURS[index % len(_COLOURS)], [at(*point) for point in points]
        path = " ".join(f"{x},{y}" for x, y in places)
        parts.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="1.8"/>')
        parts += [f'<circle cx="{x}" cy="{y}" r="3" fill="{colour}"/>' for x, y in places if len(places) <= 20]
        parts.append(_text(legend_at, 40, name, "start", f'fill="{colour}"'))
        legend_at += 8 * len(name) + 16
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" font-family="sans-serif" '
    return "\n".join([head + 'font-size="13">', '<rect width="100%" height="100%" fill="#fff"/>', *parts, "</svg>\n"])


def _text(x: float, y: float, text: str, anchor: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" {style}>{escape(text)}</text>'
