import asyncio
import sys
from pathlib import Path

import pytest

from duracrawl.model.errors import ServiceUnavailable
from duracrawl.model.parsing import ParseJob
from duracrawl.parse.pool import ParserPool, PoisonPage

FAULTY = [sys.executable, "-P", str(Path(__file__).parents[1] / "support/faulty_parser.py")]


def job(name):
    return ParseJob(url=f"http://a.test/{name}", body=f"<title>{name}</title>".encode(), text_format="none")


async def test_pages_sent_ahead_get_their_own_answers_despite_crashes_and_cancellations():
    names = ["crashes" if number == 70 else str(number) for number in range(200)]
    pool = ParserPool(30, FAULTY)
    try:
        orders = [asyncio.create_task(pool.parse(job(name))) for name in names]
        await orders[20]
        given_up = {number for number in range(21, 200, 3) if orders[number].cancel()}
        answers = await asyncio.gather(*orders, return_exceptions=True)
    finally:
        await pool.close()
    assert given_up and isinstance(answers[70], PoisonPage)
    others = sorted(set(range(200)) - given_up - {70})
    assert [answers[number].title for number in others] == [names[number] for number in others]


async def test_a_parser_that_waits_for_the_cpu_is_not_taken_for_hung():
    pool = ParserPool(0.5, FAULTY)
    try:
        assert (await pool.parse(job("starves"))).title == "starves"
    finally:
        await pool.close()


async def test_a_parser_that_escapes_the_limit_on_cpu_time_is_still_ended():
    pool = ParserPool(0.05, FAULTY)
    try:
        with pytest.raises(PoisonPage, match="hung"):
            await pool.parse(job("dawdles"))
    finally:
        await pool.close()


async def test_a_parser_that_cannot_start_is_our_fault_and_no_pages():
    pool = ParserPool(30, [sys.executable, "-c", "pass"])
    errors = await asyncio.gather(*(pool.parse(job(number)) for number in range(3)), return_exceptions=True)
    await pool.close()
    assert [type(error) for error in errors] == [ServiceUnavailable] * 3
