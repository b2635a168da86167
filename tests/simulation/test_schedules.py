"""DURACRAWL_TEST_SCHEDULES=5000 plays that many schedules, and DURACRAWL_TEST_REPLAY=123 shows one again."""

import math
import os
import time

import pytest

from tests.simulation.schedules import FAMILY, play_family, replay

REPLAY = os.environ.get("DURACRAWL_TEST_REPLAY")
FAMILIES = math.ceil(int(os.environ.get("DURACRAWL_TEST_SCHEDULES", 20)) / FAMILY)
PARTS = max(min(FAMILIES, 4), math.ceil(FAMILIES / 20))  # For xdist to spread, and each well within the timeout.


@pytest.mark.parametrize("part", range(PARTS))
def test_the_promises_hold_after_every_move(part):
    started = time.process_time()
    moves = [played.new_moves for family in range(part, FAMILIES, PARTS) for played in play_family(family)]
    print(f"{len(moves)} schedules with {sum(moves)} moves of their own in {time.process_time() - started:.1f} CPU s")


def test_a_number_gives_the_same_schedule_again():
    first, second = (replay(int(REPLAY or 1)).world.moves for _ in range(2))
    print(*first, sep="\n")
    assert first == second
