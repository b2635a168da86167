"""Segments in a bucket of S3, or of a server that speaks its protocol."""

import base64
import contextlib
import hashlib
import itertools
from collections.abc import Iterable, Iterator
from typing import IO, Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from duracrawl.model.errors import InvalidInput, SegmentMissing, StorageError
from duracrawl.model.wording import printable

_KEYS_PER_DELETE = 1000


class S3Segments:
    """Credentials, region and endpoint come from the AWS SDK's usual variables and files."""

    def __init__(self, url: str) -> None:
        self._bucket, _, folder = url.partition("://")[2].partition("/")
        if not self._bucket or set(self._bucket) & set("@:?"):
            raise InvalidInput(
                "Write DURACRAWL_SEGMENTS_URL as s3://bucket/folder. The server goes in AWS_ENDPOINT_URL, and the "
                "credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
            )
        self._prefix = "".join(f"{part}/" for part in folder.split("/") if part)
        self.name = f"s3://{self._bucket}/{self._prefix}"
        options = Config(
            connect_timeout=5,
            read_timeout=30,
            retries={"mode": "standard", "total_max_attempts": 3},
            max_pool_connections=32,
            # Many servers other than Amazon's reject the newer checksums.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        with self._translating_errors():
            self._client = boto3.Session().client("s3", config=options)
        self._client.meta.events.register("before-sign.s3.DeleteObjects", _add_md5)

    def write(self, key: str, source: IO[bytes]) -> None:
        with self._translating_errors():
            self._client.put_object(Bucket=self._bucket, Key=self._prefix + key, Body=source)

    def read(self, key: str, offset: int = 0, length: int = -1) -> bytes:
        last = offset + max(length, 1) - 1 if length >= 0 else ""
        part = {"Range": f"bytes={offset}-{last}"} if offset or length >= 0 else {}
        with self._translating_errors():
            try:
                answer = self._client.get_object(Bucket=self._bucket, Key=self._prefix + key, **part)
            except self._client.exceptions.NoSuchKey as error:
                raise SegmentMissing(f"The segment {key} is missing from {self.name}.") from error
            except ClientError as error:
                if error.response["Error"]["Code"] == "InvalidRange":
                    return b""
                raise
            content: bytes = answer["Body"].read()
            return content if length else b""

    def keys(self, folder: str) -> Iterator[str]:
        with self._translating_errors():
            listing = self._client.get_paginator("list_objects_v2")
            for page in listing.paginate(Bucket=self._bucket, Prefix=self._prefix + (folder and f"{folder}/")):
                yield from (entry["Key"].removeprefix(self._prefix) for entry in page.get("Contents", ()))

    def delete(self, keys: Iterable[str]) -> None:
        objects = ({"Key": self._prefix + key} for key in keys)
        with self._translating_errors():
            while chunk := list(itertools.islice(objects, _KEYS_PER_DELETE)):
                for left in self._delete_at_once(chunk):
                    with contextlib.suppress(self._client.exceptions.NoSuchKey):
                        self._client.delete_object(Bucket=self._bucket, Key=left["Key"])

    def _delete_at_once(self, objects: list[dict[str, str]]) -> list[dict[str, str]]:
        """Returns those that are left. Some servers do not have this request, or refuse boto3's checksum on it."""
        try:
            answer = self._client.delete_objects(Bucket=self._bucket, Delete={"Objects": objects, "Quiet": True})
        except ClientError:
            return objects
        return list(answer.get("Errors", ()))

    def tidy(self, folder: str) -> None:
        """A bucket has no folders."""

    @contextlib.contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, ClientError, OSError, ValueError) as error:
            cause = printable(str(error), 300).rstrip(".")
            raise StorageError(f"Cannot use the segment store {self.name}: {cause}.") from error


def _add_md5(request: Any, **_: object) -> None:
    """Many servers insist on it, and boto3 has stopped sending it."""
    if "Content-MD5" not in request.headers:
        digest = hashlib.md5(request.body, usedforsecurity=False).digest()
        request.headers["Content-MD5"] = base64.b64encode(digest).decode()
