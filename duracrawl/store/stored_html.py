"""The HTML in a WARC record, as text."""

from duracrawl.markup.decoding import decode_html
from duracrawl.store.warc import RENDERED_TYPE, read_rendered, read_response


def html_of(record: bytes, *, is_rendered: bool) -> str:
    if is_rendered:
        return decode_html(read_rendered(record), RENDERED_TYPE)[0]
    response = read_response(record)
    return decode_html(response.body, response.header(b"content-type"))[0]
