"""The reasons for which a column is dropped: codes for programs, and descriptions for users."""

from enum import StrEnum, auto


class DropReason(StrEnum):
    """Why a column is not a feature. Records store the values, so they must never change."""

    REQUESTED = auto()
    EMPTY = auto()
    IDENTIFIER = auto()
    ROW_COUNTER = auto()
    GROUP_KEY = auto()
    RECODED_TARGET = auto()
    ONE_HOT_TARGET = auto()
    NESTED = auto()
    NOT_AN_INPUT = auto()
    OUTSIDE_TABLE = auto()
    DATE = auto()  # only in records of format 1
    FREE_TEXT = auto()  # only in records of format 1
    UNKNOWN = auto()  # in a record, a code or description that this release does not have

    @property
    def description(self) -> str:
        """The reason as it is shown to users."""
        return _DESCRIPTIONS[self]

    @classmethod
    def from_record(cls, code: str | None, description: str) -> DropReason:
        """Return the reason with `code`, or translate the `description` of a record without one."""
        if code is None:
            return _REASONS_BY_STORED_DESCRIPTION.get(description, cls.UNKNOWN)
        return cls(code) if code in cls else cls.UNKNOWN


_DESCRIPTIONS = {
    DropReason.REQUESTED: "listed in dataset.drop",
    DropReason.EMPTY: "empty",
    DropReason.IDENTIFIER: "an identifier",
    DropReason.ROW_COUNTER: "a row counter",
    DropReason.GROUP_KEY: "the key of a group of rows",
    DropReason.RECODED_TARGET: "a recoded copy of the target",
    DropReason.ONE_HOT_TARGET: "part of a one-hot copy of the target",
    DropReason.NESTED: "lists or binary data",
    DropReason.NOT_AN_INPUT: "not among the @inputs",
    DropReason.OUTSIDE_TABLE: "beside the table, beyond an empty column",
    DropReason.DATE: "dates or times, which new rows will not share",
    DropReason.FREE_TEXT: "free text",
    DropReason.UNKNOWN: "dropped in the recorded run",
}
# What records stored before they had codes. Unlike `_DESCRIPTIONS`, this must never be reworded.
_REASONS_BY_STORED_DESCRIPTION = {
    "listed in dataset.drop": DropReason.REQUESTED,
    "empty": DropReason.EMPTY,
    "an identifier": DropReason.IDENTIFIER,
    "a row counter": DropReason.ROW_COUNTER,
    "the key of a group of rows": DropReason.GROUP_KEY,
    "a recoded copy of the target": DropReason.RECODED_TARGET,
    "part of a one-hot copy of the target": DropReason.ONE_HOT_TARGET,
    "lists or binary data": DropReason.NESTED,
    "not among the @inputs": DropReason.NOT_AN_INPUT,
    "beside the table, beyond an empty column": DropReason.OUTSIDE_TABLE,
    "dates or times, which new rows will not share": DropReason.DATE,
    "free text": DropReason.FREE_TEXT,
}
