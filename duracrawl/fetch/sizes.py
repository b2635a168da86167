"""How large each kind of body may be, and what to say of one that is larger."""

from duracrawl.hosts.robots import MAX_ROBOTS_BYTES
from duracrawl.model.parsing import MAX_SITEMAP_BYTES
from duracrawl.model.responses import MAX_BODY_BYTES, Response
from duracrawl.model.states import STORED_KINDS, Cause, UrlKind
from duracrawl.model.wording import size_of
from duracrawl.network.body import Limit
from duracrawl.store.batch_files import Failure, ManifestEntry

_CHECKED_BYTES = 32 * 1024  # Up to here, reading on is cheaper than a new connection.


def limit_for(entry: ManifestEntry, max_size: int) -> Limit:
    if entry.kind == UrlKind.ROBOTS:
        return Limit(MAX_ROBOTS_BYTES, wants_start=True)  # RFC 9309, 2.5.
    if entry.kind == UrlKind.SITEMAP:
        return Limit(MAX_SITEMAP_BYTES)
    if entry.kind == UrlKind.CHECK:
        return Limit(_CHECKED_BYTES, wants_start=True)
    if entry.kind not in STORED_KINDS:
        return Limit()
    # Sitemaps are often served as HTML.
    return Limit(max_size, html_size=MAX_SITEMAP_BYTES if entry.may_be_sitemap else MAX_BODY_BYTES)


def too_large(entry: ManifestEntry, response: Response, max_size: int) -> Failure | None:
    reason = _reason(entry, response, max_size)
    return Failure(cause=Cause.TOO_LARGE, reason=reason, transient=False) if reason else None


def _reason(entry: ManifestEntry, response: Response, max_size: int) -> str | None:
    if response.is_stream:
        return "a stream with no stated length, which may never end, is left out"
    if entry.kind not in STORED_KINDS:
        return f"larger than {limit_for(entry, max_size).size >> 20} MiB" if response.truncated else None
    declared = response.declared_size or 0
    is_past_any_flag = response.size > MAX_BODY_BYTES or (
        response.truncated and max(max_size, declared) > MAX_BODY_BYTES
    )
    if is_past_any_flag and response.is_html:
        return f"larger than {MAX_BODY_BYTES >> 20} MiB"
    if not response.truncated:
        return None
    size = f"{size_of(declared)}, which is " if declared > max_size else ""
    return f"{size}larger than --max-size ({size_of(max_size)})"
