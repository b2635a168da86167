"""What is known of the workers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from duracrawl.model.messages import ESSENTIAL_ROLES, Role

SPARE_SUFFIX = "+spare"  # In the name of a worker that leaves when idle.


@dataclass(frozen=True, kw_only=True)
class WorkerOptions:
    roles: tuple[Role, ...] = ESSENTIAL_ROLES
    takes_any_role: bool = False
    max_connections: int = 256
    idle_exit: bool = False
    drain_seconds: float = 20
    metrics: tuple[str, int] | None = None


@dataclass(frozen=True, kw_only=True)
class HeldBatch:
    crawl: str
    site: str
    activity: str
    progress: str


@dataclass(frozen=True, kw_only=True)
class WorkerStatus:
    name: str
    roles: list[Role]
    started_at: datetime | None  # None until Temporal has had its first heartbeat.
    seen_at: datetime
    holds: list[HeldBatch] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Roster:
    workers: list[WorkerStatus] = field(default_factory=list)
    missing: list[Role] = field(default_factory=lambda: list(ESSENTIAL_ROLES))  # The needed roles that no worker has.
    # For each role: the tasks that wait for a worker, and the seconds that the oldest has waited.
    backlog: dict[Role, int] = field(default_factory=dict)
    backlog_seconds: dict[Role, float] = field(default_factory=dict)

    def can_spare(self, name: str) -> bool:
        """Spare workers rely only on those before them in the alphabet, so they cannot all leave at once."""
        staying = [other for other in self.workers if other.name < name or not other.name.endswith(SPARE_SUFFIX)]
        own = {role for worker in self.workers if worker.name == name for role in worker.roles}
        return bool(own) and own <= {role for other in staying if other.name != name for role in other.roles}


def describe_missing(roles: Sequence[Role], task_queue: str) -> str:
    if set(roles) >= set(ESSENTIAL_ROLES):
        return f"No worker is on duty for the task queue {task_queue}, so crawls wait; start one with `crawl worker`."
    flags = " ".join(f"--role {role}" for role in roles)
    named = f"role{'s' * (len(roles) > 1)} {', '.join(roles)}"
    return f"No worker has the {named}, so crawls wait; start one with `crawl worker {flags}`."
