"""Words for the parts of the OpenAPI description that are declared where no description fits, as answers are."""

from typing import Any

_PARAMETERS = {
    "id": "The crawl's id.",
    "name": "The schedule's name.",
    "site": "A host, with its port if it has one.",
    "url": "A URL of the crawl, or a path on its first seed's host.",
    "after": "Where the answer before ended, as in its `next`.",
    "x-idempotency-key": "A repeat gets the same job.",
}
_COUNTS = {
    "counts": "Its URLs in each state.",
    "queued": "URLs still to be fetched.",
    "failed_by_cause": "Failed URLs by their commonest causes.",
    "retrying_by_cause": "URLs that wait for a retry, by their commonest causes.",
    "skipped_by_cause": "Skipped URLs by their commonest causes.",
    "waiting_until": "When its wait ends.",
}
_JOB = {
    "seeds": "The first ten seeds.",
    "labels": "Its labels, by name.",
    "settings": "Its settings, named like the fields that start a crawl.",
    "created_at": "When it was made.",
}
_NEXT = {"next": "The `after` for what follows, or null if nothing does so far."}
_RECORD = {
    "url": "In its normal form.",
    "status": "The HTTP status of the latest answer.",
    "state": "How far it has got. Only a completed one is a page.",
    "content_type": "The media type of the answer.",
    "depth": "Links followed from a seed.",
    "found_on": "The page that links to it, directly or through redirects.",
    "fetched_at": "When the latest attempt ended.",
    "title": "The page's title.",
    "text": "The main text.",
    "language": "The code of the text's language.",
    "published": "The date that the page gives itself.",
    "links": "The URLs that it links to.",
    "hash": "Of its content. Copies have the same.",
    "fields": "What the field rules and hooks found.",
    "noindex": "Whether it asks not to be indexed.",
    "canonical": "Its canonical link.",
    "duplicate_of": "The stored page that stands for this one.",
    "description": "Its meta description.",
    "open_graph": "Its Open Graph properties.",
    "json_ld": "Its JSON-LD objects.",
    "items": "One object for each match of the item selector, or from a hook.",
    "attempts": "How often it has been tried.",
    "linked_as": "The URL in that page's link, if it is another one that redirects here.",
    "redirects_to": "Where it redirects.",
    "cause": "A short name to group by, such as HTTP 404 or out of scope.",
    "reason": "Why it is not a page, in full.",
    "started_at": "When the latest attempt began.",
    "retry_at": "When it will be tried again.",
}
_FIRECRAWL_PAGE = {
    "formats": "Some of markdown, html, rawHtml, links and images.",
    "onlyMainContent": "Leave out menus, footers and the like.",
    "includeTags": "Take the text from exactly these parts.",
    "excludeTags": "Leave these parts out of the text.",
    "headers": "Sent to the site.",
    "waitFor": "Render the page, and give it this many milliseconds longer.",
    "timeout": "In milliseconds.",
    "skipTlsVerification": "Do not check certificates.",
    "fastMode": "Do not use a browser.",
}
_FIRECRAWL_SITE = {"url": "Where to start.", "sitemap": "Whether to read sitemaps too, not at all, or alone."}
_AT_ONCE = {"maxConcurrency": "Connections per host."}

