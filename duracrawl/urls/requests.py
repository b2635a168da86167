"""The details of a request that is more than a URL, as its row in the frontier has them."""

import hashlib
import json
import re
from typing import Any

from duracrawl.urls.normal_form import without_fragment

Details = dict[str, Any]  # Those of `method`, `headers`, `body` (as Latin-1) and `context` that a plain GET lacks.

_TOKEN = re.compile(
    r"(?i)[\w-]{0,30}(?:[cx]srf|authenticity_token|RequestVerificationToken|wp-?nonce)[\w-]{0,30}|_token"
)


def marked(url: str, details: Details) -> str:
    """Requests that differ in more than their URL are different pages, so each gets a fragment of its own."""
    sent = {name: value for name, value in details.items() if name != "context"}
    if not sent:
        return url
    # A token against forged requests differs on each page and in each crawl, and the request is the same.
    sent["headers"] = {name: value for name, value in sent.get("headers", {}).items() if not _TOKEN.fullmatch(name)}
    sent["body"] = "&".join(
        pair for pair in sent.get("body", "").split("&") if not _TOKEN.fullmatch(pair.partition("=")[0])
    )
    digest = hashlib.sha256(json.dumps(sent, sort_keys=True).encode()).hexdigest()[:16]
    return f"{without_fragment(url)}#{sent.get('method', 'GET')}-{digest}"


def mark_of(url: str) -> str:
    return found[0] if (found := re.search(r"#[A-Z]+-[0-9a-f]{16}$", url)) else ""


def after_redirect(details: Details, status: int | None, *, is_same_origin: bool) -> Details:
    """As a browser goes on: with the body only after a 307 or a 308. Headers stay with their origin."""
    kept, headers = dict(details), dict(details.get("headers", {}))
    if not is_same_origin:
        headers = {name: value for name, value in headers.items() if name in ("accept", "content-type")}
    if status not in (307, 308):
        kept |= {"method": "", "body": ""}
        headers.pop("content-type", None)
    return {name: value for name, value in (kept | {"headers": headers}).items() if value}
