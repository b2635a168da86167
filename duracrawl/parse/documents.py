"""The text of PDF, Office and plain-text files."""

import io
import re
import time

from duracrawl.markup.decoding import decode_html
from duracrawl.model.document_types import OFFICE_TYPES, office_type
from duracrawl.model.parsing import ParsedPage, ParseJob
from duracrawl.model.responses import MAX_BODY_BYTES
from duracrawl.model.wording import as_markdown, printable
from duracrawl.parse.language import detect_language
from duracrawl.parse.office.reading import parse_office

_NOT_TEXT = re.compile("[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_CUT_SHORT = f"only its first {MAX_BODY_BYTES >> 20} MiB were read"
_PDF_SECONDS = 15  # Of CPU time. Half of what would make it a poison page.


def parse_document(job: ParseJob) -> ParsedPage:
    """A file that cannot be read is still a page, with a `problem` and no text."""
    declared = re.split("[;,]", job.content_type or "")[0].strip().lower()
    if (kind := office_type(job.body)) or declared in OFFICE_TYPES:
        return parse_office(job, kind)
    title, problem = None, ""
    if b"%PDF-" in job.body[:1024] and not declared.startswith("text/"):
        title, text, problem = _read_pdf(job.body)
    elif "pdf" in declared:
        text, problem = "", "it is not a PDF file"
    else:
        text = decode_html(_start_of(job.body), job.content_type)[0]
        problem = _CUT_SHORT if len(job.body) > MAX_BODY_BYTES else ""
    text = _NOT_TEXT.sub("", re.sub(r"\r\n?|\f", "\n", text)).strip()
    if job.text_format == "markdown":
        text = as_markdown(text)
    return ParsedPage(title=title, text=text or None, language=detect_language(text), problem=problem)


def _start_of(body: bytes) -> bytes:
    """Up to the end of a line, since half a character would make it another encoding."""
    return body if len(body) <= MAX_BODY_BYTES else body[: body.rfind(b"\n", 0, MAX_BODY_BYTES) + 1 or MAX_BODY_BYTES]


def _read_pdf(body: bytes) -> tuple[str | None, str, str]:
    try:
        import pypdf
    except ImportError:
        return None, "", "reading PDF needs duracrawl's [pdf] extra"
    pages: list[str] = []
    title, problem, give_up_at = None, "", time.process_time() + _PDF_SECONDS
    try:
        reader = pypdf.PdfReader(io.BytesIO(body))
        for page in reader.pages:
            if time.process_time() > give_up_at:
                problem = f"only its first {len(pages):,} pages were read in time"
                break
            pages.append(page.extract_text().strip())
        title = reader.metadata and " ".join(printable(str(reader.metadata.title or ""), 1000).split())
    except pypdf.errors.FileNotDecryptedError:
        problem = "it needs a password"
    except Exception:  # pypdf raises many kinds for a damaged file.
        problem = "it is damaged"
    return title or None, "\n\n".join(filter(None, pages)), problem
