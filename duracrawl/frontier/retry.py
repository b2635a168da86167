"""What happens to a URL after the site failed it, or after its worker died."""

import random

from duracrawl.model.settings import CrawlSettings
from duracrawl.model.states import Cause
from duracrawl.store.batch_files import Failure

_JITTER = 0.2
# A mistyped or absent host should not keep someone waiting at a terminal.
_UNREACHABLE = (Cause.DNS, Cause.REFUSED, Cause.TLS, Cause.PROXY)
_FAIL_FAST_ATTEMPTS = 3
_FAIL_FAST_DELAY = 1

LONGEST_WAIT_FOR_A_CHECK = 60
_ATTEMPTS_OF_A_CHECK = 3

# By the number of workers that died holding a URL. The first death is taken for bad luck.
_BATCH_SIZE_AFTER_CRASHES = {2: 32, 3: 4}
SUSPECT_AFTER_CRASHES = 2
POISON_AFTER_CRASHES = 7  # The last three of them alone.


def retry_delay(
    failure: Failure, status: int | None, attempts: int, settings: CrawlSettings, *, is_first_contact: bool = False
) -> float | None:
    """Seconds until the next try, after `attempts` failed ones. None means that the URL is a dead letter."""
    is_retried = failure.transient or status in settings.retry_status
    if not is_retried or attempts >= settings.attempts_allowed:
        return None
    delay = settings.retry_delays[min(attempts, len(settings.retry_delays)) - 1]
    if is_first_contact and settings.fail_fast and failure.cause in _UNREACHABLE:
        if attempts >= _FAIL_FAST_ATTEMPTS:
            return None
        delay = min(delay, _FAIL_FAST_DELAY)
    # Only upwards, so that no retry comes sooner than the user asked.
    return delay * random.uniform(1, 1 + _JITTER)


def is_worth_it_for_a_check(attempts: int, seconds: float) -> bool:
    """Nothing is lost with a link that could not be checked, so its audit does not wait long."""
    return attempts < _ATTEMPTS_OF_A_CHECK and seconds <= LONGEST_WAIT_FOR_A_CHECK


def largest_batch_after(crashes: int) -> int | None:
    return None if crashes < SUSPECT_AFTER_CRASHES else _BATCH_SIZE_AFTER_CRASHES.get(crashes, 1)
