"""Storing which rows were excluded, so that a study can be refitted without detection."""

import base64
import zlib
from collections.abc import Iterable

import numpy as np

from bench.data.dataset import Dataset
from bench.utils.splitting import Grouping
from bench.utils.types import Mask


def encode_mask(mask: Mask) -> str:
    """Encode a boolean array as `Grouping.excluded_rows`."""
    return base64.b64encode(zlib.compress(np.packbits(mask).tobytes())).decode()


def exclude_rows(dataset: Dataset, groupings: Iterable[Grouping]) -> Dataset:
    """Remove the `excluded_rows` of `groupings` from a dataset that has all labelled rows."""
    is_excluded = np.zeros(len(dataset.y), bool)
    for encoded in filter(None, (grouping.excluded_rows for grouping in groupings)):
        packed = zlib.decompressobj().decompress(base64.b64decode(encoded), len(is_excluded))
        is_excluded |= np.unpackbits(np.frombuffer(packed, np.uint8), count=len(is_excluded)) > 0
    return dataset.take(np.flatnonzero(~is_excluded)) if is_excluded.any() else dataset
