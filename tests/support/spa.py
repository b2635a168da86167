"""A single-page application: every path gets the same shell, and a script fetches what it shows."""

import json

from tests.support.site import Reply

SHELL = Reply(
    '<!doctype html><title>App</title><nav><a href="/">Top</a></nav>'
    '<div id="root"></div><script src="/app.js"></script>'
)
APP = """
const visits = +localStorage.visits + 1 || 1;
localStorage.visits = visits;
if (location.pathname === "/") document.cookie = "basket=full; path=/";
fetch("/api" + location.pathname, {method: "POST", body: localStorage.key ??= `${Math.random()}`})
  .then((response) => response.json())
  .then(({text, links}) => {
    document.title = text;
    root.innerHTML = `<h1>${text}</h1>` + links.map((link) => `<a href="${link}">go</a>`).join(" ");
  });
"""


def script(code):
    return Reply(code, headers={"Content-Type": "text/javascript"})


def running(code):
    return Reply(f'<!doctype html><div id="root"></div><script>{code}</script>')


def application(size, fanout=3):
    paths = ["/", *(f"/{number}" for number in range(1, size))]
    data = {
        f"/api{path}": Reply(json.dumps({"text": f"Screen {n}", "links": paths[n * fanout + 1 : (n + 1) * fanout + 1]}))
        for n, path in enumerate(paths)
    }
    return {**dict.fromkeys(paths, SHELL), **data, "/app.js": script(APP)}
