"""A refitted, saved and loaded model gives the same results as the fitted classifier."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from bench.models.decision import build_fold_assignment, fit_ensemble
from bench.models.export import conversion, jit_scorers
from bench.models.export.contents import write_contents
from bench.models.export.refit import refit_record
from bench.models.pipeline import build_classifier, fit_model
from bench.models.preprocessing import encode_dataset
from bench.results.metrics.registry import METRICS
from bench.runner.task import load_cell_dataset
from bench.runtime import files
from bench.runtime.decoding.policy import Calibrator
from tests.models.export.tickets import (
    DATASET_OVERRIDES,
    make_tickets,
    save_ticket_study,
    to_row_dicts,
)
from tests.support import evaluate_command_line, make_class_blobs, plan_command_line

pytestmark = pytest.mark.usefixtures("tickets_csv")

EXTERNAL_LEARNERS = "lightgbm,xgboost,catboost"
SMALL_MODEL_PARAMS = {"n_estimators": 3, "max_iter": 3}
IDENTITY_CALIBRATOR = Calibrator(np.array([1.0, 0, 0]), np.zeros(3))


def save_and_load(model, directory):
    contents = write_contents(model, {}, directory)
    assert not contents.has_external_objects
    return files.load(contents.data_directory)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "options",
    [
        f"learner=glob(*,exclude=[{EXTERNAL_LEARNERS}]) engine=fused,plain strategy=ovr,native",
        "learner=svm_rbf,knn,tree decoder=dag,coupling imbalance=threshold",
        "strategy=nested imbalance=easy_ensemble learner=log_linear engine=fused,plain",
        "learner=svm_poly,knn +learner.encoding=sparse decoder=auto,dag",
    ],
    ids=["learners", "decoders", "bags", "sparse"],
)
def test_saved_model_matches_fitted_classifier(options, working_directory, monkeypatch):
    monkeypatch.setattr(jit_scorers, "JIT_THRESHOLD_S", 0)
    cells = plan_command_line(f"{DATASET_OVERRIDES} {options}")[0].cells
    data = load_cell_dataset(cells[0])
    train, test = data.take(np.arange(110)), data.take(np.arange(110, 150))
    rows = to_row_dicts(make_tickets()[110:])
    for index, cell in enumerate(cells):
        classifier = build_classifier(cell)
        params = classifier.estimator.get_params()
        if cell.learner.name.startswith(("forest", "extra", "boosting", "mlp")):
            classifier.estimator.set_params(
                **{
                    key: SMALL_MODEL_PARAMS[key]
                    for key in SMALL_MODEL_PARAMS.keys() & params.keys()
                }
            )
        fitted = fit_model(cell, classifier, train)
        member = conversion.build_member(
            fitted.classifier, data.classes, calibrator=IDENTITY_CALIBRATOR
        )
        model = save_and_load(
            conversion.build_runtime_model(data, [fitted.encoder], [member]),
            working_directory / str(index),
        )
        X = encode_dataset(fitted.encoder, test)
        expected = fitted.classifier.predict(X).tolist()
        assert model.predict(rows) == expected, cell.config
        assert [model.predict([row])[0] for row in rows[:3]] == expected[:3], cell.config
        log_scores = fitted.classifier.decide(X).evidence
        np.testing.assert_allclose(model.predict_proba(rows), np.exp(log_scores), atol=1e-5)
        ((compiled, _),) = jit_scorers.iter_with_jit(model, [rows])
        np.testing.assert_allclose(compiled.predict_proba(rows), np.exp(log_scores), atol=1e-5)


def test_refit_ensemble_averages_member_probabilities(working_directory):
    records = save_ticket_study("learner=logistic,svm_rbf,naive_bayes strategy=ovr")
    first, data = records[0], load_cell_dataset(records[0].spec)
    probabilities = [record.predictions.probabilities[0] for record in records]
    folds, metric = build_fold_assignment(first.predictions, data.classes), METRICS["accuracy"]
    calibration = fit_ensemble(probabilities, folds, metric, first.spec.decision)[1].calibration
    weights = dict(zip([record.cell for record in records], [0.2, 0.5, 0.3], strict=True))
    ensemble = replace(
        first,
        cell="e",
        members=weights,
        kind="ensemble",
        calibration=replace(calibration, prior_weights=[1] * 3),
    )
    rows = make_tickets(30, seed=1)
    member_probabilities = [
        refit_record(record, data).model.predict_proba(rows) for record in records
    ]
    model = save_and_load(
        refit_record(ensemble, data, records[::-1], n_workers=2).model, working_directory / "model"
    )
    expected = np.tensordot(list(weights.values()), member_probabilities, 1)
    np.testing.assert_allclose(model.predict_proba(rows), expected, atol=1e-9)
    assert model.predict(rows) == [data.classes[k] for k in expected.argmax(axis=1)]
    assert len(model.encoders) == 2
    with pytest.raises(ValueError, match="are gone"):
        refit_record(ensemble, data, records[1:])


def refit_on_file(overrides):
    (record,) = evaluate_command_line(f"dataset=file cv.folds=2 {overrides}")
    return refit_record(record, load_cell_dataset(record.spec)).model


def test_model_accepts_headerless_rows_with_or_without_target():
    X, y = make_class_blobs([20, 20, 20], spread=0.5)
    frame = pd.DataFrame(np.column_stack([np.array([-1, 2, 10])[y], X])).astype({0: int})
    frame.to_csv("a.csv", index=False, header=False)
    model = refit_on_file("dataset.path=a.csv dataset.target=1")
    for rows in frame, X, X.tolist(), sparse.csr_array(frame.to_numpy()):
        assert model.predict(rows) == frame[0].tolist()
    with pytest.raises(ValueError, match="need the 5 columns"):
        model.predict(X[:, 1:])


def test_model_accepts_sparse_rows_without_trailing_columns():
    X = sparse.random_array((60, 30), density=0.2, rng=0).toarray()
    dump_svmlight_file(X, np.arange(60) % 3, "a.txt", zero_based=False)
    model = refit_on_file("dataset.path=a.txt")
    X[:, 25:] = 0
    narrow = model.predict_proba(sparse.csr_array(X[:, :25]))
    rows = [{str(j + 1): value for j, value in enumerate(row) if value} for row in X.tolist()]
    np.testing.assert_allclose(narrow, model.predict_proba(rows))


def test_model_with_named_columns_rejects_positional_rows():
    model = refit_on_file("dataset.path=tickets.csv dataset.target=team")
    with pytest.raises(ValueError, match="by name: subject"):
        model.predict(make_tickets().to_numpy())
    assert model.predict([]) == []
