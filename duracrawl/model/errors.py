"""Every error that duracrawl raises on purpose. Messages name the cause and, where there is one, the remedy."""


class DuracrawlError(Exception):
    """The root of the tree."""


class InvalidInput(DuracrawlError):
    """A seed, setting or request that cannot work as given."""


class CrawlNotFound(InvalidInput):
    """No crawl has this id."""


class ScheduleNotFound(InvalidInput):
    """No schedule has this name."""


class Forbidden(InvalidInput):
    """Something that only the operator can allow."""


class Conflict(InvalidInput):
    """The request is in order, but something that exists stands in its way."""


class CrawlIdTaken(Conflict):
    """Another crawl has this id."""


class RetryPage(DuracrawlError):
    """For a hook to raise: this answer is really an error page, so the URL is to be fetched again later."""


class LoginFailed(DuracrawlError):
    """For a hook to raise: the site has refused the login, so trying again would not help."""


class StorageError(DuracrawlError):
    """The database, the segment store or an output file cannot be read or written."""


class SegmentMissing(StorageError):
    """A segment is gone, so waiting will not help."""


class SecretKeyError(StorageError):
    """DURACRAWL_SECRET_KEY is missing or wrong. What it guards is unharmed."""


class ServiceUnavailable(DuracrawlError):
    """Temporal or the embedded stack cannot be reached or started."""


class WindowClosed(Exception):
    """No further request may start under this lease. It never leaves the fetch."""
