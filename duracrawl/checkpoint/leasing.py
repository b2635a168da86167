"""Choosing a site's next batches, and writing their manifests."""

import dataclasses
import itertools
import time
from collections import defaultdict
from functools import cached_property
from urllib.parse import quote

from sqlalchemy import bindparam, func
from sqlmodel import col, select

from duracrawl.checkpoint.batch_sizes import (
    BATCH_SECONDS,
    FIRST_BATCH_SIZE,
    WINDOW_SLACK_SECONDS,
    paced_batch_size,
    unpaced_batch_size,
)
from duracrawl.checkpoint.look_ahead import LookAhead
from duracrawl.checkpoint.recrawl import earlier_pages
from duracrawl.checkpoint.robots_files import RobotsGate, crawl_delay_of
from duracrawl.frontier import limits
from duracrawl.frontier.admission import readmit
from duracrawl.frontier.ledger import Ledger
from duracrawl.frontier.retry import largest_batch_after
from duracrawl.frontier.slots import HAS_TURN
from duracrawl.frontier.trust import identity_for
from duracrawl.hosts import outages
from duracrawl.hosts.leases import BATCHES_IN_FLIGHT, Grant, Wait, find_host, request_lease
from duracrawl.hosts.pace import Pace, current_pace
from duracrawl.hosts.robots import MAX_ROBOTS_REDIRECTS
from duracrawl.model.messages import LeasedBatch
from duracrawl.model.states import Cause, UrlKind, UrlState
from duracrawl.model.wording import count_of, printable
from duracrawl.store.batch_files import (
    LOGIN_REQUESTS,
    EarlierPage,
    Login,
    Manifest,
    ManifestEntry,
    encode_batch_file,
    manifest_choices,
)
from duracrawl.store.inserting import insert_and_number
from duracrawl.store.queries import Query
from duracrawl.store.row_locks import try_lock
from duracrawl.store.rows import find_url, load_urls
from duracrawl.store.segments import new_segment_key
from duracrawl.store.tables import Batch, Site, Url
from duracrawl.store.tally import count, pending_beside_pages, unfinished_beside_pages
from duracrawl.urls.normal_form import split

_MOST_EXTRA_SLACK_SECONDS = 120
_BATCHES_OF_A_DOMAIN = 16
_LEASING_SECONDS = 1  # Bounds one transaction when robots.txt forbids long runs of URLs.
_LEAST_ROUNDS = 8  # However busy the worker is.
_DUE_RETRIES_AT_ONCE = 2000
_READ_AS_PAGES = (UrlKind.SESSION, UrlKind.ABSENT)
_DUE_RETRIES = Query(
    select(Url.id)
    .where(Url.site_id == bindparam("site"), col(Url.retry_at) <= bindparam("now"))
    .order_by(col(Url.retry_at))
    .limit(_DUE_RETRIES_AT_ONCE)
)
_RUNNING_SITES = Query(select(func.count()).where(Site.crawl_id == bindparam("crawl"), HAS_TURN).select_from(Site))


