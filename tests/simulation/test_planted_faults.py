"""A simulation that finds nothing proves nothing, so each of these breaks the checkpoint and expects to be caught."""

import dataclasses
import math
import sys

import pytest
from sqlalchemy import text

from duracrawl.checkpoint.lost_batches import free_batches
from duracrawl.frontier import admission, limits
from duracrawl.frontier.alerts import alert_sites
from duracrawl.frontier.ledger import Ledger
from duracrawl.hosts.leases import end_lease, release_host
from duracrawl.hosts.robots import RobotsRules
from duracrawl.store.tally import count
from tests.simulation import world
from tests.simulation.every_order import A, linking_to, try_every_order
from tests.simulation.schedules import ScheduleFailed, play_family

MOST_FAMILIES = 100
PLANTED = []


def schedules_from(first):
    """A family that has shown a fault before only saves time, since the search goes on from there."""
    return lambda: [play_family(family) for family in range(first, first + MOST_FAMILIES)]


def a_short_cut_that_answers_last():
    """One schedule in a hundred has such a web, which would make for a long search."""
    long_way = {f"{A}2": linking_to(3), f"{A}3": linking_to(4), f"{A}4": linking_to(5), f"{A}5": linking_to()}
    try_every_order({A: linking_to(1, 2), f"{A}1": linking_to(4, stumbles=2), **long_way}, [A])


def caught_by(*promises, search=None):
    def register(plant):
        PLANTED.append(pytest.param(plant, promises, search or schedules_from(0), id=plant.__name__))
        return plant

    return register


def replace(monkeypatch, real, broken):
    """In every module that has imported it."""
    for name, module in list(sys.modules.items()):
        if name.startswith("duracrawl.") and vars(module).get(real.__name__) is real:
            monkeypatch.setattr(module, real.__name__, broken)


@caught_by("a repeat, a stale request or a crash before the commit changes nothing")
def the_sequence_fence_is_ignored(monkeypatch):
    def unfenced(database, segments, queue, request, real=world.checkpoint):
        with database.read() as session:
            last = session.scalar(text("SELECT sequence FROM sites WHERE epoch = :epoch"), {"epoch": request.epoch})
        return real(database, segments, queue, dataclasses.replace(request, sequence=0 if last is None else last + 1))

    monkeypatch.setattr(world, "checkpoint", unfenced)


@caught_by("--max-pages is never overshot", search=schedules_from(4))
def urls_in_flight_reserve_no_pages(monkeypatch):
    def pages_left(crawl, settings):
        return (settings.max_pages or math.inf) - count(crawl.tally, "completed")

    replace(monkeypatch, limits.pages_left_to_lease, pages_left)


@caught_by("no batch outlives its crawl", "a crawl always ends")
def a_new_epoch_frees_no_batches(monkeypatch):
    replace(monkeypatch, free_batches, lambda *_: None)


@caught_by("a host's concurrency holds", "a host's delay holds", search=schedules_from(1))
def a_lost_batchs_window_is_not_fenced(monkeypatch):
    replace(monkeypatch, end_lease, lambda session, batch: session.delete(batch))


@caught_by("a host's Retry-After holds", search=schedules_from(8))
def retry_after_is_forgotten(monkeypatch):
    def forgetful(session, batch, release):
        return release_host(session, batch, dataclasses.replace(release, slow_until=0))

    replace(monkeypatch, release_host, forgetful)


@caught_by("pages and depths are the model's", search=a_short_cut_that_answers_last)
def a_shorter_way_is_not_passed_on(monkeypatch):
    monkeypatch.setattr(admission, "_improve", lambda *arguments, real=admission._improve: real(*arguments)[:0])


@caught_by(
    "a crawl always ends", "every URL reaches an outcome", "pages and depths are the model's", search=schedules_from(1)
)
def another_site_is_not_told_of_new_urls(monkeypatch):
    replace(monkeypatch, alert_sites, lambda *_: False)


@caught_by("counters equal rows", search=schedules_from(1))
def a_retry_is_not_counted(monkeypatch):
    def move(ledger, row, *arguments, real=Ledger.move, **options):
        if row.state == "retrying":
            row.state, row.cause = "pending", ""
        real(ledger, row, *arguments, **options)

    monkeypatch.setattr(Ledger, "move", move)


@caught_by("nothing forbidden or excluded is leased", search=schedules_from(1))
def robots_txt_forbids_nothing(monkeypatch):
    monkeypatch.setattr(RobotsRules, "allows", lambda *_: True)


@pytest.mark.parametrize(("plant", "promises", "search"), PLANTED)
def test_a_planted_fault_is_caught(plant, promises, search, monkeypatch):
    plant(monkeypatch)
    with pytest.raises(ScheduleFailed) as caught:
        search()
    print(f"{plant.__name__}: schedule {caught.value.number}, {caught.value.promise}")
    assert caught.value.promise in promises, str(caught.value)
