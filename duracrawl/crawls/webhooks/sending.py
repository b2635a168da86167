"""One attempt to deliver a webhook message."""

import asyncio
import time

from sqlalchemy import update
from sqlmodel import col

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
_LONGEST_WAIT = 86400  # Or one Retry-After could use up all the time that a message has.


class NotDelivered(DuracrawlError):
    """The receiver did not take the message, but may yet."""

    def __init__(self, error: str, retry_after: float = 0) -> None:
        super().__init__(error)
        self.retry_after = retry_after


async def deliver(database: Database, delivery_id: str, network: Network | None = None) -> None:
    """Raises `NotDelivered`. A message that can never arrive is given up."""
    if (delivery := await asyncio.to_thread(find, database, delivery_id)) is None:
        return
    url, body, access = delivery.webhook["url"], delivery.body.encode(), Secrets(**delivery.secrets)
    own_hosts = [split(url).host] if access.allow_private else []
    visitor = Visitor(Identity(host_key=split(url).host_key, secrets=access, private_hosts=own_hosts), network)
    connection = Connection(visitor, TIMEOUT_SECONDS)
    headers = signed_headers(delivery.webhook["secret"], delivery.id, body, time.time())
    status, retry_after = 0, 0.0
    try:
        answer = await connection.post(url, headers, body)
        status, retry_after = answer.status, min(answer.retry_after(time.time()), _LONGEST_WAIT)
        error, is_final = ("", True) if 200 <= status < 300 else (f"HTTP {status}", status == 410)
    except FetchError as failure:
        error, is_final = printable(failure.reason, 300), failure.cause == Cause.PRIVATE_ADDRESS
    finally:
        await connection.close()
    if is_final:
        await asyncio.to_thread(finish, database, delivery_id, error)
        return
    if error != delivery.error:
        await asyncio.to_thread(_note_error, database, delivery_id, error)
    raise NotDelivered(error, retry_after)


def _note_error(database: Database, delivery_id: str, error: str) -> None:
    with database.write() as session:
        session.exec(update(Delivery).where(col(Delivery.id) == delivery_id).values(error=error))
