"""The cells that one command adds to one study, and the settings that do not affect their keys."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bench.spec.cell import CellSpec
from bench.spec.checks import check_boolean, check_choice, check_integer, check_positive
from bench.spec.options import OptionSpec

type OptionsByName = Mapping[tuple[str, str], OptionSpec]  # by config group and option name


@dataclass(frozen=True)
class Limits:
    """Upper bounds on the costs of a recommended cell. `max_fit_s` includes tuning."""

    max_latency_us: float | None = None
    max_fit_s: float | None = None
    max_model_mb: float | None = None

    def __post_init__(self) -> None:
        units = {"max_latency_us": "microseconds", "max_fit_s": "seconds", "max_model_mb": "MB"}
        for key, unit in units.items():
            if getattr(self, key) is not None:
                check_positive(key, getattr(self, key), unit)

    def to_column_limits(self) -> dict[str, float]:
        """Return the limits that are set, by summary column and in that column's unit."""
        max_bytes = None if self.max_model_mb is None else self.max_model_mb * 1e6
        limits = {
            "latency_us": self.max_latency_us,
            "train_s": self.max_fit_s,
            "model_bytes": max_bytes,
        }
        return {column: limit for column, limit in limits.items() if limit is not None}


@dataclass(frozen=True)
class Question:
    """The report's opening question, the summary columns it concerns, and published scores."""

    text: str | None = None
    focus: Sequence[str] | None = None
    published: Sequence[Mapping[str, Any]] | None = None

    def __bool__(self) -> bool:
        return bool(self.text or self.focus or self.published)


@dataclass(frozen=True)
class Plan:
    """The cells to run, and how to run them. docs/configuration.md describes the settings.

    Attributes
    ----------
    cells : sequence of CellSpec
        Under `search="race"`, these are only starting points.
    command : str
        The command line, which the records store.
    overridden_keys : frozenset of str
        The config keys that the user set. A race varies only other keys.
    race_options : mapping
        For each `CellSpec.problem_hash`, the options that a race may try besides those of `cells`,
        composed with the user's overrides. Empty under `search="grid"`.
    """

    cells: Sequence[CellSpec]
    study: str = "default"
    question: Question = field(default_factory=Question)
    metric: str = "balanced_accuracy"
    limits: Limits = field(default_factory=Limits)
    search: str = "grid"
    budget_s: float = 60
    workers: int | None = None
    timeout_s: float | None = None
    force: bool = False
    tracking_uri: str | None = None
    report: bool = True
    backend: str = "local"
    address: str | None = None  # of a Dask scheduler
    command: str = ""
    overridden_keys: frozenset[str] = frozenset()
    race_options: Mapping[str, OptionsByName] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_choice("search", self.search, ("grid", "race"))
        check_choice("executor.backend", self.backend, ("local", "dask"))
        check_positive("budget_s", self.budget_s, "seconds")
        check_boolean("force", self.force)
        check_boolean("report", self.report)
        if self.workers is not None:
            check_integer("workers", self.workers, 1)
        if self.timeout_s is not None:
            check_positive("timeout_s", self.timeout_s, "seconds")
