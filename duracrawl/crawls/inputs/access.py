"""How to get into a site. No message here quotes a value, since any of them may be a secret."""

import base64
import json
import os
import re
import ssl
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from duracrawl.crawls.inputs.text_files import read_text
from duracrawl.model.cookies import Cookie, merge_cookies
from duracrawl.model.errors import InvalidInput
from duracrawl.model.flags import flag, flags_of, switch
from duracrawl.model.identity import Secrets
from duracrawl.model.values import as_list
from duracrawl.model.wording import printable

_HEADER = re.compile(r"([!#$%&'*+.^_`|~\w-]+)[ \t]*:[ \t]*([^\x00-\x1f\x7f]*?)[ \t]*", re.ASCII)
_OUR_HEADERS = ("host", "content-length", "transfer-encoding", "connection", "user-agent")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")


@dataclass(frozen=True, kw_only=True, repr=False)
class Access:
    """Named like the flags of `crawl start`. Headers, cookies and `auth` go only to the seeds' own sites."""

    header: Mapping[str, str] | Sequence[str] = flag((), "'NAME: VALUE'", "Sent to the seeds' own sites only.")
    cookie: Sequence[str] | str = flag((), "NAME=VALUE", "Sent to the seeds' own sites only.")
    cookies_file: str | os.PathLike[str] | None = flag(None, "FILE", "A cookies.txt file, or a browser's JSON export.")
    auth: str | None = flag(None, "USER:PASSWORD", "Basic authentication for the seeds' own sites.")
    login_field: Mapping[str, str] | Sequence[str] = flag((), "NAME=VALUE", "A value for the form of --login.")
    login_env: Mapping[str, str] | Sequence[str] = flag((), "NAME=VARIABLE", "The same, from an environment variable.")
    proxy: str | None = flag(None, "URL", "HTTP, HTTPS or SOCKS. Default: HTTP_PROXY and HTTPS_PROXY.")
    ca_bundle: str | os.PathLike[str] | None = flag(None, "FILE", "More certificate authorities to trust, as PEM.")
    insecure: bool = switch(False, "Do not check certificates.")
    allow_private: bool = True  # Set it to False for seeds and webhooks that come from someone you do not trust.


ACCESS_FLAGS = flags_of(Access)


def capture(access: Access) -> Secrets:
    """Read the files and the proxy variables now, because the workers outlive this shell and may be elsewhere."""
    from duracrawl.network.proxies import capture_proxies  # `crawl --help` imports this module.

    given = access.header
    lines = [f"{name}: {value}" for name, value in given.items()] if isinstance(given, Mapping) else as_list(given)
    headers, cookie_lines = {}, [str(line) for line in as_list(access.cookie)]
    for name, value in map(_header, lines):
        if name == "cookie":
            cookie_lines.append(value)
        else:
            headers[name] = value
    if access.auth is not None:
        if ":" not in access.auth:
            raise InvalidInput("--auth takes USER:PASSWORD.")
        headers["authorization"] = "Basic " + base64.b64encode(os.fsencode(access.auth)).decode()
    cookies = [*(_cookies_in_file(access.cookies_file) if access.cookies_file else ())]
    cookies += (cookie for line in cookie_lines for cookie in _cookies_in_line(line))
    return Secrets(
        headers=headers,
        cookies=cookies,
        login_fields=_login_fields(access),
        proxies=capture_proxies(access.proxy),
        ca_bundle=_certificates(access.ca_bundle) if access.ca_bundle else None,
        insecure=access.insecure,
        allow_private=access.allow_private,
    )


def _login_fields(access: Access) -> dict[str, str]:
    fields = _pairs(access.login_field, "--login-field takes NAME=VALUE.")
    for name, variable in _pairs(access.login_env, "--login-env takes NAME=VARIABLE.").items():
        if not os.environ.get(variable):
            raise InvalidInput(f"The variable that --login-env names for {printable(name, 64)} is not set.")
        fields[name] = os.environ[variable]
    return {name: value.encode(errors="replace").decode() for name, value in fields.items()}


def _pairs(given: Mapping[str, str] | Sequence[str], usage: str) -> dict[str, str]:
    pairs = given.items() if isinstance(given, Mapping) else [str(each).split("=", 1) for each in as_list(given)]
    if not all(len(pair) == 2 and pair[0] for pair in pairs):
        raise InvalidInput(usage)
    return {str(name): str(value) for name, value in pairs}


