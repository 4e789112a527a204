"""Find or create a study's MLflow experiment, which is identified by its tag `study`."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import count

from bench.tracking.store import MADE_BY, Experiment, Store

_EXPERIMENT_KIND = "custom_model_development"  # MLflow's UI then opens on the table of runs


def find_study_experiment(store: Store, study_name: str) -> Experiment | None:
    """Find the study's experiment even if it was renamed. Prefer an active one to a deleted one."""
    return max(
        (item for item in store.list_experiments() if item.study_name == study_name),
        key=lambda experiment: (experiment.is_active, "study" in experiment.tags),
        default=None,
    )


def ensure_experiment(store: Store, study_name: str) -> Experiment:
    """Get the study's experiment, after creating or restoring it if necessary."""
    experiment = find_study_experiment(store, study_name) or _claim_experiment(store, study_name)
    if not experiment.is_active:  # a deleted experiment reserves its name, so it must be reused
        store.restore_experiment(experiment.id)
    tags = {"study": study_name, "mlflow.experimentKind": _EXPERIMENT_KIND, "made_by": MADE_BY}
    return update_experiment_tags(store, experiment, tags)


def update_experiment_tags(
    store: Store, experiment: Experiment, tags: Mapping[str, str]
) -> Experiment:
    """Write those of `tags` that differ, and return the experiment with its new tags."""
    if changed := {key: value for key, value in tags.items() if experiment.tags.get(key) != value}:
        store.set_experiment_tags(experiment.id, changed)
    return replace(experiment, tags={**experiment.tags, **changed})


def _claim_experiment(store: Store, study_name: str) -> Experiment:
    """Adopt or create an experiment. Add a number to the name if another study's has taken it."""
    name, numbers = study_name, count(2)
    while (
        (existing := store.find_experiment(name))
        and existing.study_name != study_name
        and "made_by" in existing.tags
    ):
        name = f"{study_name} ({next(numbers)})"
    return existing or Experiment(store.create_experiment(name), name)
