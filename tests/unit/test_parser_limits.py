import asyncio
import contextlib
import sys

import pytest

from duracrawl.model.errors import ServiceUnavailable
from duracrawl.model.parsing import ParseJob
from duracrawl.parse.pool import PARSE_TRIES, ParserPool, PoisonPage

# It starts at once, since it imports no library for HTML. A page's title is the process that parsed it.
TOY_PARSER = """
import os
from duracrawl.model.parsing import ParsedPage
from duracrawl.parse.parser_process import serve

def parse(job):
    if job.url == "raises":
        raise ValueError
    return ParsedPage(title=str(os.getpid()), text=job.url)

serve(parse)
"""


@contextlib.asynccontextmanager
async def toy_pool(program=TOY_PARSER):
    pool = ParserPool(30, [sys.executable, "-c", program])
    try:
        yield pool
    finally:
        await pool.close()


def job(name):
    return ParseJob(url=name, body=b"")


async def test_every_try_counts_as_an_answer():
    async with toy_pool() as pool:
        await asyncio.gather(*(pool.parse(job("fine")) for _ in range(5)))
        with pytest.raises(PoisonPage):
            await pool.parse(job("raises"))
        assert pool.answers == 5 + PARSE_TRIES
    async with toy_pool("pass") as pool:
        with pytest.raises(ServiceUnavailable):
            await pool.parse(job("fine"))
        assert pool.answers == 1


def test_the_longest_silence_is_a_start_and_a_hang():
    assert ParserPool(30).longest_silence == pytest.approx(120 + 601.2)
