"""What the commands say about a crawl."""

from __future__ import annotations

import dataclasses
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from duracrawl.cli.console import command_line, uses_embedded_stack, with_own_command
from duracrawl.model.durations import format_duration
from duracrawl.model.flags import dashed
from duracrawl.model.states import (
    ACTIVE_CRAWL_STATES,
    GUARD_OF_CAUSE,
    NO_PAGE,
    UNFINISHED_URL_STATES,
    Cause,
    CrawlState,
    SiteState,
)
from duracrawl.model.status import narrow_sites
from duracrawl.model.wording import count_of

if TYPE_CHECKING:
    from duracrawl.model.status import CrawlStatus, SiteStatus
    from duracrawl.results.explanation import Explanation

_SITES_SHOWN = 3
_REMEDIES = {
    Cause.SHELL: "An empty shell needs a browser: start a crawl with --render auto.",
    Cause.LOGIN: "For a login page, `crawl update` with --login-field, --cookie or --header gives other credentials.",
    Cause.TOO_LARGE: "For a file that is too large, raise --max-size with `crawl update`, and retry.",
}
EXPORTED = {"chunks": "chunk", "files": "file"}  # What a format counts, if not pages.


def local_time(time: datetime) -> str:
    return time.astimezone().strftime("%Y-%m-%d %H:%M:%S")


def zoned_time(time: datetime) -> str:
    return f"{local_time(time)} {time.astimezone():%Z}"


def labels(values: dict[str, str]) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items())