def _header(line: object) -> tuple[str, str]:
    match = _HEADER.fullmatch(str(line).encode(errors="replace").decode())
    if match is None:
        raise InvalidInput("--header takes 'Name: value', on one line.")
    if (name := match[1].lower()) in _OUR_HEADERS:
        raise InvalidInput(f"--header cannot set {match[1]}{'; use --user-agent' if name == 'user-agent' else ''}.")
    return name, match[2]


def _cookie(name: str, value: str, domain: str = "", path: str = "/", **attributes: Any) -> Cookie:
    if not name or re.search(r"[\x00-\x1f\x7f]", name + value + domain + path):
        raise ValueError
    texts = (name, value, domain.lower(), path)
    name, value, domain, path = (text.encode(errors="surrogateescape").decode("latin-1") for text in texts)
    return Cookie(name=name, value=value, domain=domain, path=path or "/", is_given=True, **attributes)


def _cookies_in_line(line: str) -> list[Cookie]:
    try:
        pairs = [pair.split("=", 1) for pair in line.split(";") if pair.strip()]
        # Hidden from a rendered page's scripts, but for the kind that exists to be read by them.
        return [
            _cookie(name.strip(), value.strip(), http_only=not re.search("(?i)[cx]srf", name)) for name, value in pairs
        ]
    except (TypeError, ValueError):
        raise InvalidInput("--cookie takes NAME=VALUE, or several with semicolons between them.") from None


def _cookies_in_file(path: str | os.PathLike[str]) -> list[Cookie]:
    text = read_text(path)
    cookies = list(_json_cookies(text, path) if text.lstrip().startswith(("[", "{")) else _netscape_cookies(text, path))
    if not cookies:
        raise InvalidInput(f"{path} has no cookies.")
    if not merge_cookies((), cookies):
        raise InvalidInput(f"Every cookie in {path} has expired; export them again.")
    return cookies


def _netscape_cookies(text: str, path: object) -> Iterator[Cookie]:
    for number, line in enumerate(text.split("\n"), 1):
        is_hidden, line = line.strip().startswith("#HttpOnly_"), line.strip().removeprefix("#HttpOnly_")
        if line and not line.startswith("#"):
            try:
                fields = line.split("\t" if "\t" in line else None, 6)  # Editors turn the tabs into spaces.
                domain, is_wide, cookie_path, secure, expires, name, *value = fields
                if not {is_wide.upper(), secure.upper()} <= {"TRUE", "FALSE"}:
                    raise ValueError
                domain = ("." if is_wide.upper() == "TRUE" else "") + domain.lstrip(".")
                attributes = {"secure": secure.upper() == "TRUE", "expires": _expiry(expires or 0)}
                yield _cookie(name, "".join(value), domain, cookie_path, http_only=is_hidden, **attributes)
            except (ValueError, OverflowError):
                raise InvalidInput(
                    f"{path}, line {number}: this is not a line of a Netscape cookies.txt file."
                ) from None


def _json_cookies(text: str, path: object) -> Iterator[Cookie]:
    """As browser extensions and Playwright export them."""
    which = ""
    try:
        document = json.loads(text)
        for number, entry in enumerate(document["cookies"] if isinstance(document, dict) else document, 1):
            which = f" See cookie {number}."
            expires = _expiry(entry.get("expirationDate") or entry.get("expires") or 0)
            attributes = {
                "secure": bool(entry.get("secure")),
                "http_only": bool(entry.get("httpOnly")),
                "expires": expires,
            }
            yield _cookie(entry["name"], entry["value"], entry["domain"], entry.get("path", "/"), **attributes)
    except json.JSONDecodeError as error:
        raise InvalidInput(f"{path}, line {error.lineno}: this is not valid JSON ({error.msg}).") from None
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
        raise InvalidInput(
            f"{path} has to be a JSON list of cookies, each with a name, value and domain.{which}"
        ) from None


def _expiry(value: str | float) -> int | None:
    return seconds if (seconds := int(float(value))) > 0 else None


def _certificates(path: str | os.PathLike[str]) -> str:
    bundle = "\n".join(_CERTIFICATE.findall(read_text(path)))
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=bundle)
    except (ssl.SSLError, ValueError, TypeError):
        raise InvalidInput(f"{path} has no valid certificate in PEM form.") from None
    return bundle
