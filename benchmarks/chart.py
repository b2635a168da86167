"""A crawl's rate and memory against its pages, as SVG."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

_LEFT, _WIDTH, _HEIGHT, _STEPS = 60, 680, 130, 50


class Sample(NamedTuple):
    seconds: float
    pages: int
    megabytes: float


def rate_between(samples: list[Sample], first: int, last: int) -> float:
    """From the first sample that has `first` pages to the first that has `last`."""
    start, end = (samples[bisect_left(samples, pages, key=lambda sample: sample.pages)] for pages in (first, last))
    return (end.pages - start.pages) / (end.seconds - start.seconds) if end is not start else 0


def draw(samples: list[Sample], killed_at: list[int]) -> str:
    total = samples[-1].pages
    spans = list(pairwise(total * step // _STEPS for step in range(_STEPS + 1)))
    rates = [rate_between(samples, *span) for span in spans]
    memory = [max((each.megabytes for each in samples if a <= each.pages <= b), default=0) for a, b in spans]
    parts = [
        *_panel("Pages per second", rates, 40, "#0b7285"),
        *_panel("Memory of all processes, MB", memory, 220, "#c2560c"),
    ]
    for fifth in range(6):
        parts.append(_text(_LEFT + _WIDTH * fifth / 5, 370, f"{total * fifth // 5:,}", "middle"))
    parts.append(_text(_LEFT + _WIDTH / 2, 392, "Pages stored", "middle"))
    for pages in killed_at:
        x = _LEFT + _WIDTH * pages / total
        parts += [
            f'<path d="M{x:.0f} 34V350" stroke="#888" stroke-dasharray="3 4"/>',
            _text(x, 28, "kill -9", "middle"),
        ]
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 780 404" font-family="sans-serif" font-size="13">\n'
        '<rect width="780" height="404" fill="#fff"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )


def _panel(title: str, values: list[float], top: int, colour: str) -> Iterator[str]:
    ceiling = 200 * math.ceil(max(values) / 200)
    yield f'<text x="{_LEFT}" y="{top - 12}" fill="{colour}" font-weight="bold">{title}</text>'
    for share in (0, 0.5, 1):
        y = top + _HEIGHT * (1 - share)
        yield f'<path d="M{_LEFT} {y:.0f}h{_WIDTH}" stroke="#ddd"/>'
        yield _text(_LEFT - 8, y + 4, f"{ceiling * share:,.0f}", "end")
    points = " ".join(
        f"{_LEFT + _WIDTH * (step + 0.5) / _STEPS:.0f},{top + _HEIGHT * (1 - value / ceiling):.0f}"
        for step, value in enumerate(values)
    )
    yield f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>'


def _text(x: float, y: float, words: str, anchor: str) -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="#444">{words}</text>'
