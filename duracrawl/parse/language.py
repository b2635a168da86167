"""The language of a page, as an ISO 639 code."""

import re
from functools import cache
from typing import Any

from selectolax.lexbor import LexborHTMLParser

from duracrawl.parse.landmarks import Landmarks

_LANGUAGE_TAG = re.compile(r"\s*([a-z]{2,3})(?:[-_][a-z0-9]+)*\s*", re.IGNORECASE)
_LEAST_CONFIDENCE = 0.4
_CERTAINTY = 0.95
_SAMPLE_BYTES = (400, 3000)  # The time grows with the sample, and for most pages the small one leaves no doubt.
_SAMPLE_PARTS = 4


def declared_language(document: LexborHTMLParser, landmarks: Landmarks, content_language: str | None) -> str | None:
    root = document.root.attributes if document.root else {}
    said = [
        meta.get("content") for meta in landmarks.metas if (meta.get("http-equiv") or "").lower() == "content-language"
    ]
    for tag in (root.get("lang"), root.get("xml:lang"), *said[:1], content_language):
        if tag and (match := _LANGUAGE_TAG.fullmatch(tag)):
            return match[1].lower()
    return None


def detect_language(text: str) -> str | None:
    prose = re.sub(r"(?s)```.*?```|\]\(\S+\)", " ", text[:20_000])
    if not re.search(r"[^\W\d_]{2}", prose):
        return None
    encoded = prose.encode(errors="replace")
    for size in _SAMPLE_BYTES:
        language, confidence = _identifier().classify(_sample(encoded, size))
        if len(encoded) <= size or (confidence >= _CERTAINTY and language != "zxx"):
            break
    return str(language) if confidence >= _LEAST_CONFIDENCE and language != "zxx" else None


def _sample(text: bytes, size: int) -> str:
    """From several places, since its start may be a quotation or a notice in another language."""
    if len(text) > size:
        starts = (len(text) * part // _SAMPLE_PARTS for part in range(_SAMPLE_PARTS))
        text = b" ".join(text[start : start + size // _SAMPLE_PARTS] for start in starts)
    return text.decode(errors="ignore")


@cache
def _identifier() -> Any:
    # The model takes most of a second and 80 MB, and most sites declare their language.
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
