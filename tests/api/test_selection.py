import pytest

from bench.api.selection import select_cell_by_prefix, select_recommended_cell
from bench.spec import Limits
from bench.utils.errors import UserError
from tests.report.studies import make_record_with_accuracy


@pytest.fixture(scope="module")
def records():
    return [make_record_with_accuracy(0.6), make_record_with_accuracy(0.9, strategy="ovr")]


def test_only_recommended_cell_has_expected_score(records):
    recommended = select_recommended_cell(records, "accuracy", Limits())
    assert recommended.record is records[1]
    assert recommended.expected_scores == {"accuracy": pytest.approx(0.9, abs=0.05)}
    named = select_cell_by_prefix(records, "accuracy", records[0].cell)
    assert named.record is records[0] and named.expected_scores == {}


def test_select_recommended_cell_names_unmet_limit(records):
    with pytest.raises(UserError, match=r"No cell meets max_model_mb=1e-09\. Increase"):
        select_recommended_cell(records, "accuracy", Limits(max_model_mb=1e-9))
