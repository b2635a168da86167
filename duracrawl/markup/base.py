"""From an address as a page writes it to the URL that a browser would request."""

from typing import NamedTuple

from duracrawl.markup.decoding import encode_query
from duracrawl.urls.normal_form import join, resolve


class Base(NamedTuple):
    """What a page's addresses are relative to, and the encoding in which their queries are sent."""

    url: str
    encoding: str = "utf-8"

    def join(self, reference: str) -> str:
        """With its fragment, whatever its scheme."""
        return join(encode_query(reference, self.encoding), self.url)

    def resolve(self, reference: str) -> str | None:
        """In the normal form."""
        return resolve(encode_query(reference, self.encoding), self.url)


NO_BASE = Base("")
