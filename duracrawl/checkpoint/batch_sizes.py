"""How many URLs go into a batch."""

import math
import time

from duracrawl.frontier.ledger import Ledger
from duracrawl.frontier.limits import pages_left_to_lease
from duracrawl.hosts.pace import Pace
from duracrawl.model.states import Cause, UrlState
from duracrawl.store.batch_files import BATCH_BYTES
from duracrawl.store.tables import Batch, Site
from duracrawl.store.tally import count, pending_beside_pages

BATCH_SECONDS = 5
LONGEST_PACED_BATCH_SECONDS = 60
FIRST_BATCH_SIZE = 16
LARGEST_BATCH_SIZE = 1000
THIN = 32
_LONGEST_CARRIED_TIMEOUT = 120  # A request that is carried can keep the site's workflow waiting for as long.
_GROWTH = 16
_APART_SECONDS = 1
WINDOW_SLACK_SECONDS = 5  # For Temporal to hand the batch to a worker. What is not used is given back.


def has_thin_frontier(ledger: Ledger, site: Site) -> bool:
    """So few of its URLs can be leased that separate activities would cost more than the pages do."""
    causes = (Cause.NONE, Cause.AWAITING_ROBOTS)
    queued = sum(count(site.tally, UrlState.PENDING, cause) for cause in causes)
    beside = sum(pending_beside_pages(site.tally, cause) for cause in causes)
    is_quick = ledger.settings.render == "never" and ledger.settings.timeout <= _LONGEST_CARRIED_TIMEOUT
    return is_quick and min(queued, pages_left_to_lease(ledger.crawl, ledger.settings)) + beside <= THIN


def next_batch_size(previous: int, fetched: int, seconds: float, size: int = 0) -> int:
    """Toward BATCH_SECONDS of work at the speed just seen, as far as that many URLs of `size` bytes can tell."""
    previous = previous or FIRST_BATCH_SIZE
    fitting = int(fetched * BATCH_SECONDS / max(seconds, 0.001))
    if seconds <= BATCH_SECONDS:
        fitting = max(fitting, previous)  # A small batch is slow for its size, which says nothing about a larger one.
    fitting = min(fitting, fetched * BATCH_BYTES // (2 * size)) if size else fitting
    return max(1, min(fitting, max(_GROWTH * fetched, previous), LARGEST_BATCH_SIZE))


def paced_batch_size(size: int, delay: float, seconds: float = LONGEST_PACED_BATCH_SECONDS) -> int:
    """For a host with a delay, and a batch that may take so many seconds."""
    growth = min(max(seconds, BATCH_SECONDS), LONGEST_PACED_BATCH_SECONDS) / BATCH_SECONDS
    return max(1, int(min(growth * BATCH_SECONDS / delay, growth * size, LARGEST_BATCH_SIZE)))


def unpaced_batch_size(size: int, pace: Pace, fetching: list[Batch], still_to_share: float) -> int:
    # Of two batches that end together, one would wait for its successor while the other is committed.
    just_begun = time.time() + BATCH_SECONDS + WINDOW_SLACK_SECONDS - _APART_SECONDS
    is_sized_by_time = FIRST_BATCH_SIZE * _GROWTH < size < LARGEST_BATCH_SIZE
    if is_sized_by_time and any(len(b.url_ids) > size / 2 and b.window_end > just_begun for b in fetching):
        size //= 2
    # As many URLs for each connection, or some of them rest while the others fetch the last ones.
    size = min(math.ceil(size / pace.share) * pace.share, LARGEST_BATCH_SIZE)
    if pace.share < pace.concurrency:  # The last URLs are shared out evenly between the two batches.
        size = min(size, math.ceil(still_to_share / 2))
    return max(size, pace.share)
