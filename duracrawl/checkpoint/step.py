"""The checkpoint: in one transaction, commit a site's finished batches and lease its next ones."""

import contextlib
import dataclasses
import io
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from pydantic import TypeAdapter
from sqlalchemy import bindparam
from sqlmodel import Session, col, select

from duracrawl.checkpoint import logins, resources, soft_404
from duracrawl.checkpoint.batch_sizes import has_thin_frontier, next_batch_size
from duracrawl.checkpoint.leasing import Leaser
from duracrawl.checkpoint.look_ahead import LookAhead, look_ahead
from duracrawl.checkpoint.lost_batches import free_batches, hand_back
from duracrawl.checkpoint.outcomes import commit_results
from duracrawl.checkpoint.site_state import review_site
from duracrawl.frontier import events, limits, outside_queue, slots, speed
from duracrawl.frontier.alerts import alert_sites
from duracrawl.frontier.crawl_state import pause, progress_of_crawl, progress_of_site, review_crawl, stop_for_fault
from duracrawl.frontier.ledger import Ledger
from duracrawl.frontier.queue import FrontierQueue
from duracrawl.frontier.retry import POISON_AFTER_CRASHES
from duracrawl.frontier.trust import learn_cookies
from duracrawl.hosts.leases import end_lease, lock_hosts, release_host
from duracrawl.model.errors import SegmentMissing, StorageError
from duracrawl.model.messages import BatchOutput, CheckpointInput, CheckpointReply, HostRelease, Progress
from duracrawl.model.states import ACTIVE_CRAWL_STATES, OPEN_SITE_STATES, CrawlState, SiteState
from duracrawl.store import tally
from duracrawl.store.batch_files import Results, UrlResult, read_batch_file
from duracrawl.store.database import Database
from duracrawl.store.queries import Query
from duracrawl.store.row_locks import lock_crawl
from duracrawl.store.rows import site_ids_of
from duracrawl.store.segments import SegmentStore
from duracrawl.store.tables import Batch, Site

_REPLIES = TypeAdapter(CheckpointReply)
_BATCHES = Query(select(Batch).where(Batch.site_id == bindparam("site")))
_REPORT_SECONDS = 5
GIVE_UP_SECONDS = 10  # For what was fetched to be parsed, once its site has been told to go.
# One URL that is to blame is a dead letter before this, so these faults are no page's.
FAULTS_TO_PAUSE = POISON_AFTER_CRASHES + 1
_ResultsByKey = dict[str, Results | SegmentMissing]


@dataclass(frozen=True)
class _Outcome:
    reply: CheckpointReply
    manifests: dict[str, bytes] = field(default_factory=dict)
    used_segments: list[str] = field(default_factory=list)


def checkpoint(
    database: Database, segments: SegmentStore, queue: FrontierQueue | None, request: CheckpointInput
) -> CheckpointReply:
    """Safe to repeat: a repeat gets the stored reply, and a request out of order changes nothing.

    A request is known by its epoch, its sequence number and its step. Only a reply that is carried has a next step.

    Whatever can be slow is done before the transaction or after it, so that no other site waits for it.
    """
    keys = [*(output.results for output in request.finished), *(release.cookies_in for release in request.releases)]
    results = {key: _read_results(segments, key) for key in filter(None, dict.fromkeys(keys))}
    finished = [each for output in request.finished if isinstance(each := results.get(output.results or ""), Results)]
    ahead = look_ahead(database, queue, request, finished)
    outcome = ahead.matches.write(database, lambda session: _transaction(session, queue, request, results, ahead))
    for key, content in outcome.manifests.items():
        segments.write(key, io.BytesIO(content))
    with contextlib.suppress(StorageError):  # Whatever stays behind is swept up when the crawl ends.
        segments.delete(outcome.used_segments)
    return outcome.reply


