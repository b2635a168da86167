"""Stands in for fetch and parse: it keeps to a manifest's window and delay, and writes the same results."""

import io
from collections import Counter

from duracrawl.model.messages import BatchOutput, HostRelease
from duracrawl.model.parsing import ParsedPage, Sitemap
from duracrawl.store.batch_files import Failure, Results, StoredResponse, UrlResult, write_batch_file
from duracrawl.store.segments import sibling_key
from tests.simulation.machine import Clock
from tests.simulation.model import bare_host
from tests.simulation.web import SITEMAP, Resource, host_of, path_of


class Servers:
    def __init__(self, web):
        self.web = web
        self.requests = Counter()  # By URL.
        self.last_request_at = {}  # By host.
        self.down_until = 0

    def answer(self, entry):
        url, result = (
            entry.url,
            UrlResult(url_id=entry.url_id, url=entry.url, started_at=Clock.now, finished_at=Clock.now),
        )
        self.last_request_at[bare_host(url)] = Clock.now
        if Clock.now < self.down_until:
            result.failure = Failure(cause="connection refused", reason="connection refused", transient=True)
            return result
        self.requests[url] += 1
        robots, resource = self.web.robots[host_of(url)], self.web.at(url)
        if url == SITEMAP or path_of(url) == "/robots.txt":
            resource = Resource(stumbles=robots.stumbles)
        result.status = 503 if self.requests[url] <= resource.stumbles else resource.status
        if result.status >= 400:
            cause = f"HTTP {result.status}"
            result.failure = Failure(cause=cause, reason=cause, transient=result.status == 503)
            result.retry_after = resource.retry_after
        elif resource.location:
            result.location = resource.location
        elif entry.kind == "robots":
            result.robots_text = robots.text
        elif entry.kind == "sitemap":
            result.stored = StoredResponse(offset=0, length=1, is_html=False, may_be_sitemap=True)
            result.sitemap = Sitemap(pages=list(self.web.listed))
        elif entry.kind == "page":
            result.content_type, result.stored = "text/html", StoredResponse(offset=0, length=1, is_html=True)
            result.page = ParsedPage(
                text=f"Answer {self.requests[url]} of {url}",  # So that a page that is stored again would change.
                links=list(resource.links),
                directives=["nofollow"] if resource.nofollow else [],
            )
        return result


class Fetch:
    def __init__(self, batch, manifest):
        self.batch, self.manifest = batch, manifest
        self.waiting, self.results = list(manifest.entries), []
        self.next_request_at = manifest.window_start
        self.is_stopped = False

    @property
    def is_over(self):
        return self.is_stopped or not self.waiting or max(Clock.now, self.next_request_at) > self.manifest.window_end

    @property
    def is_due(self):
        return self.is_over or Clock.now >= self.next_request_at

    def request(self, servers, most):
        while most and self.is_due and not self.is_over:
            self.results.append(result := servers.answer(self.waiting.pop(0)))
            self.next_request_at, most = Clock.now + self.manifest.delay, most - 1
            self.is_stopped = bool(result.retry_after)

    def store(self, segments):
        warc = None
        if any(result.stored for result in self.results):
            segments.write(warc := sibling_key(self.batch.manifest, "warc.gz"), io.BytesIO(b"."))
        key = sibling_key(self.batch.manifest, "parsed.json")
        write_batch_file(segments, key, Results(urls=self.results, warc=warc))
        first_tries = {entry.url_id for entry in self.manifest.entries if entry.kind == "page" and not entry.is_retry}
        answers = [each for each in self.results if each.status and (each.status != 503 or each.url_id in first_tries)]
        started = self.results[0].started_at if self.results else max(Clock.now, self.manifest.window_start)
        release = HostRelease(
            batch_id=self.batch.id,
            last_request_at=max((each.started_at for each in self.results), default=0),
            slow_until=max(
                (each.finished_at + each.retry_after for each in self.results if each.retry_after), default=0
            ),
            answers=len(answers),
            refusals=sum(each.status == 503 for each in answers),
            median_wait=0.01,
            late_by=started - self.manifest.window_start,
        )
        return BatchOutput(batch_id=self.batch.id, results=key, seconds=max(Clock.now - started, 0), release=release)