_FIELDS: dict[str, dict[str, str]] = {
    "CrawlStatus": {
        **_COUNTS,
        **_JOB,
        "id": "The crawl's name.",
        "state": "How it stands. An interrupted crawl is unfinished while nothing runs it.",
        "reason": "Why it is paused, failed or interrupted.",
        "limit": "The limit that ended it with URLs still pending.",
        "waiting_for": "What it waits for.",
        "sites": "Up to twenty of its sites: failed ones, and then those at work.",
        "site_counts": "Its sites in each state.",
        "notes": "What its user should know.",
        "updated_at": "When it last changed.",
        "finished_at": "When it ended.",
        "elapsed": "Seconds spent crawling.",
        "urls_per_second": "Over about the last minute.",
        "since": "The crawl that it builds on.",
        "unchanged": "Pages taken over from the crawl that it builds on.",
        "unmatched": "Pages on which `content` matched nothing.",
        "items": "Items found on its pages.",
        "resources": "Its resources in each state.",
        "missing_resources": "Resources that failed or were refused, by cause.",
        "checks": "Its checked links in each state.",
        "never_matched": "Selectors that have found nothing on any page.",
        "schedule": "The schedule that started it.",
        "last_event": "The number of its latest event.",
        "reparse": "Of the latest reparse: pages `done`, `failed` among them, and `left`.",
        "ui_url": "Its workflow in Temporal's Web UI.",
    },
    "SiteStatus": {
        **_COUNTS,
        "site": "Its host or domain.",
        "state": "How it stands.",
        "scope": "The part of it that is crawled.",
        "delay": "Seconds between requests.",
        "concurrency": "Connections at once.",
        "reason": "What it waits for, or why it failed.",
    },
    "ScheduleStatus": {
        **_JOB,
        "name": "The schedule's name.",
        "state": "active, paused, or interrupted while Temporal does not keep its time.",
        "note": "Why it is paused, if no command did that.",
        "when": "Its timing in words.",
        "seed_count": "How many seeds it has.",
        "has_credentials": "Whether it holds any. Null without the secret key.",
        "has_webhook": "Whether it has one. Null without the secret key.",
        "has_alerts": "Whether it sends any. Null without the secret key.",
        "every": "Seconds between runs.",
        "cron": "When it runs, if not at an interval.",
        "time_zone": "Of the cron expression.",
        "keep": "How many of the latest runs stay.",
        "next_run_at": "When it runs next.",
        "last_run": "The id of its latest crawl.",
        "last_run_state": "The state of that crawl.",
        "skipped": "Runs that did not start because the one before was unfinished.",
    },
    "Record": _RECORD,
    "LivePage": {
        **_RECORD,
        "html": "As it came, or as its scripts left it.",
        "screenshot": "Always null here.",
        "notes": "What may be missing from it.",
    },
    "Listing": {"records": "In the order of discovery.", **_NEXT},
    "ItemListing": {"items": "In the order of their pages' discovery.", **_NEXT},
    "Item": {"url": "The page that has it.", "fields": "Its values, by name."},
    "Explanation": {
        **_RECORD,
        "state": "Null if the crawl never came across it.",
        "rule": "The rule that admitted or refused it, or that would.",
        "reason": "Why it is in its state.",
        "path": "From a seed to the URL itself, through links and redirects.",
        "attempts": "Each try, the earliest first.",
    },
    "Attempt": {
        "started_at": "When it began.",
        "finished_at": "When it ended.",
        "status": "The HTTP status, if there was an answer.",
        "error": "What went wrong.",
    },
    "Hit": {
        "url": "The page, with the section's anchor if it has one.",
        "anchor": "The section's anchor.",
        "title": "The page's title.",
        "headings": "The headings above the section.",
        "snippet": "The stretch with most of the words.",
        "score": "Comparable only within one search.",
        "text": "The section, or the part of it that matches.",
        "start": "Where that begins in the page's text.",
    },
    "AuditSummary": {
        "pages": "How many were looked at.",
        "since": "The crawl that it was compared with.",
        "checks": "Every check, the worst first.",
        "mended": "The first findings of the earlier crawl that are gone.",
        "mended_count": "How many are gone.",
        "notes": "What could not be checked.",
    },
    "CheckSummary": {
        "check": "Its name.",
        "severity": "How much its findings matter.",
        "title": "Its name for people.",
        "why": "What harm its findings do.",
        "is_whole": "False if this crawl does not allow all of it.",
        "count": "Its findings.",
        "new": "Those that the earlier crawl did not have.",
        "findings": "The first of them, new ones first.",
    },
    "BriefFinding": {
        "check": "The check that found it.",
        "url": "What is at fault.",
        "detail": "What is wrong with it.",
        "pages": "Up to five pages that have the link, the image or the entry.",
        "page_count": "How many have it.",
        "change": "How it differs from the earlier crawl.",
    },
    "Speed": {"start": "When the span begins.", "end": "When it ends.", "pages_per_second": "The mean over the span."},
    "Roster": {
        "workers": "Those on duty.",
        "missing": "The needed roles that no worker has.",
        "backlog": "For each role, the tasks that wait for a worker.",
        "backlog_seconds": "For each role, how long the oldest task has waited.",
    },
    "WorkerStatus": {
        "name": "Its process and machine.",
        "roles": "The kinds of work that it takes.",
        "started_at": "Null until Temporal has had its first heartbeat.",
        "seen_at": "When it was last heard from.",
        "holds": "The batches that it works on.",
    },
    "HeldBatch": {
        "crawl": "The crawl's id.",
        "site": "The batch's site.",
        "activity": "What is being done.",
        "progress": "How far that is.",
    },
    "PageOptions": _FIRECRAWL_PAGE,
    "Scrape": {**_FIRECRAWL_PAGE, "url": "The page to fetch."},
    "BatchScrape": {
        **_FIRECRAWL_PAGE,
        **_AT_ONCE,
        "urls": "The pages to fetch.",
        "ignoreInvalidURLs": "Pass over a bad URL, and do not refuse the batch for it.",
        "appendToId": "Add them to this batch.",
    },
    "Map": {
        **_FIRECRAWL_SITE,
        "search": "Give the URLs that match these words best.",
        "includeSubdomains": "List the whole domain.",
        "ignoreQueryParameters": "Count URLs that differ only in their query as one.",
        "limit": "The most URLs.",
        "timeout": "Stop looking after this many milliseconds.",
    },
    "Crawl": {
        **_FIRECRAWL_SITE,
        **_AT_ONCE,
        "limit": "The most pages.",
        "includePaths": "Follow only paths that match these regular expressions.",
        "excludePaths": "Skip paths that match these regular expressions.",
        "regexOnFullURL": "Match those against the whole URL.",
        "maxDiscoveryDepth": "Follow at most this many links from the start.",
        "crawlEntireDomain": "Go outside the starting folder.",
        "allowSubdomains": "Go to subdomains too.",
        "deduplicateSimilarURLs": "Give one of the pages whose URLs are nearly the same.",
        "ignoreRobotsTxt": "Ignore robots.txt, on a site of your own.",
        "delay": "Seconds between requests.",
        "scrapeOptions": "How to read each page.",
    },
}


def describe(api: dict[str, Any]) -> dict[str, Any]:
    schemas = api["components"]["schemas"]
    of_settings = {name: field.get("description", "") for name, field in schemas["NewCrawl"]["properties"].items()}
    # FastAPI's own form of an error is never sent.
    del schemas["ValidationError"]
    schemas["HTTPValidationError"]["properties"] = {"detail": {"type": "string", "description": "What is wrong."}}
    for name, words in (_FIELDS | {"CrawlSettings": of_settings}).items():
        for field in words.keys() & schemas[name]["properties"].keys():
            schemas[name]["properties"][field].setdefault("description", words[field])
    for operation in (operation for methods in api["paths"].values() for operation in methods.values()):
        for parameter in operation.get("parameters", ()):
            if parameter["name"] in _PARAMETERS:
                parameter.setdefault("description", _PARAMETERS[parameter["name"]])
    return api
