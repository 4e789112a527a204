import bz2
import gzip
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import arff
from sklearn.datasets import dump_svmlight_file

from bench.data.io.limits import LIMITS
from bench.utils.errors import UserError
from tests.data.samples import get_feature_names, load_file, load_frame, make_sample_frame

FRAME = make_sample_frame()
CSV = FRAME.to_csv(index=False)
HEADER, *LINES = CSV.splitlines()


def join_lines(*rows):
    return "\n".join(rows) + "\n"


def format_prices(format_price, **options):
    return FRAME.assign(price=FRAME.price.map(format_price)).to_csv(index=False, **options)


CSV_VARIANTS = {
    "plain": CSV,
    "semicolons": FRAME.to_csv(index=False, sep=";"),
    "decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "bars": FRAME.to_csv(index=False, sep="|"),
    "aligned": FRAME.to_csv(index=False, sep=" ").replace(" ", "   "),
    "all quoted": FRAME.to_csv(index=False, quoting=1),
    "padded": CSV.replace(",", " , "),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "bom": CSV.encode("utf-8-sig"),
    "utf-16": CSV.encode("utf-16"),
    "windows": CSV.encode("cp1252"),
    "decomposed": CSV.replace("ü", "u\u0308"),
    "gzip": gzip.compress(CSV.encode()),
    "bzip2": bz2.compress(CSV.encode()),
    "title": join_lines("Animals,,,", "", HEADER, *LINES),
    "details": join_lines("Exported,2024-01-05", "By,the lab", HEADER, *LINES),
    "group names": join_lines("Size,,Look,", HEADER, *LINES),
    "comments": join_lines("# made by hand", HEADER, *LINES[:5], "# later", *LINES[5:]),
    "empty rows": join_lines(HEADER, *LINES[:5], "", ",,,", *LINES[5:], ",,,"),
    "empty columns": join_lines(*(f",{line},," for line in (HEADER, *LINES))),
    "total": join_lines(HEADER, *LINES, "Total,5000,,"),
    "joined files": join_lines(HEADER, *LINES[:9], HEADER, *LINES[9:]),
    "pandas index": FRAME.to_csv(),
    "R row names": join_lines(HEADER, *(f'"{i}",{line}' for i, line in enumerate(LINES, 1))),
    "thousands": format_prices("{:,}".format),
    "currency": format_prices("${:,}".format),
    "unit": format_prices("{} kg".format),
}


@pytest.mark.parametrize("kind", CSV_VARIANTS)
def test_load_csv_variant_equals_the_frame(kind, tmp_path):
    dataset = load_file(tmp_path / "my données.csv", CSV_VARIANTS[kind])
    assert np.array_equal(dataset.X[:, :2], FRAME[["length", "price"]])
    assert dataset.fingerprint == load_frame(FRAME).fingerprint


@pytest.mark.parametrize("write", ["to_excel", "to_parquet"])
def test_load_excel_and_parquet_equal_the_frame(write, tmp_path):
    path = tmp_path / ("a.xlsx" if write == "to_excel" else "a.parquet")
    getattr(FRAME, write)(path, index=False)
    assert load_file(path).fingerprint == load_frame(FRAME).fingerprint


def test_load_xls_reads_values_and_labels():
    dataset = load_file(Path(__file__).with_name("old.xls"))
    assert (dataset.X.ravel().tolist(), dataset.classes) == ([1.5, 2, 3.25, 4.5], ("NA", "b"))


