"""A crawl or a schedule carries its maker's credentials and trust. A caller may not point those at another host."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from sqlmodel import Session, select

from duracrawl.model.errors import Forbidden
from duracrawl.store.rows import get_crawl
from duracrawl.store.tables import SeedHost
from duracrawl.urls.logins import holds_credentials, sends_credentials
from duracrawl.urls.normal_form import split

Kind = Literal["crawl", "schedule"]


@dataclass(frozen=True)
class Guard:
    allow_private: bool  # The caller's own leave.

    def check_seeds_of_crawl(self, session: Session, crawl_id: str, seeds: Iterable[str]) -> None:
        crawl = get_crawl(session, crawl_id)
        of_hosts = session.exec(select(SeedHost.origins).where(SeedHost.crawl_id == crawl.id))
        self.check_seeds("crawl", seeds, [origin for origins in of_hosts for origin in origins], crawl.secrets)

    def check_seeds(self, kind: Kind, seeds: Iterable[str], known: Iterable[str], secrets: Mapping[str, Any]) -> None:
        if {split(seed).origin for seed in seeds} - {split(each).origin for each in known}:
            if holds_credentials(secrets):
                remedy = "have it forget them first" if kind == "schedule" else "start a new crawl for that"
                raise Forbidden(f"This {kind}'s credentials would go to a seed on another host; {remedy}.")
            self.check_address(kind, "a seed on another host", secrets)

    def check_new_login(self, secrets: Mapping[str, Any]) -> None:
        """A login sends a form of the caller's choice, with the caller's values."""
        if sends_credentials(secrets):
            raise Forbidden("This schedule's headers and cookies would go with another login; forget them first.")
        self.check_address("schedule", "another login", secrets)

    def check_address(self, kind: Kind, what: str, secrets: Mapping[str, Any]) -> None:
        if secrets.get("allow_private", True) and not self.allow_private:
            raise Forbidden(
                f"This {kind} may reach private addresses, so {what} needs `crawl serve --allow-private`; "
                f"or make a new {kind} for that."
            )
