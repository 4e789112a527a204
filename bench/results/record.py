"""The record of a finished cell, and the typed objects that it is made of."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal, Self

from bench.results.predictions import Predictions
from bench.runtime.stored_keys import translate_keys
from bench.spec import CellSpec
from bench.utils.errors import UserError
from bench.utils.splitting import Grouping, TimeColumn

RECORD_FORMAT = 3

COST_METRICS = ("fit_cpu_s", "fit_wall_s", "predict_us_per_row", "latency_us", "model_bytes")
COUNT_METRICS = ("n_models", "train_rows", "code_distance", "tie_rate")

Status = Literal["ok", "skipped", "pruned", "failed", "timeout"]
RecordKind = Literal["single", "ensemble"]
PruneReason = Literal["behind", "too_slow", "over_limit"]


def get_training_s(measures: Mapping[str, float]) -> float:
    """Get the CPU time of fitting and tuning from the metrics of a record or a fold."""
    return measures["fit_cpu_s"] + measures.get("tune_cpu_s", 0.0)


def _select_fields(cls: type, stored: Mapping[str, Any]) -> dict[str, Any]:
    """Select the items of `stored` that are fields of the dataclass `cls`."""
    names = {definition.name for definition in fields(cls)}
    return {name: value for name, value in stored.items() if name in names}


@dataclass(frozen=True)
class _JsonObject:
    """A part of a record whose JSON keys differ between formats.

    An instance remembers the object that it was parsed from, so a record that is copied to another
    study or to MLflow keeps its content. `dataclasses.replace` gives an instance without one.
    """

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Parse a JSON object of any format. Unknown keys are ignored."""
        instance = cls(**_select_fields(cls, cls._parse_fields(stored)))
        vars(instance)["_stored"] = stored
        return instance

    def to_dict(self) -> dict[str, Any]:
        """Convert to a JSON object."""
        return dict(vars(self).get("_stored") or self._serialize_fields())

    @classmethod
    def _parse_fields(cls, stored: Mapping[str, Any]) -> Mapping[str, Any]:
        return stored

    def _serialize_fields(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class DataInfo(_JsonObject):
    """The metadata of the dataset of a record.

    Attributes
    ----------
    name : str
    fingerprint : str
        A hash of the content.
    target : str
        The name of the class column.
    rows, features : int
    classes : list of str
    counts : list of int
        The number of rows of each class.
    dropped : dict of str to str
        The reason for each column that is not used.
    notes : list of str
        Remarks on how the data was read.
    time : TimeColumn or None
        The column that orders the rows.
    baseline : str or None
        The column with the predictions of an existing system.
    schema : dict or None
        How each column was parsed. None before format 3.
    groupings : tuple of Grouping
        The reasons for which rows are kept in one fold.
    suspect_columns : sequence of str
        The columns that may be derived from the class.
    drop_codes : mapping of str to str
        The `DropReason` behind each entry of `dropped`. Empty in older records.
    label_type : {"bool", "int", "str"} or None
        The type of the labels that `classes` name. None in older records.
    """

    name: str
    fingerprint: str
    target: str
    rows: int
    features: int
    classes: list[str]
    counts: list[int]
    dropped: dict[str, str]
    notes: list[str]
    time: TimeColumn | None = None
    baseline: str | None = None
    schema: dict[str, Any] | None = None
    groupings: tuple[Grouping, ...] = ()
    suspect_columns: Sequence[str] = field(default_factory=list)
    drop_codes: Mapping[str, str] = field(default_factory=dict)
    label_type: Literal["bool", "int", "str"] | None = None

    @classmethod
    def _parse_fields(cls, stored: Mapping[str, Any]) -> Mapping[str, Any]:
        time = stored.get("time")
        groupings = tuple(Grouping(**grouping) for grouping in stored.get("groupings", ()))
        return {**stored, "time": time and TimeColumn(**time), "groupings": groupings}

    def _serialize_fields(self) -> dict[str, Any]:
        return asdict(self) | {"groupings": [asdict(grouping) for grouping in self.groupings]}


@dataclass(frozen=True)
class Machine:
    """The hardware and system, without a host name. Timings of equal machines are comparable."""

    cpu: str
    cores: int
    memory_gb: int
    system: str

    def __str__(self) -> str:
        return f"{self.cpu}, {self.cores} cores, {self.memory_gb} GB, {self.system}"


@dataclass(frozen=True)
class Provenance(_JsonObject):
    """When, where and with which code a record was made.

    Attributes
    ----------
    versions : dict of str to str
        The versions of bench, Python and the numerical libraries.
    machine : Machine
    finished : str
        The time in UTC, in ISO 8601, so that strings sort chronologically.
    command : str
        The command line.
    search : {"grid", "race"}
    code : dict of str to str
        A hash of each user source file that the cell runs, and the version of each library that a
        `_target_` names.
    """

    versions: dict[str, str]
    machine: Machine
    finished: str
    command: str = ""
    search: str = "grid"
    code: dict[str, str] = field(default_factory=dict)

    @classmethod
    def _parse_fields(cls, stored: Mapping[str, Any]) -> Mapping[str, Any]:
        return {**stored, "machine": Machine(**_select_fields(Machine, stored["machine"]))}


@dataclass(frozen=True)
class Calibration(_JsonObject):
    """The parameters that turn the scores of the refitted model into probabilities and decisions.

    Attributes
    ----------
    balance : float or None
        Without a cost matrix, an error on a class costs `class_count ** -balance`.
    slopes, offsets : sequence of float
        For a single model, the parameters of its `Calibrator`.
    prior_weights : sequence of float
        For an ensemble, the factor on the probability of each class.
    candidates, limit_fractions, metric
        For an ensemble, the arguments with which its members were selected: the cell keys, their
        costs as fractions of each limit, and the name of the metric.
    """

    balance: float | None
    slopes: Sequence[float] = ()
    offsets: Sequence[float] = ()
    prior_weights: Sequence[float] = ()
    candidates: Sequence[str] = ()
    limit_fractions: Sequence[Sequence[float]] = ()
    metric: str = ""

    @classmethod
    def _parse_fields(cls, stored: Mapping[str, Any]) -> Mapping[str, Any]:
        return translate_keys("Calibration", stored)

    def _serialize_fields(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value not in ((), "")}


@dataclass(frozen=True)
class FoldScore:
    """The results of one fold.

    Attributes
    ----------
    repeat, fold : int
        The index of the repeat, and of the fold within it.
    n_train, n_test : int
        The numbers of rows.
    tuned : dict
        The parameter values that tuning selected.
    metrics : dict of str to float
        Scores, costs and counts, under the same names as in `Record.metrics`.
    """

    repeat: int
    fold: int
    n_train: int
    n_test: int
    tuned: dict[str, Any]
    metrics: dict[str, float]

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**_select_fields(cls, stored))


