"""Durations as people write and read them."""

import math
import re

from duracrawl.model.errors import InvalidInput

_SECONDS_PER_UNIT = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = re.compile(r"(\d+\.?\d*|\.\d+)\s*(ms|s|m|h|d)\s*")
_LONGEST = 3650 * 86400


def parse_duration(value: object, option: str) -> float:
    """Seconds, from a number or from text such as `90`, `1.5h` or `1h30m`."""
    text = str(value).strip().lower()
    try:
        seconds = float(text)
    except ValueError:
        is_duration = text and not _PART.sub("", text)
        seconds = sum(float(n) * _SECONDS_PER_UNIT[unit] for n, unit in _PART.findall(text)) if is_duration else -1
    if math.isnan(seconds) or not 0 <= seconds <= _LONGEST:
        raise InvalidInput(f"{option} takes a duration such as 30, 45s, 5m or 2h, not {value!r}.")
    return seconds


def format_duration(seconds: float) -> str:
    if seconds < 10:
        return f"{round(max(seconds, 0), 2 if seconds < 1 else 1):g}s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = [(days, "d"), (hours, "h"), (minutes, "m"), (rest, "s")]
    largest = next(index for index, (amount, _) in enumerate(parts) if amount)
    return " ".join(f"{amount}{unit}" for amount, unit in parts[largest : largest + 2] if amount)
