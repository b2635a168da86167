"""What users do to a crawl, as changes to the database. Each is safe to repeat; the workflows are woken afterwards."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from sqlmodel import Session, col, select

from duracrawl.crawls.reparsing import REPARSE_NOTE
from duracrawl.crawls.seeding import SEEDS_SHOWN, parse_seeds, record_seeds
from duracrawl.frontier import credentials, events, limits, matches
from duracrawl.frontier.admission import RULE_CAUSES, SLOW_PATTERN_NOTE, find_unrecorded, readmit
from duracrawl.frontier.alerts import alert_sites
from duracrawl.frontier.crawl_state import set_state
from duracrawl.frontier.ledger import Ledger, most_skipped, queued
from duracrawl.frontier.match_counts import count_matches
from duracrawl.frontier.outside_queue import discard_queues
from duracrawl.model.errors import CrawlNotFound, InvalidInput
from duracrawl.model.flags import dashed
from duracrawl.model.identity import Secrets
from duracrawl.model.settings import ADMISSION_SETTINGS, FIXED_SETTINGS, REPARSE_SETTINGS, CrawlSettings
from duracrawl.model.states import (
    BESIDE_PAGES,
    COUNTED_KINDS,
    ENDED_CRAWL_STATES,
    OPEN_SITE_STATES,
    Cause,
    CrawlState,
    SiteState,
    UrlKind,
    UrlState,
)
from duracrawl.model.wording import printable
from duracrawl.store.database import Database
from duracrawl.store.row_locks import lock_crawl
from duracrawl.store.rows import (
    CHUNK,
    any_url,
    fingerprint,
    get_crawl,
    has_waiting_seeds,
    load_urls,
    site_ids_of,
    urls_where,
)
from duracrawl.store.tables import Capture, Crawl, Page, Site, Url
from duracrawl.store.tally import count
from duracrawl.urls.patterns import too_slow

Result = TypeVar("Result")
_AWAITING_A_RETRY = (UrlState.FAILED, UrlState.RETRYING)
_STAND_FOR_A_SITE = (UrlKind.ROBOTS, UrlKind.PROBE, *credentials.ABOUT_LOGINS)


def change(database: Database, crawl_id: str | None, command: Callable[[Ledger], Result]) -> tuple[Crawl, Result]:
    """The transaction in which any of the commands below is applied."""

    def apply(session: Session) -> tuple[Crawl, Result]:
        crawl = get_crawl(session, crawl_id)
        if not lock_crawl(session, crawl.id) or crawl.is_being_deleted:
            raise CrawlNotFound(f"Crawl {crawl.id} is being deleted; `crawl delete {crawl.id}` finishes that.")
        result = command(Ledger(session, crawl))
        events.publish(session, crawl)
        return crawl, result

    return matches.write(database, apply)


def cancel(ledger: Ledger) -> bool:
    """Returns whether that stopped a reparse."""
    was_reparsing, ledger.crawl.is_reparsing = ledger.crawl.is_reparsing, False
    if was_reparsing:
        ledger.note(f"{REPARSE_NOTE}the rest was cancelled after {ledger.crawl.reparse['done']:,} pages.")
    if ledger.crawl.state not in ENDED_CRAWL_STATES:
        set_state(ledger, CrawlState.CANCELLED)
    return was_reparsing


def begin_deleting(ledger: Ledger) -> bool:
    """In one transaction with the cancel, so that no other command can take the crawl up in between."""
    ledger.crawl.is_being_deleted = True
    return cancel(ledger)


def resume(ledger: Ledger) -> None:
    """Go on with whatever was left unfinished, which includes the frontier of a site that was given up as down."""
    _revive_failed_sites(ledger, every=True)
    if ledger.has_site(*OPEN_SITE_STATES) or ledger.crawl.state not in (CrawlState.COMPLETED, CrawlState.FAILED):
        set_state(ledger, CrawlState.PENDING)


def retry(
    ledger: Ledger,
    pattern: str | None = None,
    statuses: Sequence[int] = (),
    url: str | None = None,
    cause: str | None = None,
) -> int:
    """Dead letters get a fresh set of attempts, and URLs that wait for their next one get it now. Returns how many."""
    if "" in (url, cause):
        raise InvalidInput(f"The {'URL' if url == '' else 'cause'} to retry is empty; leave it out to retry all.")
    requeued, limit = 0, limits.limit_reached(ledger.crawl, ledger.settings, ledger.now)
    kinds = {"": (*COUNTED_KINDS, UrlKind.SITEMAP), "max-pages": BESIDE_PAGES, "max-time": ()}[limit]
    chosen: list[Any] = [col(Url.state).in_(_AWAITING_A_RETRY), col(Url.kind).in_(kinds)]
    chosen += [col(Url.status).in_(statuses)] if statuses else []
    chosen += [col(Url.cause) == printable(cause)] if cause else []
    chosen += [col(Url.fingerprint).in_([fingerprint(url, kind) for kind in kinds])] if url else []
    for row in _urls_of_crawl(ledger, *chosen):
        if pattern is None or (is_found := ledger.matches.search(pattern, row.url)):
            _try_now(ledger, row)
            requeued += 1
        elif is_found is None:
            raise too_slow("--match", pattern, row.url)
    stopped_kinds = {*COUNTED_KINDS} - {*kinds}
    if not requeued and any(count(ledger.crawl.tally, UrlState.FAILED, kind=kind) for kind in stopped_kinds):
        raise _nothing_would_be_fetched(limit)
    is_for_all = not (pattern or statuses or url or cause)
    if requeued or is_for_all:  # The counters are not flushed yet, so no URL is counted twice.
        requeued += _revive_failed_sites(ledger, every=is_for_all) + _hurry_waiting_sites(ledger, every=is_for_all)
    if requeued or ledger.sites_with_new_work:
        _reopen(ledger, unless=CrawlState.CANCELLED)
    return requeued


def fetch_again(ledger: Ledger, url_ids: Sequence[int]) -> int:
    """For pages whose responses are lost. Each keeps its old text until it has a new one. Returns how many."""
    if limits.seconds_left(ledger.crawl, ledger.settings, ledger.now) <= 0:
        raise _nothing_would_be_fetched("max-time")
    requeued = 0
    for row in load_urls(ledger.session, url_ids):
        if capture := ledger.session.get(Capture, row.id):
            ledger.session.delete(capture)
            row.attempts, row.redirects_to = 0, None
            readmit(ledger, row)
            requeued += row.state == UrlState.PENDING
        elif row.state == UrlState.COMPLETED:
            ledger.session.expunge(page := ledger.session.get_one(Page, row.id))
            ledger.crawl.unchanged -= page.is_unchanged
            count_matches(ledger.crawl, vars(page), -1)
            row.attempts, requeued = 0, requeued + 1
            ledger.move(row, UrlState.PENDING, reason=f"its response was lost with the segment {page.segment}")
    _reopen(ledger, unless=CrawlState.CANCELLED)
    return requeued


def update(
    ledger: Ledger, changes: Mapping[str, Any], seeds: Sequence[str] = (), secrets: Secrets | None = None
) -> None:
    """Pages already stored stay. The new rules apply to every URL that has yet to be fetched."""
    crawl, old = ledger.crawl, ledger.settings
    new, urls = old.changed(changes), parse_seeds(seeds) if seeds else []
    changed = {name for name, value in dataclasses.asdict(new).items() if value != getattr(old, name)}
    for name in changed & FIXED_SETTINGS.keys():
        remedy = "use `crawl reparse` when it has ended" if name in REPARSE_SETTINGS else "start a new crawl instead"
        raise InvalidInput(f"{dashed(name)} cannot change, because {FIXED_SETTINGS[name]}; {remedy}.")
    stored = count(crawl.tally, UrlState.COMPLETED) + count(crawl.tally, UrlState.IN_PROGRESS)
    if "max_pages" in changed and new.max_pages is not None and new.max_pages < stored:
        raise InvalidInput(
            f"--max-pages cannot be {new.max_pages:,}, because {stored:,} pages are already stored or in flight."
        )
    crawl.settings = dataclasses.asdict(new)
    crawl.seeds = list(dict.fromkeys([*crawl.seeds, *urls]))[:SEEDS_SHOWN]
    ledger = Ledger(ledger.session, crawl)
    lifted = {*RULE_CAUSES} - {Cause.OUT_OF_SCOPE} if changed & ADMISSION_SETTINGS else set()
    lifted |= {Cause.OUT_OF_SCOPE} if urls else set()
    overflowed = [site for site in ledger.sites() if _has_unrecorded_urls(site, lifted, old)] if lifted else []
    if changed & ADMISSION_SETTINGS:
        _judge_again(ledger)
    if secrets and secrets.login_fields and not new.login:
        raise InvalidInput("This crawl has no --login, so it takes no --login-field.")
    if secrets:
        credentials.renew(ledger, secrets)
    elif "logins" in {*new.no_guard} - {*old.no_guard}:
        for site in ledger.sites():
            credentials.try_login_again(ledger, site)
    record_seeds(ledger, urls)
    for site in overflowed:
        find_unrecorded(ledger, site)
    ledger.flush()
    for site in ledger.sites():
        if changed and site.epoch:
            site.has_new_settings = True
        if site.state in OPEN_SITE_STATES or (changed & {"max_pages", "max_time"} and _was_limited(ledger, site)):
            ledger.sites_with_new_work.add(site.id)
    if ledger.sites_with_new_work or has_waiting_seeds(ledger.session, crawl.id):
        _reopen(ledger, unless=CrawlState.CANCELLED)
    ledger.flush()


def _nothing_would_be_fetched(limit: str) -> InvalidInput:
    return InvalidInput(f"The crawl has reached --{limit}, so nothing would be fetched; raise it with `crawl update`.")


def _reopen(ledger: Ledger, unless: CrawlState | None = None) -> None:
    """The sites with new work go on, but a paused crawl stays paused."""
    alert_sites(ledger, ledger.sites_with_new_work)
    if ledger.crawl.state not in (CrawlState.PAUSED, CrawlState.RUNNING, unless):
        set_state(ledger, CrawlState.PENDING)
    ledger.flush()


def _urls_of_crawl(ledger: Ledger, *conditions: Any) -> Any:
    return urls_where(ledger.session, col(Url.site_id).in_(site_ids_of(ledger.crawl.id)), *conditions)


def _try_now(ledger: Ledger, row: Url) -> None:
    if row.state == UrlState.FAILED:
        row.attempts = row.crashes = row.refunds = 0
    readmit(ledger, row)


def _hurry_waiting_sites(ledger: Ledger, *, every: bool) -> int:
    """Bring forward the robots.txt files and probes that sites wait for. Returns how many URLs await them."""
    waiting = {}
    for row in _urls_of_crawl(ledger, Url.state == UrlState.RETRYING, col(Url.kind).in_(_STAND_FOR_A_SITE)):
        if every or row.site_id in ledger.sites_with_new_work:
            tally, cause = ledger.site(row.site_id).tally, Cause.AWAITING_ROBOTS if row.kind == UrlKind.ROBOTS else None
            waiting[row.site_id] = sum(count(tally, UrlState.PENDING, cause, kind) for kind in COUNTED_KINDS) * every
            _try_now(ledger, row)
    return sum(waiting.values())


def _revive_failed_sites(ledger: Ledger, *, every: bool) -> int:
    """Try again the robots.txt files and probes that sites were given up for. Returns how many URLs awaited them."""
    waiting = 0
    for row in _urls_of_crawl(ledger, Url.state == UrlState.FAILED, col(Url.kind).in_(_STAND_FOR_A_SITE)):
        if not (every or row.site_id in ledger.sites_with_new_work):
            continue
        site = ledger.site(row.site_id)
        if site.state == SiteState.FAILED:
            waiting += count(site.tally, UrlState.PENDING)
            site.state = SiteState.PENDING
        if row.kind in credentials.ABOUT_LOGINS:
            credentials.try_login_again(ledger, site)
        elif site.state == SiteState.PENDING or site.id in ledger.sites_with_new_work:
            _try_now(ledger, row)
    return waiting


def _judge_again(ledger: Ledger) -> None:
    pending = col(Url.state) == UrlState.PENDING
    refused = (col(Url.state) == UrlState.SKIPPED) & col(Url.cause).in_((*RULE_CAUSES, Cause.ROBOTS))
    if ledger.rules.patterns:
        in_scope = col(Url.site_id).in_(site_ids_of(ledger.crawl.id)), Url.cause != Cause.OUT_OF_SCOPE
        urls = select(Url.url).where(*in_scope, pending | refused).execution_options(yield_per=CHUNK)
        ledger.matches.need(ledger.rules.patterns, ledger.session.exec(urls))
    discard_queues(ledger)
    # A pattern that is still too slow says so again.
    ledger.crawl.notes = [note for note in ledger.crawl.notes if not note.endswith(SLOW_PATTERN_NOTE)]
    for condition in (pending, refused):
        for row in _urls_of_crawl(ledger, condition):
            readmit(ledger, row)


def _was_limited(ledger: Ledger, site: Site) -> bool:
    """All that is left may be a sitemap, which the counters leave out."""
    has_pending = count(site.tally, UrlState.PENDING) or any_url(ledger.session, *queued(site))
    return site.state == SiteState.COMPLETED and bool(has_pending)


def _has_unrecorded_urls(site: Site, causes: set[Cause], settings: CrawlSettings) -> bool:
    return any(count(site.tally, UrlState.SKIPPED, cause) >= most_skipped(settings) for cause in causes)
