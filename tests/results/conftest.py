"""Sites to make copies of."""

import pytest

from tests.support.copies import AWKWARD, PDF, PICTURE, typed
from tests.support.site import Reply, page, redirect
from tests.support.spa import script


@pytest.fixture
def harbour(site):
    home = (
        '<!doctype html><title>Harbour</title><link rel="stylesheet" href="/css/site?v=2" crossorigin>'
        '<script src="/app.js"></script><h1>Harbour</h1><img src="/logo"><img src="/moved.svg">'
        '<a href="/old#times">Fees</a> <a href="/get.php?id=7">Form</a> <a href="/map.pdf">Map</a>'
        '<a href="/gone">x</a><script>window.tides = fetch("tides.json").then((answer) => answer.json())</script>'
    )
    fees = '<title>Fees</title><base href="/img/"><h1>Café</h1><img srcset="a,b.svg 1x, b.svg 2x"><iframe src="/frame">'
    site.serve(
        {
            "/": Reply(home, headers={"Content-Type": "text/html", "Set-Cookie": "session=s3cret-set"}),
            "/old": redirect("/docs/fees", 301),
            "/docs/fees": typed(fees.encode("latin-1"), "text/html; charset=iso-8859-1"),
            "/frame": Reply('<p>The frame of the fees.<img src="/img/b.svg">'),
            "/css/site?v=2": typed('@import "more.css"; body { background: url(/img/sea.svg) }', "text/css"),
            "/css/more.css": typed("h1 { color: rgb(1, 2, 3) }", "text/css"),
            "/app.js": script("window.hasRun = true"),
            "/tides.json": typed("[6, 18]", "application/json"),
            "/moved.svg": redirect("/img/sea.svg"),
            **dict.fromkeys(("/logo", "/img/sea.svg", "/img/a,b.svg", "/img/b.svg"), PICTURE),
            **dict.fromkeys(("/get.php?id=7", "/map.pdf"), typed(PDF, "application/pdf")),
        }
    )


@pytest.fixture
def awkward(site):
    site.serve(
        {"/": page(*(site.url(path) for path in AWKWARD))} | {path: page(text=f"It is {path}.") for path in AWKWARD}
    )
