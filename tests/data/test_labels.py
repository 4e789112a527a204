import pytest

from bench.data.labels import decode_labels


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        (("False", "True"), (False, True)),
        (("-1", "10"), (-1, 10)),
        (("-1", "+1"), ("-1", "+1")),
        (("007", "8"), ("007", "8")),
        (("1", "9" * 19), ("1", "9" * 19)),
        (("1", "other"), ("1", "other")),
    ],
)
def test_decode_labels_infers_a_type_that_preserves_every_name(classes, expected):
    assert repr(decode_labels(classes)) == repr(expected)


def test_decode_labels_applies_the_stored_type():
    assert decode_labels(("1", "2"), "str") == ("1", "2")


@pytest.mark.parametrize("originals", [["2", "1"], [2.0, 1.0]])
def test_decode_labels_returns_the_original_objects_in_class_order(originals):
    assert repr(decode_labels(("1", "2"), "int", originals)) == repr(tuple(originals[::-1]))