@dataclass(frozen=True, eq=False)
class ResolvedCell:
    """A cell whose dataset has been loaded: all that is known of it before it runs.

    Attributes
    ----------
    cell : str
        The key: a hash of the config, the content of the data, and the versions of the code.
    spec : CellSpec
    data : DataInfo
    """

    cell: str
    spec: CellSpec
    data: DataInfo

    @property
    def slot(self) -> str:
        """A hash of the overrides as typed. A later record with the same slot supersedes this."""
        return self.spec.slot

    @property
    def config(self) -> dict[str, Any]:
        """`spec` as a JSON object."""
        return self.spec.config

    @property
    def dataset(self) -> dict[str, Any]:
        """`data` as a JSON object."""
        return self.data.to_dict()

    def with_config(self, config: dict[str, Any]) -> Self:
        """Return a copy with another config, and the same key and slot."""
        return replace(self, spec=CellSpec.from_config(config, self.slot))

    def with_data(self, **changes: Any) -> Self:
        """Return a copy with these fields of `data` replaced."""
        return replace(self, data=replace(self.data, **changes))


@dataclass(frozen=True, eq=False)
class Record(ResolvedCell):
    """The outcome of one cell. A stored record never changes.

    `Study.records` loads them. The properties `config`, `dataset` and `provenance` give `spec`,
    `data` and `made` as the dicts that the JSON file holds.

    Attributes
    ----------
    cell : str
        The key: a hash of the config, the content of the data, and the versions of the code.
    spec : CellSpec
        The option on each axis, such as `spec.learner.name`.
    data : DataInfo
        The size, classes and notes of the dataset.
    made : Provenance
        The command, time, machine and library versions.
    status : {"ok", "skipped", "pruned", "failed", "timeout"}
        Unless it is "ok", the record has no `metrics`, `recall` or `predictions`.
    message : str
        Why the status is not "ok".
    engine : {"fused", "plain"} or None
        The engine that ran. It is "plain" where the fused one does not support the learner.
    metrics : dict of str to float
        Scores, pooled over the folds and averaged over the repeats, then costs and counts. The
        keys are the columns of `summary.csv`.
    recall : dict of str to float
        By class name. A class that was never tested is absent.
    folds : list of FoldScore
        A pruned cell has those that ran.
    predictions : Predictions
        The out-of-fold predictions for every row, read on demand.
    code : dict of str to list of int, or None
        The first fold's code matrix, by class name. None for `native` or a very large code.
    notes : list of str
        Fallbacks and warnings.
    calibration : Calibration or None
        None in format 1.
    members : dict of str to float
        For an ensemble, the weight of each member by cell key.
    kind : {"single", "ensemble"}
    prune_reason : {"behind", "too_slow", "over_limit"} or None
        Why a race pruned the cell.
    format : int
        The record format. In format 1, `latency_us` omits parsing the raw row.

    Examples
    --------
    After ``bench run study=demo dataset=iris strategy=ovo,ovr cv.folds=2``:

    >>> from bench.results.study import Study
    >>> record = min(Study("demo").records(), key=lambda record: record.spec.strategy.name)
    >>> record.spec.strategy.name, record.status, len(record.folds)
    ('ovo', 'ok', 2)
    >>> record.data.counts, record.dataset["counts"]
    ([50, 50, 50], [50, 50, 50])
    >>> record.metrics["balanced_accuracy"] > 0.9
    True
    >>> record.predictions.probabilities.shape
    (1, 150, 3)
    """

    made: Provenance
    status: Status
    message: str = ""
    engine: str | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    recall: dict[str, float] = field(default_factory=dict)
    folds: list[FoldScore] = field(default_factory=list)
    predictions: Predictions = field(default_factory=Predictions)
    code: dict[str, list[int]] | None = None
    notes: list[str] = field(default_factory=list)
    calibration: Calibration | None = None
    members: dict[str, float] = field(default_factory=dict)
    kind: RecordKind = "single"
    prune_reason: PruneReason | None = None
    format: int = RECORD_FORMAT

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Record):
            return NotImplemented
        # A CellSpec compares by identity, so its content stands in for it.
        values, other_values = (
            vars(record) | {"spec": (record.slot, record.config)} for record in (self, other)
        )
        return values == other_values

    @property
    def provenance(self) -> dict[str, Any]:
        """`made` as a JSON object."""
        return self.made.to_dict()

    @property
    def finished(self) -> str:
        """The time at which the cell ended, in UTC."""
        return self.made.finished

    @property
    def train_s(self) -> float:
        """The CPU time of fitting and tuning, per fold."""
        return get_training_s(self.metrics)

    @property
    def is_ensemble(self) -> bool:
        return self.kind == "ensemble"

    @property
    def is_reusable(self) -> bool:
        """Whether the outcome is final, so that a later run does not repeat the cell."""
        return self.status in ("ok", "skipped")

    @property
    def is_failure(self) -> bool:
        return self.status in ("failed", "timeout")

    def require_calibration(self) -> Calibration:
        """Get `calibration`, or raise `UserError` if the record has none."""
        if self.calibration is None:
            raise UserError(f"The record of {self.cell} holds no probabilities. Run it again.")
        return self.calibration

    def with_provenance(self, **changes: Any) -> Self:
        """Return a copy with these fields of `made` replaced."""
        return replace(self, made=replace(self.made, **changes))
