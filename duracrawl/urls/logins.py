"""Where a crawl logs in, and whether it comes with credentials."""

from collections.abc import Iterable, Sequence

from duracrawl.model.errors import InvalidInput
from duracrawl.model.identity import Secrets
from duracrawl.model.settings import CrawlSettings
from duracrawl.urls.normal_form import parse_seed, resolve_with_route
from duracrawl.urls.scope import site_key

_NO_CREDENTIALS = ("accept", "referer", "from", "cache-control", "pragma", "dnt", "sec-")


def has_credential_among(headers: Iterable[str]) -> bool:
    return any(not name.startswith(_NO_CREDENTIALS) for name in headers)


def login_url(settings: CrawlSettings, seeds: Sequence[str]) -> str | None:
    """A path is taken on the first seed's host."""
    typed = settings.login
    return typed and (resolve_with_route(typed, seeds[0]) if typed.startswith("/") else parse_seed(typed))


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