def _transaction(
    session: Session, queue: FrontierQueue | None, request: CheckpointInput, results: _ResultsByKey, ahead: LookAhead
) -> _Outcome:
    crawl = lock_crawl(session, request.crawl_id)
    ledger = Ledger(session, crawl, request.now) if crawl else None
    site = ledger.site_named(request.site, or_outside=True) if ledger else None
    if ledger is None or site is None:
        return _Outcome(CheckpointReply(stale=True, done=True))
    is_claim = request.sequence == request.step == 0 and request.epoch not in (site.epoch, *site.ended_epochs)
    if not (is_claim or (request.epoch == site.epoch and request.sequence - site.sequence in (0, 1))):
        return _Outcome(CheckpointReply(stale=True))

    step = _Checkpoint(ledger, site, results, ahead)
    is_new = is_claim or request.sequence != site.sequence
    if not is_new and site.reply.get("is_carried"):
        request = request if request.step else _taking_back(request, site.reply["step"], step.batches)
        is_new = request.step == site.reply["step"] + 1
        if not is_new:
            return _Outcome(CheckpointReply(stale=True))
    if is_new:
        if not is_claim and any(output.batch_id not in step.batches for output in request.finished):
            return _Outcome(CheckpointReply(stale=True))
        queue = None if ledger.settings.scope == "domain" else queue  # An outside queue knows no hosts.
        lock_hosts(session, [site.key, *(batch.host for batch in step.batches.values())])
        with outside_queue.attached(ledger, site, queue):
            if is_claim:
                free_batches(ledger, site)
                step.batches.clear()
            site.reply = dataclasses.asdict(step.run(request))
        site.epoch, site.sequence = request.epoch, request.sequence
        events.announce_site(session, site)
        events.publish(session, ledger.crawl)
    reply = _REPLIES.validate_python(site.reply)
    manifests = {
        each.manifest: content for each in reply.batches if (content := step.batches[each.id].manifest_content)
    }
    # A cancel has to get through a segment store that cannot be written. A fetch without a manifest requests nothing.
    return _Outcome(reply, {} if ledger.crawl.state == CrawlState.CANCELLED else manifests, step.used_segments)


def _taking_back(repeat: CheckpointInput, step: int, batch_ids: Iterable[int]) -> CheckpointInput:
    """The attempt that carried them is gone. This takes its next step for it, so that it cannot commit later."""
    lost = [BatchOutput(batch_id=batch_id, crashed=repeat.has_crashed) for batch_id in batch_ids]
    return dataclasses.replace(repeat, step=step, may_carry=False).next_step(lost, lease=repeat.lease)


def _read_results(segments: SegmentStore, key: str) -> Results | SegmentMissing:
    try:
        return read_batch_file(segments, key, Results)
    except SegmentMissing as error:
        return error


def _is_a_resource(result: UrlResult) -> bool:
    return bool(result.stored and result.stored.is_resource)