def test_load_workbook_with_several_tables_requires_sheet(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        FRAME.to_excel(book, sheet_name="one", index=False, startrow=2, startcol=1)
        FRAME[:30].to_excel(book, sheet_name="two", index=False)
    with pytest.raises(UserError, match=r"one, two.*dataset\.sheet"):
        load_file(path)
    assert [len(load_file(path, sheet=name).y) for name in ("one", "two")] == [60, 30]


def test_load_workbook_ignores_a_distant_cell(tmp_path):
    FRAME.to_excel(path := tmp_path / "a.xlsx", index=False)
    book = openpyxl.load_workbook(path)
    book.active["XFD50000"] = "oops"
    book.save(path)
    assert load_file(path).X.shape == (60, 3)


def test_load_headerless_file_numbers_the_columns(tmp_path):
    dataset = load_file(tmp_path / "a.data", join_lines(*LINES), target=4, drop=[2])
    assert (len(dataset.y), dataset.target, get_feature_names(dataset)) == (60, "4", ["1", "3"])


@pytest.mark.parametrize("header", ["0,1,2,label", "400,402.5,405,kind"])
def test_load_detects_a_numeric_header(header, tmp_path):
    rows = FRAME.assign(colour=FRAME.length**2).to_csv(index=False, header=False)
    assert (
        get_feature_names(load_file(tmp_path / "a.csv", f"{header}\n{rows}"))
        == header.split(",")[:3]
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (HEADER, "no rows"),
        (
            join_lines(HEADER, *LINES[:3], "5 cm,1,none,cat", *LINES),
            "Row 5, column 'length': '5 cm'",
        ),
        (join_lines(HEADER, *LINES[:3], "1,none,cat", *LINES), "Row 5 has 3 fields"),
        (join_lines(HEADER, *LINES[:3], "1,1,a,b,cat", *LINES), "Row 5 has 5 fields"),
        (join_lines(HEADER, *LINES, "1,2,no"), "Row 62 has 3 fields"),
        (join_lines(HEADER, *LINES[:3], '1,2,none,"cat', *LINES), "Row 5 .*quote"),
        (
            join_lines("a;label", *(f"{i % 9 + 1},{i:03};{'xy'[i % 2]}" for i in range(30))),
            "decimal",
        ),
        (join_lines("7,3,tint,kind", *LINES), "header or data"),
        (gzip.compress(CSV.encode())[:-20], "damaged"),
        (b"PK\x03\x04 and no more", "not a readable workbook"),
        (b"PAR1\x15 and no more", "damaged"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not text"),
        ("@relation a\n@attribute x real\n@attribute c {a,b}\n@data\n1,a\n2\n", "Row 6 has 1"),
        ("1 1:2\n2 1:3\n1 2:1\n2 2:x\n", "LIBSVM"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_load_invalid_file_names_the_cause(content, message, tmp_path):
    with pytest.raises(UserError, match=message):
        load_file(tmp_path / "a.csv", content)


def test_load_decimal_and_encoding_override_detection(tmp_path):
    text = join_lines("a;label", *(f"1,{i:03};{'xż'[i % 2]}" for i in range(30)))
    dataset = load_file(tmp_path / "a.csv", text.encode("cp1250"), decimal=",", encoding="cp1250")
    assert (dataset.X[1, 0], dataset.classes) == (1.001, ("x", "ż"))


def test_load_header_option_resolves_an_ambiguous_first_row(tmp_path):
    text = join_lines("7,3,tint,label", *LINES)
    assert get_feature_names(load_file(tmp_path / "a.csv", text, header=True)) == ["7", "3", "tint"]
    assert len(load_file(tmp_path / "a.csv", header=False, target=4).y) == 61


ARFF = """% a remark
@RELATION animals
@ATTRIBUTE 'body length' NUMERIC
@attribute coat {'?', 'long, thick', short}
@attribute kind {cat,dog,unseen}
@data
1.5,'?',cat
?,'long, thick',dog
% another
2.5,short,dog
4,?,cat
"""


def test_load_arff_parses_quoted_levels_and_missing_values(tmp_path):
    dataset = load_file(path := tmp_path / "a.arff", ARFF)
    assert (dataset.target, dataset.classes) == ("kind", ("cat", "dog"))
    assert dataset.features[1].levels == ("?", "long, thick", "short")
    np.testing.assert_array_equal(dataset.X[:, 1], [0, 1, 2, np.nan])
    path.write_text(ARFF.replace("long, thick", "long"))
    np.testing.assert_array_equal(dataset.X[:, 0], arff.loadarff(path)[0]["body length"])


def test_load_keel_uses_the_declared_output(tmp_path):
    header = "@relation a\n@attribute C{1, 2}\n@attribute x real[0.0,9.0]\n@inputs x\n@outputs C\n"
    dataset = load_file(tmp_path / "a.dat", header + "@data\n1, .5\n2, <null>\n2, 7\n")
    assert dataset.y.tolist() == [0, 1, 1]
    np.testing.assert_array_equal(dataset.X[:, 0], [0.5, np.nan, 7])


def test_load_libsvm_and_sparse_arff_stay_sparse(tmp_path):
    X = sparse.random_array((30, 20), density=0.2, format="csr", rng=0)
    y = np.arange(30) % 3
    dump_svmlight_file(X.toarray(), y, str(tmp_path / "a.txt"), zero_based=False)
    header = "".join(f"@attribute w{j} real\n" for j in range(20)) + "@attribute c {a,b,c}\n@data\n"
    rows = [
        "{"
        + ",".join(
            [
                *(f"{j} {value}" for j, value in enumerate(row) if value),
                *[f"20 {label}"] * (label != "a"),
            ]
        )
        for row, label in zip(X.toarray(), "abc" * 10, strict=True)
    ]
    for dataset in (
        load_file(tmp_path / "a.txt"),
        load_file(tmp_path / "a.arff", header + "}\n".join(rows) + "}"),
    ):
        assert sparse.issparse(dataset.X)
        np.testing.assert_allclose(dataset.X.toarray(), X.toarray())
        assert dataset.y.tolist() == y.tolist()


@pytest.mark.parametrize("limit", ["bytes", "rows", "values", "columns", "classes"])
@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "xlsx", "parquet"])
def test_load_rejects_a_file_over_a_limit(limit, suffix, tmp_path, monkeypatch):
    write = {"xlsx": FRAME.to_excel, "parquet": FRAME.to_parquet}.get(suffix, FRAME.to_csv)
    write(path := tmp_path / f"a.{suffix}", index=False)
    monkeypatch.setitem(LIMITS, limit, 2)
    with pytest.raises(UserError, match=f"limit of 2 {limit}"):
        load_file(path)


def test_load_workbook_limits_the_uncompressed_size(tmp_path, monkeypatch):
    with zipfile.ZipFile(path := tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(10**6))
    monkeypatch.setitem(LIMITS, "bytes", 10**5)
    with pytest.raises(UserError, match="Expanded"):
        load_file(path)


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory with RLIMIT_DATA")
def test_inspect_rejects_oversized_files_within_a_memory_limit(tmp_path):
    (tmp_path / "endless.gz").write_bytes(gzip.compress(b"1,2\n" * 2**22) * 1000)  # 16 GiB
    (tmp_path / "tall.gz").write_bytes(gzip.compress(b"1,2\n" * 2**22) * 6)
    (tmp_path / "line.gz").write_bytes(gzip.compress(b"1," * 2**22) * 6)
    (tmp_path / "wide.txt").write_text("1 2000000000:1\n2 1:1\n")
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(2**31)
    script = (
        "import psutil, resource, sys; from bench.cli import run_command_line\n"
        "import bench.data.sources\n"
        "cap = psutil.Process().memory_info().data + 300 * 2**20\n"
        "resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))\n"
        "for path in sys.argv[1:]: run_command_line(['inspect', path])"
    )
    command = [sys.executable, "-c", script, *tmp_path.iterdir()]
    errors = subprocess.run(command, capture_output=True, text=True, timeout=60).stderr
    assert len(re.findall("over the limit", errors)) == 5, errors
