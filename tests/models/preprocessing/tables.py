"""Builders of small datasets with every column type, and a holdout score for each encoding."""

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from bench.data.dataset import Dataset, Feature
from bench.models.preprocessing import encode_dataset, fit_encoder

LEARNERS = {
    "sparse": LogisticRegression(max_iter=300),
    "splines": LogisticRegression(max_iter=300),
    "dense": SVC(),
    "quantiles": SVC(),
    "trees": RandomForestClassifier(15, random_state=0),
}
DATE_PARTS = ("trend", "month", "day", "weekday", "hour")


def make_numeric_column(values, name="x"):
    return Feature(name), np.asarray(values, float)


def make_categorical_column(values, name="level", kind="nominal"):
    codes, names = pd.factorize(np.array(values, object), sort=True)
    return Feature(name, kind, tuple(map(str, names))), np.where(codes < 0, np.nan, codes)


def make_text_column(values, name="text"):
    return make_categorical_column(values, name, "text")


def make_date_column(days, name="when", parts=DATE_PARTS):
    return Feature(name, "date", date_parts=parts), np.asarray(days, float)


def make_dataset(y, *columns, **fields):
    features, values = zip(*columns, strict=True)
    classes = tuple(map(str, range(max(y) + 1)))
    return Dataset("table", np.column_stack(values), np.asarray(y), classes, features, **fields)


def make_sentences(y, rng, keywords=("invoice", "parcel", "password"), separator=" "):
    """Generate sentences of filler words and one keyword that identifies the class."""
    filler = rng.choice(["help", "please", "my", "order", "again", "urgent", "not"], (len(y), 4))
    return [
        separator.join(rng.permutation([*words, keywords[k]]))
        for k, words in zip(y, filler, strict=True)
    ]


def make_mixed_dataset(n_rows=300, seed=0):
    """Generate three classes, and a column of each type with 5% missing values."""
    rng = np.random.default_rng(seed)
    y = rng.choice(3, n_rows, p=[0.6, 0.3, 0.1])
    data = make_dataset(
        y,
        make_numeric_column(rng.lognormal(y)),
        make_categorical_column(rng.integers(3, size=n_rows), "size", "ordinal"),
        make_categorical_column(rng.choice(list("abc"), n_rows), "hue"),
        make_categorical_column(3 * rng.integers(35, size=n_rows) + y, "sku"),
        make_text_column(make_sentences(y, rng)),
        make_date_column(rng.uniform(19_000, 20_000, n_rows), "opened"),
        make_date_column(rng.uniform(19_000, 20_000, n_rows), "closed"),
    )
    data.X[rng.random(data.X.shape) < 0.05] = np.nan
    return data


def split_in_half(data):
    rows = np.arange(len(data.y))
    return data.take(rows[: len(rows) // 2]), data.take(rows[len(rows) // 2 :])


def compute_holdout_accuracy(data, encoding):
    train, test = split_in_half(data)
    encoder, X = fit_encoder(train, encoding, 0)
    return LEARNERS[encoding].fit(X, train.y).score(encode_dataset(encoder, test), test.y)
