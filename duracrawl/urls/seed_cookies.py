"""Which of the cookies that the user gave are meant for a seed."""

import dataclasses

from duracrawl.model.cookies import Cookie, jar_domain
from duracrawl.urls.normal_form import UrlParts, is_ip_address


def cookies_for(seed: UrlParts, cookie: Cookie) -> list[Cookie]:
    hosts = [seed.host] if is_ip_address(seed.host) else [seed.bare_host, f"www.{seed.bare_host}"]
    if not cookie.domain:
        return [dataclasses.replace(cookie, domain=jar_domain(host), secure=seed.scheme == "https") for host in hosts]
    name = cookie.domain.lstrip(".")
    if name in hosts and ("." not in name or is_ip_address(name)):
        return [dataclasses.replace(cookie, domain=jar_domain(name))]
    is_for_seed = name in hosts or (cookie.domain.startswith(".") and seed.host.endswith(cookie.domain))
    return [cookie] if is_for_seed else []
