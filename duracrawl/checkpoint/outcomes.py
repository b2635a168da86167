"""Committing what became of a batch: pages, failures, redirects and new links."""

from typing import Any

from sqlalchemy import delete
from sqlmodel import col

from duracrawl.checkpoint import probes, sitemaps
from duracrawl.checkpoint.failures import commit_failure
from duracrawl.checkpoint.pages import page_values, take_over
from duracrawl.checkpoint.probes import commit_probe
from duracrawl.checkpoint.recrawl import earlier_values
from duracrawl.checkpoint.redirects import commit_redirect
from duracrawl.checkpoint.robots_files import commit_robots, robots_text
from duracrawl.frontier import events
from duracrawl.frontier.admission import Found, admit, found_in_links, readmit
from duracrawl.frontier.ledger import Ledger
from duracrawl.frontier.screening import watch_calendar
from duracrawl.frontier.trust import learn_from
from duracrawl.hosts import outages
from duracrawl.model.responses import LONGEST_HOST_PAUSE
from duracrawl.model.states import Cause, UrlKind, UrlState
from duracrawl.store.batch_files import Results
from duracrawl.store.rows import insert_rows, load_urls
from duracrawl.store.tables import Batch, Page, Site, Url
from duracrawl.urls.tracking_and_sessions import has_ambiguous_session

_FOUND_AT_ONCE = 50_000  # PostgreSQL takes a transaction that is long silent for abandoned.


def commit_results(ledger: Ledger, site: Site, batch: Batch, results: Results) -> None:
    rows = {row.id: row for row in load_urls(ledger.session, batch.url_ids)}
    finished: dict[int, Url] = {}
    pages: dict[int, dict[str, Any]] = {}
    found: list[Found] = []
    learn_from(ledger, site, results)
    earlier = earlier_values(ledger, (rows[result.url_id] for result in results.urls if result.unchanged))
    for result in results.urls:
        if result.unchanged and rows[result.url_id].fingerprint not in earlier:
            continue  # The earlier crawl has been deleted since, so the page is asked for again in full.
        row = finished[result.url_id] = rows.pop(result.url_id)
        row.attempts += 1
        row.crashes = 0
        if row.barrier:  # A setting has lifted it. Or a link from this very page would pass for a better way to it.
            row.barrier = Cause.NONE
        row.started_at, row.finished_at = result.started_at, result.finished_at
        row.status, row.content_type = result.status, result.content_type or None
        if row.kind == UrlKind.PROBE:
            commit_probe(ledger, site, row, result)
            continue
        if row.kind == UrlKind.ROBOTS and (text := robots_text(ledger, site, row, result)) is not None:
            commit_robots(ledger, site, row, text)
        elif result.failure:
            commit_failure(ledger, site, row, result, result.failure)
        elif result.location is not None and row.kind == UrlKind.SITEMAP:
            sitemaps.follow_redirect(ledger, site, row, result.location)
        elif result.location is not None:
            found += commit_redirect(ledger, site, row, result)
        elif result.sitemap or row.kind == UrlKind.SITEMAP:
            found += sitemaps.commit_sitemap(ledger, site, row, result.sitemap)
        else:
            ledger.move(row, UrlState.COMPLETED, reason="")
            page = pages[row.id] = (
                take_over(ledger, row, result.unchanged, earlier[row.fingerprint])
                if result.unchanged
                else page_values(ledger, row, result, results)
            )
            watch_calendar(ledger, row, page["calendar_shape"], page["links"])
            facts = {"url": row.url, "status": row.status, "title": page["title"], "unchanged": page["is_unchanged"]}
            events.emit(ledger.session, "page", **facts)
        if not (result.failure and result.failure.transient):
            outages.note_answer(site, row)
        # A URL that was told to wait longer than its host must not come back early with the end of an outage.
        elif row.kind == UrlKind.PAGE and result.retry_after <= LONGEST_HOST_PAUSE:
            probes.note_failure(ledger, site, row, result.failure)
    for unrequested in rows.values():
        readmit(ledger, unrequested)
    if pages:  # A page whose response was lost keeps its old text up to here.
        ledger.session.connection().execute(delete(Page).where(col(Page.url_id).in_(list(pages))))
    insert_rows(ledger.session, Page, list(pages.values()))
    _admit_links(ledger, [(finished[url_id], page) for url_id, page in pages.items()], found)


def _admit_links(ledger: Ledger, pages: list[tuple[Url, dict[str, Any]]], found: list[Found]) -> None:
    """Most links are on many pages of a batch. With the shallowest page first, later ways are no better."""
    seen: set[str] = set()
    for row, page in sorted(pages, key=lambda pair: pair[0].depth):
        links = [link for link in page["links"] if link not in seen]
        found += (new := found_in_links(ledger, row, links, depth=row.depth + 1, nofollow=page["nofollow"]))
        # A link that may hold a session id is judged by the others on its page, so none of those may be left out.
        seen.update(each.url for each in new if not (each.barrier or has_ambiguous_session(each.url)))
        if len(found) > _FOUND_AT_ONCE:
            admit(ledger, found)
            found, seen = [], set()
    admit(ledger, found)
