"""Running a crawl's hooks on a parsed page."""

import traceback
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from duracrawl.model.errors import RetryPage
from duracrawl.model.parsing import CannotParse, ParsedPage, ParseJob, Refused
from duracrawl.model.states import Cause
from duracrawl.parse.decoding import decode_html
from duracrawl.parse.fields import as_plain_data
from duracrawl.plugins.hooks import FetchedPage, load_hook


def run_hooks(job: ParseJob, page: ParsedPage) -> ParsedPage | Refused | CannotParse:
    html = decode_html(job.body, job.content_type)[0] if job.is_html else ""
    for name in job.hooks:
        try:
            hook = load_hook(name)
        except (Exception, SystemExit) as error:  # No page is to blame, so none may fail for it.
            return CannotParse(f"The hook {name} cannot be loaded: {error}")
        facts = {"title": page.title, "text": page.text, "json_ld": page.json_ld, "fields": dict(page.fields)}
        try:
            fields = hook(FetchedPage(url=job.url, headers=job.headers, body=job.body, html=html, **facts))  # type: ignore[arg-type]
            if not isinstance(fields, Mapping | None):
                raise TypeError(f"it returned a {type(fields).__name__}, not a dict")
            page = replace(page, fields=page.fields | as_plain_data(fields or {}))
        except RetryPage as error:
            return Refused(
                Cause.REJECTED, f"the hook {name} rejected it: {str(error) or 'no reason given'}", transient=True
            )
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)[1:]
            place = f" at {Path(frames[0].filename).name}:{frames[0].lineno}" if frames else ""
            return Refused(Cause.HOOK, f"the hook {name} failed{place}: {type(error).__name__}: {error}")
    return page
