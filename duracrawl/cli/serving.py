"""`crawl serve` and `crawl mcp`."""

import ipaddress
import logging
import re
import socket
from typing import Annotated

import typer

from duracrawl.cli.common import asynchronous, open_client
from duracrawl.cli.console import say
from duracrawl.model.errors import InvalidInput, ServiceUnavailable
from duracrawl.model.values import parse_whole_number

app = typer.Typer()

_SHORTEST_TOKEN = 16
_SHUTDOWN_SECONDS = 3  # Listeners never finish by themselves. They reconnect without a gap.


@app.command()
@asynchronous
async def serve(
    host: Annotated[str, typer.Option("--host", metavar="HOST", help="Any but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[str, typer.Option(metavar="N", help="0 takes a free one.")] = "8000",
    token: Annotated[
        str | None, typer.Option(metavar="TEXT", envvar="DURACRAWL_API_TOKEN", help="What callers have to send.")
    ] = None,
    allow_private: Annotated[
        bool, typer.Option("--allow-private", help="Take private addresses as seeds, webhooks and proxies.")
    ] = False,
) -> None:
    """Serve the HTTP API, the overview page, MCP and Firecrawl's API."""
    import uvicorn

    from duracrawl.api.app import make_app
    from duracrawl.model.environment import Config

    if token and not (len(token) >= _SHORTEST_TOKEN and token.isascii() and token.isprintable() and " " not in token):
        raise InvalidInput(
            f"The token needs {_SHORTEST_TOKEN} or more ASCII characters, as `openssl rand -hex 16` gives."
        )
    with _listen(host.strip("[]"), parse_whole_number(port, "--port", 0, 65535), has_token=bool(token)) as listener:
        client = open_client()
        await client.crawls(limit=0)
        ui_url = None if Config.from_environment().temporal_address else await client.up()
        address, number = listener.getsockname()[:2]
        url = f"http://{f'[{address}]' if ':' in address else address}:{number}"
        say(f"Serving at {url} until Ctrl-C. The API is described at {url}/docs")
        if ui_url:
            say(f"The embedded stack runs until `crawl down`. Its Web UI: {ui_url}")
        application = make_app(client, token=token or None, allow_private=allow_private)
        options = uvicorn.Config(
            application, log_level="warning", timeout_graceful_shutdown=_SHUTDOWN_SECONDS, ws="none"
        )
        # Firecrawl's watchers try a WebSocket first, and then poll. uvicorn would advise installing a library for it.
        logging.getLogger("uvicorn.error").addFilter(
            lambda line: not re.search("upgrade request|WebSocket", str(line.msg))
        )
        await uvicorn.Server(options).serve([listener])


@app.command()
@asynchronous
async def mcp(
    allow_private: Annotated[bool, typer.Option("--allow-private", help="Take URLs at private addresses.")] = False,
) -> None:
    """Serve the Model Context Protocol on standard input and output, for an agent."""
    from duracrawl.api.mcp.server import make_server

    await make_server(open_client(), allow_private=allow_private).run_stdio_async()


def _listen(host: str, port: int, *, has_token: bool) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host or "0.0.0.0", port, type=socket.SOCK_STREAM)[0]
        if not (has_token or ipaddress.ip_address(address[0]).is_loopback):
            raise InvalidInput(f"Other machines could reach {host}, so it needs --token or DURACRAWL_API_TOKEN.")
        return socket.create_server(address, family=family, backlog=1024)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise ServiceUnavailable(
            f"Cannot listen on {host}:{port} ({cause}); choose another --host or --port."
        ) from error
