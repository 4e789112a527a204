"""Distinct names for different datasets that come from one `dataset` option."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import fields

from bench.results.record import ResolvedCell
from bench.spec import DatasetSpec
from bench.utils.formatting import format_setting

_SELECTING_KEYS = ("table", "id", "version", "sheet", "target")
_VARIANT_KEYS = {field.name for field in fields(DatasetSpec)} - {*_SELECTING_KEYS}


def get_source_parameters(node: Mapping[str, object]) -> dict[str, object]:
    """Get the keys of a `dataset` config that can select a dataset, such as loader arguments."""
    return {
        key: value for key, value in node.items() if key not in _VARIANT_KEYS and value is not None
    }


def qualify_dataset_names[T: ResolvedCell](cells: Sequence[T]) -> list[T]:
    """Rename different datasets that share a name, as in `mine (which=glass)`.

    Subsets, seeds and numeric loader arguments give variants of one dataset, and keep its name.

    Parameters
    ----------
    cells : sequence of ResolvedCell
        Finished or not.

    Returns
    -------
    list
        In the order of `cells`.
    """
    by_name = defaultdict(list)
    for cell in cells:
        by_name[cell.data.name].append(cell)
    selecting_keys = {name: _find_selecting_keys(group) for name, group in by_name.items()}
    return [_rename_dataset(cell, selecting_keys[cell.data.name]) for cell in cells]


def _get_parameters(cell: ResolvedCell) -> dict[str, object]:
    return get_source_parameters(cell.config["dataset"]) | {"target": cell.data.target}


def _find_selecting_keys(cells: Sequence[ResolvedCell]) -> list[str]:
    """Find the keys whose values select different datasets among `cells` of one name."""
    parameters = [_get_parameters(cell) for cell in cells]
    fingerprints = [cell.data.fingerprint for cell in cells]
    selecting_keys = []
    for key in sorted({key for node in parameters for key in node}):
        values = [node.get(key) for node in parameters]
        pairs = set(zip(fingerprints, map(repr, values), strict=True))
        changes_data = len(pairs) == len(set(fingerprints))
        if len({value for _, value in pairs}) == 1 or not changes_data:
            continue
        is_numeric = all(isinstance(value, int | float | None) for value in values)
        if key in _SELECTING_KEYS or not is_numeric or _differ_in_shape(cells, values):
            selecting_keys.append(key)
    if len(selecting_keys) > 1 and not any(cell.spec.dataset.target for cell in cells):
        return [key for key in selecting_keys if key != "target"]  # implied by the other keys
    return selecting_keys


def _differ_in_shape(cells: Sequence[ResolvedCell], values: Sequence[object]) -> bool:
    """Test whether `values` act as IDs: they change the features, and the rows or classes too."""
    features, sizes = defaultdict(set), defaultdict(set)
    for cell, value in zip(cells, values, strict=True):
        features[value].add(cell.data.features)
        sizes[value].add((cell.data.rows, *cell.data.classes))
    return all(len(set(map(frozenset, shapes.values()))) > 1 for shapes in (features, sizes))


def _rename_dataset[T: ResolvedCell](cell: T, keys: Sequence[str]) -> T:
    parameters = _get_parameters(cell)
    qualifiers = [f"{key}={format_setting(parameters[key])}" for key in keys if key in parameters]
    if not qualifiers:
        return cell
    name = f"{cell.data.name} ({', '.join(qualifiers)})"
    return cell.with_data(name=name)
