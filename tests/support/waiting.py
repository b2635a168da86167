import asyncio
import inspect
import time


async def eventually(condition, seconds=90):
    """The first true value of `condition`, which may be async. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while True:
        asked_at = time.monotonic()
        value = condition()
        if value := (await value if inspect.isawaitable(value) else value):
            return value
        assert time.monotonic() < deadline, f"Still not true: {inspect.getsource(condition).strip()}"
        # A costly condition must leave the CPU to what it waits for.
        await asyncio.sleep(min(0.05 + 20 * (time.monotonic() - asked_at), 0.25))
