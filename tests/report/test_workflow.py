"""The division of work between `bench.api.report`, which refits, and the renderer."""

from unittest.mock import Mock

import pytest

from bench.api import report as report_workflow
from bench.report import report_data
from bench.report.outline import select_records_to_explain
from bench.results.explanation import Explanation, Importance
from bench.results.study import Study
from tests.report.studies import make_record_with_accuracy


@pytest.fixture
def records():
    return [
        make_record_with_accuracy(0.7, strategy="ovo"),
        make_record_with_accuracy(0.9, strategy="ovr"),
    ]


def test_create_report_analyzes_once_and_renders_importances(records, tmp_path, monkeypatch):
    importances = (Importance("subject", 0.3, 0.25, 0.35),)
    explain = Mock(return_value=Explanation(records[1].cell, "accuracy", importances, 1, 100))
    analyze = Mock(wraps=report_data.analyze_study)
    monkeypatch.setattr(report_workflow, "create_explainer", lambda _: explain)
    monkeypatch.setattr(report_data, "analyze_study", analyze)
    study = Study("default", tmp_path)
    report = report_workflow.create_report(records, [study], tmp_path, "title", "accuracy")
    analyze.assert_called_once()
    ((record, metric),) = (call.args for call in explain.call_args_list)
    assert (record.cell, metric) == (records[1].cell, "accuracy")
    assert "It leans most on subject." in report.html_path.read_text(encoding="utf-8")
    assert (tmp_path / "tables/importance.csv").read_text().startswith("column,drop,low,high")


def test_report_on_reference_option_needs_no_explanation(records):
    data = report_data.analyze_records(records, [], "title", "accuracy", reference="ovo")
    assert select_records_to_explain(data) == []
