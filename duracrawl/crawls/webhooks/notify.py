"""Alerts for people, as users ask for them. No message here quotes an address, since most hold a key."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from duracrawl.crawls.webhooks.occasions import parse_occasions
from duracrawl.model.errors import InvalidInput, ServiceUnavailable
from duracrawl.model.values import as_list
from duracrawl.model.wording import lacks_extra

_MOST_ADDRESSES = 10
# Apprise can also read files and call on the desktop, so someone who is not trusted gets only these.
_OPEN_SERVICES = (
    *("json", "jsons", "form", "forms", "mailto", "mailtos", "slack", "discord", "tgram", "ntfy", "ntfys", "gchat"),
    *("workflows", "mmost", "mmosts", "gotify", "gotifys", "pover", "pagerduty"),
)
_WITH_AN_ID = ("Discord", "Telegram")
_OPEN_PARAMETERS = ("to", "cc", "bcc", "from", "name", "user", "pass", "smtp", "mode", "token", "channel", "priority")


@dataclass(frozen=True, repr=False)
class Notify:
    """`urls` are Apprise's. `on` chooses among `completed`, `failed` and `changed`."""

    urls: str | Sequence[str]
    on: Sequence[str] = ("changed", "failed")

    def checked(self, *, is_trusted: bool) -> dict[str, Any]:
        """As it is stored. Raises `InvalidInput`."""
        from duracrawl.network.addresses import is_plainly_private

        urls = list(dict.fromkeys(str(url).strip() for url in as_list(self.urls)))
        if not 0 < len(urls) <= _MOST_ADDRESSES:
            raise InvalidInput(f"There can be one to {_MOST_ADDRESSES} of --notify.")
        for url in urls:
            if not is_trusted:
                _check_is_open(url)
            if (service := service_for(url)) is None:
                raise InvalidInput(
                    "--notify takes an address that Apprise knows, such as mailto://..., slack://... or ntfys://...; "
                    "for a program of your own, use --webhook."
                )
            if not is_trusted and is_plainly_private(host_of(service) or "-"):
                raise InvalidInput("--notify names a private address, which only the operator may.")
        return {"urls": urls, "on": parse_occasions(self.on, "--notify-on")}


def service_for(url: str) -> Any:
    try:
        import apprise
    except ImportError:
        raise ServiceUnavailable(lacks_extra("--notify", "notify")) from None
    logging.getLogger("apprise").propagate = False  # It logs addresses.
    service = apprise.Apprise.instantiate(url, asset=apprise.AppriseAsset(app_id="duracrawl", async_mode=False))
    if service is not None:
        service.redirects = False  # Through a proxy, the guard would not see where they lead.
    return service


def host_of(service: Any) -> str:
    """In its normal form. Only a service that people run themselves has one; others keep an id there."""
    from duracrawl.urls.normal_form import resolve, split

    host = "" if service.service_name in _WITH_AN_ID else str(getattr(service, "smtp_host", "") or service.host or "")
    return split(url).host if (url := resolve(f"http://{host}/")) and host else ""


def _check_is_open(url: str) -> None:
    parameters = [unquote(part.partition("=")[0]).strip().lower() for part in re.split("[?&;]", url)[1:] if part]
    if url.partition("://")[0].lower() not in _OPEN_SERVICES or set(parameters) - set(_OPEN_PARAMETERS):
        raise InvalidInput(
            f"Here, --notify takes only the services {', '.join(_OPEN_SERVICES)}, with the parameters "
            f"{', '.join(_OPEN_PARAMETERS)}."
        )
