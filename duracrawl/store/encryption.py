"""Sealing bytes with the key in DURACRAWL_SECRET_KEY, by libsodium's secret box.

The key belongs to the process, since column types have no other place to look. What is sealed starts with the id of its
key, which tells a wrong key from damage.
"""

import base64
import hashlib
import os
import re
from functools import cache

from duracrawl.model.errors import SecretKeyError

KEY_VARIABLE = "DURACRAWL_SECRET_KEY"
MARK = "sealed:1:"
KEY_ID_LENGTH = 12
_HEAD = re.compile(rb"%s([0-9a-f]{%d}):" % (MARK.encode(), KEY_ID_LENGTH))
# Fixed, so that any process comes to the same key by itself. Changing one of these locks all that is stored.
_SALT, _PASSES, _MEMORY = b"duracrawl secret", 2, 64 * 1024 * 1024


def own_key_id() -> str:
    """Empty without a key. It is no secret."""
    return hashlib.sha256(key).hexdigest()[:KEY_ID_LENGTH] if (key := _own_key()) else ""


def is_sealed(stored: bytes) -> bool:
    return _HEAD.match(stored) is not None


def seal(plain: bytes) -> bytes:
    """Gives ASCII. Without a key, it gives `plain`."""
    if not (key := _own_key()):
        return plain
    from nacl.secret import SecretBox

    return f"{MARK}{own_key_id()}:".encode() + base64.b64encode(SecretBox(key).encrypt(plain))


def unseal(stored: bytes) -> bytes | None:
    """None if it is damaged. What was stored in the clear needs no key. Raises `SecretKeyError`."""
    if not (head := _HEAD.match(stored)):
        return stored
    require_key(head[1].decode(), own_key_id())
    from nacl.exceptions import CryptoError
    from nacl.secret import SecretBox

    try:
        return SecretBox(_own_key()).decrypt(base64.b64decode(stored[head.end() :]))
    except (CryptoError, ValueError):
        return None


def require_key(needed_id: str, given_id: str) -> None:
    if not given_id:
        raise SecretKeyError(f"The secrets of crawls are encrypted here; set {KEY_VARIABLE} to their key.")
    if given_id != needed_id:
        raise SecretKeyError(f"{KEY_VARIABLE} is not the key that the stored secrets are encrypted with; set that one.")


def _own_key() -> bytes:
    return _stretched(text) if (text := os.environ.get(KEY_VARIABLE, "").strip()) else b""


@cache
def _stretched(text: str) -> bytes:
    """Slow on purpose, since a person may have made the text up."""
    from nacl.pwhash import argon2id

    return argon2id.kdf(32, os.fsencode(text), _SALT, _PASSES, _MEMORY)
