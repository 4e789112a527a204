from dataclasses import replace

import pytest

from bench.report import write_report
from tests.report.studies import HOSTILE_CLASSES, HOSTILE_TITLE, make_grid_records, make_labels


@pytest.fixture(scope="session")
def report_paths(tmp_path_factory):
    """The files of a report in which every user-supplied string needs escaping or redaction."""
    class_counts = [90, 80, 60, 40, 30, 20, 20]
    labels = make_labels(
        class_counts, "</svg>_50%", HOSTILE_CLASSES, baseline=[0] * sum(class_counts)
    )
    records = make_grid_records([labels], 3, 3, 2)
    command = "bench run tracking_uri=https://host/path?token=hunter2"
    notes = ["postgresql://me:hunter2@db/x is down"]
    records[0] = replace(records[0].with_provenance(command=command), notes=notes)
    return write_report(records, tmp_path_factory.mktemp("report"), HOSTILE_TITLE)
