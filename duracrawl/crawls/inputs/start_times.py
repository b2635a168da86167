"""--start-at."""

import re
from datetime import datetime, time, timedelta

from duracrawl.model.durations import parse_duration
from duracrawl.model.errors import InvalidInput

_GRACE = timedelta(minutes=5)
_FURTHEST = timedelta(days=3650)


def parse_start_time(given: datetime | str, now: datetime | None = None) -> float:
    """A time without a zone is this machine's."""
    now, text = now or datetime.now(), str(given).strip()
    try:
        if text.startswith("+"):
            return now.timestamp() + parse_duration(text[1:], "--start-at +")
        if re.fullmatch(r"\d\d?:\d\d(:\d\d)?", text):
            today = datetime.combine(now.date(), time(*map(int, text.split(":"))), now.tzinfo)  # type: ignore[arg-type]
            return (today if today > now else today + timedelta(days=1)).timestamp()
        seconds = datetime.fromisoformat(text.upper()).timestamp()
    except (ValueError, OverflowError, OSError):
        raise InvalidInput(
            f"--start-at takes a time such as 2030-01-31T02:00Z, '2030-01-31 02:00', 02:00 or +90m, not {text!r}."
        ) from None
    if not -_GRACE <= timedelta(seconds=seconds - now.timestamp()) <= _FURTHEST:
        raise InvalidInput(f"--start-at {text} is {'in the past' if seconds < now.timestamp() else 'too far off'}.")
    return seconds
