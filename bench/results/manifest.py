"""The manifest, `study.json`: the state of a study that changes while its records do not."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from bench.results.record import Record, ResolvedCell
from bench.runtime.stored_keys import translate_keys
from bench.spec import Limits, Question, compute_hash
from bench.spec.options import SUBSET_KEYS


@dataclass(frozen=True)
class PlannedCell:
    """An entry that states which cell and which data a slot resolved to at one time.

    Attributes
    ----------
    timestamp : str
        When the cell was planned, or when its record was finished. ISO 8601, in UTC.
    cell, slot : str
        As in `Record`.
    source_hash : str
        Equal for cells that load the same data, unless the content of the source has changed.
    fingerprint : str
        The hash of the data's content.
    dataset, path : str
        The name of the dataset and its file. `path` is None for other sources.
    label : str
        A readable name of the cell. Empty in an entry that was derived from a record.
    command : str
        The command line that planned the cell.
    file_hash, read_options_hash : str
        For a data file, the hashes of its identity and of the options that it was read with.
    """

    timestamp: str
    cell: str
    slot: str
    source_hash: str
    fingerprint: str
    dataset: str
    path: str | None
    label: str = ""
    command: str = ""
    file_hash: str = ""
    read_options_hash: str = ""

    @classmethod
    def from_cell(cls, cell: ResolvedCell, timestamp: str, command: str, label: str = "") -> Self:
        """Build the entry of a cell that `command` plans at `timestamp`."""
        node, data = cell.config["dataset"], cell.data
        options = {key: value for key, value in node.items() if value not in (None, [])}
        is_complete_file = node.get("path") and not any(map(node.get, SUBSET_KEYS))
        seed = None if is_complete_file else cell.spec.seed
        file_hash = read_options_hash = ""
        if node.get("source") == "file" and "_target_" not in node:
            # Without an explicit name, the dataset's name is its normalized path.
            file_hash = compute_hash(
                [data.name, node.get("name") and node["path"], node.get("sheet")]
            )
            read_keys = options.keys() - {"path", "credit", *SUBSET_KEYS}
            read_options_hash = compute_hash({key: options[key] for key in read_keys})
        return cls(
            timestamp=timestamp,
            cell=cell.cell,
            slot=cell.slot,
            source_hash=compute_hash([data.name, options | {"credit": None}, seed]),
            fingerprint=data.fingerprint,
            dataset=data.name,
            path=cell.spec.dataset.path,
            label=label,
            command=command,
            file_hash=file_hash,
            read_options_hash=read_options_hash,
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """Build the entry that a finished record implies."""
        return cls.from_cell(record, record.finished, record.made.command)


@dataclass(frozen=True)
class RaceStep:
    """A cell that ended `elapsed_s` into a race. `score` is None unless its status is `ok`."""

    elapsed_s: float
    cell: str
    score: float | None


@dataclass(frozen=True)
class RaceLog:
    """The history of a race on one dataset.

    Attributes
    ----------
    steps : sequence of RaceStep
        The single models, in the order in which they ended.
    ensemble : str or None
        The key of the ensemble, if it was built after the last step.
    key : str
        Equal for the runs that continue one race.
    """

    dataset: str
    fingerprint: str
    budget_s: float
    elapsed_s: float = 0.0
    steps: Sequence[RaceStep] = ()
    ensemble: str | None = None
    key: str = ""

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        fields = translate_keys("RaceLog", stored)
        fields["steps"] = [RaceStep(**translate_keys("RaceStep", step)) for step in stored["steps"]]
        return cls(**fields)

    def with_record(self, record: Record, elapsed_s: float, metric: str) -> Self:
        """Return a copy that includes `record`, which ended `elapsed_s` into the race."""
        if record.is_ensemble:
            return replace(self, elapsed_s=elapsed_s, ensemble=record.cell)
        other_steps = [step for step in self.steps if step.cell != record.cell]
        step = RaceStep(round(elapsed_s, 2), record.cell, record.metrics.get(metric))
        return replace(self, elapsed_s=elapsed_s, steps=[*other_steps, step], ensemble=None)


@dataclass(frozen=True)
class Manifest:
    """The goal and the plan of a study.

    Attributes
    ----------
    question : Question
        The text, focus and published values with which the report opens.
    metric : str
        The metric by which cells are ranked.
    limits : Limits
        The maximum costs of the recommended cell.
    planned : sequence of PlannedCell
        The cells that the runs requested, finished or not.
    races : sequence of RaceLog
    """

    question: Question = field(default_factory=Question)
    metric: str = "balanced_accuracy"
    limits: Limits = field(default_factory=Limits)
    planned: Sequence[PlannedCell] = ()
    races: Sequence[RaceLog] = ()

    @classmethod
    def from_records(cls, records: Iterable[Record]) -> Self:
        """Derive the manifest of a study that has none. Format 1 stored it in every record."""
        stored: Mapping[str, Any] = {}
        if format1_records := [record for record in records if record.format == 1]:
            stored = max(format1_records, key=lambda record: record.finished).provenance
        question = Question(stored.get("question"), stored.get("focus"), stored.get("published"))
        return cls(question, stored.get("metric") or cls.metric)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        stored = json.loads(text)
        return cls(
            Question(**stored["question"]),
            stored["metric"],
            Limits(**stored["limits"]),
            [PlannedCell(**translate_keys("PlannedCell", entry)) for entry in stored["planned"]],
            [RaceLog.from_dict(race) for race in stored["races"]],
        )

    def to_json(self) -> str:
        stored = {
            "question": asdict(self.question),
            "metric": self.metric,
            "limits": asdict(self.limits),
            "races": [asdict(race) for race in self.races],
            "planned": [vars(entry) for entry in self.planned],
        }
        return json.dumps(stored, separators=(",", ":"))

    def merge(self, other: Self) -> Self:
        """Return the union of the planned cells and races of two copies of a study.

        The question, metric and limits are those of `self`, unless only `other` has a question.
        """
        race_by_key = {race.key: race for race in (*other.races, *self.races)}
        planned = list(dict.fromkeys([*other.planned, *self.planned]))
        base = self if self.question or not other.question else other
        return replace(base, planned=planned, races=list(race_by_key.values()))
