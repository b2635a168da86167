import json
import socketserver
import subprocess
import sys
import threading
from email import message_from_bytes, policy
from itertools import count

import pytest

from duracrawl import InvalidInput, Notify
from duracrawl.crawls.webhooks import alert_process
from tests.support.serving import SECRET, serving
from tests.support.site import Reply, one_by_one, page, redirect
from tests.support.waiting import eventually
from tests.watching.test_changes import offer


def open_shop(site, prices, stock, delivery):
    ticks = count()

    def product(n):
        tick = next(ticks) + len(site.requests)
        return Reply(
            f"<title>Product {n}</title>{offer(availability=stock.get(n, 'InStock'))}<header>It is 12:{tick}</header>"
            f"<main><h1>Product {n}</h1><p>Listed {tick} minutes ago. <b>{tick:,}</b> people have seen it.</p>"
            f"<p>Shop time: 10:{tick % 60:02}:{tick % 59:02}</p>"
            f"<p>Delivery takes {delivery.get(n, 'two days')}.</p></main>"
            f"<aside><b class=price>{prices.get(n, '$99')}</b></aside>"
        )

    site.serve({"/": page(*(f"/{n}" for n in range(199)))} | {f"/{n}": lambda n=n: product(n) for n in range(199)})


async def test_a_noisy_shop_gives_one_alert_with_its_three_real_changes(own_home, site, other_site, tmp_path):
    other_site.serve({"/alert/k3y": one_by_one(Reply(status=500), Reply()), "/hook": Reply()})
    (tmp_path / "shop.toml").write_text(
        f"seeds = ['{site.url()}']\nfield = {{ price = '.price' }}\nnotify = 'json://127.0.0.1:{other_site.port}/alert/k3y'\n"
        r"ignore-changes = ['[\d,]+ people have seen', 'Shop time: .*']"
    )
    hook = "--webhook", other_site.url("/hook"), "--webhook-secret", SECRET, "--webhook-on=changed"
    own_home.run("schedule", "add", "shop", "--every=1d", "--config", tmp_path / "shop.toml", *hook)
    for changes in ([{}, {}, {}], [{}, {}, {}], [{7: "$49"}, {80: "OutOfStock"}, {150: "a week, @everyone"}]):
        open_shop(site, *changes)
        run = own_home.json("schedule", "run", "shop")
        await eventually(lambda: not own_home.query("SELECT id FROM crawls WHERE NOT closed"))
    await eventually(lambda: other_site.page_hits == {"/alert/k3y": 2, "/hook": 1})
    await eventually(lambda: not own_home.query("SELECT id FROM deliveries"))

    sent = {request.path: json.loads(request.body) for request in other_site.requests}
    assert (run["counts"]["completed"], run["unchanged"], sent["/alert/k3y"]["title"]) == (200, 1, "shop: 3 changes")
    assert [line for line in sent["/alert/k3y"]["message"].splitlines() if line] == [
        f"Changed: {site.url('/7')}",
        "  price: $99 → $49",
        f"Changed: {site.url('/80')}",
        "  availability: InStock → OutOfStock",
        f"Changed: {site.url('/150')}",
        "  text: Delivery takes two days. → Delivery takes a week, @\u200beveryone.",
        f"All of them: crawl diff {run['since']} {run['id']}",
    ]
    changes = own_home.json_lines("diff", "--json")
    assert changes[0]["fields"] == {"price": {"old": "$99", "new": "$49"}}
    assert sent["/hook"]["data"]["changes"]["pages"] == changes
    assert len(own_home.json_lines("diff", "--json", "--watch=price")) == 1
    assert "price: $99 → $49" in own_home.run("watch").stdout
    with serving(own_home) as api:
        assert json.loads(api.get(f"/crawls/{run['id']}/diff?watch=price").text)["fields"] == changes[0]["fields"]
    assert "k3y" not in own_home.files.log.read_text() + own_home.run("status", "--json").stdout


class Mailbox(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.lower().startswith(b"data"):
                self.wfile.write(b"354 go on\r\n")
                self.server.mails.append(
                    message_from_bytes(b"".join(iter(self.rfile.readline, b".\r\n")), policy=policy.default)
                )
            self.wfile.write(b"250 ok\r\n")


@pytest.fixture
def mailbox():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Mailbox) as server:
        server.mails, server.url = [], f"mailto://127.0.0.1:{server.server_address[1]}?from=a@b.test&to=c@b.test"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


async def test_a_failure_is_mailed_with_the_sites_words_as_text(home, site, mailbox):
    await home.client.start(site.url("/<b>"), notify=Notify(mailbox.url))
    [mail] = await eventually(lambda: mailbox.mails)
    assert mail["Subject"].endswith("the crawl failed") and "HTTP 404" in mail.get_body(["plain", "html"]).get_content()


def attempt(url, **access):
    """Every name resolves to loopback there, so nothing can leave this machine."""
    code = f"""import runpy, socket
resolve = socket.getaddrinfo
socket.getaddrinfo = lambda host, *rest, **more: resolve("127.0.0.1", *rest, **more)
socket.getfqdn = lambda name="": "here.test"
runpy.run_module("{alert_process.__name__}", run_name="__main__")"""
    order = {"url": url, "title": "T", "body": "B", "proxies": {}, "ca_bundle": None, **access}
    return subprocess.check_output([sys.executable, "-c", code], input=json.dumps(order), text=True).strip()


def test_a_name_that_leads_to_a_private_address_is_refused_in_any_protocol(site, mailbox):
    site.serve({"/": Reply(), "/on": redirect("/", 307)})
    urls = [f"json://chat.test:{site.port}/", mailbox.url.replace("127.0.0.1", "mail.test")]
    assert [attempt(url, allow_private=False) for url in urls] == [alert_process.REFUSED] * 2
    assert (site.connections_opened, mailbox.mails) == (0, [])
    assert [attempt(url, allow_private=True) for url in urls] == [""] * 2
    assert attempt(f"{urls[0]}on?redirect=yes", allow_private=True) == "HTTP 307"


@pytest.mark.parametrize(
    "url",
    ["syslog://", "json://127.0.0.1/k3y", "workflows://a.test/k3y/b?template=/etc/passwd", "https://a.test/k3y", "k3y"],
)
def test_a_stranger_can_name_no_file_desktop_or_private_address(url):
    with pytest.raises(InvalidInput, match="--notify") as refusal:
        Notify(url).checked(is_trusted=False)
    assert "k3y" not in str(refusal.value)


def test_a_stranger_can_name_a_chat_service_whose_address_begins_with_an_id():
    urls = ["discord://123456789012345678/" + "t" * 64, "tgram://123456789:abcdefg_hijklmnop/12345"]
    assert Notify(urls).checked(is_trusted=False)["urls"] == urls
    with pytest.raises(InvalidInput, match="private"):
        Notify("json://2130706433/").checked(is_trusted=False)


def test_a_proxy_opens_no_other_port_of_its_host(site, mailbox):
    url, proxies = mailbox.url.replace("127.0.0.1", "mail.test"), {"https": site.url()}
    assert attempt(url, allow_private=False, proxies=proxies) == alert_process.REFUSED
