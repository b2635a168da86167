"""The demo's site: a made-up harbour, with a little of everything that a crawler meets."""

import contextlib
import threading
from collections import Counter
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

ATTEMPTS = 3  # /tides fails this many times, so it becomes a dead letter that a retry brings back.

_BOATS = ("Albatross", "Bittern", "Curlew", "Dunlin", "Eider", "Fulmar", "Gannet", "Heron", "Ibis", "Jaeger")


class Reply(NamedTuple):
    body: bytes = b""
    status: int = 200
    header: tuple[str, str] = ("Content-Type", "text/html; charset=utf-8")


def _page(title: str, content: str, language: str = "en", encoding: str = "utf-8") -> Reply:
    html = (
        f'<!doctype html><html lang="{language}"><meta charset="{encoding}"><title>{title}</title>'
        '<meta property="article:published_time" content="2024-05-01">'
        '<nav><a href="/">Home</a> <a href="/boats/">Boats</a> <a href="/radio">Radio</a></nav>'
        f"<main><h1>{title}</h1>{content}</main><footer>Port Saltmere is not a real place.</footer></html>"
    )
    return Reply(html.encode(encoding), header=("Content-Type", "text/html"))


def _links(targets: dict[str, str]) -> str:
    return "<ul>" + "".join(f'<li><a href="{href}">{label}</a></li>' for href, label in targets.items()) + "</ul>"


_REPLIES = {
    "/robots.txt": Reply(b"User-agent: *\nDisallow: /office/\n", header=("Content-Type", "text/plain")),
    "/": _page(
        "Port Saltmere",
        "<p>The harbour opens at nine and closes at dusk. Visiting boats moor along the north wall.</p>"
        + _links(
            {
                **{"/fees": "Mooring fees", "/prices": "Prices", "/fees.csv": "Fees as a table", "/de/": "Deutsch"},
                **{"/weather": "Weather", "/tides": "Tides", "/lighthouse": "The old lighthouse"},
                **{"/office/": "Harbour office", "https://coastguard.example/": "Coastguard"},
            }
        ),
    ),
    "/fees": _page(
        "Mooring fees",
        "<p>Fees depend on the length of the boat, and include water and electricity at the berth.</p>"
        "<table><tr><th>Length</th><th>Per night</th></tr><tr><td>Up to 8 m</td><td>€12</td></tr>"
        "<tr><td>Over 8 m</td><td>€20</td></tr></table>",
    ),
    "/prices": Reply(status=301, header=("Location", "/fees")),
    "/fees.csv": Reply(b"length,per night\n8,12\n20,20\n", header=("Content-Type", "text/csv")),
    "/radio": _page(
        "Calling the harbour",
        "<p>Call on channel 12 before you pass the outer buoy, and wait to be given a berth.</p><h2>What to say</h2>"
        "<pre><code>Saltmere, Saltmere, this is Curlew.\n  Request a berth. Over.</code></pre>",
    ),
    "/de/": _page("Grüße aus Saltmere", "<p>Der Hafen öffnet um neun Uhr. Gäste liegen außen.</p>", "de", "iso-8859-1"),
    "/weather": _page("Weather", "<p>A fresh westerly breeze, easing by the evening, with good visibility.</p>"),
    "/tides": _page("Tides", "<p>High water is at 06:12 and 18:40. The sill dries two hours before low water.</p>"),
    "/boats/": _page("Boats", _links({f"/boats/{name.lower()}": name for name in _BOATS})),
    **{
        f"/boats/{name.lower()}": _page(name, f"<p>{name} lies at berth {berth}, and is {berth + 5} metres long.</p>")
        for berth, name in enumerate(_BOATS, 1)
    },
}
_FAILURES_BEFORE_SUCCESS = {"/weather": 1, "/tides": ATTEMPTS}


@contextlib.contextmanager
def serving_demo_site() -> Iterator[str]:
    requests: Counter[str] = Counter()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            requests[self.path] += 1
            reply = _REPLIES.get(self.path, Reply(status=404))
            if requests[self.path] <= _FAILURES_BEFORE_SUCCESS.get(self.path, 0):
                reply = Reply(status=503)
            self.send_response(reply.status)
            self.send_header(*reply.header)
            self.send_header("Content-Length", str(len(reply.body)))
            self.end_headers()
            self.wfile.write(reply.body)

        def log_message(self, format: str, *args: Any) -> None:
            """Silent, so as not to disturb the progress display."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()
