"""What callers may send. The values are checked by the library, as the command line's are."""

import difflib
from collections.abc import Container, Iterable, Iterator
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, Field, SkipValidation, create_model, model_validator
from pydantic.json_schema import SkipJsonSchema

from duracrawl.api.callers import refuse_private
from duracrawl.crawls.inputs.access import ACCESS_FLAGS, Access
from duracrawl.crawls.webhooks.notify import Notify
from duracrawl.crawls.webhooks.occasions import OCCASIONS
from duracrawl.crawls.webhooks.webhook import Webhook
from duracrawl.model.errors import Forbidden, InvalidInput
from duracrawl.model.flags import Flag
from duracrawl.model.settings import (
    FIXED_SETTINGS,
    GUARDS,
    ONE_PAGE_SETTINGS,
    REPARSE_SETTINGS,
    SETTINGS,
    CrawlSettings,
    is_hook_file,
    settings_among,
)
from duracrawl.model.wording import printable
from duracrawl.plugins.hooks import hooks_in_settings

_FILE_FLAGS = ("seeds_file", "config", "output", *(name for name, each in ACCESS_FLAGS.items() if each.is_file))
_ACCESS = tuple(name for name, each in ACCESS_FLAGS.items() if not each.is_file and name != "login_env")
_CREDENTIALS = ("header", "cookie", "auth", "login_field")


class _Body(BaseModel):
    resettable: ClassVar[Container[str]] = ()  # For these, null restores the default. For others it says nothing.

    @model_validator(mode="before")
    @classmethod
    def _take_flags_names(cls, body: Any) -> Any:
        if not isinstance(body, dict):
            raise InvalidInput("Send a JSON object, with `Content-Type: application/json`.")
        # Answers say `labels`, and the flag is --label.
        values = {"label" if name == "labels" else name.replace("-", "_"): value for name, value in body.items()}
        values = {name: value for name, value in values.items() if value is not None or name in cls.resettable}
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

    def given(self, names: Iterable[str]) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names if name in self.model_fields_set}

    def changes(self) -> dict[str, Any]:
        """The settings that it names."""
        changes = settings_among(self.given(self.model_fields_set))
        hooks = CrawlSettings().changed({"hook": changes.get("hook")}).hook
        if any(is_hook_file(name) and name not in hooks_in_settings() for name in hooks):
            raise InvalidInput("hook takes a name that DURACRAWL_HOOKS or an entry point gives, not a path or code.")
        return changes

    def settings(self) -> CrawlSettings:
        return CrawlSettings(fail_fast=False).changed(self.changes())

    def access(self, *, allow_private: bool) -> Access:
        given = self.given(_ACCESS)
        if "proxy" in given and not allow_private:
            raise Forbidden("A proxy could be at a private address, so it needs `crawl serve --allow-private`.")
        return Access(**given, allow_private=allow_private)

    def credentials(self) -> Access | None:
        """For what exists already, and so has the rest of its access."""
        return Access(**given) if (given := self.given(_CREDENTIALS)) else None


def _declared(settings: Iterable[str], access: Iterable[str] = (), hidden: Container[str] = ()) -> Any:
    """A base class with a field for each of these flags."""
    fields = dict(field for name in settings for field in _fields_of(SETTINGS[name], is_hidden=name in hidden))
    for flag in map(ACCESS_FLAGS.__getitem__, access):
        fields[flag.name] = Access.__annotations__[flag.name], _field(flag, flag.default)
    return create_model("_Declared", __base__=_Body, **fields)


def _fields_of(flag: Flag, *, is_hidden: bool) -> Iterator[tuple[str, Any]]:
    declared = CrawlSettings.__annotations__[flag.name]
    kind: Any = Annotated[declared, SkipValidation]
    switch: Any = bool
    if is_hidden:
        kind, switch = SkipJsonSchema[kind], SkipJsonSchema[bool]  # type: ignore[misc]
    if flag.key == flag.name:
        yield flag.name, (kind, _field(flag, None))
    else:
        yield flag.name, (kind, Field(None, description=f"The opposite of {flag.key}."))
        yield flag.key, (switch, Field(False, description=flag.help))


def _field(flag: Flag, default: object) -> Any:
    """With what the overview page needs to make a form of it."""
    hints: dict[str, Any] = {"x-form": flag.metavar, "x-default": flag.default} | (
        {"x-choices": GUARDS} if flag.name == "no_guard" else {}
    )
    # A metavar such as USER:PASSWORD says how to write the value.
    form = flag.metavar.strip("'")
    description = flag.help if flag.is_switch or flag.metavar.isalpha() else f"{form}. {flag.help}"
    return Field(default, description=description, json_schema_extra=hints)


if TYPE_CHECKING:
    _ForJob = _Body
    _ForScheduleChanges = _Body
    _ForCrawlChanges = _Body
    _ForReparse = _Body
    _ForOnePage = _Body
else:
    _ForJob = _declared(SETTINGS, _ACCESS)
    _ForScheduleChanges = _declared(SETTINGS, _CREDENTIALS)
    # The hidden ones are taken only to be refused with the reason.
    _ForCrawlChanges = _declared(SETTINGS, _CREDENTIALS, hidden=FIXED_SETTINGS)
    _ForReparse = _declared(REPARSE_SETTINGS)
    _ForOnePage = _declared(ONE_PAGE_SETTINGS, _ACCESS)

_OCCASIONS: dict[str, Any] = {"x-choices": OCCASIONS}


