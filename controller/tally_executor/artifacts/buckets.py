"""S3, GCS and Azure, through obstore."""

import mimetypes
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from itertools import chain, islice

import obstore
from obstore import exceptions
from obstore.store import S3Store

from tally_executor.artifacts.clouds import CLIENTS, Fields
from tally_executor.artifacts.contract import KEY_FIELDS, NotFoundError, TransferError
from tally_executor.artifacts.secrets import Credentials
from tally_executor.artifacts.stores import File
from tally_executor.artifacts.streams import CHUNK, head

# S3 takes 10,000 parts, so an object may have 156 GiB. Memory is a few parts, whatever its size.
_PART = 16 * 1024 * 1024
_PARTS_AT_ONCE = 2
_SMALL = 5 * 1024 * 1024
_SCHEMES = {"s3": "s3", "gcs": "gs", "azure": "az"}

_STATUS = re.compile(r"status code: ([0-9]{3}[A-Za-z ]*)")
_FIELD = re.compile(r"<(?:Code|Message)>([^<\n]*)")
_ROOT_CAUSE = re.compile(r'message: "([^"]+)"|error: "([^"]+)"|(TimedOut|InvalidCertificate\(\s*\w+)')


class Bucket:
    def __init__(self, kind: str, fields: Fields, credentials: Credentials, *, ambient: bool) -> None:
        self._fields, self._credentials = fields, credentials
        self._key = "/".join(filter(None, fields.get(KEY_FIELDS[kind], "").split("/")))
        self.address = f"{_SCHEMES[kind]}://{fields.get('bucket') or fields.get('container')}/{self._key}"
        self._prepared = False
        with self._explained():
            self._client = CLIENTS[kind](fields, credentials, ambient)

    def read(self, name: str = "") -> Iterator[bytes]:
        if not (key := self._key_of(name)):
            raise NotFoundError(f"{self.address} is a whole bucket")
        with self._explained():
            for chunk in obstore.get(self._client, key).stream(min_chunk_size=CHUNK):
                yield bytes(chunk)

    def files(self, folder: str = "", most: int | None = None) -> list[File]:
        start = len(self._key) + 1 if self._key else 0
        with self._explained():
            found = chain.from_iterable(obstore.list(self._client, self._key_of(folder) or None))
            files = (File(each["path"][start:], each["size"]) for each in found if each["path"][start:])
            return sorted(islice(files, most))

    def keys(self) -> list[str]:
        return [self._key_of(each.name) for each in self.files()]

    def write(self, chunks: Iterator[bytes], name: str = "") -> None:
        key = self._key_of(name)
        start, chunks = head(chunks, _SMALL)
        kind, encoding = mimetypes.guess_type(key)
        content_type = "application/gzip" if encoding == "gzip" else kind or "application/octet-stream"
        with self._explained():
            self._prepare()
            obstore.put(
                self._client,
                key,
                start if len(start) < _SMALL else chunks,
                attributes={"Content-Type": content_type},
                chunk_size=_PART,
                max_concurrency=_PARTS_AT_ONCE,
            )

    def remove(self, *, folder: bool = False) -> None:
        if not self._key:
            raise TransferError(f"{self.address} is a whole bucket, which is never emptied")
        with self._explained():
            if folder:
                obstore.delete(self._client, self.keys())
                return
            with suppress(FileNotFoundError, exceptions.NotFoundError):
                obstore.delete(self._client, self._key)

    def _key_of(self, name: str) -> str:
        return "/".join(filter(None, (self._key, name)))

    def _prepare(self) -> None:
        """Makes the bucket, if asked to. A refusal is left for the upload to report: it may exist."""
        if self._prepared or self._fields.get("createBucketIfNotPresent") is None:
            return
        from tally_executor.artifacts.web import pool_for

        assert isinstance(self._client, S3Store)
        self._prepared, region = True, self._client.config.get("region")
        where = f"<LocationConstraint>{region}</LocationConstraint>"
        body = (
            "" if region == "us-east-1" else f"<CreateBucketConfiguration>{where}</CreateBucketConfiguration>"
        )
        # obstore has no call for this, but the empty key's URL is the bucket's.
        url = obstore.sign(self._client, "PUT", "", timedelta(minutes=5))
        authority = self._credentials.get(self._fields, "caSecret") or None
        with suppress(Exception):
            pool_for(url, ca_cert_data=authority).request("PUT", url, body=body, retries=False)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (exceptions.BaseError, FileNotFoundError, ValueError) as error:
            endpoint = self._fields.get("endpoint")
            where = f"{self.address} at {endpoint}" if endpoint else self.address
            absent = isinstance(error, FileNotFoundError | exceptions.NotFoundError)
            refused = isinstance(error, exceptions.PermissionDeniedError | exceptions.UnauthenticatedError)
            cause = _cause(self._credentials.scrub(str(error)))
            hint = "the credentials were refused: " if refused else ""
            raise (NotFoundError if absent else TransferError)(f"{where}: {hint}{cause}") from None


def _cause(text: str) -> str:
    """obstore's errors run to dozens of lines, and may quote a signed URL."""
    summary, _, detail = text.partition("\n\nDebug source:")
    if status := _STATUS.search(summary):
        return ": ".join([status[1].strip(), *_FIELD.findall(summary)])
    if "HTTP error" in summary and (root := _ROOT_CAUSE.search(detail)):
        return f"the store cannot be reached: {' '.join(next(filter(None, root.groups())).split())}"
    return re.sub(r"\?\S+", "", summary)
