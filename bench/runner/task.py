"""Grouping cells into tasks. A task is the cells that share one fit, with their data."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from bench.data.dataset import Dataset
from bench.data.sources import load_dataset
from bench.data.splits import split_dataset
from bench.models.pipeline import build_classifier, select_encoding
from bench.models.preprocessing import find_encoding
from bench.results.record import Record, ResolvedCell, Status
from bench.runner.fold_cache import FoldedData
from bench.runner.provenance import collect_provenance
from bench.spec import CellSpec, compute_hash
from bench.spec.options import OptionSpec
from bench.spec.redaction import has_references, redact_message
from bench.utils import plugins
from bench.utils.errors import UserError

type DatasetLoader = Callable[[CellSpec], Dataset]


@dataclass(frozen=True, eq=False)
class Task:
    """Cells that differ only in how they decide, and so share one fitted model per fold.

    Attributes
    ----------
    cells : sequence of CellSpec
    data : FoldedData
    versions : dict of str to str
        The versions of the code that the cells call, as of the start of the run.
    """

    cells: Sequence[CellSpec]
    data: FoldedData
    versions: dict[str, str]

    def compute_key(self, cell: CellSpec) -> str:
        """Compute the key of `cell` on this task's data and code."""
        return cell.compute_key(self.data.dataset.fingerprint, self.versions)

    def resolve_cell(self, cell: CellSpec) -> ResolvedCell:
        """Bind `cell` to its key and its dataset's metadata, without running it."""
        return ResolvedCell(self.compute_key(cell), cell, self.data.info)

    def create_record(self, cell: CellSpec, status: Status, **outcome: Any) -> Record:
        """Create the record of `cell` from the fields in `outcome`, with secrets masked."""
        provenance = collect_provenance(self.versions)
        record = Record(self.compute_key(cell), cell, self.data.info, provenance, status, **outcome)
        if not has_references(cell.config):
            return record
        message, *notes = (
            redact_message(text, cell.config) for text in (record.message, *record.notes)
        )
        return replace(record, message=message, notes=notes)


def load_cell_dataset(cell: CellSpec) -> Dataset:
    """Load the dataset of `cell`, after resolving its references to secrets."""
    return load_dataset(cell.resolve_references("dataset").dataset, cell.seed)


def build_tasks(cells: Iterable[CellSpec], loader: DatasetLoader = load_cell_dataset) -> list[Task]:
    """Group `cells` into tasks, and load and split their data. The largest data comes first.

    Raises
    ------
    UserError
        If a cell's parameters, data or costs are invalid. Nothing has been fitted at that point.
    """
    datasets: dict[str, Dataset] = {}
    folded_data: dict[str, FoldedData] = {}
    get_versions, tasks = cache(plugins.get_code_versions), []
    for group in _group_by_fit(cells):
        cell, source = group[0], _get_field_values(group[0].dataset)
        if (data_key := compute_hash([source, cell.seed])) not in datasets:
            loaded = loader(cell)
            # Seeds that produce identical data share one copy.
            content_key = compute_hash([source, loaded.fingerprint])
            datasets[data_key] = datasets.setdefault(content_key, loaded)
        dataset = datasets[data_key]
        if (fold_key := compute_hash([data_key, _get_field_values(cell.cv)])) not in folded_data:
            folded_data[fold_key] = FoldedData(dataset, split_dataset(dataset, cell.cv, cell.seed))
        for costs in {member.decision.costs for member in group if member.decision.costs}:
            costs.check_classes(dataset.classes, is_complete=cell.dataset.n_classes is None)
        tasks.append(
            Task(group, folded_data[fold_key], get_versions(frozenset(cell.iter_targets())))
        )
    data_order = {id(data): index for index, data in enumerate(folded_data.values())}
    return sorted(
        tasks, key=lambda task: (-_estimate_work(task.data.dataset), data_order[id(task.data)])
    )


def _get_field_values(option: OptionSpec) -> dict[str, object]:
    """Get the parsed values, which are equal for nodes that differ only in unused keys."""
    return {name: value for name, value in vars(option).items() if name != "config_node"}


def _estimate_work(dataset: Dataset) -> int:
    return len(dataset.y) * len(dataset.classes)


def _group_by_fit(cells: Iterable[CellSpec]) -> list[list[CellSpec]]:
    """Group cells by fit key. An invalid code matrix raises only if no other cell remains."""
    groups: dict[str, list[CellSpec]] = defaultdict(list)
    matrix_errors = {}
    for cell in cells:
        try:
            key = _compute_fit_key(cell)
        except (TypeError, ValueError) as error:
            if cell.strategy.matrix is None or isinstance(error, UserError):
                raise UserError(str(error)) from error
            key = compute_hash(cell.config)
            matrix_errors[key] = f"{cell.strategy.path or 'strategy.matrix'}: {error}"
        groups[key].append(cell)
    if groups and len(matrix_errors) == len(groups):
        raise UserError(next(iter(matrix_errors.values())))
    return list(groups.values())


def _compute_fit_key(cell: CellSpec) -> str:
    """Validate the classifier, and hash everything that affects its fit."""
    classifier = build_classifier(cell)
    classifier.check_params()
    find_encoding(select_encoding(cell, classifier))
    if cell.tune.search:  # the decoder and the costs affect tuning, and so the fit
        return compute_hash(cell.config)
    fit_signature = classifier.get_fit_signature()
    is_untreated = fit_signature["treatment"] == "none"
    decision_keys = ("decoder", "costs", "max_review", *(["imbalance"] if is_untreated else []))
    fit_config = {key: node for key, node in cell.config.items() if key not in decision_keys}
    # The cells of a task share `Task.versions`, so they must use the same modules.
    modules = sorted({name.rpartition(".")[0] for name in cell.iter_targets()})
    return compute_hash([fit_config, modules, fit_signature])
