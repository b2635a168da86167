"""Connections that wait for their site's next batch, which is spared a look-up and a handshake."""

import asyncio
import time
from collections.abc import Hashable

from duracrawl.network.connection import Connection

KEEP_SECONDS = 3
_OLDEST_SECONDS = 300  # Then its host's name is looked up again.


class IdleConnections:
    def __init__(self) -> None:
        self._kept: dict[Connection, tuple[Hashable, asyncio.TimerHandle]] = {}  # The oldest first.

    def take(self, owner: Hashable) -> Connection | None:
        connection = next((each for each, (its, _) in reversed(self._kept.items()) if its == owner), None)
        if connection:
            self._kept.pop(connection)[1].cancel()
        return connection

    def keep(self, owner: Hashable, connection: Connection) -> None:
        if time.monotonic() > connection.made_at + _OLDEST_SECONDS:
            connection.hang_up()
        else:
            self._kept[connection] = owner, asyncio.get_running_loop().call_later(KEEP_SECONDS, self._drop, connection)

    def keep_at_most(self, number: int) -> None:
        while len(self._kept) > max(number, 0):
            self._drop(next(iter(self._kept)))

    def _drop(self, connection: Connection) -> None:
        self._kept.pop(connection)[1].cancel()
        connection.hang_up()
