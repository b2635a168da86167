"""One attempt to deliver a webhook message or an alert."""

import asyncio
import json
import sys
import time
from typing import NamedTuple

from sqlalchemy import update
from sqlmodel import col

from duracrawl.crawls.webhooks import alert_process
from duracrawl.crawls.webhooks.deliveries import find, finish
from duracrawl.crawls.webhooks.signatures import signed_headers
from duracrawl.model.errors import DuracrawlError
from duracrawl.model.identity import Identity, Secrets
from duracrawl.model.responses import FetchError
from duracrawl.model.states import Cause
from duracrawl.model.wording import printable
from duracrawl.network.connection import Connection
from duracrawl.network.sockets import Network
from duracrawl.network.visitor import Visitor
from duracrawl.store.database import Database
from duracrawl.store.tables import Delivery
from duracrawl.urls.normal_form import split

TIMEOUT_SECONDS = 20
ALERT_COMMAND = (sys.executable, "-P", "-m", alert_process.__name__)
_ALERT_SECONDS = 90
_LONGEST_WAIT = 86400  # Or one Retry-After could use up all the time that a message has.


class _Outcome(NamedTuple):
    error: str
    is_final: bool = False
    retry_after: float = 0


class NotDelivered(DuracrawlError):
    """The receiver did not take the message, but may yet."""

    def __init__(self, error: str, retry_after: float = 0) -> None:
        super().__init__(error)
        self.retry_after = retry_after


async def deliver(database: Database, delivery_id: str, network: Network | None = None) -> None:
    """Raises `NotDelivered`. A message that can never arrive is given up."""
    if (delivery := await asyncio.to_thread(find, database, delivery_id)) is None:
        return
    is_alert = "notify" in delivery.webhook
    error, is_final, retry_after = await (_alert(delivery) if is_alert else _post(delivery, network))
    if is_final:
        await asyncio.to_thread(finish, database, delivery_id, error)
        return
    if error != delivery.error:
        await asyncio.to_thread(_note_error, database, delivery_id, error)
    raise NotDelivered(error, retry_after)


async def _post(delivery: Delivery, network: Network | None) -> _Outcome:
    url, body, access = delivery.webhook["url"], delivery.body.encode(), Secrets(**delivery.secrets)
    own_hosts = [split(url).host] if access.allow_private else []
    visitor = Visitor(Identity(host_key=split(url).host_key, secrets=access, private_hosts=own_hosts), network)
    connection = Connection(visitor, TIMEOUT_SECONDS)
    try:
        answer = await connection.post(
            url, signed_headers(delivery.webhook["secret"], delivery.id, body, time.time()), body
        )
    except FetchError as failure:
        return _Outcome(printable(failure.reason, 300), is_final=failure.cause == Cause.PRIVATE_ADDRESS)
    finally:
        connection.hang_up()
    if answer.is_success:
        return _Outcome("", is_final=True)
    return _Outcome(f"HTTP {answer.status}", answer.status == 410, min(answer.retry_after(time.time()), _LONGEST_WAIT))


async def _alert(delivery: Delivery) -> _Outcome:
    order = {"url": delivery.webhook["notify"], **delivery.secrets, **json.loads(delivery.body)}
    pipe, nowhere = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL  # A traceback could quote the address.
    process = await asyncio.create_subprocess_exec(*ALERT_COMMAND, stdin=pipe, stdout=pipe, stderr=nowhere)
    try:
        said, _ = await asyncio.wait_for(process.communicate(json.dumps(order).encode()), _ALERT_SECONDS)
    except TimeoutError:
        return _Outcome(f"no answer within {_ALERT_SECONDS} s")
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        return _Outcome(f"Apprise ended with code {process.returncode}")
    error = printable(said.decode(errors="replace").strip(), 300).rstrip(".")
    return _Outcome(error, is_final=error in ("", alert_process.REFUSED, "HTTP 410"))


def _note_error(database: Database, delivery_id: str, error: str) -> None:
    with database.write() as session:
        session.exec(update(Delivery).where(col(Delivery.id) == delivery_id).values(error=error))
