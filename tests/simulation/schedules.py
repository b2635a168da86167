"""Running numbered schedules. A schedule is one order of moves, from the start of its crawls to their end.

The real checkpoint costs milliseconds, so schedules come in families that share a web and its crawls. The first of a
family starts from nothing. Each other one takes up a moment that an earlier one passed through, and disturbs it there.
"""

from dataclasses import dataclass

from tests.simulation.ending import check_the_end, take_up_again
from tests.simulation.faults import disturb
from tests.simulation.machine import Clock, LeakyQueue, dice, seed, simulated
from tests.simulation.promises import require
from tests.simulation.web import make_crawl, make_web
from tests.simulation.world import World

FAMILY = 10
MOST_MOVES = 1000
_MOVE_SECONDS = 0.02


class ScheduleFailed(AssertionError):
    def __init__(self, number, world, error):
        web = [f"{name}: {what}" for name, what in (world.web.resources | world.web.robots).items()]
        lines = [*web, *world.moves, repr(error)]
        if number is not None:
            lines.append(f"Replay it: DURACRAWL_TEST_REPLAY={number} scripts/test -n0 -s tests/simulation -k again")
        super().__init__("\n".join([f"Schedule {number}:" if number is not None else "In this order:", *lines]))
        self.number, self.promise = number, getattr(error, "promise", repr(error))


@dataclass
class Played:
    world: World
    new_moves: int  # Those that it does not share with an earlier schedule.


def play_family(family, size=FAMILY):
    """Returns its first schedules, whose numbers start at `family * FAMILY`."""
    played, moments = [], []
    with simulated():
        for number in range(family * FAMILY, family * FAMILY + size):
            seed(number)
            world = World.thaw(dice.choice(moments)) if moments else _new_world()
            shared = len(world.moves)
            try:
                _play(world, moments)
            except Exception as error:
                raise ScheduleFailed(number, world, error) from error
            played.append(Played(world, len(world.moves) - shared))
    return played


def replay(number):
    return play_family(number // FAMILY, number % FAMILY + 1)[-1]


def _new_world():
    return World(make_web(dice), dice.choice((None, None, LeakyQueue(0), LeakyQueue(0.2))), dice.choice((0, 0.5, 0.9)))


def _play(world, moments):
    if world.crawls:
        disturb(world)
    else:
        for _ in range(dice.choice((1, 1, 1, 2))):
            world.start_crawl(*make_crawl(dice, world.web))
    # Faults that matter tend to need each other, so they come close together.
    faults_left, limit = dice.choice((0, 1, 2, 3)), len(world.moves) + MOST_MOVES
    while len(world.moves) < limit:
        Clock.now += _MOVE_SECONDS
        if faults_left and dice.random() < 0.25:
            faults_left -= 1
            disturb(world)
        elif moves := world.possible_moves():
            move, *arguments = dice.choice(moves)
            move(*arguments)
            if dice.random() < 0.2:
                moments.append(world.freeze())
        elif not take_up_again(world):
            check_the_end(world)
            return
    require(False, "a crawl always ends", f"within {MOST_MOVES} moves")
