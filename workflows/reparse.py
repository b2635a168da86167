"""Parsing a crawl's stored responses again, a stretch of pages at a time."""

import asyncio

from temporalio import workflow
from temporalio.exceptions import ActivityError

from workflows import policies
from workflows.steps import history_is_full

with workflow.unsafe.imports_passed_through():
    from duracrawl.messages import REPARSE_WORKFLOW, BatchOutput, CrawlRef, ReparseStep

_HISTORY_EVENTS = 2000


@workflow.defn(name=REPARSE_WORKFLOW)
class ReparseWorkflow:
    def __init__(self) -> None:
        self._woken = False

    @workflow.run
    async def run(self, crawl: CrawlRef) -> None:
        step = ReparseStep(crawl_id=crawl.crawl_id)
        while True:
            self._woken = False
            step = await workflow.execute_activity(
                "reparse_step", step, result_type=ReparseStep, summary="Store and choose pages", **policies.store()
            )
            if not (step.token or self._woken):
                return
            if history_is_full(_HISTORY_EVENTS):
                workflow.continue_as_new(crawl)  # The database knows how far it has got.
            parsed = await asyncio.gather(*map(self._parse, step.batches))
            step = ReparseStep(crawl_id=crawl.crawl_id, token=step.token, span=step.span, batches=parsed)

    async def _parse(self, stored: BatchOutput) -> BatchOutput:
        try:
            parsed: BatchOutput = await workflow.execute_activity(
                "parse", stored, result_type=BatchOutput, **policies.parse()
            )
        except ActivityError:  # Its WARC file is gone.
            return stored
        return parsed if parsed.results else stored

    @workflow.signal(description="Internal: something changed in the database.")
    def wake(self) -> None:
        self._woken = True
