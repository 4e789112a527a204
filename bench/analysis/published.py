"""Compare measured test errors with those that a paper reports."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from bench.results.record import Record
from bench.results.summary import get_cell_parameters

CLOSE_PCT = 0.25  # in percentage points: a few rows of a typical test set
_SAME_PCT = 0.00501  # the rounding error of a value that is published with two decimals
_COLUMNS = ["dataset", "key", "published", "measured", "low", "high", "verdict"]


def compare_with_published(
    records: Sequence[Record], published: Sequence[Mapping[str, Any]]
) -> pd.DataFrame:
    """Match each published error with the cells that have its parameters.

    Parameters
    ----------
    records : sequence of Record
    published : sequence of mapping
        Each has `error_pct`, and the cell parameters that identify its method and dataset.

    Returns
    -------
    DataFrame
        One row per match, with the columns `dataset`, `key` (the other parameters), `published`,
        `measured`, `low` and `high` (the 95% Wilson interval), `verdict` and `difference`. Errors
        are in percent. `verdict` is "same", "close", "differs", or "not run" if no cell matches.

    References
    ----------
    E. B. Wilson, "Probable inference, the law of succession, and statistical inference", Journal
    of the American Statistical Association 22(158), 1927.
    """
    cells = [(record, get_cell_parameters(record)) for record in records if record.status == "ok"]
    rows = []
    for entry in published:
        selector = {key: value for key, value in entry.items() if key != "error_pct"}
        measurements = [
            _compare_error(record, entry["error_pct"])
            for record, parameters in cells
            if all(parameters.get(key) == value for key, value in selector.items())
        ]
        dataset = selector.pop("dataset", "")
        citation = {"dataset": dataset, "key": selector, "published": entry["error_pct"]}
        rows += [citation | values for values in measurements or [{"verdict": "not run"}]]
    table = pd.DataFrame(rows, columns=_COLUMNS)
    return table.assign(difference=table["measured"] - table["published"])


def _compare_error(record: Record, published_pct: float) -> dict[str, object]:
    error_rate = 1 - record.metrics["accuracy"]
    n_rows = int(np.sum(record.predictions.is_tested))
    interval = binomtest(round(error_rate * n_rows), n_rows).proportion_ci(0.95, "wilson")
    low, high = 100 * np.array(interval)
    distance = abs(100 * error_rate - published_pct)
    verdict = "same" if distance < _SAME_PCT else "close" if distance <= CLOSE_PCT else "differs"
    return {"measured": 100 * error_rate, "low": low, "high": high, "verdict": verdict}
