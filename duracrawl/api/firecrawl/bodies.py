"""What Firecrawl's clients send, and the settings that it stands for."""

import json
import re
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from duracrawl.api.callers import QUICK_RETRIES
from duracrawl.api.firecrawl.paths import pattern_for_path
from duracrawl.crawls.inputs.access import Access
from duracrawl.model.errors import InvalidInput
from duracrawl.model.field_rules import checked_selector
from duracrawl.model.settings import CrawlSettings, RenderMode
from duracrawl.model.values import compile_pattern
from duracrawl.model.wording import printable
from duracrawl.urls.normal_form import parse_seed, split
from duracrawl.urls.scope import seed_folder, site_key

FORMATS = ("markdown", "html", "rawHtml", "links", "images")
_EITHER = (True, False)
_ABOUT_THE_CALLER = ("origin", "integration", "maxAge", "storeInCache")  # There is no cache, so no page is too old.
_NOT_ASKED_FOR: tuple[object, ...] = (None, False, "", [], {})

Positive = Annotated[int | None, Field(ge=1)]


class _Body(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)

    # Options that need no field, each with the values that describe what happens anyway.
    as_it_is: ClassVar[dict[str, tuple[object, ...]]] = {}

    @model_validator(mode="before")
    @classmethod
    def _refuse_what_cannot_be_honoured(cls, body: Any) -> Any:
        if not isinstance(body, dict):
            raise InvalidInput("Send a JSON object, with `Content-Type: application/json`.")
        known = {field.alias for field in cls.model_fields.values()}
        for name, value in body.items():
            passing = (None, *cls.as_it_is[name]) if name in cls.as_it_is else _NOT_ASKED_FOR
            if not (name in known or name in _ABOUT_THE_CALLER or value in passing):
                shown = f": {json.dumps(value)}" if isinstance(value, bool) else ""
                raise cannot(f"the option {printable(name, 60)}{shown}")
        return {name: value for name, value in body.items() if value is not None}


def cannot(what: str) -> InvalidInput:
    return InvalidInput(f"duracrawl does not support {what}; leave it out.")


class PageOptions(_Body):
    as_it_is: ClassVar[dict[str, tuple[object, ...]]] = {
        "blockAds": _EITHER,
        "removeBase64Images": (True,),
        "parsers": (["pdf"], [{"type": "pdf"}]),
        "proxy": ("basic", "auto"),
    }

    formats: list[str | dict[str, Any]] = []
    only_main_content: bool = True
    include_tags: list[str] = []
    exclude_tags: list[str] = []
    headers: dict[str, str] = {}
    wait_for: Annotated[int, Field(ge=0, le=60_000)] = 0
    timeout: Annotated[int | None, Field(ge=1, le=3_600_000)] = None
    skip_tls_verification: bool = False
    fast_mode: bool = False

    @property
    def format_names(self) -> list[str]:
        names = [str(each.get("type")) if isinstance(each, dict) else each for each in self.formats]
        for name in names:
            if name not in FORMATS:
                raise cannot(f"the format {printable(name, 60)} (it has {', '.join(FORMATS)})")
        return list(dict.fromkeys(names)) or ["markdown"]

    def settings(self, usual_rendering: RenderMode) -> CrawlSettings:
        if self.wait_for and usual_rendering == "never":
            raise cannot("the option waitFor without the [browser] extra and Chromium")
        content = [checked_selector(selector, "includeTags") for selector in self.include_tags]
        return CrawlSettings().changed(
            {
                "content": content or ([] if self.only_main_content else ["body"]),
                "remove": [checked_selector(selector, "excludeTags") for selector in self.exclude_tags],
                "render": "always" if self.wait_for else "never" if self.fast_mode else usual_rendering,
                "wait": self.wait_for / 1000 or None,
                "timeout": self.timeout and self.timeout / 1000,
                "user_agent": next((text for name, text in self.headers.items() if name.lower() == "user-agent"), None),
                "retry_delays": QUICK_RETRIES,
            }
        )

    def access(self, *, allow_private: bool) -> Access:
        headers = {name: text for name, text in self.headers.items() if name.lower() != "user-agent"}
        return Access(header=headers, insecure=self.skip_tls_verification, allow_private=allow_private)


class Scrape(PageOptions):
    as_it_is: ClassVar[dict[str, tuple[object, ...]]] = {**PageOptions.as_it_is, "zeroDataRetention": _EITHER}

    url: str


