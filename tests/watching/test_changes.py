import json

import pytest

from duracrawl import CrawlSettings, InvalidInput
from tests.support.site import Reply, page


def offer(**facts):
    thing = {"@type": "Product", "name": "Kettle", "offers": {"@type": "Offer", **facts}}
    return f'<script type="application/ld+json">{json.dumps({"@graph": [thing]})}</script>'


def rows(*pairs):
    return "".join(f"<li><i>{price}</i><b>{name}</b></li>" for name, price in pairs)


@pytest.fixture
def diff(crawl, site):
    """Of a page whose main text stays, unless `old` and `new` have a `main`."""

    async def run(old, new, **settings):
        crawled = None
        for part in (old, new):
            site.serve(
                {"/": Reply(part if "<main>" in part else f"<main><p>Boils water.</p></main><aside>{part}</aside>")}
            )
            crawled = await crawl(since=crawled and crawled.status.id, **settings)
        client = crawled.home.client
        changes = [change.as_json() async for change in client.diff(None, None)]
        assert [event.data async for event in client.events() if event.type == "change"] == changes
        return {key: value for key, value in changes[0].items() if key not in ("url", "change")} if changes else None

    return run


def step(name, old, new):
    return {"fields": {name: {"old": old, "new": new}}}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("<b class=price>$99</b>", "<b class=price>$49</b>", step("price", "$99", "$49")),
        ("<b class=price>$99</b>", "", step("price", "$99", None)),
        ("<title>Kettle</title>", "<title>Teapot</title>", step("title", "Kettle", "Teapot")),
        ("<title>Blackbird</title>", "<title>Black bird</title>", step("title", "Blackbird", "Black bird")),
        (offer(price="99.00"), offer(price=49), step("price", "99.00", 49)),
        (offer(price="99.00", priceValidUntil="2030"), offer(price=99), None),
        (offer(priceSpecification={"price": 9}), offer(lowPrice=7, highPrice=9), step("price", 9, "7 to 9")),
        (
            offer(availability="https://schema.org/InStock"),
            offer(availability="OutOfStock"),
            step("availability", "InStock", "OutOfStock"),
        ),
        (
            offer(price=1) + offer(name="Lid", price=2),
            offer(name="Lid", price=3) + offer(price=1),
            step("price", {"Lid": 2}, {"Lid": 3}),
        ),
        ("Visitors: 1", "Visitors: 2", None),
    ],
)
async def test_what_lies_outside_the_text(each_database, diff, old, new, expected):
    assert await diff(old, new, field=["price=.price"]) == expected


@pytest.mark.parametrize(
    ("old", "new", "is_change"),
    [
        ("Posted 3 days ago", "Posted 4 days ago", False),
        ("Posted about an hour ago.", "Posted 1 day, 2 hours ago.", False),
        ("Edited today", "Edited yesterday", False),
        ("5m ago by Ada", "2h ago by Ada", False),
        ("vor einer Stunde", "vor 2 Tagen", False),
        ("il y a 3 jours", "il y a un mois", False),
        ("3日前", "4日前", False),
        ("Posted 3 days ago by Ada", "Posted 4 days ago by Bob", True),
        ("Ships in 3 days", "Ships in 4 days", True),
        ("Open at 9:00", "Open at 10:00", True),
        ("Visitors: <b>1,204</b> today", "Visitors: <b>1,377</b> today", False),
        ("Visitors: 1. Ten pounds.", "Visitors: 2. Two pounds.", True),
    ],
)
async def test_noise_in_the_text_and_in_fields(diff, old, new, is_change):
    texts = (f"<main><p>{each}</p></main>" for each in (old, new))
    assert (await diff(*texts, field=["p=p"], ignore_changes=[r"Visitors: [\d,]+"]) is not None) == is_change


async def test_items_are_paired_by_name_in_any_order(diff):
    settings = {"item": "li", "field": ["cost=i", "name=b"]}
    before = [("Kettle", "$99"), ("Lid", "$5"), ("Pot", "$7")]
    assert await diff(rows(*before), rows(*before[::-1]), **settings) is None
    assert (await diff(rows(*before), rows(("Cup", "$7"), ("Lid", "$5"), ("Kettle", "$49")), **settings))["items"] == [
        {
            "change": "added",
            "key": {"name": "Cup"},
            "fields": {"cost": {"old": None, "new": "$7"}, "name": {"old": None, "new": "Cup"}},
        },
        {"change": "changed", "key": {"name": "Kettle"}, **step("cost", "$99", "$49")},
        {
            "change": "removed",
            "key": {"name": "Pot"},
            "fields": {"cost": {"old": "$7", "new": None}, "name": {"old": "Pot", "new": None}},
        },
    ]


async def test_only_watched_fields_count_also_for_pages_that_come_and_go(crawl, site):
    site.serve(
        {"/": page("/a", "/b", "/news/1"), "/a": Reply("<b>$9</b>"), "/b": Reply("<b>$2</b>"), "/news/1": page()}
    )
    first = await crawl(field=["price=b"])
    site.serve(
        {
            "/": page("/a", "/c", "/news/2", title="New"),
            "/a": Reply("<b>$9</b>!"),
            "/c": Reply("<b>$3</b>"),
            "/news/2": page(),
        }
    )
    client = (await crawl(field=["price=b"], watch=["price"], since=first.status.id)).home.client
    assert [(each.url, each.change, {"fields": each.fields}) async for each in client.diff(None, None)] == [
        (site.url("/c"), "added", step("price", None, "$3")),
        (site.url("/b"), "removed", step("price", "$2", None)),
    ]
    assert len([each async for each in client.diff(None, None, watch=[])]) == 6


async def test_a_field_that_is_read_in_another_way_is_no_change(crawl, site):
    site.serve({"/": Reply("<b>1</b><i>2</i>")})
    old, new = await crawl(field=["x=b"]), await crawl(field=["x=i", "y=b"])
    assert [each async for each in new.home.client.diff(old.status.id, new.status.id)] == []


def test_a_misspelt_watch_is_refused():
    with pytest.raises(InvalidInput, match="no field 'prise'; there are cost, title"):
        CrawlSettings(field=["cost=b"], watch=["prise"])


async def test_an_odd_tile_does_not_take_the_names_from_the_others(diff):
    odd = "<li><i>Advertisement</i></li>" + rows(("Lid", "$5")) * 2
    change = await diff(odd + rows(("Pot", "$9")), odd + rows(("Pot", "$4")), item="li", field=["cost=i", "name=b"])
    assert change["items"] == [{"change": "changed", "key": {"name": "Pot"}, **step("cost", "$9", "$4")}]


async def test_a_list_that_shifts_by_one_has_one_change(crawl, site):
    crawled = None
    for names in ("BCDEF", "ABCDEF"):
        pairs = [(name, "$1") for name in names]
        site.serve({f"/{n}": Reply(rows(*pairs[2 * n : 2 * n + 2])) for n in range(3)} | {"/": page("/0", "/1", "/2")})
        crawled = await crawl(
            item="li", field=["name=b", "cost=i"], watch=["cost"], since=crawled and crawled.status.id
        )
    [change] = [each async for each in crawled.home.client.diff(None, None)]
    assert [(item["change"], item["key"]) for item in change.items] == [("added", {"name": "A"})]
