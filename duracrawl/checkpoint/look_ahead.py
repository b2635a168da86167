"""The work of a checkpoint whose cost a user or a site decides: patterns and robots.txt. It is done before the lock.

That takes a guess at which URLs will come up. A wrong guess costs only time: a pattern's match is made between two
tries of the transaction, and a URL without a verdict from robots.txt waits for the next checkpoint.
"""

import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import bindparam
from sqlmodel import Session, col, select

from duracrawl.checkpoint.batch_sizes import FIRST_BATCH_SIZE, next_batch_size, paced_batch_size
from duracrawl.checkpoint.recrawl import changes_since
from duracrawl.frontier import outside_queue
from duracrawl.frontier.matches import Matches
from duracrawl.frontier.queue import FrontierQueue, SqlQueue
from duracrawl.hosts.pace import pace_for
from duracrawl.hosts.robots import parse_robots
from duracrawl.model.messages import CheckpointInput
from duracrawl.model.settings import CrawlSettings, settings_from
from duracrawl.model.states import ACTIVE_CRAWL_STATES, Cause, UrlState
from duracrawl.store.batch_files import Results, UrlResult
from duracrawl.store.database import Database
from duracrawl.store.queries import Query
from duracrawl.store.rows import in_chunks
from duracrawl.store.tables import Crawl, RobotsFile, Site, Url, shortened
from duracrawl.urls import traps
from duracrawl.urls.normal_form import MAX_URL_LENGTH, resolve, split
from duracrawl.urls.scope import UrlRules, site_key
from duracrawl.urls.tracking_and_sessions import without_noise

ROBOTS_SECONDS = 1  # For one checkpoint. With a costly robots.txt, batches get smaller.
_LEAST_URLS = 200  # So that a run of forbidden ones takes few checkpoints.
_HOSTS_OF_A_DOMAIN = 64

_HAS_RULES = select(RobotsFile.site_id).where(RobotsFile.site_id == Site.id, RobotsFile.text != "").exists()
_SITE = Query(  # Its row stands in for a `Site`.
    select(Site.id, Site.key, Site.batch_size, Site.probe_id)
    .add_columns(
        col(Site.queue_mark),
        _HAS_RULES.label("has_rules"),
        col(Crawl.settings),
        col(Crawl.since),
        col(Crawl.state).label("crawl_state"),
    )
    .where(col(Crawl.id) == bindparam("crawl"), col(Site.crawl_id) == Crawl.id, col(Site.key) == bindparam("key"))
)
_URLS = Query(select(Url.id, Url.url).where(col(Url.id).in_(bindparam("ids", expanding=True))))
_OF_SITE = select(Url.id, Url.url).where(Url.site_id == bindparam("site"))
_DUE = Query(
    _OF_SITE.where(col(Url.retry_at) <= bindparam("now")).order_by(col(Url.retry_at)).limit(bindparam("count"))
)
_AWAITING_ROBOTS = Query(
    _OF_SITE.where(Url.state == UrlState.PENDING, Url.cause == Cause.AWAITING_ROBOTS)
    .order_by(col(Url.id))
    .limit(bindparam("count"))
)
_IN_PROGRESS = Query(_OF_SITE.where(Url.state == UrlState.IN_PROGRESS))
_ROBOTS_TEXTS = Query(
    select(RobotsFile.origin, RobotsFile.text).where(
        RobotsFile.site_id == bindparam("site"), col(RobotsFile.origin).in_(bindparam("origins", expanding=True))
    )
)


@dataclass
class LookAhead:
    matches: Matches = field(default_factory=Matches)
    hosts: list[str] = field(default_factory=list)  # Of a domain: those whose URLs come first.
    # By the crawler's name and the text of a robots.txt, and then by URL.
    allowed: dict[tuple[str | None, str], dict[str, bool]] = field(default_factory=dict)
    changes: dict[int, dict[str, Any]] = field(default_factory=dict)  # In a recrawl, by URL id.


