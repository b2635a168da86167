"""The payloads that pass through Temporal: ids, counts and segment keys, never pages or secrets.

Running crawls have these in their histories, so a new field needs a default.
"""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

HISTORY_EVENTS = 2000  # Workflows continue as new from this many on.

DELETED = "deleted"  # The state that a workflow reports for a crawl that is not in the database.
CRAWL_FAILED = "CrawlFailed"  # The type of the error with which the workflow of a failed crawl or site ends.
NO_SEEDS = 'The input has to name the seeds, as in {"seeds": ["example.com"]}.'


Role = Literal["workflow", "store", "fetch", "parse", "browser"]
ROLES: tuple[Role, ...] = get_args(Role)
ESSENTIAL_ROLES = ROLES[:-1]  # Only crawls that render need a browser.
Command = Literal["pause", "resume", "cancel", "retry", "fault"]


@dataclass(frozen=True, kw_only=True)
class CrawlRef:
    crawl_id: str


@dataclass(frozen=True, kw_only=True)
class ScheduleRef:
    name: str


@dataclass(frozen=True, kw_only=True)
class ScheduledRun:
    crawl_id: str = ""  # Empty if there is no crawl; `reason` then says why.
    is_own: bool = False  # Or else it is an earlier one, for which this run was skipped.
    state: str = ""
    reason: str = ""


@dataclass(frozen=True, kw_only=True)
class DeliveryRef:
    id: str


@dataclass(frozen=True, kw_only=True)
class CreateInput:
    """A crawl that was started in the Web UI."""

    crawl_id: str
    request: Any
    token: str  # The request key.


@dataclass(frozen=True, kw_only=True)
class ControlInput:
    crawl_id: str
    command: Command
    reason: str = ""


@dataclass(frozen=True, kw_only=True)
class FailureLine:
    url: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Progress:
    """What the Web UI shows of a crawl or a site."""

    state: str
    counts: dict[str, int] = field(default_factory=dict)
    note: str = ""
    failures: list[FailureLine] = field(default_factory=list)
    waiting_for: str = ""
    waiting_until: str = ""  # As it is shown.
    as_of: float = 0  # The crawl's last event, by which a report that was overtaken on its way is known.


@dataclass(frozen=True, kw_only=True)
class PlanInput:
    crawl_id: str
    running: list[str]
    now: float = 0
    run: str = ""  # The id of the workflow's run.
    had_ended: bool = False  # By this run's last plan.


@dataclass(frozen=True, kw_only=True)
class Plan:
    progress: Progress
    start: list[str] = field(default_factory=list)
    wake: list[str] = field(default_factory=list)
    interrupt: list[str] = field(default_factory=list)  # Those of them whose requests have to stop.
    dismiss: list[str] = field(default_factory=list)
    wake_in: float | None = None
    ended: bool = False
    is_taken_over: bool = False  # The crawl goes on, and the plan before this was another run's, or an end.
    history_limit: int = HISTORY_EVENTS
    searchable: bool = False


@dataclass(frozen=True, kw_only=True)
class Handover:
    """From one run of a crawl's workflow to the next."""

    running: list[str]
    roll_call_at: float = 0  # When it last checked on the sites of earlier runs.
    commands: list[ControlInput] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class SiteCheck:
    crawl_id: str
    sites: list[str]


@dataclass(frozen=True, kw_only=True)
class StoppedSites:
    ended: list[str] = field(default_factory=list)
    terminated: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class SiteInput:
    crawl_id: str
    site: str
    history_limit: int = HISTORY_EVENTS
    browser_queue: str = ""
    may_carry: bool = False  # Not in a run that an earlier release began.


@dataclass(frozen=True, kw_only=True)
class LeasedBatch:
    id: int
    manifest: str
    label: str
    seconds: float  # The longest that fetching can take.
    is_suspect: bool = False  # Of crashing workers.


@dataclass(frozen=True, kw_only=True)
class HostRelease:
    """A fetch has ended, so the rest of its window goes back to the host."""

    batch_id: int
    last_request_at: float = 0
    slow_until: float = 0
    answers: int = 0
    refusals: int = 0  # Answers that said "too many requests" or "unavailable".
    is_rate_limited: bool = False
    median_wait: float = 0
    late_by: float = 0  # How long after the start of its window a worker got to it.
    cookies_in: str | None = None  # The fetch's results, if it changed cookies. The next batch needs them.


@dataclass(frozen=True, kw_only=True)
class BatchOutput:
    """What fetch or parse made of a batch. Without results, its URLs go back to the frontier."""

    batch_id: int
    results: str | None = None
    to_parse: int = 0
    to_render: int = 0
    browser_queue: str = ""  # The own task queue of the worker that rendered it.
    seconds: float = 0
    crashed: bool = False
    fault: str = ""  # An error of our own, which cost the batch its results.
    outcomes: dict[str, int] = field(default_factory=dict)  # Of a fetch: its requests, by "ok" or cause of failure.
    release: HostRelease | None = None


@dataclass(frozen=True, kw_only=True)
class RenderInput:
    manifest: str
    parsed: BatchOutput


@dataclass(frozen=True, kw_only=True)
class ReparseStep:
    """A stretch of pages, on its way to the parsers or back. Without a reparse's id, there is none."""

    crawl_id: str
    token: str = ""  # The id of the reparse, by which steps of an earlier one are refused.
    span: list[int] = field(default_factory=list)  # The URL id before it, its last one, and its number of pages.
    batches: list[BatchOutput] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class CheckpointInput:
    crawl_id: str
    site: str
    epoch: str
    sequence: int  # 0 claims the site for this epoch.
    now: float
    releases: list[HostRelease] = field(default_factory=list)
    finished: list[BatchOutput] = field(default_factory=list)
    lease: bool = True
    pause_because: str = ""
    may_carry: bool = False  # Its activity may fetch and parse small batches itself, and commit them in further steps.
    step: int = 0
    has_crashed: bool = False  # An earlier attempt of its activity.

    def next_step(self, finished: list[BatchOutput], *, lease: bool = True) -> "CheckpointInput":
        releases = [output.release for output in finished if output.release]
        return replace(self, step=self.step + 1, releases=releases, finished=finished, lease=lease)


@dataclass(frozen=True, kw_only=True)
class CheckpointReply:
    stale: bool = False
    batches: list[LeasedBatch] = field(default_factory=list)
    stop_fetching: bool = False  # Applies to the batches of earlier replies.
    give_up_in: float | None = None  # Batches that are unfinished by then go back to the frontier.
    done: bool = False
    wake_in: float | None = None  # None means that only a batch or a signal can change anything.
    wake_crawl: bool = False
    progress: Progress | None = None
    crawl_progress: Progress | None = None
    step: int = 0
    is_carried: bool = False  # The site's batches stay with the activity.
    fetched: list[BatchOutput] = field(default_factory=list)  # What the activity had made of those that it hands over.


@dataclass(frozen=True, kw_only=True)
class DeadLetters:
    progress: Progress
    searchable: bool = False
