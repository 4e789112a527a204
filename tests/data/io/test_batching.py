import gzip
import io

import pandas as pd
import pytest

from bench.data.io import reader
from bench.spec import DatasetSpec
from tests.data.io.tables import convert_to_dict, read_batches, write_file
from tests.data.samples import make_sample_frame

WRITERS = {
    "csv": lambda frame, file: frame.to_csv(file),
    "jsonl": lambda frame, file: frame.reset_index().to_json(file, orient="records", lines=True),
    "json": lambda frame, file: frame.reset_index().to_json(file, orient="records"),
    "parquet": lambda frame, file: frame.to_parquet(file),
    "xlsx": lambda frame, file: frame.to_excel(file),
}


@pytest.mark.parametrize("file_format", WRITERS)
def test_batches_are_bounded_in_bytes(file_format, tmp_path, monkeypatch):
    monkeypatch.setattr("bench.data.io.batching.MAX_BATCH_BYTES", 20_000)
    monkeypatch.setattr("bench.data.io.parquet.MAX_BATCH_BYTES", 20_000)
    texts = [f"{index} {'word ' * 100}end" for index in range(300)]
    WRITERS[file_format](pd.DataFrame({"text": texts}).rename_axis("id"), file := io.BytesIO())
    tables = read_batches(tmp_path, file.getvalue())
    columns = convert_to_dict(*tables)
    assert (columns["text"], list(map(int, columns["id"]))) == (texts, list(range(300)))
    assert max(table.columns["text"].nbytes for table in tables) < 30_000
    assert len({row for table in tables for row in table.row_numbers}) == 300


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_batches_hold_the_rows_of_the_whole_file(header, encoding, tmp_path):
    frame = make_sample_frame(700)
    frame.loc[10:690:2, ["price", "colour", "label"]] = None  # as sparse as titles are
    text = f"Animals,,,\n{frame.to_csv(index=False, header=header)}Total,1,2,\n"
    content = gzip.compress(text.encode(encoding))
    expected = reader.read_table(write_file(tmp_path, content), DatasetSpec(header=header))
    tables = read_batches(tmp_path, content, 201, header=header)
    assert len(tables) > 3 and len(expected.row_numbers) == 700
    assert [row for table in tables for row in table.row_numbers] == expected.row_numbers.tolist()
    assert convert_to_dict(*tables) == convert_to_dict(expected)
