"""Values from sites and hooks, in a form that can be stored."""

import math
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from typing import Any

_DEEPEST = 50


def as_plain_data(value: Any, depth: int = 0) -> Any:
    """What JSON, both databases and every export can hold. Raises `ValueError` for anything else."""
    if depth > _DEEPEST:
        raise ValueError(f"it is nested more than {_DEEPEST} deep")
    match value:
        case None | bool():
            return value
        case int():
            return int(value) if abs(value) < 2**63 else str(value)
        case float():
            return float(value) if math.isfinite(value) else None
        case str():
            return str(value).encode(errors="replace").decode().replace("\0", "\ufffd")
        case Decimal():
            return str(value)
        case date():
            return value.isoformat()
        case Mapping():
            return {as_plain_data(str(key)): as_plain_data(item, depth + 1) for key, item in value.items()}
        case list() | tuple():
            return [as_plain_data(item, depth + 1) for item in value]
    raise ValueError(f"a {type(value).__name__} cannot be stored")
