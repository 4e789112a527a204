"""The option of each config group. A dataclass's fields are the keys of the option's YAML file."""

from collections.abc import Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields, replace
from typing import Any, Self

from bench.spec.checks import check_boolean, check_choice, check_integer
from bench.utils.errors import UserError

type Node = Mapping[str, Any]  # has a `_target_`; `bench.utils.plugins` instantiates it
type ColumnKey = str | int

SUBSET_KEYS = ("n_classes", "imbalance_ratio", "max_rows")  # these subsample a dataset


def check_no_search_space(group: str, node: Node) -> None:
    """Reject `grid` and `space` in an option of `group`: only those of a learner are searched."""
    for key in ("grid", "space"):
        if node.get(key):
            raise UserError(
                f"{group}={node.get('name')} has the key {key}, but only a learner's {key} is "
                f"searched. Remove it, and sweep the parameter instead: {group}.KEY=1,2,3."
            )


@dataclass(frozen=True, kw_only=True)
class OptionSpec:
    """The base class of options.

    Attributes
    ----------
    name : str
        The stem of the option's YAML file.
    config_node : mapping
        The node that the option was parsed from. Cell keys hash it exactly as it was written, with
        its explicit defaults and the user's own keys, so it cannot be rebuilt from the fields.
    """

    name: str = ""
    config_node: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def from_config(cls, node: Mapping[str, Any]) -> Self:
        """Parse a config node. None selects a field's default.

        Unknown keys are ignored, because users may add their own for interpolation.
        """
        values = {f.name: node[f.name] for f in fields(cls) if node.get(f.name) is not None}
        for option_field in fields(cls):
            is_required = option_field.default is option_field.default_factory is MISSING
            if is_required and option_field.name not in values:
                raise UserError(f"The option {node.get('name')} lacks the key {option_field.name}.")
        values["config_node"] = node
        return cls(**values)

    def with_values(self, **values: Any) -> Self:
        """Replace fields and their config keys. None removes the key of an optional field."""
        node = {**self.config_node, **values}
        node = {key: value for key, value in node.items() if key not in values or value is not None}
        return replace(self, config_node=node, **values)

    def to_config(self) -> dict[str, Any]:
        """Return the option's node, as a record stores it."""
        return dict(self.config_node)


@dataclass(frozen=True, kw_only=True)
class DatasetSpec(OptionSpec):
    """The source of a dataset, and how to parse it. docs/data.md describes each key."""

    source: str | None = None
    credit: str | None = None
    # Location
    path: str | None = None
    table: str | None = None
    id: str | int | None = None
    version: int | None = None
    # File format
    sheet: str | None = None
    header: bool | None = None
    header_rows: int | None = None
    separator: str | None = None
    quote: str | None = None
    escape: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    day_first: bool | None = None
    # Column roles and types
    target: ColumnKey | None = None
    group: ColumnKey | None = None
    split: ColumnKey | None = None
    time: ColumnKey | None = None
    baseline: ColumnKey | None = None
    drop: Sequence[ColumnKey] = ()
    keep: Sequence[ColumnKey] = ()
    categorical: Sequence[ColumnKey] = ()
    numeric: Sequence[ColumnKey] = ()
    text: Sequence[ColumnKey] = ()
    dates: Sequence[ColumnKey] = ()
    ordinal: Mapping[ColumnKey, list[object]] = field(default_factory=dict)
    # Subsets, and the shape of synthetic data
    n_classes: int | None = None
    imbalance_ratio: float | None = None
    max_rows: int | None = None
    n_rows: int | None = None
    n_features: int | None = None
    n_clusters: int | None = None
    separation: float | None = None
    # Not config keys: the node itself if it has a `_target_`, and the requirements of `cv`
    loader: Node | None = None
    needs_time: bool = False
    uses_official_split: bool = False
    # Not a config key: read the source as the releases that wrote records of formats 1 and 2 did
    legacy_reading: bool = False

    @classmethod
    def from_config(cls, node: Mapping[str, Any], cv: CvSpec | None = None) -> Self:
        """Parse a `dataset` node, and derive from `cv` which columns the data must provide."""
        protocol = cv and cv.protocol
        return replace(
            super().from_config(node),
            loader=node if "_target_" in node else None,
            needs_time=protocol == "forward",
            legacy_reading=False,
            uses_official_split=bool(cv and protocol == "holdout" and cv.official),
        )

    @property
    def has_time_column(self) -> bool:
        return self.time not in (None, "none")


