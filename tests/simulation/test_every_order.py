import time

import pytest

from tests.simulation import faults
from tests.simulation.every_order import EveryOrder
from tests.simulation.machine import seed, simulated
from tests.simulation.web import Resource, Robots, Web
from tests.simulation.world import World

A, B = "http://a.test/", "http://b.test/"


def try_every_order(links, seeds, faults=(), **settings):
    resources = {url: Resource(links=tuple(targets)) for url, targets in links.items()}
    started, orders = time.process_time(), EveryOrder(faults)
    with simulated():
        seed(0)
        world = World(Web(resources, {"a.test": Robots(), "b.test": Robots()}, listed=()))
        world.start_crawl(seeds, {"scope": "host", "delay": 0, "concurrency": 2, "sitemaps": False, **settings})
        schedules = orders.schedules_from(world)
    print(f"{schedules} schedules through {orders.moves_made} moves in {time.process_time() - started:.1f} CPU s")
    return schedules


def test_two_sites_that_race_for_the_last_page_in_every_order():
    assert try_every_order({A: [], B: []}, [A, B], max_pages=1) > 100


@pytest.mark.thorough
def test_a_site_that_finds_work_for_another_in_every_order():
    assert try_every_order({A: [f"{A}1"], B: [f"{A}1"], f"{A}1": []}, [A, B]) > 1000


@pytest.mark.thorough
@pytest.mark.parametrize("fault", [faults.crash_a_worker, faults.kill_a_checkpoint, faults.reset_a_site])
def test_a_fault_at_every_moment_of_every_order(fault):
    links = {A: [f"{A}1", f"{A}2"], f"{A}1": [f"{A}3"], f"{A}2": [f"{A}3", f"{A}1"], f"{A}3": []}
    assert try_every_order(links, [A], [fault]) > 100
