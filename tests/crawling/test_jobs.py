"""The docs' pages that each do one job, with their commands as they stand. Archiving is in test_archives.py."""

import csv
import json

from tests.support.examples import run_commands
from tests.support.site import Reply, page
from tests.support.waiting import eventually


def article(title, text, *links):
    anchors = "".join(f'<a href="{link}">{link}</a>' for link in links)
    return Reply(f"<title>{title}</title><nav>{anchors}</nav><main><h1>{title}</h1><p>{text}</p></main>")


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_feeding_a_model(own_home, site, tmp_path):
    def run(heading):
        return run_commands(own_home, "feeding", heading, tmp_path, {"example.com": site.url("")})

    site.serve({"/docs/": article("Docs", "All of it.", "intro", "fees", "old"), "/docs/old": article("Old", "Gone.")})
    site.serve({"/docs/intro": article("Intro", "Opening hours are 9 to 5."), "/docs/fees": article("Fees", "Ten.")})
    assert "# Intro\n\nOpening hours" in run("Get the text").stdout and len([*tmp_path.glob("docs/*.md")]) == 4
    assert "/docs/intro" in run("Make an index").stdout and "[Fees]" in (tmp_path / "llms.txt").read_text()
    assert len(lines_of(tmp_path / "docs.chunks.jsonl")) == 4
    site.serve({"/docs/fees": article("Fees", "Twelve."), "/docs/old": Reply(status=404)})
    run("Keep it current")
    assert [chunk["text"] for chunk in lines_of(tmp_path / "changed.chunks.jsonl")] == ["# Fees\n\nTwelve."]
    assert {"url": site.url("/docs/old"), "change": "removed"} in lines_of(tmp_path / "changes.jsonl")


def test_scraping(own_home, site, tmp_path):
    def run(heading):
        return run_commands(own_home, "scraping", heading, tmp_path, {"shop.example.com": site.url()})

    def column(name):
        with (tmp_path / "products.csv").open(encoding="utf-8-sig") as file:
            return [row[f"fields.{name}"] for row in csv.DictReader(file)]

    def shelf(*numbers, more=""):
        card = "<li class=product><a href=/{0}><h2>Rope {0}</h2></a><b class=price>${0}</b><i class=stock>{0} left</i>"
        return Reply(f"<title>Shop</title><ul>{''.join(map(card.format, numbers))}</ul>{more}")

    site.serve({"/": shelf(1, 2, more="<a class=next href=/more>More</a>"), "/more": shelf(3)})
    assert "Rope 2" in run("Try the selectors").stdout
    run("Get every row")
    assert column("price") == ["$1", "$2", "$3"] and column("link")[2] == site.url("/3") and "/3" not in site.paths
    requests = len(site.requests)
    run("Add a column afterwards")
    assert column("stock") == ["1 left", "2 left", "3 left"] and len(site.requests) == requests


async def test_monitoring(own_home, site, other_site, tmp_path):
    def run(heading):
        stand_ins = {"shop.example.com": site.url(), "https://hooks.example.com": other_site.url("")}
        return run_commands(own_home, "monitoring", heading, tmp_path, stand_ins)

    def set_price(price):
        site.serve(
            {"/": article("Shop", "Welcome.", "/kettle"), "/kettle": article("Kettle", f"<b class=price>{price}")}
        )

    other_site.serve({"/crawls": page()})
    set_price("$99")
    run("Take a first copy")
    set_price("$49")
    shown = run("See what has changed").stdout
    assert "$99 → $49" in shown.replace("->", "→") and "+**$49**" in shown
    assert "shop" in run("On a schedule").stdout
    set_price("$39")
    own_home.run("schedule", "run", "shop")
    await eventually(lambda: other_site.requests)
    [change] = json.loads(other_site.requests[0].body)["data"]["changes"]["pages"]
    assert change["fields"] == {"price": {"old": "$49", "new": "$39"}}


def test_auditing(own_home, site, tmp_path):
    site.serve({"/": article("Home", '<img src=/lost.png alt="A boat">', "/gone")})
    ran = run_commands(own_home, "audit", "The commands", tmp_path, {"example.com": site.url()}, expect=1)
    assert "broken-image (1)" in ran.stdout and "It fails on broken-link." in ran.stderr
    assert site.url("/gone") in (tmp_path / "report.html").read_text()