@dataclass(frozen=True, kw_only=True)
class StrategySpec(OptionSpec):
    """The decomposition into binary problems: a named `code` or an explicit `matrix`."""

    code: str | Node
    length: int | None = None
    path: str | None = None
    matrix: Any = None  # with `path`: the file's content, or the error message from reading it


@dataclass(frozen=True, kw_only=True)
class DecoderSpec(OptionSpec):
    """The rule that combines the binary models' outputs into class scores."""

    rule: str | Node
    weighted: bool | None = None

    def validate(self) -> None:
        if self.weighted is not None:
            check_boolean("decoder.weighted", self.weighted)


@dataclass(frozen=True, kw_only=True)
class LearnerSpec(OptionSpec):
    """The base estimator, and its preprocessing.

    Attributes
    ----------
    estimator : mapping
        The estimator's `_target_` and parameters.
    calibrate : bool
        Whether to calibrate each binary model.
    encoding : str or None
        A key of `preprocessing.ENCODINGS`. None selects one from the estimator's type.
    max_rows : int or None
        The size of the stratified sample to train on, both in folds and at export.
    grid, space : mapping of str to list
        Parameter values. `tune=grid` tries all of `grid`. A race searches both.
    """

    estimator: Node
    calibrate: bool = False
    encoding: str | None = None
    max_rows: int | None = None
    grid: Mapping[str, list[Any]] = field(default_factory=dict)
    space: Mapping[str, list[Any]] = field(default_factory=dict)

    @property
    def search_space(self) -> dict[str, list[Any]]:
        """The values that a race tries for each parameter. `space` overrides `grid`."""
        return {**self.grid, **self.space}

    def validate(self) -> None:
        check_boolean("learner.calibrate", self.calibrate)
        if self.max_rows is not None:
            check_integer("learner.max_rows", self.max_rows, 2)


@dataclass(frozen=True, kw_only=True)
class ImbalanceSpec(OptionSpec):
    """The treatment of class imbalance, for each binary problem or with `scope="global"`."""

    treatment: str | Node = "none"
    sampler: Node | None = None
    scope: str = "binary"

    @property
    def is_global_threshold(self) -> bool:
        """Whether the treatment acts on calibrated probabilities as costs, and not on the fit."""
        return (self.treatment, self.scope) == ("threshold", "global") and not self.sampler


@dataclass(frozen=True, kw_only=True)
class CvSpec(OptionSpec):
    """The cross-validation protocol. `official` makes a holdout use the dataset's own split."""

    protocol: str = "stratified"
    folds: int = 5
    repeats: int = 1
    official: bool = True
    test_fraction: float = 0.25

    def validate(self, dataset: DatasetSpec) -> None:
        check_choice("cv.protocol", self.protocol, ("stratified", "holdout", "forward"))
        check_integer("cv.folds", self.folds, 2)
        check_integer("cv.repeats", self.repeats, 1)
        check_boolean("cv.official", self.official)
        if not (isinstance(self.test_fraction, float) and 0 < self.test_fraction < 1):
            raise UserError(f"cv.test_fraction must be in (0, 1), got {self.test_fraction!r}.")
        if dataset.split is not None and not (self.protocol == "holdout" and self.official):
            conflict = "cv.official=false" if self.protocol == "holdout" else f"cv={self.name}"
            raise UserError(
                f"dataset.split={dataset.split} defines the test rows, but {conflict} would "
                "select others. Remove one of the two."
            )
        if dataset.has_time_column and self.protocol == "stratified":
            raise UserError(
                f"dataset.time={dataset.time} requires forward validation, but cv={self.name} "
                "shuffles the rows. Remove one of the two."
            )


@dataclass(frozen=True, kw_only=True)
class TuneSpec(OptionSpec):
    """Whether to search the learner's `grid` by inner cross-validation, and on which metric."""

    search: bool = False
    folds: int = 3
    metric: str = "balanced_accuracy"

    def validate(self) -> None:
        check_boolean("tune.search", self.search)
        check_integer("tune.folds", self.folds, 2)
