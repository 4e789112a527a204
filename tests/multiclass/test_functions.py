"""User-defined functions as the code, the decoder or the treatment."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, RidgeClassifier

from bench.multiclass import CodeClassifier, Rule
from bench.multiclass.codes import CODES
from tests.support import make_class_blobs


def make_dataset():
    X, y = make_class_blobs([15, 40, 25, 30])
    return X, np.array(list("abcd"))[y]


def design_chain(X, y, length, rng, sign=1):
    return sign * np.where(np.arange(len(np.unique(y)))[:, None] > np.arange(length), 1, -1)


def test_custom_design_gets_training_rows_and_follows_sorted_classes():
    X, y = make_dataset()
    recorded_arguments = []

    def design(X, y, length, rng):
        recorded_arguments.extend([X, y, rng.random()])
        return design_chain(X, y, length, rng, sign=-1).tolist()

    model = CodeClassifier(RidgeClassifier(), code=design, length=3, random_state=0).fit(X, y)
    assert (recorded_arguments[0] == X).all() and (recorded_arguments[1] == y).all()
    assert model.code_.tolist() == [[1, 1, 1], [-1, 1, 1], [-1, -1, 1], [-1, -1, -1]]
    ordinal = CodeClassifier(RidgeClassifier(), code="ordinal").fit(X, y)
    assert (model.predict(X) == ordinal.predict(X)).all()
    model.fit(X, y)
    assert recorded_arguments[2] == recorded_arguments[5]


def test_built_in_design_works_as_callable():
    X, y = make_dataset()
    by_name, as_function = (
        CodeClassifier(RidgeClassifier(), code=code).fit(X, y).predict(X)
        for code in ("ecoc_tree", CODES["ecoc_tree"])
    )
    assert (by_name == as_function).all()


@pytest.mark.parametrize(
    ("design", "message"),
    [
        (partial(design_chain, sign=2), "chain returned no valid code. .* in row a, column 1"),
        (lambda X, y, length, rng: design_chain(X, y, 2, rng), "Rows c and d"),
        (
            lambda X, y, length, rng: design_chain(X, y, 3, rng)[1:],
            r"shape \(3, 3\), but there are 4",
        ),
        (lambda X, y, length, rng: None, "no valid code"),
    ],
)
def test_invalid_design_error_names_function_and_cause(design, message):
    with pytest.raises(ValueError, match=message):
        CodeClassifier(RidgeClassifier(), code=design, length=3).fit(*make_dataset())


def test_custom_decoder_gets_code_in_class_order():
    X, y = make_dataset()

    def decode_nearest_codeword(scores, code):
        assert (code == model.code_).all()
        return -np.linalg.norm(scores[:, None] - code, axis=2)

    model = CodeClassifier(
        RidgeClassifier(), code="ecoc_sparse", decoder=decode_nearest_codeword
    ).fit(X, y)
    built_in = CodeClassifier(RidgeClassifier(), code="ecoc_sparse", decoder="euclidean").fit(X, y)
    assert_allclose(model.decision_function(X), built_in.decision_function(X))
    assert (built_in.predict(X, Rule(decode_nearest_codeword)) == built_in.predict(X)).all()
    with pytest.raises(ValueError, match="4 classes"):
        model.predict(X, Rule(lambda scores, code: scores))


@pytest.mark.parametrize(("scope", "labels"), [("binary", {0, 1}), ("global", set("abcd"))])
@pytest.mark.parametrize("engine", ["fused", "plain"])
def test_custom_treatment_can_return_weights(scope, labels, engine):
    X, y = make_dataset()

    def balance_weights(X, y, rng):
        assert set(y) == labels
        _, label_indices, sizes = np.unique(y, return_inverse=True, return_counts=True)
        return X, y, (sizes.mean() / sizes)[label_indices]

    custom, built_in = (
        CodeClassifier(LogisticRegression(), imbalance=imbalance, scope=scope, engine=engine)
        for imbalance in (balance_weights, "class_weight")
    )
    assert_allclose(
        custom.fit(X, y).binary_scores(X), built_in.fit(X, y).binary_scores(X), atol=1e-6
    )


@pytest.mark.parametrize(
    ("treat", "message"),
    [
        (lambda X, y, rng: X, r"must return \(X, y\)"),
        (lambda X, y, rng: (X[1:], y), "for each row"),
        (lambda X, y, rng: (X, y + 1), "one of the labels"),
        (lambda X, y, rng: (X, y, -1.0 * y), "positive weights"),
    ],
)
def test_invalid_treatment_result_error_names_function(treat, message):
    with pytest.raises(ValueError, match=f"<lambda> .*{message}"):
        CodeClassifier(RidgeClassifier(), imbalance=treat).fit(*make_dataset())
