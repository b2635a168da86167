"""Parsing a crawl's stored responses again, a stretch of pages at a time."""

import asyncio
import dataclasses
from typing import Any

from temporalio import workflow
from temporalio.exceptions import ActivityError

from workflows import payloads, policies
from workflows.steps import history_is_full, record_fault

with workflow.unsafe.imports_passed_through():
    from duracrawl.model.messages import HISTORY_EVENTS, BatchOutput, CrawlRef, ReparseStep
    from duracrawl.temporal import stubs
    from duracrawl.temporal.names import REPARSE_WORKFLOW


@workflow.defn(name=REPARSE_WORKFLOW)
class ReparseWorkflow:
    def __init__(self) -> None:
        self._woken = False

    @workflow.run
    async def run(self, *given: Any) -> None:
        crawl = payloads.read_input(CrawlRef, given)
        try:
            await self._reparse(crawl)
        except ActivityError as error:
            await record_fault(crawl.crawl_id, error)
            raise

    async def _reparse(self, crawl: CrawlRef) -> None:
        step = ReparseStep(crawl_id=crawl.crawl_id)
        while True:
            self._woken = False
            step = await workflow.execute_activity(
                stubs.reparse_step, step, summary="Store and choose pages", **policies.store()
            )
            if not (step.token or self._woken):
                return
            if history_is_full(HISTORY_EVENTS):
                workflow.continue_as_new(crawl)  # The database knows how far it has got.
            step = await self._parse_unless_woken(step)

    async def _parse_unless_woken(self, step: ReparseStep) -> ReparseStep:
        """New settings, or a cancel, have to get through to a reparse that waits for a hook that is not there."""
        parses = [asyncio.create_task(self._parse(batch)) for batch in step.batches]
        await workflow.wait_condition(lambda: self._woken or all(parse.done() for parse in parses))
        if self._woken:
            for parse in parses:
                parse.cancel()
            await asyncio.gather(*parses, return_exceptions=True)
            return ReparseStep(crawl_id=step.crawl_id)
        return dataclasses.replace(step, batches=[parse.result() for parse in parses])

    async def _parse(self, stored: BatchOutput) -> BatchOutput:
        try:
            parsed = await workflow.execute_activity(stubs.parse, stored, **policies.parse())
        except ActivityError:  # Its WARC file is gone, or a fault of ours. Its pages stay as they were.
            return stored
        return parsed if parsed.results else stored

    @workflow.signal(description="Internal: something changed in the database.")
    def wake(self, *_: Any) -> None:
        self._woken = True
