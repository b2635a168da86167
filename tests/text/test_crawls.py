"""The settings of the text, through a crawl and a reparse."""

from tests.support.site import Reply


def test_content_and_remove_work_in_a_crawl_and_a_reparse_and_status_counts_the_misses(home, site):
    site.serve(
        {
            "/": Reply("<nav>Menu</nav><div id=a>Fees <b>new</b> <a href=/b>here</a></div>"),
            "/b": Reply("<p class=b>Berths <img src=i.png alt=Plan></p>"),
        }
    )

    def texts():
        return [page["text"] for page in home.json_lines("export", crawl_id)]

    crawl_id = home.json("start", site.url(), "--content", "#a", "--content", "nav", "--remove", "b")["id"]
    assert texts() == [f"Menu\n\nFees [here]({site.url('/b')})", ""]
    assert home.json("status", crawl_id)["unmatched"] == 1
    assert "--content matched nothing on 1 page" in home.run("status", crawl_id).stdout

    assert home.json("reparse", crawl_id, "--content", ".b", "--remove", "nav", "--no-links")["unmatched"] == 0
    assert texts() == ["Fees here", f"Berths ![Plan]({site.url('/i.png')})"]
    assert (
        "2 without a match for --content"
        in home.run("reparse", crawl_id, "--clear", "content", "--content", "h6").stderr
    )
    assert "is not a CSS selector" in home.run("start", site.url(), "--remove", "p >", expect=2).stderr
