"""One webhook message, until its receiver has it."""

from typing import Any

from temporalio import workflow
from temporalio.exceptions import ActivityError

from workflows import payloads, policies

with workflow.unsafe.imports_passed_through():
    from duracrawl.model.messages import DeliveryRef
    from duracrawl.temporal import stubs
    from duracrawl.temporal.names import WEBHOOK_WORKFLOW


@workflow.defn(name=WEBHOOK_WORKFLOW)
class WebhookWorkflow:
    @workflow.run
    async def run(self, *given: Any) -> None:
        delivery = payloads.read_input(DeliveryRef, given)
        try:
            await workflow.execute_activity(stubs.deliver, delivery, summary="Send the message", **policies.webhook())
        except ActivityError:
            await workflow.execute_activity(stubs.give_up_delivery, delivery, summary="Give up", **policies.store())
            raise
