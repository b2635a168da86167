"""The kinds of file that have text, and telling them by their bytes."""

import io
import re
import zipfile

PDF = "application/pdf"
WORD = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
POWERPOINT = "application/vnd.openxmlformats-officedocument.presentationml.presentation"
EXCEL = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
OFFICE_TYPES = (WORD, POWERPOINT, EXCEL)
DOCUMENT_TYPES = (PDF, "application/x-pdf", "text/plain", "text/markdown", "text/x-markdown", *OFFICE_TYPES)
UNKNOWN_TYPES = ("", "*/*", "unknown/unknown", "application/unknown")
_MOST_ZIP_ENTRIES = 20_000  # A longer directory takes too long to read while requests wait.

# Servers also give Office's older types to its newer files. Templates and files with macros have types of their own.
_VAGUE = re.compile(
    r".*octet-?stream|application/(?:(?:x-)?(?:binary|download|force-download|zip|zip-compressed)|msword"
    r"|vnd\.ms-(?:word|excel|powerpoint).*|vnd\.openxmlformats.*)"
)
_PDF_START = re.compile(rb"(?:\xef\xbb\xbf)?\s{0,1000}%PDF-")
_MAIN_PART = re.compile(r"(word)/document\d*\.xml|(ppt)/presentation\.xml|(xl)/workbook\.xml")


def is_vague(media_type: str) -> bool:
    """Whether the bytes are a better guide than this type."""
    return media_type in UNKNOWN_TYPES or _VAGUE.fullmatch(media_type) is not None


def sniff_document(body: bytes) -> str | None:
    return PDF if _PDF_START.match(body) else office_type(body)


def office_type(body: bytes) -> str | None:
    """An Office file begins as any ZIP file does, so the names in it decide. Nothing is unpacked."""
    if not body.startswith(b"PK\x03\x04") or body.count(b"PK\x01\x02") > _MOST_ZIP_ENTRIES:
        return None
    try:
        names = zipfile.ZipFile(io.BytesIO(body)).namelist()
    except Exception:  # zipfile raises many kinds for a damaged file.
        return None
    main = next(filter(None, map(_MAIN_PART.fullmatch, names)), None)
    return OFFICE_TYPES[main.lastindex - 1] if main and main.lastindex and "[Content_Types].xml" in names else None
