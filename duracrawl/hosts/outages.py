"""Counting a site's failures in a row, after which its host is suspected of being down."""

from duracrawl.model.states import UrlKind, UrlState
from duracrawl.store.tables import Site, Url

_FIRST_STREAK = 5
_LONGEST_STREAK = 80


def streak_limit(site: Site) -> int:
    """Grows with each false alarm, so that a large broken section costs few probes."""
    return min(_FIRST_STREAK << min(site.false_alarms, 8), _LONGEST_STREAK)


def note_answer(site: Site, row: Url) -> None:
    # By time, because a batch of pages is committed only once parsed, and so after later batches that failed.
    site.last_answer_at = max(site.last_answer_at, row.started_at or 0)
    if site.failure_streak and site.probe_id is None:
        site.failure_streak = [[url_id, at] for url_id, at in site.failure_streak if at > site.last_answer_at]
    # robots.txt is only a stand-in: a proxy may serve it while the site behind is down.
    if row.state == UrlState.COMPLETED and (row.kind == UrlKind.PAGE or not site.last_good_url):
        site.last_good_url = row.url


def end_outage(site: Site, *, was_down: bool) -> None:
    site.false_alarms = 0 if was_down else site.false_alarms + 1
    site.end_probe()