class _Checkpoint:
    def __init__(self, ledger: Ledger, site: Site, results: _ResultsByKey, ahead: LookAhead) -> None:
        self._ledger, self._site, self._results, self._ahead = ledger, site, results, ahead
        self.batches = {batch.id: batch for batch in _BATCHES(ledger.session, site=site.id)}
        self.used_segments: list[str] = []

    def run(self, request: CheckpointInput) -> CheckpointReply:
        ledger, site, crawl = self._ledger, self._site, self._ledger.crawl
        state_before, was_changed, site.has_new_settings = crawl.state, site.has_new_settings, False
        was_waiting = site.waiting_until is not None
        site.turn_started_at = site.turn_started_at or ledger.now
        must_slow_down = False
        for release in request.releases:
            must_slow_down |= release_host(ledger.session, self.batches[release.batch_id], release)
            crawl.lateness = round(max(release.late_by, crawl.lateness / 2), 1)  # Or it would change every time.
            if isinstance(fetched := self._results.get(release.cookies_in or ""), Results):
                learn_cookies(ledger, site, self.batches[release.batch_id], fetched, fetched.fetched_cookies)
        for output in request.finished:
            self._commit(self.batches.pop(output.batch_id), output)
        if request.pause_because:
            pause(ledger, request.pause_because)
        limits.tick(crawl, ledger.now)
        ledger.flush()
        if not crawl.is_being_deleted:
            soft_404.review(ledger, site)
            logins.review(ledger, site)
            resources.review(ledger, site)

        in_flight = list(self.batches.values())
        is_still_carried = request.step > 0 and bool(in_flight)
        is_thin = request.may_carry and not in_flight and has_thin_frontier(ledger, site)
        leaser = Leaser(ledger, site, in_flight, self._ahead)
        is_active = crawl.state in ACTIVE_CRAWL_STATES
        may_fetch = is_active and not limits.must_stop(crawl, ledger.settings, ledger.now, site)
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
        wake_crawl = (
            self._alert_other_sites() or bool(request.pause_because) or state_before != crawl.state == CrawlState.PAUSED
        )
        wake_crawl |= request.step > 0 and site.reply["wake_crawl"]  # The workflow has yet to hear of it.
        review_crawl(ledger, has_a_running_site=site.state == SiteState.RUNNING)

        # Reports are spaced out, but the last one before a pause or a long wait has no later one to put it right.
        has_news = bool(request.finished) or (site.waiting_until is not None and not was_waiting)
        is_at_rest = not (in_flight or tally.in_flight(crawl.tally)) and (wake_in is None or wake_in > _REPORT_SECONDS)
        crawl_progress = self._report(is_urgent=crawl.state != state_before or (has_news and is_at_rest))
        is_over = site.state not in OPEN_SITE_STATES or not (is_active or crawl.state == CrawlState.PAUSED)
        progress = progress_of_site(site, crawl)
        is_out_of_time = request.step > 0 and not request.lease  # Its activity is, and the workflow may lease at once.
        is_leaving = not (request.lease or is_out_of_time)
        is_to_go = crawl.state == CrawlState.CANCELLED or (crawl.state == CrawlState.PAUSED and is_leaving)
        is_done = not in_flight and (is_over or is_turn_over or slots.should_sleep_elsewhere(ledger, site, wake_in))
        if is_done:
            slots.end(ledger, site)
        return CheckpointReply(
            batches=leaser.leased,
            stop_fetching=not may_fetch or site.probe_id is not None or was_changed or must_slow_down,
            give_up_in=GIVE_UP_SECONDS if in_flight and is_to_go else None,
            done=is_done,
            wake_in=0 if is_out_of_time else wake_in,
            wake_crawl=wake_crawl,
            progress=progress,
            crawl_progress=crawl_progress,
            step=request.step,
            is_carried=is_still_carried or (is_thin and bool(in_flight) and not (in_flight[0].alone or wake_crawl)),
        )

    def _report(self, *, is_urgent: bool) -> Progress | None:
        crawl, site = self._ledger.crawl, self._site
        if not is_urgent and time.time() <= crawl.reported_at + _REPORT_SECONDS:
            return None
        crawl.reported_at = time.time()
        is_at_work = site.state == SiteState.RUNNING and not site.waiting_until
        progress = progress_of_crawl(self._ledger.session, crawl, may_be_waiting=not is_at_work)
        return dataclasses.replace(progress, as_of=progress.as_of + 0.5)  # Its own events have no numbers yet.

    def _commit(self, batch: Batch, output: BatchOutput) -> None:
        ledger, site, results = self._ledger, self._site, self._results.get(output.results or "")
        self.used_segments += filter(None, (batch.manifest, output.results))
        if not isinstance(results, Results):
            self._hand_back(batch, output, fault=output.fault or str(results or ""))
            end_lease(ledger.session, batch)
            return
        end_lease(ledger.session, batch)  # First, so that it is written together with the batch's URLs.
        if ledger.crawl.is_being_deleted:  # Its rows may be going already.
            self.used_segments += filter(None, (results.warc, *results.replaces))
            hand_back(ledger, batch, crashed=False)
        else:
            commit_results(ledger, site, batch, results, self._ahead.changes)
            speed.note_fetched(ledger.crawl, len(results.urls), ledger.now)
            site.faults = 0 if results.urls else site.faults
            # Resources are quick, which says nothing of how many pages a browser gets through.
            is_telling = len(results.urls) > 1 and (ledger.settings.render == "never" or not ledger.settings.resources)
            if is_telling or any(result.page and not _is_a_resource(result) for result in results.urls):
                site.batch_size = next_batch_size(site.batch_size, len(results.urls), output.seconds, results.size)
            self.used_segments += results.replaces
            if results.warc and not ledger.settings.keep_raw:
                self.used_segments.append(results.warc)

    def _hand_back(self, batch: Batch, output: BatchOutput, fault: str) -> None:
        hand_back(self._ledger, batch, crashed=output.crashed, fault=fault)
        if not fault:
            return
        if batch.connections:  # Its worker has reported back, so it makes no more requests.
            release_host(self._ledger.session, batch, HostRelease(batch_id=batch.id, last_request_at=time.time()))
        self._site.faults += 1
        # Only a suspect has met one before. Many batches at once can lose their scratch files to one power cut.
        if self._site.faults >= FAULTS_TO_PAUSE and batch.alone and self._ledger.crawl.state in ACTIVE_CRAWL_STATES:
            self._site.faults = 0
            stop_for_fault(self._ledger, fault)

    def _alert_other_sites(self) -> bool:
        ledger = self._ledger
        alerted = alert_sites(ledger, ledger.sites_with_new_work - {self._site.id})
        if limits.must_stop(ledger.crawl, ledger.settings, ledger.now):
            # Or the crawl's end would wait for their timers.
            asleep = site_ids_of(ledger.crawl.id).where(slots.HAS_TURN, col(Site.waiting_until).is_not(None))
            alerted |= alert_sites(ledger, ledger.session.exec(asleep))
        return alerted
