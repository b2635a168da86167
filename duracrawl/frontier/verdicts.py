"""Whether an answer asks its visitor to log in, or is an empty shell."""

import re
from urllib.parse import unquote

from duracrawl.model.parsing import ParsedPage
from duracrawl.model.responses import TEMPORARY_REDIRECTS
from duracrawl.model.settings import CrawlSettings
from duracrawl.model.states import REFUSED_WITHOUT_LOGIN, Cause
from duracrawl.model.wording import printable
from duracrawl.store.batch_files import Failure, UrlResult
from duracrawl.urls.normal_form import resolve, split
from duracrawl.urls.roles import is_home, is_login_address

MAY = "it may"  # How a sign begins that real pages show too. Such a URL never fails for it.


def asks_to_log_in(result: UrlResult, login: str | None = None) -> str | None:
    """How this answer does, or may. A site's own login page is a page. `login` is the address from --login."""
    if result.failure and result.failure.cause in (*REFUSED_WITHOUT_LOGIN, Cause.LOGIN):
        return result.failure.reason
    if result.is_kept or _is_the_login_page(result.url, login):
        return None
    if result.location is not None and (target := resolve(result.location, result.url)):
        where, _, query = target.partition("?")
        if _is_the_login_page(target, login, seen_from=result.url):
            return f"it redirects to the login page {printable(where, 200)}"
        is_to_return = (path := split(result.url).path) != "/" and unquote(path) in unquote(query)
        if result.status in TEMPORARY_REDIRECTS and (is_to_return or (is_home(target) and not is_home(result.url))):
            return f"{MAY} be sent to log in, at {printable(where, 200)}"
    if result.page and result.page.is_logged_in is not None:
        return None if result.page.is_logged_in else "it has nothing that matches --logged-in"
    if result.left_for and _is_the_login_page(result.left_for, login, seen_from=result.url):
        return "its script leads to the login page"
    sign = result.page.gist.login if result.page and result.page.gist else ""
    return {"plain": "it shows a login form and little else", "weak": f"{MAY} be a login page", "": None}[sign]


def is_a_login_form(result: UrlResult) -> bool:
    return bool(result.page and result.page.gist and result.page.gist.login == "plain")


def failure_of_shell(settings: CrawlSettings, page: ParsedPage | None) -> Failure | None:
    """One that has the user's fields in it is what they came for."""
    if not (page and page.gist and page.gist.is_shell) or settings.render != "never" or "shells" in settings.no_guard:
        return None
    reason = "an empty shell that only scripts fill; use --render auto, or --no-guard shells to keep it as it is"
    return (
        None if page.items or any(page.fields.values()) else Failure(cause=Cause.SHELL, reason=reason, transient=False)
    )


def _is_the_login_page(url: str, login: str | None, seen_from: str | None = None) -> bool:
    """A home page with a form on it is also what those get who are logged in."""
    route = url.partition("#")[2].lstrip("!")
    if is_login_address(url, seen_from=seen_from) or (route and is_login_address(split(url).origin + route)):
        return True
    # With other parameters, the same script may give the pages behind the form.
    where, _, query = url.partition("?")
    is_to_return = re.search(r"=(?:https?:)?/", unquote(query)) is not None
    return login is not None and not is_home(login) and (login == url or (login == where and is_to_return))
