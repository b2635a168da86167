"""The moves that disturb a crawl: what breaks, and what its user does. Each returns False if it cannot happen now."""

import contextlib
import math

from duracrawl.crawls import control
from duracrawl.crawls.planning import stop_clocks
from duracrawl.frontier.crawl_state import pause
from duracrawl.model.messages import BatchOutput
from tests.simulation.machine import Clock, Killed, LeakyQueue, database, dice
from tests.simulation.web import make_change, make_crawl

FAULTS = {}
_PRONENESS = 20


def fault(weight=1, most=math.inf):
    def register(move):
        FAULTS[move] = weight, most
        return move

    return register


def disturb(world):
    # Each world is prone to a few of them, since a rare bug tends to need the same two or three again and again.
    world.prone_to = world.prone_to or dice.choices(list(FAULTS), [weight for weight, _ in FAULTS.values()], k=3)
    allowed = {
        move: weight + _PRONENESS * world.prone_to.count(move)
        for move, (weight, most) in FAULTS.items()
        if world.faults[move.__name__] < most
    }
    while (move := dice.choices(list(allowed), list(allowed.values()))[0])(world) is False:
        del allowed[move]
    world.faults[move.__name__] += 1


def _any(choices):
    return dice.choice(choices) if choices else None


def _fetches(world):
    return [(site, fetch) for site in world.sites for fetch in site.fetches]


@fault(4, most=3)  # More could make a poison page of a good one.
def crash_a_worker(world):
    if not _fetches(world):
        return False
    site, fetch = _any(_fetches(world))
    is_only_cut_off = dice.random() < 0.5
    world.log(f"the worker of {fetch.batch.id} {'is cut off' if is_only_cut_off else 'dies'}")
    lost = BatchOutput(batch_id=fetch.batch.id, crashed=True)
    if site.carrying:
        world.sent.append(site.carrying.next_step([lost]))  # If it is only cut off, it may yet try to commit.
        fetches = site.lose_the_activity(has_crashed=True)
    else:
        site.fetches.remove(fetch)
        site.finished.append(lost)
        fetches = [fetch]
    world.strays += fetches if is_only_cut_off else []
    return True


@fault(2)
def cut_a_fetch_short(world):
    if not _fetches(world):
        return False
    _, fetch = _any(_fetches(world))
    world.log(f"the worker of {fetch.batch.id} shuts down")
    fetch.request(world.servers, 1)
    fetch.is_stopped = True
    return True


@fault(3, most=3)
def lose_results(world):
    if not (output := _any([each for site in world.sites for each in site.parsing + site.finished if each.results])):
        return False
    world.log(f"the results of {output.batch_id} are lost")
    world.segments.delete([output.results])
    return True


@fault(5)
def kill_a_checkpoint(world):
    if not (site := _any([site for site in world.sites if site.is_due])):
        return False
    moment = dice.choice(("before its commit", "before its manifests", "before its reply"))
    world.log(f"the next checkpoint dies {moment}")
    database().dies_before_commit = moment == "before its commit"
    world.segments.dies_on_write = moment == "before its manifests"
    try:
        with contextlib.suppress(Killed):
            world.send(site.request(may_carry=dice.random() < world.carries))
    finally:
        database().dies_before_commit = world.segments.dies_on_write = False
    if site.carrying:
        world.strays += site.lose_the_activity(has_crashed=False)
    return True


@fault(4)
def send_a_twin(world):
    if not world.sent:
        return False
    world.log("a late twin arrives")
    world.send(dice.choice(world.sent[-3:] if dice.random() < 0.5 else world.sent))
    return True


@fault(2)
def reset_a_site(world):
    if not (site := _any(world.sites)):
        return False
    world.log(f"the workflow of {site} is reset")
    world.abandon(site)
    return True


@fault()
def terminate_a_site(world):
    if not (site := _any(world.sites)):
        return False
    world.log(f"the workflow of {site} is terminated")
    world.abandon(site)
    world.crawls[site.crawl_id].site_ended(site.key)
    world.command(site.crawl_id, pause)
    return True


@fault()
def fill_a_history(world):
    if not (site := _any(world.sites)):
        return False
    world.log(f"the history of {site} is full")
    site.is_history_full = True
    return True


@fault()
def lose_temporal(world):
    world.log("Temporal loses all its workflows")
    for site in world.sites:
        world.abandon(site)
    stop_clocks(database())
    world.promises.check()
    for crawl in world.crawls.values():
        row = world.promises.crawl_row(crawl.id)
        crawl.sites, crawl.wake_at, crawl.is_woken = {}, math.inf, not row.closed and row.state != "paused"


@fault(2)
def lose_the_queue(world):
    world.log("the queue is lost")
    database().connection.execute("DELETE FROM queue")
    if world.queue:
        world.queue.sites.clear()
    world.promises.check()


@fault(0.5)
def swap_the_queue(world):
    world.log(f"the queue moves {'into' if world.queue else 'out of'} the database")
    world.queue = None if world.queue else LeakyQueue(0.2)


@fault(2)
def stall(world):
    Clock.now += dice.choice((3, 12, 45, 130, 130, 90_000))  # Past a window, a lease, a turn, a robots.txt.
    world.log("everything has stood still")


@fault()
def take_the_web_down(world):
    world.servers.down_until = Clock.now + (seconds := dice.choice((0.5, 5, 100)))
    world.log(f"every host refuses connections for {seconds} s")


@fault(0.5, most=1)
def start_another_crawl(world):
    return len(world.crawls) < 2 and world.start_crawl(*make_crawl(dice, world.web))


@fault(4)
def give_a_command(world):
    crawl_id = dice.choice(list(world.crawls))
    is_halted = world.promises.crawl_row(crawl_id).state in ("paused", "cancelled")
    commands = [pause, pause, control.cancel, control.retry, *[control.resume] * (8 if is_halted else 1)]
    world.command(crawl_id, dice.choice(commands))


@fault(4)
def update_a_crawl(world):
    crawl_id = dice.choice(list(world.crawls))
    settings = world.promises.wishes[crawl_id].settings
    limits = [name for name in ("max_pages", "max_depth", "max_time", "include", "exclude") if settings.get(name)]
    if dice.random() < 0.25:
        world.command(crawl_id, control.update, {}, [dice.choice(list(world.web.resources))])
    elif limits and dice.random() < 0.5:
        world.command(crawl_id, control.update, {dice.choice(limits): None}, [])
    else:
        world.command(crawl_id, control.update, make_change(dice, settings), [])
