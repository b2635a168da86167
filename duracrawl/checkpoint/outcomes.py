"""Committing what became of a batch: pages, failures, redirects and new links."""

from typing import Any

from duracrawl.checkpoint import probes, sitemaps
from duracrawl.checkpoint.recrawl import earlier_values
from duracrawl.checkpoint.robots_files import commit_robots, robots_text
from duracrawl.frontier import events
from duracrawl.frontier.admission import Found, admit, found_by_redirect, found_in_links, readmit
from duracrawl.frontier.ledger import Ledger
from duracrawl.frontier.page_content import content_of, note_problem
from duracrawl.frontier.retry import retry_delay
from duracrawl.frontier.screening import watch_calendar
from duracrawl.frontier.trust import learn_from
from duracrawl.hosts import outages
from duracrawl.model.parsing import ParsedPage
from duracrawl.model.states import Cause, UrlKind, UrlState
from duracrawl.model.wording import printable
from duracrawl.store.batch_files import EarlierPage, Failure, Results, UrlResult
from duracrawl.store.rows import find_url, insert_rows, load_urls, urls_where
from duracrawl.store.tables import Batch, FailedAttempt, Page, Site, Url
from duracrawl.urls.normal_form import MAX_URL_LENGTH, resolve, split
from duracrawl.urls.traps import has_ambiguous_session

MAX_REDIRECTS = 20  # As in the Fetch Standard.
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
            _commit_probe(ledger, site, row, result)
            continue
        if row.kind == UrlKind.ROBOTS and (text := robots_text(ledger, site, row, result)) is not None:
            commit_robots(ledger, site, row, text)
        elif result.failure:
            _commit_failure(ledger, site, row, result, result.failure)
        elif result.location is not None and row.kind == UrlKind.SITEMAP:
            sitemaps.follow_redirect(ledger, site, row, result.location)
        elif result.location is not None:
            found += _commit_redirect(ledger, site, row, result)
        elif result.sitemap or row.kind == UrlKind.SITEMAP:
            found += sitemaps.commit_sitemap(ledger, site, row, result.sitemap)
        else:
            ledger.move(row, UrlState.COMPLETED, reason="")
            page = pages[row.id] = (
                _take_over(ledger, row, result.unchanged, earlier[row.fingerprint])
                if result.unchanged
                else _page_values(ledger, row, result, results)
            )
            watch_calendar(ledger, row, page["calendar_shape"], page["links"])
            facts = {"url": row.url, "status": row.status, "title": page["title"], "unchanged": page["is_unchanged"]}
            events.emit(ledger.session, "page", **facts)
        if not (result.failure and result.failure.transient):
            outages.note_answer(site, row)
        elif row.kind == UrlKind.PAGE:
            probes.note_failure(ledger, site, row, result.failure)
    for unrequested in rows.values():
        readmit(ledger, unrequested)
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


def _page_values(ledger: Ledger, row: Url, result: UrlResult, results: Results) -> dict[str, Any]:
    stored, page = result.stored, result.page or ParsedPage()
    assert stored
    note_problem(ledger, result)
    canonical, directives = page.canonical or stored.canonical, (*page.directives, *stored.directives)
    rendered_offset, rendered_length = result.rendered or (None, None)
    return {
        **content_of(page, stored),
        "links": page.links,
        "calendar_shape": page.calendar_shape,
        "url_id": row.id,
        "crawl_id": row.crawl_id,
        "canonical": canonical,
        "is_alias": _is_alias(row.url, canonical),
        "noindex": "noindex" in directives,
        "nofollow": "nofollow" in directives,
        "segment": results.warc if ledger.settings.keep_raw else "",
        "segment_offset": stored.offset,
        "segment_length": stored.length,
        "rendered_offset": rendered_offset,
        "rendered_length": rendered_length,
        "is_unchanged": False,
        # That a shell is unchanged says nothing of what its scripts will show.
        **{name: None if result.rendered else getattr(stored, name) for name in ("signature", "etag", "last_modified")},
    }


