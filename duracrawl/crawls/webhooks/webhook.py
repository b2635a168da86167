"""Webhooks as users ask for them, and their signatures, which follow the Standard Webhooks specification."""

import base64
import binascii
import hmac
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from duracrawl.model.errors import InvalidInput
from duracrawl.model.values import comma_separated
from duracrawl.urls.normal_form import MAX_URL_LENGTH, resolve

OCCASIONS = ("completed", "failed", "changed")
SECRET_VARIABLE = "DURACRAWL_WEBHOOK_SECRET"
_BASE64_PREFIX = "whsec_"
_SHORTEST_KEY = 16


@dataclass(frozen=True, repr=False)
class Webhook:
    """`on` chooses among `completed`, `failed` and `changed`. Invalid values raise `InvalidInput`."""

    url: str
    secret: str
    on: Sequence[str] = OCCASIONS

    def __post_init__(self) -> None:
        # No message quotes the URL, which often holds a key itself.
        if "@" in self.url.partition("://")[2].partition("/")[0]:
            raise InvalidInput("--webhook cannot hold a user and password; its signature shows who sent it.")
        url = resolve(self.url.strip()) if "://" in self.url else None
        if url is None or len(url) > MAX_URL_LENGTH:
            raise InvalidInput("--webhook takes a whole URL that starts with https:// or http://.")
        if len(_key(self.secret or "")) < _SHORTEST_KEY:
            raise InvalidInput(
                f"--webhook needs a secret of at least {_SHORTEST_KEY} characters to sign with, in --webhook-secret or "
                f"{SECRET_VARIABLE}. This makes one: echo {_BASE64_PREFIX}$(openssl rand -base64 24)"
            )
        occasions = [name.strip() for name in comma_separated(self.on)]
        if not occasions or set(occasions) - set(OCCASIONS):
            raise InvalidInput(f"--webhook-on takes some of {','.join(OCCASIONS)}.")
        object.__setattr__(self, "url", url)
        object.__setattr__(self, "on", occasions)


def stored(webhook: Webhook | None) -> dict[str, Any]:
    return dict(vars(webhook)) if webhook else {}


def signed_headers(secret: str, message_id: str, body: bytes, now: float) -> dict[bytes, bytes]:
    identity, timestamp = message_id.encode(), b"%d" % now
    signature = hmac.digest(_key(secret), b".".join((identity, timestamp, body)), "sha256")
    return {
        b"content-type": b"application/json",
        b"webhook-id": identity,
        b"webhook-timestamp": timestamp,
        b"webhook-signature": b"v1," + base64.b64encode(signature),
    }


def _key(secret: str) -> bytes:
    if not secret.startswith(_BASE64_PREFIX):
        return secret.encode(errors="replace")
    try:
        return base64.b64decode(secret.removeprefix(_BASE64_PREFIX).rstrip("=") + "==")
    except (binascii.Error, ValueError):
        raise InvalidInput(f"A webhook secret that starts with {_BASE64_PREFIX} has to go on in Base64.") from None
