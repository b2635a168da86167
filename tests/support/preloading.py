"""What the process that all others are forked from does beforehand. It may leave no thread running and no file open."""

import asyncio
import contextlib
import importlib
import os
import pkgutil
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import psutil
import trafilatura  # noqa: F401
from sqlalchemy.engine import Engine
from sqlalchemy.engine.default import DefaultDialect
from sqlalchemy.util import LRUCache
from temporalio.worker._worker import load_default_build_id

import duracrawl
from duracrawl.parse.language import detect_language
from duracrawl.runtime.embedded.state import code_version

_LIBRARIES = ["hypothesis.strategies", "playwright.async_api", "pypdf", "rich.live", "uvicorn", "xdist.remote"]


def preload():
    modules = [module.name for module in pkgutil.walk_packages(duracrawl.__path__, "duracrawl.")]
    for name in [*modules, "worker", *_LIBRARIES]:
        if not name.endswith(("__main__", ".parquet")):  # Parquet's library starts a thread.
            importlib.import_module(name)
    code_version()
    load_default_build_id()
    detect_language("This loads the model.")
    _share_compiled_statements()
    # If a crawl does not work, it is for the tests to say so.
    with mock.patch.dict(os.environ, DURACRAWL_TEST_DATABASE=""), contextlib.suppress(Exception):
        _crawl_once()
    for name in [name for name in sys.modules if name.startswith("tests.support.") and not name.endswith(".forking")]:
        del sys.modules[name]  # Each test process has ports and servers of its own.
        delattr(sys.modules["tests.support"], name.rpartition(".")[2])
    deadline = time.monotonic() + 30
    while psutil.Process().num_threads() > 1:
        assert time.monotonic() < deadline, "A thread is still running, so this process cannot be forked."
        time.sleep(0.01)


def _share_compiled_statements():
    """SQLAlchemy compiles them again for each engine, which is a third of a small crawl's work."""
    compiled, set_up = LRUCache(2000), Engine.__init__

    def set_up_and_share(engine, *arguments, **options):
        set_up(engine, *arguments, **options)
        engine._compiled_cache = compiled

    Engine.__init__ = set_up_and_share
    DefaultDialect.__eq__ = lambda one, other: type(one) is type(other) and one.paramstyle == other.paramstyle
    DefaultDialect.__hash__ = lambda dialect: hash(type(dialect))


def _crawl_once():
    """For all that is loaded or compiled at its first use."""
    from tests.support.frontier import crawl_by_hand
    from tests.support.site import Site, tree

    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Site()) as site:
        site.serve(tree(4))
        asyncio.run(asyncio.wait_for(crawl_by_hand(Path(folder), site.url()), 30))
