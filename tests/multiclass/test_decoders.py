"""The decoders, class probabilities and Platt scaling."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import _sigmoid_calibration
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.svm import SVC

from bench.multiclass import CodeClassifier, UnsuitableError
from bench.multiclass.calibration import fit_platt_scaling
from bench.multiclass.codes import CODES
from bench.runtime.decoding import decoders
from bench.runtime.decoding.decoders import CodeMatrix
from tests.support import load_bundled_split, make_class_blobs

TEXTBOOK_CODE = np.array(
    [[-1, 1, -1, 1, 1], [1, -1, -1, 1, -1], [-1, 1, 1, -1, 1], [-1, -1, 1, 1, -1]]
)
PAIRWISE_CODE = CodeMatrix(np.array([[1, 1, 0], [-1, 0, 1], [0, -1, -1]]))


def compute_distances(name, scores, code):
    return -decoders.DECODERS[name](np.array([scores], float), code)[0]


def test_hamming_and_euclidean_match_textbook_example():
    outputs = [-1, -1, 1, -1, 1]
    assert list(compute_distances("hamming", outputs, CodeMatrix(TEXTBOOK_CODE))) == [3, 4, 1, 2]
    assert_allclose(
        compute_distances("euclidean", outputs, CodeMatrix(TEXTBOOK_CODE)), [12**0.5, 4, 2, 8**0.5]
    )


def test_hamming_and_exponential_match_ternary_example():
    codewords = ["-0--+--", "+-0+++-", "+0---++", "--+0--+"]
    code = CodeMatrix(
        np.array([["-0+".index(sign) - 1 for sign in codeword] for codeword in codewords])
    )
    scores = [0.5, -7, -1, -2, -10, -12, 9]
    assert list(compute_distances("hamming", scores, code)) == [3.5, 4.5, 1.5, 2.5]
    sums = 2 * compute_distances("exponential", scores, code)
    assert_allclose(sums, [30132.7, 192893.3, 162756.9, 5.37], rtol=1e-3)


def test_quadratic_loss_matches_matlab_example():
    scores = np.array([[40, 40, 40], [-40, -40, logit(1 / 3)]])
    weighted = -decoders.decode_loss("quadratic", scores, PAIRWISE_CODE, weighted=True)
    assert_allclose(weighted, [[0, 1, 2], [2, 4 / 9, 1 / 9]], atol=1e-12)
    assert_allclose(
        compute_distances("quadratic", scores[0], PAIRWISE_CODE) / 3, [1 / 6, 5 / 6, 3 / 2]
    )


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("hinge", lambda f, m: np.maximum(0, 1 - f * m).sum() / 2),
        ("logit", lambda f, m: np.log2(1 + np.exp(-f * m)).sum() / 2),
        ("binodeviance", lambda f, m: np.log2(1 + np.exp(-2 * f * m)).sum() / 2),
        ("linear", lambda f, m: (1 - f * m).sum() / 2),
        ("attenuated", lambda f, m: np.linalg.norm((f - m)[m != 0])),
        ("sum", lambda f, m: -expit(f * m)[m != 0].sum()),
        ("fuzzy", lambda f, m: max(0, (1 - 2 * expit(f * m))[m != 0].max()) - 1),
    ],
)
def test_decoder_matches_its_formula(name, formula):
    for scores in np.random.default_rng(0).normal(0, 3, (20, 3)):
        expected = [formula(scores, codeword) for codeword in PAIRWISE_CODE.matrix]
        assert_allclose(compute_distances(name, scores, PAIRWISE_CODE), expected, atol=1e-9)


def test_vote_breaks_cycle_by_sum_of_scores():
    scores = logit(np.array([[0.9, 0.45, 0.6]]))  # 0 beats 1, 2 beats 0, 1 beats 2
    assert list(decoders.count_wins(scores, PAIRWISE_CODE)[0]) == [1, 1, 1]
    assert decoders.decode_vote(scores, PAIRWISE_CODE).argmax() == 0


def test_equivalent_decoders_give_equal_predictions():
    X, y = make_class_blobs([60, 50, 40, 30, 20])

    def predict_with_ties(learner, **params):
        model = CodeClassifier(learner, random_state=0, **params).fit(X, y)
        return model.predict(X), model.tied(X)

    votes, tied = predict_with_ties(RidgeClassifier(), decoder="vote")
    assert (votes == predict_with_ties(RidgeClassifier(), decoder="hamming")[0])[~tied].all()
    ovr_predicted = predict_with_ties(RidgeClassifier(), code="ovr")[0]
    for decoder in ("euclidean", "linear"):
        assert (
            ovr_predicted
            == predict_with_ties(RidgeClassifier(), code="ecoc_complete", decoder=decoder)[0]
        ).all()
    logit_predicted = predict_with_ties(LogisticRegression(), code="ecoc", decoder="logit")[0]
    assert (logit_predicted == predict_with_ties(LogisticRegression(), code="ecoc")[0]).all()


@pytest.mark.parametrize("code", ["ecoc_tree", "ecoc_forest"])
@pytest.mark.parametrize("learner", [SVC(), LogisticRegression()])
def test_auto_decoder_is_accurate_on_codes_with_uneven_zeros(code, learner):
    X, y, X_test, y_test = load_bundled_split("soybean")
    assert CodeClassifier(learner, code=code).fit(X, y).score(X_test, y_test) > 0.85


class RowCountingLogistic(LogisticRegression):
    n_scored_rows = 0

    def decision_function(self, X):
        RowCountingLogistic.n_scored_rows += len(X)
        return super().decision_function(X)


def test_dag_evaluates_n_classes_minus_one_models_per_row():
    X, y = make_class_blobs([20] * 7)
    model = CodeClassifier(RowCountingLogistic(), decoder="dag").fit(X, y)
    RowCountingLogistic.n_scored_rows = 0
    predicted = model.predict(X)
    assert RowCountingLogistic.n_scored_rows == 6 * len(X)
    wins = decoders.count_wins(model.binary_scores(X), CodeMatrix(model.code_))
    wins_all = wins.max(axis=1) == 6
    assert wins_all.any() and (predicted == wins.argmax(axis=1))[wins_all].all()


@pytest.mark.parametrize("code", ["ovo", "ovr", "ecoc", "ecoc_sparse", "ecoc_tree"])
def test_coupling_minimizes_residual_on_simplex(code):
    model = CodeClassifier(RidgeClassifier(), code=code, random_state=0)
    matrix, rng = model.fit(*make_class_blobs([5] * 9)).code_, np.random.default_rng(0)
    plus, minus = matrix.T > 0, matrix.T < 0
    probabilities = rng.dirichlet(np.ones(9))
    consistent_outputs = plus @ probabilities / ((plus | minus) @ probabilities)
    assert_allclose(
        decoders.decode_coupling(logit(consistent_outputs[None]), CodeMatrix(matrix))[0],
        probabilities,
        atol=1e-8,
    )
    for outputs in rng.beta(0.3, 0.5, (4, matrix.shape[1])).clip(1e-6, 1 - 1e-6):

        def compute_residual(estimate, outputs=outputs):
            return np.sum(((1 - outputs) * (plus @ estimate) - outputs * (minus @ estimate)) ** 2)

        sum_constraint = {"type": "eq", "fun": lambda estimate: estimate.sum() - 1}
        optimum = minimize(
            compute_residual,
            probabilities,
            bounds=[(0, 1)] * 9,
            constraints=sum_constraint,
            tol=1e-13,
        )
        assert (
            compute_residual(decoders.decode_coupling(logit(outputs[None]), CodeMatrix(matrix))[0])
            <= optimum.fun + 1e-9
        )


def test_platt_scaling_of_balanced_sides_matches_sklearn():
    rng = np.random.default_rng(0)
    labels = np.arange(200) % 2
    margins = labels + rng.normal(-1, 0.7, 200)
    expected = -np.array(_sigmoid_calibration(margins, labels))
    assert_allclose(fit_platt_scaling(margins, labels, np.ones(200)), expected, rtol=1e-3)


class AlwaysNegativeClassifier(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return np.zeros(len(X), int)

    def predict_proba(self, X):
        return np.tile([1.0, 0.0], (len(X), 1))


def test_predict_proba_is_uniform_if_all_learners_predict_negative():
    X, y = make_class_blobs([10, 20, 10])
    model = CodeClassifier(AlwaysNegativeClassifier(), code="ovr").fit(X, y)
    assert_allclose(model.predict_proba(X), 1 / 3)
    assert model.tied(X).all() and (model.predict(X) == 1).all()  # the largest class


@pytest.mark.parametrize("code", [*CODES, "native"])
def test_scores_and_probabilities_agree_with_predict_for_every_code(code):
    X, y = make_class_blobs([40, 30, 20, 10], spread=1.5)
    model = CodeClassifier(SVC(), code=code, calibrate=True, random_state=0).fit(X, y)
    probabilities = model.predict_proba(X)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert probabilities.min() >= 0 and probabilities[np.arange(len(y)), y].mean() > 0.6
    assert (model.decision_function(X).argmax(axis=1) == model.predict(X)).all()
    if code != "native":
        model.set_params(decoder="coupling")
        assert (model.predict_proba(X).argmax(axis=1) == model.predict(X)).all()


def test_margin_learner_needs_calibration_for_probabilities():
    X, y = make_class_blobs([20, 20, 20])
    model = CodeClassifier(SVC()).fit(X, y)
    assert not hasattr(model, "predict_proba")
    with pytest.raises(ValueError, match="call fit again"):
        model.set_params(decoder="sum").predict(X)


@pytest.mark.parametrize(
    "params",
    [
        {"code": "ovr", "decoder": "vote"},
        {"code": "ecoc", "decoder": "dag"},
        {"code": "native", "decoder": "hamming"},
        {"decoder": "euclidean", "weighted": True},
        {"decoder": "hinge", "imbalance": "threshold", "scope": "global"},
    ],
)
def test_fit_rejects_incompatible_decoder(params):
    with pytest.raises(UnsuitableError):
        CodeClassifier(LogisticRegression(), **params).fit(*make_class_blobs([9, 9, 9, 9]))


def test_explain_reports_outputs_distances_and_prediction():
    X, y = make_class_blobs([20, 30, 25, 15])
    codewords = dict(zip("abcd", TEXTBOOK_CODE[:, :4], strict=True))
    model = CodeClassifier(SVC(), code=codewords, decoder="euclidean").fit(
        X, np.array(list("abcd"))[y]
    )
    table = model.explain(X[0])
    outputs, classes = table.iloc[0, :4].to_numpy(float), table.iloc[1:]
    assert list(table.index) == ["output", *"abcd"]
    assert_allclose(outputs, model.binary_scores(X[:1])[0])
    assert_allclose(classes["euclidean"], np.linalg.norm(TEXTBOOK_CODE[:, :4] - outputs, axis=1))
    assert_allclose(classes["hamming"], (TEXTBOOK_CODE[:, :4] != np.sign(outputs)).sum(axis=1))
    assert list(table.index[table["predicted"]]) == [classes["score"].idxmax()]
