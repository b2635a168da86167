"""What a process's connections share: libcurl's link to the event loop, and the certificate authorities.

Loading the authorities costs as much as a hundred requests. libcurl keeps them in a multi handle, and only if they
come from one file, so the handle outlives batches and a crawl's own authorities are written into a file with the rest.
"""

import asyncio
import os
import tempfile
from collections import deque
from functools import lru_cache
from pathlib import Path
from typing import IO

import certifi
import pycurl  # type: ignore[import-untyped]

from duracrawl.network.errors import unreadable_authorities

# OpenSSL's usual level refuses the 1024-bit keys of old servers, which browsers still talk to.
_CIPHERS = "DEFAULT:@SECLEVEL=1"


class Engine:
    def __init__(self, ca_bundle: str | None) -> None:
        self.multi = pycurl.AsyncCurlMulti()
        self.bad_at_http2: deque[str] = deque(maxlen=1000)  # Origins.
        self._own_authorities = ca_bundle
        self._file: IO[bytes] | None = None

    def set_up_tls(self, curl: pycurl.Curl, *, insecure: bool) -> None:
        """For the site and for an `https://` proxy alike."""
        file, folder = self._authorities()
        for prefix in ("", "PROXY_"):
            options = {
                "SSL_VERIFYPEER": int(not insecure),
                "SSL_VERIFYHOST": 0 if insecure else 2,
                "SSLVERSION": pycurl.SSLVERSION_TLSv1_2,
                "SSL_CIPHER_LIST": _CIPHERS,
                "CAINFO": file,
                "CAPATH": folder,
            }
            for name, value in options.items():
                curl.setopt(getattr(pycurl, prefix + name), value)

    def _authorities(self) -> tuple[str | None, str | None]:
        """A file and a folder. OpenSSL's variables replace certifi's authorities."""
        file = os.environ.get("SSL_CERT_FILE")
        folder = None if file else os.environ.get("SSL_CERT_DIR") or None
        file = None if folder else file or certifi.where()
        if not self._own_authorities:
            return file, folder
        if not (self._file and Path(self._file.name).exists()):  # Some systems sweep their temporary files.
            try:
                usual = Path(file).read_bytes() if file else b""
            except OSError as error:
                raise unreadable_authorities() from error
            self._file = tempfile.NamedTemporaryFile(prefix="duracrawl-", suffix=".pem")  # noqa: SIM115
            self._file.write(b"\n".join([usual, self._own_authorities.encode()]))
            self._file.flush()
        return self._file.name, folder


def engine_for(ca_bundle: str | None) -> Engine:
    return _engine(asyncio.get_running_loop(), ca_bundle)


@lru_cache(maxsize=16)
def _engine(_loop: asyncio.AbstractEventLoop, ca_bundle: str | None) -> Engine:
    return Engine(ca_bundle)
