"""Open a tracking store, and convert its exceptions to one-line errors."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from bench.tracking.embedded import EmbeddedStore
from bench.tracking.store import Store, format_store_uri, get_sqlite_path
from bench.utils.errors import UserError
from bench.utils.redaction import redact_secrets

_CORRUPTION_CODES = (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT)


class TrackingError(UserError):
    """The store is unreachable or rejected a call. The message contains no credential."""


@contextmanager
def open_store(uri: str) -> Iterator[Store]:
    """Open the store at `uri`, and raise any exception but a `UserError` as a `TrackingError`."""
    try:
        with closing(_connect_store(uri)) as store:
            yield store
    except UserError:
        raise
    except Exception as error:
        location = format_store_uri(uri)
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _CORRUPTION_CODES:
            raise TrackingError(
                f"{location} is damaged: {error}. Rename or delete that file first, so that a "
                "new one is created from the records."
            ) from None
        raise TrackingError(f"MLflow at {location} failed: {_format_cause(error, uri)}") from None


def _connect_store(uri: str) -> Store:
    if (path := get_sqlite_path(uri)) and (embedded := EmbeddedStore.open(path)):
        return embedded
    from bench.tracking.remote import RemoteStore

    return RemoteStore(uri)


def _format_cause(error: BaseException, uri: str) -> str:
    cause: BaseException | None = error
    while cause:  # "Connection refused" is more specific than the four errors that wrap it
        if isinstance(cause, ConnectionError | TimeoutError):
            error = cause
        cause = cause.__cause__ or cause.__context__
    text = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
    return redact_secrets(text, uri).splitlines()[0][:300].rstrip(".") + "."
