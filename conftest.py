"""Fixtures for the doctests under `bench/`."""

import shutil

import pytest


@pytest.fixture(scope="session")
def demo_study_root(tmp_path_factory):
    """A directory with the records of the command that the docstring examples name."""
    from bench.results.study import Study
    from tests.support import evaluate_command_line

    study = Study("demo", tmp_path_factory.mktemp("doctest"))
    for record in evaluate_command_line("dataset=iris strategy=ovo,ovr cv.folds=2"):
        study.save_record(record)
    return study.root


@pytest.fixture(autouse=True)
def enter_demo_study_root(request):
    """Run each doctest that opens `Study("demo")` in the directory of that study."""
    node = request.node
    if isinstance(node, pytest.DoctestItem) and 'Study("demo")' in node.dtest.docstring:
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("demo_study_root"))


@pytest.fixture(autouse=True)
def enter_example_model_root(request):
    """Run each doctest that loads the directory `model` next to such a directory."""
    node = request.node
    if isinstance(node, pytest.DoctestItem) and '("model")' in node.dtest.docstring:
        root = request.getfixturevalue("tmp_path")
        _write_example_model(root / "model")
        request.getfixturevalue("monkeypatch").chdir(root)


def _write_example_model(directory):
    """Export a model that predicts "large" for an amount above 10, and otherwise "small"."""
    import numpy as np

    from bench.models.export.contents import PREDICT_SCRIPT_PATH, write_contents
    from bench.runtime.decoding.policy import Calibrator, DecisionPolicy
    from bench.runtime.decoding.rules import Decoding
    from bench.runtime.encoding.columns import Scaler
    from bench.runtime.encoding.encoder import TableEncoder
    from bench.runtime.model import Member, RuntimeModel
    from bench.runtime.parsing import InputSchema, NumberParser
    from bench.runtime.scorers.base import LinearScorer

    low, high, center, scale, fill_values = np.array([[0.0], [100], [10], [1], [0]])
    scaler = Scaler(np.array([0]), low, high, center, scale, fill_values)
    encoder = TableEncoder(1, None, None, (scaler,), False, np.empty((0, 2), int))
    decoding = Decoding(np.arange(2), np.array([[1], [-1]]), "vote", False, True, "coupling")
    calibrator = Calibrator(np.array([1.0, 0, 0]), np.zeros(2))
    scorer = LinearScorer(np.ones((1, 1)), np.zeros(1))
    member = Member(0, scorer, decoding, np.arange(2), calibrator)
    schema = InputSchema(("amount",), (NumberParser(),))
    policy = DecisionPolicy(min_review_saving=0.4)
    model = RuntimeModel(schema, ("large", "small"), (encoder,), (member,), None, policy)
    write_contents(model, {}, directory)
    shutil.copy(PREDICT_SCRIPT_PATH, directory / "predict.py")