def _take_over(ledger: Ledger, row: Url, validators: EarlierPage, earlier: dict[str, Any]) -> dict[str, Any]:
    row.status, row.content_type = earlier.pop("status"), earlier.pop("content_type")
    ledger.crawl.unchanged += 1
    return {**earlier, **vars(validators), "url_id": row.id, "crawl_id": row.crawl_id, "is_unchanged": True}


def _is_alias(url: str, canonical: str | None) -> bool:
    # A common mistake in templates makes every page name the home page.
    return canonical is not None and canonical != url and (split(canonical).target != "/" or split(url).target == "/")


def _commit_failure(ledger: Ledger, site: Site, row: Url, result: UrlResult, failure: Failure) -> None:
    times: dict[str, Any] = {"started_at": result.started_at, "finished_at": result.finished_at}
    ledger.session.add(FailedAttempt(url_id=row.id, status=result.status, reason=failure.reason, **times))
    is_first_contact = row.kind == UrlKind.ROBOTS and not site.has_answered
    site.has_answered = site.has_answered or result.status is not None
    delay = retry_delay(failure, result.status, row.attempts, ledger.settings, is_first_contact=is_first_contact)
    is_a_guess = row.rule == sitemaps.GUESSED
    if is_a_guess and (delay is None or row.attempts > 1):  # Most sites have none, and some say so with a 500.
        ledger.move(row, UrlState.SKIPPED, failure.cause, failure.reason)
        if result.status in (429, 503):
            sitemaps.note_unread(ledger, row, failure.reason)
    elif delay is None:
        ledger.move(row, UrlState.FAILED, failure.cause, failure.reason)
        if row.kind == UrlKind.SITEMAP:
            sitemaps.note_unread(ledger, row, failure.reason)
    else:
        ledger.move(row, UrlState.RETRYING, failure.cause, failure.reason)
        row.retry_at = ledger.now + max(min(delay, 1) if is_a_guess else delay, result.retry_after)


def _commit_probe(ledger: Ledger, site: Site, probe: Url, result: UrlResult) -> None:
    if result.failure and result.failure.transient:
        _commit_failure(ledger, site, probe, result, result.failure)
        probes.confirm_outage(ledger, site, probe)
    else:
        ledger.move(probe, UrlState.COMPLETED)
        outages.end_outage(site, was_down=probe.attempts > 1)


def _commit_redirect(ledger: Ledger, site: Site, row: Url, result: UrlResult) -> list[Found]:
    target = resolve(result.location or "", row.url)
    if target is None or len(target) > MAX_URL_LENGTH:
        problem = f"redirects to {printable(result.location or '', 200)}, which cannot be fetched"
    elif row.hops >= MAX_REDIRECTS:
        problem = f"more than {MAX_REDIRECTS} redirects in a row"
    elif (start := _start_of_loop(ledger, target, row)) and (start.was_looped or not site.cookies):
        problem = f"redirects in a loop, back to {printable(target, 200)}"
    else:
        row.redirects_to = target
        ledger.move(row, UrlState.SKIPPED, Cause.REDIRECT, f"redirects to {target}")
        if start is None:
            return [found_by_redirect(ledger, row)]
        # The way round may have set a cookie that it asks for, as may every other URL that was sent the same way.
        redirects = (Url.site_id == site.id, Url.state == UrlState.SKIPPED, Url.cause == Cause.REDIRECT)
        sent_here = urls_where(ledger.session, *redirects, Url.redirects_to == row.url)
        for again in [start, *(other for other in sent_here if other is not start)]:
            again.redirects_to, again.was_looped = None, True
            readmit(ledger, again)
        return []
    _commit_failure(ledger, site, row, result, Failure(cause=Cause.BAD_REDIRECT, reason=problem, transient=False))
    return []


def _start_of_loop(ledger: Ledger, target: str, row: Url) -> Url | None:
    """The target's row, if its own redirects lead to `row`."""
    start = step = find_url(ledger.session, ledger.crawl.id, target)
    for _ in range(MAX_REDIRECTS):
        if step is row:
            return start
        if step is None or step.redirects_to is None:
            break
        step = find_url(ledger.session, ledger.crawl.id, step.redirects_to)
    return None
