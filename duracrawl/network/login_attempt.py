"""What holds for any way of logging in: where the values may go, and that no message repeats them."""

from types import TracebackType
from typing import Self

from duracrawl.markup.login_pages import without_values
from duracrawl.model.errors import LoginFailed
from duracrawl.model.responses import FetchError
from duracrawl.model.states import Cause
from duracrawl.model.wording import printable
from duracrawl.store.batch_files import Failure, Manifest, UrlResult
from duracrawl.urls.normal_form import split
from duracrawl.urls.scope import site_key


class LoginAttempt:
    """As a context manager, it makes a `LoginFailed` or a `FetchError` the result's failure."""

    def __init__(self, manifest: Manifest, result: UrlResult) -> None:
        assert manifest.login
        self.fields, self._login, self._result = manifest.login.fields, manifest.login, result

    def covers(self, url: str, source: str) -> bool:
        """Whether what was typed into the page `source` may be sent there."""
        is_as_safe = url.startswith("https:") or not source.startswith("https:")
        return is_as_safe and site_key(url, self._login.scope) == self._login.site

    def not_for(self, url: str | None) -> str:
        if url is None:
            return "its form is sent by a script; use --render auto"
        if self.covers(url, ""):
            return "it would send the values without HTTPS"
        return f"it leads to {printable(split(url).origin, 100)}, and the values go only to {self._login.site}"

    def quoting(self, said: str, otherwise: str) -> str:
        said = printable(" ".join(without_values(said, self.fields.values()).split()), 200)
        return f'the site says "{said}"' if said else otherwise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: TracebackType | None) -> bool:
        if isinstance(error, LoginFailed):
            error = FetchError(Cause.LOGIN, str(error) or "it was refused", transient=False)
        if not isinstance(error, FetchError):
            return False
        reason = without_values(error.reason, self.fields.values())
        self._result.failure = Failure.of(FetchError(error.cause, reason, transient=error.transient))
        return True
