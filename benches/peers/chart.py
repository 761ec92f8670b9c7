"""Draws the comparison as bars, each row scaled to its slowest engine."""

from collections.abc import Mapping

_COLOURS = {"Native": "#9aa0a6", "Wardian": "#1a7f5a", "Monty": "#d9822b", "Eryx": "#5b7fc7"}
_LEFT, _LONGEST, _BAR = 170, 420, 12


def draw(rows: Mapping[str, Mapping[str, float]]) -> str:
    """`rows` holds seconds, by work and engine."""
    shapes, top = [], 30
    for work, times in rows.items():
        shapes.append(f'<text x="8" y="{top + 24}" font-size="13">{work}</text>')
        for engine, seconds in times.items():
            width = max(1, round(_LONGEST * seconds / max(times.values())))
            bar = f'x="{_LEFT}" y="{top}" width="{width}" height="{_BAR - 2}"'
            label = f'x="{_LEFT + width + 5}" y="{top + _BAR - 3}"'
            shapes.append(f'<rect {bar} fill="{_COLOURS[engine]}"/>')
            shapes.append(f"<text {label}>{engine} {seconds * 1000:.3g} ms</text>")
            top += _BAR
        top += _BAR
    size, font = f'width="720" height="{top}"', 'font-family="sans-serif" font-size="10"'
    title = "Median time of a fresh call. Shorter is better."
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>',
            f'<rect {size} fill="white"/>',
            f'<text x="8" y="16" font-size="13">{title}</text>',
            *shapes,
            "</svg>\n",
        ]
    )
