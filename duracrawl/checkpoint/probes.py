"""Telling a host that is down from pages that are broken.

After a streak of failures the site stops and requests one URL, if possible one that worked before. If that answers,
the failures were the pages' own. If not, the streak's attempts are refunded, and the probe alone goes through the
retry schedule.
"""

from collections import Counter

from sqlmodel import col, select

from duracrawl.checkpoint.failures import commit_failure
from duracrawl.frontier.admission import own_request, readmit
from duracrawl.frontier.ledger import Ledger, queued
from duracrawl.hosts import outages
from duracrawl.hosts.outages import streak_limit
from duracrawl.model.states import BESIDE_PAGES, Cause, UrlKind, UrlState
from duracrawl.store.batch_files import Failure, UrlResult
from duracrawl.store.rows import load_urls
from duracrawl.store.tables import Site, Url

_MOST_REFUNDS = 2  # Or a page that itself knocks its server over would be requested for ever.


def note_failure(ledger: Ledger, site: Site, row: Url, failure: Failure) -> None:
    # A page that fails again says little about its host, unless the host cannot even be reached.
    if row.attempts > 1 and failure.cause not in (Cause.REFUSED, Cause.DNS) and site.probe_id is None:
        return
    if row.finished_at and row.finished_at > site.last_answer_at:
        site.failure_streak = [*site.failure_streak, [row.id, row.finished_at]]
    if site.probe_id is None and len(site.failure_streak) >= streak_limit(site):
        probe = own_request(
            ledger, site, f"http://{site.key}/", UrlKind.PROBE
        )  # One row per site, whatever it requests.
        probe.url, probe.attempts = site.last_good_url or row.url, 0
        ledger.move(probe, UrlState.PENDING, reason="")
        site.probe_id = probe.id


def _confirm_outage(ledger: Ledger, site: Site, probe: Url) -> None:
    # The page that worked may have broken since, so every other probe is a URL from the far end of the frontier.
    waiting = select(Url.url).where(*queued(site), col(Url.kind).not_in(BESIDE_PAGES))
    others = ledger.session.exec(waiting.order_by(col(Url.id).desc()).limit(probe.attempts)).all()
    if site.last_good_url:
        probe.url = others[0] if others and probe.url == site.last_good_url else site.last_good_url
    elif others:  # None has worked yet, so each probe tries another.
        probe.url = others[(probe.attempts - 1) % len(others)]
    refunds = Counter(int(url_id) for url_id, _ in site.failure_streak)
    for row in load_urls(ledger.session, refunds):
        if row.state in (UrlState.RETRYING, UrlState.FAILED, UrlState.PENDING) and row.refunds < _MOST_REFUNDS:
            row.refunds += 1
            row.attempts = max(row.attempts - refunds[row.id], 0)
            readmit(ledger, row)
    site.failure_streak = []


def commit_probe(ledger: Ledger, site: Site, probe: Url, result: UrlResult) -> None:
    if result.failure and result.failure.transient:
        commit_failure(ledger, site, probe, result, result.failure)
        _confirm_outage(ledger, site, probe)
    else:
        ledger.move(probe, UrlState.COMPLETED)
        outages.end_outage(site, was_down=probe.attempts > 1)
