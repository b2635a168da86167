from datetime import UTC, datetime
from typing import overload


@overload
def as_datetime(seconds: float) -> datetime: ...
@overload
def as_datetime(seconds: float | None) -> datetime | None: ...
def as_datetime(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
