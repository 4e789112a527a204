"""The keys that older file formats stored, and the current name of each."""

from collections.abc import Mapping
from typing import Any

# By stored object, old key to current key. An old key must never become a current key of the same
# object: translation then leaves current keys alone, and needs no format number.
RENAMED_KEYS: dict[str, dict[str, str]] = {
    # Operations, by their `kind`.
    "blend": {"tilt": "prior_weights"},
    "columns": {"readers": "parsers", "numbered": "headerless_names"},
    "curves": {"heights": "knot_values", "fill": "fill_values"},
    "date_column": {"keeps": "resolution", "gaps": "missing_strings"},
    "decoding": {"order": "tie_order"},
    "encoder": {"categories": "category_ranges"},
    "flags": {"width": "n_outputs", "places": "column_lookup"},
    "kernel": {"centre": "center"},
    "levels_column": {"numbers": "number_parser"},
    "linked": {"output": "output_type"},
    "lookup": {"sizes": "level_counts"},
    "member": {"classes": "class_indices", "encoder": "encoder_index"},
    "model": {"columns": "input_schema", "blend": "ensemble"},
    "neighbours": {"centre": "center", "levels": "vote_scores"},
    "ngrams": {"length": "row_norm"},
    "number_column": {"gaps": "missing_strings", "largest": "max_valid_abs"},
    "policy": {"least_saving": "min_review_saving"},
    "quadratic": {"centre": "center", "squares": "square_weights"},
    "scaled": {"centre": "center", "fill": "fill_values"},
    "search": {"places": "point_indices", "sides": "votes"},
    "sparse_numbers": {"others": "dense_columns"},
    "stack": {"columns": "scorers"},
    "trees": {
        "base": "baseline",
        "columns": "leaf_columns",
        "starts": "leaf_starts",
        "single": "uses_float32",
    },
    # Other objects in model.json, foreign.skops, records, manifests and explanations.
    "Calibration": {"loads": "limit_fractions", "tilt": "prior_weights"},
    "CodeClassifier": {"_fitted": "_fit_state"},
    "ColumnProfile": {"rows": "n_rows", "marks": "bins", "shares": "fractions"},
    "ExpectedMetrics": {"tested": "class_counts"},
    "Explanation": {
        "forward": "forward_score",
        "shuffled": "shuffled_score",
        "train_share": "train_fraction",
    },
    "FitState": {"sharpness": "margin_scales"},
    "Importance": {"drop": "score_drop"},
    "model.json": {"promise": "expected_metrics", "gaps": "missing_levels"},
    "PlannedCell": {
        "file": "file_hash",
        "origin": "source_hash",
        "reading": "read_options_hash",
        "time": "timestamp",
    },
    "Precomputed": {"rows": "row_indices"},
    "RaceLog": {"spent_s": "elapsed_s"},
    "RaceStep": {"seconds": "elapsed_s"},
}


def translate_keys(object_name: str, stored: Mapping[str, object]) -> dict[str, Any]:
    """Copy `stored` with each outdated key replaced by its current name.

    Parameters
    ----------
    object_name : str
        The key of `RENAMED_KEYS` for the object. Nothing is renamed if there is no such entry.
    stored : mapping
        The object's fields, as read from a file of any format. Nested objects are not translated.

    Examples
    --------
    >>> translate_keys("blend", {"weights": [0.5, 0.5], "tilt": [1, 2]})
    {'weights': [0.5, 0.5], 'prior_weights': [1, 2]}
    """
    current_names = RENAMED_KEYS.get(object_name, {})
    return {current_names.get(key, key): value for key, value in stored.items()}
