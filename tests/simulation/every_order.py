"""Trying every order of a tiny crawl's moves. Orders that come to the same state share all that follows it."""

import time

from tests.simulation.ending import check_the_end, take_up_again
from tests.simulation.fetching import Fetch
from tests.simulation.machine import Clock, seed, simulated
from tests.simulation.schedules import ScheduleFailed
from tests.simulation.web import Resource, Robots, Web
from tests.simulation.workflows import SiteRun
from tests.simulation.world import World

A, B = "http://a.test/", "http://b.test/"


def linking_to(*pages_of_a, **behaviour):
    return Resource(links=tuple(f"{A}{page}" for page in pages_of_a), **behaviour)


def try_every_order(resources, seeds, faults=(), carries=0, **settings):
    """Returns how many there are."""
    started, orders = time.process_time(), EveryOrder(faults)
    with simulated():
        seed(0)
        world = World(Web(resources, {"a.test": Robots(), "b.test": Robots()}, listed=()), carries=carries)
        world.start_crawl(seeds, {"scope": "host", "delay": 0, "concurrency": 2, "sitemaps": False, **settings})
        schedules = orders.schedules_from(world)
    print(f"{schedules} schedules through {orders.moves_made} moves in {time.process_time() - started:.1f} CPU s")
    return schedules


class EveryOrder:
    def __init__(self, faults=()):
        """Besides the orders with no fault, there are those with one of `faults` at any moment."""
        self._faults, self._ways_on = faults, {}
        self.moves_made = 0

    def schedules_from(self, world):
        """How many there are. All their moves have been made and checked."""
        if (state := _state_of(world)) not in self._ways_on:
            frozen, moves = world.freeze(), len(world.possible_moves())
            choices = [*range(moves), *(() if world.faults else self._faults)] if moves else [None]
            self._ways_on[state] = sum(self._after(World.thaw(frozen), choice) for choice in choices)
        return self._ways_on[state]

    def _after(self, world, choice):
        try:
            if isinstance(choice, int):
                move, *arguments = world.possible_moves()[choice]
                seed(repr((move.__name__, *map(_name_of, arguments[-1:]))))
                move(*arguments)
            elif choice:
                seed(len(world.sent))
                world.faults[choice.__name__] += 1
                if choice(world) is False:
                    return 0
            elif not take_up_again(world):
                check_the_end(world)
                return 1
        except Exception as error:
            raise ScheduleFailed(None, world, error) from error
        self.moves_made += 1
        return self.schedules_from(world)


def _name_of(mover):
    """What a move draws, such as a segment's key, depends on who makes it and not on when, or no orders would meet."""
    if isinstance(mover, SiteRun):
        return mover.epoch, mover.sequence, bool(mover.unanswered), mover.carrying and mover.carrying.step
    return mover.batch.id if isinstance(mover, Fetch) else None


def _state_of(world):
    """Events are left out: they record the order that led here, and no step reads them."""
    tables = {name: rows for name, rows in world.promises.tables.items() if name != "events"}
    runs = [{**vars(crawl), "sites": sorted(crawl.sites)} for crawl in world.crawls.values()]
    runs += [{**vars(site), "fetches": list(map(vars, site.fetches))} for site in sorted(world.sites, key=str)]
    runs += map(vars, world.strays)
    outside = sorted(world.segments.files.items()), sorted(world.servers.requests.items())
    return repr((tables, runs, outside, Clock.now, bool(world.faults)))
