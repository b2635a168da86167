"""Every activity's name, input and output. Workflows call these stubs, and `activities/` implements them."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from temporalio import activity

from duracrawl.model.messages import (
    BatchOutput,
    CheckpointInput,
    CheckpointReply,
    ControlInput,
    CrawlRef,
    CreateInput,
    DeliveryRef,
    LeasedBatch,
    Plan,
    PlanInput,
    RenderInput,
    ReparseStep,
    ScheduledRun,
    ScheduleRef,
    SiteCheck,
    StoppedSites,
)

Input = TypeVar("Input")
Output = TypeVar("Output")
Method = Callable[[Any, Input], Awaitable[Output]]

_STORED_NAMES = {"check_sites": "roll_call"}  # As histories have them.


def implements(stub: Callable[[Input], Awaitable[Output]]) -> Callable[[Method[Input, Output]], Method[Input, Output]]:
    """Makes a method the stub's activity. mypy checks that their types agree."""
    return activity.defn(name=_STORED_NAMES.get(stub.__name__, stub.__name__))


@activity.defn
async def checkpoint(request: CheckpointInput) -> CheckpointReply:
    """Commit a site's finished batches, and lease its next ones."""
    raise NotImplementedError


@activity.defn
async def fetch(batch: LeasedBatch) -> BatchOutput:
    """Request a batch's URLs, and archive the responses."""
    raise NotImplementedError


@activity.defn
async def parse(fetched: BatchOutput) -> BatchOutput:
    """Find the text and the links in a batch's responses."""
    raise NotImplementedError


@activity.defn
async def render(request: RenderInput) -> BatchOutput:
    """Run the scripts of the pages that need a browser."""
    raise NotImplementedError


@activity.defn
async def create(request: CreateInput) -> CrawlRef:
    """Record a crawl that was started in the Web UI."""
    raise NotImplementedError


@activity.defn
async def control(request: ControlInput) -> None:
    """Record a command that came as a signal, or a fault."""
    raise NotImplementedError


@activity.defn
async def plan(request: PlanInput) -> Plan:
    """Choose which of a crawl's sites run."""
    raise NotImplementedError


@activity.defn(name=_STORED_NAMES["check_sites"])
async def check_sites(check: SiteCheck) -> StoppedSites:
    """Find out which of these sites have no running workflow."""
    raise NotImplementedError


@activity.defn
async def close(crawl: CrawlRef) -> None:
    """Clean up after a crawl's end, and start its webhooks."""
    raise NotImplementedError


@activity.defn
async def cancel_caller(crawl: CrawlRef) -> None:
    """Cancel the run that calls this. A run can close as cancelled only when asked to, and cannot ask itself."""
    raise NotImplementedError


@activity.defn
async def wake_crawl(crawl: CrawlRef) -> None:
    """Start or wake a crawl's workflow."""
    raise NotImplementedError


@activity.defn
async def reparse_step(request: ReparseStep) -> ReparseStep:
    """Store a stretch of reparsed pages, and choose the next."""
    raise NotImplementedError


@activity.defn
async def begin_run(schedule: ScheduleRef) -> str:
    """As `open_run`, for a workflow of the first release, which does not wait for the crawl."""
    raise NotImplementedError


@activity.defn
async def open_run(schedule: ScheduleRef) -> ScheduledRun:
    """Record a schedule's next crawl, unless the last is unfinished."""
    raise NotImplementedError


@activity.defn
async def check_run(run: ScheduledRun) -> ScheduledRun:
    """Read the state of its crawl."""
    raise NotImplementedError


@activity.defn
async def deliver(delivery: DeliveryRef) -> None:
    """Send a webhook message once."""
    raise NotImplementedError


@activity.defn
async def give_up_delivery(delivery: DeliveryRef) -> None:
    """Drop a webhook message, with a note on its crawl."""
    raise NotImplementedError
