"""Removing the rows of hosts that no crawl has used for long, which would otherwise pile up for ever."""

import time

from sqlalchemy import delete
from sqlmodel import col, select

from duracrawl.hosts.leases import try_to_lock_host
from duracrawl.model.states import ENDED_CRAWL_STATES
from duracrawl.store.database import Database
from duracrawl.store.rows import in_chunks
from duracrawl.store.tables import Batch, Crawl, Host, Site

IDLE_SECONDS = 86400


def forget_idle_hosts(database: Database) -> None:
    long_ago = time.time() - IDLE_SECONDS
    unfinished = select(Crawl.id).where(col(Crawl.state).not_in(ENDED_CRAWL_STATES))
    is_idle = (
        *(col(moment) < long_ago for moment in (Host.last_request_at, Host.slow_until, Host.fenced_until)),
        col(Host.key).not_in(select(Batch.host)),
        # Its crawl may have a delay of more than a day.
        ~select(Site.id).where(col(Site.crawl_id).in_(unfinished), Site.key == Host.key).exists(),
    )
    with database.read() as session:
        keys = session.exec(select(Host.key).where(*is_idle)).all()
    for chunk in in_chunks(keys):
        with database.write() as session:
            locked = [key for key in chunk if try_to_lock_host(session, key)]
            session.exec(delete(Host).where(col(Host.key).in_(locked), *is_idle))
