"""Build a saved view of a study's runs. MLflow's default shows no score, and charts ten runs."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from bench.results.metrics.registry import METRICS
from bench.results.record import Record
from bench.results.summary import LABEL_COLUMNS, get_cell_parameters
from bench.tracking.runs import format_run_name, sanitize_keys

_VIEW_KEY = "scores"
_SCORE_METRICS = ("balanced_accuracy", "f1_macro", "worst_recall")
_COST_METRICS = ("fit_cpu_s", "latency_us", "model_bytes")
_MAX_VARIED_KEYS = 8


def format_view_url(experiment_id: str) -> str:
    """Format the URL of an experiment's saved view, relative to MLflow's UI."""
    query = f"workflowType=machine_learning&viewStateShareKey={_VIEW_KEY}"
    return f"#/experiments/{experiment_id}/runs?{query}"


@dataclass
class SavedView:
    """A table with a column for each parameter that differs among the runs, and their charts.

    Attributes
    ----------
    labels : dict of str to set of str
        The values so far of each key in `LABEL_COLUMNS`.
    varied_keys : sequence of str
        The other config keys that get a column.
    max_name_length : int
        The length of the longest run name.
    has_unscored : bool
        Whether any run lacks a score, so that the table needs a column for messages.
    """

    labels: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    varied_keys: Sequence[str] = ()
    max_name_length: int = 0
    has_unscored: bool = False

    def add_records(self, records: Sequence[Record], varied_keys: Sequence[str]) -> None:
        self.varied_keys = varied_keys[:_MAX_VARIED_KEYS]
        for record in records:
            parameters = get_cell_parameters(record)
            for key in LABEL_COLUMNS:
                self.labels[key].add(str(parameters[key]))
            name_length = len(format_run_name(record, varied_keys))
            self.max_name_length = max(self.max_name_length, name_length)
            self.has_unscored |= record.status != "ok"

    def to_tags(self, metric: str) -> dict[str, str]:
        """Serialize the view, sorted by `metric`, as the experiment tag that MLflow's UI reads."""
        varied_labels = [key for key, values in self.labels.items() if len(values) > 1]
        columns = [f"params.`{key}`" for key in sanitize_keys([*self.varied_keys, *varied_labels])]
        metrics = dict.fromkeys([metric, *_COST_METRICS, *_SCORE_METRICS])
        columns += [f"metrics.`{key}`" for key in metrics]
        if self.has_unscored:
            columns.append("tags.`message`")
        widths = {
            "attributes.`Run Name`": _compute_width_px(self.max_name_length + 3),
            **{column: _compute_width_px(len(column.split("`")[1]) + 4) for column in columns},
            "tags.`message`": _compute_width_px(70),
        }
        state = {
            "selectedColumns": columns,
            "columnOrder": list(widths),
            "columnWidths": widths,
            "orderByKey": f"metrics.`{metric}`",
            "orderByAsc": metric in METRICS and METRICS[metric].sign < 0,
            "runsHiddenMode": "SHOW_ALL",
            **_build_chart_state(metric),
        }
        view = {"name": "Scores and costs", "createdAt": 0, "state": json.dumps(state)}
        return {f"mlflow.sharedViewState.{_VIEW_KEY}": json.dumps(view)}


def _compute_width_px(n_characters: int) -> int:
    return min(max(7 * n_characters + 20, 90), 520)


def _build_chart_state(metric: str) -> dict[str, object]:
    """Plot `metric` against each cost, and collapse the charts that MLflow adds for each metric."""
    expanded = "Score against cost"
    collapsed = ("Model metrics", "recall", "fold", "System metrics")
    return {
        "isAccordionReordered": True,
        "compareRunSections": [
            {"uuid": name, "name": name, "display": name == expanded, "isReordered": False}
            for name in (expanded, *collapsed)
        ],
        "compareRunCharts": [
            {
                "uuid": cost,
                "type": "SCATTER",
                "metricSectionId": expanded,
                "xaxis": {"key": cost, "type": "METRIC"},
                "yaxis": {"key": metric, "type": "METRIC"},
            }
            for cost in _COST_METRICS
        ],
    }
