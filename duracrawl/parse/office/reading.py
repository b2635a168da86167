"""Reading an Office file within limits on size and time."""

import contextlib
import importlib
import signal
import threading
import time
from collections.abc import Iterator
from dataclasses import replace

from selectolax.lexbor import LexborHTMLParser

from duracrawl.markup.base import Base
from duracrawl.model.document_types import EXCEL, POWERPOINT, WORD
from duracrawl.model.parsing import ParsedPage, ParseJob
from duracrawl.model.wording import printable
from duracrawl.parse.language import detect_language
from duracrawl.parse.office.package import TextMissing, title_of, unpacked
from duracrawl.parse.text.extraction import extract_text

# The module that reads each, and the most MiB of XML. Only a sheet is read as a stream.
_READERS = {WORD: ("word", 50), POWERPOINT: ("powerpoint", 50), EXCEL: ("excel", 200)}
_READING_SECONDS = 17  # Of CPU time.
_ALL_SECONDS = 26  # With writing its text. At 30 it would be a poison page.
_MOST_CHARACTERS = 10_000_000
_MOST_TAGS = 250_000
_CUT_SHORT = "it is so long that only its first part was read"
_OLD_CONTAINER = b"\xd0\xcf\x11\xe0"  # Office also puts an encrypted file of today into one.


class _OutOfTime(BaseException):
    """Not an `Exception`, which the libraries would catch here and there."""


def parse_office(job: ParseJob, kind: str | None) -> ParsedPage:
    """`kind` is what its bytes say that it is."""
    if kind is None:
        is_old = job.body.startswith(_OLD_CONTAINER)
        return ParsedPage(
            problem="it needs a password, or has a format from before 2007" if is_old else "it is damaged"
        )
    give_up_at = time.process_time() + _ALL_SECONDS
    title, html, problem = _read(job.body, kind)
    document = LexborHTMLParser(html)
    if not title and kind != EXCEL and (heading := document.css_first("h1, h2")) and heading.text() != "Slide 1":
        title = printable(" ".join(heading.text().split()), 1000) or None
    try:
        with _limited_time(max(give_up_at - time.process_time(), 1)):
            text = extract_text(document, replace(job, content=["body"], remove=[]), Base(job.url))
    except _OutOfTime:
        return ParsedPage(title=title, problem="it could not be read in time")
    language = detect_language(text.text)
    return ParsedPage(title=title, text=text.text or None, text_hash=text.hash, language=language, problem=problem)


def _read(body: bytes, kind: str) -> tuple[str | None, str, str]:
    """Its title, as much of its HTML as could be had, and what went wrong."""
    module, most_mebibytes = _READERS[kind]
    try:
        reader = importlib.import_module(f"{__package__}.{module}")
    except ImportError:
        return None, "", "reading Office files needs duracrawl's [office] extra"
    parts: list[str] = []
    title, problem, characters, tags = None, "", 0, 0
    try:
        with _limited_time(_READING_SECONDS):
            title = title_of(file := unpacked(body, most_mebibytes))
            for part in reader.as_html(file):
                parts.append(part)
                characters, tags = characters + len(part), tags + part.count("<")
                if characters > _MOST_CHARACTERS or tags > _MOST_TAGS:
                    problem = _CUT_SHORT
                    break
    except TextMissing as error:
        problem = str(error)
    except (_OutOfTime, MemoryError):
        problem = _CUT_SHORT if parts else "it is too large to read"
    except Exception:  # The libraries raise many kinds for a damaged file.
        problem = "it is damaged"
    return title, "".join(parts)[:_MOST_CHARACTERS], problem


@contextlib.contextmanager
def _limited_time(seconds: float) -> Iterator[None]:
    """By a signal, since a library reads a whole file in one call. The parser's own limit uses another timer."""

    def give_up(*_: object) -> None:
        raise _OutOfTime

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(
        signal.ITIMER_VIRTUAL, seconds, 0.5
    )  # Again, in case it came in a `__del__`, which ignores errors.
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
