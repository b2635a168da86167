"""Signing a webhook message, by the Standard Webhooks specification."""

import base64
import binascii
import hmac

from duracrawl.model.errors import InvalidInput

BASE64_PREFIX = "whsec_"


def signed_headers(secret: str, message_id: str, body: bytes, now: float) -> dict[bytes, bytes]:
    identity, timestamp = message_id.encode(), b"%d" % now
    keys = filter(None, (signing_key(secret), _as_libraries_read(secret)))
    signatures = [hmac.digest(key, b".".join((identity, timestamp, body)), "sha256") for key in keys]
    return {
        b"content-type": b"application/json",
        b"webhook-id": identity,
        b"webhook-timestamp": timestamp,
        b"webhook-signature": b" ".join(b"v1," + base64.b64encode(each) for each in signatures),
    }


def signing_key(secret: str) -> bytes:
    if not secret.startswith(BASE64_PREFIX):
        return secret.encode(errors="replace")
    try:
        return base64.b64decode(secret.removeprefix(BASE64_PREFIX).rstrip("=") + "==")
    except (binascii.Error, ValueError):
        raise InvalidInput(f"A webhook secret that starts with {BASE64_PREFIX} has to go on in Base64.") from None


def _as_libraries_read(secret: str) -> bytes:
    """The specification's libraries take a secret for Base64 even without the prefix. Any one signature may match."""
    try:
        return b"" if secret.startswith(BASE64_PREFIX) else base64.b64decode(secret + "==")
    except (binascii.Error, ValueError):
        return b""
