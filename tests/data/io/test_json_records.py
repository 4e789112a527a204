import json

import pytest

from bench.utils.errors import UserError
from tests.data.io.tables import convert_to_dict, read_batches, read_columns
from tests.data.samples import load_file, load_frame, make_sample_frame

FRAME = make_sample_frame()
RECORDS = FRAME.to_dict("records")
DOCUMENTS = {
    "array": json.dumps(RECORDS, indent=1),
    "lines": FRAME.to_json(orient="records", lines=True),
    "wrapped": json.dumps({"name": "desk", "tags": ["a"], "items": RECORDS}, indent=1),
    "wrapped twice": json.dumps({"response": {"count": 60, "items": RECORDS}}),
    "fenced": f"```json\n{json.dumps(RECORDS)}\n```\n",
    "lists": json.dumps(FRAME.to_dict("list")),
    **{orient: FRAME.to_json(orient=orient) for orient in ("columns", "split", "index")},
    "table": FRAME.to_json(orient="table", index=False),
}


@pytest.mark.parametrize("layout", DOCUMENTS)
def test_load_json_equals_the_frame(layout, tmp_path):
    assert (
        load_file(tmp_path / "a.txt", DOCUMENTS[layout]).fingerprint
        == load_frame(FRAME).fingerprint
    )


def test_read_json_flattens_objects_and_keeps_long_integers(tmp_path):
    records = [{"id": 2**62 + 1, "user": {"age": 3}}, {"id": None}, {"id": 2**62 + 2}]
    assert read_columns(tmp_path, json.dumps(records)) == {
        "id": [2**62 + 1, None, 2**62 + 2],
        "user.age": [3, None, None],
    }


def test_batches_json_lines_all_have_a_key_that_comes_late(tmp_path):
    tables = read_batches(tmp_path, '{"x": 1}\n{"x": 2}\n\n{"x": 3, "y": "a"}\n', 2)
    assert convert_to_dict(*tables) == {"x": [1, 2, 3], "y": [None, None, "a"]}
    assert [table.row_numbers.tolist() for table in tables] == [[1, 2], [4]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"x": 1}\n{"x": 2}\n{"x": \n', "Line 3 is not valid JSON"),
        ('{"x": 1}\n{"x": 2}\n[3]\n', "Line 3 is not a JSON object"),
        ('[{"x": 1},\n 2]', "Element 2 of its array is not an object"),
        ('{"train": [{"x": 1}], "test": [{"x": 2}]}', "several arrays of objects: train, test"),
        ("[]", "no rows"),
        pytest.param('{"x":' * 5000 + "1" + "}" * 5000, "nested too deeply", id="deep"),
    ],
)
def test_read_invalid_json_names_the_cause(content, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read_columns(tmp_path, content)
