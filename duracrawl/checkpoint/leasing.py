"""Choosing a site's next batches, and writing their manifests."""

import itertools
import math
import time
from collections import defaultdict
from functools import cached_property
from urllib.parse import quote

from sqlalchemy import func
from sqlmodel import col, select

from duracrawl.checkpoint.recrawl import earlier_pages
from duracrawl.checkpoint.robots_files import RobotsGate
from duracrawl.frontier import limits
from duracrawl.frontier.admission import readmit
from duracrawl.frontier.ledger import Ledger
from duracrawl.frontier.retry import largest_batch_after
from duracrawl.frontier.slots import HAS_TURN
from duracrawl.frontier.trust import identity_for
from duracrawl.hosts import outages
from duracrawl.hosts.politeness import BATCHES_IN_FLIGHT, Grant, Pace, Wait, current_pace, find_host, request_lease
from duracrawl.hosts.robots import MAX_ROBOTS_REDIRECTS
from duracrawl.model.messages import LeasedBatch
from duracrawl.model.states import Cause, UrlKind, UrlState
from duracrawl.model.wording import count_of, printable
from duracrawl.store.batch_files import EarlierPage, Manifest, ManifestEntry, encode_batch_file
from duracrawl.store.locking import try_lock
from duracrawl.store.rows import load_urls
from duracrawl.store.segments import new_segment_key
from duracrawl.store.tables import Batch, Site, Url
from duracrawl.store.tally import count
from duracrawl.urls.normal_form import split

BATCH_SECONDS = 5
LONGEST_PACED_BATCH_SECONDS = 60
FIRST_BATCH_SIZE = 16
LARGEST_BATCH_SIZE = 1000
_GROWTH = 16
_APART_SECONDS = 1
_WINDOW_SLACK_SECONDS = 5  # For Temporal to hand the batch to a worker. What is not used is given back.
_MOST_EXTRA_SLACK_SECONDS = 120
_LEASING_SECONDS = 1  # Bounds one transaction when robots.txt forbids long runs of URLs.
_LEAST_ROUNDS = 8  # However busy the worker is.
_DUE_RETRIES_AT_ONCE = 2000


def next_batch_size(previous: int, fetched: int, seconds: float) -> int:
    """Toward BATCH_SECONDS of work at the speed just seen, as far as that many URLs can tell."""
    previous = previous or FIRST_BATCH_SIZE
    fitting = int(fetched * BATCH_SECONDS / max(seconds, 0.001))
    if seconds <= BATCH_SECONDS:
        fitting = max(fitting, previous)  # A small batch is slow for its size, which says nothing about a larger one.
    return max(1, min(fitting, max(_GROWTH * fetched, previous), LARGEST_BATCH_SIZE))


