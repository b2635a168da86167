"""Where a crawl logs in, and whether it comes with credentials."""

from collections.abc import Mapping, Sequence
from typing import Any

from duracrawl.model.errors import InvalidInput
from duracrawl.model.identity import Secrets
from duracrawl.model.settings import CrawlSettings
from duracrawl.urls.normal_form import parse_seed, resolve_with_route, split
from duracrawl.urls.scope import site_key

_NO_CREDENTIALS = ("accept", "referer", "from", "cache-control", "pragma", "dnt", "sec-")


def holds_credentials(secrets: Mapping[str, Any]) -> bool:
    """Of `Secrets` in the form in which they are stored."""
    return sends_credentials(secrets) or bool(secrets.get("login_fields"))


def sends_credentials(secrets: Mapping[str, Any]) -> bool:
    """With each request. A login's fields go only to its form."""
    has_header = any(not name.startswith(_NO_CREDENTIALS) for name in secrets.get("headers", ()))
    return has_header or bool(secrets.get("cookies"))


def login_url(settings: CrawlSettings, seeds: Sequence[str]) -> str | None:
    """A path is taken on the first seed's host."""
    typed = settings.login
    return typed and (resolve_with_route(typed, seeds[0]) if typed.startswith("/") else parse_seed(typed))


def reach_of_login(settings: CrawlSettings, seeds: Sequence[str]) -> tuple[str, bool] | None:
    """Where its values may go: the origin of its form, and whether to the other hosts of its domain too."""
    return (split(url).origin, settings.scope == "domain") if (url := login_url(settings, seeds)) else None


def check_login(settings: CrawlSettings, secrets: Secrets, seeds: Sequence[str]) -> None:
    if settings.login is None:
        if secrets.login_fields:
            raise InvalidInput("--login-field goes with --login URL.")
        return
    if not (secrets.login_fields or settings.hook):
        raise InvalidInput("--login needs the form's values, as in --login-field username=ada.")
    url = login_url(settings, seeds)
    own = [seed for seed in seeds if url and site_key(seed, settings.scope) == site_key(url, settings.scope)]
    if not (url and own):
        raise InvalidInput(
            "--login has to be on the site of a seed, since the values go nowhere else; for another host of the same "
            "domain, add --scope domain."
        )
    if url.startswith("http:") and all(seed.startswith("https:") for seed in own):
        raise InvalidInput("--login has to use HTTPS, as its seed does.")
