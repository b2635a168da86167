"""Columns that are encrypted when there is a key.

A value is opened only when its attribute is used, so a row can be read and changed without the key.
"""

import json
from functools import cached_property
from typing import TYPE_CHECKING, Any

from sqlalchemy import JSON, LargeBinary, TypeDecorator

from duracrawl.model.errors import StorageError
from duracrawl.store.encryption import is_sealed, own_key_id, seal, unseal


class _Sealed:
    def __init__(self, stored: bytes, *, is_json: bool) -> None:
        self._stored, self._is_json = stored, is_json

    @cached_property
    def value(self) -> Any:
        if (plain := unseal(self._stored)) is None:
            raise StorageError("An encrypted secret in the database is damaged; restore a backup, or delete its crawl.")
        return json.loads(plain) if self._is_json else plain


class SecretJson(TypeDecorator[Any]):
    """A dict or a list. Sealed, it is a JSON string. An empty one is not sealed."""

    impl, cache_ok = JSON, True

    def process_bind_param(self, value: Any, dialect: object) -> Any:
        return seal(json.dumps(value).encode()).decode() if value and own_key_id() else value

    def process_result_value(self, value: Any, dialect: object) -> Any:
        return _Sealed(value.encode(), is_json=True) if isinstance(value, str) else value


class SecretBytes(TypeDecorator[Any]):
    impl, cache_ok = LargeBinary, True

    def process_bind_param(self, value: Any, dialect: object) -> Any:
        return value and seal(value)

    def process_result_value(self, value: Any, dialect: object) -> Any:
        return _Sealed(value, is_json=False) if value and is_sealed(value) else value


class HasSecrets:
    """For a table with such columns. Reading or assigning one raises `SecretKeyError` without its key."""

    if not TYPE_CHECKING:  # Or any misspelt attribute would pass.

        def __getattribute__(self, name):
            value = object.__getattribute__(self, name)  # `super` would double the cost of every access.
            return value.value if type(value) is _Sealed else value

        def __setattr__(self, name, value):
            if type(object.__getattribute__(self, "__dict__").get(name)) is _Sealed:
                getattr(self, name)  # What cannot be opened is not overwritten.
            object.__setattr__(self, name, value)
