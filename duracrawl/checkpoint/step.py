"""The checkpoint: in one transaction, commit a site's finished batches and lease its next ones."""

import contextlib
import dataclasses
import io
import time

from pydantic import TypeAdapter
from sqlmodel import col, select

from duracrawl.checkpoint.leasing import Leaser, next_batch_size
from duracrawl.checkpoint.lost_batches import free_batches, hand_back
from duracrawl.checkpoint.outcomes import commit_results
from duracrawl.checkpoint.site_state import review_site
from duracrawl.frontier import events, limits, outside_queue, slots, speed
from duracrawl.frontier.alerts import alert_sites
from duracrawl.frontier.crawl_state import pause, progress_of, review_crawl
from duracrawl.frontier.ledger import Ledger
from duracrawl.frontier.queue import FrontierQueue
from duracrawl.hosts.politeness import end_lease, lock_hosts, release_host
from duracrawl.model.errors import SegmentMissing, StorageError
from duracrawl.model.messages import BatchOutput, CheckpointInput, CheckpointReply
from duracrawl.model.states import ACTIVE_CRAWL_STATES, OPEN_SITE_STATES, CrawlState, SiteState
from duracrawl.store.batch_files import Results, read_batch_file
from duracrawl.store.database import Database
from duracrawl.store.locking import lock_crawl
from duracrawl.store.rows import site_ids_of
from duracrawl.store.segments import SegmentStore
from duracrawl.store.tables import Batch, Site

_REPLIES = TypeAdapter(CheckpointReply)
_REPORT_SECONDS = 5


def checkpoint(
    database: Database, segments: SegmentStore, queue: FrontierQueue | None, request: CheckpointInput
) -> CheckpointReply:
    """Safe to repeat: a repeat gets the stored reply, and a request out of order changes nothing.

    Segments are read before the transaction and written after it, so that no other site waits for them.
    """
    results = {output.batch_id: _read_results(segments, output) for output in request.finished}
    used_segments: list[str] = []
    with database.write() as session:
        crawl = lock_crawl(session, request.crawl_id)
        ledger = Ledger(session, crawl, request.now) if crawl else None
        site = ledger.site_named(request.site) if ledger else None
        if ledger is None or site is None:
            return CheckpointReply(stale=True, done=True)
        is_claim = request.sequence == 0 and request.epoch != site.epoch
        if not (is_claim or (request.epoch == site.epoch and request.sequence - site.sequence in (0, 1))):
            return CheckpointReply(stale=True)
        step = _Checkpoint(ledger, site, results)
        if is_claim or request.sequence != site.sequence:
            lock_hosts(session, [site.key, *(batch.host for batch in step.batches.values())])
            outside_queue.attach(ledger, site, queue)
            if is_claim:
                free_batches(ledger, site)
                step.batches.clear()
            site.reply = dataclasses.asdict(step.run(request))
            site.epoch, site.sequence, used_segments = request.epoch, request.sequence, step.used_segments
            outside_queue.seal(site, queue)
            events.announce_site(session, site)
            events.publish(session, ledger.crawl)
        reply = _REPLIES.validate_python(site.reply)
    for leased in reply.batches:
        if content := step.batches[leased.id].manifest_content:
            segments.write(leased.manifest, io.BytesIO(content))
    with contextlib.suppress(StorageError):  # Whatever stays behind is swept up when the crawl ends.
        segments.delete(used_segments)
    return reply


def _read_results(segments: SegmentStore, output: BatchOutput) -> Results | None:
    with contextlib.suppress(SegmentMissing):
        return read_batch_file(segments, output.results, Results) if output.results else None
    return None


class _Checkpoint:
    def __init__(self, ledger: Ledger, site: Site, results: dict[int, Results | None]) -> None:
        self._ledger, self._site, self._results = ledger, site, results
        self.batches = {batch.id: batch for batch in ledger.session.exec(select(Batch).where(Batch.site_id == site.id))}
        self.used_segments: list[str] = []

    def run(self, request: CheckpointInput) -> CheckpointReply:
        ledger, site, crawl = self._ledger, self._site, self._ledger.crawl
        state_before, was_changed, site.has_new_settings = crawl.state, site.has_new_settings, False
        site.turn_started_at = site.turn_started_at or ledger.now
        must_slow_down = False
        for release in request.releases:
            must_slow_down |= release_host(ledger.session, self.batches[release.batch_id], release)
            crawl.lateness = max(release.late_by, crawl.lateness / 2)
        for output in request.finished:
            self._commit(self.batches.pop(output.batch_id), output)
        if request.pause_because:
            pause(ledger, request.pause_because)
        limits.tick(crawl, ledger.now)
        ledger.flush()

        in_flight = list(self.batches.values())
        leaser = Leaser(ledger, site, in_flight)
        is_active = crawl.state in ACTIVE_CRAWL_STATES
        may_fetch = is_active and not limits.limit_reached(crawl, ledger.settings, ledger.now)
        is_turn_over = may_fetch and slots.is_over(ledger, site)
        if may_fetch and request.lease and not is_turn_over:
            leaser.lease()
            self.batches = {batch.id: batch for batch in in_flight}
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
        is_done = not in_flight and (is_over or is_turn_over or slots.should_sleep_elsewhere(ledger, site, wake_in))
        if is_done:
            slots.end(ledger, site)
        return CheckpointReply(
            batches=leaser.leased,
            stop_fetching=not may_fetch or site.probe_id is not None or was_changed or must_slow_down,
            done=is_done,
            wake_in=wake_in,
            wake_crawl=wake_crawl,
            progress=progress,
            crawl_progress=progress_of(crawl) if is_report_due else None,
        )

    def _commit(self, batch: Batch, output: BatchOutput) -> None:
        results = self._results[output.batch_id]
        if results is None:
            hand_back(self._ledger, batch, crashed=output.crashed)
        else:
            commit_results(self._ledger, self._site, batch, results)
            speed.note_fetched(self._ledger.crawl, len(results.urls), self._ledger.now)
            if any(result.page for result in results.urls) or len(results.urls) > 1:
                self._site.batch_size = next_batch_size(self._site.batch_size, len(results.urls), output.seconds)
        self.used_segments += filter(None, (batch.manifest, output.results, *(results.replaces if results else ())))
        if results and results.warc and not self._ledger.settings.keep_raw:
            self.used_segments.append(results.warc)
        end_lease(self._ledger.session, batch)

    def _alert_other_sites(self) -> bool:
        ledger = self._ledger
        alerted = alert_sites(ledger, ledger.sites_with_new_work - {self._site.id})
        if limits.limit_reached(ledger.crawl, ledger.settings, ledger.now):
            # Or the crawl's end would wait for their timers.
            asleep = site_ids_of(ledger.crawl.id).where(slots.HAS_TURN, col(Site.waiting_until).is_not(None))
            alerted |= alert_sites(ledger, ledger.session.exec(asleep))
        return alerted
