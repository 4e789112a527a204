"""The outer folds of a dataset. They depend only on the data, the protocol and the seed."""

import numpy as np

from bench.data.dataset import Dataset
from bench.spec import CvSpec
from bench.utils.errors import UserError
from bench.utils.splitting import Fold


def split_dataset(dataset: Dataset, cv: CvSpec, seed: int) -> list[Fold]:
    """Return the folds of all repeats of the protocol `cv`.

    A dataset with a `time` is validated forward. That is done once, whatever `cv.repeats` is.

    Raises
    ------
    UserError
        If the protocol needs a time that `dataset` lacks, or leaves no rows to train or test on.
    """
    if cv.protocol == "forward" and dataset.time is None:
        raise UserError(
            f"cv=forward needs the time of each row of {dataset.name}. Name a column of dates or "
            "numbers with dataset.time=COLUMN."
        )
    repeats = range(cv.repeats if dataset.time is None else 1)
    if cv.protocol == "holdout":
        return [_split_holdout(dataset, cv, seed, repeat) for repeat in repeats]
    if dataset.time is None:
        return [
            fold
            for repeat in repeats
            for fold in dataset.splitter.make_folds(cv.folds, seed, repeat)
        ]
    if not (folds := dataset.splitter.make_forward_folds(cv.folds, seed)):
        raise UserError(
            f"{dataset.name} cannot be validated forward: no training period has two classes and "
            "later rows to test on. Set dataset.time=none to shuffle."
        )
    return folds


def _split_holdout(dataset: Dataset, cv: CvSpec, seed: int, repeat: int) -> Fold:
    if dataset.is_test is not None and cv.official:
        fold = Fold(np.flatnonzero(~dataset.is_test), np.flatnonzero(dataset.is_test), 0, repeat)
    else:
        fold = dataset.splitter.make_holdout(cv.test_fraction, seed, repeat)
    if not (len(fold.train) and len(fold.test)):
        empty_side = "test" if len(fold.train) else "train"
        raise UserError(
            f"The holdout of {dataset.name} leaves no rows to {empty_side} on. "
            "Change cv.test_fraction, or use cv=stratified."
        )
    return fold
