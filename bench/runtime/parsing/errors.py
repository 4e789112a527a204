"""Errors raised while parsing input rows."""

from typing import Literal

type OnInvalid = Literal["error", "missing"]


class InputError(ValueError):
    """Input rows that cannot be parsed. The message names the location and the cause."""


class InvalidValueError(InputError):
    """A value that its column's parser rejects. `__cause__` is the parser's error."""

    def __init__(self, row_index: int, column: str, value: object, reason: str) -> None:
        super().__init__(row_index, column, value, reason)
        self.row_index, self.column, self.value, self.reason = row_index, column, value, reason

    def __str__(self) -> str:
        return self.format_message(self.row_index + 1)

    def format_message(self, row_number: int) -> str:
        """Format the message with `row_number`, such as the row's position in a file."""
        return f"Row {row_number}, column {self.column!r}: {str(self.value)[:60]!r} {self.reason}."


class AmbiguousValueError(ValueError):
    """A value with two interpretations. `on_invalid="missing"` does not suppress it."""


class AmbiguousDecimalError(AmbiguousValueError):
    """A number such as 1,234 in a column whose decimal mark is unknown."""


class AmbiguousDateError(AmbiguousValueError):
    """A date such as 01/02/2024 in a column whose day order is unknown."""