class _Announced(_Body):
    label: Annotated[dict[str, str] | list[str], Field(description="NAME=VALUE. Such as customer=acme.")] = {}
    webhook: Annotated[str | None, Field(description="Post here when a crawl ends, and when it finds changes.")] = None
    webhook_secret: Annotated[str, Field(description="At least 16 characters, to sign each post with.")] = ""
    webhook_on: Annotated[list[str] | str, Field(description="When to post.", json_schema_extra=_OCCASIONS)] = list(
        OCCASIONS
    )
    notify: Annotated[
        list[str] | str,
        Field(description="Apprise addresses, such as mailto://... or slack://..., for alerts that people read."),
    ] = []
    notify_on: Annotated[list[str] | str, Field(description="When to alert.", json_schema_extra=_OCCASIONS)] = list(
        Notify.on
    )

    def messages(self, *, allow_private: bool) -> dict[str, Any]:
        webhook = None if self.webhook is None else Webhook(self.webhook, self.webhook_secret, self.webhook_on)
        refuse_private([webhook.url] if webhook else [], allow_private=allow_private)
        return {"webhook": webhook, "notify": Notify(self.notify, self.notify_on) if self.notify else None}


class _Job(_Announced, _ForJob):
    seeds: Annotated[list[str], Field(description="Hosts, URLs or sitemaps.", examples=[["example.com"]])]

    def details(self, *, allow_private: bool) -> dict[str, Any]:
        """The arguments that starting a crawl and adding a schedule have in common."""
        messages, access = self.messages(allow_private=allow_private), self.access(allow_private=allow_private)
        refuse_private(self.seeds, allow_private=allow_private)
        return {"labels": self.label, "access": access, **messages}


class NewCrawl(_Job):
    """The fields are the flags of `crawl start`. A duration is seconds, or text such as "5m"."""

    id: Annotated[
        str | None, Field(description="A name for the crawl. Default: its host, and a few random characters.")
    ] = None
    since: Annotated[str | None, Field(description='Take over the unchanged pages of this crawl, or "last".')] = None
    start_at: Annotated[str | None, Field(description='ISO 8601, or a wait such as "+2h".')] = None


class CrawlChanges(_ForCrawlChanges):
    """The flags of `crawl update`. A value takes the place of the crawl's own, and null restores the default."""

    resettable: ClassVar[Container[str]] = SETTINGS

    seeds: Annotated[list[str], Field(description="Hosts, URLs or sitemaps to add.")] = []


class Reparse(_ForReparse):
    """The flags of `crawl reparse`. A value takes the place of the crawl's own, and null restores the default."""

    resettable: ClassVar[Container[str]] = REPARSE_SETTINGS


class OnePage(_ForOnePage):
    """The fields are the flags of `crawl get`."""

    url: Annotated[str, Field(description="The page to fetch.")]


class _Timing(_Body):
    every: Annotated[float | str | None, Field(description="The time between runs, such as 6h or 1d.")] = None
    cron: Annotated[
        str | None, Field(description="In the place of an interval: five fields, as in 0 3 * * MON-FRI.")
    ] = None
    time_zone: Annotated[
        str | None, Field(description="Of the cron expression, such as Europe/Paris. Default: UTC.")
    ] = None
    keep: Annotated[
        int | None, Field(description="Delete all but this many of the latest runs. Default: keep all.")
    ] = None

    def timing(self) -> dict[str, Any]:
        return self.given(_Timing.model_fields)


class NewSchedule(_Timing, _Job):
    """The fields are the flags of `crawl schedule add`."""

    name: Annotated[str, Field(description="The schedule's name. Each run's id starts with it.")]
    replace: Annotated[bool, Field(description="Take the place of a schedule with this name, and keep its runs.")] = (
        False
    )


class ScheduleChanges(_Timing, _Announced, _ForScheduleChanges):
    """Only what is given changes. For a setting and for `keep`, null restores the default."""

    resettable: ClassVar[Container[str]] = {*SETTINGS, "keep"}

    seeds: Annotated[list[str], Field(description="Hosts, URLs or sitemaps, in the place of all that it has.")] = []
    forget: Annotated[
        list[Literal["credentials", "webhook", "alerts"]],
        Field(
            description="Remove these from the schedule. Its login goes with the credentials.",
            json_schema_extra={"x-choices": ["credentials", "webhook", "alerts"]},
        ),
    ] = []

    def arguments(self, *, allow_private: bool) -> dict[str, Any]:
        messages = {kind: value for kind, value in self.messages(allow_private=allow_private).items() if value}
        for kind, details in (("webhook", ("webhook_secret", "webhook_on")), ("notify", ("notify_on",))):
            if kind not in messages and self.given(details):
                raise InvalidInput(f"--{kind} has to be given again, to change how that is used.")
        credentials = self.given(_CREDENTIALS)
        if self.forget and (messages or credentials or self.seeds):
            raise InvalidInput(
                "forget: this goes by itself; give new seeds, credentials or addresses in a second step."
            )
        access = Access(**credentials, allow_private=allow_private)
        forgotten: dict[str, Any] = {
            {"credentials": "access", "alerts": "notify"}.get(name, name): False for name in self.forget
        }
        forgotten |= {"login": None, "logged_in": None} if "credentials" in self.forget else {}
        labels = {"labels": self.label} if self.given(["label"]) else {}
        return {
            **self.changes(),
            **self.timing(),
            **self.given(["seeds"]),
            **labels,
            **messages,
            "access": access,
            **forgotten,
        }


class Retry(_Body):
    match: Annotated[str | None, Field(description="Only URLs that match this regular expression.")] = None
    status: Annotated[list[int], Field(description="Only these HTTP statuses.")] = []
    cause: Annotated[str | None, Field(description="Only URLs with this cause, such as timeout.")] = None
    url: Annotated[str | None, Field(description="Only this URL.")] = None


class Download(_Body):
    address: Annotated[
        str, Field(description="The path and query of an export, an audit or a screenshot.", max_length=20_000)
    ]
