"""Every timeout and retry policy.

These cover our own faults: a dead worker, a locked database, a full disk. They use up no URL's attempts, and go
on until the cause is removed. Only an error that nobody foresaw ends them; `activities/attempt.py` decides that. A
site's faults are retried by the frontier instead, one URL at a time.
"""

from datetime import timedelta
from typing import NotRequired, TypedDict

from temporalio import workflow
from temporalio.common import RetryPolicy

with workflow.unsafe.imports_passed_through():
    from duracrawl.model.messages import Role
    from duracrawl.temporal.names import role_queue

# How long a crawl stands still after its worker dies. Temporal's defaults are 10 s and more. The workflow task
# timeout is the third of the kind; it is in duracrawl.temporal.names, because whoever starts a workflow has to set it.
HEARTBEAT_TIMEOUT = timedelta(seconds=7)
STICKY_QUEUE_TIMEOUT = timedelta(seconds=2)
# The SDK would send heartbeats rarely, and a pause reaches a fetch only in the reply to one.
HEARTBEAT_THROTTLE = timedelta(milliseconds=500)

# Workflow tasks share one core. More at once would all be late for their timeout together.
WORKFLOW_TASKS_AT_ONCE = 20
CACHED_WORKFLOWS = 2000

STORE_TIMEOUT = timedelta(minutes=30)
FETCH_TIMEOUT_MARGIN = timedelta(minutes=2)  # On top of the batch's window and its last request's timeout.
PARSE_TIMEOUT = timedelta(hours=24)  # Each page has its own limit, and a dead worker is found by its heartbeats.
OWN_BROWSER_WAIT = timedelta(seconds=10)

OWN_FAULTS = RetryPolicy(
    initial_interval=timedelta(milliseconds=500), backoff_coefficient=2, maximum_interval=timedelta(seconds=10)
)

# A webhook's receiver may be down for a weekend.
RECEIVER_FAULTS = RetryPolicy(
    initial_interval=timedelta(seconds=1), backoff_coefficient=2, maximum_interval=timedelta(minutes=10)
)
WEBHOOK_PATIENCE = timedelta(days=3)
DEAD_LETTERS_SHOWN_FOR = timedelta(days=30)  # `crawl retry` still works afterwards.

# How long a site's workflow from an earlier run of its crawl gets to leave, before its id is tried again.
ORPHAN_WAIT = timedelta(seconds=1)
# Temporal tells a workflow of a terminated child only in the run that started it, so later runs have to ask.
SITE_CHECK_SECONDS = 60
SITE_CHECK_SECONDS_AT_REST = 3600
RUN_CHECK = timedelta(hours=1)  # A scheduled run is told when its crawl ends. This is for news that got lost.
SCHEDULE_COPY_SECONDS = 15  # How often the embedded worker looks for changes to schedules in Temporal.
REVIVE_SECONDS = 60  # How often each store worker of a fleet looks for crawls whose workflow is gone.
# With this many sites running, news is gathered for a moment, so that one plan answers several.
MANY_SITES = 20
GATHER_NEWS = timedelta(milliseconds=500)
SIGNALS_AT_ONCE = 100  # Keeps one workflow task short.


class ActivityOptions(TypedDict):
    task_queue: str
    start_to_close_timeout: timedelta
    schedule_to_close_timeout: NotRequired[timedelta]
    schedule_to_start_timeout: NotRequired[timedelta]
    heartbeat_timeout: timedelta
    retry_policy: RetryPolicy
    cancellation_type: workflow.ActivityCancellationType


def store() -> ActivityOptions:
    return _options("store", STORE_TIMEOUT)


def fetch(batch_seconds: float) -> ActivityOptions:
    return _options("fetch", timedelta(seconds=max(batch_seconds, 0)) + FETCH_TIMEOUT_MARGIN)


def parse() -> ActivityOptions:
    return _options("parse", PARSE_TIMEOUT)


def render() -> ActivityOptions:
    return _options("browser", PARSE_TIMEOUT)


def render_on(own_queue: str) -> ActivityOptions:
    """One try, after which the site moves to another worker."""
    once = RetryPolicy(maximum_attempts=1)
    return render() | {"task_queue": own_queue, "schedule_to_start_timeout": OWN_BROWSER_WAIT, "retry_policy": once}


def webhook() -> ActivityOptions:
    return store() | {"retry_policy": RECEIVER_FAULTS, "schedule_to_close_timeout": WEBHOOK_PATIENCE}


def _options(role: Role, timeout: timedelta) -> ActivityOptions:
    return ActivityOptions(
        task_queue=role_queue(workflow.info().task_queue, role),
        start_to_close_timeout=timeout,
        heartbeat_timeout=HEARTBEAT_TIMEOUT,
        retry_policy=OWN_FAULTS,
        # A cancelled fetch returns what it has.
        cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    )
