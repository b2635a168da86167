"""Where sockets go. libcurl opens them, but resolves no site's name itself."""

import asyncio
import socket


class Network:
    """Every failure is an `OSError`."""

    async def resolve(self, host: str, port: int) -> list[str]:
        answers = await asyncio.get_running_loop().getaddrinfo(host.encode(), port, type=socket.SOCK_STREAM)
        return list(dict.fromkeys(str(answer[4][0]).partition("%")[0] for answer in answers))

    def route(self, addresses: list[str], port: int) -> tuple[list[str], int]:
        """What to connect to for addresses that the guard has passed. A test's network leads to its own servers."""
        return addresses, port
