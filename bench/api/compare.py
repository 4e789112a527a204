"""`bench.compare`: run a sweep on data in memory."""

from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from bench.api.in_memory import FeatureTable, run_in_memory

_DEFAULT_OPTIONS = {"strategy": ["ovo", "ovr", "ecoc"]}


def compare(
    X: FeatureTable, y: ArrayLike | str, *, groups: ArrayLike | str | None = None, **options: Any
) -> pd.DataFrame:
    """Screen the columns and cross-validate every combination of options, as `bench run` does.

    Nothing is written to disk or to MLflow.

    Parameters
    ----------
    X : DataFrame, array-like or sparse matrix of shape (n_rows, n_columns)
        Raw values: numbers, categories, text, dates and missing values. The columns of an array
        are numbered from 1.
    y : array-like of shape (n_rows,) or str
        The class labels, or the name of the column of `X` that holds them.
    groups : array-like of shape (n_rows,) or str, default=None
        Group labels, or the name of a column of `X`. A group is never split between folds.
    **options
        Any key of `bench run`, with two underscores for a dot. A list is swept, as in
        `learner=["logistic", "tree"]` or `learner__estimator__C=[1, 10]`. By default one-vs-one,
        one-vs-rest and ECOC are compared.

        In addition to option names, `learner` accepts estimators, `imbalance` accepts samplers
        and functions, and `strategy` and `decoder` accept functions. A dict gives them names, as
        in `learner={"mine": SVC()}`.

        `drop`, `keep`, `categorical`, `numeric`, `text`, `dates`, `ordinal`, `time`, `split` and
        `baseline` set the roles of columns, as the `dataset` keys of those names do.

    Returns
    -------
    DataFrame
        One row for each cell, with the columns of summary.csv. `attrs["dropped"]` maps each
        column that screening dropped to the reason, and `attrs["notes"]` lists every note and
        fallback. Both are also printed.

    Raises
    ------
    UserError
        If an option or the data is invalid. A cell that fails only has `status` "failed".

    See Also
    --------
    bench.choose : Search for the best model within a time budget, and refit it.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> import bench
    >>> X, y = load_wine(return_X_y=True)
    >>> table = bench.compare(X, y, strategy=["ovo", "ovr"], learner="lda", workers=1)
    >>> table[["strategy", "learner", "status"]]
      strategy learner status
    0      ovo     lda     ok
    1      ovr     lda     ok
    """
    defaults = {} if "experiment" in options else _DEFAULT_OPTIONS
    result = run_in_memory(X, y, groups, defaults | options, "bench.compare")
    table = result.build_table()
    for note in dict.fromkeys([*result.format_dataset_notes(), *table.attrs["notes"]]):
        print(note)
    return table
