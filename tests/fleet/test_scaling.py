import pytest

from duracrawl import Roster, WorkerStatus
from duracrawl.model.messages import ROLES
from duracrawl.runtime.fleet.backlog import Backlog, SiteBacklog, read_backlogs
from duracrawl.runtime.fleet.scaling import Goal, Scaler, workers_needed
from duracrawl.runtime.fleet.workers import WorkerOptions
from tests.support.frontier import Frontier
from tests.support.site import Reply, tree

GOAL = Goal(
    finish_within=1000,
    least=1,
    most=20,
    worker_speed=50,
    worker_connections=WorkerOptions.max_connections,
    cool_down=300,
    default_max_sites=1000,
)


def backlog(sites, urls, top_speed, *, batches=1, elapsed=0, max_sites=None, speed=0):
    hosts = [SiteBacklog(site=f"{n}.test", urls=urls, top_speed=top_speed, batches=batches) for n in range(sites)]
    facts = {"max_sites": max_sites, "elapsed": elapsed, "speed": speed, "seconds_left": None}
    return Backlog(crawl_id="c", counts={}, urls=sites * urls, sites=hosts, **facts)


def roster(workers, waited=0):
    on_duty = [WorkerStatus(name=str(n), roles=list(ROLES), started_at=None, seen_at=None) for n in range(workers)]
    return Roster(workers=on_duty, missing=[], backlog_seconds={"parse": waited})


@pytest.mark.parametrize(
    ("backlogs", "workers"),
    [
        pytest.param([], 0, id="nothing to do"),
        pytest.param([backlog(1, 10**6, 1)], 1, id="one slow host"),
        pytest.param([backlog(500, 10**6, 1)], 10, id="many slow hosts"),
        pytest.param([backlog(500, 10**6, 1)] * 3, 10, id="three crawls of the same hosts"),
        pytest.param([backlog(500, 10**6, 1, max_sites=100)], 2, id="few slots"),
        pytest.param([backlog(500, 200, 1)], 2, id="time to spare"),
        pytest.param([backlog(500, 200, 1, elapsed=500)], 4, id="half the time gone"),
        pytest.param([backlog(500, 20, 1, elapsed=5000)], 2, id="late"),
        pytest.param([backlog(1, 10**6, 5000, batches=4)], 4, id="one fast host"),
        pytest.param([backlog(1000, 10**6, 0.01)], 4, id="connections rather than speed"),
    ],
)
def test_the_workers_needed_count_politeness(backlogs, workers):
    assert workers_needed(backlogs, GOAL, 50) == workers


def test_the_number_rises_at_once_and_falls_only_after_the_cool_down():
    scaler = Scaler(GOAL)
    hosts_by_time = {0: 0, 15: 300, 30: 100, 45: 300, 60: 100, 330: 0, 350: 0, 370: 0, 400: 5000}
    wanted = [scaler.wanted([backlog(n, 10**6, 1)] * bool(n), roster(1), now) for now, n in hosts_by_time.items()]
    assert wanted == [1, 6, 6, 6, 6, 6, 2, 1, 20]


def test_a_new_autoscaler_takes_no_workers_away_at_once():
    assert Scaler(GOAL).wanted([], roster(7), 0) == 7


def test_tasks_that_wait_show_how_fast_a_worker_really_is():
    scaler, backlogs = Scaler(GOAL), [backlog(100, 10**6, 1, speed=20)]
    assert [scaler.wanted(backlogs, roster(2, waited), now) for now, waited in ((0, 30), (70, 0), (80, 30))] == [
        2,
        2,
        10,
    ]


async def test_the_backlog_is_read_with_each_hosts_pace_and_the_crawls_limit(tmp_path, site, each_database):
    site.serve(tree(101, fanout=100))
    frontier = Frontier(tmp_path, site, delay=0.25, max_pages=41)
    await frontier.past_the_seed()
    [read] = read_backlogs(frontier.database)
    assert (read.urls, read.sites) == (40, [SiteBacklog(site=frontier.site, urls=40, top_speed=4, batches=1)])
    assert read.seconds_left >= 10


async def test_resources_count_in_the_backlog_whatever_the_limit_on_pages(tmp_path, site):
    site.serve({"/": Reply("<title>T</title><p>Boats" + "".join(f"<img src=/{number}.png>" for number in range(100)))})
    frontier = Frontier(tmp_path, site, delay=0.25, max_pages=1, resources=True)
    await frontier.past_the_seed()
    [read] = read_backlogs(frontier.database)
    assert (read.urls, [each.urls for each in read.sites]) == (100, [100])
