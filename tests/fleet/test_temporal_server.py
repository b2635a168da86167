"""What duracrawl relies on Temporal's server for."""

import asyncio
import uuid
from datetime import UTC, datetime, timedelta

import pytest
from temporalio.api.workflowservice.v1 import (
    DescribeNamespaceRequest,
    ListScheduleMatchingTimesRequest,
    RegisterNamespaceRequest,
)
from temporalio.client import Client

from duracrawl.runtime.fleet.joining import register_in_turn
from duracrawl.store.opening import open_database
from duracrawl.store.tables import Schedule
from duracrawl.temporal.schedules import Timetable
from duracrawl.temporal.workflows import Workflows
from tests.support import servers

pytestmark = pytest.mark.thorough


async def test_workers_that_register_the_search_attributes_at_once_all_get_them(fleet):
    address, namespace = servers.shared(servers.Temporal).address, uuid.uuid4().hex
    clients = [await Client.connect(address, namespace=namespace) for _ in range(12)]
    creation = RegisterNamespaceRequest(namespace=namespace, workflow_execution_retention_period=timedelta(days=1))
    await clients[0].workflow_service.register_namespace(creation)
    assert (
        await asyncio.gather(*(register_in_turn(each, open_database(fleet.config)) for each in clients)) == [True] * 12
    )
    described = await clients[0].workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=namespace))
    aliases = list(described.config.custom_search_attribute_aliases.values())
    assert len(aliases) == len(set(aliases)) == 4


@pytest.mark.parametrize(
    ("zone", "hour", "eve", "hours_in_utc"),
    [
        ("Europe/Paris", 2, (3, 30), []),
        ("Europe/Paris", 2, (10, 26), [1]),
        ("America/New_York", 2, (3, 9), []),
        ("America/New_York", 1, (11, 2), [5, 6]),
    ],
)
async def test_a_cron_time_that_the_clocks_skip_or_repeat(zone, hour, eve, hours_in_utc):
    client, name = await Client.connect(servers.shared(servers.Temporal).address), uuid.uuid4().hex
    timetable = Timetable(Workflows(client, name))
    await timetable.enter(Schedule(name=name, cron=f"30 {hour} * * *", time_zone=zone), replace=False)
    start = datetime(2041, *eve, 12, tzinfo=UTC)
    request = ListScheduleMatchingTimesRequest(
        namespace=client.namespace,
        schedule_id=f"schedule/{name}",
        start_time=start,
        end_time=start + timedelta(days=1),
    )
    times = (await client.workflow_service.list_schedule_matching_times(request, retry=True)).start_time
    await timetable.remove(name)
    assert [time.ToDatetime().hour for time in times] == hours_in_utc
