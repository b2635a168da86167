"""Running a crawl's hooks on a parsed page."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from duracrawl.markup.decoding import decode_html
from duracrawl.model.parsing import CannotParse, Follows, ParsedPage, ParseJob, Refused
from duracrawl.model.plain_data import as_plain_data
from duracrawl.model.states import Cause
from duracrawl.parse.links import MAX_LINKS
from duracrawl.plugins.hooks import HOOKS_VARIABLE, PARSER_SEAMS, Hook, load_hook
from duracrawl.plugins.pages import FetchedPage
from duracrawl.plugins.requests import for_the_frontier


def run_hooks(job: ParseJob, page: ParsedPage) -> ParsedPage | Refused | CannotParse:
    html = decode_html(job.body, job.content_type)[0] if job.is_html else ""
    given = FetchedPage(
        title=page.title,
        text=page.text,
        json_ld=page.json_ld,
        fields=page.fields,
        url=job.url,
        status=job.status,
        headers=job.headers,
        body=job.body,
        html=html,
        context=job.context,
    )
    for name in job.hooks:
        try:
            hook = load_hook(name)
        except (Exception, SystemExit) as error:  # No page is to blame, so none may fail for it.
            return CannotParse(f"The hook {name} cannot be loaded: {error}")
        if name in job.unknown_to_fetch and hook.seams.keys() - {*PARSER_SEAMS}:
            return Refused(Cause.HOOK, f"the worker that requested it has no hook {name}; set {HOOKS_VARIABLE} there")
        try:
            if job.is_html or job.is_document or not hook.is_one_function:
                page = _run(hook, job, given, page)
        except (Exception, SystemExit) as error:
            return Refused(*hook.blame(error))
    return page


def _run(hook: Hook, job: ParseJob, given: FetchedPage, page: ParsedPage) -> ParsedPage:
    for seam in filter(hook.seams.__contains__, PARSER_SEAMS):
        links = list(page.links if page.follows is None else page.follows)
        so_far: dict[str, Any] = {"fields": dict(page.fields), "items": [*map(dict, page.items)], "links": links}
        answer = hook.seams[seam](replace(given, **so_far))
        if answer is None:
            continue
        if seam == "choose_links":
            page = replace(page, follows=_chosen(answer, job, page.follows))
        elif seam == "read_items" or (hook.is_one_function and not isinstance(answer, Mapping | str)):
            page = replace(page, items=[_as_dict(item) for item in _several(answer)])
        else:
            page = replace(page, fields=page.fields | _as_dict(answer))
    return page


def _chosen(answer: object, job: ParseJob, before: Follows) -> Follows:
    chosen: dict[str, dict[str, Any]] = {}
    for wanted in filter(None, _several(answer)):  # As `page.get` gives for a link that is not there.
        if row := for_the_frontier(wanted, job.url, has_routes=job.has_routes):
            url, details = row
            if kept := (before or {}).get(wanted) if isinstance(wanted, str) else None:
                url, details = wanted, kept
            chosen[url] = chosen.get(url) or details
        if len(chosen) > MAX_LINKS:
            raise ValueError(f"it chose more than {MAX_LINKS:,} links")
    return chosen


def _several(answer: object) -> Iterable[Any]:
    if isinstance(answer, Mapping | str | bytes) or not isinstance(answer, Iterable):
        raise TypeError(f"it returned a {type(answer).__name__}, not a list")
    return answer


def _as_dict(value: object) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise TypeError(f"it returned a {type(value).__name__}, not a dict")
    plain: dict[str, Any] = as_plain_data(value)
    return plain
