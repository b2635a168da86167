"""Webhooks as users ask for them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from duracrawl.crawls.inputs.access import Access
from duracrawl.crawls.webhooks.notify import Notify
from duracrawl.crawls.webhooks.occasions import OCCASIONS, parse_occasions
from duracrawl.crawls.webhooks.signatures import BASE64_PREFIX, signing_key
from duracrawl.model.errors import InvalidInput
from duracrawl.urls.normal_form import MAX_URL_LENGTH, resolve

SECRET_VARIABLE = "DURACRAWL_WEBHOOK_SECRET"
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
        if len(signing_key(self.secret or "")) < _SHORTEST_KEY:
            raise InvalidInput(
                f"--webhook needs a secret of at least {_SHORTEST_KEY} characters to sign with, in --webhook-secret or "
                f"{SECRET_VARIABLE}. This makes one: echo {BASE64_PREFIX}$(openssl rand -base64 24)"
            )
        object.__setattr__(self, "url", url)
        object.__setattr__(self, "on", parse_occasions(self.on, "--webhook-on"))


def stored(webhook: Webhook | None, notify: Notify | None = None, access: Access | None = None) -> dict[str, Any]:
    """Both in one column, since the address of an alert is a secret too."""
    alerts = {"notify": notify.checked(is_trusted=access is None or access.allow_private)} if notify else {}
    return (vars(webhook) if webhook else {}) | alerts
