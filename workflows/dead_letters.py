"""What a crawl that ended with failures leaves behind, because a closed workflow can take no `retry` signal."""

from typing import Any

from temporalio import workflow

from workflows import payloads, policies, temporal_ui
from workflows.steps import record_command

with workflow.unsafe.imports_passed_through():
    from duracrawl.model.messages import ControlInput, CrawlRef, DeadLetters
    from duracrawl.temporal import stubs
    from duracrawl.temporal.names import DEAD_LETTERS_WORKFLOW


@workflow.defn(name=DEAD_LETTERS_WORKFLOW)
class DeadLettersWorkflow:
    @workflow.init
    def __init__(self, *given: Any) -> None:
        self._crawl = payloads.read_input(CrawlRef, given)
        self._is_needed, self._wants_retry = True, False

    @workflow.run
    async def run(self, *given: Any) -> None:
        with temporal_ui.searchable_while_open():
            await self._wait_for_a_retry(self._crawl)

    async def _wait_for_a_retry(self, crawl: CrawlRef) -> None:
        while self._is_needed or self._wants_retry:
            try:
                await workflow.wait_condition(
                    lambda: self._wants_retry or not self._is_needed,
                    timeout=policies.DEAD_LETTERS_SHOWN_FOR if workflow.patched("dead-letters-end") else None,
                    timeout_summary="Until this list ends by itself",
                )
            except TimeoutError:
                self._is_needed = False
            if self._wants_retry:
                # If failures are left when the crawl ends again, it shows them here, or in a new run.
                self._is_needed = self._wants_retry = False
                await record_command(ControlInput(crawl_id=crawl.crawl_id, command="retry"))
                await workflow.execute_activity(
                    stubs.wake_crawl, crawl, summary="Run the crawl again", **policies.store()
                )

    @workflow.signal(description="Requeue the dead letters and run the crawl again.")
    def retry(self, *_: Any) -> None:
        self._wants_retry = True

    @workflow.signal(description="End this workflow. `crawl retry` still works afterwards.")
    def dismiss(self, *_: Any) -> None:
        self._is_needed = False

    @workflow.signal(description="Internal: the dead letters to list.")
    def show(self, *given: Any) -> None:
        if not (dead_letters := payloads.read(DeadLetters, given)):
            return
        self._is_needed = True
        signals = "Signals, with no payload: `retry` runs the crawl again for its failures; `dismiss` ends this list."
        temporal_ui.show(dead_letters.progress, signals)
        if dead_letters.searchable:
            temporal_ui.make_searchable(self._crawl.crawl_id, dead_letters.progress)
