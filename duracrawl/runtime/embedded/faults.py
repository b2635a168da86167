"""What last went wrong with the embedded stack.

Temporal tells a caller only of the symptom, such as "shard status unknown". The cause is in its log, so the supervisor
keeps that in a small file for commands to read. The stack's log would not do, since it may be unable to grow itself.
"""

import contextlib
import json
import re
import time
from pathlib import Path

from duracrawl.model.wording import printable

_FRESH_SECONDS = 30  # A fault that lasts is met again well within this, by the worker's polls if by nothing else.
_REWRITE_SECONDS = 2
_REPEAT_SECONDS = 60
# In SQLite's words, with its code.
_FILE_FAULT = re.compile(
    r"(?:disk I/O error|database or disk is full|attempt to write a readonly database|unable to open database file"
    r"|database disk image is malformed|file is not a database|database is locked)(?: \(\d+\))?"
)


def file_fault_in(fault: str) -> str:
    """The part of `fault` that says why Temporal cannot use its file, if any does."""
    return match[0] if (match := _FILE_FAULT.search(fault)) else ""


def recent_fault(path: Path) -> str:
    with contextlib.suppress(OSError):
        if time.time() < path.stat().st_mtime + _FRESH_SECONDS:
            return printable(path.read_text(encoding="utf-8", errors="replace"), 300)
    return ""


class FaultRecorder:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._fault, self._written_at = "", 0.0
        self._logged: set[str] = set()
        self._logged_since = 0.0

    def record(self, fault: str) -> None:
        """A fault of the file outranks the many others that follow from it."""
        fault, age = file_fault_in(fault) or fault, time.time() - self._written_at
        if file_fault_in(self._fault) and not file_fault_in(fault) and age < _FRESH_SECONDS:
            return
        if fault != self._fault or age > _REWRITE_SECONDS:
            self._fault, self._written_at = fault, time.time()
            with contextlib.suppress(OSError):  # A full disk is found by other means.
                (draft := self._path.with_suffix(".fault-draft")).write_text(printable(fault, 300), encoding="utf-8")
                draft.replace(self._path)

    def clear(self) -> None:
        self._fault = ""
        with contextlib.suppress(OSError):
            self._path.unlink()

    def read_log_line(self, line: str) -> bool:
        """Whether Temporal's line is news. In trouble, it repeats a few errors dozens of times a second."""
        if not (error := error_in(line)):
            return True
        self.record(error)
        if time.time() > self._logged_since + _REPEAT_SECONDS:
            self._logged, self._logged_since = set(), time.time()
        is_news = error not in self._logged
        self._logged.add(error)
        return is_news


def error_in(line: str) -> str:
    """Empty unless the line is an entry of Temporal's log, which has only errors."""
    with contextlib.suppress(ValueError, AttributeError):
        entry = json.loads(line)
        return str(entry.get("error") or entry.get("msg") or "")
    return ""
