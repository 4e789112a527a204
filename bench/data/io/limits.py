"""Size limits on input data. Each is checked before the memory for it is allocated."""

from bench.utils.errors import UserError

LIMITS = {
    "bytes": 2**30,  # of a file, once expanded
    "rows": 20_000_000,
    "values": 250_000_000,  # rows times columns; of sparse data, the values that are stored
    "columns": 100_000,
    "sparse columns": 5_000_000,
    "classes": 1_000,
}
_FIXES = {
    "bytes": "Save a sample of its rows.",
    "rows": "Save a sample of its rows.",
    "values": "Use fewer rows or columns.",
    "columns": "Select features first, or save sparse data as LIBSVM or sparse ARFF.",
    "sparse columns": "Select or hash features first.",
    "classes": "Check that the target is the right column, or merge rare classes.",
}


def check_limit(unit: str, amount: int, subject: str = "The data") -> None:
    """Raise a `UserError` that starts with `subject` if `amount` exceeds `LIMITS[unit]`."""
    if amount > LIMITS[unit]:
        raise UserError(f"{subject} is over the limit of {LIMITS[unit]:,} {unit}. {_FIXES[unit]}")
