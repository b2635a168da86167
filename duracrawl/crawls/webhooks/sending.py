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


class NotDelivered(DuracrawlError):
    """The receiver did not take the message, but may yet."""


async def deliver(database: Database, delivery_id: str, network: Network | None = None) -> None:
    """Raises `NotDelivered`. A message that can never arrive is given up."""
    if (delivery := await asyncio.to_thread(find, database, delivery_id)) is None:
        return
    url, body, access = delivery.webhook["url"], delivery.body.encode(), Secrets(**delivery.secrets)
    own_hosts = [split(url).host] if access.allow_private else []
    visitor = Visitor(Identity(host_key=split(url).host_key, secrets=access, private_hosts=own_hosts), network)
    connection = Connection(visitor, TIMEOUT_SECONDS)
    try:
        status = await connection.post(
            url, signed_headers(delivery.webhook["secret"], delivery.id, body, time.time()), body
        )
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
    raise NotDelivered(error)


def _note_error(database: Database, delivery_id: str, error: str) -> None:
    with database.write() as session:
        session.exec(update(Delivery).where(col(Delivery.id) == delivery_id).values(error=error))