class BatchScrape(PageOptions):
    urls: Annotated[list[str], Field(min_length=1)]
    ignore_invalid_urls: Annotated[bool, Field(alias="ignoreInvalidURLs")] = True
    max_concurrency: Positive = None
    append_to_id: str | None = None

    def settings(self, usual_rendering: RenderMode) -> CrawlSettings:
        return (
            super()
            .settings(usual_rendering)
            .changed({"scope": "page", "max_depth": 0, **_at_most(self.max_concurrency)})
        )


class _Site(_Body):
    url: str
    sitemap: Literal["include", "skip", "only"] = "include"

    def reach(self, *, is_whole_host: bool, with_subdomains: bool) -> dict[str, Any]:
        if self.sitemap == "only":
            raise cannot('the option sitemap: "only"')
        seed, exclude = parse_seed(self.url), []
        host, folder = re.escape(split(seed).bare_host), seed_folder(seed, "prefix") or "/"
        if with_subdomains and site_key(seed, "domain") != split(seed).host_key:  # Its siblings are no subdomains.
            domain = re.escape(site_key(seed, "domain"))
            exclude.append(rf"^https?://(?!([^/]+\.)?{host}[:/])[^/]+\.{domain}/")
        if with_subdomains and not is_whole_host and folder != "/":
            exclude.append(rf"^https?://(www\.)?{host}(:\d+)?(?=/)(?!{re.escape(folder[:-1])}([/?]|$))")
        scope = "domain" if with_subdomains else "host" if is_whole_host else "prefix"
        return {"scope": scope, "exclude": exclude, "sitemaps": self.sitemap != "skip"}


class Map(_Site):
    as_it_is: ClassVar[dict[str, tuple[object, ...]]] = {"ignoreCache": _EITHER}

    search: str = ""
    include_subdomains: bool = True
    ignore_query_parameters: bool = True
    limit: Annotated[int, Field(ge=1, le=100_000)] = 5000
    timeout: Annotated[int, Field(ge=1, le=3_600_000)] = 20_000

    def settings(self) -> CrawlSettings:
        is_top = seed_folder(parse_seed(self.url), "prefix") == "/" or "include_subdomains" in self.model_fields_set
        reach = self.reach(is_whole_host=False, with_subdomains=self.include_subdomains and is_top)
        limits = {"max_pages": 100_000 if self.search else self.limit, "max_time": self.timeout / 1000}
        return CrawlSettings().changed(reach | limits)


class Crawl(_Site):
    limit: Annotated[int, Field(ge=1)] = 10_000
    include_paths: list[str] = []
    exclude_paths: list[str] = []
    regex_on_full_url: Annotated[bool, Field(alias="regexOnFullURL")] = False
    max_discovery_depth: Annotated[int | None, Field(ge=0)] = None
    crawl_entire_domain: bool = False
    allow_subdomains: bool = False
    deduplicate_similar_urls: Annotated[bool, Field(alias="deduplicateSimilarURLs")] = True
    ignore_robots_txt: bool = False
    delay: Annotated[float | None, Field(ge=0)] = None
    max_concurrency: Positive = None
    scrape_options: PageOptions = PageOptions()

    def settings(self, usual_rendering: RenderMode) -> CrawlSettings:
        reach = self.reach(is_whole_host=self.crawl_entire_domain, with_subdomains=self.allow_subdomains)
        rules = {
            "include": self._patterns(self.include_paths, "includePaths"),
            "exclude": reach["exclude"] + self._patterns(self.exclude_paths, "excludePaths"),
            "max_pages": self.limit,
            "max_depth": self.max_discovery_depth,
            "ignore_robots": self.ignore_robots_txt,
            "delay": self.delay,
        }
        return self.scrape_options.settings(usual_rendering).changed(reach | rules | _at_most(self.max_concurrency))

    def _patterns(self, given: list[str], option: str) -> list[str]:
        patterns = [compile_pattern(pattern, option).pattern for pattern in given if pattern]
        return patterns if self.regex_on_full_url else [*map(pattern_for_path, patterns)]


def _at_most(requests: int | None) -> dict[str, Any]:
    """A bound on the whole job, which must not raise what any one host gets."""
    if requests is None:
        return {}
    return {"concurrency": min(requests, 2), "max_sites": min(max(requests // 2, 1), 200)}
