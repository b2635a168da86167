import contextlib
import uuid
from datetime import timedelta

import pytest
from temporalio.common import RetryPolicy
from temporalio.worker import UnsandboxedWorkflowRunner

from tests.support import servers
from tests.support.frontier import InlineParser, open_migrated
from tests.support.home import Home
from worker import running_workers


@pytest.fixture
async def inside(tmp_path, monkeypatch):
    """A home whose worker runs in the test's own process, so that the test can plant faults in it."""
    monkeypatch.setattr("workflows.policies.OWN_FAULTS", RetryPolicy(timedelta(milliseconds=100), 1))
    address, queue = servers.shared(servers.Temporal).address, uuid.uuid4().hex
    with contextlib.closing(Home(tmp_path, TEMPORAL_ADDRESS=address, DURACRAWL_TASK_QUEUE=queue)) as home:
        open_migrated(home).close()
        workers = running_workers(await home.temporal(), home.config, InlineParser(), UnsandboxedWorkflowRunner())
        async with workers as home.database:
            yield home
