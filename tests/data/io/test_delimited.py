import csv
import io

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bench.data.io.code_file import resolve_code_matrix
from bench.data.table import ColumnHints
from bench.utils.errors import UserError
from tests.data.io.tables import convert_to_dict, read_batches, read_columns

FRAGMENTS = ["a", "b c", "1", "2.5", "é", ",", ";", "|", "\t", '"', "'", "\\", "\n", "#", " "]
FIELDS = st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=5).map("".join).filter(str.strip)
NAMES = ["PAR1", "BZh", "unit price", "a,b", "it's", 'size "']


@st.composite
def generate_rows(draw):
    names = draw(st.lists(st.sampled_from(NAMES), min_size=2, max_size=4, unique=True))
    row = st.lists(FIELDS, min_size=len(names), max_size=len(names))
    return [names, *draw(st.lists(row, min_size=1, max_size=8))]


def format_csv(rows, **options):
    output = io.StringIO()
    csv.writer(output, **options).writerows(rows)
    return output.getvalue()


@given(rows=generate_rows(), quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
@example([["x", "y"], ["Hello,\nit is late, again.\nThanks", "a"], ["b", "c"]], csv.QUOTE_MINIMAL)
@example([["x", "y"], ["'tis fine'", "a"], ["'b", "c'"]], csv.QUOTE_MINIMAL)
@example([["x", "y"], ["C:\\temp\\", "a"], ['5\\"', "b"]], csv.QUOTE_ALL)
def test_read_rfc4180_file_equals_csv_module(tmp_path_factory, rows, quoting):
    text = format_csv(rows, quoting=quoting)
    names, *records = csv.reader(io.StringIO(text, newline=""))
    expected = {name: [row[index].strip() for row in records] for index, name in enumerate(names)}
    directory = tmp_path_factory.getbasetemp()
    assert read_columns(directory, text, header_rows=1) == expected
    assert convert_to_dict(*read_batches(directory, text, header_rows=1)) == expected


def test_read_unquoted_tsv_keeps_rows_apart(tmp_path):
    texts = [f"word {index}" for index in range(9000)]  # the quotes are beyond the first sample
    texts[-3:-1] = '"Great film', 'so bad" he said'
    content = "text\tlabel\n" + "".join(f"{text}\ta\n" for text in texts)
    assert read_columns(tmp_path, content)["text"] == texts


def test_read_quoted_tsv_removes_late_quotes(tmp_path):
    texts = [*(f"word {index}" for index in range(9000)), 'a\t"b"']
    content = format_csv([["text", "label"], *([text, "a"] for text in texts)], delimiter="\t")
    assert read_columns(tmp_path, content)["text"] == texts


def test_read_stray_quotes_in_csv_are_rejected_and_not_merged(tmp_path):
    content = 'n,text,label\n1,fine,a\n2,"Great film,a\n3,so bad" he said,b\n4,fine,b\n'
    with pytest.raises(UserError, match=r"Row 3 has a quote.*dataset\.quote=none"):
        read_columns(tmp_path, content)
    assert read_columns(tmp_path, content, quote="none")["text"][1] == '"Great film'


def test_read_backslash_escapes_keeps_other_backslashes(tmp_path):
    content = '"n","text"\n1,"a 5\\" disk"\n2,"C:\\temp, x"\n3,\\N\n'
    assert read_columns(tmp_path, content)["text"] == ['a 5" disk', "C:\\temp, x", "\\N"]


def test_read_late_backslash_escape_names_the_option(tmp_path):
    content = '"n","text"\n' + '1,"fine, ok"\n' * 9000 + '2,"a 5\\" disk"\n'
    with pytest.raises(UserError, match=r"Row 9002 .*dataset\.escape=backslash"):
        read_columns(tmp_path, content)
    assert read_columns(tmp_path, content, escape="backslash")["text"][-1] == 'a 5" disk'


def test_read_single_quotes_on_request(tmp_path):
    content = "x,y\n1,'a, b'\n2,c\n"
    assert read_columns(tmp_path, content, quote="single")["y"] == ["a, b", "c"]


@pytest.mark.parametrize(
    "values",
    [
        ["subject", "Parcel late, courier lost", "Password reset please", "Refund my card"],
        ["subject", "Order 12 late", "Order 13 lost", "Order 14 late"],
        ["full name", "Ann Lee", "Bo Chan", "Cy Diaz", "Di Egan", "Ed Fox", "Flo Gil"],
        ["subject", "Late; very late", "Reset please", "a | b", "#help"],
    ],
)
def test_batches_one_text_column_is_not_split(values, tmp_path):
    tables = read_batches(tmp_path, format_csv([value] for value in values))
    assert convert_to_dict(*tables) == {values[0]: values[1:]}


def test_batches_hinted_column_is_not_split_on_unquoted_commas(tmp_path):
    hints = ColumnHints(frozenset({"my text"}), lambda name, text: True)
    tables = read_batches(tmp_path, "my text\nlate, 1\nlost, 2\n", hints=hints)
    assert convert_to_dict(*tables) == {"my text": ["late, 1", "lost, 2"]}


@pytest.mark.parametrize(
    "content",
    [
        "x  y    label\n1,5  2  a\n3,5  4  b\n",
        '"x" "y" "label"\n"1" 1,5 2 "a"\n"2" 3,5 4 "b"\n',
        '# comment\nx   y\tlabel\n1,5   2\t"a"\n3,5   4\t"b"\n',
    ],
)
def test_read_space_separated_table(content, tmp_path):
    columns = read_columns(tmp_path, content)
    assert (columns["x"], columns["label"]) == (["1,5", "3,5"], ["a", "b"])


def test_read_wide_table_with_decimal_commas(tmp_path):
    rows = [[f"g{index}" for index in range(400)], *[["0,5"] * 400] * 3]
    assert read_columns(tmp_path, format_csv(rows, delimiter=";"))["g399"] == ["0,5"] * 3


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", "grün café"),
        ("cp1251", "заказ доставка оплата"),
        ("cp1253", "παραγγελία παράδοση πληρωμή"),
        ("cp932", "注文 配送 支払い"),
        ("utf-16-le", "grün"),
        ("utf-32", "grün"),
    ],
)
def test_read_detects_encoding(encoding, words, tmp_path):
    content = "n,text\n" + f"1,{words}\n" * 10
    assert read_columns(tmp_path, content.encode(encoding))["text"] == [words] * 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"separator": "ab"}, "dataset.separator must be one character"),
        ({"separator": ",", "quote": ","}, "must all differ"),
        ({"header_rows": 0}, "dataset.header_rows must be an integer >= 1, got 0"),
        ({"header_rows": 2, "header": False}, "contradicts"),
        ({"header_rows": 9}, "no rows of data"),
        ({"encoding": "nonesuch"}, "not a known text encoding"),
    ],
)
def test_read_rejects_invalid_options(options, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read_columns(tmp_path, "x,y\n1,a\n2,b\n", **options)


@pytest.mark.parametrize(
    ("separator", "encoding"), [("\t", "utf-16"), (";", "cp1252"), (" ", "utf-8")]
)
def test_code_file_uses_the_shared_reader(separator, encoding, tmp_path):
    codewords = {"grün": ["1", "-1"], "rot": ["-1", "1"], "blau": ["-1", "-1"]}
    text = format_csv(([name, *word] for name, word in codewords.items()), delimiter=separator)
    (path := tmp_path / "code.csv").write_bytes(text.encode(encoding))
    assert resolve_code_matrix({"path": str(path)})["matrix"] == codewords
