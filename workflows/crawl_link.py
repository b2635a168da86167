"""A site's link to its crawl's workflow: what the site has been told, and what it reports."""

from temporalio import workflow
from temporalio.exceptions import ActivityError

from workflows import temporal_ui
from workflows.steps import record_fault, signal_if_running

with workflow.unsafe.imports_passed_through():
    from duracrawl.model.messages import CheckpointReply, Progress, SiteInput
    from duracrawl.temporal.names import crawl_workflow_id


class CrawlLink:
    def __init__(self, site: SiteInput) -> None:
        self._site = site
        self.has_news = False  # Something has changed since the last checkpoint began.
        self.is_interrupted = False  # And it cannot wait for the end of a checkpoint that carries on.
        self.is_leaving = False
        self.pause_because = ""  # Until a checkpoint has recorded it.
        self.progress: Progress | None = None  # As last shown.

    def leave(self) -> None:
        self.is_leaving = self.is_interrupted = self.has_news = True

    def pause_and_leave(self) -> None:
        self.pause_because = "one of its workflows was cancelled, terminated or reset in Temporal"
        self.leave()

    async def tell(self, signal: str, *args: object) -> None:
        if not await signal_if_running(crawl_workflow_id(self._site.crawl_id), signal, *args) and not self.is_leaving:
            self.pause_and_leave()  # Someone terminated the crawl's workflow, and means the crawl to stop.

    async def report(self, reply: CheckpointReply) -> None:
        if reply.progress:
            self.progress = reply.progress
            temporal_ui.show(reply.progress, temporal_ui.CONTROL_SIGNALS + " They apply to the whole crawl.")
        if reply.wake_crawl:
            await self.tell("wake")
        elif reply.crawl_progress and not reply.done:
            await self.tell("progress", reply.crawl_progress)

    async def report_fault(self, error: ActivityError) -> None:
        await record_fault(self._site.crawl_id, error)

    async def report_end(self) -> None:
        await signal_if_running(crawl_workflow_id(self._site.crawl_id), "site_ended", self._site.site)