class Leaser:
    def __init__(self, ledger: Ledger, site: Site, in_flight: list[Batch]) -> None:
        self._ledger, self._site, self._in_flight = ledger, site, in_flight
        self._robots = RobotsGate(ledger, site)
        self._deadline = time.time() + limits.seconds_left(ledger.crawl, ledger.settings, ledger.now)
        self.leased: list[LeasedBatch] = []
        self.waits: list[Wait] = []

    def lease(self) -> None:
        self._requeue_due_retries()
        if self._site.probe_id is not None:
            probe = self._ledger.session.get_one(Url, self._site.probe_id)
            if probe.state == UrlState.PENDING and not self._in_flight:
                self._lease_batch([probe])
            return
        give_up_at = time.monotonic() + _LEASING_SECONDS
        for round_number in itertools.count():
            if round_number >= _LEAST_ROUNDS and time.monotonic() > give_up_at:
                break
            if len(self._in_flight) >= BATCHES_IN_FLIGHT or any(batch.alone for batch in self._in_flight):
                return
            if not self._lease_round():
                return
        self.waits.append(Wait("", time.time()))

    def _requeue_due_retries(self) -> None:
        due = select(Url).where(Url.site_id == self._site.id, col(Url.retry_at) <= self._ledger.now)
        for row in self._ledger.session.exec(due.order_by(col(Url.retry_at)).limit(_DUE_RETRIES_AT_ONCE)).all():
            readmit(self._ledger, row)

    def _lease_round(self) -> bool:
        """Whether another round could get any further."""
        ledger, site = self._ledger, self._site
        ledger.flush()
        pages_left = limits.pages_left_to_lease(ledger.crawl, ledger.settings)
        if pages_left <= 0:
            if not self._in_flight:
                self.waits.append(Wait("other sites' batches, which may use up --max-pages", time.time() + 1))
            return False
        pace = self._pace(site.key)
        fetching = [batch for batch in self._in_flight if batch.connections and batch.host == site.key]
        if ledger.settings.scope != "domain" and sum(batch.connections for batch in fetching) >= pace.concurrency:
            return False
        rows = self._pop(int(min(self._batch_size(pace, fetching), pages_left)))
        if rows is None:
            return False
        if refresh := self._robots.refresh_before(rows):
            for row in rows:
                ledger.enqueue(row)
            if refresh.state == UrlState.PENDING:
                self._lease_batch([refresh])
            return False
        by_host = defaultdict(list)
        for row in filter(self._robots.lets_through, rows):
            by_host[split(row.url).host_key].append(row)
        return not by_host or any([self._lease_batch(group) for group in by_host.values()])  # noqa: C419 (try all)

    @cached_property
    def _running_sites(self) -> int:
        running = select(func.count()).where(Site.crawl_id == self._site.crawl_id, HAS_TURN)
        return self._ledger.session.exec(running).one()

    def _pace(self, host_key: str) -> Pace:
        return current_pace(
            find_host(self._ledger.session, host_key), host_key, self._ledger.settings, self._site.crawl_delay
        )

    def _batch_size(self, pace: Pace, fetching: list[Batch]) -> int:
        size = self._site.batch_size or FIRST_BATCH_SIZE
        if pace.delay:
            # Longer batches mean fewer files and less load on Temporal; a young, small crawl shows progress sooner.
            age = limits.elapsed(self._ledger.crawl, self._ledger.now)
            seconds = max(age / 20, self._running_sites, BATCH_SECONDS)
            growth = min(seconds, LONGEST_PACED_BATCH_SECONDS) / BATCH_SECONDS
            return max(1, int(min(growth * BATCH_SECONDS / pace.delay, growth * size, LARGEST_BATCH_SIZE)))
        # Of two batches that end together, one would wait for its successor while the other is committed.
        just_begun = time.time() + BATCH_SECONDS + _WINDOW_SLACK_SECONDS - _APART_SECONDS
        is_sized_by_time = FIRST_BATCH_SIZE * _GROWTH < size < LARGEST_BATCH_SIZE
        if is_sized_by_time and any(len(b.url_ids) > size / 2 and b.window_end > just_begun for b in fetching):
            size //= 2
        # As many URLs for each connection, or some of them rest while the others fetch the last ones.
        size = min(math.ceil(size / pace.share) * pace.share, LARGEST_BATCH_SIZE)
        if pace.concurrency > 1:
            # The last URLs are shared out evenly. A batch from an earlier checkpoint is half done, on average.
            new = {leased.id for leased in self.leased}
            under_way = sum(len(batch.url_ids) * (1 if batch.id in new else 0.5) for batch in fetching)
            size = min(size, math.ceil((count(self._site.tally, UrlState.PENDING, Cause.NONE) + under_way) / 2))
        return max(size, pace.share)

    def _pop(self, size: int) -> list[Url] | None:
        """The popped URLs that the database confirms as due. None if the site has nothing to queue."""
        ledger, site = self._ledger, self._site
        if entries := ledger.queue(site.id).pop(site.id, size):
            rows = load_urls(ledger.session, (entry.url_id for entry in entries))
            return [
                row for row in rows if (row.site_id, row.state, row.cause) == (site.id, UrlState.PENDING, Cause.NONE)
            ]
        return [] if ledger.refill_queue(site) else None

    def _lease_batch(self, rows: list[Url]) -> bool:
        """Lease as many of one host's URLs as may go together. The others return to the queue."""
        host_key = split(rows[0].url).host_key
        pace = self._pace(host_key)
        largest = largest_batch_after(rows[0].crashes)
        alike = [row for row in rows if largest_batch_after(row.crashes) == largest]
        # A sitemap can be 50 MB, so it goes by itself.
        chosen = (
            rows[:1]
            if rows[0].kind == UrlKind.SITEMAP
            else [row for row in alike if row.kind != UrlKind.SITEMAP][:largest]
        )
        answer: Grant | Wait = Wait("")
        # A suspect runs with nothing beside it, so that its next crash accuses no other batch.
        is_crowded = bool(largest and self._in_flight) or any(batch.alone for batch in self._in_flight)
        if largest and not is_crowded and self._another_site_has_a_suspect():
            answer = Wait("another site's batch that may have crashed a worker", time.time() + 1)
        elif not is_crowded and len(self._in_flight) < BATCHES_IN_FLIGHT:
            answer = request_lease(self._ledger.session, host_key, self._site.id, pace)
        if isinstance(answer, Grant) and answer.start >= self._deadline:
            answer = Wait("the end of --max-time", self._deadline)
        if isinstance(answer, Grant):
            self._start_batch(chosen, host_key, pace, answer, is_suspect=largest is not None)
        else:
            self.waits.append(answer)
        for row in rows:
            if row.state == UrlState.PENDING:
                self._ledger.enqueue(row)
        return isinstance(answer, Grant)

    def _another_site_has_a_suspect(self) -> bool:
        suspects = select(Batch.id).where(Batch.alone, Batch.expires_at > time.time())
        session = self._ledger.session
        return not try_lock(session, "suspects") or session.exec(suspects.limit(1)).first() is not None

    def _start_batch(self, rows: list[Url], host_key: str, pace: Pace, grant: Grant, *, is_suspect: bool) -> None:
        ledger, settings, now = self._ledger, self._ledger.settings, time.time()
        requests = len(rows) + MAX_ROBOTS_REDIRECTS * sum(row.kind == UrlKind.ROBOTS for row in rows)
        window = max(BATCH_SECONDS, (requests - 1) * pace.delay) + _WINDOW_SLACK_SECONDS
        # Or busy workers would get each batch only when its window has closed, and never catch up.
        window += min(2 * ledger.crawl.lateness, _MOST_EXTRA_SLACK_SECONDS)
        window_end = min(grant.start + window, self._deadline)
        earlier = earlier_pages(ledger, rows)
        manifest = Manifest(
            entries=[_manifest_entry(row, earlier.get(row.fingerprint)) for row in rows],
            identity=identity_for(ledger, self._site, rows[0].url),
            window_start=grant.start,
            window_end=window_end,
            delay=pace.delay,
            connections=min(grant.connections, len(rows)),
            timeout=settings.timeout,
            failure_streak_limit=outages.streak_limit(self._site),
            text_format=settings.extract,
            fields=list(settings.field),
            hooks=list(settings.hook),
            render=settings.render,
            wait_for=settings.wait_for,
        )
        key = new_segment_key(f"{ledger.crawl.id}/{self._site.id}", "manifest.json")
        batch = Batch(
            site_id=self._site.id,
            host=host_key,
            url_ids=[row.id for row in rows],
            manifest=key,
            manifest_content=encode_batch_file(manifest),
            alone=is_suspect,
            connections=pace.concurrency if pace.delay else manifest.connections,
            delay=pace.delay,
            concurrency=pace.concurrency,
            window_end=window_end,
            expires_at=window_end + settings.timeout,
        )
        ledger.start_fetching(rows)
        ledger.session.add(batch)
        ledger.session.flush()
        self._in_flight.append(batch)
        # The Web UI reads a summary as Markdown, so whatever could be markup is escaped.
        label = f"{count_of(len(rows), 'URL')} from {printable(quote(split(rows[0].url).target, safe='/?=%'), 80)}"
        self.leased.append(
            LeasedBatch(id=batch.id, manifest=key, label=label, seconds=batch.expires_at - now, is_suspect=is_suspect)
        )


def _manifest_entry(row: Url, earlier: EarlierPage | None) -> ManifestEntry:
    may_be_sitemap = row.kind == UrlKind.SITEMAP or (row.is_seed and row.depth == 0)
    return ManifestEntry(
        url_id=row.id,
        url=row.url,
        kind=UrlKind(row.kind),
        may_be_sitemap=may_be_sitemap,
        is_retry=row.attempts > 0,
        earlier=earlier,
    )
