"""Calendar features of date columns."""

from dataclasses import dataclass

import numpy as np

from ..operation import Array, Operation, require_shape

CALENDAR_PARTS = ("month", "day", "weekday", "hour")
_HALF_SECOND_IN_DAYS = 0.5 / 86_400  # a float may represent a full hour as slightly less


@dataclass(frozen=True, eq=False)
class CalendarEncoder(Operation, kind="calendar"):
    """Derives the `CALENDAR_PARTS` of dates, and differences of dates, for other encoders to use.

    Each part starts at 0, weekday 0 is Monday, and the hour is fractional.

    Attributes
    ----------
    columns : ndarray of shape (n_dates,)
        The indices of the date columns, which hold days since 1970-01-01.
    pairs : ndarray of shape (n_pairs, 2)
        Column indices. Each pair gives the second date minus the first, in days.
    """

    columns: Array
    pairs: Array

    def check(self) -> None:
        require_shape("CalendarEncoder.pairs", self.pairs, (len(self.pairs), 2))

    @property
    def n_outputs(self) -> int:
        return len(CALENDAR_PARTS) * len(self.columns) + len(self.pairs)

    def append_features(self, X: Array) -> Array:
        """Return `X` with `n_outputs` more columns: each date's parts, then the differences."""
        timestamps = X.take(self.columns, axis=1) + _HALF_SECOND_IN_DAYS
        days = np.floor(timestamps)
        integer_days = np.fmax(days, -1e9).astype(np.int64)  # NaN cannot be cast
        months = integer_days.view("M8[D]").astype("M8[M]")
        parts = np.empty((*days.shape, len(CALENDAR_PARTS)))
        parts[..., 1] = days - months.astype("M8[D]").view(np.int64)
        parts[..., 0] = np.where(np.isnan(days), np.nan, months.view(np.int64) % 12)
        parts[..., 2] = (days + 3) % 7  # 1970-01-01 was a Thursday
        parts[..., 3] = (timestamps - days) * 24
        blocks = [X, parts.reshape(len(X), len(CALENDAR_PARTS) * len(self.columns))]
        if len(self.pairs):
            blocks.append(X.take(self.pairs[:, 1], axis=1) - X.take(self.pairs[:, 0], axis=1))
        return np.concatenate(blocks, axis=1)
