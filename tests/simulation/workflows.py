"""Stands in for the two workflows. As there, a step runs only on news or a timer, so a lost wake-up is a hang."""

import dataclasses
import math

from duracrawl.model.messages import CheckpointInput
from tests.simulation.machine import Clock


class SiteRun:
    def __init__(self, crawl_id, key, epoch):
        self.crawl_id, self.key = crawl_id, key
        self.is_leaving = self.is_history_full = False
        self.wake_at = math.inf
        self.begin(epoch)

    def __str__(self):
        return f"{self.crawl_id}/{self.key}"

    def begin(self, epoch):
        self.epoch, self.sequence = epoch, 0
        self.fetches, self.parsing = [], []
        self.releases, self.finished = [], []
        self.unanswered = None  # The request of a checkpoint that Temporal will try again.
        self.owes_a_wake = False
        self.carrying = None  # The latest step of a checkpoint's activity that has a batch itself.
        self.is_woken = self.has_pending = True

    @property
    def has_news(self):
        return bool(self.finished) or any(
            self.has_pending or each.refusals or each.slow_until for each in self.releases
        )

    @property
    def is_due(self):
        if self.carrying:
            return bool(self.finished) or Clock.now >= self.wake_at
        return bool(self.unanswered) or self.is_woken or self.has_news or Clock.now >= self.wake_at

    def request(self, may_carry=False):
        if self.carrying:
            finished, self.releases, self.finished = self.finished, [], []
            return self.carrying.next_step(finished, lease=may_carry)
        if self.unanswered:
            self.unanswered = dataclasses.replace(self.unanswered, may_carry=False)
        else:
            self.unanswered = CheckpointInput(
                crawl_id=self.crawl_id,
                site=self.key,
                epoch=self.epoch,
                sequence=self.sequence,
                now=Clock.now,
                releases=self.releases,
                finished=self.finished,
                lease=(may_lease := not (self.is_leaving or self.is_history_full)),
                may_carry=may_carry and may_lease and not (self.fetches or self.parsing),
            )
            self.sequence, self.releases, self.finished, self.is_woken = self.sequence + 1, [], [], False
        return self.unanswered

    def receive(self, request, reply, fetches):
        """Returns whether this run ends."""
        if reply.is_carried:
            for fetch in self.fetches if reply.stop_fetching else ():
                fetch.is_stopped = True
            self.carrying, self.fetches = request, self.fetches + fetches
            self.wake_at, self.owes_a_wake = _after(reply.wake_in if request.lease else None), reply.wake_crawl
            return False
        if self.carrying:  # Any fetch that it still has was taken back.
            self.carrying, self.fetches, self.releases, self.finished = None, [], [], []
        may_lease, self.unanswered = self.unanswered.lease, None
        if reply.stop_fetching or self.is_leaving:
            for fetch in self.fetches:
                fetch.is_stopped = True
        self.fetches += fetches
        self.has_pending = not reply.progress or reply.progress.counts["pending"] > 0
        self.wake_at = _after(reply.wake_in if may_lease else None)
        return not self.is_woken and (reply.done or not (may_lease or self.fetches or self.parsing or self.has_news))

    def lose_the_activity(self, *, has_crashed):
        """Returns its fetches. Its retry takes their batches back."""
        fetches, self.fetches, self.releases, self.finished, self.carrying = self.fetches, [], [], [], None
        self.unanswered = dataclasses.replace(self.unanswered, has_crashed=has_crashed)
        return fetches


class CrawlRun:
    def __init__(self, crawl_id):
        self.id, self.sites = crawl_id, {}
        self.is_woken, self.wake_at = True, math.inf

    def __str__(self):
        return self.id

    @property
    def is_due(self):
        return self.is_woken or Clock.now >= self.wake_at

    def receive(self, plan, new_epoch):
        self.is_woken, self.wake_at = False, _after(plan.wake_in)
        for key, site in self.sites.items():
            site.is_leaving |= key in plan.dismiss
            site.is_woken |= key in plan.dismiss or key in plan.wake
            for fetch in site.fetches if site.carrying and key in plan.dismiss + plan.interrupt else ():
                fetch.is_stopped = True
        for key in plan.start:
            self.sites[key] = SiteRun(self.id, key, new_epoch())

    def site_ended(self, key):
        del self.sites[key]
        self.is_woken = True


def _after(seconds):
    return math.inf if seconds is None else Clock.now + seconds
