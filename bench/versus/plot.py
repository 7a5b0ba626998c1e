"""The ratios against Argo as an SVG: one bar for each, on a logarithmic axis, with its target."""

import math
from html import escape

from bench.versus.results import compare
from bench.versus.rows import ROWS
from bench.versus.table import in_order, number

_WIDTH, _LABELS, _AXIS, _STEP, _TOP = 860, 330, 470, 21, 52
_COLOURS = {True: "#1a7f64", False: "#c8691c", None: "#8c959f"}


def plot(measurements):
    groups = []
    for measurement in in_order(measurements):
        row = ROWS[measurement.row]
        compared = (compare(measurement, line) for line in row.lines)
        if bars := [each for each in compared if each.ratio and each.rival.startswith("argo")]:
            groups.append((row.describe(measurement.scale), bars))
    ratios = [
        1,
        10,
        *(value for _, bars in groups for bar in bars for value in (bar.ratio, bar.line.times or 1)),
    ]
    low, high = math.log10(min(ratios)) - 0.1, math.log10(max(ratios))

    def x(ratio):
        return round(_LABELS + _AXIS * (math.log10(ratio) - low) / (high - low), 1)

    shapes, y = [], _TOP
    for work, bars in groups:
        shapes.append(_text(12, y := y + _STEP + 4, work, 'font-weight="600"'))
        for bar in bars:
            y += _STEP
            left, right = sorted((x(1), x(bar.ratio)))
            target = x(bar.line.times or 1)
            shapes += [
                _text(28, y, bar.line.label),
                f'<path d="M{left} {y - 4}H{right}" stroke-width="13" stroke="{_COLOURS[bar.met]}"/>',
                _text(max(right, target) + 6, y, f"{number(bar.ratio)}x"),
            ]
            if bar.line.times:
                shapes.append(f'<path d="M{target} {y - 13}v18" stroke-width="2" stroke="#1f2328"/>')
    grid = []
    for tick in (10**power for power in range(math.ceil(low), math.floor(high) + 1)):
        grid.append(f'<path d="M{x(tick)} {_TOP + 4}V{y + 10}" stroke="#e3e7eb"/>')
        grid.append(_text(x(tick), _TOP, f"{tick:,}x", 'text-anchor="middle" fill="#59636e"'))
    title = "How many times better than Argo. Green met its target, orange did not; black marks the target."
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {y + 20}" role="img"'
            ' font-family="sans-serif" font-size="13" fill="#1f2328">',
            f'<title>{title}</title><rect width="100%" height="100%" fill="#fff"/>',
            _text(12, 22, title),
            *grid,
            *shapes,
            "</svg>\n",
        ]
    )


def _text(x, y, words, style=""):
    return f'<text x="{x:g}" y="{y}" {style}>{escape(words)}</text>'
