"""Detection of a text file's encoding, by chardet."""

from typing import BinaryIO

from bench.utils.errors import UserError

_UNICODE_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_LEGACY_CANDIDATES = (*_UNICODE_ENCODINGS, "cp1252", "cp1251", "cp932", "gb18030", "cp949")
# One code page for each script: a few letters cannot tell cp1252 from another Latin one.
_CANDIDATES = (*_LEGACY_CANDIDATES, "cp1253", "cp1255", "cp1256", "cp950", "utf-32")
_SAMPLE_BYTES = 2**20


def detect_encoding(stream: BinaryIO, legacy: bool = False) -> str:
    """Return the encoding of `stream`, and rewind it. `legacy` is `DatasetSpec.legacy_reading`."""
    import chardet

    sample = _read_sample(stream)
    candidates = _LEGACY_CANDIDATES if legacy else _CANDIDATES
    result = chardet.detect(sample, include_encodings=candidates, max_bytes=len(sample) + 1)
    if not result["encoding"]:
        raise UserError(
            "The file is not text, Excel or Parquet. If it is text, set dataset.encoding."
        )
    return result["encoding"]


def is_unicode(encoding: str) -> bool:
    """Return whether `encoding` is ASCII or a UTF, which cannot be confused with a code page."""
    return encoding.lower().startswith(("ascii", "utf"))


def _read_sample(stream: BinaryIO) -> bytes:
    """Read the first block that has a non-ASCII byte, or else the first block."""
    block = first_block = stream.read(_SAMPLE_BYTES)
    while block and block.isascii() and b"\0" not in block:
        block = stream.read(_SAMPLE_BYTES)
    if block and b"\0" not in block:  # ends the sample between two characters
        block += stream.readline(_SAMPLE_BYTES)
    stream.seek(0)
    return block or first_block
