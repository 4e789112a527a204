import pandas as pd
import pytest

from bench.models.decision import read_costs
from bench.spec.decision import CostMatrix
from bench.utils.errors import UserError

VALID_CSV = "true,café,fraud,review\ncafé,0,1.5,0.5\nfraud,1200,0,2\n"


def parse_costs(tmp_path, content):
    path = tmp_path / "costs.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return CostMatrix.from_config(read_costs(path))


@pytest.mark.parametrize(
    "content",
    [
        VALID_CSV,
        VALID_CSV.encode("utf-8-sig").replace(b"\n", b"\r\n"),
        VALID_CSV.replace(",", "\t").encode("utf-16"),
        VALID_CSV.removeprefix("true") + ",,,\n\n",
        "true \\ predicted, Review, fraud, café\nfraud , 2, 0, 1200\ncafé, .5, 1.5, 0",
        "sep=;\n;café;fraud;review\ncafé;0;1,5;0,5\nfraud;1.200;0;2\n".encode("cp1252"),
        'Costs in dollars,,,\n,café,fraud,review\ncafé,0,$1.50,$0.50\nfraud,"$1,200.00",0,$2\n',
    ],
)
def test_read_costs_accepts_spreadsheet_dialects(tmp_path, content):
    matrix, review = parse_costs(tmp_path, content).to_arrays(["fraud", "café"])
    assert (matrix.tolist(), review.tolist()) == ([[0, 1200], [1.5, 0]], [2, 0.5])


@pytest.mark.parametrize(
    "classes", [[3, 4, 10], ["good", "poor", "average"], ["NA", "None", "review"], [0.5, 1.0, 2.0]]
)
@pytest.mark.parametrize("writer", ["to_csv", "to_excel"])
def test_read_costs_accepts_any_class_name(tmp_path, classes, writer):
    matrix, path = [[0, 1, 2], [3, 0, 4], [5, 6, 0]], tmp_path / f"costs.{writer[3:]}"
    with path.open("wb") as file:
        getattr(pd.DataFrame(matrix, classes, classes), writer)(file)
    actual, review = CostMatrix.from_config(read_costs(path)).to_arrays(
        [str(label).removesuffix(".0") for label in classes]
    )
    assert (actual.tolist(), review) == (matrix, None)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1200", "-3", "row 'fraud' and the column 'café' is '-3'"),
        ("1200", "", "row 'fraud' and the column 'café' is missing"),
        ("1200", "lots", "row 'fraud' and the column 'café' is 'lots'"),
        ("1200", "inf", "row 'fraud' and the column 'café' is 'inf'"),
        (",0.5", ",", "row 'café' and the column 'review' is missing"),
        ("\nfraud", "\nfruad", "no column for 'fruad', and a column and no row for 'fraud'"),
        ("\nfraud", "\ncafé", "more than one row for 'café'"),
        (VALID_CSV, "class,cost\na,1\nb,5\n", "then a column for each predicted class"),
        (VALID_CSV, ',a,b\na,0,1\nb,"1,200",0\n', "'1,200' in the column 'a' is ambiguous"),
    ],
)
def test_read_costs_error_names_row_and_column(tmp_path, old, new, message):
    with pytest.raises(UserError, match=f"costs.csv: .*{message}"):
        parse_costs(tmp_path, VALID_CSV.replace(old, new))


def test_check_classes_rejects_mismatch_unless_subset(tmp_path):
    costs = parse_costs(tmp_path, VALID_CSV)
    with pytest.raises(UserError, match=r"names 'fraud', .* no row and column for 'Fraud'"):
        costs.check_classes(["café", "Fraud"])
    costs.check_classes(["fraud"], is_complete=False)
