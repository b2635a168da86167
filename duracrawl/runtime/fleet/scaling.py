"""How many workers are needed. Pure decisions: the caller brings the facts and the time."""

import heapq
import math
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass

from duracrawl.runtime.fleet.backlog import Backlog
from duracrawl.runtime.fleet.workers import Roster

_SHORTEST_HORIZON = 0.1  # Of the target: what a crawl that is late gets for its backlog.
_SATURATED_SECONDS = 5  # Tasks that wait this long show that the workers are going as fast as they can.
_STEADY_SECONDS = 60  # The time that a crawl's speed takes to reflect a change of workers.


@dataclass(frozen=True, kw_only=True)
class Goal:
    finish_within: float
    least: int
    most: int
    worker_speed: float  # URLs a second, until it has been measured.
    worker_connections: int
    cool_down: float
    default_max_sites: int


def workers_needed(backlogs: Sequence[Backlog], goal: Goal, worker_speed: float) -> int:
    """For each crawl to end within the goal of its start, or as soon after as its hosts allow."""
    speeds: defaultdict[str, float] = defaultdict(float)
    top_speeds: dict[str, float] = {}
    batches = 0
    for backlog in backlogs:
        horizon = max(goal.finish_within - backlog.elapsed, goal.finish_within * _SHORTEST_HORIZON)
        slots = backlog.max_sites or goal.default_max_sites
        wanted = [min(site.urls / horizon, site.top_speed) for site in backlog.sites]
        # A site at a tenth of its top speed needs a slot for a tenth of the time.
        slots_wanted = sum(speed / site.top_speed for speed, site in zip(wanted, backlog.sites, strict=True))
        for speed, site in zip(wanted, backlog.sites, strict=True):
            speeds[site.site] += speed * min(slots / slots_wanted, 1)
            top_speeds[site.site] = max(top_speeds.get(site.site, 0), site.top_speed)
        batches += sum(heapq.nlargest(slots, (site.batches for site in backlog.sites)))
    # Crawls of one host share its pace.
    total_speed = sum(min(speed, top_speeds[site]) for site, speed in speeds.items())
    connections = sum(min(speed / top_speeds[site], 1) for site, speed in speeds.items())
    needed = max(total_speed / worker_speed, connections / goal.worker_connections)
    return min(math.ceil(round(needed, 6)), batches)


class Scaler:
    """Goes up at once, and down only to the most that was needed during the cool-down."""

    def __init__(self, goal: Goal) -> None:
        self._goal, self.worker_speed = goal, goal.worker_speed
        self._needs: deque[tuple[float, int]] = deque()
        self._workers, self._steady_since = -1, 0.0

    def wanted(self, backlogs: Sequence[Backlog], roster: Roster, now: float) -> int:
        workers = sum(1 for worker in roster.workers if {"fetch", "parse"} & set(worker.roles))
        if not self._needs:  # So that restarting the autoscaler takes no workers from a crawl.
            self._needs.append((now, workers))
        if workers != self._workers:
            self._workers, self._steady_since = workers, now
        if workers and not roster.missing and now >= self._steady_since + _STEADY_SECONDS:
            self._learn_speed(sum(backlog.speed for backlog in backlogs) / workers, roster)
        # Even a crawl that only waits for a retry needs someone to keep its timer.
        has_work = bool(backlogs) or any(roster.backlog.values())
        self._needs.append((now, max(workers_needed(backlogs, self._goal, self.worker_speed), int(has_work))))
        while len(self._needs) > 1 and self._needs[0][0] <= now - self._goal.cool_down:
            self._needs.popleft()
        return min(max(self._goal.least, *(need for _, need in self._needs)), self._goal.most)

    def _learn_speed(self, observed: float, roster: Roster) -> None:
        # Only these two queues: more workers do not help a database or a Temporal that is behind.
        waited = max(roster.backlog_seconds.get("fetch", 0), roster.backlog_seconds.get("parse", 0))
        if observed > self.worker_speed or (waited >= _SATURATED_SECONDS and observed >= 1):
            self.worker_speed = observed
