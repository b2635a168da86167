import contextlib
import os
import shutil
import signal

import pytest

from duracrawl.runtime.embedded.temporal_binary import obtain_temporal
from tests.support import forking, leftovers, servers
from tests.support.clocks import chosen_clock
from tests.support.fleet import Fleet
from tests.support.frontier import crawl_by_hand
from tests.support.home import ROOT, Home
from tests.support.internet import FakeInternet
from tests.support.scratch import scratch_root
from tests.support.site import Site

# The tests must never touch the crawls or the Temporal server of whoever runs them.
for name in [name for name in os.environ if name.startswith(("TEMPORAL_", "DURACRAWL_", "AWS_", "PG"))]:
    if not name.startswith(("DURACRAWL_TEST_", "DURACRAWL_TEMPORAL_BINARY")):
        del os.environ[name]
# Nor may a request for a made-up host leave through their proxy.
os.environ["no_proxy"] = ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), ".test"]))
os.environ |= {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}
os.environ["TEMPORAL_VERSION_CHECK_DISABLED"] = "1"
# Temporal's server spends a fifth less CPU time on one core, and with fewer collections.
os.environ |= {"GOMAXPROCS": "1", "GOGC": "400"}
os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", str(scratch_root()))
_IS_MAIN_PROCESS = "PYTEST_XDIST_WORKER" not in os.environ
if _IS_MAIN_PROCESS:
    leftovers.mark_this_run()
    if "DURACRAWL_TEST_CHROMIUM" not in os.environ and (chromium := shutil.which("chromium")):
        os.environ["DURACRAWL_TEST_CHROMIUM"] = chromium
        os.environ["PATH"] = f"{ROOT / 'tests/support/bin'}{os.pathsep}{os.environ['PATH']}"
forking.install()


def pytest_report_header():
    return [f"Temporal: {obtain_temporal(print)}", f"time is skipped by: {chosen_clock()[0]}"]


def pytest_sessionstart():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it, and would pass that on.
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:  # So would nohup.
        signal.signal(signal.SIGHUP, lambda *_: None)
    chosen_clock()  # It may need an event loop of its own, so it cannot wait until a test's is running.


def pytest_sessionfinish():
    servers.RUNNING.close()


def pytest_unconfigure():
    if _IS_MAIN_PROCESS:
        for command in leftovers.clear_away():
            print(f"Ended a process that was left behind: {command[:200]}")


def pytest_collection_modifyitems(items):
    """The longest kinds first, so that no process is still sitting out a timeout when the others are done."""

    def rank(item):
        uses = set(getattr(item, "fixturenames", ()))
        is_long = item.get_closest_marker("thorough"), uses & {"own_home", "fleet", "skipping"}, "home" in uses
        return [not each for each in is_long]

    items.sort(key=rank)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI may skip no test: {report.longrepr}"
    return report


@pytest.fixture
def site():
    served = Site()
    yield served
    served.close()


@pytest.fixture
def other_site():
    served = Site()
    yield served
    served.close()


@pytest.fixture
def many_sites():
    with contextlib.ExitStack() as stack:
        yield lambda count: [stack.enter_context(contextlib.closing(Site())) for _ in range(count)]


@pytest.fixture(params=["sqlite", servers.case("postgresql")])
def each_database(request, monkeypatch):
    """Homes that the test makes use this database."""
    monkeypatch.setenv("DURACRAWL_TEST_DATABASE", request.param)


@pytest.fixture
def fleet(tmp_path):
    """Temporal, PostgreSQL and a shared folder, with no worker yet."""
    database = servers.shared(servers.Postgresql).migrated_database()
    with contextlib.closing(Fleet(tmp_path, servers.shared(servers.Temporal), database, tmp_path / "shared")) as own:
        yield own


@pytest.fixture
def crawl(tmp_path, site):
    """Crawls by hand, from the site's top unless given seeds."""

    def run(seeds=None, **options):
        Home(tmp_path, is_migrated=True)
        return crawl_by_hand(tmp_path, seeds or site.url(), **options)

    return run


@pytest.fixture
def hook(tmp_path, monkeypatch):
    """Makes code the hook `mine`, for a crawl by hand."""

    def install(*code):
        (tmp_path / "mine.py").write_text("\n".join(code))
        monkeypatch.setenv("DURACRAWL_HOOKS", str(tmp_path / "mine.py"))
        return ["mine"]

    return install


@pytest.fixture
def internet(tmp_path):
    pretend = FakeInternet(tmp_path)
    yield pretend
    pretend.close()


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    """A running embedded stack that tests share."""
    shared = Home(tmp_path_factory.mktemp("home"))
    shared.run("up")
    yield shared
    shared.close()


@pytest.fixture
def own_home(tmp_path):
    """A home with nothing running, for a test that starts, stops or breaks its stack."""
    own = Home(tmp_path / "home")
    yield own
    own.close()
