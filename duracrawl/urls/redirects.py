"""Where a redirect leads, and why one is not followed."""

from duracrawl.model.responses import MAX_REDIRECTS
from duracrawl.model.wording import printable
from duracrawl.urls.normal_form import MAX_URL_LENGTH, resolve, route_of


def target_of(location: str, url: str, *, has_routes: bool) -> str | None:
    """A browser takes the fragment along, unless it is given another."""
    target = resolve(location, url)
    return target + route_of(location if "#" in location else url) if target and has_routes else target


def why_not_followed(location: str, target: str | None, *, hops: int, is_loop: bool) -> str | None:
    """`hops` are the redirects before this one."""
    if target is None or len(target) > MAX_URL_LENGTH:
        return f"redirects to {printable(location, 200)}, which cannot be fetched"
    if hops >= MAX_REDIRECTS:
        return f"more than {MAX_REDIRECTS} redirects in a row"
    return f"redirects in a loop, back to {printable(target, 200)}" if is_loop else None
