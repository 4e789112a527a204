"""The built-in and custom code matrices."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, RidgeClassifier

from bench.multiclass import CodeClassifier, Rule, UnsuitableError
from bench.multiclass.codes import CODES
from bench.multiclass.codes.bch import build_generator_matrix
from bench.multiclass.codes.matrix import compute_min_distance
from bench.multiclass.rule import DECODER_NAMES, FitState
from bench.runtime.decoding import decoders
from bench.runtime.decoding.decoders import CodeMatrix
from bench.runtime.scorers.base import LinearScorer
from tests.support import make_class_blobs

MAX_CLASSES = {"ecoc_complete": 10, "ecoc_ternary": 6, "ecoc_one": 12}


def design_matrix(name, n_classes, seed=0, length=None):
    rng = np.random.default_rng(seed)
    y = np.arange(3 * n_classes) % n_classes

    X = rng.normal(size=(len(y), 3))
    if name == "ecoc_one":  # the only design that fits learners
        return CodeClassifier(RidgeClassifier(), code=name, random_state=seed).fit(X, y).code_
    return CODES[name](X, y, length, rng)


def assert_valid_code(matrix):
    """Check the definition of a valid code, independently of `check_code`."""
    assert set(np.unique(matrix)) <= {-1, 0, 1}
    assert (matrix.max(axis=0) == 1).all() and (matrix.min(axis=0) == -1).all()
    assert len({tuple(column) for column in np.vstack([matrix.T, -matrix.T])}) == 2 * len(matrix.T)
    for row, codeword in enumerate(matrix):
        assert (matrix[row + 1 :] * codeword == -1).any(axis=1).all()


@pytest.mark.parametrize("name", CODES)
@settings(max_examples=6)
@given(data=st.data())
def test_code_is_valid_and_every_decoder_recovers_exact_codewords(name, data):
    n_classes = data.draw(st.integers(3, MAX_CLASSES.get(name, 40)))
    matrix = design_matrix(name, n_classes, data.draw(st.integers(0, 10**6)))
    assert len(matrix) == n_classes
    assert_valid_code(matrix)
    fit_state = FitState(
        name, matrix.astype(np.int8), np.arange(n_classes), np.ones(n_classes), True
    )
    for decoder in DECODER_NAMES:
        if CodeMatrix(matrix).is_pairwise or decoder not in decoders.PAIRWISE_DECODERS:
            # Distance decoders compare with the codeword itself; the others get large log-odds.
            scale = 1.0 if decoder in ("euclidean", "attenuated") else 12.0
            scorer = LinearScorer(scale * matrix, np.zeros(matrix.shape[1]))
            decoding = fit_state.get_decoding(Rule(decoder, weighted=decoder == "auto"))
            predicted = decoding.predict_indices(scorer, np.eye(n_classes))
            assert (predicted == np.arange(n_classes)).all(), decoder


@pytest.mark.parametrize("name", CODES)
@settings(max_examples=5)
@given(data=st.data())
def test_hamming_decoder_corrects_flips_below_half_the_distance(name, data):
    n_classes = data.draw(st.integers(3, MAX_CLASSES.get(name, 40)))
    matrix = design_matrix(name, n_classes, data.draw(st.integers(0, 10**6)))
    # In a code with zeros, only the columns that oppose two classes correct errors.
    min_opposing = min(
        (matrix[k + 1 :] * matrix[k] == -1).sum(axis=1).min() for k in range(n_classes - 1)
    )
    if matrix.all():
        assert compute_min_distance(matrix) == min_opposing
    n_flips, outputs = (min_opposing - 1) // 2, matrix.astype(float)
    for row, codeword in enumerate(matrix):  # flip towards the nearest other codeword
        is_opposed = matrix * codeword == -1
        nearest_class = np.where(is_opposed.any(axis=1), is_opposed.sum(axis=1), np.inf).argmin()
        outputs[row, np.flatnonzero(is_opposed[nearest_class])[:n_flips]] *= -1
    predicted = decoders.decode_loss("hamming", outputs, CodeMatrix(matrix)).argmax(axis=1)
    assert (predicted == np.arange(n_classes)).all()


@pytest.mark.parametrize("name", ["ecoc", "ecoc_sparse", "ecoc_bch", "nested"])
def test_random_code_for_few_classes_is_valid_for_every_seed(name):
    for n_classes, seed in itertools.product((3, 4, 5, 6), range(60)):
        assert_valid_code(design_matrix(name, n_classes, seed))


@pytest.mark.parametrize("name", ["ecoc", "ecoc_sparse"])
@given(n_classes=st.integers(6, 100), extra=st.integers(0, 20), seed=st.integers(0, 10**6))
def test_random_code_is_valid_at_any_sufficient_length(name, n_classes, extra, seed):
    length = math.ceil(math.log2(n_classes)) + extra
    matrix = design_matrix(name, n_classes, seed, length)
    assert matrix.shape == (n_classes, length)
    assert_valid_code(matrix)


@pytest.mark.parametrize(
    ("name", "lengths"),
    [
        ("ovo", {3: 3, 26: 325}),
        ("ovr", {3: 3, 26: 26}),
        ("ecoc", {5: 15, 6: 26, 10: 34, 19: 43, 26: 48}),
        ("ecoc_sparse", {6: 39, 10: 50, 19: 64, 26: 71}),
        ("ecoc_complete", {4: 7, 8: 127}),
        ("ecoc_ternary", {3: 6, 4: 25, 5: 90, 6: 301}),
        ("ecoc_tree", {10: 9}),
        ("ordinal", {10: 9}),
        ("nested", {3: 6, 26: 125}),
    ],
)
def test_code_has_expected_default_length(name, lengths):
    assert {k: design_matrix(name, k).shape[1] for k in lengths} == lengths


def test_complete_and_hadamard_codes_have_expected_distance():
    assert compute_min_distance(design_matrix("ecoc_complete", 7)) == 2**5
    assert compute_min_distance(design_matrix("ecoc_hadamard", 16)) == 8


@pytest.mark.parametrize(
    ("field_degree", "dimension", "min_distance"),
    [(3, 4, 3), (4, 11, 3), (4, 7, 5), (4, 5, 7), (5, 6, 15), (6, 7, 31)],
)
def test_bch_generator_has_published_distance(field_degree, dimension, min_distance):
    basis = build_generator_matrix(field_degree, dimension)
    messages = np.array(list(itertools.product((0, 1), repeat=dimension)))[1:]
    assert (messages @ basis % 2).sum(axis=1).min() == min_distance


@pytest.mark.parametrize(
    ("name", "length", "message"),
    [
        ("ecoc_complete", None, "33,554,431 columns"),
        ("ecoc_ternary", None, "1,270,865,805,301 columns"),
        ("ecoc", 10**6, "1,000,000 columns"),
        ("ecoc", 4, "length must be at least 5"),
        ("ovo", 30, "no length"),
    ],
)
def test_fit_rejects_unsuitable_code_length(name, length, message):
    with pytest.raises(UnsuitableError, match=message):
        CodeClassifier(RidgeClassifier(), code=name, length=length).fit(*make_class_blobs([2] * 26))


def test_ecoc_tree_splits_distant_groups_first_and_forest_adds_columns():
    centers = np.array([[0, 0], [0, 3], [30, 0], [30, 3], [30, 6]])
    y = np.arange(100) % 5
    X = centers[y] + np.random.default_rng(0).normal(size=(100, 2))
    tree, forest = (
        CodeClassifier(RidgeClassifier(), code=code).fit(X, y).code_
        for code in ("ecoc_tree", "ecoc_forest")
    )
    assert list(tree[:, 0]) == [1, 1, -1, -1, -1]
    assert forest.shape[1] > 2 * tree.shape[1]


def test_ecoc_one_adds_columns_for_class_masked_by_ovr():
    y = np.arange(300) % 3
    X = 4.0 * y[:, None] + np.random.default_rng(0).normal(size=(300, 1))
    ovr, ecoc_one = (
        CodeClassifier(RidgeClassifier(), code=code, random_state=0).fit(X, y)
        for code in ("ovr", "ecoc_one")
    )
    assert ecoc_one.code_[1, 3:].all() and ecoc_one.code_.shape[1] > 3
    assert ecoc_one.score(X, y) > ovr.score(X, y) + 0.05


def test_ordinal_code_follows_categorical_order():
    X, y = make_class_blobs([10, 30, 20])
    names = pd.Categorical.from_codes(y, ["low", "mid", "high"], ordered=True)
    model = CodeClassifier(LogisticRegression(), code="ordinal").fit(X, names)
    codewords = dict(zip(model.classes_, model.code_.tolist(), strict=True))
    assert codewords == {"low": [-1, -1], "mid": [1, -1], "high": [1, 1]}


def test_custom_code_aligns_by_label_and_drops_unseen_classes():
    X, y = make_class_blobs([10, 30, 20])
    codewords = {
        "c": [-1, -1, 1, -1],
        "x": [-1, -1, -1, 1],
        "a": [1, -1, -1, -1],
        "b": [-1, 1, -1, -1],
    }
    names = np.array(["a", "b", "c"])[y]
    expected = CodeClassifier(LogisticRegression(), code="ovr").fit(X, names)
    for code in (codewords, pd.DataFrame(codewords).T, expected.code_[:, [2, 0, 1]]):
        model = CodeClassifier(LogisticRegression(), code=code).fit(X, names)
        assert (model.code_ == 2 * np.eye(3) - 1).all()
        assert (model.predict(X) == expected.predict(X)).all()


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ([[1, 1], [-1, 1], [-1, 0]], "Column 2 of the code has no -1"),
        ([[1, 1, -1], [-1, 1, 1], [-1, -1, 1]], "Column 3 .* mirrors column 1"),
        ([[1, 2], [-1, 1], [-1, -1]], "in row 1, column 2"),
        ([[1, 1], [-1, "x"], [-1, -1]], "in row 2, column 2"),
        ({0: [1, 1], 1: [-1, 0], 2: [-1, -1]}, "Rows 1 and 2"),
        ([[1, 1], [-1], [-1, -1]], "Row 2"),
        ([[1], [-1]], "2 rows for 3 classes"),
        ({0: [1], 1: [-1]}, "no row for class 2"),
    ],
)
def test_invalid_custom_code_error_names_row_or_column(code, message):
    with pytest.raises(ValueError, match=message):
        CodeClassifier(LogisticRegression(), code=code).fit(*make_class_blobs([5, 5, 5]))
