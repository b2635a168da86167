"""What callers may send. The values are checked by the library, as the command line's are."""

import difflib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, Field, SkipValidation, create_model, model_validator

from duracrawl.api.callers import Forbidden, refuse_private
from duracrawl.crawls.inputs.access import ACCESS_FLAGS, Access
from duracrawl.crawls.webhooks.notify import Notify
from duracrawl.crawls.webhooks.occasions import OCCASIONS
from duracrawl.crawls.webhooks.webhook import Webhook
from duracrawl.model.errors import InvalidInput
from duracrawl.model.flags import Flag
from duracrawl.model.settings import SETTINGS, CrawlSettings, is_hook_file, settings_among
from duracrawl.model.wording import printable
from duracrawl.plugins.hooks import hooks_in_settings

_FILE_FLAGS = ("seeds_file", "config", "output", *(name for name, each in ACCESS_FLAGS.items() if each.is_file))


class _Body(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _take_flags_names(cls, body: Any) -> Any:
        if not isinstance(body, dict):
            raise InvalidInput("Send a JSON object, with `Content-Type: application/json`.")
        values = {name.replace("-", "_"): value for name, value in body.items() if value is not None}
        for name in sorted(values.keys() - cls.model_fields.keys()):
            if name in _FILE_FLAGS:
                raise Forbidden(f"{name} names a file on the server, which a caller cannot do.")
            if name == "login_env":
                raise Forbidden("login_env names a variable on the server, which a caller cannot do.")
            guess = "".join(
                f"; did you mean {guess}?" for guess in difflib.get_close_matches(name, cls.model_fields, 1)
            )
            raise InvalidInput(f"There is no field '{printable(name, 60)}'{guess or '.'}")
        return values


def _declared_fields() -> Iterator[tuple[str, Any]]:
    for name, each in SETTINGS.items():
        kind = SkipValidation[CrawlSettings.__annotations__[name]]  # type: ignore[valid-type]
        if each.key == name:
            yield name, (kind, Field(None, description=_description(each)))
        else:
            yield name, (kind, Field(None, description=f"The opposite of {each.key}."))
            yield each.key, (bool, Field(False, description=each.help))
    for name, each in ACCESS_FLAGS.items():
        if not each.is_file and name != "login_env":
            yield name, (Access.__annotations__[name], Field(each.default, description=_description(each)))


def _description(flag: Flag) -> str:
    """A metavar such as USER:PASSWORD says how to write the value."""
    return flag.help if flag.is_switch or flag.metavar.isalpha() else f"{flag.metavar}. {flag.help}"


if TYPE_CHECKING:
    _Declared = _Body
else:
    _Declared = create_model("_Declared", __base__=_Body, **dict(_declared_fields()))


class _Job(_Declared):
    seeds: Annotated[list[str], Field(description="Hosts, URLs or sitemaps.", examples=[["example.com"]])]
    label: Annotated[dict[str, str] | list[str], Field(description='As {"customer": "acme"}.')] = {}
    proxy: Annotated[str | None, Field(description="Needs `crawl serve --allow-private`.")] = None
    webhook: str | None = None
    webhook_secret: str = ""
    webhook_on: list[str] | str = list(OCCASIONS)
    notify: Annotated[list[str] | str, Field(description="Apprise addresses, for alerts that people read.")] = []
    notify_on: Annotated[list[str] | str, Field(description="Some of completed, failed and changed.")] = list(Notify.on)

    @model_validator(mode="before")
    @classmethod
    def _take_labels_too(cls, body: Any) -> Any:
        """Answers call them that."""
        return {"label" if name == "labels" else name: body[name] for name in body} if isinstance(body, dict) else body

    def settings(self) -> CrawlSettings:
        given = {name: getattr(self, name) for name in self.model_fields_set}
        settings = CrawlSettings(fail_fast=False).changed(settings_among(given))
        if any(is_hook_file(name) and name not in hooks_in_settings() for name in settings.hook):
            raise InvalidInput("hook takes a name that DURACRAWL_HOOKS or an entry point gives, not a path or code.")
        return settings

    def details(self, *, allow_private: bool) -> dict[str, Any]:
        """The arguments that starting a crawl and adding a schedule have in common."""
        webhook = None if self.webhook is None else Webhook(self.webhook, self.webhook_secret, self.webhook_on)
        if not allow_private:
            if self.proxy is not None:
                raise Forbidden("A proxy could be at a private address, so it needs `crawl serve --allow-private`.")
            refuse_private([*self.seeds, *([webhook.url] if webhook else [])])
        access = {name: getattr(self, name) for name in self.model_fields_set & ACCESS_FLAGS.keys()}
        notify = Notify(self.notify, self.notify_on) if self.notify else None
        return {
            "labels": self.label,
            "webhook": webhook,
            "notify": notify,
            "access": Access(**access, allow_private=allow_private),
        }


class NewCrawl(_Job):
    """The fields are the flags of `crawl start`. A duration is seconds, or text such as "5m"."""

    id: str | None = None
    since: Annotated[str | None, Field(description='The id of a crawl to build on, or "last".')] = None
    start_at: Annotated[str | None, Field(description='ISO 8601, or a wait such as "+2h".')] = None


class NewSchedule(_Job):
    """The fields are the flags of `crawl schedule add`."""

    name: str
    every: float | str | None = None
    cron: str | None = None
    time_zone: str | None = None
    keep: int | None = None
    replace: bool = False


class Retry(_Body):
    match: Annotated[str | None, Field(description="Only URLs that match this regular expression.")] = None
    status: Annotated[list[int], Field(description="Only these HTTP statuses.")] = []
