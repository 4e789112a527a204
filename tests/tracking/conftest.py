import pytest

from bench.results.study import Study
from bench.tracking import remote
from tests import support
from tests.tracking.stores import create_store_uri


@pytest.fixture(scope="session")
def iris_records():
    return support.evaluate_command_line(
        "dataset=iris strategy=ovo,ovr imbalance=none,smote cv.folds=3"
    )


@pytest.fixture
def study(working_directory, iris_records):
    study = Study("default")
    for record in iris_records:
        study.save_record(record)
    return study


@pytest.fixture
def embedded_uri(working_directory):
    return create_store_uri(working_directory, "embedded")


@pytest.fixture(params=["embedded", "client"])
def uri(request, working_directory, monkeypatch):
    """A URI for each backend: `EmbeddedStore`, and `RemoteStore` with MLflow's client."""
    monkeypatch.setattr(remote, "_PAGE_SIZE", 3)
    return create_store_uri(working_directory, request.param)