def table(rows: list[tuple[str, ...]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def introduction(status: CrawlStatus) -> list[str]:
    is_later = status.state == CrawlState.PENDING and status.waiting_until
    lines = [f"{'Recorded' if is_later else 'Started'} crawl {status.id}.", *_scope_and_pace(status)]
    if status.settings.delay is None and any(site.delay for site in status.sites):
        lines.append(_labelled("", "On a site of your own, go faster with --delay 0 --concurrency 8."))
    if status.since:
        lines.append(_labelled("Since", status.since))
    lines += _web_ui(status)
    if is_later:
        lines.append(waiting(status))
        if uses_embedded_stack():
            lines.append("If the embedded stack is down by then, as after a reboot, it starts at the next `crawl up`.")
    return lines


def continuation(status: CrawlStatus) -> list[str]:
    if status.state not in ACTIVE_CRAWL_STATES:
        return []
    return [f"Crawl {status.id} goes on, with {count_of(status.counts['completed'], 'page')} done.", *_web_ui(status)]


def waiting(status: CrawlStatus) -> str:
    if not status.waiting_for:
        return ""
    until = f", until {_soon(status.waiting_until)}" if status.waiting_until else ""
    return f"Waiting for {with_own_command(status.waiting_for)}{until}."


def summary(status: CrawlStatus, exported: str | None = None) -> list[str]:
    """How a crawl stands, and what to do next."""
    pages = status.counts["completed"]
    if status.state == CrawlState.FAILED and not pages:
        return [f"Crawl {status.id} failed: {status.reason}."]
    state = status.state if status.state in (CrawlState.COMPLETED, CrawlState.FAILED) else f"is {status.state}"
    lines = [f"Crawl {status.id} {state}: {count_of(pages, 'page')} in {format_duration(status.elapsed)}."]
    if status.reason:
        lines.append(_labelled("Cause", status.reason))
    if status.since or status.unchanged:
        lines.append(
            _labelled("Reused", f"{count_of(status.unchanged, 'page')} of {status.since or 'a deleted crawl'}")
        )
    lines += matches(status) + _beside_pages(status)
    if status.unmatched:
        lines.append(_labelled("No text", f"--content matched nothing on {count_of(status.unmatched, 'page')}"))
    if sum(status.site_counts.values()) > 1:
        lines.append(_labelled("Sites", _causes({state: n for state, n in status.site_counts.items() if n}, shown=5)))
    for site in [site for site in status.sites if site.state == SiteState.FAILED][:_SITES_SHOWN]:
        if site.reason != status.reason:
            lines.append(_labelled("Lost", site.reason))
    if status.limit == Cause.TOO_MANY_URLS:
        lines.append(_labelled("Limit", "--max-urls filled a site's frontier"))
    elif status.limit:
        lines.append(_labelled("Limit", f"--{status.limit} left {count_of(status.counts['pending'], 'URL')} pending"))
    elif status.queued:
        left = (
            f"{status.counts[state]:,} {state.replace('_', ' ')}"
            for state in ("pending", "in_progress", "retrying")
            if status.counts[state]
        )
        lines.append(_labelled("Left", ", ".join(left)))
    for label, causes in (("Failed", status.failed_by_cause), ("Skipped", status.skipped_by_cause)):
        if causes:
            lines.append(_labelled(label, _causes(causes)))
    lines += [_labelled("", remedy) for cause, remedy in _REMEDIES.items() if cause in status.failed_by_cause]
    if status.waiting_for:
        lines.append(waiting(status))
    if status.state == CrawlState.RETRYING:
        lines.append("The retries go on in the background.")
    return [*lines, *([exported] if exported else []), *_next_steps(status, is_exported=exported is not None)]


def unfinished(counts: dict[str, int]) -> int:
    return sum(counts.get(state, 0) for state in UNFINISHED_URL_STATES)


def _beside_pages(status: CrawlStatus) -> list[str]:
    lines = []
    if resources := status.resources:
        missing = f"; missing: {_causes(status.missing_resources)}" if status.missing_resources else ""
        left = f"; {unfinished(resources):,} left" if unfinished(resources) else ""
        lines.append(_labelled("Stored", count_of(resources["completed"], "resource") + missing + left))
    if checks := status.checks:
        parts = {"working": checks["completed"], "broken or refused": checks["failed"], "left": unfinished(checks)}
        said = ", ".join(f"{number:,} {word}" for word, number in parts.items() if number)
        lines.append(_labelled("Checked", f"outside links and images: {said or 'there are none'}"))
    return lines


def matches(status: CrawlStatus) -> list[str]:
    lines = [_labelled("Items", f"{status.items:,}")] if status.items else []
    return lines + (
        [_labelled("No match", f"on any page: {', '.join(status.never_matched)}")] if status.never_matched else []
    )


def items_left_out(status: CrawlStatus, written: int) -> str:
    more = status.items - written
    return f"Left out {more:,} on pages that are another page at a second address." if more > 0 else ""


def status_report(status: CrawlStatus) -> list[str]:
    lines = [_labelled("Seeds", " ".join(status.seeds)), *_scope_and_pace(status)]
    lines += [_labelled("Started", local_time(status.created_at)), *_web_ui(status)]
    lines += [_labelled("Labels", labels(status.labels))] if status.labels else []
    lines += [_labelled("Reparse", reparse_progress(status))] if status.reparse else []
    lines += [_labelled("Note", note) for note in status.notes]
    headline, *rest = summary(status)
    return [headline, *lines, *rest]


def reparse_progress(status: CrawlStatus) -> str:
    done, failed, left = ((status.reparse or {}).get(name, 0) for name in ("done", "failed", "left"))
    parts = [
        f"{count_of(done - failed, 'page')} reparsed",
        failed and f"{failed:,} kept as they were" + " (three are named)" * (failed > 3),
        left and f"{left:,} left",
        not left and status.unmatched and f"{status.unmatched:,} without a match for --content",
    ]
    return ", ".join(str(part) for part in parts if part)


def site_report(site: SiteStatus) -> list[str]:
    counts = ", ".join(f"{number:,} {state.replace('_', ' ')}" for state, number in site.counts.items() if number)
    lines = [f"Site {site.site}, {site.state}: {counts or 'no URLs'}."]
    lines += [_labelled("Scope", site.scope), _labelled("Pace", _pace(site))]
    for label, causes in (("Failed", site.failed_by_cause), ("Skipped", site.skipped_by_cause)):
        if causes:
            lines.append(_labelled(label, _causes(causes)))
    if site.state == SiteState.FAILED:
        lines.append(_labelled("Cause", site.reason))
    elif site.waiting_until:
        lines.append(f"Waiting for {site.reason}, until {_soon(site.waiting_until)}.")
    return lines


def update_summary(
    before: CrawlStatus, after: CrawlStatus, seeds_added: int, *, has_new_credentials: bool
) -> list[str]:
    old, new = dataclasses.asdict(before.settings), dataclasses.asdict(after.settings)
    changes = [f"  {dashed(name)}: {setting_value(new[name])}" for name in new if new[name] != old[name]]
    if seeds_added:
        changes.append(f"  {count_of(seeds_added, 'seed')} added")
    if has_new_credentials:
        changes.append("  new credentials")
    lines = [f"Crawl {after.id} {'now has:' if changes else 'had these settings already.'}", *changes]
    if after.settings.max_pages and after.counts["completed"] >= after.settings.max_pages:
        return [*lines, "It has reached --max-pages, so it fetches nothing until that is raised."]
    if after.state in ACTIVE_CRAWL_STATES:
        return [*lines, f"It goes on in the background; `crawl resume {after.id}` follows it."]
    retry = f" `crawl retry {after.id}` requests its failed URLs again." if after.counts["failed"] else ""
    return [*lines, f"It stays {after.state}.{retry}"]


def explanation_report(explanation: Explanation) -> list[str]:
    state = explanation.state or "not seen"
    lines = [explanation.url, _labelled("State", f"{state}: {explanation.reason}" if explanation.reason else state)]
    lines.append(_labelled("Rule", explanation.rule))
    if explanation.depth is not None:
        lines.append(_labelled("Depth", str(explanation.depth)))
    lines += [
        _labelled("", f"-> {url}") if step else _labelled("Path", url) for step, url in enumerate(explanation.path)
    ]
    for number, attempt in enumerate(explanation.attempts, 1):
        took = format_duration((attempt.finished_at - attempt.started_at).total_seconds())
        outcome = attempt.error or f"HTTP {attempt.status}"
        lines.append(_labelled(f"Try {number}", f"{local_time(attempt.started_at)}  {outcome} (took {took})"))
    if explanation.retry_at:
        lines.append(_labelled("Next", _soon(explanation.retry_at)))
    return lines


def _next_steps(status: CrawlStatus, *, is_exported: bool) -> list[str]:
    steps = {}
    if status.state in (CrawlState.PAUSED, CrawlState.INTERRUPTED, CrawlState.CANCELLED):
        steps["Go on"] = f"resume {status.id}"
    if status.state == CrawlState.RETRYING:
        steps["Wait for them"] = f"resume {status.id} --until-done"
        steps["Try them now"] = f"retry {status.id}"
    if status.counts["completed"] and not is_exported:
        steps["Get the pages"] = f"export {status.id} -o pages.jsonl"
    if status.items and not is_exported:
        steps["Get the items"] = f"export {status.id} --items -o items.csv"
    if status.resources and status.counts["completed"] and not is_exported:
        steps["Get the copy"] = f"export {status.id} -o site.wacz"
    if status.resources.get("failed"):
        steps["What it lacks"] = f"failed {status.id} --resources"
    if status.checks and status.counts["completed"]:
        steps["See the audit"] = f"audit {status.id}"
    if status.since and status.state == CrawlState.COMPLETED:
        steps["See the changes"] = f"diff {status.since} {status.id}"
    if status.limit:
        steps["Go further"] = f"update {status.id} --clear {status.limit}"
    if status.counts["failed"] or (status.counts["retrying"] and status.state == CrawlState.RETRYING):
        steps["See what failed"] = f"failed {status.id}"
    if status.site_counts["failed"] > _SITES_SHOWN:
        steps["See lost sites"] = f"sites {status.id} --state failed"
    if status.site_counts["failed"]:
        steps["Try again"] = f"retry {status.id}"
    lines = [f"{purpose + ':':<17}{command_line(command)}" for purpose, command in steps.items()]
    if status.state == CrawlState.COMPLETED and status.counts["completed"] == 1 and not status.limit:
        if narrow_sites(status):
            lines.append("Only the seed's folder was in scope; --scope host takes the whole site.")
        elif not status.skipped_by_cause and not status.failed_by_cause and status.settings.render == "never":
            lines.append("The page has no links to follow. If JavaScript adds them, use --render auto.")
    return lines


def _scope_and_pace(status: CrawlStatus) -> list[str]:
    sites = status.sites[:_SITES_SHOWN]
    others = sum(status.site_counts.values()) - len(sites)
    scope = ", ".join(site.scope for site in sites) + (f" and {count_of(others, 'more site')}" if others else "")
    return [_labelled("Scope", scope), _labelled("Pace", "; ".join(dict.fromkeys(map(_pace, sites))))]


def _pace(site: SiteStatus) -> str:
    delay = f"{format_duration(site.delay)} between requests" if site.delay else "no delay"
    return f"{delay}, {count_of(site.concurrency, 'connection')} per host"


def _web_ui(status: CrawlStatus) -> list[str]:
    return [_labelled("Web UI", status.ui_url)] if status.ui_url else []


def _causes(causes: dict[str, int], shown: int = 4) -> str:
    # Whatever a guard skipped is always named, since it may have been wrong.
    always = (*GUARD_OF_CAUSE, *NO_PAGE, Cause.TOO_MANY_URLS, Cause.TOO_LARGE)
    named = [cause for rank, cause in enumerate(causes) if rank < shown or cause in always]
    commonest = [f"{causes[cause]:,} {cause}" for cause in named]
    return f"{sum(causes.values()):,} ({', '.join(commonest)}{', ...' if len(named) < len(causes) else ''})"


def _soon(time: datetime) -> str:
    seconds = max(round((time - datetime.now(UTC)).total_seconds()), 0)
    return f"{local_time(time)} (in {format_duration(seconds)})"


def setting_value(value: object) -> str:
    if isinstance(value, tuple):
        return " ".join(map(setting_value, value)) or "none"
    return "default" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def _labelled(label: str, text: str) -> str:
    return f"  {label:<9}{text}"
