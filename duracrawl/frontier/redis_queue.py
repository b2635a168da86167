"""The queue on Redis: one sorted set per site."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from duracrawl.frontier.queue import Queued
from duracrawl.model.errors import InvalidInput, StorageError
from duracrawl.model.wording import printable

_TIMEOUT_SECONDS = 5


class RedisQueue:
    def __init__(self, url: str, namespace: str) -> None:
        self._namespace = namespace
        try:
            # Never retried: a checkpoint has to fail if Redis restarts under it, so that the next one sees the loss.
            self._redis: Any = redis.Redis.from_url(
                url,
                socket_timeout=_TIMEOUT_SECONDS,
                socket_connect_timeout=_TIMEOUT_SECONDS,
                retry=Retry(NoBackoff(), 0),
            )
        except ValueError:
            # Not chained: the error may quote the password.
            raise InvalidInput(
                "DURACRAWL_FRONTIER_URL is not a valid URL; write redis://:password@host:port/number."
            ) from None

    def push(self, site_id: int, entries: Iterable[Queued]) -> None:
        # Equal scores are ordered by their bytes, so these give the order of discovery.
        if ranks := {url_id.to_bytes(8): rank for rank, url_id in entries}:
            with _translating_errors():
                self._redis.zadd(self._key(site_id), ranks, lt=True)

    def pop(self, site_id: int, count: int) -> list[Queued]:
        with _translating_errors():
            popped = self._redis.zpopmin(self._key(site_id), count)
        return [Queued(int(rank), int.from_bytes(member)) for member, rank in popped]

    def clear(self, site_id: int) -> None:
        with _translating_errors():
            self._redis.unlink(self._key(site_id))

    def _key(self, site_id: int) -> str:
        return f"{self._namespace}:site:{site_id}"


@contextlib.contextmanager
def _translating_errors() -> Iterator[None]:
    try:
        yield
    except redis.RedisError as error:
        raise StorageError(f"Cannot use Redis: {printable(str(error), 300).rstrip('.')}.") from error
