import pytest

from tests.simulation import faults
from tests.simulation.every_order import A, B, linking_to, try_every_order


def test_two_sites_that_race_for_the_last_page_in_every_order():
    assert try_every_order({A: linking_to(), B: linking_to()}, [A, B], max_pages=1) > 100


@pytest.mark.thorough
def test_a_site_that_finds_work_for_another_in_every_order():
    assert try_every_order({A: linking_to(1), B: linking_to(1), f"{A}1": linking_to()}, [A, B]) > 1000


@pytest.mark.thorough
@pytest.mark.parametrize("carries", [0, 1])
@pytest.mark.parametrize("fault", [faults.crash_a_worker, faults.kill_a_checkpoint])
def test_a_fault_at_every_moment_of_every_order(fault, carries):
    web = {A: linking_to(1, 2), f"{A}1": linking_to(3), f"{A}2": linking_to(3, 1), f"{A}3": linking_to()}
    assert try_every_order(web, [A], [fault], carries) > (3 if carries else 100)
