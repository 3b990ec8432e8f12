"""One chart of every ratio to a peer that has a target, as SVG."""

import math
from collections.abc import Iterator, Sequence
from html import escape

from benchmarks.figures import Figure, Row
from benchmarks.tables import number

_WIDTH, _LEFT, _RIGHT, _TOP, _LINE = 920, 470, 850, 78, 20
_MET, _MISSED, _INK, _GRID = "#2b6cb0", "#c05621", "#1a202c", "#e2e8f0"


def chart(rows: Sequence[Row]) -> str:
    """To the right is better for Headrace, so a ratio of costs is turned over."""
    bars = [(row, *_advantage(row)) for row in rows if row.ratio and row.target]
    extremes = [value for _, ratio, target in bars for value in (ratio.low, ratio.high, target, 1)]
    lowest, highest = math.floor(math.log10(min(extremes))), math.ceil(math.log10(max(extremes)))

    def x(value: float) -> float:
        return round(_LEFT + (math.log10(value) - lowest) / (highest - lowest) * (_RIGHT - _LEFT), 1)

    bottom = _TOP + len(bars) * _LINE
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {bottom + 12}" role="img" '
        f'font-family="Helvetica, Arial, sans-serif" font-size="12" fill="{_INK}">',
        "<title>Headrace beside its peers</title>",
        '<rect width="100%" height="100%" fill="white"/>',
        *_heading(),
    ]
    for power in range(lowest, highest + 1):
        at = x(10**power)
        parts.append(_line(at, _TOP - 4, at, bottom, _GRID if power else _INK))
        parts.append(_text(at, _TOP - 10, number(10**power), "middle"))
    for line, (row, ratio, target) in enumerate(bars):
        y, colour = _TOP + (line + 0.5) * _LINE, _MET if row.met else _MISSED
        label = f"{row.work.replace('`', '')} · {row.peer_name}"
        parts += [
            _text(_LEFT - 12, y + 4, label, "end"),
            _line(x(1), y, x(ratio.value), y, colour, 11),
            _line(x(ratio.low), y, x(ratio.high), y, _INK),
            _line(x(target), y - 8, x(target), y + 8, _INK, 2.5),
            _text(x(max(ratio.high, target, 1)) + 7, y + 4, number(ratio.value) + ("" if row.met else ", missed")),
        ]
    return "\n".join([*parts, "</svg>\n"])


def _advantage(row: Row) -> tuple[Figure, float]:
    assert row.ratio
    assert row.target
    if row.target.relation == "at least":
        return row.ratio, row.target.bound
    return Figure.exact(1) / row.ratio, 1 / row.target.bound


def _heading() -> Iterator[str]:
    yield '<text x="16" y="26" font-size="16" font-weight="bold">How many times better than its peer</text>'
    yield _text(
        16, 45, "Logarithmic; below 1 the peer is ahead. The thin line is the spread, the upright mark the target."
    )


def _line(x1: float, y1: float, x2: float, y2: float, colour: str, width: float = 1) -> str:
    return f'<line x1="{x1}" y1="{y1}" x2="{x2}" y2="{y2}" stroke="{colour}" stroke-width="{width}"/>'


def _text(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}">{escape(text)}</text>'
