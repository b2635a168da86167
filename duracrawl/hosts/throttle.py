"""Slowing down for a host that is under strain, and speeding up again."""

from duracrawl.model.messages import HostRelease
from duracrawl.store.tables import Host

_FIRST_DELAY = 0.25
_LONGEST_DELAY = 30
_FORGOTTEN_AFTER_SECONDS = 600
_SLOW_FACTOR = 3
_SLOW_MARGIN_SECONDS = 1  # Below this, a slower answer is as likely our own load or a larger page.


def strain_delay(host: Host | None, now: float) -> float:
    return host.strain_delay if host and now < host.last_request_at + _FORGOTTEN_AFTER_SECONDS else 0


def adapt(host: Host, release: HostRelease, delay: float, concurrency: int) -> bool:
    """Halve the rate after a batch that showed strain, and double it after one that did not. Returns whether it did."""
    if not release.answers:
        return False
    usual = host.usual_wait or release.median_wait
    is_refusing = release.is_rate_limited or 4 * release.refusals >= release.answers
    is_slow = release.median_wait > max(_SLOW_FACTOR * usual, usual + _SLOW_MARGIN_SECONDS)
    if is_refusing or is_slow:
        spacing = max(delay, release.median_wait / concurrency)
        host.strain_delay = min(max(2 * spacing, _FIRST_DELAY), max(_LONGEST_DELAY, delay))
    else:
        host.strain_delay = host.strain_delay / 2 if host.strain_delay > _FIRST_DELAY / 2 else 0
    if not is_refusing:
        # What is usual creeps up, so that a part of the site that is always slow stops counting as strain.
        host.usual_wait = usual + (release.median_wait - usual) * (0.1 if release.median_wait > usual else 0.5)
    return is_refusing or is_slow
