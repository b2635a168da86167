"""What the embedded worker does for those who ask over its line."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Any

from pydantic import TypeAdapter

from duracrawl.crawls.inputs.order import Order
from duracrawl.model.environment import Config
from duracrawl.model.identity import Secrets
from duracrawl.model.settings import settings_from
from duracrawl.results.reader import read_site
from duracrawl.runtime.runs import Runs
from duracrawl.runtime.services import Services
from duracrawl.store.database import Database
from duracrawl.store.unfinished_work import has_work
from duracrawl.temporal.workflows import Workflows

_SECRETS = TypeAdapter(Secrets)


class _FromInside(Services):
    """A worker uses the connection that it has, and never starts or replaces its own stack."""

    def __init__(self, config: Config, database: Database, workflows: Workflows) -> None:
        super().__init__(config, database, lambda _message: None)
        self._workflows = workflows

    async def start_stack(self, *, stay: bool = False, for_crawl: str | None = None) -> str:
        return self._workflows.client.service_client.config.target_host

    async def _connect(self, address: str) -> Workflows:
        return self._workflows


async def answer(
    config: Config, database: Database, workflows: Workflows, question: str, details: dict[str, Any]
) -> AsyncGenerator[object, None]:
    runs = Runs(config, database, _FromInside(config, database, workflows))  # It remembers as little as a command.
    match question:
        case "status":
            yield await runs.status(**details)
        case "site":
            yield await database.reading(read_site, details["crawl_id"], details["site"])
        case "start":
            details["settings"] = settings_from(details["settings"])
            details["secrets"] = _SECRETS.validate_python(details["secrets"])
            yield await runs.start(Order(**details))
        case "follow":
            async for status in runs.follow(**details):
                yield status
        case "has_work":
            yield await asyncio.to_thread(has_work, database)
