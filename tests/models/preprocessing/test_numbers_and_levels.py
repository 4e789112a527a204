from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler, TargetEncoder

from bench.models.preprocessing import ENCODINGS, encode_dataset, fit_encoder
from tests.models.preprocessing.tables import (
    compute_holdout_accuracy,
    make_categorical_column,
    make_dataset,
    make_numeric_column,
    split_in_half,
)

RNG = np.random.default_rng(0)
SMALL = make_dataset(
    np.arange(41) % 2,
    make_numeric_column(RNG.normal(9, 4, 41)),
    make_categorical_column(RNG.integers(3, size=41)),
    make_categorical_column(RNG.integers(3, size=41), "size", "ordinal"),
)


def encode_rows(encoder, data, X):
    return encode_dataset(encoder, replace(data, X=np.array(X, float), y=np.zeros(len(X), int)))


@pytest.mark.parametrize("encoding", ["sparse", "dense"])
def test_scaling_and_one_hot_match_scikit_learn(encoding):
    train, test = split_in_half(SMALL)
    scaled = StandardScaler().fit(train.X[:, ::2]).transform(test.X[:, ::2])
    one_hot = OneHotEncoder(sparse_output=False).fit(train.X[:, [1]]).transform(test.X[:, [1]])
    encoder, _ = fit_encoder(train, encoding, 0)
    np.testing.assert_allclose(encode_dataset(encoder, test), np.hstack([scaled, one_hot]))
    assert encoder.categorical_groups == [[1], [2, 3, 4]]


def test_encoder_imputes_missing_values_and_ignores_unseen_levels():
    with_missing = replace(SMALL, X=np.vstack([SMALL.X, [np.nan] * 3]), y=np.append(SMALL.y, 0))
    encoder, _ = fit_encoder(with_missing, "dense", 0)
    rows = [[np.nan] * 3, np.median(SMALL.X, axis=0), [0, 3, 0]]
    missing, median, unseen = encode_rows(encoder, SMALL, rows)
    assert missing.tolist() == [*median[:2], 1, 0, 0, 0]
    assert not unseen[2:].any()


def test_tree_encoding_keeps_nan_and_ranks_levels_by_class():
    codes = np.arange(200) % 10
    is_rare_class = np.isin(codes, [1, 4, 8])
    data = make_dataset(
        is_rare_class.astype(int),
        make_numeric_column(np.arange(200)),
        make_categorical_column(codes),
    )
    encoder, X = fit_encoder(data, "trees", 0)
    assert X.shape == (200, 2)
    low, high = sorted([X[is_rare_class, 1], X[~is_rare_class, 1]], key=min)
    assert low.max() < high.min()
    assert np.isnan(encode_rows(encoder, data, [[np.nan, np.nan], [np.nan, 10]])).all()


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_encoder_makes_constant_and_empty_columns_constant(encoding):
    data = make_dataset(
        np.arange(8) % 2, make_numeric_column([0.1] * 8), make_numeric_column([np.nan] * 8, "empty")
    )
    X = fit_encoder(data, encoding, 0)[1]
    np.testing.assert_allclose(np.nan_to_num(X).std(axis=0), 0, atol=1e-12)
    assert encoding == "trees" or np.isfinite(X).all()


@pytest.mark.parametrize("encoding", ["sparse", "trees"])
def test_encoder_keeps_sparse_data_sparse_and_unmodified(encoding):
    data = make_dataset(
        SMALL.y,
        make_categorical_column(SMALL.X[:, 1]),
        make_numeric_column(SMALL.X[:, 0]),
        make_numeric_column(SMALL.y, "z"),
    )
    X, data = data.X, replace(data, X=sparse.csr_array(data.X))
    encoder, actual = fit_encoder(data, encoding, 0)
    one_hot = OneHotEncoder(sparse_output=False).fit_transform(X[:, [0]])
    expected = np.hstack([MaxAbsScaler().fit_transform(X[:, 1:]), one_hot])
    np.testing.assert_allclose(actual.toarray(), expected)
    np.testing.assert_allclose(encode_dataset(encoder, data).toarray(), expected)
    assert np.array_equal(data.X.toarray(), X)


def test_quantile_encoding_normalizes_skewed_column():
    skewed = np.random.default_rng(0).lognormal(0, 1, 2000)
    X = fit_encoder(make_dataset(np.arange(2000) % 2, make_numeric_column(skewed)), "quantiles", 0)[
        1
    ]
    assert np.corrcoef(X[:, 0], stats.norm.ppf(stats.rankdata(skewed) / 2001))[0, 1] > 0.97


def test_spline_encoding_exposes_interval_and_missingness():
    x = np.random.default_rng(0).lognormal(0, 2, 900)
    x[::5] = np.nan
    data = make_dataset(np.where(np.isnan(x), 2, (x > 0.4) & (x < 3)), make_numeric_column(x))
    assert (
        compute_holdout_accuracy(data, "splines")
        > 0.9
        > 0.6
        > compute_holdout_accuracy(data, "sparse")
    )


@pytest.mark.parametrize("encoding", ["sparse", "dense", "trees"])
def test_encoder_keeps_all_levels_of_high_cardinality_column(encoding):
    rng = np.random.default_rng(0)
    codes = rng.integers(200, size=3000)
    assert (
        compute_holdout_accuracy(
            make_dataset(rng.integers(3, size=200)[codes], make_categorical_column(codes)), encoding
        )
        > 0.97
    )


def test_target_encoding_matches_scikit_learn():
    rng = np.random.default_rng(0)
    codes = rng.integers(100, size=1000)
    data = make_dataset(
        np.where(rng.random(1000) < 0.6, codes % 3, rng.integers(3, size=1000)),
        make_categorical_column(codes),
    )
    expected = TargetEncoder(smooth=3).fit(data.X, data.y).transform(data.X)
    actual = encode_dataset(fit_encoder(data, "dense", 0)[0], data)
    np.testing.assert_allclose(stats.zscore(actual), stats.zscore(expected), atol=1e-3)


def test_target_encoding_does_not_leak_training_labels():
    rng = np.random.default_rng(0)
    codes = rng.integers(600, size=4000)
    y = np.where(rng.random(4000) < 0.5, codes % 3, rng.integers(3, size=4000))
    train, test = split_in_half(make_dataset(y, make_categorical_column(codes)))
    encoder, X = fit_encoder(train, "dense", 0)
    cross_fitted_accuracy, test_accuracy, in_sample_accuracy = (
        np.mean(scores.argmax(axis=1) == rows.y)
        for scores, rows in [
            (X, train),
            *((encode_dataset(encoder, split), split) for split in (test, train)),
        ]
    )
    assert cross_fitted_accuracy < test_accuracy + 0.03 < in_sample_accuracy - 0.1


def test_target_encoding_drops_level_confined_to_one_group():
    rng = np.random.default_rng(0)
    codes = np.arange(1000) // 10
    data = make_dataset(rng.integers(3, size=100)[codes], make_categorical_column(codes))
    assert fit_encoder(data, "dense", 0)[1].std() > 0.5
    assert fit_encoder(replace(data, groups=codes), "dense", 0)[1].std() == 0


def test_target_encoding_uses_only_earlier_rows():
    codes, time = np.arange(3000) % 100, np.arange(3000.0)
    y = np.where((codes == 7) & (time > 1000), 0, codes % 3)  # level 7 leaves class 1 early
    X = fit_encoder(make_dataset(y, make_categorical_column(codes), time=time), "dense", 0)[1]
    assert (X[807].argmax(), X[2907].argmax()) == (1, 0)
