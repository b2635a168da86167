"""Schedules that once broke a promise, cut down to the moves that matter."""

import pytest

from duracrawl.crawls import control
from duracrawl.frontier.crawl_state import pause
from tests.simulation.ending import check_the_end, take_up_again
from tests.simulation.machine import Clock, seed, simulated
from tests.simulation.web import Resource, Robots, Web
from tests.simulation.world import World

HOME, LISTED = "http://a.test/0.html", "http://a.test/1.html"


def play_on(world):
    while moves := world.possible_moves():
        Clock.now += 0.02
        moves[0][0](*moves[0][1:])


def start(**settings):
    seed(0)
    world = World(Web({HOME: Resource(), LISTED: Resource()}, {"a.test": Robots()}, (LISTED,)))
    world.start_crawl([HOME], {"scope": "host", "delay": 1, "concurrency": 1, "sitemaps": False, **settings})
    world.plan(world.crawls["c1"])
    return world


def a_late_claim_swallows_a_wake_up(world):
    [site] = world.sites
    world.checkpoint(site)
    world.abandon(site)
    Clock.now += 20
    world.checkpoint(site)
    world.command("c1", pause)
    play_on(world)
    world.command("c1", control.resume)
    world.send(world.sent[0])


def two_late_claims_rewind_the_live_epoch(world):
    [site] = world.sites
    site.is_history_full = True
    world.checkpoint(site)
    world.checkpoint(site)
    world.send(world.sent[0])
    world.send(world.sent[1])


def a_lifted_limit_leaves_a_sitemap_unread(world):
    play_on(world)
    world.command("c1", control.update, {"max_pages": None}, [])


@pytest.mark.parametrize(
    ("moves", "settings"),
    [
        (a_late_claim_swallows_a_wake_up, {}),
        (two_late_claims_rewind_the_live_epoch, {}),
        (a_lifted_limit_leaves_a_sitemap_unread, {"max_pages": 1, "sitemaps": True}),
    ],
)
def test_the_crawl_still_ends_with_all_of_its_pages(moves, settings):
    with simulated():
        moves(world := start(**settings))
        play_on(world)
        take_up_again(world)
        check_the_end(world)
