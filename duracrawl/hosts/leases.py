"""The lease on a host, which all crawls share. Its times are the wall clock's.

A batch holds some of its host's connections until its fetch ends, and may start requests only inside its window. With
a delay it holds all of them, so windows never overlap; the checkpoint between two such batches hides inside the delay.
"""

import time
from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import bindparam
from sqlmodel import Session, col, select

from duracrawl.hosts import throttle
from duracrawl.hosts.pace import NO_SITE, Pace
from duracrawl.model.messages import HostRelease
from duracrawl.model.states import ACTIVE_CRAWL_STATES, OPEN_SITE_STATES
from duracrawl.store.queries import Query
from duracrawl.store.row_locks import lock, try_lock
from duracrawl.store.tables import Batch, Crawl, Host, Site, shortened

BATCHES_IN_FLIGHT = 4  # For one host of a site.

_LEAD_SECONDS = 2  # A window that starts later than this is not leased yet: the site sleeps on a timer instead.
_RECHECK_SECONDS = 1  # While another crawl holds the host.
_PLACE_IN_LINE_SECONDS = 4
_HOST = Query(select(Host).where(Host.key == bindparam("key")).execution_options(populate_existing=True))
_HOLDERS = Query(
    select(Batch.site_id, Batch.connections, Batch.concurrency).where(
        Batch.host == bindparam("host"), Batch.connections > 0, Batch.expires_at > bindparam("now")
    )
)


@dataclass(frozen=True)
class Grant:
    start: float
    connections: int


@dataclass(frozen=True)
class Wait:
    reason: str
    until: float | None = None  # None: until one of the site's own batches ends.


def lock_hosts(session: Session, keys: Iterable[str]) -> None:
    """Once in a transaction, for all hosts whose leases it may end."""
    lock(session, map(_lock_name, keys))


def try_to_lock_host(session: Session, key: str) -> bool:
    return try_lock(session, _lock_name(key))


def find_host(session: Session, key: str) -> Host | None:
    """Not to be changed, since it may not be locked."""
    host: Host | None = _locked_hosts(session).get(shortened(key)) or _HOST(session, key=key).first()
    return host


def end_of_pause(session: Session, key: str, *, with_subdomains: bool) -> float:
    """Of the longest that was asked for with Retry-After."""
    ends = [host.slow_until] if (host := find_host(session, key)) else []
    if with_subdomains:
        ends += session.exec(select(Host.slow_until).where(col(Host.key).endswith(f".{key}", autoescape=True)))
    return max(ends, default=0)


def request_lease(session: Session, host_key: str, site_id: int, pace: Pace) -> Grant | Wait:
    if not try_to_lock_host(session, host_key):
        return _behind_another_crawl(host_key)
    now, host = time.time(), _host(session, host_key)
    holders = _HOLDERS(session, host=host_key, now=now).all()
    free = min([pace.concurrency, *(batch.concurrency for batch in holders)]) - sum(b.connections for b in holders)
    is_full = free <= 0 or bool(pace.delay and holders)
    line = {int(waiter): until for waiter, until in host.waiting if until > now and _is_active(session, int(waiter))}

    start, reason = max(
        (host.slow_until, f"the pause that {host_key} asked for with Retry-After"),
        (max(host.last_request_at, host.fenced_until) + pace.delay, f"the delay between requests to {host_key}"),
        (host.fenced_until + 0.001, f"the lease of a lost batch on {host_key} to run out"),
    )
    answer: Grant | Wait
    if is_full and all(batch.site_id == site_id for batch in holders):
        return Wait("")
    if start > now + _LEAD_SECONDS:
        answer = Wait(reason, start - _LEAD_SECONDS / 2)
    elif is_full or next(iter(line), site_id) != site_id:
        answer = _behind_another_crawl(host_key)
    else:
        answer = Grant(max(start, now), min(free, pace.share))

    # Without a line, a crawl that gives back and leases in one transaction would keep the host for ever.
    if isinstance(answer, Wait):
        line[site_id] = (answer.until or now) + _PLACE_IN_LINE_SECONDS
    else:
        line.pop(site_id, None)
    if line or host.waiting:
        host.waiting = [[waiter, until] for waiter, until in line.items()]
    return answer


def keep_first_in_line(session: Session, host_key: str, until: float) -> None:
    """For the next page that is fetched by itself."""
    host = _host(session, host_key)
    host.waiting = [[NO_SITE, until], *(place for place in host.waiting if place[0] != NO_SITE)]


def release_host(session: Session, batch: Batch, release: HostRelease) -> bool:
    """Returns whether the host needs a slower pace than batches in flight have."""
    host = _host(session, batch.host)
    is_strained = throttle.adapt(host, release, batch.delay, batch.concurrency)
    host.last_request_at = max(host.last_request_at, release.last_request_at)
    host.slow_until = max(host.slow_until, release.slow_until)
    batch.connections = 0
    return is_strained or release.slow_until > time.time()


def end_lease(session: Session, batch: Batch) -> None:
    """If the batch never gave its lease back, its worker may be cut off but alive, so its window has to run out."""
    if batch.connections:
        host = _host(session, batch.host)
        host.fenced_until = max(host.fenced_until, batch.window_end)
    session.delete(batch)


def _is_active(session: Session, site_id: int) -> bool:
    site = session.get(Site, site_id)
    return site_id == NO_SITE or (
        site is not None
        and site.state in OPEN_SITE_STATES
        and session.get_one(Crawl, site.crawl_id).state in ACTIVE_CRAWL_STATES
    )


def _behind_another_crawl(host_key: str) -> Wait:
    return Wait(f"the host {host_key}, which another crawl is using", time.time() + _RECHECK_SECONDS)


def _lock_name(key: str) -> str:
    return f"host {shortened(key)}"


def _host(session: Session, key: str) -> Host:
    """The caller holds its lock."""
    key, hosts = shortened(key), _locked_hosts(session)
    if key not in hosts:
        hosts[key] = _HOST(session, key=key).first() or Host(key=key)
        session.add(hosts[key])
    return hosts[key]


def _locked_hosts(session: Session) -> dict[str, Host]:
    hosts: dict[str, Host] = session.info.setdefault("hosts", {})
    return hosts
