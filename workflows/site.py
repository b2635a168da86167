"""One site of a crawl: checkpoint, fetch and parse, several batches at a time, until its frontier is empty."""

import dataclasses
from typing import Any

from temporalio import workflow
from temporalio.exceptions import ActivityError

from workflows import payloads
from workflows.crawl_link import CrawlLink
from workflows.in_flight import InFlight
from workflows.rendering import SiteBrowser
from workflows.steps import fail_if_failed, wind_down_if_cancelled

with workflow.unsafe.imports_passed_through():
    from duracrawl.model.messages import SiteInput
    from duracrawl.temporal.names import SITE_WORKFLOW


@workflow.defn(name=SITE_WORKFLOW)
class SiteWorkflow:
    @workflow.init
    def __init__(self, *given: Any) -> None:
        self._site = site = payloads.read_input(SiteInput, given)
        self._link = CrawlLink(site)
        self._browser = SiteBrowser(site.browser_queue)
        self._in_flight = InFlight(site, self._link, self._browser)

    @workflow.run
    async def run(self, *given: Any) -> None:
        has_ended = await wind_down_if_cancelled(self._crawl_and_report_back(), self._link.pause_and_leave)
        await workflow.wait_condition(workflow.all_handlers_finished)
        if not has_ended:
            # The batches are drained, and a new run begins by asking the database.
            workflow.continue_as_new(dataclasses.replace(self._site, browser_queue=self._browser.queue, may_carry=True))
        fail_if_failed(self._link.progress)

    async def _crawl(self) -> bool:
        """Returns True when the site is done, and False when this run has drained its batches for another reason."""
        while True:
            reply = await self._in_flight.checkpoint()
            self._in_flight.fetch_and_parse(reply)
            await self._link.report(reply)
            if not self._link.has_news and (reply.done or self._in_flight.is_drained):
                return reply.done
            await self._in_flight.wait_for_news(reply)

    async def _crawl_and_report_back(self) -> bool:
        """Returns whether the site has left its slot."""
        try:
            is_done = await self._crawl()
            await workflow.wait_condition(workflow.all_handlers_finished)
            while self._link.pause_because:
                is_done = await self._crawl()
        except ActivityError as error:
            is_done = True
            await self._link.report_fault(error)
        if has_ended := is_done or self._link.is_leaving:
            await self._link.report_end()
        return has_ended

    @workflow.signal(description="Pause the whole crawl.")
    async def pause(self, *_: Any) -> None:
        await self._link.tell("pause")

    @workflow.signal(description="Resume the whole crawl.")
    async def resume(self, *_: Any) -> None:
        await self._link.tell("resume")

    @workflow.signal(description="Requeue the whole crawl's dead letters.")
    async def retry(self, *_: Any) -> None:
        await self._link.tell("retry")

    @workflow.signal(description="Internal: something changed in the database.")
    def wake(self, *_: Any) -> None:
        self._link.has_news = True

    @workflow.signal(description="Internal: something changed that the requests under way must not go on with.")
    def interrupt(self, *_: Any) -> None:
        self._link.has_news = self._link.is_interrupted = True

    @workflow.signal(description="Internal: drain the batches and end. The crawl starts the site again.")
    def leave(self, *_: Any) -> None:
        self._link.leave()