class Leaser:
    def __init__(self, ledger: Ledger, site: Site, in_flight: list[Batch], ahead: LookAhead) -> None:
        self._ledger, self._site, self._in_flight, self._ahead = ledger, site, in_flight, ahead
        self._robots = RobotsGate(ledger, site, ahead)
        self._is_domain = ledger.settings.scope == "domain"
        self._passed: set[str] = set()  # The hosts that can be given nothing more just now.
        self._deadline = time.time() + limits.seconds_left(ledger.crawl, ledger.settings, ledger.now)
        self.leased: list[LeasedBatch] = []
        self.waits: list[Wait] = []

    def lease(self) -> None:
        self._requeue_due_retries()
        if self._site.probe_id is not None:
            probe = self._ledger.session.get_one(Url, self._site.probe_id)
            if probe.state == UrlState.PENDING and not self._in_flight:
                self._lease_probe(probe)
            return
        give_up_at = time.monotonic() + _LEASING_SECONDS
        for round_number in itertools.count():
            if round_number >= _LEAST_ROUNDS and time.monotonic() > give_up_at:
                break
            if self._is_full or any(batch.alone for batch in self._in_flight):
                return
            if not self._lease_round():
                return
        self.waits.append(Wait("", time.time()))

    def _lease_probe(self, probe: Url) -> None:
        """It may be for a page that has never been leased, and so never been held against robots.txt."""
        page = find_url(self._ledger.session, self._ledger.crawl.id, probe.url)
        if page and page.started_at is None and probe.kind != UrlKind.LOGIN:
            if not self._robots.can_judge(page):
                self.waits.append(Wait("", time.time()))
                return
            if not self._robots.lets_through(page):
                requested = select(Url.url).where(
                    Url.site_id == self._site.id, Url.kind == UrlKind.PAGE, col(Url.started_at).is_not(None)
                )
                probe.url = self._site.last_good_url or self._ledger.session.exec(requested.limit(1)).one()
        self._lease_batch([probe])

    def _requeue_due_retries(self) -> None:
        due = _DUE_RETRIES(self._ledger.session, site=self._site.id, now=self._ledger.now).scalars()
        for row in load_urls(self._ledger.session, due):
            readmit(self._ledger, row)

    @property
    def _is_full(self) -> bool:
        return len(self._in_flight) >= (_BATCHES_OF_A_DOMAIN if self._is_domain else BATCHES_IN_FLIGHT)

    def _lease_round(self) -> bool:
        """Whether another round could get any further."""
        self._ledger.flush()
        pages_left = limits.pages_left_to_lease(self._ledger.crawl, self._ledger.settings)
        if pages_left <= 0:
            if not (
                self._in_flight or limits.limit_reached(self._ledger.crawl, self._ledger.settings, self._ledger.now)
            ):
                self.waits.append(Wait("other sites' batches, which may use up --max-pages", time.time() + 1))
            if not unfinished_beside_pages(self._site.tally):
                return False
        if (host := self._next_host()) is None:
            return False
        if not self._lease_from(host, pages_left):
            self._passed.add(host)
        return True

    def _next_host(self) -> str | None:
        """As the queue knows it. Unless the site is a domain, all of its URLs are queued under no name."""
        ledger, site, hosts = self._ledger, self._site, [""]
        if self._is_domain:
            if not ledger.sql_queue.peek(site.id, 1) and ledger.refill_queue(site):
                self._passed.clear()
            hosts = [*self._ahead.hosts, *ledger.hosts_with_new_work[site.id]]
        return next((host for host in hosts if host not in self._passed), None)

    def _lease_from(self, host: str, pages_left: float) -> bool:
        """Whether this host could be given more."""
        host_key = host or self._site.key
        pace, own = self._pace(host_key), [batch for batch in self._in_flight if batch.host == host_key]
        fetching = [batch for batch in own if batch.connections]
        is_taken = sum(batch.connections for batch in fetching) >= pace.concurrency or (pace.is_one_batch and fetching)
        if is_taken or len(own) >= BATCHES_IN_FLIGHT:
            return False
        if (rows := self._pop_within_limit(host, self._batch_size(pace, fetching), pages_left)) is None:
            return False
        if refresh := self._robots.refresh_before(rows):
            self._put_back(rows)
            if refresh.state == UrlState.PENDING:
                self._lease_batch([refresh])
            return False
        judged = list(itertools.takewhile(self._robots.can_judge, rows))
        by_host = defaultdict(list)  # A sitemap may be hosted anywhere.
        for row in filter(self._robots.lets_through, judged):
            by_host[split(row.url).host_key].append(row)
        has_leased = not by_host or any([self._lease_batch(group) for group in by_host.values()])  # noqa: C419 (try all)
        if unjudged := rows[len(judged) :]:
            self._put_back(unjudged)
            if has_leased:
                self.waits.append(Wait("", time.time()))  # The next checkpoint finds them at the head of the queue.
        return has_leased and not unjudged

    def _put_back(self, rows: list[Url]) -> None:
        for row in rows:
            if row.state == UrlState.PENDING:
                self._ledger.enqueue(row)

    @cached_property
    def _running_sites(self) -> int:
        return int(_RUNNING_SITES(self._ledger.session, crawl=self._site.crawl_id).scalar_one())

    def _pace(self, host_key: str) -> Pace:
        session, site = self._ledger.session, self._site
        crawl_delay = crawl_delay_of(session, site, host_key) if self._is_domain else site.crawl_delay
        pace = current_pace(find_host(session, host_key), host_key, self._ledger.settings, crawl_delay)
        return dataclasses.replace(pace, is_one_batch=bool(site.cookies))

    def _batch_size(self, pace: Pace, fetching: list[Batch]) -> int:
        size = self._site.batch_size or FIRST_BATCH_SIZE
        if pace.delay:
            # Longer batches mean fewer files and less load on Temporal; a young, small crawl shows progress sooner.
            age = limits.elapsed(self._ledger.crawl, self._ledger.now)
            return paced_batch_size(size, pace.delay, 0 if pace.is_wanted else max(age / 20, self._running_sites))
        # A batch from an earlier checkpoint is half done, on average.
        new = {leased.id for leased in self.leased}
        under_way = sum(len(batch.url_ids) * (1 if batch.id in new else 0.5) for batch in fetching)
        queued = count(self._site.tally, UrlState.PENDING, Cause.NONE) + pending_beside_pages(self._site.tally)
        return unpaced_batch_size(size, pace, fetching, queued + under_way)

    def _pop_within_limit(self, host: str, size: int, pages_left: float) -> list[Url] | None:
        """Resources and checks come out first, and use none of --max-pages."""
        if not unfinished_beside_pages(self._site.tally):
            return self._pop(host, int(min(size, pages_left)))
        if not (rows := self._pop(host, size)):
            return rows
        limited = [row for row in rows if row.kind in limits.HELD_BY_MAX_PAGES]
        self._put_back(beyond := limited[int(min(max(pages_left, 0), size)) :])
        left_out = {row.id for row in beyond}
        return [row for row in rows if row.id not in left_out] or None

    def _pop(self, host: str, size: int) -> list[Url] | None:
        """The popped URLs that the database confirms as due. None if there is nothing to queue."""
        ledger, site = self._ledger, self._site
        if entries := ledger.sql_queue.pop(site.id, size, host) if host else ledger.queue(site.id).pop(site.id, size):
            rows = load_urls(ledger.session, (entry.url_id for entry in entries))
            return [
                row for row in rows if (row.site_id, row.state, row.cause) == (site.id, UrlState.PENDING, Cause.NONE)
            ]
        if self._in_flight and not count(site.tally, UrlState.PENDING, Cause.NONE):
            return None  # If the queue has lost one of the crawler's own requests, a later checkpoint finds that.
        return [] if not host and ledger.refill_queue(site) else None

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
        elif not (is_crowded or self._is_full):
            answer = request_lease(self._ledger.session, host_key, self._site.id, pace)
        if isinstance(answer, Grant) and answer.start >= self._deadline:
            answer = Wait("the end of --max-time", self._deadline)
        if isinstance(answer, Grant):
            self._start_batch(chosen, host_key, pace, answer, is_suspect=largest is not None)
        else:
            self.waits.append(answer)
        self._put_back(rows)
        return isinstance(answer, Grant)

    def _another_site_has_a_suspect(self) -> bool:
        suspects = select(Batch.id).where(Batch.alone, Batch.expires_at > time.time())
        session = self._ledger.session
        return not try_lock(session, "suspects") or session.exec(suspects.limit(1)).first() is not None

    def _start_batch(self, rows: list[Url], host_key: str, pace: Pace, grant: Grant, *, is_suspect: bool) -> None:
        ledger, settings, now = self._ledger, self._ledger.settings, time.time()
        requests = len(rows) + MAX_ROBOTS_REDIRECTS * sum(row.kind == UrlKind.ROBOTS for row in rows)
        window = max(BATCH_SECONDS, (requests - 1) * pace.delay) + WINDOW_SLACK_SECONDS
        login = None
        if rows[0].kind == UrlKind.LOGIN:  # One that is cut short would have to begin again.
            login = Login(
                fields=ledger.crawl.secrets.get("login_fields", {}), site=self._site.key, scope=settings.scope
            )
            window += LOGIN_REQUESTS * pace.delay + settings.timeout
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
            login=login,
            failure_streak_limit=outages.streak_limit(self._site),
            **manifest_choices(settings),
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
        values = {name: value for name, value in vars(batch).items() if name not in ("id", "_sa_instance_state")}
        [batch.id] = insert_and_number(ledger.session, Batch, [values])  # A flush would write more.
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
        kind=UrlKind.PAGE if row.kind in _READ_AS_PAGES else UrlKind(row.kind),
        may_be_sitemap=may_be_sitemap,
        is_retry=row.attempts > 0,
        is_seed=row.is_seed,
        was_sent_here=row.hops > 0 or row.was_looped,
        earlier=earlier,
        request=row.request,
    )
