"""The only parser of input rows: raw values to numbers, levels, dates and texts."""

from .columns import ColumnParser, FactorizedColumn, InputSchema, ParsedRows
from .dates import DateParser
from .errors import InputError
from .levels import CategoryParser, TextParser
from .numbers import NumberParser

__all__ = [
    "CategoryParser",
    "ColumnParser",
    "DateParser",
    "FactorizedColumn",
    "InputError",
    "InputSchema",
    "NumberParser",
    "ParsedRows",
    "TextParser",
]