def look_ahead(
    database: Database, queue: FrontierQueue | None, request: CheckpointInput, results: list[Results]
) -> LookAhead:
    ahead, fetched = LookAhead(), [result for batch in results for result in batch.urls]
    arriving = {split(each.url).origin: each.robots_text for each in fetched if each.robots_text is not None}
    with database.read() as session:
        if (site := _SITE(session, crawl=request.crawl_id, key=request.site).first()) is None:
            return ahead
        settings = settings_from(site.settings)
        ahead.changes = changes_since(session, site.since, settings, fetched) if site.since else {}
        patterns, is_leasing = UrlRules(settings).patterns, request.lease and site.crawl_state in ACTIVE_CRAWL_STATES
        if settings.scope == "domain" and is_leasing:
            ahead.hosts = SqlQueue(session).hosts(site.id, _HOSTS_OF_A_DOMAIN)
        obeys_robots = is_leasing and not settings.ignore_robots and (any(arriving.values()) or site.has_rules)
        coming: list[str] = []
        found = list(dict.fromkeys(_found_in(fetched, settings))) if patterns or obeys_robots else []
        resources = [*dict.fromkeys(url for each in fetched if each.page for url in each.page.resources)]
        if patterns or obeys_robots:
            count = _most_leased(site, settings, results)
            head = _head_of_queue(session, site, queue, ahead.hosts, count)
            is_thin = len(head) < count or settings.priority or settings.scope == "domain"
            own = (url for url in found if site_key(url, settings.scope) == site.key)
            new = itertools.islice(own, 20 * count if is_thin else 0)  # Most are known already.
            rejoining = _rejoining(session, site, request, count, has_new_robots=bool(arriving))
            ahead_of_all = itertools.islice(
                (url for url in resources if site_key(url, settings.scope) == site.key), 20 * count
            )
            coming = [*rejoining, *head] if site.probe_id else [*ahead_of_all, *head, *rejoining, *new]
        if patterns and not settings.check_links:
            found = _on_its_sites(session, request.crawl_id, settings, found)
        texts = _robots_texts(session, site, coming) | arriving if obeys_robots else {}

    for origin, text in arriving.items():
        parse_robots(text, settings.user_agent).allows(f"{origin}/sitemap.xml")  # Both are remembered for the commit.
    ahead.matches.need(patterns, [*coming, *found, *resources])
    give_up_at = None
    for url in coming:
        if rules := texts.get(split(url).origin):
            verdicts = ahead.allowed.setdefault((settings.user_agent, rules), {})
            verdicts[url] = parse_robots(rules, settings.user_agent).allows(url)
            if time.monotonic() > (give_up_at := give_up_at or time.monotonic() + ROBOTS_SECONDS):
                break
    return ahead


def _most_leased(site: Site, settings: CrawlSettings, results: list[Results]) -> int:
    size = max(
        [
            site.batch_size or FIRST_BATCH_SIZE,
            *(next_batch_size(site.batch_size, len(each.urls), 0) for each in results),
        ]
    )
    pace = pace_for(site.key, settings)
    return max(paced_batch_size(size, pace.delay) if pace.delay else 2 * size + pace.concurrency, _LEAST_URLS)


def _head_of_queue(
    session: Session, site: Site, outside: FrontierQueue | None, hosts: list[str], count: int
) -> list[str]:
    """The first of each host, then the second of each, and so on."""
    heads = [SqlQueue(session).peek(site.id, count, host) for host in hosts or [""]]
    heads.append(outside_queue.peek(site, outside, count))
    ids = [entry.url_id for entries in itertools.zip_longest(*heads) for entry in entries if entry]
    urls = {url_id: url for chunk in in_chunks(ids) for url_id, url in _URLS(session, ids=chunk)}
    return [urls[url_id] for url_id in ids if url_id in urls]


def _rejoining(
    session: Session, site: Site, request: CheckpointInput, count: int, *, has_new_robots: bool
) -> list[str]:
    """The URLs that this checkpoint may put back into the queue, and the probe's."""
    values = {"site": site.id, "count": count}
    rows = [*_URLS(session, ids=[site.probe_id])] if site.probe_id else []
    rows += _DUE(session, **values, now=max(request.now, time.time() + 1))
    if has_new_robots:
        rows += _AWAITING_ROBOTS(session, **values)
    if request.finished or not request.sequence:
        rows += _IN_PROGRESS(session, site=site.id)
    return [row.url for row in rows]


def _found_in(fetched: list[UrlResult], settings: CrawlSettings) -> Iterator[str]:
    links: list[str | None] = []
    for result in fetched:
        if result.page:
            links += result.page.links if result.page.follows is None else result.page.follows
        links += result.sitemap.pages if result.sitemap else ()
        if result.location is not None:
            links.append(resolve(result.location, result.url))
    for link in dict.fromkeys(links):
        if link and len(link) <= MAX_URL_LENGTH:
            yield link
            if not traps.is_plain(link):
                yield without_noise(link, settings.no_guard)[0]


def _on_its_sites(session: Session, crawl_id: str, settings: CrawlSettings, urls: list[str]) -> list[str]:
    keys = {url: site_key(url, settings.scope) for url in urls}
    of_crawl = select(Site.key).where(Site.crawl_id == crawl_id)
    chunks = (of_crawl.where(col(Site.key).in_(chunk)) for chunk in in_chunks(list({*keys.values()})))
    known = {key for chunk in chunks for key in session.exec(chunk)}
    return [url for url, key in keys.items() if key in known]


def _robots_texts(session: Session, site: Site, urls: list[str]) -> dict[str, str]:
    origins = {shortened(origin): origin for origin in {split(url).origin for url in urls}}
    chunks = (_ROBOTS_TEXTS(session, site=site.id, origins=chunk) for chunk in in_chunks(list(origins)))
    return {origins[origin]: text for chunk in chunks for origin, text in chunk}
