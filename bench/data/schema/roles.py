"""`ColumnRoles`: the columns that a `dataset` config names, resolved against a table."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from bench.data.schema import values
from bench.data.schema.target import infer_target
from bench.data.table import Table
from bench.spec import DatasetSpec
from bench.utils.errors import UserError
from bench.utils.formatting import format_list
from bench.utils.types import Mask

_IS_TEST = {"test": True, "testing": True} | dict.fromkeys(
    ("train", "training", "val", "valid", "validation", "dev"), False
)


@dataclass(frozen=True)
class ColumnRoles:
    """The column options of a `DatasetSpec`, with each name as the table spells it.

    Attributes
    ----------
    target, group, split, time, baseline, drop, keep, categorical, numeric, text, dates, ordinal
        As in `DatasetSpec`. `target` and `split` are inferred if the config omits them.
    decimal, day_first
        Copied from `DatasetSpec`.
    detects_groups, detects_time : bool
        Whether the groups and the time column are to be detected from the data.
    needs_time : bool
        Whether the protocol requires forward validation.
    follows_split : bool
        Whether the folds are those of the `split` column.
    orders_by_row : bool
        Whether `dataset.time=row` makes the row order the time.
    """

    target: str
    group: str | None
    split: str | None
    time: str | None
    baseline: str | None
    drop: list[str]
    keep: list[str]
    categorical: list[str]
    numeric: list[str]
    text: list[str]
    dates: list[str]
    ordinal: dict[str, list[object]]
    decimal: str | None
    day_first: bool | None
    detects_groups: bool
    detects_time: bool
    needs_time: bool
    follows_split: bool
    orders_by_row: bool

    @classmethod
    def from_spec(cls, table: Table, spec: DatasetSpec) -> Self:
        """Resolve the names in `spec`. Raise a `UserError` for unknown or conflicting ones."""
        orders_by_row = spec.time == "row" and "row" not in map(str.lower, table.names)

        def resolve_columns(key: str) -> list[str]:
            option = getattr(spec, key)
            if option is None or (option == "none" and key in ("group", "time")):
                return []
            if key == "time" and orders_by_row:
                return []
            requested = (
                [option] if isinstance(option, str) or not isinstance(option, Iterable) else option
            )
            return list(
                dict.fromkeys(table.resolve_name(item, f"dataset.{key}") for item in requested)
            )

        def resolve_column(key: str) -> str | None:
            if len(names := resolve_columns(key)) > 1:
                raise UserError(f"dataset.{key} takes one column, got {format_list(names)}.")
            return names[0] if names else None

        orders = spec.ordinal
        if not isinstance(orders, Mapping) or not all(
            isinstance(order, list) for order in orders.values()
        ):
            raise UserError(
                "dataset.ordinal must map each column to a list of levels, as in {size:[S,M,L]}, "
                f"got {orders!r}."
            )
        if spec.day_first not in (None, True, False):
            raise UserError(f"dataset.day_first must be true or false, got {spec.day_first!r}.")
        assigned = _check_disjoint(
            ("target", "group", "split", "baseline", "drop", "keep"), resolve_columns
        )
        _check_disjoint(("target", "split", "baseline", "time"), resolve_columns)
        _check_disjoint(("categorical", "numeric", "text", "dates"), resolve_columns)
        unassigned = (name for name in table.columns if name not in assigned)
        split = resolve_column("split") or next(
            (name for name in unassigned if _is_split(table, name)), None
        )
        follows_split = bool(split and (spec.split or spec.uses_official_split))
        return cls(
            resolve_column("target")
            or infer_target(table, {*assigned, *resolve_columns("time"), split or ""}),
            resolve_column("group"),
            split,
            resolve_column("time"),
            resolve_column("baseline"),
            resolve_columns("drop"),
            resolve_columns("keep"),
            resolve_columns("categorical"),
            resolve_columns("numeric"),
            resolve_columns("text"),
            resolve_columns("dates"),
            dict(zip(resolve_columns("ordinal"), orders.values(), strict=True)),
            spec.decimal,
            spec.day_first,
            detects_groups=spec.group is None,
            detects_time=spec.time is None and not follows_split,
            needs_time=spec.needs_time,
            follows_split=follows_split,
            orders_by_row=orders_by_row,
        )

    @property
    def shuffles_rows(self) -> bool:
        """Whether `dataset.group=none` disables all grouping."""
        return not (self.group or self.detects_groups)

    @property
    def non_feature_columns(self) -> set[str]:
        """The target, group, split and baseline columns, and those of `dataset.drop`."""
        return {*filter(None, (self.target, self.group, self.split, self.baseline)), *self.drop}

    @property
    def non_numeric_columns(self) -> set[str]:
        """The columns that have a role or a declared kind other than numeric feature."""
        kinds = (*self.categorical, *self.text, *self.dates, *self.ordinal)
        return {*self.non_feature_columns, *kinds, *filter(None, [self.time])}


def _check_disjoint(
    keys: tuple[str, ...], resolve_columns: Callable[[str], list[str]]
) -> dict[str, str]:
    """Map each column to the option among `keys` that names it. Raise if two name the same."""
    key_by_column: dict[str, str] = {}
    for key in keys:
        for name in resolve_columns(key):
            if key_by_column.setdefault(name, key) != key:
                raise UserError(
                    f"Column {name!r} can be only one of dataset.{key_by_column[name]} and "
                    f"dataset.{key}."
                )
    return key_by_column


def parse_split_column(table: Table, name: str) -> Mask:
    """Mark the test rows according to the column `name`. Validation rows count as training."""
    codes, parts = values.encode_levels(table.columns[name], ())
    if np.isnan(codes).any() or not {part.lower() for part in parts} <= _IS_TEST.keys():
        actual = format_list([*parts, *(["empty values"] if np.isnan(codes).any() else [])])
        raise UserError(f"The split column {name!r} must contain train or test, got {actual}.")
    return np.array([_IS_TEST[part.lower()] for part in parts])[codes.astype(int)]


def _is_split(table: Table, name: str) -> bool:
    if name.lower() not in ("split", "set", "subset", "partition"):
        return False
    parts = {part.lower() for part in values.encode_levels(table.columns[name])[1]}
    return len(parts) > 1 and parts <= _IS_TEST.keys()
