"""The states of URLs, sites and crawls, and the causes recorded with them."""

from enum import StrEnum


class UrlState(StrEnum):
    PENDING = "pending"
    IN_PROGRESS = "in_progress"
    RETRYING = "retrying"
    COMPLETED = "completed"
    FAILED = "failed"
    SKIPPED = "skipped"


UNFINISHED_URL_STATES = (UrlState.PENDING, UrlState.IN_PROGRESS, UrlState.RETRYING)


class UrlKind(StrEnum):
    """Pages are what a crawl is for. The kinds from `ROBOTS` on are the crawler's own requests, and are not counted."""

    PAGE = "page"
    RESOURCE = "resource"  # What a page needs to display. It is stored, and not read as a page.
    CHECK = "check"  # An outside link or an image, which is asked for only to see whether it works.
    ROBOTS = "robots"
    SITEMAP = "sitemap"
    PROBE = "probe"  # Is the host down?
    LOGIN = "login"
    SESSION = "session"  # Has the login run out?
    ABSENT = "absent"  # How does the host answer for an address that cannot exist?


BESIDE_PAGES = (UrlKind.RESOURCE, UrlKind.CHECK)
COUNTED_KINDS = (UrlKind.PAGE, *BESIDE_PAGES)
STORED_KINDS = (UrlKind.PAGE, UrlKind.RESOURCE)


class CrawlState(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    PAUSED = "paused"
    RETRYING = "retrying"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    INTERRUPTED = "interrupted"  # Never stored: it is how an active crawl is shown while nothing runs it.


class SiteState(StrEnum):
    PENDING = "pending"  # Something changed that the site's workflow has not seen: start it, or wake it.
    RUNNING = "running"
    RETRYING = "retrying"
    COMPLETED = "completed"
    FAILED = "failed"
    # Never stored: they are how the unfinished sites of a crawl in that state are shown.
    PAUSED = "paused"
    CANCELLED = "cancelled"


MAP_LABEL = "duracrawl.map"  # Of a crawl that only lists URLs, and is never "the latest".

ACTIVE_CRAWL_STATES = (CrawlState.PENDING, CrawlState.RUNNING, CrawlState.RETRYING)
ENDED_CRAWL_STATES = (CrawlState.COMPLETED, CrawlState.FAILED, CrawlState.CANCELLED)
OPEN_SITE_STATES = (SiteState.PENDING, SiteState.RUNNING, SiteState.RETRYING)


def shown_site_state(stored: str, crawl_state: str) -> SiteState:
    is_held = stored in OPEN_SITE_STATES and crawl_state in (CrawlState.PAUSED, CrawlState.CANCELLED)
    return SiteState(crawl_state if is_held else stored)


class Cause(StrEnum):
    """Why a URL is in its state. With "HTTP <status>", this is a small vocabulary, so URLs are counted by it."""

    NONE = ""
    # Pending, but kept out of the queue.
    TOO_DEEP = "max-depth"
    AWAITING_ROBOTS = "awaiting robots.txt"
    AWAITING_NOT_FOUND = "may be a soft 404"
    AWAITING_LOGIN = "asked to log in"
    AWAITING_PAGE = "may be a page"
    # Skipped.
    IS_A_PAGE = "fetched as a page"
    NESTED = "nested too deep"
    LOST = "response lost"
    OUT_OF_SCOPE = "out of scope"
    EXCLUDED = "excluded"
    NOT_INCLUDED = "not included"
    SLOW_PATTERN = "slow pattern"
    URL_TOO_LONG = "URL too long"
    ROBOTS = "robots.txt"
    REDIRECT = "redirect"
    SITEMAP = "sitemap"
    NOFOLLOW = "nofollow"
    NOT_FOLLOWED = "not followed"
    SKIPPED_BY_HOOK = "skipped by a hook"
    SESSION_ID = "session id"
    TRACKING = "tracking parameters"
    GROWING = "growing URL"
    CALENDAR = "endless calendar"
    ACTION = "link that acts"
    TOO_MANY_URLS = "max-urls"
    # Retrying or failed.
    DNS = "DNS"
    REFUSED = "connection refused"
    CONNECTION = "connection error"
    TLS = "TLS"
    TIMEOUT = "timeout"
    CUT_BODY = "cut body"
    BAD_RESPONSE = "bad response"
    TOO_LARGE = "too large"
    PROXY = "proxy"
    BOT_CHECK = "bot check"
    MAINTENANCE = "maintenance"
    SOFT_404 = "soft 404"
    LOGIN = "login page"
    SHELL = "empty shell"
    PRIVATE_ADDRESS = "private address"
    BAD_REDIRECT = "bad redirect"
    ROBOTS_UNREADABLE = "robots.txt unreadable"
    RENDERING = "rendering"
    REJECTED = "rejected by a hook"
    HOOK = "hook error"
    NOT_ASKED = "host refuses"
    POISON = "poison page"


GUARD_OF_CAUSE = {
    Cause.SESSION_ID: "session-ids",
    Cause.TRACKING: "tracking",
    Cause.GROWING: "growing",
    Cause.CALENDAR: "calendars",
    Cause.ACTION: "actions",
}
NOT_NOW = (Cause.BOT_CHECK, Cause.MAINTENANCE)
# Answers that only look like pages. A guard of their own judges each.
NO_PAGE = (*NOT_NOW, Cause.SOFT_404, Cause.LOGIN, Cause.SHELL)
REFUSED_WITHOUT_LOGIN = ("HTTP 401", "HTTP 403")
