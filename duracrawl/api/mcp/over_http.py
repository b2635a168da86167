"""MCP as a route of `crawl serve`. It keeps no sessions, so any of several servers can answer."""

import contextlib
from collections.abc import AsyncIterator

from starlette.types import Receive, Scope, Send

from duracrawl.api.mcp.server import make_server
from duracrawl.client import Client
from duracrawl.model.errors import ServiceUnavailable


class McpOverHttp:
    def __init__(self, client: Client, *, allow_private: bool) -> None:
        self._server, self._lack = None, ""
        try:
            self._server = make_server(client, allow_private=allow_private, command="serve")
        except ServiceUnavailable as error:
            self._lack = str(error)
            return
        from mcp.server.transport_security import TransportSecuritySettings

        checked_by_the_gate = TransportSecuritySettings(enable_dns_rebinding_protection=False)
        self._server.streamable_http_app(
            stateless_http=True, json_response=True, transport_security=checked_by_the_gate
        )

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._server.session_manager.run() if self._server else contextlib.nullcontext():
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._server is None:
            raise ServiceUnavailable(self._lack)
        await self._server.session_manager.handle_request(scope, receive, send)
