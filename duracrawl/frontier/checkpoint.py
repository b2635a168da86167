"""The checkpoint: in one transaction, commit a site's finished batches and lease its next ones."""

import contextlib
import dataclasses
import time

from pydantic import TypeAdapter
from sqlmodel import select

from duracrawl.errors import SegmentMissing, StorageError
from duracrawl.frontier import limits
from duracrawl.frontier.control import free_batches, pause
from duracrawl.frontier.leasing import Leaser, next_batch_size
from duracrawl.frontier.ledger import Ledger
from duracrawl.frontier.lifecycle import WAKE_AHEAD_SECONDS
from duracrawl.frontier.outcomes import commit_results, hand_back
from duracrawl.frontier.politeness import end_lease, give_back
from duracrawl.frontier.progress import progress_of, review_crawl, review_site
from duracrawl.messages import BatchOutput, CheckpointInput, CheckpointReply
from duracrawl.states import ACTIVE_CRAWL_STATES, OPEN_SITE_STATES, CrawlState, SiteState
from duracrawl.store.batch_files import Results, read_batch_file
from duracrawl.store.database import Database
from duracrawl.store.segments import SegmentStore
from duracrawl.store.tables import Batch, Crawl, Site

_REPLIES = TypeAdapter(CheckpointReply)
_REPORT_SECONDS = 5


def checkpoint(database: Database, segments: SegmentStore, request: CheckpointInput) -> CheckpointReply:
    """Safe to repeat: a repeat gets the stored reply, and a request out of order changes nothing."""
    with database.write() as session:
        crawl = session.get(Crawl, request.crawl_id)
        ledger = Ledger(session, crawl, request.now) if crawl else None
        site = ledger.site_named(request.site) if ledger else None
        if ledger is None or site is None:
            return CheckpointReply(stale=True, done=True)
        if (request.epoch, request.sequence) == (site.epoch, site.sequence):
            return _REPLIES.validate_python(site.reply)
        if request.sequence == 0 and request.epoch != site.epoch:
            free_batches(ledger, site)
        elif (request.epoch, request.sequence) != (site.epoch, site.sequence + 1):
            return CheckpointReply(stale=True)
        step = _Checkpoint(ledger, site, segments)
        reply = step.run(request)
        site.epoch, site.sequence, site.reply = request.epoch, request.sequence, dataclasses.asdict(reply)
    with contextlib.suppress(StorageError):  # Whatever stays behind is swept up when the crawl ends.
        segments.delete(step.used_segments)
    return reply


class _Checkpoint:
    def __init__(self, ledger: Ledger, site: Site, segments: SegmentStore) -> None:
        self._ledger, self._site, self._segments = ledger, site, segments
        self._batches = {
            batch.id: batch for batch in ledger.session.exec(select(Batch).where(Batch.site_id == site.id))
        }
        self.used_segments: list[str] = []

    def run(self, request: CheckpointInput) -> CheckpointReply:
        ledger, site, crawl = self._ledger, self._site, self._ledger.crawl
        state_before, was_changed, site.has_new_settings = crawl.state, site.has_new_settings, False
        must_slow_down = False
        for release in request.releases:
            must_slow_down |= give_back(ledger.session, self._batches[release.batch_id], release)
        for output in request.finished:
            self._commit(self._batches.pop(output.batch_id), output)
        if request.pause_because:
            pause(ledger, request.pause_because)
        limits.tick(crawl, ledger.now)
        ledger.flush()

        in_flight = list(self._batches.values())
        leaser = Leaser(ledger, site, self._segments, in_flight)
        is_active = crawl.state in ACTIVE_CRAWL_STATES
        may_fetch = is_active and not limits.limit_reached(crawl, ledger.settings, ledger.now)
        if may_fetch and request.lease:
            leaser.lease()
            ledger.flush()
        wake_in = None
        if is_active:
            wake_in = review_site(ledger, site, leaser.waits, is_busy=bool(in_flight))
        elif site.state in OPEN_SITE_STATES:
            site.state, site.reason, site.waiting_until = SiteState.RUNNING, "", None
        wake_crawl = self._alert_other_sites() or bool(request.pause_because)
        review_crawl(ledger)

        is_report_due = crawl.state != state_before or time.time() > crawl.reported_at + _REPORT_SECONDS
        if is_report_due:
            crawl.reported_at = time.time()
        is_over = site.state not in OPEN_SITE_STATES or not (is_active or crawl.state == CrawlState.PAUSED)
        progress = progress_of(site)
        if not is_active and site.state in OPEN_SITE_STATES:
            progress = dataclasses.replace(progress, state=crawl.state)
        return CheckpointReply(
            batches=leaser.leased,
            stop_fetching=not may_fetch or site.probe_id is not None or was_changed or must_slow_down,
            done=(is_over or self._should_yield_its_slot(wake_in)) and not in_flight,
            wake_in=wake_in,
            wake_crawl=wake_crawl,
            progress=progress,
            crawl_progress=progress_of(crawl) if is_report_due else None,
        )

    def _commit(self, batch: Batch, output: BatchOutput) -> None:
        results = None
        if output.results:
            with contextlib.suppress(SegmentMissing):
                results = read_batch_file(self._segments, output.results, Results)
        if results is None:
            hand_back(self._ledger, batch, crashed=output.crashed)
        else:
            commit_results(self._ledger, self._site, batch, results)
            if any(result.page for result in results.urls) or len(results.urls) > 1:
                self._site.batch_size = next_batch_size(self._site.batch_size, len(results.urls), output.seconds)
        self.used_segments += filter(None, (batch.manifest, output.results, results.source if results else None))
        end_lease(self._ledger.session, batch)

    def _should_yield_its_slot(self, wake_in: float | None) -> bool:
        """The crawl's workflow then keeps its timer, and starts it again when its retry is near."""
        sleeps_long = self._site.state == SiteState.RETRYING and (wake_in or 0) > 2 * WAKE_AHEAD_SECONDS
        return sleeps_long and self._ledger.has_site(SiteState.PENDING)

    def _alert_other_sites(self) -> bool:
        others = [self._ledger.site(site_id) for site_id in self._ledger.sites_with_new_work - {self._site.id}]
        if limits.limit_reached(self._ledger.crawl, self._ledger.settings, self._ledger.now):
            # Or the crawl's end would wait for their timers.
            others += (site for site in self._ledger.sites(*OPEN_SITE_STATES) if site.waiting_until)
        for site in others:
            site.state = SiteState.PENDING
        return bool(others)
