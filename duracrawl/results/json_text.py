"""Reports as JSON."""

import dataclasses
import json
import re
from datetime import datetime
from typing import Any

# Legal in JSON, but terminals act on the first kind, many line readers split at the second, and YAML has not the third.
_AWKWARD = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def to_json(value: Any) -> str:
    """One line."""
    text = json.dumps(value, ensure_ascii=False, default=_simpler)
    return _AWKWARD.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def iso_time(time: datetime) -> str:
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _simpler(value: Any) -> Any:
    if isinstance(value, datetime):
        return iso_time(value)
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
