import asyncio
import inspect
import time


async def eventually(condition, seconds=90):
    """The first true value of `condition`, which may be async. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while True:
        value = condition()
        if value := (await value if inspect.isawaitable(value) else value):
            return value
        assert time.monotonic() < deadline, f"Still not true: {inspect.getsource(condition).strip()}"
        await asyncio.sleep(0.05)
