"""Fitting an encoder for each kind of column."""

from bench.models.preprocessing.encodings import ENCODINGS, find_encoding, get_default_encoding
from bench.models.preprocessing.fitting import encode_dataset, fit_encoder

__all__ = ["ENCODINGS", "encode_dataset", "find_encoding", "fit_encoder", "get_default_encoding"]
