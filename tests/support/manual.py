"""Debian's PostgreSQL manual, on a server that honours If-Modified-Since."""

import contextlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

MANUAL = Path("/usr/share/doc/postgresql-doc-15/html")


class _Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_request(self, code, size=None):
        if code == 200:
            self.server.bodies.append(self.path)

    def log_message(self, *args):
        pass


@contextlib.contextmanager
def serving_folder(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, directory=folder)) as server:
        server.url, server.bodies = f"http://127.0.0.1:{server.server_port}/", []
        server.socket.listen(128)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def edit_manual(folder):
    """Edits three pages, adds two and removes one. Returns the change of each."""
    edited = {"sql-select.html": "new-1.html", "tutorial-join.html": "new-2.html", "datatype-json.html": "index.html"}
    for name, link in edited.items():
        news = f'<p>A sentence that is new in this edition, and <a href="{link}">a link</a> to go with it.</p><p>'
        (folder / name).write_text((folder / name).read_text().replace("<p>", news, 1))
    for name in ("new-1.html", "new-2.html"):
        (folder / name).write_text(f"<title>{name}</title><p>A page that is new in this edition.</p>")
    (folder / "sql-vacuum.html").unlink()
    return dict.fromkeys(edited, "changed") | {
        "new-1.html": "added",
        "new-2.html": "added",
        "sql-vacuum.html": "removed",
    }
