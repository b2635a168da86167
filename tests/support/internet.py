"""A fake resolver and transport. Whatever address is asked for, the only real connections go to our own servers."""

import socket
import ssl

import trustme

from duracrawl.network.sockets import Network
from tests.support.site import Site


class FakeInternet(Network):
    def __init__(self, folder):
        self.names, self.attempts, self._sites = {}, [], {}
        self._guests = set()
        self._authority, self.ca_bundle = trustme.CA(), folder / "ca.pem"
        self._authority.cert_pem.write_to_path(self.ca_bundle)

    def site(self, name, routes, *, port=80, address=None):
        address = address or self.names.get(name, [f"8.0.0.{len(self._sites) + 1}"])[0]
        self.names.setdefault(name, [address])
        tls = None
        if port == 443:
            tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            self._authority.issue_cert(name).configure_cert(tls)
        served = self._sites[address, port] = Site(tls)
        served.serve(routes)
        return served

    def admit(self, served):
        """A site on loopback, under its own address."""
        self._guests.add(("127.0.0.1", served.port))

    async def resolve(self, host, port):
        if host not in self.names:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return self.names[host]

    def route(self, addresses, port):
        for address in addresses:
            self.attempts.append(address)
            if (address, port) in self._guests:
                return [address], port
            if (address, port) in self._sites:
                return ["127.0.0.1"], self._sites[address, port].port
        raise ConnectionRefusedError

    def close(self):
        for served in self._sites.values():
            served.close()
