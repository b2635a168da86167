"""What a Temporal Schedule starts each time."""

from temporalio import workflow

from workflows import policies

with workflow.unsafe.imports_passed_through():
    from duracrawl.model.messages import ScheduleRef
    from duracrawl.temporal import stubs
    from duracrawl.temporal.names import SCHEDULED_RUN_WORKFLOW


@workflow.defn(name=SCHEDULED_RUN_WORKFLOW)
class ScheduledRunWorkflow:
    @workflow.run
    async def run(self, schedule: ScheduleRef) -> str:
        """It does not wait for the crawl: the database keeps runs apart, also those that people start or resume."""
        summary = "Start a crawl, unless the last is unfinished"
        return await workflow.execute_activity(stubs.begin_run, schedule, summary=summary, **policies.store())
