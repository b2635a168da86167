"""Log lines with their facts as fields: JSON for machines, and name=value for people."""

import logging
from datetime import UTC, datetime
from typing import Any

from duracrawl.model.errors import InvalidInput
from duracrawl.model.wording import printable
from duracrawl.results.json_text import iso_time, to_json

_LEVELS = ("debug", "info", "warning", "error")


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time, level = iso_time(datetime.fromtimestamp(record.created, UTC)), record.levelname.lower()
        facts: dict[str, Any] = getattr(record, "facts", {})
        trace = self.formatException(record.exc_info) if record.exc_info else ""
        if self._as_json:
            line = {"time": time, "level": level, "logger": record.name, "message": record.getMessage(), **facts}
            return to_json(line | ({"traceback": trace} if trace else {}))
        text = f"{time} {level:<7} {record.getMessage()}" + "".join(f" {name}={facts[name]}" for name in facts)
        return "\n".join(map(printable, [text, *trace.splitlines()]))


def set_up_logging(log_format: str, level: str) -> None:
    if log_format not in ("json", "text"):
        raise InvalidInput(f"--log-format takes json or text, not {log_format!r}.")
    if level.lower() not in _LEVELS:
        raise InvalidInput(f"--log-level takes one of {', '.join(_LEVELS)}, not {level!r}.")
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(log_format == "json"))
    handler.addFilter(_is_news)
    # Libraries stay at warnings: their debug lines would show credentials.
    logging.basicConfig(level=max(logging.WARNING, logging.getLevelNamesMapping()[level.upper()]), handlers=[handler])
    logging.getLogger("duracrawl").setLevel(level.upper())
    logging.captureWarnings(True)


def _is_news(record: logging.LogRecord) -> bool:
    """The SDK repeats, with a traceback, each fault that an activity has already logged."""
    error = record.exc_info[1] if record.exc_info else None
    return not (record.name == "temporalio.activity" and type(error).__name__ == "ApplicationError")
