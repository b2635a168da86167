"""Bytes to text, by the HTML Standard's encoding sniffing and the Encoding Standard's labels."""

import codecs
import re
from urllib.parse import quote_from_bytes

import webencodings
from selectolax.lexbor import LexborHTMLParser

_BYTE_ORDER_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16le", codecs.BOM_UTF16_BE: "utf-16be"}
_CHARSET = re.compile(r"""charset\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s;"'][^\s;]*))""", re.IGNORECASE)
_XML_DECLARATION = re.compile(rb"""<\?xml[^>]*?encoding\s*=\s*["']([^"']+)["']""")
# How most pages begin. It is strict enough that an HTML parser could not read it in another way.
_PLAIN_DECLARATION = re.compile(
    rb"""(?:[ \t\r\n]++|<(?:\?xml|!doctype)[^<>]*+>|<(?:html|head)(?:[ \t\r\n]++[\w:-]++="[^"<>]*+")*+>"""
    rb"""|<title>[^<]*+</title>)*+<meta (?:charset="|http-equiv="content-type" content="text/html; ?charset=)"""
    rb"""([\w-]++)" ?/?>""",
    re.IGNORECASE,
)
# A document that could be read far enough to find its meta tag is not UTF-16, whatever the tag says.
_META_CORRECTIONS = {"utf-16le": "utf-8", "utf-16be": "utf-8", "x-user-defined": "windows-1252"}
# Python's cp1252 leaves five bytes undefined that browsers read as the control characters of the same number.
_WINDOWS_1252 = "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256))
_DETECTABLE = [
    *("windows-1252", "windows-1250", "windows-1251", "windows-1253", "windows-1254", "windows-1255"),
    *("windows-1256", "windows-1257", "windows-874", "iso-8859-2", "koi8-r"),
    *("shift_jis", "euc-jp", "euc-kr", "gb18030", "big5"),
]
_NON_ASCII = re.compile(r"[^\x00-\x7f]")
_QUERY = re.compile(r"\?[^#]*|(?=#)")  # One that lies in the fragment is none.
_PLAIN_IN_A_QUERY = "!$%&()*+,/:;=?@[\\]^`{|}"  # The second byte of a letter can be one of these.
_OTHER_SCHEME = re.compile(r"\s*(?!https?:|ftp:)[a-z][a-z0-9+.-]*+:", re.IGNORECASE)
_BYTES_TO_DETECT_FROM = 16  # Outside ASCII. Fewer fit nearly any encoding.


def decode_html(body: bytes, content_type: str | None) -> tuple[str, str]:
    """The text, and the standard name of the encoding that it was in."""
    for mark, name in _BYTE_ORDER_MARKS.items():
        if body.startswith(mark):
            return _decode(body[len(mark) :], name), name
    name = _charset_in(content_type or "") or _declared_in_document(body) or _detect(body)
    return _decode(body, name), name


def codec_for(name: str) -> codecs.CodecInfo:
    encoding = webencodings.lookup("gb18030" if name == "gbk" else name)
    assert encoding
    return encoding.codec_info


def encode_query(reference: str, encoding: str) -> str:
    """Browsers write a web address's query in the page's encoding, and all else in UTF-8."""
    if reference.isascii() or encoding.startswith(("utf-", "replacement")) or _OTHER_SCHEME.match(reference):
        return reference

    def escape(match: re.Match[str]) -> str:
        try:
            return quote_from_bytes(codec_for(encoding).encode(match[0])[0], _PLAIN_IN_A_QUERY)
        except UnicodeEncodeError:
            return f"%26%23{ord(match[0])}%3B"

    return _QUERY.sub(lambda query: _NON_ASCII.sub(escape, query[0]), reference, count=1)


def _decode(body: bytes, name: str) -> str:
    if name == "windows-1252":
        return codecs.charmap_decode(body, "strict", _WINDOWS_1252)[0]
    return codec_for(name).decode(body, "replace")[0]


def _standard_name(label: str | None) -> str | None:
    encoding = webencodings.lookup(label) if label else None
    return encoding.name if encoding else None


def _charset_in(content_type: str) -> str | None:
    match = _CHARSET.search(content_type)
    return _standard_name(match[1] or match[2] or match[3]) if match else None


def _declared_in_document(body: bytes) -> str | None:
    if (plain := _PLAIN_DECLARATION.match(body, 0, 900)) and (name := _standard_name(plain[1].decode())):
        return _META_CORRECTIONS.get(name, name)
    # Browsers look at the first 1,024 bytes, but start again if they meet a declaration later.
    # That first look knows no raw text, so it finds a meta tag even inside a script.
    start = re.sub(rb"(?i)<(?=script|style|title|textarea|noframes|template)", b"<x", body[:1024])
    name = _declared_in_meta(start) or (_declared_in_meta(body) if len(body) > 1024 else None)
    if name is None and (match := _XML_DECLARATION.match(body)):
        name = _standard_name(match[1].decode("latin-1"))
    return _META_CORRECTIONS.get(name, name) if name else None


def _declared_in_meta(body: bytes) -> str | None:
    if b"charset" not in body.lower():
        return None
    for meta in LexborHTMLParser(body.decode("latin-1")).css("meta"):
        attributes = meta.attributes
        name = _standard_name(attributes.get("charset"))
        if name is None and (attributes.get("http-equiv") or "").lower() == "content-type":
            name = _charset_in(attributes.get("content") or "")
        if name:
            return name
    return None


def _detect(body: bytes) -> str:
    outside_ascii = len(body) - len(body.decode("ascii", "ignore"))
    # A stray byte does not stop a page from being UTF-8: text in another encoding is almost never valid UTF-8.
    if outside_ascii and 20 * body.decode("utf-8", "replace").count("\ufffd") <= outside_ascii:
        return "utf-8"
    if outside_ascii < _BYTES_TO_DETECT_FROM:
        return "windows-1252"
    import chardet

    names = {codec_for(name).name: name for name in _DETECTABLE} | {"euc_jis_2004": "euc-jp"}  # chardet's name.
    text_only = re.sub(rb"<[^<>]*>", b" ", body)
    found = chardet.detect(text_only, include_encodings=names, compat_names=False, empty_input_encoding=None)
    return names.get(codecs.lookup(found["encoding"] or "cp1252").name, "windows-1252")
