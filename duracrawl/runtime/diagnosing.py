"""Why a crawl stands still, when the cause is on our side."""

import asyncio
import contextlib
import dataclasses
import time
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from duracrawl.model.environment import Config
from duracrawl.model.errors import ServiceUnavailable
from duracrawl.model.states import ACTIVE_CRAWL_STATES, OPEN_SITE_STATES, CrawlState
from duracrawl.model.status import CrawlStatus
from duracrawl.runtime.services import Services

if TYPE_CHECKING:
    from duracrawl.temporal.workflows import Diagnosis

_QUIET = timedelta(seconds=8)  # Only a crawl that has been quiet for this long is worth asking Temporal about.
_DIAGNOSIS_SECONDS = 2


class Diagnoser:
    def __init__(self, config: Config, services: Services) -> None:
        self._config, self._services = config, services
        self._last_diagnosis: tuple[str, float, Diagnosis] | None = None

    async def complete(self, status: CrawlStatus) -> CrawlStatus:
        """Add what the database cannot know: whether anything runs the crawl, and whether we are in its way."""
        if status.reparse and status.reparse["left"] and not self._services.other_runner:
            status = dataclasses.replace(status, waiting_for=await self._trouble_of_reparse(status.id) or None)
        if status.state not in ACTIVE_CRAWL_STATES or self._services.other_runner:
            return status
        if not self._services.is_up:
            return _interrupted(status, "the embedded stack is not running")
        if datetime.now(UTC) < max(status.updated_at, status.waiting_until or status.updated_at) + _QUIET:
            return status
        diagnosis = await self._diagnose(status)
        if not diagnosis.is_running:
            return _interrupted(status, diagnosis.trouble or "its workflow is not running")
        if diagnosis.trouble:
            return dataclasses.replace(status, waiting_for=diagnosis.trouble, waiting_until=None)
        return status

    async def _diagnose(self, status: CrawlStatus) -> "Diagnosis":
        from duracrawl.temporal.workflows import Diagnosis

        match self._last_diagnosis:
            case (status.id, made_at, Diagnosis(is_running=True) as recent) if (
                time.time() < made_at + _DIAGNOSIS_SECONDS
            ):
                return recent
        sites = [site.site for site in status.sites if site.state in OPEN_SITE_STATES]
        try:
            async with asyncio.timeout(_DIAGNOSIS_SECONDS):
                if workflows := await self._services.workflows_if_up():
                    diagnosis = await workflows.diagnose(status.id, sites)
                else:
                    diagnosis = Diagnosis(is_running=True, trouble=self._starting())
        except (ServiceUnavailable, TimeoutError):
            diagnosis = Diagnosis(is_running=True, trouble=self._silence())
        if trouble := self._services.storage_trouble():
            diagnosis = Diagnosis(is_running=True, trouble=trouble)
        self._last_diagnosis = (status.id, time.time(), diagnosis)
        return diagnosis

    async def _trouble_of_reparse(self, crawl_id: str) -> str:
        trouble = await self._ask_about_reparse(crawl_id)
        # Only then, since a fault is remembered for a while after it has cleared.
        return trouble and (self._services.storage_trouble() or trouble)

    async def _ask_about_reparse(self, crawl_id: str) -> str:
        with contextlib.suppress(ServiceUnavailable, TimeoutError):
            async with asyncio.timeout(_DIAGNOSIS_SECONDS):
                workflows = await self._services.workflows_if_up()
                return await workflows.trouble_of_reparse(crawl_id) if workflows else "the embedded stack"
        return self._silence()

    def _starting(self) -> str:
        return f"the embedded stack, which is starting{self._services.last_error()}"

    def _silence(self) -> str:
        return f"Temporal, which does not answer{self._services.last_error()}"


def _interrupted(status: CrawlStatus, reason: str) -> CrawlStatus:
    return dataclasses.replace(
        status, state=CrawlState.INTERRUPTED, reason=reason, waiting_for=None, waiting_until=None
    )
