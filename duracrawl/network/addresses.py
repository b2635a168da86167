"""The address guard: a site must not be able to point the crawler at the machine or the network that it runs on."""

import ipaddress
from collections.abc import Iterable

from duracrawl.model.responses import FetchError
from duracrawl.model.states import Cause
from duracrawl.network.sockets import Network
from duracrawl.urls.normal_form import is_ip_address, is_loopback

_CARRIERS_OF_IPV4 = [ipaddress.IPv6Network(prefix) for prefix in ("::ffff:0:0/96", "::/96", "64:ff9b::/96")]
_GLOBAL_UNICAST = ipaddress.IPv6Network("2000::/3")


def is_public(text: str) -> bool:
    address = ipaddress.ip_address(text.strip("[]").partition("%")[0])
    if isinstance(address, ipaddress.IPv6Address):
        if any(address in network for network in _CARRIERS_OF_IPV4):
            address = ipaddress.IPv4Address(int(address) & 0xFFFFFFFF)
        elif address.sixtofour:
            address = address.sixtofour
        elif address not in _GLOBAL_UNICAST:
            return False
    return address.is_global and not address.is_multicast


def is_plainly_private(host: str) -> bool:
    """As far as can be told without resolving it."""
    return is_loopback(host) or (is_ip_address(host) and not is_public(host))


class AddressGuard:
    """Resolves a name once, and gives only addresses that it checked, so a second DNS answer cannot change it.

    `private_hosts` are the names under which the user gave one host as a seed, and may have meant a private one. That
    ends as soon as it shows a public address.
    """

    def __init__(self, private_hosts: Iterable[str], network: Network | None = None) -> None:
        self._private_hosts, self._network = {host.strip("[]") for host in private_hosts}, network or Network()
        self.seed_is_public = False

    def check_name(self, host: str) -> None:
        """All that can be checked when a proxy resolves the name."""
        if not self._is_seed(host) and is_plainly_private(host):
            raise _refusal(f"{host} is a private address")

    async def addresses_of(self, host: str, port: int) -> tuple[list[str], int]:
        """Those that may be connected to, and the port."""
        found = [host] if ":" in host or is_ip_address(host) else await self._network.resolve(host, port)
        allowed = [address for address in found if is_public(address)]
        if self._is_seed(host):
            self.seed_is_public = self.seed_is_public or bool(allowed)
            allowed = allowed if self.seed_is_public else found
        if not allowed:
            raise _refusal(f"{host} {'is a' if host == found[0] else f'resolves to {found[0]}, a'} private address")
        return self._network.route(allowed, port)

    def _is_seed(self, host: str) -> bool:
        return host.strip("[]") in self._private_hosts


def _refusal(fact: str) -> FetchError:
    return FetchError(
        Cause.PRIVATE_ADDRESS, f"{fact}, and only a seed or webhook from the operator may be one", transient=False
    )
