"""What the hooks `judge_response` and `log_in` work with."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from duracrawl.plugins.pages import FetchedPage
from duracrawl.plugins.requests import Request

Verdict = Literal["keep", "retry", "fail", "skip", "logged out"]


@dataclass(frozen=True, repr=False)
class LoginSession:
    url: str  # From --login.
    fields: dict[str, str]  # From --login-field.
    send: Callable[[Request | str], FetchedPage]  # Keeps cookies, and follows redirects within the site.
